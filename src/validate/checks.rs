//! Tests of whole maps, which have a finding or none in place of an error.

use super::copies::{self, Duplicate};
use super::difference::Pair;
use super::judgement::MIN_UNITS;
use super::pqmass::{self, PqMass};
use super::{Judgement, Rules, Sample, Sampling, Verdict, outliers};
use crate::Result;
use crate::maps::spread_evenly;
use ndarray::{Array2, Axis};
use serde::Serialize;

/// The most maps a side in PQMass.
const MAX_MAPS: usize = 4096;
/// The most pixels of a map in PQMass.
const MAX_PIXELS: usize = 4096;
/// The separation that PQMass allows. With enough maps, any emulator has a small p-value.
const SEPARATION: f64 = 0.2;
const NO_PIXELS: &str = "it needs the reference's maps, not only their statistics";

/// The outcome of one test.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// Its name in files.
    pub key: &'static str,
    /// Its name for people.
    pub title: &'static str,
    /// A fail if it found a fault, and a pass if it found none. `None` if it was not run.
    pub verdict: Option<Verdict>,
    /// What it found, or why it was not run.
    pub detail: String,
    /// From 0 to 1: PQMass's separation, or the share of the maps that were found at fault.
    pub extent: f64,
    /// PQMass's figures.
    #[serde(flatten)]
    pub pqmass: Option<PqMass>,
    /// The copies that were confirmed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Duplicate>,
}

impl Check {
    fn new(key: &'static str, title: &'static str, failed: Option<bool>, detail: impl Into<String>) -> Self {
        let verdict = failed.map(|failed| if failed { Verdict::Fail } else { Verdict::Pass });
        Self { key, title, verdict, detail: detail.into(), extent: 0.0, pqmass: None, copies: Vec::new() }
    }
}

/// What the tests work on.
pub(super) struct Checks<'a> {
    pub sides: [Sample<'a>; 2],
    pub sampling: &'a Sampling,
    pub rules: &'a Rules,
    /// The chance that each test fails a perfect candidate.
    pub level: f64,
}

impl Checks<'_> {
    /// Runs those that are wanted, given each mean that was judged.
    pub fn run(&self, means: &[(&Pair, &Judgement)]) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        if self.rules.wants(pqmass::SUMMARIES) && !means.is_empty() {
            checks.push(
                self.pqmass(pqmass::SUMMARIES, "PQMass on summaries", || Ok(Some(self.summaries(means))))?,
            );
        }
        if self.rules.wants(pqmass::PIXELS) {
            checks.push(self.pqmass(pqmass::PIXELS, "PQMass on pixels", || self.pixels())?);
        }
        if self.rules.wants(copies::KEY) {
            checks.extend(self.copies()?);
        }
        checks.extend(self.outliers());
        let candidate = self.sides[0].statistics;
        if let Some((index, lowest)) = candidate.negative_densities.iter().min_by(|a, b| a.1.total_cmp(&b.1))
        {
            let (found, count) = (candidate.negative_densities.len(), candidate.count());
            let detail = format!(
                "{found} of {count} candidate maps have δ below -1; the lowest is {lowest:.2}, in map {index}"
            );
            checks.push(Check {
                extent: self.share(found),
                ..Check::new("negative_density", "Negative density", Some(true), detail)
            });
        }
        Ok(checks)
    }

    fn share(&self, maps: usize) -> f64 {
        maps as f64 / self.sides[0].statistics.count() as f64
    }

    fn outliers(&self) -> Option<Check> {
        let (key, title) = (outliers::KEY, "Outlying maps");
        let tails = self
            .sides
            .map(|side| side.statistics.column("peak_tail").filter(|tail| !tail.series.x.is_empty()));
        let (ours, theirs) = tails[0].zip(tails[1]).filter(|_| self.rules.wants(key))?;
        if self.sampling.units(1).count() < outliers::MIN_UNITS {
            return Some(Check::new(key, title, None, "there are too few maps"));
        }
        let (ours, theirs) = (ours.values.column(0), theirs.values.column(0));
        let found = outliers::find(
            [ours.view(), theirs.view()],
            [0, 1].map(|side| self.sampling.units(side)),
            self.level,
        );
        let detail = found.first().map_or("none found".into(), |&first| {
            let top = theirs.fold(0.0, |top, height| height.max(top));
            format!("at least {}; candidate {first} has a pixel {:.3e} above its mean, and the reference's highest is {top:.3e}", found.len(), ours[first])
        });
        Some(Check {
            extent: self.share(found.len()),
            ..Check::new(key, title, Some(!found.is_empty()), detail)
        })
    }

    fn chosen(&self, side: usize) -> Vec<usize> {
        spread_evenly(self.sides[side].statistics.count(), MAX_MAPS).collect()
    }

    fn pqmass(
        &self,
        key: &'static str,
        title: &'static str,
        samples: impl Fn() -> Result<Option<[Array2<f32>; 2]>>,
    ) -> Result<Check> {
        if self.sampling.fewest_units() < MIN_UNITS {
            return Ok(Check::new(key, title, None, "there are too few maps"));
        }
        if self.level < pqmass::LEAST_LEVEL {
            return Ok(Check::new(key, title, None, "there are too many sets"));
        }
        let Some(samples) = samples()? else { return Ok(Check::new(key, title, None, NO_PIXELS)) };
        let units = [0, 1].map(|side| {
            self.chosen(side)
                .iter()
                .map(|&map| self.sampling.units(side).of_each_map()[map])
                .collect::<Vec<_>>()
        });
        let paired = matches!(self.sampling, Sampling::Paired(_));
        let test = PqMass::new(
            samples.each_ref().map(|side| side.view()),
            [&units[0], &units[1]],
            paired,
            self.level,
        );
        let PqMass { chi_squared, expected, p_value, separation, .. } = test;
        let failed =
            p_value <= self.level && separation > self.rules.tolerance_of(key, Some(SEPARATION)).value();
        let detail = format!(
            "χ² = {chi_squared:.1} where {expected:.1} is expected, p = {p_value:.4}, separation {separation:.2}"
        );
        Ok(Check { extent: separation, pqmass: Some(test), ..Check::new(key, title, Some(failed), detail) })
    }

    /// Each bin in units of its scatter, with each statistic given equal weight. An error in the
    /// mean is first taken out as far as the tolerance allows it.
    fn summaries(&self, means: &[(&Pair, &Judgement)]) -> [Array2<f32>; 2] {
        let scaled = |(pair, judgement): &(&Pair, &Judgement)| {
            let [ours, theirs] = [0, 1].map(|side| pair.values[side].select(Axis(0), &self.chosen(side)));
            let [our_mean, their_mean] =
                [&ours, &theirs].map(|values| values.mean_axis(Axis(0)).expect("there are maps"));
            let rms = (judgement.difference.iter().map(|value| value * value).sum::<f64>()
                / judgement.x.len() as f64)
                .sqrt();
            let offset =
                &their_mean + (our_mean - &their_mean) * (judgement.tolerance.value() / rms).min(1.0);
            let variance = (ours.var_axis(Axis(0), 0.0) + theirs.var_axis(Axis(0), 0.0)) / 2.0
                + (1e-3 * &their_mean).pow2();
            let unit = (variance * pair.x.len() as f64).sqrt() + 1e-100;
            [ours - offset, theirs - their_mean].map(|values| (values / &unit).mapv(|value| value as f32))
        };
        let parts: Vec<[Array2<f32>; 2]> = means.iter().map(scaled).collect();
        [0, 1].map(|side| {
            ndarray::concatenate(Axis(1), &parts.iter().map(|part| part[side].view()).collect::<Vec<_>>())
                .expect("each has a row for each map")
        })
    }

    fn pixels(&self) -> Result<Option<[Array2<f32>; 2]>> {
        let [Some(candidate), Some(reference)] = self.sides.map(|side| side.maps) else { return Ok(None) };
        let sampled = |side: usize, maps: &crate::Maps| -> Result<Array2<f32>> {
            let rows = maps.select(self.chosen(side))?.collect("sampling pixels", |map| {
                let values = maps.footprint.select(map.values());
                // An odd stride does not keep to a few columns of the usual maps.
                Ok(values
                    .iter()
                    .step_by(values.len().div_ceil(MAX_PIXELS) | 1)
                    .copied()
                    .collect::<Vec<f32>>())
            })?;
            Ok(Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat())
                .expect("the rows are of one length"))
        };
        Ok(Some([sampled(0, candidate)?, sampled(1, reference)?]))
    }

    fn copies(&self) -> Result<[Check; 2]> {
        let [candidate, reference] = self.sides;
        let titles = [("repeats", "Repeated candidates"), (copies::KEY, "Copies of the reference")];
        let large = candidate.statistics.geometry.shape().iter().all(|&side| side >= copies::MIN_SIDE);
        let Some(maps) = candidate.maps.filter(|_| large) else {
            return Ok(titles.map(|(key, title)| {
                Check::new(
                    key,
                    title,
                    None,
                    format!("it needs maps of at least {} pixels a side", copies::MIN_SIDE),
                )
            }));
        };
        // One simulation at two redshifts is kin, and so is a map with its partner in the reference.
        let (paired, count, origins) =
            (matches!(self.sampling, Sampling::Paired(_)), maps.count(), reference.statistics.origins());
        let groups = reference.statistics.groups().filter(|_| paired).or(candidate.statistics.groups());
        let found = copies::find(maps, reference.maps, |index, other| {
            (paired || other < count)
                && (groups.is_some_and(|groups| groups[index] == groups[other % count])
                    || paired && origins[index] == origins[other % count])
        })?;
        Ok([false, true].map(|of_reference| {
            let (key, title) = titles[usize::from(of_reference)];
            let copies: Vec<Duplicate> = found.iter().filter(|copy| copy.of_reference == of_reference).copied().collect();
            let Some(&Duplicate { candidate, original, correlation, .. }) = copies.first() else {
                return if of_reference && reference.maps.is_none() { Check::new(key, title, None, NO_PIXELS) } else { Check::new(key, title, Some(false), "none found") };
            };
            let stack = if of_reference { "reference" } else { "candidate" };
            let detail = format!("at least {}; candidate {candidate} is {stack} map {original}, with a correlation of {correlation:.3}", copies.len());
            let hint = if of_reference && !paired && candidate == original { "; if each was made from its reference map, pass --paired" } else { "" };
            Check { extent: self.share(copies.len()), copies, ..Check::new(key, title, Some(true), detail + hint) }
        }))
    }
}
