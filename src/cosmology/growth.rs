//! The expansion and the growth of structure, with no radiation, as in N-body codes.

use super::Cosmology;

impl Cosmology {
    /// H/H₀ at scale factor `a`.
    pub fn expansion_rate(&self, a: f64) -> f64 {
        (self.omega_m / a.powi(3) + 1.0 - self.omega_m).sqrt()
    }

    /// Matter's share of the density at scale factor `a`.
    pub fn matter_share(&self, a: f64) -> f64 {
        self.omega_m / (a.powi(3) * self.expansion_rate(a).powi(2))
    }

    /// The growing mode that starts as `a`: 5/2 Ωm E ∫ da / (aE)³ (Heath 1977).
    fn growing_mode(&self, a: f64) -> f64 {
        // Simpson's rule in t, with a′ = a t², which makes the integrand smooth at 0.
        const NODES: u32 = 400;
        let term = |node: u32| {
            let t = f64::from(node) / f64::from(NODES);
            let weight = if node == NODES { 1.0 } else { f64::from(2 + 2 * (node % 2)) };
            weight * 2.0 * a * t / (a * t * t * self.expansion_rate(a * t * t)).powi(3)
        };
        2.5 * self.omega_m * self.expansion_rate(a) * (1..=NODES).map(term).sum::<f64>()
            / f64::from(3 * NODES)
    }

    /// The linear growth factor D at scale factor `a`; 1 today.
    pub fn growth(&self, a: f64) -> f64 {
        self.growing_mode(a) / self.growing_mode(1.0)
    }

    /// f = d ln D / d ln a.
    pub fn growth_rate(&self, a: f64) -> f64 {
        self.matter_share(a) * (2.5 * a / self.growing_mode(a) - 1.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_solves_its_equation_of_motion() {
        for omega_m in [0.1, 0.3175, 1.0] {
            let cosmology = Cosmology { omega_m, ..Cosmology::FIDUCIAL };
            let slope =
                |of: &dyn Fn(f64) -> f64, a: f64| (of(a * 1.0001) - of(a / 1.0001)) / (2.0 * 1.0001_f64.ln());
            for a in [0.01, 0.3, 1.0] {
                let (f, share) = (cosmology.growth_rate(a), cosmology.matter_share(a));
                assert!((slope(&|a| cosmology.growth(a).ln(), a) - f).abs() < 1e-6);
                // df/dln a + f² + (2 − 3Ωm/2) f = 3Ωm/2.
                assert!(
                    (slope(&|a| cosmology.growth_rate(a), a) + f * f + (2.0 - 1.5 * share) * f - 1.5 * share)
                        .abs()
                        < 1e-6
                );
            }
        }
    }
}
