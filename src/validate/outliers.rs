//! Finds a few maps that have blown up. However large they are, they raise a mean's noise as much
//! as the mean, so no statistic can fail for them.
//!
//! The logarithm of a map's highest pixel has about Gumbel's tail: it is x standard deviations
//! over its mean with chance e^(−πx/√6 − γ). That gives the chance of j maps as high as the jth highest.

use crate::stats::Units;
use ndarray::{Array1, ArrayView1};
use statrs::consts::EULER_MASCHERONI;
use statrs::function::factorial::ln_binomial;
use std::f64::consts::PI;

pub(super) const KEY: &str = "outliers";
/// The fewest reference units that give the tail's width.
pub(super) const MIN_UNITS: usize = 16;

/// The logarithm of the greatest height in each unit, and the map that has it.
fn highest(heights: ArrayView1<f32>, units: &Units) -> Vec<(f64, usize)> {
    let mut highest = vec![(f64::MIN, 0); units.count()];
    for (map, (&height, &unit)) in heights.iter().zip(units.of_each_map()).enumerate() {
        let level = f64::from(height.max(1e-30)).ln();
        if level > highest[unit].0 {
            highest[unit] = (level, map);
        }
    }
    highest
}

/// The candidates, highest first, that are over twice the reference's highest, if there is less
/// than this `chance` of such heights. A unit counts once.
pub(super) fn find(heights: [ArrayView1<f32>; 2], units: [&Units; 2], chance: f64) -> Vec<usize> {
    let mut ours = highest(heights[0], units[0]);
    ours.sort_by(|a, b| b.0.total_cmp(&a.0));
    let theirs: Array1<f64> = highest(heights[1], units[1]).iter().map(|(level, _)| *level).collect();
    let (mean, top) = (theirs.mean().unwrap_or(0.0), theirs.fold(f64::MIN, |top, level| level.max(top)));
    // Three standard errors wider than measured.
    let width = theirs.std(1.0) * (1.0 + 3.0 / (theirs.len() as f64).sqrt());
    let count = ours.len() as u64;
    ours.retain(|(level, _)| *level > top + 2_f64.ln());
    let is_rare = |(rank, (level, _)): (u64, &(f64, usize))| {
        let each = -PI / 6_f64.sqrt() * (level - mean) / width - EULER_MASCHERONI;
        // The chance is shared among the ranks as 1/(j(j + 1)).
        ln_binomial(count, rank) + rank as f64 * each + ((rank * (rank + 1)) as f64).ln() < chance.ln()
    };
    if (1..).zip(&ours).any(is_rare) { ours.iter().map(|&(_, map)| map).collect() } else { Vec::new() }
}
