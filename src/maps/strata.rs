//! Tables that say which maps are to be judged together: those of one redshift, say.

use super::labels::HEADERS;
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::io::text::{Table, number};
use std::collections::HashMap;
use std::path::Path;

/// The most sets that are judged apart.
const MAX_SETS: usize = 1000;

/// A stack's maps, sorted into sets by their labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Strata {
    /// Each set's label, as in `redshift=0.5`, and its maps. They are in order of first appearance.
    pub sets: Vec<(String, Vec<usize>)>,
    /// Each map's simulation, if a column is headed `group`, `simulation`, `sim`, `run` or `box`.
    pub groups: Option<Vec<String>>,
}

impl Strata {
    /// Reads a table with a row for each of `count` maps, under a header that it needs unless all
    /// its columns are to be used. Sets differ in the columns named in `by`, or with none named, in
    /// any column but the simulation's. Numbers are compared by value.
    ///
    /// # Errors
    /// If the rows are not one for each map, or a column is not there.
    pub fn read(path: impl AsRef<Path>, count: usize, by: &[String]) -> Result<Self> {
        Table::read(path.as_ref())
            .and_then(|table| Self::from_table(&table, count, by))
            .at(path.as_ref().display())
    }

    fn from_table(table: &Table, count: usize, by: &[String]) -> Result<Self> {
        const CURE: &str = "give a header, and then one row for each map";
        let Some((above, rows)) = table
            .rows
            .len()
            .checked_sub(count)
            .filter(|&above| above <= 3 && count > 0)
            .map(|above| table.rows.split_at(above))
        else {
            bail!("there are {} rows, but {count} maps", table.rows.len(); "{CURE}");
        };
        let width = rows[count / 2].1.len();
        if let Some((line, cells)) =
            rows.iter().find(|(_, cells)| cells.len() != width || cells.contains(&String::new()))
        {
            bail!("line {line} has {} labels, but others have {width}", cells.iter().filter(|cell| !cell.is_empty()).count(); "fill in every cell, and quote labels that hold the separator");
        }
        // A row too many or too few must not move every label to another map.
        let is_data = |cells: &[String]| {
            cells.iter().enumerate().any(|(column, cell)| {
                number(cell).is_some() || rows.iter().any(|row| row.1.get(column) == Some(cell))
            })
        };
        if let Some((line, _)) = above.iter().find(|(_, cells)| cells.len() == width && is_data(cells)) {
            bail!("there are more rows than the {count} maps, and line {line} is not a header"; "{CURE}");
        }
        let is_number = |row: &(usize, Vec<String>), column: usize| number(&row.1[column]).is_some();
        let headed = |column: usize| {
            !is_number(&rows[0], column) && count > 1 && rows[1..].iter().all(|row| is_number(row, column))
        };
        ensure!(!(0..width).any(headed), "there are {} rows under the header, but {count} maps", count - 1; "{CURE}");

        let header = above
            .last()
            .map(|(_, cells)| cells)
            .or(table.commented_header.as_ref())
            .filter(|cells| cells.len() == width);
        let named = |name: &str| header?.iter().position(|cell| cell.eq_ignore_ascii_case(name));
        let group = HEADERS[..5].iter().find_map(|name| named(name));
        let mut columns: Vec<usize> =
            (0..width).filter(|&column| by.is_empty() && Some(column) != group).collect();
        for name in by {
            let Some(column) = named(name) else {
                bail!("no column is headed {name:?}; the header is {:?}", header.map_or(&[][..], Vec::as_slice); "name columns of the header in --by");
            };
            columns.push(column);
        }
        // Two tables with their columns in different orders must give the same labels.
        columns.sort_by_key(|&column| header.map(|header| header[column].to_lowercase()));
        ensure!(!columns.is_empty(), "the table has only a column of simulations"; "pass it as --groups, or name that column in --by");

        let (mut sets, mut places) = (Vec::<(String, Vec<usize>)>::new(), HashMap::new());
        for (index, (_, cells)) in rows.iter().enumerate() {
            let part = |&column: &usize| {
                let value = number(&cells[column])
                    .filter(|value| value.abs() < 1e15)
                    .map_or(cells[column].clone(), |value| (value + 0.0).to_string());
                header.map_or(value.clone(), |header| format!("{}={value}", header[column].to_lowercase()))
            };
            let label = columns.iter().map(part).collect::<Vec<_>>().join(", ");
            let place = *places.entry(label.clone()).or_insert(sets.len());
            sets.extend((place == sets.len()).then(|| (label, Vec::new())));
            sets[place].1.push(index);
        }
        ensure!(
            sets.len() <= MAX_SETS && (columns.len() == 1 || !by.is_empty() || 4 * sets.len() <= count),
            "the columns split {count} maps into {} sets, which is too many to judge", sets.len();
            "name the columns that matter, as in --by redshift"
        );
        Ok(Self {
            sets,
            groups: group.map(|column| rows.iter().map(|(_, cells)| cells[column].clone()).collect()),
        })
    }
}
