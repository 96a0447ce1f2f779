//! The nonlinear matter power spectrum: Halofit (Smith et al. 2003), with the coefficients of
//! Takahashi et al. 2012 for a cosmological constant. It is good to about 5%. The baryon wiggles
//! are damped by bulk flows (Eisenstein, Seo & White 2007), which Halofit leaves out.

use super::{LinearPower, PowerTable};
use std::f64::consts::PI;
use std::sync::LazyLock;

/// The step in ln k, and in the logarithm of a radius.
const STEP: f64 = 0.04;

/// Factors on k and their weights, for a Gaussian mean over ln k of a spectrum with its usual slope taken out.
static SMOOTHING: LazyLock<[(f64, f64); 25]> = LazyLock::new(|| {
    let offsets: [f64; 25] = std::array::from_fn(|node| 0.06 * (node as f64 - 12.0));
    let weight = |offset: f64| (-(offset / 0.25).powi(2) / 2.0).exp();
    let total: f64 = offsets.map(weight).iter().sum();
    offsets.map(|offset| (offset.exp(), weight(offset) * (1.5 * offset).exp() / total))
});

/// Δ², the variance in each e-fold of k, for P = 1.
fn unit(k: f64) -> f64 {
    k.powi(3) / (2.0 * PI * PI)
}

/// The variance of δ smoothed by a Gaussian of `radius` Mpc/h, without waves longer than 250 Mpc/h.
/// Those make no haloes. Halofit counts them, but where baryons dominate they hold so much of the
/// variance that it gives several times too much power.
pub fn gaussian_variance(table: &PowerTable, radius: f64) -> f64 {
    let x = (0..600).map(|node| 5.0 * (-STEP * f64::from(node)).exp());
    let short = |k: f64| -(-(k / 0.025).powi(4)).exp_m1();
    x.map(|x| unit(x / radius) * table.at(x / radius) * short(x / radius) * (-x * x).exp()).sum::<f64>()
        * STEP
}

/// The nonlinear spectrum at one redshift.
#[derive(Clone, Debug)]
pub struct Halofit {
    linear: PowerTable,
    /// Where the smoothed variance is 1, in Mpc/h.
    radius: f64,
    /// The spectrum's effective slope there.
    slope: f64,
    curvature: f64,
    matter_share: f64,
    /// The variance of a displacement along one axis, from waves shorter than a few sound horizons.
    flows: f64,
}

impl Halofit {
    /// From a linear spectrum.
    pub fn new(power: &LinearPower, redshift: f64) -> Self {
        let linear = power.at_redshift(redshift);
        let level = |ln_radius: f64| gaussian_variance(&linear, ln_radius.exp()).ln();
        // The weakest spectra are nonlinear only on tiny scales, if at all.
        let [low, _] = (0..26).fold([-16.0, 4.0], |[low, high]: [f64; 2], _| {
            let middle = (low + high) / 2.0;
            if level(middle) > 0.0 { [middle, high] } else { [low, middle] }
        });

        let [before, here, after] = [low - STEP, low, low + STEP].map(level);
        let waves = (0..200).map(|node| 0.015 * (STEP * f64::from(node)).exp());
        Self {
            flows: waves.map(|k| unit(k) * linear.at(k) / (3.0 * k * k)).sum::<f64>() * STEP,
            radius: low.exp(),
            slope: -3.0 - (after - before) / (2.0 * STEP),
            curvature: (2.0 * here - before - after) / (STEP * STEP),
            matter_share: power.cosmology().matter_share(1.0 / (1.0 + redshift)),
            linear,
        }
    }

    /// The linear spectrum, less the part of its wiggles that is washed out.
    fn damped(&self, k: f64) -> f64 {
        let smooth =
            SMOOTHING.iter().map(|(factor, weight)| weight * self.linear.at(k * factor)).sum::<f64>();
        smooth + (self.linear.at(k) - smooth) * (-k * k * self.flows).exp()
    }

    /// P(k) in (Mpc/h)³, at a positive k in h/Mpc.
    pub fn at(&self, k: f64) -> f64 {
        let (y, linear) = (k * self.radius, unit(k) * self.damped(k));
        let fit = |terms: &[f64], of_curvature: f64| {
            terms.iter().rev().fold(0.0, |sum, term| sum * self.slope + term) + of_curvature * self.curvature
        };
        // Their eqs. A6 to A14.
        let [a, b, c, nu] = [
            fit(&[1.5222, 2.8553, 2.3706, 0.9903, 0.2250], -0.6038),
            fit(&[-0.5642, 0.5864, 0.5716], -1.5474),
            fit(&[0.3698, 2.0404, 0.8161], 0.5869),
            fit(&[5.2105, 3.6902], 0.0),
        ]
        .map(|power| 10_f64.powf(power));
        let (gamma, alpha) =
            (fit(&[0.1971, -0.0843], 0.8460), fit(&[6.0835, 1.3373, -0.1959], -5.5274).abs());
        let beta = fit(&[2.0379, -0.7354, 0.3157, 1.2490, 0.3980], -0.1682);
        let [f1, f2, f3] = [-0.0307, -0.0585, 0.0743].map(|power| self.matter_share.powf(power));

        let two_halo =
            linear * (1.0 + linear).powf(beta) / (1.0 + alpha * linear) * (-y / 4.0 - y * y / 8.0).exp();
        let one_halo = a * y.powf(3.0 * f1)
            / (1.0 + b * y.powf(f2) + (c * f3 * y).powf(3.0 - gamma))
            / (1.0 + nu / (y * y));
        (two_halo + one_halo) / unit(k)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cosmology;

    #[test]
    fn a_weaker_spectrum_is_nearer_to_linear() {
        let weakest = Cosmology::from_array([0.1, 0.067, 0.5, 0.8, 0.6]);
        let [weak, usual] = [weakest, Cosmology::FIDUCIAL].map(|cosmology| {
            let power = LinearPower::new(&cosmology).unwrap();
            Halofit::new(&power, 3.0).at(1.4) / power.at_redshift(3.0).at(1.4)
        });
        assert!(1.0 < weak && weak < usual, "{weak} and {usual}");
    }
}
