//! Results for CI: JUnit XML, Markdown for a pull request, and CSV.

use super::{Comparison, Judgement, Outcome, Verdict};
use crate::Result;
use crate::io::atomic;
use maud::{Markup, PreEscaped, html};
use std::fmt::Write;
use std::path::Path;

/// Text with nothing that XML or one line cannot hold.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Text that Markdown shows as it is.
fn literal(text: &str) -> String {
    let escaped =
        |letter: char| "\\`*_[]<>&|~$@#!".contains(letter).then_some('\\').into_iter().chain([letter]);
    printable(text).chars().flat_map(escaped).collect()
}

impl Comparison {
    /// Each test's key, its bearing on the verdict (`None` if it was not settled), and its figures.
    fn cases(&self) -> Vec<(&str, Option<bool>, String)> {
        let statistics = self.statistics.iter().map(|judgement| {
            let cells = Judgement::HEADINGS
                .iter()
                .zip(judgement.cells())
                .skip(1)
                .map(|(heading, cell)| format!("{heading} {cell}"));
            let settled = judgement.verdict != Verdict::Inconclusive || !judgement.required;
            (
                judgement.key.as_str(),
                settled.then_some(judgement.verdict != Verdict::Fail),
                cells.collect::<Vec<_>>().join(", "),
            )
        });
        let checks = self.checks.iter().map(|check| {
            (check.key, check.verdict.map(|verdict| verdict == Verdict::Pass), check.detail.clone())
        });
        let mut cases: Vec<_> = statistics.chain(checks).collect();
        if let Some(regression) = &self.regression {
            for (key, passed, text) in &mut cases {
                let worse = regression.worse.iter().find(|(worse, _)| worse == key);
                *passed = worse.map_or(regression.doubts.is_empty().then_some(true), |_| Some(false));
                *text = worse.map_or(text.clone(), |(_, change)| change.clone());
            }
        }
        cases
    }

    fn junit(&self) -> Markup {
        let (cases, name) = (self.cases(), printable(self.label.as_ref().unwrap_or(&self.candidate.name)));
        let count = |passed: Option<bool>| cases.iter().filter(|case| case.1 == passed).count();
        html! {
            testsuite name=(name) tests=(cases.len()) failures=(count(Some(false))) errors="0" skipped=(count(None)) {
                @for (key, passed, text) in &cases {
                    testcase classname=(name) name=(key) {
                        @match passed {
                            Some(true) => system-out { (text) },
                            Some(false) => failure message=(text) {},
                            None => skipped message=(text) {},
                        }
                    }
                    "\n"
                }
                system-out { (printable(&self.summary())) }
            }
        }
    }

    fn markdown(&self, out: &mut String) -> std::fmt::Result {
        let label = self.label.as_ref().map_or(String::new(), |label| format!("{label}: "));
        writeln!(out, "### {}\n", literal(&format!("{label}{}", self.summary())))?;
        self.assumptions()
            .iter()
            .try_for_each(|(heading, text)| writeln!(out, "- {heading}: {}", literal(text)))?;
        writeln!(out, "\n| {} |\n|---|--:|--:|--:|--:|--:|---|", Judgement::HEADINGS.join(" | "))?;
        for judgement in self.shown() {
            let mark = if judgement.verdict == Verdict::Fail { "**" } else { "" };
            writeln!(
                out,
                "| {} |",
                judgement.cells().map(|cell| format!("{mark}{}{mark}", literal(&cell))).join(" | ")
            )?;
        }
        writeln!(out)?;
        self.notes().iter().try_for_each(|note| writeln!(out, "- {}", literal(note)))?;
        writeln!(out)
    }
}

impl Outcome {
    /// Writes a test suite for each set. What is inconclusive or was not run is marked as skipped.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_junit(&self, path: impl AsRef<Path>) -> Result<()> {
        let xml = html! {
            (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites name="psigan compare" { @for set in &self.sets { (set.junit()) } }
            "\n"
        };
        atomic::write(path.as_ref(), xml.into_string())
    }

    /// Writes the verdict and each set's table.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_markdown(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut text = format!("## psigan compare: {}\n\n", self.verdict());
        self.sets.iter().try_for_each(|set| set.markdown(&mut text)).expect("a string takes any text");
        atomic::write(path.as_ref(), text)
    }

    /// Writes a row for each statistic and test of each set.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        let rows = self.sets.iter().flat_map(|set| {
            let statistics = set.statistics.iter().map(|row| {
                let [lower, upper] = row.estimate.interval;
                (
                    row.key.as_str(),
                    [row.estimate.error, row.estimate.noise, lower, upper, row.tolerance.value()]
                        .map(|value| value.is_finite().then_some(value)),
                    Some(row.verdict),
                )
            });
            let rows = statistics.chain(set.checks.iter().map(|check| (check.key, [None; 5], check.verdict)));
            rows.map(|(key, figures, verdict)| {
                (set.label.as_deref().map(atomic::as_text), key, figures, verdict)
            })
        });
        atomic::write_csv(
            path.as_ref(),
            &["label", "statistic", "error", "noise", "lower", "upper", "tolerance", "verdict"],
            rows,
        )
    }
}
