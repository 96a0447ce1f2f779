//! A run's losses, as tables and as curves.

use super::checkpoint::Progress;
use crate::Result;
use crate::io::atomic;
use crate::plot::{Cell, Chart, Curve, Figure};
use std::path::Path;

/// Steps are averaged so that a curve has at most this many points.
const POINTS: usize = 200;

fn cell(title: &str, points: Vec<[f64; 3]>) -> Cell {
    let lowest = points.iter().map(|point| point[1]).fold(f64::MAX, f64::min);
    let logarithmic = lowest > 0.0 && points.iter().any(|point| point[1] > 10.0 * lowest);
    Cell::Chart(Chart {
        title: title.replace('_', " "),
        labels: ["step".into(), String::new()],
        logarithmic: [false, logarithmic],
        curves: vec![Curve { colour: 2, points }],
        ..Chart::default()
    })
}

/// Writes `training.csv`, `validation.csv` if there are epochs, and `training.svg` and `.png`.
pub(super) fn write(progress: &Progress, terms: &[&str], folder: &Path) -> Result<()> {
    let Progress { seconds, losses, epochs, .. } = progress;
    atomic::write_csv(
        &folder.join("training.csv"),
        &[&["step", "seconds"], terms].concat(),
        (1..).zip(seconds.iter().map(|seconds| (seconds * 1e4).round() / 1e4)).zip(losses),
    )?;
    let run = losses.len().div_ceil(POINTS).max(1);
    let curve = |(term, title): (usize, &&str)| {
        let point = |(at, steps): (usize, &[Vec<f32>])| {
            let mean = steps.iter().map(|step| f64::from(step[term])).sum::<f64>() / steps.len() as f64;
            [(at * run + steps.len()) as f64, mean, 0.0]
        };
        cell(title, losses.chunks(run).enumerate().map(point).collect())
    };
    let mut cells: Vec<Cell> = terms.iter().enumerate().map(curve).collect();
    if !epochs.is_empty() {
        atomic::write_csv(
            &folder.join("validation.csv"),
            &["step", "learning_rate", "error_percent"],
            epochs.iter().map(|epoch| (epoch.step, epoch.rate, epoch.error)),
        )?;
        cells.push(cell(
            "validation error [%]",
            epochs.iter().map(|epoch| [epoch.step as f64, epoch.error, 0.0]).collect(),
        ));
    }
    let columns = cells.len().min(2);
    Figure {
        name: "training".into(),
        caption: String::new(),
        legend: Vec::new(),
        columns,
        cell_size: [520, 320],
        cells,
    }
    .write(folder)
    .map(drop)
}
