//! How right maps or posteriors are: errors, their sampling noise, and verdicts.

mod checks;
mod comparison;
mod copies;
mod coverage;
mod credibility;
mod difference;
mod export;
mod gate;
mod interval;
mod judgement;
mod outliers;
mod posteriors;
mod pqmass;
mod regression;
mod rules;
pub(crate) mod spread;
mod table;

pub use checks::Check;
pub use comparison::{Comparison, Sample, Side};
pub use copies::Duplicate;
pub use coverage::{Coverage, CoverageTest, Marginal};
pub use difference::{Difference, Pair, Sampling, Scale};
pub(crate) use export::printable;
pub use gate::{Outcome, Reference, Set, compare};
pub use interval::{Estimate, Levels};
pub use judgement::Judgement;
pub use posteriors::Posteriors;
pub use pqmass::PqMass;
pub use regression::{Baseline, Regression};
pub use rules::Rules;
pub(crate) use table::percent;

use crate::Result;
use crate::error::ensure;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The rms relative error that is acceptable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tolerance(f64);

impl Tolerance {
    /// From a percentage. It is checked when it is used.
    pub const fn percent(percent: f64) -> Self {
        Self(percent / 100.0)
    }

    /// From a fraction. It is checked when it is used.
    pub const fn fraction(fraction: f64) -> Self {
        Self(fraction)
    }

    /// As a fraction.
    pub const fn value(self) -> f64 {
        self.0
    }

    /// # Errors
    /// Unless it is above 0 and at most 100%.
    pub fn check(self) -> Result<()> {
        ensure!(self.0 > 0.0 && self.0 <= 1.0, "the tolerance is {}, but it is a fraction above 0 and at most 1", self.0; "for 5%, pass --tolerance 0.05");
        Ok(())
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::percent(5.0)
    }
}

/// The outcome of a test. The greatest of several is their joint verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The error is shown to be under the tolerance.
    Pass,
    /// These maps cannot tell.
    Inconclusive,
    /// The error is shown to be over the tolerance.
    Fail,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "FAIL",
        })
    }
}
