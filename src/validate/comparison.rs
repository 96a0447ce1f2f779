//! The verdict on each statistic, and on them all.

use super::interval::Spread;
use super::{Difference, Estimate, Levels, Sampling, Tolerance, Verdict};
use crate::error::ensure;
use crate::io::atomic;
use crate::stats::{Binning, Bins, Plan, Scoring, Series, Statistics, Units};
use crate::{Maps, Result};
use serde::Serialize;
use std::path::Path;

/// With fewer units on a side, the noise is too poorly known for any verdict.
const MIN_UNITS: usize = 4;

/// How to judge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// The acceptable error.
    pub tolerance: Tolerance,
    /// Pairs map `i` with map `i`, even if the maps do not say that they share their origins.
    pub paired: bool,
}

/// The verdict on one statistic.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    /// The statistic's name in files.
    pub key: String,
    /// Its name for people.
    pub title: String,
    /// Its error, noise and interval.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The verdict.
    pub verdict: Verdict,
    /// The quarter of the bins, from 1 to 4, that is most surely over the tolerance, if any is.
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
}

impl Judgement {
    /// Judges a difference in at least one bin, measured on `maps` candidate maps.
    pub fn new(
        series: &Series,
        difference: &Difference,
        sampling: &Sampling,
        maps: usize,
        tolerance: Tolerance,
        levels: Levels,
    ) -> Self {
        let (spread, bins, limit) =
            (Spread::of(difference, &difference.covariance), difference.x.len(), tolerance.value());
        let estimate = difference.estimate(levels);
        let enough = sampling.fewest_units() >= MIN_UNITS;
        let quarter_levels = Levels { below: levels.below / 4.0, ..levels };
        let lower_limit = |quarter: usize| {
            difference.part(quarter * bins / 4..(quarter + 1) * bins / 4).estimate(quarter_levels).interval[0]
        };
        let quarters =
            (0..4).filter(|_| enough && bins >= 4).map(|quarter| (quarter + 1, lower_limit(quarter)));
        let failed_quarter = quarters
            .filter(|(_, lower)| *lower > limit)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(quarter, _)| quarter);
        let verdict = match estimate.interval {
            [lower, _] if enough && (lower > limit || failed_quarter.is_some()) => Verdict::Fail,
            [_, upper] if enough && upper < limit => Verdict::Pass,
            _ => Verdict::Inconclusive,
        };
        let maps_needed = (verdict == Verdict::Inconclusive).then(|| {
            let growth = Some(estimate.interval[0])
                .filter(|&lower| lower < limit)
                .and_then(|lower| spread.growth_to_pass(lower, limit, levels));
            let least = (MIN_UNITS as f64 / sampling.fewest_units() as f64).max(1.5);
            (maps as f64 * growth.unwrap_or(least).max(least)).ceil() as usize
        });
        Self {
            key: series.key.clone(),
            title: series.title.clone(),
            estimate,
            verdict,
            failed_quarter,
            maps_needed,
            axis: series.axis.1,
            x: difference.x.clone(),
            difference: difference.value.to_vec(),
            bin_noise: difference.noise().to_vec(),
            worst_bin: (0..bins)
                .max_by(|&a, &b| difference.value[a].abs().total_cmp(&difference.value[b].abs()))
                .unwrap_or(0),
        }
    }
}

/// What was assumed about one of the two stacks.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// Its name.
    pub name: String,
    /// The number of maps.
    pub maps: usize,
    /// The number of simulations, if the maps are labelled.
    pub groups: Option<usize>,
}

/// A candidate judged against a reference.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The worst of the statistics' verdicts, or a fail if there is a finding.
    pub verdict: Verdict,
    /// The acceptable error.
    pub tolerance: Tolerance,
    /// The chances that each interval misses.
    pub levels: Levels,
    /// Whether the maps were differenced in pairs.
    pub paired: bool,
    /// The maps that were judged.
    pub candidate: Side,
    /// The maps that they were judged against.
    pub reference: Side,
    /// Their geometry.
    pub geometry: crate::field::Geometry,
    /// The verdict on each statistic.
    pub statistics: Vec<Judgement>,
    /// The statistics that have no bin to score, as on very small maps.
    pub not_scored: Vec<String>,
    /// Faults that need no error bar.
    pub findings: Vec<String>,
    #[serde(skip)]
    sampling: Sampling,
}

/// Measures both stacks in bins chosen from the reference, and judges the candidate.
///
/// # Errors
/// If the stacks differ in geometry or quantity, or a map cannot be read.
pub fn compare(candidate: &Maps, reference: &Maps, tolerance: Tolerance) -> Result<Comparison> {
    let plan = Plan::new(reference.geometry(), &Binning::new(Bins::Gate, reference)?)?;
    Comparison::new(&plan.measure(candidate)?, &plan.measure(reference)?, Rules { tolerance, paired: false })
}

impl Comparison {
    /// Judges statistics that are already measured.
    ///
    /// # Errors
    /// If they differ in geometry, quantity or bins, or are to be paired but differ in number.
    pub fn new(candidate: &Statistics, reference: &Statistics, rules: Rules) -> Result<Self> {
        rules.tolerance.check()?;
        let names = (&candidate.name, &reference.name);
        ensure!(candidate.quantity == reference.quantity, "{} holds {:?} maps, but {} holds {:?} maps", names.0, candidate.quantity, names.1, reference.quantity; "check --field");
        ensure!(candidate.geometry.matches(&reference.geometry) && candidate.binning == reference.binning, "{} and {} were not measured on the same grid and in the same bins", names.0, names.1; "measure the candidate with the reference's binning");
        let paired = rules.paired || candidate.origins() == reference.origins();
        ensure!(!paired || candidate.count() == reference.count(), "{} has {} maps and {} has {}, so they cannot be paired", names.0, candidate.count(), names.1, reference.count(); "give one candidate for each reference map, or leave out --paired");

        let shared = reference.groups().or(candidate.groups());
        let groups = if paired { [shared; 2] } else { [candidate.groups(), reference.groups()] };
        let units = [Units::new(candidate.count(), groups[0]), Units::new(reference.count(), groups[1])];
        let side = |index: usize, statistics: &Statistics| Side {
            name: statistics.name.clone(),
            maps: statistics.count(),
            groups: groups[index].map(|labels| {
                if labels.iter().all(|label| *label == labels[0]) { 1 } else { units[index].count() }
            }),
        };
        let sides = (side(0, candidate), side(1, reference));
        let sampling = if paired { Sampling::Paired(units[1].clone()) } else { Sampling::Independent(units) };

        let columns = candidate
            .columns()
            .zip(reference.columns())
            .filter(|(column, _)| column.series.scoring != Scoring::None);
        let (scored, unscored): (Vec<_>, Vec<_>) = columns
            .map(|(ours, theirs)| (theirs.series, Difference::between(&ours, &theirs, &sampling)))
            .partition(|(_, difference)| !difference.x.is_empty());
        let levels = Levels::for_statistics(scored.len());
        let statistics: Vec<Judgement> = scored
            .iter()
            .map(|(series, difference)| {
                Judgement::new(series, difference, &sampling, candidate.count(), rules.tolerance, levels)
            })
            .collect();
        let findings: Vec<String> = negative_densities(candidate).into_iter().collect();
        let worst =
            statistics.iter().map(|judgement| judgement.verdict).max().unwrap_or(Verdict::Inconclusive);
        Ok(Self {
            verdict: if findings.is_empty() { worst } else { Verdict::Fail },
            tolerance: rules.tolerance,
            levels,
            paired,
            candidate: sides.0,
            reference: sides.1,
            geometry: reference.geometry,
            statistics,
            not_scored: unscored.iter().map(|(series, _)| series.title.clone()).collect(),
            findings,
            sampling,
        })
    }

    /// The verdict on the statistic with this key.
    pub fn statistic(&self, key: &str) -> Option<&Judgement> {
        self.statistics.iter().find(|judgement| judgement.key == key)
    }

    /// The units and the pairing that were used.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }

    /// Writes all of this as JSON. A noise or limit that is not known is null.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        #[derive(Serialize)]
        struct File<'a> {
            format_version: u64,
            #[serde(flatten)]
            comparison: &'a Comparison,
        }
        atomic::write(
            path.as_ref(),
            serde_json::to_string_pretty(&File { format_version: 1, comparison: self })?,
        )
    }
}

impl Levels {
    /// An error at the tolerance passes 2.5% of the time. The 1% chance of a false fail is shared
    /// among `count` statistics, half for their whole and half for their quarters.
    pub fn for_statistics(count: usize) -> Self {
        Self { below: 0.005 / count.max(1) as f64, above: 0.025 }
    }
}

fn negative_densities(candidate: &Statistics) -> Option<String> {
    let (index, lowest) = candidate.negative_densities.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(format!(
        "{} of {} candidate maps have δ below -1, a negative density; the lowest is {lowest:.2}, in map {index}",
        candidate.negative_densities.len(),
        candidate.count()
    ))
}
