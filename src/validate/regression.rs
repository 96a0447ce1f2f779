//! Judging against an earlier result: is any error significantly larger than it was?
//!
//! The lower limit on the growth joins the new error's lower limit and the old one's upper limit in
//! quadrature (Zou & Donner 2008). That takes the two as independent, which errs toward a pass
//! when they share a reference.

use super::gate::FORMAT_VERSION;
use super::judgement::MIN_UNITS;
use super::{Check, Comparison, Estimate, Outcome, Verdict, percent};
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::field::Geometry;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A result that [`Outcome::write_json`] stored.
pub struct Baseline {
    name: String,
    sets: Vec<Stored>,
}

#[derive(Deserialize)]
struct Stored {
    label: Option<String>,
    geometry: Geometry,
    footprint: String,
    paired: bool,
    candidate: StoredSide,
    reference: StoredSide,
    statistics: Vec<StoredStatistic>,
    checks: Vec<StoredCheck>,
}

#[derive(Deserialize)]
struct StoredSide {
    maps: usize,
    groups: Option<usize>,
}

#[derive(Deserialize)]
struct StoredStatistic {
    key: String,
    #[serde(flatten)]
    whole: StoredEstimate,
    quarters: Vec<StoredEstimate>,
    by_scatter: bool,
    x: Vec<f64>,
}

#[derive(Deserialize)]
struct StoredEstimate {
    error: f64,
    noise: Option<f64>,
    ceiling: Option<f64>,
}

#[derive(Deserialize)]
struct StoredCheck {
    key: String,
    verdict: Option<Verdict>,
    extent: f64,
}

/// How a comparison stands to its baseline.
#[derive(Clone, Debug, Serialize)]
pub struct Regression {
    /// The baseline's file.
    pub baseline: String,
    /// The verdict with no baseline.
    pub verdict_at_tolerance: Verdict,
    /// The key of each statistic or test that is significantly worse, and by how much in words.
    pub worse: Vec<(String, String)>,
    /// Why a regression could have been missed. With any, the verdict is not a pass.
    pub doubts: Vec<String>,
}

impl Baseline {
    /// # Errors
    /// If the file is not a result of `compare`, or is from a later psigan.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Labelled {
            sets: Option<Vec<Stored>>,
        }
        const CURE: &str = "a baseline is what psigan compare --json wrote";
        let name = path.as_ref().display().to_string();
        let read = || -> Result<Vec<Stored>> {
            let text = crate::io::text::read(path.as_ref())?;
            match crate::io::json::parse(&text, FORMAT_VERSION, CURE)? {
                Labelled { sets: Some(sets) } => Ok(sets),
                Labelled { sets: None } => Ok(vec![crate::io::json::parse(&text, FORMAT_VERSION, CURE)?]),
            }
        };
        Ok(Self { sets: read().at(&name)?, name })
    }

    /// Replaces each set's verdict with one against this baseline: a fail if an error has grown
    /// significantly by more than `margin`, or if a test now finds a fault.
    ///
    /// # Errors
    /// If the baseline has other labels, another geometry or other bins.
    pub fn apply(&self, outcome: &mut Outcome, margin: f64) -> Result<()> {
        let mut apply = || {
            let labels: [Vec<_>; 2] = [
                self.sets.iter().map(|set| set.label.clone()).collect(),
                outcome.sets.iter().map(|set| set.label.clone()).collect(),
            ];
            if let Some(odd) =
                labels.iter().flatten().find(|label| !labels.iter().all(|list| list.contains(label)))
            {
                bail!("only one of the baseline and this result has the set {:?}", odd.as_deref().unwrap_or("of all maps"); "pass the same --labels, or store a new baseline");
            }
            for set in &mut outcome.sets {
                let stored = self
                    .sets
                    .iter()
                    .find(|stored| stored.label == set.label)
                    .expect("the labels are the same");
                let (worse, doubts) = (stored.worse(set, margin)?, stored.doubts(set));
                let verdict = match (worse.is_empty(), doubts.is_empty()) {
                    (false, _) => Verdict::Fail,
                    (_, false) => Verdict::Inconclusive,
                    _ => Verdict::Pass,
                };
                let verdict_at_tolerance = std::mem::replace(&mut set.verdict, verdict);
                set.regression =
                    Some(Regression { baseline: self.name.clone(), verdict_at_tolerance, worse, doubts });
            }
            Ok(())
        };
        apply().at(&self.name)
    }
}

impl StoredSide {
    fn units(&self) -> usize {
        self.groups.filter(|&groups| groups > 1).unwrap_or(self.maps)
    }
}

impl Stored {
    fn worse(&self, now: &Comparison, margin: f64) -> Result<Vec<(String, String)>> {
        const CURE: &str = "store a new baseline with these settings";
        ensure!(self.geometry.matches(&now.geometry) && self.footprint == now.footprint, "its maps are {}, {}, but these are {}, {}", self.geometry, self.footprint, now.geometry, now.footprint; "{CURE}");
        let has_grown = |before: &StoredEstimate, after: &Estimate| {
            let doubt = (after.error - after.interval[0])
                .hypot(before.ceiling.unwrap_or(f64::INFINITY) - before.error);
            now.sampling().fewest_units() >= MIN_UNITS && after.error - before.error - doubt > margin
        };
        let mut worse = Vec::new();
        for after in &now.statistics {
            let Some(before) = self
                .statistics
                .iter()
                .find(|before| before.key == after.key && before.by_scatter == after.by_scatter)
            else {
                worse.extend((after.verdict == Verdict::Fail).then(|| {
                    (after.key.clone(), format!("{} fails, and the baseline does not have it", after.title))
                }));
                continue;
            };
            ensure!(before.x.len() == after.x.len(), "it has {} bins of {}, but this result has {}", before.x.len(), after.key, after.x.len(); "{CURE}");
            let mut parts = [(&before.whole, &after.estimate)]
                .into_iter()
                .chain(before.quarters.iter().zip(&after.quarters))
                .enumerate();
            if let Some((part, (before, grown))) = parts.find(|(_, (before, after))| has_grown(before, after))
            {
                let place = if part == 0 { String::new() } else { format!(" in quarter {part}") };
                worse.push((
                    after.key.clone(),
                    format!(
                        "{} went from {} to {}{place}",
                        after.title,
                        percent(before.error),
                        percent(grown.error)
                    ),
                ));
            }
        }
        // A finding near its threshold comes and goes by chance, so it is its extent that must have grown.
        let is_known = |check: &Check| {
            self.checks.iter().any(|before| {
                before.key == check.key && before.extent > 0.0 && check.extent <= 2.0 * before.extent + 0.05
            })
        };
        let checks =
            now.checks.iter().filter(|check| check.verdict == Some(Verdict::Fail) && !is_known(check));
        worse.extend(
            checks.map(|check| (check.key.into(), format!("{} now fails: {}", check.title, check.detail))),
        );
        Ok(worse)
    }

    fn doubts(&self, now: &Comparison) -> Vec<String> {
        let (before, after) =
            (self.candidate.units().min(self.reference.units()), now.sampling().fewest_units());
        let is_run = |key: &str| {
            key == "negative_density"
                || now.checks.iter().any(|check| check.key == key && check.verdict.is_some())
        };
        let checks = self
            .checks
            .iter()
            .filter(|before| before.verdict.is_some() && !is_run(&before.key))
            .map(|before| before.key.as_str());
        let dropped: Vec<&str> = self
            .statistics
            .iter()
            .map(|before| before.key.as_str())
            .filter(|key| now.statistic(key).is_none())
            .chain(checks)
            .collect();
        // A few wild maps raise the noise as fast as the error, which then never becomes significant.
        let is_swamped = |before: &&StoredStatistic| {
            let (old, new) = (
                before.whole.noise.zip(before.whole.ceiling),
                now.statistic(&before.key).filter(|row| row.required),
            );
            old.zip(new).is_some_and(|((noise, ceiling), row)| {
                row.estimate.noise > 3.0 * noise && row.estimate.noise > ceiling.max(row.tolerance.value())
            })
        };
        let swamped: Vec<&str> =
            self.statistics.iter().filter(is_swamped).map(|before| before.key.as_str()).collect();
        [
            (after < before || before < MIN_UNITS).then(|| format!("there are {after} independent maps or groups, and the baseline had {before}; it takes as many, and at least {MIN_UNITS}")),
            (self.paired && !now.paired).then(|| "the baseline's maps were paired, and these are not".into()),
            (!swamped.is_empty()).then(|| format!("the noise in {} is now larger than the baseline's error could be", swamped.join(", "))),
(!dropped.is_empty()).then(|| format!("the baseline has {}, which this result does not", dropped.join(", "))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
