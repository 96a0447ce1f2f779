//! Counts of peaks, or of minima.

use super::{Field, Gradient, Summary};
use crate::field::math::exp;
use crate::stats::{Extremum, Histogram};

/// Counts in bins of ln(1+δ), in units of the N-body map's rms, each over its usual size.
pub struct Extrema {
    /// Which of a field's margins.
    side: usize,
    edges: Vec<f32>,
    usual: Vec<f64>,
}

impl Extrema {
    /// With bins that are quantiles of a sample of N-body maps.
    pub fn new(kind: Extremum, sample: &[Field]) -> Self {
        let mut extrema =
            Self { side: usize::from(kind == Extremum::Minimum), edges: Vec::new(), usual: Vec::new() };
        let mut heights: Vec<f32> = sample.iter().flat_map(|field| extrema.heights(field, field)).collect();
        heights.sort_by(f32::total_cmp);
        let fractions = [0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99];
        extrema.edges = Histogram::quantiles(&heights, fractions.into_iter(), false).edges;
        extrema.usual =
            extrema.count(heights).iter().map(|count| (count / sample.len() as f64).max(1.0)).collect();
        extrema
    }

    fn heights(&self, field: &Field, Field { moments: [mean, rms], .. }: &Field) -> Vec<f32> {
        let found =
            field.log.iter().zip(&field.margins[self.side].values).filter(|(_, margin)| **margin > 0.0);
        found.map(|(log, _)| (log - mean) / rms).collect()
    }

    fn count(&self, heights: Vec<f32>) -> Vec<f64> {
        let mut counts = vec![0.0; self.len()];
        heights
            .into_iter()
            .for_each(|height| counts[self.edges.partition_point(|&edge| edge <= height)] += 1.0);
        counts
    }
}

impl Summary for Extrema {
    fn len(&self) -> usize {
        self.edges.len() + 1
    }

    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64> {
        let [ours, theirs] = [ours, truth].map(|field| self.count(self.heights(field, truth)));
        ours.iter()
            .zip(theirs)
            .zip(&self.usual)
            .map(|((ours, theirs), usual)| (ours - theirs) / usual)
            .collect()
    }

    /// The counts' steps are softened for this.
    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient) {
        let weights: Vec<f32> =
            weights.iter().zip(&self.usual).map(|(weight, usual)| (weight / usual) as f32).collect();
        let step = |x: f32, width: f32| {
            let level = 1.0 / (1.0 + exp(-(x / width).clamp(-20.0, 20.0)));
            (level, level * (1.0 - level) / width)
        };
        // Voids are smoother than clusters.
        let [mean, rms] = truth.moments;
        let softness = [0.06, 0.03][self.side] * rms;
        for (at, &margin) in
            ours.margins[self.side].values.iter().enumerate().filter(|(_, margin)| **margin > -5.0 * softness)
        {
            let (is_extreme, slope) = step(margin, softness);
            let (mut weight, mut weight_slope) = (weights[0], 0.0);
            for (edge, pair) in self.edges.iter().zip(weights.windows(2)) {
                let (above, slope) = step(ours.log[at] - mean - edge * rms, 0.08 * rms);
                weight += above * (pair[1] - pair[0]);
                weight_slope += slope * (pair[1] - pair[0]);
            }
            gradient.margins[self.side][at] += weight * slope;
            gradient.log[at] += is_extreme * weight_slope;
        }
    }
}
