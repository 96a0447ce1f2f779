//! The von Mises distribution, p(D) ∝ exp(κ cos(D − μ)), and its maximum-likelihood fit.

use rustfft::num_complex::Complex64;

/// A von Mises distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VonMises {
    /// The mean angle, in (−π, π].
    pub mu: f64,
    /// The concentration, at least 0. It saturates at about 5·10⁵.
    pub kappa: f64,
}

impl VonMises {
    /// The maximum-likelihood fit to a sample whose mean of e^(iD) is `resultant`.
    pub fn from_resultant(resultant: Complex64) -> Self {
        let length = resultant.norm().min(1.0 - 1e-6);
        // The start is from Banerjee et al. 2005, and is good to 7%; Newton's method does the rest.
        let mut kappa = length * (2.0 - length * length) / (1.0 - length * length);
        for _ in 0..if (1e-6..1e3).contains(&kappa) { 5 } else { 0 } {
            let ratio = bessel_ratio(kappa);
            kappa -= (ratio - length) / (1.0 - ratio * ratio - ratio / kappa);
        }
        Self { mu: resultant.arg(), kappa }
    }

    /// The maximum-likelihood fit to a sample of angles.
    pub fn fit(angles: &[f64]) -> Self {
        Self::from_resultant(
            angles.iter().map(|&angle| Complex64::cis(angle)).sum::<Complex64>() / angles.len().max(1) as f64,
        )
    }

    /// The standard errors of μ and κ fitted to `count` independent angles, from the Fisher information.
    pub fn standard_errors(&self, count: usize) -> [f64; 2] {
        let kappa = self.kappa.max(1e-12);
        let ratio = bessel_ratio(kappa);
        [kappa * ratio, 1.0 - ratio * ratio - ratio / kappa]
            .map(|information| (count as f64 * information).sqrt().recip())
    }
}

/// I₁(κ)/I₀(κ), the expected cos(D − μ), by its continued fraction.
fn bessel_ratio(kappa: f64) -> f64 {
    let depth = 20 + (8.0 * kappa.sqrt()) as u32;
    (1..=depth).rev().fold(0.0, |tail, order| 1.0 / (2.0 * f64::from(order) / kappa + tail))
}
