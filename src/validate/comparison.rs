//! The verdict on one set of maps.

use super::checks::Checks;
use super::difference::{Pair, Scale};
use super::judgement::MIN_UNITS;
use super::{Check, Judgement, Levels, Regression, Rules, Sampling, Verdict, spread};
use crate::error::ensure;
use crate::field::Geometry;
use crate::stats::{Scoring, Series, Statistics, Units};
use crate::{Maps, Result};
use rayon::prelude::*;
use serde::Serialize;

/// The 1% chance that a perfect candidate fails is shared out: between the means, between the
/// alarms, and to the test for outliers and each of the two of PQMass.
const FALSE_FAIL: [f64; 3] = [0.005, 0.002, 0.001];

/// A stack's statistics, and its maps if they are at hand.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Every map's statistics.
    pub statistics: &'a Statistics,
    /// The maps, for the tests that need pixels.
    pub maps: Option<&'a Maps>,
}

impl<'a> From<&'a Statistics> for Sample<'a> {
    fn from(statistics: &'a Statistics) -> Self {
        Self { statistics, maps: None }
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
    /// The set's label, if it is one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// A fail if anything fails, and a pass if all that is required passes. With a baseline, it is
    /// the verdict against that.
    pub verdict: Verdict,
    /// The acceptable error in a mean that has no tolerance of its own.
    pub tolerance: super::Tolerance,
    /// The chances that each mean's interval misses.
    pub levels: Levels,
    /// Whether the maps were differenced in pairs.
    pub paired: bool,
    /// The maps that were judged.
    pub candidate: Side,
    /// The maps that they were judged against.
    pub reference: Side,
    /// Their geometry.
    pub geometry: Geometry,
    /// Where they end, in words.
    pub footprint: String,
    /// The verdict on each statistic's mean, and then on the spread between maps.
    pub statistics: Vec<Judgement>,
    /// The statistics that have no bin to score, or are not in a stored reference.
    pub not_scored: Vec<String>,
    /// The tests of whole maps.
    pub checks: Vec<Check>,
    /// How this stands to a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regression: Option<Regression>,
    #[serde(skip)]
    pub(super) sampling: Sampling,
}

/// How the stacks were sampled, and that in words.
fn sampling_of([candidate, reference]: [&Statistics; 2], rules: &Rules) -> Result<(Sampling, [Side; 2])> {
    let names = (&candidate.name, &reference.name);
    ensure!(candidate.quantity == reference.quantity, "{} holds {:?} maps, but {} holds {:?} maps", names.0, candidate.quantity, names.1, reference.quantity; "check --field");
    ensure!(candidate.geometry.matches(&reference.geometry) && candidate.binning == reference.binning, "{} and {} were not measured on the same grid and in the same bins", names.0, names.1; "measure the candidate with the reference's binning");
    let paired = rules.paired || candidate.origins() == reference.origins();
    ensure!(!paired || candidate.count() == reference.count(), "{} has {} maps and {} has {}, so they cannot be paired", names.0, candidate.count(), names.1, reference.count(); "give one candidate for each reference map, or leave out --paired");

    let shared = reference.groups().or(candidate.groups());
    let groups = if paired { [shared; 2] } else { [candidate.groups(), reference.groups()] };
    let units = [Units::new(candidate.count(), groups[0]), Units::new(reference.count(), groups[1])];
    let sides = [(0, candidate), (1, reference)].map(|(index, statistics)| Side {
        name: statistics.name.clone(),
        maps: statistics.count(),
        groups: groups[index].map(|labels| {
            if labels.iter().all(|label| *label == labels[0]) { 1 } else { units[index].count() }
        }),
    });
    Ok((if paired { Sampling::Paired(units[1].clone()) } else { Sampling::Independent(units) }, sides))
}

/// Everything that has an error, with its values on both sides.
fn quantities(
    [candidate, reference]: [&Statistics; 2],
    rules: &Rules,
    sampling: &Sampling,
) -> Vec<(Series, Pair)> {
    let columns = candidate
        .columns()
        .zip(reference.columns())
        .filter(|(column, _)| column.series.scoring != Scoring::None);
    let mut all: Vec<(Series, Pair)> =
        columns.map(|(ours, theirs)| (theirs.series.clone(), Pair::of(&ours, &theirs))).collect();

    // An error relative to a signal of zero can never pass. The bicoherence is the keenest test for one.
    let is_null =
        |pair: &Pair| sampling.fewest_units() >= MIN_UNITS && pair.least_amplitude(sampling, 0.01) == 0.0;
    let gaussian = all
        .iter()
        .find(|(series, _)| series.key == "bicoherence" && !series.bands().is_empty())
        .map(|(_, pair)| is_null(pair));
    all.retain(|(series, _)| rules.wants(&series.key));
    for (_, pair) in all.iter_mut().filter(|(series, _)| series.scoring == Scoring::NonGaussian) {
        if gaussian.unwrap_or_else(|| is_null(pair)) && pair.scatter_of_one_map() > pair.amplitude() {
            pair.scale = Scale::Fixed(pair.scatter_of_one_map());
        }
    }

    let means = all
        .par_iter()
        .filter(|(series, _)| series.alarm.is_none() && rules.wants(&spread::scatter_key(&series.key)));
    let scatters: Vec<_> = means.map(|(series, pair)| spread::scatter(series, pair)).collect();
    let power = all.iter().find(|(series, _)| series.key == "power" && rules.wants(spread::CORRELATION));
    all.extend(
        power
            .map(|(_, pair)| spread::correlation(pair, sampling.fewest_units()))
            .into_iter()
            .chain(scatters)
            .collect::<Vec<_>>(),
    );
    all
}

impl Comparison {
    /// Judges statistics that are already measured.
    ///
    /// # Errors
    /// If they differ in geometry, quantity or bins, or are to be paired but differ in number.
    pub fn new<'a>(
        candidate: impl Into<Sample<'a>>,
        reference: impl Into<Sample<'a>>,
        rules: &'a Rules,
    ) -> Result<Self> {
        Self::one_of(1, [candidate.into(), reference.into()], rules)
    }

    /// Judges one of several sets, which share the chance of a false fail.
    pub(super) fn one_of(sets: usize, sides: [Sample; 2], rules: &Rules) -> Result<Self> {
        rules.check()?;
        let stacks = sides.map(|side| side.statistics);
        let (sampling, [candidate, reference]) = sampling_of(stacks, rules)?;
        let quantities = quantities(stacks, rules, &sampling);
        let differences: Vec<_> =
            quantities.par_iter().map(|(series, pair)| (series, pair, pair.difference(&sampling))).collect();
        let (scored, empty): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|(.., difference)| !difference.x.is_empty());

        let levels = [0, 1].map(|kind| {
            let count =
                scored.iter().filter(|(series, ..)| usize::from(series.alarm.is_some()) == kind).count();
            Levels::sharing(FALSE_FAIL[kind], sets * count)
        });
        let statistics: Vec<Judgement> = scored
            .par_iter()
            .map(|(series, pair, difference)| {
                let (tolerance, levels) = (
                    rules.tolerance_of(&series.key, series.alarm),
                    levels[usize::from(series.alarm.is_some())],
                );
                Judgement {
                    required: series.alarm.is_none() || rules.requires(&series.key),
                    by_scatter: series.alarm.is_none()
                        && series.scoring == Scoring::NonGaussian
                        && pair.scale != Scale::Amplitude,
                    ..Judgement::new(series, difference, &sampling, tolerance, levels)
                }
            })
            .collect();
        let means = scored.iter().zip(&statistics).filter(|((series, ..), _)| series.alarm.is_none());
        let checks = Checks { sides, sampling: &sampling, rules, level: FALSE_FAIL[2] / sets as f64 }
            .run(&means.map(|((_, pair, _), judgement)| (*pair, judgement)).collect::<Vec<_>>())?;

        let required =
            statistics.iter().filter(|judgement| judgement.required).map(|judgement| judgement.verdict).max();
        let failed = statistics
            .iter()
            .map(|judgement| judgement.verdict)
            .chain(checks.iter().filter_map(|check| check.verdict))
            .any(|verdict| verdict == Verdict::Fail);
        let unmeasured = crate::stats::keys().filter(|key| {
            rules.wants(key)
                && !stacks[1].binning.statistics.iter().any(|own| own == key)
                && stacks[1].column(key).is_none()
        });
        let empty = empty
            .iter()
            .filter(|(series, ..)| !series.key.starts_with(&spread::scatter_key("")))
            .map(|(series, ..)| series.key.as_str());
        Ok(Self {
            label: None,
            verdict: if failed { Verdict::Fail } else { required.unwrap_or(Verdict::Inconclusive) },
            tolerance: rules.tolerance,
            levels: levels[0],
            paired: matches!(sampling, Sampling::Paired(_)),
            candidate,
            reference,
            geometry: stacks[1].geometry,
            footprint: stacks[1].binning.footprint.to_string(),
            statistics,
            not_scored: empty.map(String::from).chain(unmeasured.map(String::from)).collect(),
            checks,
            regression: None,
            sampling,
        })
    }

    /// The verdict on the statistic with this key.
    pub fn statistic(&self, key: &str) -> Option<&Judgement> {
        self.statistics.iter().find(|judgement| judgement.key == key)
    }

    /// The keys of the statistics and tests that fail at their tolerance.
    pub fn failures(&self) -> Vec<&str> {
        let statistics =
            self.statistics.iter().map(|judgement| (judgement.key.as_str(), Some(judgement.verdict)));
        let all = statistics.chain(self.checks.iter().map(|check| (check.key, check.verdict)));
        all.filter(|(_, verdict)| *verdict == Some(Verdict::Fail)).map(|(key, _)| key).collect()
    }

    /// The candidate maps that would settle every statistic that is required and inconclusive.
    pub fn maps_needed(&self) -> Option<usize> {
        self.statistics
            .iter()
            .filter(|judgement| judgement.required)
            .filter_map(|judgement| judgement.maps_needed)
            .max()
    }

    /// The units and the pairing that were used.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }
}
