//! What a network is told about each map.

use crate::Cosmology;
use crate::Result;
use crate::cosmology::check_redshift;
use crate::error::{At, bail};
use crate::io::text::Table;
use std::path::Path;

/// What a map is of.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Labels {
    /// The cosmology.
    pub cosmology: Cosmology,
    /// The redshift.
    pub redshift: f64,
}

impl Labels {
    /// How many numbers they are.
    pub const COUNT: usize = 6;

    /// z, Ωm, Ωb, h, ns and σ8.
    pub fn to_array(&self) -> [f64; Self::COUNT] {
        let [a, b, c, d, e] = self.cosmology.to_array();
        [self.redshift, a, b, c, d, e]
    }

    /// The reverse of [`Self::to_array`].
    pub fn from_array([redshift, cosmology @ ..]: [f64; Self::COUNT]) -> Self {
        Self { cosmology: Cosmology::from_array(cosmology), redshift }
    }

    /// Each number's name.
    pub fn names() -> impl Iterator<Item = &'static str> {
        ["z"].into_iter().chain(Cosmology::NAMES)
    }

    /// Each number's heading in the tables that psigan writes.
    pub(crate) fn columns() -> impl Iterator<Item = &'static str> {
        ["redshift"].into_iter().chain(Cosmology::NAMES)
    }

    /// What tables call each number.
    pub(crate) fn headings() -> impl Iterator<Item = &'static [&'static str]> {
        [&["redshift", "z"][..]].into_iter().chain(Cosmology::HEADINGS)
    }

    /// The lowest and the highest of each number, over at least one set of labels.
    pub(crate) fn range(all: &[Self]) -> [Self; 2] {
        [f64::min, f64::max].map(|end| {
            Self::from_array(
                all.iter()
                    .map(Self::to_array)
                    .fold(all[0].to_array(), |a, b| std::array::from_fn(|at| end(a[at], b[at]))),
            )
        })
    }

    /// Reads a table whose header names the redshift and the five parameters, as `export`'s does.
    ///
    /// # Errors
    /// If a column is missing, or a row is unphysical.
    pub fn read_table(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let read = || {
            let table = Table::read(path.as_ref())?;
            let Some(columns) =
                Self::headings().map(|names| table.column_named(names)).collect::<Option<Vec<_>>>()
            else {
                bail!("there are no rows, or the header does not name every label"; "head six columns redshift, {}", Cosmology::NAMES.join(", "));
            };
            let row = |(line, values): &(usize, Vec<f64>)| {
                let cosmology = Cosmology::from_array(std::array::from_fn(|at| values[at + 1]));
                let labels = Self { cosmology, redshift: values[0] };
                labels.check().map(|()| labels).at(format_args!("line {line}"))
            };
            table
                .numbers(&columns, "a redshift and a cosmology are needed")?
                .iter()
                .map(row)
                .collect::<Result<_>>()
        };
        read().at(path.as_ref().display())
    }

    /// # Errors
    /// If the cosmology or the redshift is unphysical.
    pub fn check(&self) -> Result<()> {
        self.cosmology.check().and_then(|()| check_redshift(self.redshift))
    }
}
