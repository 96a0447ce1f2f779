//! The figures of a comparison.

use super::{Cell, Chart, Curve, Exhibit, Figure, Page, images};
use crate::field::Quantity;
use crate::stats::{Column, Panel};
use crate::validate::{Comparison, Judgement, Pair, Sampling};

fn percentages(colour: usize, x: &[f64], difference: &[f64], noise: &[f64]) -> Curve {
    Curve {
        colour,
        points: x
            .iter()
            .zip(difference)
            .zip(noise)
            .map(|((&x, difference), noise)| [x, 100.0 * difference, 100.0 * noise])
            .collect(),
    }
}

impl Curve {
    /// A candidate's difference from its reference, in percent.
    pub fn of_difference(colour: usize, candidate: &Column, reference: &Column, sampling: &Sampling) -> Self {
        let difference = Pair::of(candidate, reference).difference(sampling);
        percentages(colour, &difference.x, &difference.value.to_vec(), &difference.noise().to_vec())
    }
}

impl Page<'_> {
    fn exhibits(&self) -> impl Iterator<Item = &Exhibit> {
        [&self.reference].into_iter().chain(self.candidates.iter().map(|(exhibit, _)| exhibit))
    }

    fn legend(&self) -> Vec<String> {
        self.exhibits().map(|exhibit| exhibit.statistics.name.clone()).collect()
    }

    fn figure(&self, name: &str, caption: &str, cell_size: [u32; 2], cells: Vec<Cell>) -> Figure {
        Figure {
            name: name.into(),
            caption: caption.into(),
            legend: self.legend(),
            columns: 4,
            cell_size,
            cells,
        }
    }

    /// The first map of each stack, on one colour scale.
    pub(super) fn samples(&self) -> Option<Figure> {
        let samples: Vec<_> = self
            .exhibits()
            .filter_map(|exhibit| Some((&exhibit.statistics.name, exhibit.sample.as_ref()?)))
            .collect();
        let first = samples.first()?.1;
        let range @ [low, high] = images::colour_range(first);
        let shade = if first.quantity() == Quantity::Overdensity { "ln(1+δ)" } else { "the value" };
        let caption = format!(
            "The first map of each stack, or its first 512×512 pixels. Colour is {shade}, from {low:.2} (violet) to {high:.2} (yellow)."
        );
        let cells =
            samples.iter().map(|(name, map)| Cell::Map(name.to_string(), (*map).clone(), range)).collect();
        Some(Figure {
            legend: Vec::new(),
            columns: samples.len(),
            ..self.figure("maps", &caption, [520, 552], cells)
        })
    }

    /// Each statistic over its residuals, as in Figure 5 of Bhambra et al. 2024.
    pub(crate) fn statistics(&self) -> Figure {
        let cell = |reference: Column| {
            let (series, logarithmic) = (reference.series, reference.series.panel == Panel::Logarithmic);
            let means = self.exhibits().enumerate().filter_map(|(colour, exhibit)| {
                let means = exhibit.statistics.column(&series.key)?.mean();
                Some(Curve {
                    colour,
                    points: series
                        .x
                        .iter()
                        .zip(means)
                        .filter_map(|(&x, mean)| Some([x, mean?, 0.0]))
                        .collect(),
                })
            });
            let differences =
                self.candidates.iter().zip(1..).filter_map(|((exhibit, comparison), colour)| {
                    Some(Curve::of_difference(
                        colour,
                        &exhibit.statistics.column(&series.key)?,
                        &reference,
                        comparison.sampling(),
                    ))
                });
            let x_range = Some([series.x[0], series.x[series.x.len() - 1]]);
            let upper = Chart {
                title: series.title.clone(),
                labels: [String::new(), series.unit.into()],
                logarithmic: [logarithmic; 2],
                x_range,
                curves: means.collect(),
                ..Chart::default()
            };
            Cell::Stacked(Box::new([
                upper,
                Chart {
                    x_range,
                    ..residuals(
                        &self.comparisons(),
                        &series.key,
                        series.axis.1,
                        logarithmic,
                        differences.collect(),
                    )
                },
            ]))
        };
        let cells = self
            .reference
            .statistics
            .columns()
            .filter(|column| column.series.panel != Panel::None && !column.series.x.is_empty())
            .map(cell)
            .collect();
        let caption = "Means over all maps, and below each its difference from the reference, with one standard error. \
            The grey band is the tolerance. A statistic that can cross zero is given relative to its rms over bins.";
        self.figure("statistics", caption, [400, 440], cells)
    }

    fn comparisons(&self) -> Vec<&Comparison> {
        self.candidates.iter().map(|candidate| candidate.1).collect()
    }

    pub(super) fn judged(&self, scatters: bool) -> Figure {
        judged(&self.comparisons(), self.legend(), scatters)
    }
}

/// A chart of differences, with the first comparison's tolerance.
fn residuals(
    comparisons: &[&Comparison],
    key: &str,
    x_label: &str,
    logarithmic: bool,
    curves: Vec<Curve>,
) -> Chart {
    let tolerance = comparisons.first().map(|comparison| {
        100.0 * comparison.statistic(key).map_or(comparison.tolerance, |row| row.tolerance).value()
    });
    Chart {
        labels: [x_label.into(), "difference [%]".into()],
        logarithmic: [logarithmic, false],
        tolerance,
        curves,
        ..Chart::default()
    }
}

/// The bins on which the verdicts rest: those of the scatters, or of all else.
pub(super) fn judged(comparisons: &[&Comparison], legend: Vec<String>, scatters: bool) -> Figure {
    let cell = |first: &Judgement| {
        let curves = comparisons.iter().zip(1..).filter_map(|(comparison, colour)| {
            let judgement = comparison.statistic(&first.key)?;
            let x = if let [_] = judgement.x[..] { &[colour as f64][..] } else { &judgement.x };
            Some(percentages(colour, x, &judgement.difference, &judgement.bin_noise))
        });
        let x_range = (first.x.len() == 1).then_some([0.0, comparisons.len() as f64 + 1.0]);
        let label = if x_range.is_some() { "" } else { first.axis };
        Cell::Chart(Chart {
            title: first.title.clone(),
            x_range,
            ..residuals(comparisons, &first.key, label, first.panel == Panel::Logarithmic, curves.collect())
        })
    };
    let rows = comparisons.iter().take(1).flat_map(|comparison| &comparison.statistics);
    let cells = rows.filter(|row| row.is_scatter() == scatters).map(cell).collect();
    let (name, caption) = if scatters {
        ("scatter", "The difference in each statistic's scatter between maps, with one standard error.")
    } else {
        (
            "judged",
            "The differences in the bins that were judged, with one standard error. A statistic's error is their rms, less the noise.",
        )
    };
    Figure { name: name.into(), caption: caption.into(), legend, columns: 4, cell_size: [400, 260], cells }
}
