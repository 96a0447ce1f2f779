//! The verdict on one statistic.

use super::interval::Spread;
use super::{Difference, Estimate, Levels, Sampling, Tolerance, Verdict};
use crate::stats::{Panel, Series};
use serde::Serialize;

/// With fewer units on a side, the noise is too poorly known for any verdict.
pub(super) const MIN_UNITS: usize = 4;

/// A statistic's error, and what follows from it.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    /// The statistic's name in files.
    pub key: String,
    /// Its name for people.
    pub title: String,
    /// Its error, noise and interval.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The acceptable error.
    pub tolerance: Tolerance,
    /// The verdict.
    pub verdict: Verdict,
    /// Whether the whole comparison needs this to pass. If not it is an alarm, which must only not fail.
    pub required: bool,
    /// Whether the error is relative to one map's scatter, because the reference has no signal.
    pub by_scatter: bool,
    /// The error in each quarter of the bins; none with fewer than four.
    pub quarters: Vec<Estimate>,
    /// The quarter, from 1 to 4, that is most surely over the tolerance, if any is.
    pub failed_quarter: Option<usize>,
    /// If inconclusive, the candidate maps at which the lowest error in the interval would pass,
    /// with the reference grown in proportion.
    pub maps_needed: Option<usize>,
    /// What `x` is.
    pub axis: &'static str,
    /// Where each scored bin is.
    pub x: Vec<f64>,
    /// The relative difference in each.
    pub difference: Vec<f64>,
    /// Its standard error.
    pub bin_noise: Vec<f64>,
    /// The index of the largest difference.
    pub worst_bin: usize,
    /// How `x` is drawn.
    #[serde(skip)]
    pub panel: Panel,
}

impl Judgement {
    /// Judges a difference in at least one bin.
    pub fn new(
        series: &Series,
        difference: &Difference,
        sampling: &Sampling,
        tolerance: Tolerance,
        levels: Levels,
    ) -> Self {
        let (estimate, bins, limit) = (difference.estimate(levels), difference.x.len(), tolerance.value());
        let enough = sampling.fewest_units() >= MIN_UNITS;
        let quarter = |quarter: usize| {
            difference
                .part(quarter * bins / 4..(quarter + 1) * bins / 4)
                .estimate(Levels { below: levels.below / 4.0, ..levels })
        };
        let quarters: Vec<Estimate> = (0..4).filter(|_| bins >= 4).map(quarter).collect();
        let failed_quarter = (1..)
            .zip(quarters.iter().map(|quarter| quarter.interval[0]))
            .filter(|(_, lower)| enough && *lower > limit)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(quarter, _)| quarter);
        let verdict = match estimate.interval {
            [lower, _] if enough && (lower > limit || failed_quarter.is_some()) => Verdict::Fail,
            // A quarter that is likely over the tolerance must be settled first.
            [_, upper]
                if enough
                    && upper < limit
                    && quarters.iter().all(|quarter| quarter.error - quarter.noise < limit) =>
            {
                Verdict::Pass
            }
            _ => Verdict::Inconclusive,
        };
        let maps_needed = (verdict == Verdict::Inconclusive).then(|| {
            let spread = Spread::of(difference, &(&difference.covariance * difference.doubt.powi(2)));
            let growth = Some(estimate.interval[0])
                .filter(|&lower| lower < limit)
                .and_then(|lower| spread.growth_to_pass(lower, limit, levels));
            let least = (MIN_UNITS as f64 / sampling.fewest_units() as f64).max(1.5);
            (sampling.units(0).of_each_map().len() as f64 * growth.unwrap_or(least).max(least)).ceil()
                as usize
        });
        Self {
            key: series.key.clone(),
            title: series.title.clone(),
            estimate,
            tolerance,
            verdict,
            required: series.alarm.is_none(),
            by_scatter: false,
            quarters,
            failed_quarter,
            maps_needed,
            axis: series.axis.1,
            x: difference.x.clone(),
            difference: difference.value.to_vec(),
            bin_noise: difference.noise().to_vec(),
            worst_bin: (0..bins)
                .max_by(|&a, &b| difference.value[a].abs().total_cmp(&difference.value[b].abs()))
                .unwrap_or(0),
            panel: series.panel,
        }
    }
}
