//! Text tables, separated by commas, semicolons, tabs or spaces.

use crate::Result;
use crate::error::{bail, ensure};
use std::path::Path;

/// The largest table that is read, in bytes.
const MAX_BYTES: u64 = 256 << 20;

/// A file's text, less any byte-order mark.
///
/// # Errors
/// If it cannot be read as UTF-8, or is over 256 MB.
pub fn read(path: &Path) -> Result<String> {
    if let Some(text) = super::lent::text(path) {
        return Ok(text);
    }
    ensure!(
        std::fs::metadata(path)?.len() <= MAX_BYTES,
        "a text file may have at most {} MB",
        MAX_BYTES >> 20
    );
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// Reads settings.
///
/// # Errors
/// If the file is not TOML, or is not a `T`.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    toml::from_str(&read(path)?).map_err(|error| crate::Error::new(error.to_string().trim_end()))
}

/// A line number, counted from 1, and that line's cells.
pub type Row = (usize, Vec<String>);

/// The cells of a text file, less comments and empty rows.
pub struct Table {
    /// Each row.
    pub rows: Vec<Row>,
    /// The cells of a comment just above the first row, where `numpy.savetxt` puts its header.
    pub commented_header: Option<Vec<String>>,
    /// The comments above the first row, the nearest first, split at the separator or else at blanks.
    comments: Vec<Vec<String>>,
}

impl Table {
    /// # Errors
    /// If the file cannot be read as UTF-8 text, or is over 256 MB.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read(path)?)
    }

    /// # Errors
    /// If a line's quotes cannot be read.
    pub fn parse(text: &str) -> Result<Self> {
        let all: Vec<&str> = text.lines().flat_map(|line| line.split('\r')).collect();
        let lines: Vec<(usize, &str)> = (1..)
            .zip(all.iter().copied().map(without_comment))
            .filter(|(_, line)| !line.trim().is_empty())
            .collect();
        // A title comes first and a footer last, so the middle line shows the separator.
        let typical = lines.get(lines.len() / 2).map_or("", |(_, line)| line.trim());
        let unquoted = |byte: &u8| typical.split('"').step_by(2).any(|part| part.as_bytes().contains(byte));
        let separator = [b';', b'\t', b'|', b','].into_iter().find(unquoted).unwrap_or(b' ');
        let mut rows = Vec::new();
        for &(number, line) in &lines {
            rows.push((number, cells(line, separator)?));
        }
        trim_ends(&mut rows);
        let above = all[..lines.first().map_or(0, |(number, _)| number - 1)].iter().rev();
        let above =
            above.filter(|line| !line.trim().is_empty()).map(|line| line.trim_start_matches(['#', ' ']));
        let commented_header =
            above.clone().next().map(|line| cells(line, separator)).transpose()?.map(|mut cells| {
                cells.truncate(filled(&cells));
                cells
            });
        let comments = above
            .take(100)
            .map(|line| cells(line, if line.as_bytes().contains(&separator) { separator } else { b' ' }));
        Ok(Self { rows, commented_header, comments: comments.collect::<Result<_>>()? })
    }

    /// The title and header rows, and the rows of numbers after them.
    fn parts(&self) -> (&[Row], &[Row]) {
        let numbers = |cells: &[String]| cells.iter().filter(|cell| number(cell).is_some()).count();
        let is_missing = |cell: &String| {
            ["", "-", "na", "n/a", "#n/a", "none", "null"].contains(&cell.to_lowercase().as_str())
        };
        let is_above = |at: usize| {
            let (cells, typical) = (&self.rows[at].1, &self.rows[self.rows.len() / 2].1);
            let under_header = at > 0
                && self.rows[at - 1].1.len() == cells.len()
                && numbers(&self.rows[at - 1].1) == 0
                && cells.len() >= typical.len();
            if numbers(cells) == 0 {
                return !(under_header && cells.iter().all(is_missing));
            }
            let is_heading = number(&cells[0]).is_none()
                && number(&cells[cells.len() - 1]).is_none()
                && number(&typical[0]).is_some();
            let is_title = cells.len() != typical.len() && numbers(cells) < cells.len();
            (is_heading || is_title) && !under_header && numbers(cells) < numbers(typical).max(3)
        };
        self.rows.split_at((0..self.rows.len()).take_while(|&at| is_above(at)).count())
    }

    /// The cells of each title, header and comment that is above the numbers.
    pub fn headings(&self) -> impl Iterator<Item = &Vec<String>> {
        self.parts().0.iter().map(|(_, cells)| cells).chain(&self.commented_header).chain(&self.comments)
    }

    /// The number of columns, and the last header that has as many and is not a comment.
    pub fn layout(&self) -> (usize, Option<&[String]>) {
        let (above, data) = self.parts();
        let width = data.first().map_or(0, |(_, cells)| cells.len());
        (width, above.iter().map(|(_, cells)| &cells[..]).rfind(|cells| cells.len() == width))
    }

    /// The column of numbers that is headed by one of these names, which are in lower-case letters
    /// and digits. A heading's case, punctuation and unit in brackets are ignored.
    pub fn column_named(&self, names: &[&str]) -> Option<usize> {
        let width = self.parts().1.first()?.1.len();
        let fits = |cell: &String| names.contains(&plain_name(cell).as_str());
        self.headings().filter(|cells| cells.len() == width).find_map(|cells| cells.iter().position(fits))
    }

    /// These columns of each row, counted from 0, after any title and header lines. `wanted` says what they are.
    ///
    /// # Errors
    /// If such a cell is missing or not a number, rows differ in length, or commas and points are mixed.
    pub fn numbers(&self, columns: &[usize], wanted: &str) -> Result<Vec<(usize, Vec<f64>)>> {
        let (_, data) = self.parts();
        let has_points = data.iter().flat_map(|(_, cells)| cells).any(|cell| cell.contains('.'));
        let mut rows = Vec::new();
        for (line, cells) in data {
            ensure!(cells.len() == data[0].1.len(), "line {line} has {} columns, but line {} has {}", cells.len(), data[0].0, data[0].1.len(); "start a line with # to make it a comment");
            let parse = |cell: &String| match number(cell) {
                Some(_) if has_points && cell.contains(',') => {
                    bail!("line {line}: the comma in {cell:?} may mark decimals or thousands"; "write numbers with a point and no grouping")
                }
                Some(value) => Ok(value),
                None => {
                    bail!("line {line}: {cell:?} is not a number"; "write plain numbers, or start the line with # to make it a comment")
                }
            };
            ensure!(
                columns.iter().all(|&column| column < cells.len()),
                "line {line} has {} columns, but {wanted}",
                cells.len()
            );
            rows.push((*line, columns.iter().map(|&column| parse(&cells[column])).collect::<Result<_>>()?));
        }
        Ok(rows)
    }
}

/// A heading in lower-case letters and digits, less any unit in brackets. ω is not Ω, and stays as it is.
pub(crate) fn plain_name(heading: &str) -> String {
    let name = heading.split(['[', '(']).next().unwrap_or(heading).replace(['Ω', '\u{2126}'], "omega");
    name.to_lowercase().replace('σ', "sigma").replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// The number of cells up to the last that is not empty.
fn filled(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// Drops empty rows and the empty cells that end a row, but for those of numbers' rows in a column that is in use.
fn trim_ends(rows: &mut Vec<Row>) {
    rows.retain(|(_, cells)| filled(cells) > 0);
    let typical = rows.get(rows.len() / 2).map_or(0, |(_, cells)| cells.len());
    let used = rows
        .iter()
        .filter(|(_, cells)| cells.len() == typical)
        .map(|(_, cells)| filled(cells))
        .max()
        .unwrap_or(0);
    for (_, cells) in rows {
        let is_data = cells.len() == typical && cells.iter().any(|cell| number(cell).is_some());
        cells.truncate(if is_data { used } else { filled(cells) });
    }
}

/// A line's cells.
fn cells(line: &str, separator: u8) -> Result<Vec<String>> {
    let blank = separator.is_ascii_whitespace();
    // Tabs may be mixed with spaces between numbers, but a label between tabs may hold a space.
    let spaced = separator == b' '
        || blank && (!line.contains('\t') || line.split_whitespace().all(|cell| number(cell).is_some()));
    if spaced && !line.contains('"') {
        return Ok(line.split_whitespace().map(String::from).collect());
    }
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(if spaced { b' ' } else { separator })
        .buffer_capacity(256)
        .from_reader(line.as_bytes());
    let mut cells: Vec<String> =
        reader.records().next().transpose()?.iter().flatten().map(|cell| cell.trim().to_owned()).collect();
    cells.retain(|cell| !blank || !cell.is_empty());
    Ok(cells)
}

/// A comment starts with a `#` at the start of a line, or between blanks and outside quotes.
fn without_comment(line: &str) -> &str {
    // A spreadsheet's error in a first cell must not hide its row.
    let is_error = ["#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#NAME?"]
        .iter()
        .any(|error| line.starts_with(error));
    if line.trim_start().starts_with('#') && !is_error {
        ""
    } else {
        let mut quoted = false;
        let starts = |&(at, letter): &(usize, char)| {
            quoted ^= letter == '"';
            !quoted && line[at..].starts_with(" # ")
        };
        line.char_indices().find(starts).map_or(line, |(at, _)| &line[..at])
    }
}

/// A number as C, Fortran or a spreadsheet with decimal commas writes it.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(['D', 'd'], "e").replace(',', ".").replace('−', "-").parse()).ok()
}
