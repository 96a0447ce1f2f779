//! A comparison in words and as a table, for the terminal and the page.

use super::{Comparison, Judgement, Side, Verdict};
use std::fmt;

/// A fraction as a percentage, or a dash if it is not known.
pub(crate) fn percent(fraction: f64) -> String {
    match fraction.abs() {
        ..0.9995 => format!("{:.1}%", 100.0 * fraction),
        ..1e3 => format!("{:.0}%", 100.0 * fraction),
        size if size.is_finite() => format!("{:.0e}%", 100.0 * fraction),
        _ => "-".into(),
    }
}

impl Judgement {
    /// The headings of [`Self::cells`].
    pub const HEADINGS: [&str; 6] = ["statistic", "error", "noise", "interval", "worst bin", "verdict"];

    /// This statistic's row of the table.
    pub fn cells(&self) -> [String; 6] {
        let [lower, upper] = self.estimate.interval.map(percent);
        let worst = self.difference[self.worst_bin];
        let place =
            if self.x.len() > 1 { format!(" at {:.2}", self.x[self.worst_bin]) } else { String::new() };
        let reason = match (self.maps_needed, self.failed_quarter) {
            (Some(maps), _) => format!(" (needs ~{maps} maps)"),
            (_, Some(quarter)) => format!(" (worst in quarter {quarter})"),
            _ => String::new(),
        };
        [
            self.title.clone(),
            percent(self.estimate.error),
            percent(self.estimate.noise),
            format!("{lower} to {upper}"),
            format!("{}{}{place}", if worst < 0.0 { "" } else { "+" }, percent(worst)),
            format!("{}{reason}", self.verdict),
        ]
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} map{}", self.name, self.maps, if self.maps == 1 { "" } else { "s" })?;
        match self.groups {
            None => f.write_str(", taken as independent of each other"),
            Some(1) => f.write_str(" of one simulation: its slabs are resampled, which leaves out the scatter between simulations"),
            Some(groups) => write!(f, " in {groups} independent groups"),
        }
    }
}

impl Comparison {
    /// What was compared and what was assumed, as (heading, text).
    pub fn assumptions(&self) -> [(&'static str, String); 4] {
        let pairing = if self.paired { "paired map by map" } else { "not paired" };
        [
            ("candidate", self.candidate.to_string()),
            ("reference", self.reference.to_string()),
            ("geometry", self.geometry.to_string()),
            ("sampling", pairing.into()),
        ]
    }

    /// The findings, and what could not be scored.
    pub fn notes(&self) -> Vec<String> {
        let unscored = (!self.not_scored.is_empty())
            .then(|| format!("not scored, for want of filled bins: {}", self.not_scored.join(", ")));
        self.findings.iter().map(|finding| format!("finding: {finding}")).chain(unscored).collect()
    }

    /// The verdict in one line.
    pub fn summary(&self) -> String {
        let [pass, open, fail] = [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail]
            .map(|verdict| self.statistics.iter().filter(|judgement| judgement.verdict == verdict).count());
        let needed = self
            .statistics
            .iter()
            .filter_map(|judgement| judgement.maps_needed)
            .max()
            .filter(|_| self.verdict == Verdict::Inconclusive);
        let advice = needed.map_or(String::new(), |maps| format!("; about {maps} maps would settle it"));
        let findings = if self.findings.is_empty() { "" } else { ", and the finding above" };
        format!(
            "{} at a tolerance of {}: {pass} pass, {open} inconclusive, {fail} fail{findings}{advice}",
            self.verdict,
            percent(self.tolerance.value())
        )
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.assumptions().iter().try_for_each(|(heading, text)| writeln!(f, "{heading:<10} {text}"))?;
        let rows: Vec<[String; 6]> = [Judgement::HEADINGS.map(String::from)]
            .into_iter()
            .chain(self.statistics.iter().map(Judgement::cells))
            .collect();
        let [a, b, c, d, e] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        writeln!(f)?;
        for [title, error, noise, interval, worst, verdict] in rows {
            writeln!(f, "{title:<a$}  {error:>b$}  {noise:>c$}  {interval:>d$}  {worst:>e$}  {verdict}")?;
        }
        writeln!(f)?;
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(f, "verdict: {}", self.summary())
    }
}
