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
            rows.extend(Some((number, cells(line, separator)?)).filter(|(_, cells)| !cells.is_empty()));
        }
        let above = all[..lines.first().map_or(0, |(number, _)| number - 1)]
            .iter()
            .rfind(|line| !line.trim().is_empty());
        let commented_header =
            above.map(|line| cells(line.trim_start_matches(['#', ' ']), separator)).transpose()?;
        Ok(Self { rows, commented_header })
    }

    /// The title and header rows, and the rows of numbers after them.
    fn parts(&self) -> (&[Row], &[Row]) {
        let is_heading = |cells: &[String]| {
            cells.iter().all(|cell| number(cell).is_none())
                || number(&cells[0]).is_none()
                    && number(&cells[cells.len() - 1]).is_none()
                    && number(&self.rows[self.rows.len() / 2].1[0]).is_some()
        };
        let is_title = |cells: &[String]| {
            cells.len() != self.rows[self.rows.len() / 2].1.len()
                && cells.iter().any(|cell| number(cell).is_none())
        };
        self.rows
            .split_at(self.rows.iter().take_while(|(_, cells)| is_heading(cells) || is_title(cells)).count())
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
        let (above, data) = self.parts();
        let fits = |cell: &String| {
            let name = cell
                .split(['[', '('])
                .next()
                .unwrap_or(cell)
                .to_lowercase()
                .replace('ω', "omega")
                .replace('σ', "sigma");
            names.contains(&name.replace(|letter: char| !letter.is_alphanumeric(), "").as_str())
        };
        let width = data.first()?.1.len();
        let headers = above.iter().map(|(_, cells)| cells).chain(&self.commented_header);
        headers.filter(|cells| cells.len() == width).find_map(|cells| cells.iter().position(fits))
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

/// A line's cells, less any empty ones at its end.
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
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    Ok(cells)
}

/// A comment starts with a `#` at the start of a line or between blanks.
fn without_comment(line: &str) -> &str {
    // A spreadsheet's error in a first cell must not hide its row.
    let is_error = ["#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#NAME?"]
        .iter()
        .any(|error| line.starts_with(error));
    if line.trim_start().starts_with('#') && !is_error {
        ""
    } else {
        line.split(" # ").next().unwrap_or(line)
    }
}

/// A number as C, Fortran or a spreadsheet with decimal commas writes it.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(['D', 'd'], "e").replace(',', ".").replace('−', "-").parse()).ok()
}
