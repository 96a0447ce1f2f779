//! Figures 3 to 11 of Bhambra et al. 2024, for a model on the test boxes.

use super::accuracy::Set;
use super::trial::KINDS;
use super::{Family, Trial};
use crate::dataset::REDSHIFTS;
use crate::field::{Map, Quantity};
use crate::nn::Labels;
use crate::plot::{Cell, Chart, Curve, Exhibit, Figure, Page, colour_range};
use crate::stats::{Panel, Series};
use crate::train::Saliency;
use crate::{Maps, Result, Seed};

/// The bins of a trial's statistics.
const GATE: usize = 0;
const PAPER: usize = 1;

/// Whether a statistic's bins are the paper's narrow shells, which hold few triangles in a small map.
fn is_narrow(series: &Series, bins: usize) -> bool {
    bins == PAPER && series.key.contains("bispectrum")
}

/// The limits of a difference's axis, in percent.
fn limits(series: &Series, bins: usize) -> Option<[f64; 2]> {
    Some(if is_narrow(series, bins) { [-75.0, 75.0] } else { [-22.0, 22.0] })
}

fn figure(number: usize, caption: &str, columns: usize, cell_size: [u32; 2], cells: Vec<Cell>) -> Figure {
    Figure {
        name: format!("figure_{number:02}"),
        caption: format!("Figure {number}. {caption}"),
        legend: Vec::new(),
        columns,
        cell_size,
        cells,
    }
}

/// A column of lognormal, emulated and N-body maps for each trial, on the N-body map's colour scale.
fn pictures(number: usize, caption: &str, trials: &[&Trial], title: impl Fn(&Trial) -> String) -> Figure {
    let cell = |kind: usize, trial: &Trial| {
        let title = if kind == 1 { title(trial) } else { KINDS[kind].into() };
        Cell::Map(title, trial.maps[kind][0].clone(), colour_range(&trial.maps[0][0]))
    };
    let caption = format!(
        "{caption} The top row is lognormal. Each map is 250 Mpc/h wide, and a column has one colour scale of ln(1+δ)."
    );
    figure(
        number,
        &caption,
        trials.len().max(1),
        [266, 294],
        [1, 2, 0].iter().flat_map(|&kind| trials.iter().map(move |trial| cell(kind, trial))).collect(),
    )
}

/// The statistics that have a panel.
fn drawn(trial: &Trial, bins: usize) -> impl Iterator<Item = &Series> {
    trial.statistics[0][bins]
        .columns()
        .map(|column| column.series)
        .filter(|series| series.panel != Panel::None)
}

/// The eight statistics over their differences.
fn means(number: usize, caption: &str, trial: &Trial, set: &Set) -> Figure {
    let exhibit = |kind: usize| Exhibit { statistics: trial.statistics[kind][PAPER].clone(), sample: None };
    let candidates = (1..).zip(&set.judged).map(|(kind, judged)| (exhibit(kind), &judged.0[0])).collect();
    let Figure { legend, mut cells, cell_size, .. } =
        Page { title: String::new(), introduction: Vec::new(), reference: exhibit(0), candidates }
            .statistics();
    for (cell, series) in cells.iter_mut().zip(drawn(trial, PAPER)) {
        if let Cell::Stacked(charts) = cell {
            charts[1].y_range = limits(series, PAPER);
        }
    }
    let caption = format!(
        "The eight statistics in the paper's bins, {caption}, over {} boxes. Under each is its difference from the N-body slabs, with one standard error. The grey band is 5%, and a curve stops where it leaves the scale.",
        trial.boxes.len()
    );
    Figure { legend, ..figure(number, &caption, 4, cell_size, cells) }
}

/// The emulated maps' differences at each redshift.
fn differences(number: usize, caption: &str, trials: &[(&Trial, &Set)]) -> Figure {
    let cell = |(series, bins): (&Series, usize)| {
        let curve = |kind: usize, colour: usize| {
            let (trial, set) = trials[colour];
            let [ours, theirs] = [kind, 0].map(|kind| {
                trial.statistics[kind][bins].column(&series.key).expect("all have the same statistics")
            });
            let mut curve = Curve::of_difference(colour, &ours, &theirs, set.judged[0].0[0].sampling());
            curve.points.iter_mut().filter(|_| colour > 0).for_each(|point| point[2] = 0.0);
            curve
        };
        Cell::Chart(Chart {
            title: format!("{}{}", series.title, if bins == GATE { ", wide shells" } else { "" }),
            labels: [series.axis.1.into(), "difference [%]".into()],
            logarithmic: [series.panel == Panel::Logarithmic, false],
            y_range: limits(series, bins),
            tolerance: Some(5.0),
            curves: (0..if is_narrow(series, bins) { 1 } else { trials.len() })
                .map(|colour| curve(2, colour))
                .collect(),
            dashed: vec![curve(1, 0)],
            ..Chart::default()
        })
    };
    let cells = trials.iter().take(1).flat_map(|(trial, _)| {
        let wide = drawn(trial, GATE).filter(|series| is_narrow(series, PAPER)).map(|series| (series, GATE));
        drawn(trial, PAPER).map(|series| (series, PAPER)).chain(wide).map(cell)
    });
    let caption = format!(
        "The emulated maps' differences from the N-body slabs at each redshift, {caption}. The first has its standard error, and its lognormal maps are dashed where they are on the scale. \
         The paper's narrow shells hold few triangles in maps of this size, so the last row has the gate's wide ones."
    );
    Figure {
        legend: trials.iter().map(|(trial, _)| format!("z = {}", trial.redshift)).collect(),
        ..figure(number, &caption, 4, [400, 320], cells.collect())
    }
}

fn fiducial(trials: &[Trial]) -> Vec<&Trial> {
    trials
        .iter()
        .filter(|trial| {
            trial.family == Family::FIDUCIAL && !trial.maps.is_empty() && REDSHIFTS.contains(&trial.redshift)
        })
        .collect()
}

/// Those of Figures 3 to 9 for which there are trials.
pub(super) fn of_statistics(trials: &[Trial], sets: &[Set]) -> Vec<Figure> {
    let judged = |label: &str| -> Vec<(&Trial, &Set)> {
        let own = trials.iter().filter(|trial| Set::label_of(trial) == label);
        own.filter_map(|trial| {
            Some((trial, sets.iter().find(|set| set.label == label && set.redshift == trial.redshift)?))
        })
        .collect()
    };
    let at = |number: usize, label: &str, redshift: f64, caption: &str| {
        judged(label)
            .into_iter()
            .find(|(trial, _)| trial.redshift == redshift)
            .map(|(trial, set)| means(number, caption, trial, set))
    };
    let today: Vec<&Trial> =
        trials.iter().filter(|trial| trial.redshift == 0.0 && !trial.maps.is_empty()).collect();
    let cosmology = |trial: &Trial| {
        format!("Ωm {:.2}, σ8 {:.2}", trial.boxes[0].cosmology.omega_m, trial.boxes[0].cosmology.sigma_8)
    };
    let figures = [
        Some(pictures(
            3,
            "One slab at each redshift, in the cosmology of Quijote's run 663.",
            &fiducial(trials),
            |trial| format!("z = {}", trial.redshift),
        )),
        Some(pictures(
            4,
            "Slabs at z = 0, in that cosmology and in the paper's four extreme ones.",
            &today,
            cosmology,
        )),
        at(5, Set::MAIN, 0.0, "across the hypercube at z = 0"),
        Some(differences(6, "across the hypercube", &judged(Set::MAIN))),
        at(7, "run 663", 0.25, "at z = 0.25"),
        at(8, "run 1586", 0.0, "in the cosmology of run 1586 at z = 0"),
        Some(differences(9, "in the cosmology of run 1586", &judged("run 1586"))),
    ];
    figures.into_iter().flatten().filter(|figure| !figure.cells.is_empty()).collect()
}

/// Figures 10 and 11, from up to `most` maps at each redshift.
pub(super) fn of_saliency(
    trials: &[Trial],
    saliency: &Saliency,
    most: usize,
    seed: Seed,
) -> Result<Vec<Figure>> {
    let trials = fiducial(trials);
    let Some(first) = trials.first() else { return Ok(Vec::new()) };
    let stack = |kind: usize| {
        Maps::new(
            KINDS[kind],
            trials.iter().flat_map(|trial| trial.maps[kind].iter().take(most).cloned()).collect(),
        )
    };
    let each = most.min(first.maps[1].len());
    let labels: Vec<Labels> = trials
        .iter()
        .flat_map(|trial| {
            vec![Labels { cosmology: trial.boxes[0].cosmology, redshift: trial.redshift }; each]
        })
        .collect();
    let maps = saliency.maps(&stack(2)?, &stack(1)?, &labels, seed)?.load()?;

    let [truth, emulated] = [0, 2].map(|kind| first.maps[kind][0].clone());
    let gap =
        emulated.log_density().iter().zip(truth.log_density()).map(|(ours, theirs)| ours - theirs).collect();
    let (gap, range) = (Map::new(truth.geometry(), Quantity::Convergence, gap)?, colour_range(&truth));
    let cells = vec![
        Cell::Map(KINDS[0].into(), truth, range),
        Cell::Map(KINDS[2].into(), emulated, range),
        Cell::of_map("saliency", maps.get(0)?),
        Cell::of_map("emulated − N-body", gap),
    ];
    let caption = format!(
        "Where the critic looks in a map at z = {}: SmoothGrad² over {} copies with noise of {} in ln(1+δ). The last two have colour scales of their own.",
        first.redshift, saliency.samples, saliency.noise
    );
    let (spectra, _) = Saliency::spectra(&maps, &labels)?;
    let of_spectra = format!(
        "The spectra of {each} such saliency maps at each redshift, with one standard error. The spikes are at periods of two and four pixels, where a critic halves its maps."
    );
    Ok(vec![
        figure(10, &caption, 4, [266, 294], cells),
        Figure { legend: spectra.legend, ..figure(11, &of_spectra, 1, spectra.cell_size, spectra.cells) },
    ])
}
