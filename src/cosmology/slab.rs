//! The spectrum of a slab, from that of the volume.

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

/// The places and weights for ∫₀^∞ f(u) sinc²u du.
static NODES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    // Three-point Gauss–Legendre rules on equal parts of 0 to 1.
    let rule = |parts: u32| {
        let points = [(-0.15_f64.sqrt(), 5.0), (0.0, 8.0), (0.15_f64.sqrt(), 5.0)];
        (0..parts).flat_map(move |part| {
            points.map(|(offset, weight)| {
                ((f64::from(part) + 0.5 + offset) / f64::from(parts), weight / f64::from(18 * parts))
            })
        })
    };
    // The first lobes hold the turnover of P₃, so u = reach·t³ crowds the nodes there.
    let reach = 8.0 * TAU;
    let near = rule(128).map(|(t, weight)| {
        let u = reach * t.powi(3);
        (u, weight * 3.0 * reach * t * t * (u.sin() / u).powi(2))
    });
    // Further out sin²u averages to a half, and u = reach/t makes the range finite.
    near.chain(rule(16).map(|(t, weight)| (reach / t, weight / (2.0 * reach)))).collect()
});

/// The spectrum in (Mpc/h)² of δ averaged through `depth`, given the 3D spectrum:
/// P₂(k) = ∫ dk_z/2π · P₃(√(k² + k_z²)) · sinc²(k_z D/2).
pub fn slab_power(volume: impl Fn(f64) -> f64, k: f64, depth: f64) -> f64 {
    // With u = k_z D/2 this is 2/(πD) ∫₀^∞ P₃ sinc²u du.
    let terms = NODES.iter().map(|(u, weight)| weight * volume((k * k + (u * (2.0 / depth)).powi(2)).sqrt()));
    2.0 / (PI * depth) * terms.sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_noise_is_divided_by_the_depth() {
        assert!((slab_power(|_| 7.0, 0.3, 62.5) * 62.5 / 7.0 - 1.0).abs() < 1e-5);
    }

    #[test]
    fn a_lorentzian_matches_its_closed_form() {
        // ∫ dk_z/2π sinc²(k_z D/2)/(q² + k_z²) = [1 − (1 − e^{−qD})/(qD)] / (q² D).
        for (k, depth) in [(0.0, 62.5), (0.05, 19.5), (1.0, 62.5), (0.01, 2.0), (2.0, 500.0)] {
            let q = 0.02_f64.hypot(k);
            let exact = (1.0 + (-q * depth).exp_m1() / (q * depth)) / (q * q * depth);
            let found = slab_power(|k| 1.0 / (4e-4 + k * k), k, depth);
            assert!((found / exact - 1.0).abs() < 1e-4, "k = {k}: {found} against {exact}");
        }
    }
}
