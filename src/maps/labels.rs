//! Files that say which simulation each map is from.

use crate::Result;
use crate::error::{At, bail, ensure};
use crate::io::npy;
use crate::io::text::{Table, number};
use std::path::Path;

/// What a column of labels may be called.
pub(super) const HEADERS: [&str; 7] = ["group", "simulation", "sim", "run", "box", "label", "id"];

/// Reads one label for each map: a .npy of numbers, or text with the labels down a column or
/// along one line. Of several columns, the one headed `group`, `label`, `simulation`, `sim`,
/// `run`, `box` or `id` is taken.
///
/// # Errors
/// If the file cannot be read, or no one column holds the labels.
pub fn read_labels(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    let labels = if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("npy")) {
        npy::open(path)
            .and_then(|array| array.read_all())
            .map_err(|error| {
                error.help(
                    "save labels as a .npy of numbers, or as text with numpy.savetxt(path, labels, '%s')",
                )
            })
            .map(|values| values.iter().map(f64::to_string).collect())
    } else {
        Table::read(path).and_then(|table| from_table(&table.rows))
    };
    labels.at(path.display())
}

fn from_table(rows: &[(usize, Vec<String>)]) -> Result<Vec<String>> {
    let named = |name: &str| {
        let is_header = |cell: &String| cell.trim_end_matches(['s', 'S']).eq_ignore_ascii_case(name);
        let width = rows.get(rows.len() / 2)?.1.len();
        let mut top = rows.iter().enumerate().take(5.min(rows.len() - 1));
        top.find_map(|(row, (_, cells))| {
            Some((
                row + 1,
                cells.iter().position(is_header).filter(|&column| {
                    cells.len() == width
                        && rows.iter().filter(|other| other.1.get(column) == Some(&cells[column])).count()
                            == 1
                })?,
            ))
        })
    };
    let (first, column) = match (rows, HEADERS.into_iter().find_map(named)) {
        ([(_, cells)], _) => return Ok(cells.clone()),
        (_, Some(found)) => found,
        (_, None) => {
            if let Some((line, cells)) = rows.iter().find(|(_, cells)| cells.len() > 1) {
                bail!("line {line} has {} columns, and no column is headed \"group\"", cells.len(); "give one label a line, or add that header");
            }
            let is_number = |(_, cells): &(usize, Vec<String>)| number(&cells[0]).is_some();
            (usize::from(rows.len() > 1 && !is_number(&rows[0]) && rows[1..].iter().all(is_number)), 0)
        }
    };
    let label = |(line, cells): &(usize, Vec<String>)| {
        ensure!(
            cells.get(column).is_some_and(|cell| !cell.is_empty()),
            "line {line} has no label in column {}",
            column + 1
        );
        Ok(cells[column].clone())
    };
    rows[first..].iter().map(label).collect()
}

/// Refuses labels that are not one for each of the `count` maps of the stack `name`.
pub(crate) fn check_labels(labels: &[String], name: &str, count: usize) -> Result<()> {
    ensure!(
        labels.len() == count, "there are {} group labels, but {name} has {count} maps", labels.len();
        "give one label for each map, under the header \"group\" if any; in compare, --reference-groups labels the reference apart"
    );
    Ok(())
}
