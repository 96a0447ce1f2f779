//! The whole gate: measure, judge each labelled set, and give one verdict.

use super::{Comparison, Rules, Sample, Tolerance, Verdict};
use crate::error::{At, bail, ensure};
use crate::io::atomic;
use crate::maps::Strata;
use crate::stats::{Plan, Statistics};
use crate::{Maps, Result};
use serde::Serialize;
use std::path::Path;

/// The version of a result's JSON.
pub(super) const FORMAT_VERSION: u64 = 1;

/// What a candidate is judged against.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is one for a whole stack")]
pub enum Reference {
    /// N-body maps.
    Maps(Maps),
    /// Their stored statistics. The tests that need the reference's pixels are then not run.
    Statistics(Statistics),
}

impl Reference {
    /// The number of maps.
    pub fn count(&self) -> usize {
        match self {
            Self::Maps(maps) => maps.count(),
            Self::Statistics(statistics) => statistics.count(),
        }
    }

    /// Each map's simulation, if known.
    pub fn groups(&self) -> Option<&[String]> {
        match self {
            Self::Maps(maps) => maps.groups(),
            Self::Statistics(statistics) => statistics.groups(),
        }
    }

    /// # Errors
    /// Unless there is one label for each map.
    pub fn grouped(self, labels: Vec<String>) -> Result<Self> {
        match self {
            Self::Maps(maps) => maps.grouped(labels).map(Self::Maps),
            Self::Statistics(statistics) => statistics.grouped(labels).map(Self::Statistics),
        }
    }

    /// # Errors
    /// If there are no indices, or one is past the end.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        match self {
            Self::Maps(maps) => maps.select(indices.to_vec()).map(Self::Maps),
            Self::Statistics(statistics) => statistics.select(indices).map(Self::Statistics),
        }
    }
}

/// One set of maps to judge.
#[derive(Clone)]
pub struct Set {
    /// Its label, if it is one of several.
    pub label: Option<String>,
    /// The maps to judge.
    pub candidate: Maps,
    /// What they should be like.
    pub reference: Reference,
}

impl Set {
    /// One set for each label, given the candidate's labels and the reference's.
    ///
    /// # Errors
    /// If a candidate's label is not among the reference's.
    pub fn split(&self, [ours, theirs]: [&Strata; 2]) -> Result<Vec<Self>> {
        let set = |(label, indices): &(String, Vec<usize>)| {
            let Some((_, others)) = theirs.sets.iter().find(|(other, _)| other == label) else {
                bail!("the reference has no maps labelled {label:?}; its first are {:?}", theirs.sets[0].0; "give both tables the same columns and values");
            };
            Ok(Self {
                label: Some(label.clone()),
                candidate: self.candidate.select(indices.clone())?,
                reference: self.reference.select(others)?,
            })
        };
        ours.sets.iter().map(set).collect()
    }

    fn judge(&self, rules: &Rules, sets: usize) -> Result<Comparison> {
        let (candidate, measured);
        let reference = match &self.reference {
            Reference::Maps(maps) => {
                let plan = Plan::new(maps.geometry(), &rules.binning(maps)?)?;
                (candidate, measured) = (plan.measure(&self.candidate)?, plan.measure(maps)?);
                Sample { statistics: &measured, maps: Some(maps) }
            }
            Reference::Statistics(stored) => {
                const CURE: &str = "write it again with psigan measure --config";
                ensure!(rules.bins.as_ref().is_none_or(|bins| *bins == stored.binning.settings), "{}: it was measured in other bins than the settings ask for", stored.name; "{CURE}");
                let lacking = crate::stats::keys().find(|key| {
                    rules.statistics.is_some()
                        && rules.wants(key)
                        && *key != "seam"
                        && stored.column(key).is_none()
                });
                ensure!(lacking.is_none(), "{}: it does not hold {}", stored.name, lacking.unwrap_or_default(); "{CURE}");
                candidate = Plan::new(stored.geometry, &stored.binning)?.measure(&self.candidate)?;
                Sample::from(stored)
            }
        };
        let candidate = Sample { statistics: &candidate, maps: Some(&self.candidate) };
        Ok(Comparison {
            label: self.label.clone(),
            ..Comparison::one_of(sets, [candidate, reference], rules)?
        })
    }
}

/// Measures both stacks in bins chosen from the reference, and judges the candidate.
///
/// # Errors
/// If the stacks differ in geometry or quantity, or a map cannot be read.
pub fn compare(candidate: &Maps, reference: &Maps, tolerance: Tolerance) -> Result<Comparison> {
    Set { label: None, candidate: candidate.clone(), reference: Reference::Maps(reference.clone()) }
        .judge(&Rules { tolerance, ..Rules::default() }, 1)
}

/// The verdicts on one or more sets.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Each set's.
    pub sets: Vec<Comparison>,
}

impl From<Comparison> for Outcome {
    fn from(comparison: Comparison) -> Self {
        Self { sets: vec![comparison] }
    }
}

impl Outcome {
    /// Judges each set in its own bins. A perfect candidate fails at most 1% of the time over all of them.
    ///
    /// # Errors
    /// As [`compare`], or if the rules are unfit or ask for what a stored reference lacks.
    pub fn new(sets: &[Set], rules: &Rules) -> Result<Self> {
        rules.check()?;
        let judge = |set: &Set| match &set.label {
            Some(label) => set.judge(rules, sets.len()).at(label),
            None => set.judge(rules, sets.len()),
        };
        Ok(Self { sets: sets.iter().map(judge).collect::<Result<_>>()? })
    }

    /// The worst of the sets' verdicts.
    pub fn verdict(&self) -> Verdict {
        self.sets.iter().map(|set| set.verdict).max().unwrap_or(Verdict::Inconclusive)
    }

    /// The one comparison, if the maps were not labelled.
    pub fn whole(&self) -> Option<&Comparison> {
        self.sets.first().filter(|first| first.label.is_none() && self.sets.len() == 1)
    }

    /// Writes [`Self::to_json`].
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), self.to_json())
    }

    /// All of this as JSON, which serves as a baseline. A noise or limit that is not known is null.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Body<'a> {
            Whole(&'a Comparison),
            Labelled { verdict: Verdict, sets: &'a [Comparison] },
        }
        #[derive(Serialize)]
        struct File<'a> {
            format_version: u64,
            #[serde(flatten)]
            body: Body<'a>,
        }
        let body =
            self.whole().map_or(Body::Labelled { verdict: self.verdict(), sets: &self.sets }, Body::Whole);
        serde_json::to_string_pretty(&File { format_version: FORMAT_VERSION, body })
            .expect("all keys are text")
    }
}
