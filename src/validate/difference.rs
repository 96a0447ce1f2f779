//! The relative difference between two stacks' means, bin by bin, with its covariance.

use super::Levels;
use crate::stats::{Column, Scoring, Units};
use ndarray::{Array1, Array2, Axis, Zip};
use std::ops::Range;

/// An amplitude that could be zero is taken to be at most this many times too large.
const MAX_DOUBT: f64 = 3.0;

/// How the two stacks were sampled.
#[derive(Clone, Debug)]
pub enum Sampling {
    /// Map `i` of one goes with map `i` of the other, and these are the pairs' units.
    Paired(Units),
    /// The candidate's units and the reference's have nothing in common.
    Independent([Units; 2]),
}

impl Sampling {
    /// The covariance of the sum of both sides' mean effects, and its degrees of freedom. A small
    /// sample of a skewed quantity is too narrow just when it is too low, so if `cautious` the
    /// smaller side is given at least the other's scatter.
    fn covariance(&self, [candidate, reference]: [Array2<f64>; 2], cautious: bool) -> (Array2<f64>, f64) {
        let of = |units: &Units, effects| {
            let deviations = units.scatter(effects).deviations;
            (deviations.t().dot(&deviations), units.effective() - 1.0)
        };
        match self {
            Self::Paired(units) => of(units, candidate + reference),
            Self::Independent(units) => {
                let mut sides = [of(&units[0], candidate), of(&units[1], reference)];
                sides.sort_by(|a, b| a.1.total_cmp(&b.1));
                let [(few, few_freedom), (many, many_freedom)] = sides;
                let [u, v] = [&few, &many].map(|covariance| covariance.diag().sum() + 1e-100);
                let ratio = (many_freedom + 1.0) / (few_freedom + 1.0);
                let shortfall = if cautious && ratio > 1.0 { (ratio - u / v).max(0.0) } else { 0.0 };
                // Welch and Satterthwaite.
                (
                    few + many * (1.0 + shortfall),
                    (u + v).powi(2) / (u * u / few_freedom + v * v / many_freedom),
                )
            }
        }
    }

    /// The candidate's units (0) or the reference's (1).
    pub fn units(&self, side: usize) -> &Units {
        match self {
            Self::Paired(units) => units,
            Self::Independent(units) => &units[side],
        }
    }

    /// The fewest units on either side.
    pub fn fewest_units(&self) -> usize {
        self.units(0).count().min(self.units(1).count())
    }
}

/// What a difference is divided by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// The reference's mean in the same bin.
    EachBin,
    /// The rms over bins of the reference's mean.
    Amplitude,
    /// This number.
    Fixed(f64),
}

/// One statistic of every map on both sides.
#[derive(Clone, Debug)]
pub struct Pair {
    /// Where each bin is.
    pub x: Vec<f64>,
    /// A row of bins for each candidate map, and for each reference map.
    pub values: [Array2<f64>; 2],
    /// What their difference is relative to.
    pub scale: Scale,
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
    /// What lower limits use: the same if the true difference is zero, and if it is as measured.
    /// The second gives no credit for a candidate that is too low. A reference that is high by
    /// chance inflates the scale, and would otherwise shrink the very noise that explains it.
    pub cautious: [Array2<f64>; 2],
    /// The degrees of freedom of that covariance.
    pub freedom: f64,
    /// How many times too large the measured amplitude could well be, which makes the noise as much too low.
    pub doubt: f64,
}

fn mean(values: &Array2<f64>) -> Array1<f64> {
    values.sum_axis(Axis(0)) / values.nrows() as f64
}

impl Pair {
    /// A statistic's scored bins.
    pub fn of(candidate: &Column, reference: &Column) -> Self {
        let ((x, ours), (_, theirs)) = (candidate.banded(), reference.banded());
        let scale = match reference.series.scoring {
            Scoring::Amplitude | Scoring::NonGaussian => Scale::Amplitude,
            Scoring::Absolute => Scale::Fixed(1.0),
            Scoring::None | Scoring::Relative | Scoring::Bands(_) => Scale::EachBin,
        };
        Self { x, values: [ours, theirs], scale }
    }

    /// The rms over bins of the scatter between the reference's maps.
    pub fn scatter_of_one_map(&self) -> f64 {
        self.values[1].var_axis(Axis(0), 1.0).mean().unwrap_or(0.0).sqrt()
    }

    /// The rms over bins of the reference's mean.
    pub fn amplitude(&self) -> f64 {
        mean(&self.values[1]).pow2().mean().unwrap_or(0.0).sqrt()
    }

    /// A lower limit on the reference's amplitude, which is too high with this chance.
    pub(super) fn least_amplitude(&self, sampling: &Sampling, chance: f64) -> f64 {
        let signal = Self {
            x: self.x.clone(),
            values: [self.values[1].clone(), Array2::zeros(self.values[1].dim())],
            scale: Scale::Fixed(1.0),
        };
        let levels = Levels { below: chance, above: chance };
        if self.x.is_empty() {
            0.0
        } else {
            signal.difference(&Sampling::Paired(sampling.units(1).clone())).estimate(levels).interval[0]
        }
    }

    /// The difference between the two means. Bins where the reference has nothing to scale by are left out.
    pub fn difference(&self, sampling: &Sampling) -> Difference {
        let (level, amplitude) = (mean(&self.values[1]), self.amplitude());
        let scale = level.mapv(|level| match self.scale {
            Scale::EachBin => level,
            Scale::Amplitude => amplitude,
            Scale::Fixed(scale) => scale,
        });
        let kept: Vec<usize> = (0..self.x.len()).filter(|&bin| scale[bin] > 0.0).collect();
        let [candidate, reference] = self.values.each_ref().map(|values| values.select(Axis(1), &kept));
        let [level, scale] = [level, scale].map(|values| values.select(Axis(0), &kept));
        let value = (mean(&candidate) - &level) / &scale;

        // Each map's first-order effect on the value. A reference map moves the scale as well.
        let on_scale = match self.scale {
            Scale::EachBin => reference.clone(),
            Scale::Amplitude => {
                (reference.dot(&level) / (amplitude * kept.len() as f64)).insert_axis(Axis(1))
            }
            Scale::Fixed(_) => Array2::zeros((1, 1)),
        };
        let covariance = |value: &Array1<f64>, cautious: bool| {
            sampling
                .covariance([&candidate / &scale, -(&reference + &(&on_scale * value)) / &scale], cautious)
        };
        let excess = Zip::from(&value)
            .and(&level)
            .map_collect(|&value, level| if value * level > 0.0 { value } else { 0.0 });
        let cautious = [&excess * 0.0, excess].map(|value| covariance(&value, true).0);
        let (covariance, freedom) = covariance(&value, false);
        let doubt = if self.scale == Scale::Amplitude {
            (amplitude / self.least_amplitude(sampling, 0.1)).min(MAX_DOUBT)
        } else {
            1.0
        };
        Difference {
            x: kept.iter().map(|&bin| self.x[bin]).collect(),
            value,
            covariance,
            cautious,
            freedom,
            doubt,
        }
    }
}

impl Difference {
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
            cautious: self.cautious.each_ref().map(block),
            ..*self
        }
    }
}
