//! The spread of statistics between maps, recast as means so that it is judged as they are.

use super::difference::{Pair, Scale};
use crate::stats::{Panel, Scoring, Series};
use ndarray::{Array1, Array2, ArrayView1, Axis};
use statrs::distribution::{ContinuousCDF, Normal};

pub(super) const SCATTER: &str = "scatter";
pub(super) const CORRELATION: &str = "band_correlation";

/// 10% in a standard deviation is 21% in a variance.
const TOLERANCE: f64 = 0.1;
/// Scatter under this share of a statistic's size is taken for rounding, or for a solver's slack.
const FLOOR: f64 = 1e-3;

/// With fewer units, ranks agree by chance so often that a correlation has no honest error bar.
const MIN_UNITS_TO_CORRELATE: usize = 16;

pub(super) fn scatter_key(key: &str) -> String {
    format!("{SCATTER}_{key}")
}

pub(super) fn median(values: ArrayView1<f64>) -> f64 {
    let (mut values, count) = (values.to_vec(), values.len());
    [(count - 1) / 2, count / 2]
        .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
        .iter()
        .sum::<f64>()
        / 2.0
}

/// Each map's distance from its stack's median (Brown & Forsythe 1974). The mean of that is
/// proportional to the standard deviation, and unlike it keeps an honest error bar on heavy tails.
pub(crate) fn scatter(series: &Series, pair: &Pair) -> (Series, Pair) {
    let floor = FLOOR * pair.values[1].abs().mean_axis(Axis(0)).expect("there are maps");
    let values = pair.values.each_ref().map(|values| {
        let (medians, count) = (values.map_axis(Axis(0), median), values.nrows() as f64);
        // A sample lies closer to its own median than to the true one.
        (((values - &medians).pow2() * count / (count - 1.0).max(1.0)) + floor.pow2()).sqrt()
    });
    let (key, title) = (scatter_key(&series.key), format!("Scatter: {}", series.title));
    (
        Series { key, title, alarm: Some(TOLERANCE), ..series.clone() },
        Pair { x: pair.x.clone(), values, scale: Scale::EachBin },
    )
}

/// Each value's rank, turned into a unit normal. Ties share their middle rank.
pub(crate) fn normal_scores(values: ArrayView1<f64>) -> Array1<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let scores = values.map(|value| {
        let ranks =
            sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value);
        Normal::standard().inverse_cdf(ranks as f64 / (2 * sorted.len()) as f64)
    });
    &scores / scores.pow2().mean().unwrap_or(0.0).sqrt().max(1e-9)
}

/// The correlation of two lists of normal scores, plus each map's first-order effect on it.
pub(crate) fn correlation_effects(a: &Array1<f64>, b: &Array1<f64>) -> Array1<f64> {
    let products = a * b;
    let correlation = products.mean().unwrap_or(0.0);
    products - ((a.pow2() + b.pow2()) / 2.0 - 1.0) * correlation
}

/// The correlation between bands of P(k) that are 1, 2, 3… apart, of their normal scores.
pub(super) fn correlation(power: &Pair, units: usize) -> (Series, Pair) {
    let varies = |band: &usize| {
        let column = power.values[1].column(*band);
        column.std(0.0) > FLOOR * column.mean().unwrap_or(0.0)
    };
    let bands: Vec<usize> = (0..power.x.len()).filter(varies).collect();
    let lags = if units < MIN_UNITS_TO_CORRELATE { 0 } else { bands.len() / 2 };
    let values = power.values.each_ref().map(|values| {
        let scores: Vec<Array1<f64>> = bands.iter().map(|&band| normal_scores(values.column(band))).collect();
        let mut effects = Array2::zeros((values.nrows(), lags));
        for (lag, mut column) in (1..).zip(effects.columns_mut()) {
            for (a, b) in scores.iter().zip(&scores[lag..]) {
                column.scaled_add(((bands.len() - lag) as f64).recip(), &correlation_effects(a, b));
            }
        }
        effects
    });
    let x: Vec<f64> = (1..=lags).map(|lag| lag as f64).collect();
    let series = Series::new(
        CORRELATION,
        "Correlation of P(k) bands",
        ("lag", "bands apart"),
        x.clone(),
        Panel::Linear,
        Scoring::Absolute,
    );
    (Series { alarm: Some(TOLERANCE), ..series }, Pair { x, values, scale: Scale::Fixed(1.0) })
}
