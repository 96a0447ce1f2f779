//! Tables whose cells carry verdicts, as text and as HTML.

use crate::Verdict;
use crate::plot::class;
use maud::{Markup, html};
use std::fmt;

/// A cell's text, and the verdict that colours it.
#[derive(Clone, Debug)]
pub(super) struct Entry(pub String, pub Option<Verdict>);

impl<T: fmt::Display> From<T> for Entry {
    fn from(text: T) -> Self {
        Self(text.to_string(), None)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Table {
    pub title: String,
    /// What it shows.
    pub note: String,
    pub headings: Vec<String>,
    /// A row of one cell is a subheading.
    pub rows: Vec<Vec<Entry>>,
    /// Whether the page shows only its title at first, and the terminal leaves it out.
    pub folded: bool,
}

impl Table {
    pub fn new(
        title: &str,
        note: &str,
        headings: impl IntoIterator<Item = impl ToString>,
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        let headings = headings.into_iter().map(|heading| heading.to_string()).collect();
        Self { title: title.into(), note: note.into(), headings, rows, folded: false }
    }

    pub fn html(&self) -> Markup {
        let table = html! {
            table {
                tr { @for heading in &self.headings { th { (heading) } } }
                @for row in &self.rows {
                    tr {
                        @if let [Entry(text, _)] = &row[..] { th colspan=(self.headings.len()) { em { (text) } } }
                        @else { @for Entry(text, verdict) in row { td class=[verdict.map(class)] { (text) } } }
                    }
                }
            }
        };
        html! {
            section {
                @if self.folded { details { summary { (self.title) } (table) } }
                @else { h2 { (self.title) } p { (self.note) } (table) }
            }
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = self.rows.iter().map(|row| row.iter().map(|entry| entry.0.clone()).collect());
        let lines: Vec<Vec<String>> = [self.headings.clone()].into_iter().chain(texts).collect();
        let width = |column: usize| {
            lines
                .iter()
                .filter(|line| line.len() > 1)
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        writeln!(f, "{}", self.title)?;
        lines.iter().try_for_each(|line| {
            let cells: String = line
                .iter()
                .enumerate()
                .map(|(column, text)| format!("{text:<0$}  ", width(column)))
                .collect();
            writeln!(f, "{}", cells.trim_end())
        })
    }
}
