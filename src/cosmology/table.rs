//! A tabulated power spectrum.

use crate::Result;
use crate::error::{At, bail, ensure};
use crate::io::text::Table;
use std::path::Path;

/// P(k) in (Mpc/h)³, or (Mpc/h)² once projected, against k in h/Mpc.
#[derive(Clone, Debug, PartialEq)]
pub struct PowerTable {
    ln_k: Vec<f64>,
    ln_power: Vec<f64>,
    /// The nodes before each of some equal cells of ln k, which narrow the search.
    before: Vec<usize>,
}

/// Which of four equal cells for each node holds `x`.
fn cell(ln_k: &[f64], x: f64) -> usize {
    let cells = 4 * ln_k.len();
    (((x - ln_k[0]) * (cells as f64 / (ln_k[ln_k.len() - 1] - ln_k[0]))) as usize).min(cells - 1)
}

impl PowerTable {
    /// A table of (k, P) in any order.
    ///
    /// # Errors
    /// If there are fewer than two rows, a value is not positive and finite, or a k repeats.
    pub fn new(rows: impl IntoIterator<Item = (f64, f64)>) -> Result<Self> {
        Self::from_numbered("row", (1..).zip(rows).map(|(row, (k, power))| (row, k, power)).collect())
    }

    /// Reads k from the first column of a text table, and P from `column`, counted from 1.
    ///
    /// # Errors
    /// As [`Self::new`], naming the line; or if the file is not a table with that column.
    pub fn read(path: impl AsRef<Path>, column: usize) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            ensure!(
                column >= 2,
                "P(k) is wanted from column {column}, but columns count from 1, and k is the first"
            );
            let table = Table::read(path)?;
            // If the header puts k elsewhere, it has changed places with the first column.
            let k = table.column_named(&["k"]).unwrap_or(0);
            let wanted = format!("k is wanted from column {} and P(k) from column {column}", k + 1);
            let rows = table.numbers(&[k, if column - 1 == k { 0 } else { column - 1 }], &wanted)?;
            Self::from_numbered(
                "line",
                rows.iter().map(|(line, values)| (*line, values[0], values[1])).collect(),
            )
        };
        read().at(path.display())
    }

    fn from_numbered(unit: &str, mut rows: Vec<(usize, f64, f64)>) -> Result<Self> {
        ensure!(rows.len() >= 2, "found {} rows of numbers, but a spectrum needs at least 2", rows.len());
        for &(row, k, power) in &rows {
            ensure!(
                [k, power].iter().all(|value| value.is_finite() && *value > 0.0),
                "{unit} {row} has k = {k} and P = {power}, but both must be positive and finite";
                "remove that {unit}, and check that the first column is k"
            );
        }
        rows.sort_by(|a, b| a.1.total_cmp(&b.1));
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].1.ln() == pair[1].1.ln()) {
            bail!("{unit} {} repeats the k = {} of {unit} {}", pair[1].0, pair[1].1, pair[0].0; "keep one of the two");
        }
        let (ln_k, ln_power): (Vec<f64>, _) = rows.iter().map(|row| (row.1.ln(), row.2.ln())).unzip();
        let mut before = Vec::new();
        ln_k.iter().enumerate().for_each(|(node, &x)| before.resize(cell(&ln_k, x) + 1, node));
        before.resize(4 * ln_k.len() + 1, ln_k.len());
        Ok(Self { ln_k, ln_power, before })
    }

    /// Writes the two columns under a comment.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>, comment: &str) -> Result<()> {
        let rows = self
            .ln_k
            .iter()
            .zip(&self.ln_power)
            .map(|(k, power)| format!("{:.8e} {:.8e}\n", k.exp(), power.exp()));
        crate::io::atomic::write(
            path.as_ref(),
            format!("# {comment}\n# k [h/Mpc]  P(k) [(Mpc/h)^3]\n{}", rows.collect::<String>()),
        )
    }

    /// The same shape, times a positive factor.
    #[must_use]
    pub fn scaled(&self, factor: f64) -> Self {
        Self { ln_power: self.ln_power.iter().map(|power| power + factor.ln()).collect(), ..self.clone() }
    }

    /// The lowest and highest k.
    pub fn range(&self) -> (f64, f64) {
        (self.ln_k[0].exp(), self.ln_k[self.ln_k.len() - 1].exp())
    }

    /// # Errors
    /// If the table ends below `high`, or starts more than a factor of 2 above `low`. A spectrum
    /// measured in a box starts at the mean k of its first shell, 1.4 times the box's own k.
    pub fn check_covers(&self, low: f64, high: f64) -> Result<()> {
        let (first, last) = self.range();
        ensure!(
            first <= 2.0 * low && last >= high * (1.0 - 1e-6),
            "the table covers k = {first:.4e} to {last:.4e} h/Mpc, but the grid needs {low:.4e} to {high:.4e}";
            "extend the table, or change the grid or the box"
        );
        Ok(())
    }

    /// P(k), linear in ln P against ln k. Past either end it follows the slope there, but never rises.
    pub fn at(&self, k: f64) -> f64 {
        let x = k.max(1e-30).ln();
        let cell = cell(&self.ln_k, x);
        let (first, end) = (self.before[cell], self.before[cell + 1]);
        let upper =
            (first + self.ln_k[first..end].partition_point(|&node| node < x)).clamp(1, self.ln_k.len() - 1);
        let t = (x - self.ln_k[upper - 1]) / (self.ln_k[upper] - self.ln_k[upper - 1]);
        let between = |t: f64| self.ln_power[upper - 1] * (1.0 - t) + self.ln_power[upper] * t;
        between(t).min(between(t.clamp(0.0, 1.0))).exp()
    }
}
