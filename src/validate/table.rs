//! A comparison in words and as a table, for the terminal and the page.

use super::{Comparison, Judgement, Outcome, Side, Verdict};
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
    pub const HEADINGS: [&str; 7] =
        ["statistic", "error", "noise", "interval", "tolerance", "worst bin", "verdict"];

    /// This statistic's row of the table.
    pub fn cells(&self) -> [String; 7] {
        let [lower, upper] = self.estimate.interval.map(percent);
        let worst = self.difference[self.worst_bin];
        let x = self.x[self.worst_bin];
        let place = if self.x.len() > 1 {
            format!(
                " at {x:.*}",
                if x.fract() == 0.0 || x.abs() >= 100.0 {
                    0
                } else if x.abs() < 0.1 {
                    3
                } else {
                    2
                }
            )
        } else {
            String::new()
        };
        let verdict = match (self.maps_needed, self.failed_quarter) {
            (Some(_), _) if !self.required => "no alarm".into(),
            (Some(maps), _) => format!("{} (needs ~{maps} maps)", self.verdict),
            (_, Some(quarter)) => format!("{} (worst in quarter {quarter})", self.verdict),
            _ => self.verdict.to_string(),
        };
        [
            format!("{}{}", self.title, if self.by_scatter { " †" } else { "" }),
            percent(self.estimate.error),
            percent(self.estimate.noise),
            format!("{lower} to {upper}"),
            percent(self.tolerance.value()),
            format!("{}{}{place}", if worst < 0.0 { "" } else { "+" }, percent(worst)),
            verdict,
        ]
    }

    /// Whether this is the scatter of a statistic, and not its mean.
    pub fn is_scatter(&self) -> bool {
        self.key.starts_with(&super::spread::scatter_key(""))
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
            ("geometry", format!("{}, {}", self.geometry, self.footprint)),
            ("sampling", pairing.into()),
        ]
    }

    /// The rows of the table. Of the scatters it has those that fail or are required, and that of P(k).
    pub fn shown(&self) -> impl Iterator<Item = &Judgement> {
        self.statistics.iter().filter(|row| {
            !row.is_scatter() || row.required || row.verdict == Verdict::Fail || row.key.ends_with("power")
        })
    }

    /// The tests of whole maps, what the table leaves out, and what has changed since the baseline.
    pub fn notes(&self) -> Vec<String> {
        let checks = self.checks.iter().map(|check| {
            let verdict = match check.verdict {
                None => "not run",
                Some(Verdict::Fail) => "FAIL",
                Some(_) => "no alarm",
            };
            format!("{}: {verdict} ({})", check.title, check.detail)
        });
        let hidden = self.statistics.len() - self.shown().count();
        let remarks = [
            (hidden > 0).then(|| format!("Scatter of {hidden} other statistics: no alarm")),
            self.statistics.iter().any(|row| row.by_scatter).then(|| {
                "† the reference shows no signal, so the error is relative to the scatter of one map".into()
            }),
            (!self.not_scored.is_empty()).then(|| {
                format!(
                    "not scored, for want of modes, maps or stored values: {}",
                    self.not_scored.join(", ")
                )
            }),
        ];
        let changes = self.regression.iter().flat_map(|regression| {
            let worse = regression.worse.iter().map(|(_, change)| format!("worse: {change}"));
            worse.chain(regression.doubts.iter().map(|doubt| format!("cannot tell: {doubt}")))
        });
        checks.chain(remarks.into_iter().flatten()).chain(changes).collect()
    }

    /// The verdict in one line.
    pub fn summary(&self) -> String {
        if let Some(regression) = &self.regression {
            let (name, worse, alone) =
                (&regression.baseline, regression.worse.len(), regression.verdict_at_tolerance);
            return format!(
                "{} against the baseline {name}: {worse} significantly worse (with no baseline: {alone})",
                self.verdict
            );
        }
        let [pass, open, fail] = [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(|verdict| {
            self.statistics.iter().filter(|row| row.required && row.verdict == verdict).count()
        });
        let needed = self.maps_needed().filter(|_| self.verdict == Verdict::Inconclusive);
        let advice = needed.map_or(String::new(), |maps| format!("; about {maps} maps would settle it"));
        let (alarms, tolerance) = (self.failures().len() - fail, percent(self.tolerance.value()));
        format!(
            "{} at a tolerance of {tolerance}: {pass} pass, {open} inconclusive, {fail} fail, {alarms} alarm{}{advice}",
            self.verdict,
            if alarms == 1 { "" } else { "s" }
        )
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label.iter().try_for_each(|label| writeln!(f, "== {} ==", super::printable(label)))?;
        self.assumptions().iter().try_for_each(|(heading, text)| writeln!(f, "{heading:<10} {text}"))?;
        let rows: Vec<[String; 7]> = [Judgement::HEADINGS.map(String::from)]
            .into_iter()
            .chain(self.shown().map(Judgement::cells))
            .collect();
        let widths: [usize; 6] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for [title, figures @ .., verdict] in &rows {
            write!(f, "\n{title:<0$}", widths[0])?;
            figures
                .iter()
                .zip(&widths[1..])
                .try_for_each(|(figure, width)| write!(f, "  {figure:>width$}"))?;
            write!(f, "  {verdict}")?;
        }
        writeln!(f, "\n")?;
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(f, "\nverdict: {}", self.summary())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(whole) = self.whole() {
            return whole.fmt(f);
        }
        self.sets.iter().try_for_each(|set| writeln!(f, "{set}\n"))?;
        self.sets.iter().try_for_each(|set| {
            writeln!(f, "{:<13} {}", set.verdict, super::printable(set.label.as_deref().unwrap_or_default()))
        })?;
        write!(f, "\nverdict over all {} sets: {}", self.sets.len(), self.verdict())
    }
}
