//! Weak lensing in the Born and Limber approximations (Bartelmann & Schneider 2001).

use super::{Cosmology, Halofit, LinearPower, PowerTable};
use crate::Result;
use crate::error::ensure;
use std::f64::consts::TAU;

/// c/H₀, in Mpc/h.
const HUBBLE_LENGTH: f64 = 2_997.924_58;

/// The matter in one stretch of the line of sight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    /// Its comoving distance, in Mpc/h.
    pub distance: f64,
    /// Its redshift.
    pub redshift: f64,
    /// The convergence that a mean δ of 1 through it gives.
    pub weight: f64,
}

impl Lens {
    /// The usual depth of a stretch, in Mpc/h.
    pub const DEPTH: f64 = 250.0;

    /// Stretches `depth` deep, from here to sources at a redshift. A weight is the rms of the kernel
    /// W = 3/2 Ωm (H₀/c)² χ (1 − χ/χs) / a, times the depth, which gives uncorrelated stretches their variance.
    ///
    /// # Errors
    /// Unless the sources are from z = 0.2 to 5.
    pub fn all(cosmology: &Cosmology, sources: f64, depth: f64) -> Result<Vec<Self>> {
        const NODES: u32 = 16;
        ensure!(
            (0.2..=5.0).contains(&sources),
            "the sources are at z = {sources}, but they must be from 0.2 to 5"
        );
        let rate = |z: f64| cosmology.expansion_rate(1.0 / (1.0 + z)) / HUBBLE_LENGTH;
        let far = (0..512)
            .map(|node| sources / 512.0 / rate(sources * (f64::from(node) + 0.5) / 512.0))
            .sum::<f64>();
        let mut redshift = 0.0;
        let lens = |index: usize| {
            let near = index as f64 * depth;
            let step = (far - near).min(depth) / f64::from(NODES);
            let mut sums = [0.0; 3];
            for node in 0..NODES {
                let (distance, z) =
                    (near + step * (f64::from(node) + 0.5), redshift + step * rate(redshift) / 2.0);
                let kernel = 1.5 * cosmology.omega_m / HUBBLE_LENGTH.powi(2)
                    * distance
                    * (1.0 - distance / far)
                    * (1.0 + z);
                sums.iter_mut()
                    .zip([1.0, distance, z])
                    .for_each(|(sum, value)| *sum += value * kernel * kernel * step);
                redshift += step * rate(z);
            }
            Self {
                distance: sums[1] / sums[0],
                redshift: sums[2] / sums[0],
                weight: (depth * sums[0]).sqrt(),
            }
        };
        Ok((0..(far / depth - 1e-6).ceil() as usize).map(lens).collect())
    }
}

/// What theory expects of the convergence, from Halofit.
#[derive(Clone, Debug)]
pub struct Convergence {
    /// C(ℓ) in steradians, for 1 ≤ ℓ ≤ 10⁶.
    pub spectrum: PowerTable,
    /// The λ of the shifted lognormal κ = λ (eᵍ − 1) that has the skewness of the summed stretches (Xavier,
    /// Abdalla & Joachimi 2016). Each is given that of collapsing cylinders, ⟨δ³⟩ = 36/7 ⟨δ²⟩² (Bernardeau 1995).
    pub shift: f64,
}

impl Convergence {
    /// For matter that was assigned by PCS to cells of `cell` Mpc/h, if any, and for sky pixels of
    /// `pixel` radians. With no cells, the pixels average what is in them.
    ///
    /// # Errors
    /// As [`Lens::all`] and [`LinearPower::new`].
    pub fn new(cosmology: &Cosmology, sources: f64, cell: Option<f64>, pixel: f64) -> Result<Self> {
        const STEP: f64 = 0.05;
        let power = LinearPower::new(cosmology)?;
        let multipoles: Vec<f64> = (0..278).map(|node| (STEP * f64::from(node)).exp()).collect();
        let (mut total, mut variance, mut squares) = (vec![1e-30; multipoles.len()], 0.0, 0.0);
        for Lens { distance, redshift, weight } in Lens::all(cosmology, sources, Lens::DEPTH)? {
            let halofit = Halofit::new(&power, redshift);
            // The window is a power of a sinc. These are the first two terms of its logarithm, averaged over directions.
            let (width, order) = cell.map_or((pixel, 1.0), |cell| (cell / distance, 4.0));
            let window =
                |ell: f64| (-order * ((ell * width).powi(2) / 12.0 + (ell * width).powi(4) / 1920.0)).exp();
            let mut own = 0.0;
            for (sum, &ell) in total.iter_mut().zip(&multipoles).filter(|(_, ell)| window(**ell) > 1e-9) {
                let more =
                    (weight / distance).powi(2) / Lens::DEPTH * halofit.at(ell / distance) * window(ell);
                *sum += more;
                own += more * ell * ell * STEP / TAU;
            }
            variance += own;
            squares += own * own / weight;
        }
        Ok(Self {
            spectrum: PowerTable::new(multipoles.into_iter().zip(total))?,
            shift: 3.0 * variance * variance / (36.0 / 7.0 * squares),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_of_a_universe_of_matter_has_its_closed_form() {
        // There 1 + z = (1 − χ/2D)⁻², with D = c/H₀, so sources at z = 3 are at χ = D.
        let lenses = Lens::all(&Cosmology { omega_m: 1.0, ..Cosmology::FIDUCIAL }, 3.0, 10.0).unwrap();
        assert_eq!(lenses.len(), 300);
        for Lens { distance, redshift, weight } in &lenses[10..290] {
            let x = distance / HUBBLE_LENGTH;
            let stretch = (1.0 - x / 2.0).powi(-2);
            assert!(((1.0 + redshift) / stretch - 1.0).abs() < 1e-4);
            assert!((weight / (15.0 / HUBBLE_LENGTH * x * (1.0 - x) * stretch) - 1.0).abs() < 2e-3);
        }
    }
}
