//! What is judged and how strictly, as a TOML file sets it.

use super::{Tolerance, copies, outliers, pqmass, spread};
use crate::error::{At, ensure};
use crate::stats::{BinSettings, Binning, keys};
use crate::{Maps, Result};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// How to judge. A name in these lists is a key, or the part of several before an underscore:
/// `minkowski` stands for all three, and `scatter` for the scatter of every statistic.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The acceptable error in a mean.
    pub tolerance: Tolerance,
    /// Pairs map `i` with map `i`, even if the maps do not say that they share their origins.
    pub paired: bool,
    /// What is judged; with none, everything.
    pub statistics: Option<Vec<String>>,
    /// What is not.
    pub skip: Vec<String>,
    /// Alarms that must pass, and not merely stay silent.
    pub require: Vec<String>,
    /// Tolerances by name. The longest name that fits counts.
    pub tolerances: BTreeMap<String, Tolerance>,
    /// By how much an error may grow over its baseline's.
    pub regression_margin: f64,
    /// The bins; with none, the default ones or a stored reference's.
    pub bins: Option<BinSettings>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            tolerance: Tolerance::default(),
            paired: false,
            statistics: None,
            skip: Vec::new(),
            require: Vec::new(),
            tolerances: BTreeMap::new(),
            regression_margin: 0.002,
            bins: None,
        }
    }
}

fn covers(name: &str, key: &str) -> bool {
    key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

impl Rules {
    /// # Errors
    /// If the file is not TOML, or has an unknown or unfit setting.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let read = || {
            let rules: Self = crate::io::text::read_toml(path.as_ref())?;
            rules.check().map(|()| rules)
        };
        read().at(path.as_ref().display())
    }

    /// # Errors
    /// If a name is unknown, or a number is out of range.
    pub fn check(&self) -> Result<()> {
        self.tolerances.values().chain([&self.tolerance]).try_for_each(|tolerance| tolerance.check())?;
        ensure!(
            (0.0..=1.0).contains(&self.regression_margin),
            "regression_margin is {}, but it is a fraction from 0 to 1",
            self.regression_margin
        );
        let tests = [
            spread::SCATTER,
            spread::CORRELATION,
            pqmass::PIXELS,
            pqmass::SUMMARIES,
            copies::KEY,
            outliers::KEY,
        ];
        let known: Vec<&str> = keys().chain(tests).collect();
        for name in self
            .statistics
            .iter()
            .flatten()
            .chain(&self.skip)
            .chain(&self.require)
            .chain(self.tolerances.keys())
        {
            let fits = |key: &&str| covers(name, key) || covers(name, &spread::scatter_key(key));
            ensure!(known.iter().any(fits), "there is no statistic or test called {name:?}"; "the names are {}", known.join(", "));
        }
        ensure!(keys().any(|key| self.wants(key)), "no statistic is left to measure"; "list at least one, such as power");
        self.bins.iter().try_for_each(BinSettings::check)
    }

    /// The chosen statistics, in bins that suit `reference`.
    ///
    /// # Errors
    /// As [`Binning::gate`].
    pub fn binning(&self, reference: &Maps) -> Result<Binning> {
        Binning::gate_of(reference, &self.bins.clone().unwrap_or_default(), |key| self.wants(key))
    }

    /// Whether the statistic or test with this key is judged.
    pub fn wants(&self, key: &str) -> bool {
        let listed = |names: &[String]| names.iter().any(|name| covers(name, key));
        (self.statistics.as_deref().is_none_or(listed) || listed(&self.require)) && !listed(&self.skip)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.require.iter().any(|name| covers(name, key))
    }

    /// Its tolerance by name, or else `own`, or else the general one.
    pub(super) fn tolerance_of(&self, key: &str, own: Option<f64>) -> Tolerance {
        let named =
            self.tolerances.iter().filter(|(name, _)| covers(name, key)).max_by_key(|(name, _)| name.len());
        named.map(|(_, &tolerance)| tolerance).or(own.map(Tolerance::fraction)).unwrap_or(self.tolerance)
    }
}
