//! The linear matter power spectrum: Eisenstein & Hu's (1998) smooth transfer function, times a
//! correction fitted to CAMB. `scripts/fit_transfer.py` makes the fit, and explains its form.

use super::{Cosmology, PowerTable};
use crate::Result;
use crate::error::ensure;
use std::f64::consts::{E, PI};

/// The range of Ωb h² in the fit.
const BARYONS: [f64; 2] = [0.007, 0.06];
/// The range of Ωb/Ωm in the fit.
const FRACTION: [f64; 2] = [0.055, 0.72];
const DEGREE: usize = 9;
/// The range of k times the sound horizon in the fit. Beyond it the correction stays as it ends.
const X_RANGE: [f64; 2] = [0.02, 1400.0];
const X_NODES: usize = 384;
const COEFFICIENTS: &[u8; 4 * X_NODES * (DEGREE + 1) * (DEGREE + 2) / 2] = include_bytes!("transfer.f32");
/// The CMB's temperature over 2.7 K.
const THETA: f64 = 2.7255 / 2.7;

/// The linear P(k) of one cosmology, in (Mpc/h)³.
#[derive(Clone, Debug)]
pub struct LinearPower {
    cosmology: Cosmology,
    today: PowerTable,
}

impl LinearPower {
    /// The built-in spectrum, for 10⁻⁵ ≤ k ≤ 100 h/Mpc.
    ///
    /// # Errors
    /// If the cosmology is unphysical, or beyond the fit, which covers the paper's hypercube.
    pub fn new(cosmology: &Cosmology) -> Result<Self> {
        cosmology.check()?;
        let transfer = Transfer::new(cosmology)?;
        // Densest through the baryon wiggles, whose troughs can reach zero.
        let k = [(-5.0, 0.01, 250), (-2.5, 0.000_25, 8000), (-0.5, 0.002, 1251)].into_iter().flat_map(
            |(first, step, count)| (0..count).map(move |node| 10_f64.powf(first + step * f64::from(node))),
        );
        Self::from_table(
            cosmology,
            &PowerTable::new(k.map(|k| {
                (k, k.powf(cosmology.n_s) * transfer.at(k * cosmology.hubble).powi(2).max(1e-100))
            }))?,
        )
    }

    /// A spectrum with the shape of a table from CLASS or CAMB, rescaled to the cosmology's σ8.
    ///
    /// # Errors
    /// If the cosmology is unphysical, or the table does not cover enough k to give σ8.
    pub fn from_table(cosmology: &Cosmology, table: &PowerTable) -> Result<Self> {
        cosmology.check()?;
        let (first, last) = table.range();
        ensure!(first <= 0.01 && last >= 1.0, "the table covers k = {first:.3e} to {last:.3e} h/Mpc, but σ8 needs 0.01 to 1"; "extend the table");
        Ok(Self { cosmology: *cosmology, today: table.scaled((cosmology.sigma_8 / sigma_8(table)).powi(2)) })
    }

    /// The cosmology.
    pub fn cosmology(&self) -> &Cosmology {
        &self.cosmology
    }

    /// The spectrum at a redshift: today's, times the growth factor squared.
    pub fn at_redshift(&self, redshift: f64) -> PowerTable {
        self.today.scaled(self.cosmology.growth(1.0 / (1.0 + redshift)).powi(2))
    }
}

/// The rms of δ in spheres of 8 Mpc/h.
pub fn sigma_8(table: &PowerTable) -> f64 {
    let step = 0.004;
    let k = (0..3500).map(|node| 1e-4 * (step * f64::from(node)).exp());
    let top_hat = |x: f64| 3.0 * (x.sin() - x * x.cos()) / x.powi(3);
    (k.map(|k| k.powi(3) * table.at(k) * top_hat(8.0 * k).powi(2)).sum::<f64>() * step / (2.0 * PI * PI))
        .sqrt()
}

/// In units of Mpc, with no h.
struct Transfer {
    matter: f64,
    fraction: f64,
    sound_horizon: f64,
    correction: Vec<f64>,
}

impl Transfer {
    fn new(cosmology: &Cosmology) -> Result<Self> {
        let [matter, baryons] =
            [cosmology.omega_m, cosmology.omega_b].map(|omega| omega * cosmology.hubble.powi(2));
        let fraction = baryons / matter;
        let [u, v] = [(baryons, BARYONS), (fraction, FRACTION)]
            .map(|(value, [low, high])| 2.0 * (value / low).ln() / (high / low).ln() - 1.0);
        ensure!(
            u.abs() <= 1.0 && v.abs() <= 1.0,
            "Ωb h² is {baryons:.4} and Ωb/Ωm is {fraction:.3}, but the built-in spectrum covers {BARYONS:?} and {FRACTION:?}";
            "pass a table from CLASS or CAMB with --linear-power"
        );
        let chebyshev = |order: usize, x: f64| (order as f64 * x.acos()).cos();
        let terms =
            (0..=DEGREE).flat_map(|i| (0..=DEGREE - i).map(move |j| chebyshev(i, u) * chebyshev(j, v)));
        let mut correction = vec![0.0; X_NODES];
        for (term, row) in terms.zip(COEFFICIENTS.as_chunks::<4>().0.chunks_exact(X_NODES)) {
            correction
                .iter_mut()
                .zip(row)
                .for_each(|(sum, &raw)| *sum += term * f64::from(f32::from_le_bytes(raw)));
        }

        // Their eqs. 2 to 6.
        let (z_equal, k_equal) = (2.5e4 * matter / THETA.powi(4), 0.0746 * matter / THETA.powi(2));
        let (b1, b2) =
            (0.313 * matter.powf(-0.419) * (1.0 + 0.607 * matter.powf(0.674)), 0.238 * matter.powf(0.223));
        let z_drag =
            1291.0 * matter.powf(0.251) / (1.0 + 0.659 * matter.powf(0.828)) * (1.0 + b1 * baryons.powf(b2));
        let [drag, equal] = [z_drag, z_equal].map(|z| 31.5e3 * baryons / THETA.powi(4) / z);
        let sound_horizon = 2.0 / (3.0 * k_equal)
            * (6.0 / equal).sqrt()
            * (((1.0 + drag).sqrt() + (drag + equal).sqrt()) / (1.0 + equal.sqrt())).ln();
        Ok(Self { matter, fraction, sound_horizon, correction })
    }

    fn at(&self, k: f64) -> f64 {
        // Their eqs. 28 to 30, with an α that has no zero for the correction to undo.
        let (matter, alpha, x) = (self.matter, (-self.fraction).exp(), k * self.sound_horizon);
        let q = k * THETA.powi(2) / (matter * (alpha + (1.0 - alpha) / (1.0 + (0.43 * x).powi(4))));
        let log = (2.0 * E + 1.8 * q).ln();
        let smooth = log / (log + (14.2 + 731.0 / (1.0 + 62.5 * q)) * q * q);

        let [first, last, here] = [X_RANGE[0], X_RANGE[1], x.clamp(X_RANGE[0], X_RANGE[1])]
            .map(|x| x.ln() + 16.0 * (x / 40.0).atan());
        let place = (here - first) / (last - first) * (X_NODES - 1) as f64;
        let start = (place as usize).clamp(2, X_NODES - 4) - 2;
        let nodes = || start..start + 6;
        let lagrange = |node: usize| {
            nodes()
                .filter(|&other| other != node)
                .map(|other| (place - other as f64) / (node as f64 - other as f64))
                .product::<f64>()
        };
        smooth * nodes().map(|node| lagrange(node) * self.correction[node]).sum::<f64>()
    }
}
