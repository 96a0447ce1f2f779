//! The relative difference between two stacks' means, bin by bin, with its covariance.

use crate::stats::{Column, Scoring, Units};
use ndarray::{Array1, Array2, Axis, Zip};
use std::ops::Range;

/// How the two stacks were sampled.
#[derive(Clone, Debug)]
pub enum Sampling {
    /// Map `i` of one goes with map `i` of the other, and these are the pairs' units.
    Paired(Units),
    /// The candidate's units and the reference's have nothing in common.
    Independent([Units; 2]),
}

impl Sampling {
    /// The covariance of the sum of both sides' mean effects, and its degrees of freedom.
    fn covariance(&self, [candidate, reference]: [Array2<f64>; 2]) -> (Array2<f64>, f64) {
        let of = |units: &Units, effects| {
            let deviations = units.scatter(effects).deviations;
            (deviations.t().dot(&deviations), units.effective() - 1.0)
        };
        match self {
            Self::Paired(units) => of(units, candidate + reference),
            Self::Independent(units) => {
                let ((a, a_freedom), (b, b_freedom)) = (of(&units[0], candidate), of(&units[1], reference));
                let [u, v] = [&a, &b].map(|covariance| covariance.diag().sum() + 1e-100);
                // Welch and Satterthwaite.
                (a + b, (u + v).powi(2) / (u * u / a_freedom + v * v / b_freedom))
            }
        }
    }

    /// The fewest units on either side.
    pub fn fewest_units(&self) -> usize {
        match self {
            Self::Paired(units) => units.count(),
            Self::Independent([a, b]) => a.count().min(b.count()),
        }
    }
}

/// (candidate − reference) / scale, in the bins that are scored.
#[derive(Clone, Debug)]
pub struct Difference {
    /// Where each bin is.
    pub x: Vec<f64>,
    /// The difference in each bin.
    pub value: Array1<f64>,
    /// The covariance of `value`.
    pub covariance: Array2<f64>,
    /// The same, but with no credit for a candidate that is too low. A reference that is high by
    /// chance inflates the scale, and would otherwise shrink the very noise that explains it.
    pub covariance_if_right: Array2<f64>,
    /// The degrees of freedom of that covariance.
    pub freedom: f64,
}

impl Difference {
    /// The difference in a statistic's scored bins. Bins with no modes or triangles, or where the
    /// reference has nothing to scale by, are left out.
    pub fn between(candidate: &Column, reference: &Column, sampling: &Sampling) -> Self {
        let series = reference.series;
        let bands = match &series.scoring {
            Scoring::Bands(bands) => bands.clone(),
            _ => (0..series.x.len())
                .filter(|bin| !series.empty.contains(bin))
                .map(|bin| vec![(bin, 1.0)])
                .collect(),
        };
        let banded = |column: &Column| {
            Array2::from_shape_fn((column.values.nrows(), bands.len()), |(map, band)| {
                bands[band]
                    .iter()
                    .map(|&(bin, weight)| weight * f64::from(column.values[[map, bin]]))
                    .sum::<f64>()
            })
        };
        let x = bands
            .iter()
            .map(|band| band.iter().map(|&(bin, weight)| weight * series.x[bin]).sum())
            .collect::<Vec<f64>>();
        Self::of_values(
            &x,
            &banded(candidate),
            &banded(reference),
            series.scoring == Scoring::Amplitude,
            sampling,
        )
    }

    /// From a row of bins for each map. The scale is the reference's rms over bins if
    /// `by_amplitude`, and otherwise its value in each bin.
    pub fn of_values(
        x: &[f64],
        candidate: &Array2<f64>,
        reference: &Array2<f64>,
        by_amplitude: bool,
        sampling: &Sampling,
    ) -> Self {
        let mean = |values: &Array2<f64>| values.sum_axis(Axis(0)) / values.nrows() as f64;
        let level = mean(reference);
        let amplitude = level.pow2().mean().unwrap_or(0.0).sqrt();
        let kept: Vec<usize> =
            (0..x.len()).filter(|&bin| if by_amplitude { amplitude } else { level[bin] } > 0.0).collect();
        let (candidate, reference, level) = (
            candidate.select(Axis(1), &kept),
            reference.select(Axis(1), &kept),
            level.select(Axis(0), &kept),
        );
        let scale = if by_amplitude { Array1::from_elem(kept.len(), amplitude) } else { level.clone() };
        let value = (mean(&candidate) - &level) / &scale;

        // Each map's first-order effect on the value. A reference map moves the scale as well.
        let on_scale = if by_amplitude {
            (reference.dot(&level) / (amplitude * kept.len() as f64)).insert_axis(Axis(1))
        } else {
            reference.clone()
        };
        let covariance = |value: &Array1<f64>| {
            sampling.covariance([&candidate / &scale, -(&reference + &(&on_scale * value)) / &scale])
        };
        let (covariance_if_right, _) = covariance(
            &Zip::from(&value)
                .and(&level)
                .map_collect(|&value, level| if value * level > 0.0 { value } else { 0.0 }),
        );
        let (covariance, freedom) = covariance(&value);
        Self { x: kept.iter().map(|&bin| x[bin]).collect(), value, covariance, covariance_if_right, freedom }
    }

    /// The standard error of each bin; NaN with a single unit on a side.
    pub fn noise(&self) -> Array1<f64> {
        self.covariance.diag().sqrt()
    }

    /// Some of the bins.
    #[must_use]
    pub fn part(&self, bins: Range<usize>) -> Self {
        let bins: Vec<usize> = bins.collect();
        let block = |matrix: &Array2<f64>| matrix.select(Axis(0), &bins).select(Axis(1), &bins);
        Self {
            x: bins.iter().map(|&bin| self.x[bin]).collect(),
            value: self.value.select(Axis(0), &bins),
            covariance: block(&self.covariance),
            covariance_if_right: block(&self.covariance_if_right),
            freedom: self.freedom,
        }
    }
}
