//! Losses on the means of noisy summaries.
//!
//! The square of one map's difference from its N-body partner would also punish scatter, and the
//! generator would learn to have none. So the gradient is that of this map's difference times the
//! running mean of earlier ones, which estimates the squared mean without that bias.

mod bispectra;
mod extrema;
mod modes;

pub use bispectra::Bispectra;
pub use extrema::Extrema;
pub use modes::{Concentration, Directions};

use super::wasserstein::Margins;
use crate::field::math::{deviation, exp, mean};
use crate::field::{Rings, Spectrum};

/// A map, with what several terms need of it.
pub struct Field {
    /// ln(1+δ).
    pub log: Vec<f32>,
    /// Its mean and its rms.
    pub moments: [f32; 2],
    /// Those of ln(1+δ), and of its negative.
    pub margins: [Margins; 2],
    pub density: Vec<f32>,
    /// The density's modes.
    pub modes: Spectrum,
    /// Their mean square in each ring and its nearest four.
    pub squares: Vec<f64>,
}

impl Field {
    pub fn new(log: Vec<f32>, rings: &Rings) -> Self {
        let (density, negative): (Vec<f32>, Vec<f32>) = log.iter().map(|&log| (exp(log), -log)).unzip();
        let modes = rings.fft().forward(&density);
        let (power, counts) = (rings.power(&modes), rings.counts());
        let square = |ring: usize| {
            let near = || ring.saturating_sub(2).max(1)..(ring + 3).min(power.len());
            near().map(|ring| power[ring] * counts[ring]).sum::<f64>()
                / near().map(|ring| counts[ring]).sum::<f64>().max(1.0)
                / rings.power_unit()
                + 1e-9
        };
        Self {
            moments: [mean(&log) as f32, deviation(&log).max(1e-6) as f32],
            margins: [&log, &negative].map(|values| Margins::of(values, modes.shape())),
            squares: (0..power.len()).map(square).collect(),
            log,
            density,
            modes,
        }
    }
}

/// A gradient with respect to the parts of a [`Field`].
pub struct Gradient {
    pub log: Vec<f32>,
    pub margins: [Vec<f32>; 2],
    /// The modes of the gradient with respect to the density.
    pub modes: Spectrum,
}

impl Gradient {
    pub fn zeros(shape @ [rows, cols]: [usize; 2]) -> Self {
        let zeros = || vec![0.0; rows * cols];
        Self { log: zeros(), margins: [zeros(), zeros()], modes: Spectrum::zeros(shape, usize::MAX) }
    }

    /// The whole gradient with respect to ln(1+δ).
    pub fn total(self, field: &Field, rings: &Rings) -> Vec<f32> {
        let Self { mut log, margins: [of_peaks, of_minima], modes } = self;
        field.margins[0].add_adjoint(&of_peaks, &mut log);
        field.margins[1].add_adjoint(&of_minima.iter().map(|value| -value).collect::<Vec<_>>(), &mut log);
        for (sum, (more, density)) in
            log.iter_mut().zip(rings.fft().inverse(modes).iter().zip(&field.density))
        {
            *sum += more * density;
        }
        log
    }
}

/// Some numbers whose means over generated maps should be those over N-body maps.
pub trait Summary: Send + Sync {
    /// How many they are.
    fn len(&self) -> usize;

    /// A generated map's less its N-body partner's, on a scale of about one.
    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64>;

    /// Whether one step can move it a long way. A running mean's lag would then make it swing, so
    /// each map's own difference is used.
    fn is_stiff(&self) -> bool {
        false
    }

    /// Adds the gradient of Σ weight·difference.
    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Geometry;
    use crate::{Seed, seed::white_noise};
    use std::sync::Arc;

    #[test]
    fn smooth_summaries_have_their_adjoints() {
        let rings = Arc::new(Rings::new(Geometry::new(40, 33, 50.0).unwrap()));
        let [log, truth, direction] =
            [0, 1, 2].map(|stream| white_noise(&mut Seed(2).stream("", stream), 40 * 33));
        let moved = |step: f32| {
            Field::new(
                log.iter().zip(&direction).map(|(log, along)| 0.5 * log + step * along).collect(),
                &rings,
            )
        };
        let truth = Field::new(truth.iter().map(|log| 0.5 * log).collect(), &rings);
        let summaries: [&dyn Summary; 3] = [
            &Directions::new(rings.clone()),
            &Bispectra::general(rings.geometry()).unwrap(),
            &Concentration(rings.clone()),
        ];
        for summary in summaries {
            let weights: Vec<f64> = (0..summary.len()).map(|bin| (bin as f64).cos()).collect();
            let at = |step: f32| {
                summary
                    .differences(&moved(step), &truth)
                    .iter()
                    .zip(&weights)
                    .map(|(a, b)| a * b)
                    .sum::<f64>()
            };
            let mut gradient = Gradient::zeros([40, 33]);
            summary.add_adjoint(&moved(0.0), &truth, &weights, &mut gradient);
            let found = crate::field::math::dot([&gradient.total(&moved(0.0), &rings), &direction]);
            let expected = (at(3e-3) - at(-3e-3)) / 6e-3;
            assert!((found / expected - 1.0).abs() < 5e-3, "{found} against {expected}");
        }
    }
}
