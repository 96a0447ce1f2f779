//! Losses on the means of noisy summaries: peak counts and the reduced bispectrum.
//!
//! The square of one map's difference from its N-body partner would also punish scatter, and the
//! generator would learn to have none. So the gradient is that of this map's difference times the
//! running mean of earlier ones, which estimates the squared mean without that bias.

use super::wasserstein::Margins;
use crate::Result;
use crate::field::math::{exp, log_density};
use crate::field::{Geometry, Spectrum};
use crate::stats::{Bispectrum, Histogram, Triangles};

/// Peak counts, each relative to its mean over the training maps.
pub(super) struct Peaks {
    /// In ln(1+δ).
    edges: Vec<f32>,
    usual: Vec<f64>,
}

impl Peaks {
    pub fn new(bins: &Histogram, usual: Vec<f64>) -> Self {
        Self {
            edges: bins.edges.iter().map(|&edge| log_density(edge)).collect(),
            usual: usual.iter().map(|count| count.max(1.0)).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.usual.len()
    }

    pub fn measure(&self, log: &[f32], margins: &Margins) -> Vec<f64> {
        let mut counts = vec![0.0; self.len()];
        for (value, _) in log.iter().zip(&margins.values).filter(|(_, margin)| **margin > 0.0) {
            let bin = self.edges.partition_point(|edge| edge <= value);
            counts[bin] += 1.0 / self.usual[bin];
        }
        counts
    }

    /// Adds the gradient of Σ weight·count, with its steps softened on the scale `contrast`.
    pub fn add_adjoint(
        &self,
        log: &[f32],
        margins: &Margins,
        weights: &[f64],
        contrast: f32,
        [of_log, of_margins]: [&mut [f32]; 2],
    ) {
        let weights: Vec<f32> =
            weights.iter().zip(&self.usual).map(|(weight, usual)| (weight / usual) as f32).collect();
        let step = |x: f32, width: f32| {
            let level = 1.0 / (1.0 + exp(-(x / width).clamp(-20.0, 20.0)));
            (level, level * (1.0 - level) / width)
        };
        for (at, &margin) in
            margins.values.iter().enumerate().filter(|(_, margin)| **margin > -0.3 * contrast)
        {
            let (is_peak, slope) = step(margin, 0.06 * contrast);
            let (mut weight, mut weight_slope) = (weights[0], 0.0);
            for (edge, pair) in self.edges.iter().zip(weights.windows(2)) {
                let (above, slope) = step(log[at] - edge, 0.08 * contrast);
                weight += above * (pair[1] - pair[0]);
                weight_slope += slope * (pair[1] - pair[0]);
            }
            of_margins[at] += weight * slope;
            of_log[at] += is_peak * weight_slope;
        }
    }
}

/// Bispectra over triangles of all shapes and sizes.
pub(super) struct Bispectra(Vec<Bispectrum>);

impl Bispectra {
    const ANGLES: usize = 6;
    /// The two fixed sides of each family, over the Nyquist frequency.
    const SIDES: [[f64; 2]; 8] = [
        [0.1, 0.1],
        [0.1, 0.28],
        [0.1, 0.65],
        [0.22, 0.22],
        [0.22, 0.4],
        [0.25, 0.65],
        [0.32, 0.32],
        [0.45, 0.45],
    ];

    pub fn new(geometry: Geometry) -> Result<Self> {
        let family = |sides: [f64; 2]| Triangles {
            sides: sides.map(|k| k * geometry.nyquist()),
            width: 0.1 * geometry.nyquist(),
            angles: Self::ANGLES,
        };
        Self::SIDES
            .iter()
            .map(|&sides| Bispectrum::new("", geometry, &family(sides)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len() * Self::ANGLES
    }

    pub fn measure(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.0.iter().flat_map(|family| family.bispectrum(spectrum)).collect()
    }

    /// What turns each B into Q.
    pub fn scales(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.0
            .iter()
            .flat_map(|family| family.denominators(spectrum))
            .map(|norm| if norm > 0.0 { norm.recip() } else { 0.0 })
            .collect()
    }

    /// The modes of the gradient of Σ weight·B.
    pub fn adjoint(&self, spectrum: &Spectrum, weights: &[f64]) -> Spectrum {
        let mut gradient = Spectrum::zeros(spectrum.shape(), usize::MAX);
        self.0
            .iter()
            .zip(weights.chunks(Self::ANGLES))
            .for_each(|(family, weights)| family.add_adjoint(spectrum, weights, &mut gradient));
        gradient
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Fft;
    use crate::{Seed, seed::white_noise};

    #[test]
    fn the_bispectrum_adjoint_matches_finite_differences() {
        let (bispectra, fft) =
            (Bispectra::new(Geometry::new(40, 33, 50.0).unwrap()).unwrap(), Fft::new([40, 33]));
        let [map, direction] = [0, 1].map(|stream| white_noise(&mut Seed(2).stream("", stream), 40 * 33));
        let weights: Vec<f64> = (0..bispectra.len()).map(|bin| (bin as f64).sin()).collect();
        let at = |step: f32| {
            let moved: Vec<f32> =
                map.iter().zip(&direction).map(|(value, direction)| value + step * direction).collect();
            bispectra
                .measure(&fft.forward(&moved))
                .iter()
                .zip(&weights)
                .map(|(b, weight)| b * weight)
                .sum::<f64>()
        };
        let gradient = fft.inverse(bispectra.adjoint(&fft.forward(&map), &weights));
        let found: f64 = gradient.iter().zip(&direction).map(|(a, b)| f64::from(a * b)).sum();
        let expected = (at(5e-3) - at(-5e-3)) / 1e-2;
        assert!((found / expected - 1.0).abs() < 2e-3, "{found} against {expected}");
    }
}
