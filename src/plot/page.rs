//! One self-contained HTML page of verdicts and figures.

use crate::field::Map;
use crate::io::atomic;
use crate::stats::{Binning, Bins, Plan, Statistics};
use crate::validate::{Comparison, Judgement, percent};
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
    /// A reference, measured in the paper's bins.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn reference(maps: &Maps) -> Result<Self> {
        Self::new(maps, &Binning::new(Bins::Paper, maps)?)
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
        let figures = self.samples().into_iter().chain([self.statistics(), self.judged()]);
        let figures =
            figures.map(|figure| Ok((figure.write(folder)?, figure.caption))).collect::<Result<Vec<_>>>()?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (self.title) }
                    @for paragraph in &self.introduction { p { (paragraph) } }
                    @for (_, comparison) in &self.candidates { (verdicts(comparison)) }
                    h2 { "Figures" }
                    @for (svg, caption) in &figures { figure { (PreEscaped(svg)) figcaption { (caption) } } }
                    footer {
                        "A statistic's error is the rms over its bins of the relative difference between the two means, "
                        "with the sampling noise taken out in quadrature. It passes if its interval is under the tolerance. "
                        "It fails if that interval, or one quarter's, is over. Made by psigan " (env!("CARGO_PKG_VERSION")) "."
                    }
                }
            }
        };
        atomic::write(&folder.join("index.html"), page.into_string())
    }
}

fn verdicts(comparison: &Comparison) -> Markup {
    let class = |verdict: crate::Verdict| verdict.to_string().to_lowercase();
    html! {
        h2 { (comparison.candidate.name) " against " (comparison.reference.name) }
        dl {
            @for (heading, text) in comparison.assumptions() { dt { (heading) } dd { (text) } }
            dt { "intervals" }
            dd { "each holds the true error with " (percent(1.0 - comparison.levels.below - comparison.levels.above)) " confidence" }
        }
        table {
            tr { @for heading in Judgement::HEADINGS { th { (heading) } } }
            @for judgement in &comparison.statistics {
                tr class=(class(judgement.verdict)) { @for cell in judgement.cells() { td { (cell) } } }
            }
        }
        @for note in comparison.notes() { p { (note) } }
        p class=(class(comparison.verdict)) { "Verdict: " (comparison.summary()) }
    }
}
