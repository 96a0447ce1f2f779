//! A table of cosmologies to generate maps for.

use crate::error::{At, bail, ensure};
use crate::io::text::Table;
use crate::nn::Labels;
use crate::{Cosmology, Maps, Result};
use std::path::Path;

/// Columns that only name a row. Any other unknown one may be a misspelt parameter, or physics that no model has.
const NAMING: [&str; 12] =
    ["", "unnamed0", "i", "id", "index", "row", "run", "sim", "simulation", "group", "label", "name"];

/// What one row asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Its line in the file, for messages.
    pub line: usize,
    /// The redshift and the cosmology.
    pub labels: Labels,
    /// The number of maps.
    pub count: usize,
}

impl Row {
    /// Reads a table whose header names any of the redshift, the five parameters and `count`. With no header
    /// it has just those five. `given` holds z, Ωm, Ωb, h, ns, σ8 and the count, where all rows share them.
    /// A parameter that is in neither is Quijote's fiducial one, and the count is 1.
    ///
    /// # Errors
    /// If a column is unknown or is given too, the redshift is missing, or a cell is not a number.
    pub fn read_table(path: impl AsRef<Path>, given: [Option<f64>; Labels::COUNT + 1]) -> Result<Vec<Self>> {
        Table::read(path.as_ref()).and_then(|table| Self::of(&table, given)).at(path.as_ref().display())
    }

    fn of(table: &Table, given: [Option<f64>; Labels::COUNT + 1]) -> Result<Vec<Self>> {
        let names: Vec<&str> = Labels::columns().chain(["count"]).collect();
        let mut columns: Vec<Option<usize>> =
            Labels::headings().chain([&["count"][..]]).map(|names| table.column_named(names)).collect();
        let (width, header) = table.layout();
        ensure!(width > 0, "there are no rows of numbers");
        if header.is_none() && columns.iter().all(Option::is_none) {
            ensure!(width == 5, "there are {width} columns and no header that names them"; "head them with any of {}", names.join(", "));
            Cosmology::check_usual_order(table)?;
            columns[1..6].iter_mut().zip(0..).for_each(|(column, place)| *column = Some(place));
        }
        let naming = NAMING.map(|name| table.column_named(&[name]));
        if let Some(unknown) =
            (0..width).find(|&at| !columns.contains(&Some(at)) && !naming.contains(&Some(at)))
        {
            let heading = header.or(table.commented_header.as_deref()).and_then(|cells| cells.get(unknown));
            bail!("column {}, {:?}, is unknown or repeats another", unknown + 1, heading.map_or("", String::as_str); "remove it, or head it with one of {}", names.join(", "));
        }
        for ((name, column), given) in names.iter().zip(&columns).zip(given) {
            ensure!(column.is_none() || given.is_none(), "{name} is a column, and is given for all rows too"; "leave out --{}", name.replace('_', "-"));
        }
        ensure!(columns[0].is_some() || given[0].is_some(), "there is no column of redshifts"; "add one, or pass --redshift");

        let usual = [&[0.0][..], &Cosmology::FIDUCIAL.to_array(), &[1.0]].concat();
        let row = |(line, cells): (usize, Vec<f64>)| {
            let mut cells = cells.into_iter();
            let [labels @ .., count]: [f64; Labels::COUNT + 1] = std::array::from_fn(|at| {
                columns[at].and_then(|_| cells.next()).or(given[at]).unwrap_or(usual[at])
            });
            ensure!(
                count.fract() == 0.0 && (0.0..=Maps::MAX_COUNT as f64).contains(&count),
                "line {line}: the count is {count}, but it must be a whole number from 0 to {}",
                Maps::MAX_COUNT
            );
            Ok(Self { line, labels: Labels::from_array(labels), count: count as usize })
        };
        let present: Vec<usize> = columns.iter().flatten().copied().collect();
        table.numbers(&present, "the header has more")?.into_iter().map(row).collect()
    }
}
