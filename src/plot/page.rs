//! One self-contained HTML page of verdicts and figures.

use crate::field::Map;
use crate::io::atomic;
use crate::stats::{Binning, Bins, Plan, Statistics};
use crate::validate::{Comparison, Judgement, Outcome, Reference, Set, percent};
use crate::{Maps, Result};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::path::Path;

/// What a page shows of one stack.
pub struct Exhibit {
    /// Its statistics, in the bins of the reference's exhibit.
    pub statistics: Statistics,
    /// A map to show, if there are pixels.
    pub sample: Option<Map>,
}

impl Exhibit {
    /// A reference, with every statistic measured in the paper's bins.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn reference(maps: &Maps) -> Result<Self> {
        Self::new(
            maps,
            &Binning {
                statistics: crate::stats::keys().map(String::from).collect(),
                ..Binning::new(Bins::Paper, maps)?
            },
        )
    }

    /// A stack, measured in the given bins.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn new(maps: &Maps, binning: &Binning) -> Result<Self> {
        Ok(Self {
            statistics: Plan::new(maps.geometry(), binning)?.measure(maps)?,
            sample: Some(maps.get(0)?),
        })
    }
}

/// Candidates beside their reference.
pub struct Page<'a> {
    /// The heading.
    pub title: String,
    /// Paragraphs under it.
    pub introduction: Vec<String>,
    /// The reference.
    pub reference: Exhibit,
    /// Each candidate, with its verdict.
    pub candidates: Vec<(Exhibit, &'a Comparison)>,
}

impl Page<'_> {
    /// Writes `index.html`, and each figure as SVG and PNG, in a folder.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let figures = self.samples().into_iter().chain(
            [self.statistics(), self.judged(false), self.judged(true)]
                .into_iter()
                .filter(|figure| !figure.cells.is_empty()),
        );
        let figures =
            figures.map(|figure| Ok((figure.write(folder)?, figure.caption))).collect::<Result<Vec<_>>>()?;
        let body = html! {
            @for paragraph in &self.introduction { p { (paragraph) } }
            @for (_, comparison) in &self.candidates { (verdicts(comparison)) }
            h2 { "Figures" }
            @for (svg, caption) in &figures { figure { (PreEscaped(svg)) figcaption { (caption) } } }
        };
        write_index(&self.title, &body, folder)
    }
}

/// Writes the page of an outcome. Labelled sets get a page each, in `set-1`, `set-2` and so on, and one that lists them.
///
/// # Errors
/// If a map cannot be read, or a file cannot be written.
pub fn write_pages(sets: &[Set], outcome: &Outcome, folder: &Path) -> Result<()> {
    const TITLE: &str = "psigan compare";
    for (number, (set, comparison)) in (1..).zip(sets.iter().zip(&outcome.sets)) {
        let reference = match &set.reference {
            Reference::Maps(maps) => Exhibit::reference(maps)?,
            Reference::Statistics(stored) => Exhibit { statistics: stored.clone(), sample: None },
        };
        let candidates = vec![(Exhibit::new(&set.candidate, &reference.statistics.binning)?, comparison)];
        let own =
            if outcome.whole().is_some() { folder.to_owned() } else { folder.join(format!("set-{number}")) };
        Page {
            title: set.label.clone().unwrap_or(TITLE.into()),
            introduction: Vec::new(),
            reference,
            candidates,
        }
        .write(&own)?;
    }
    let list = html! {
        p class=(class(outcome.verdict())) { "Verdict over all sets: " (outcome.verdict()) }
        @for (number, comparison) in (1..).zip(&outcome.sets) {
            h2 { a href={ "set-" (number) "/index.html" } { (comparison.label.as_deref().unwrap_or_default()) } }
            p class=(class(comparison.verdict)) { (comparison.summary()) }
        }
    };
    if outcome.whole().is_some() { Ok(()) } else { write_index(TITLE, &list, folder) }
}

/// An outcome's verdicts and their figure, as HTML that can stand inside another page, such as a notebook.
///
/// # Errors
/// If a figure cannot be drawn.
pub fn fragment(outcome: &Outcome) -> Result<String> {
    let style = concat!(".psigan { ", include_str!("verdicts.css"), " }");
    let sections = outcome.sets.iter().map(|set| {
        let figure = super::panels::judged(&[set], Vec::new(), false);
        Ok(html! {
            @if let Some(label) = &set.label { p { b { (label) } } }
            (verdicts(set))
            figure { (PreEscaped(figure.svg()?)) figcaption { (figure.caption) } }
        })
    });
    let sections = sections.collect::<Result<Vec<_>>>()?;
    Ok(html! { div.psigan { style { (PreEscaped(style)) } @for section in sections { (section) } } }
        .into_string())
}

pub(crate) fn write_index(title: &str, body: &Markup, folder: &Path) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(concat!(include_str!("verdicts.css"), include_str!("page.css")))) }
            }
            body {
                h1 { (title) }
                (body)
                footer {
                    "A statistic's error is the rms over its bins of the relative difference between the two means, "
                    "with the sampling noise taken out in quadrature. It passes if its interval is under the tolerance. "
                    "It fails if that interval, or one quarter's, is over. An alarm need not pass, but must not fail. "
                    "Made by psigan " (env!("CARGO_PKG_VERSION")) "."
                }
            }
        }
    };
    atomic::write(&folder.join("index.html"), page.into_string())
}

pub(crate) fn class(verdict: crate::Verdict) -> String {
    verdict.to_string().to_lowercase()
}

fn verdicts(comparison: &Comparison) -> Markup {
    html! {
        h2 { (comparison.candidate.name) " against " (comparison.reference.name) }
        dl {
            @for (heading, text) in comparison.assumptions() { dt { (heading) } dd { (text) } }
            dt { "intervals" }
            dd { "each holds the true error with " (percent(1.0 - comparison.levels.below - comparison.levels.above)) " confidence" }
        }
        table {
            tr { @for heading in Judgement::HEADINGS { th { (heading) } } }
            @for judgement in comparison.shown() {
                tr class=[(judgement.required || judgement.verdict != crate::Verdict::Inconclusive).then(|| class(judgement.verdict))] { @for cell in judgement.cells() { td { (cell) } } }
            }
        }
        ul { @for note in comparison.notes() { li { (note) } } }
        p class=(class(comparison.verdict)) { "Verdict: " (comparison.summary()) }
    }
}
