//! Counting values into bins with any edges.

use crate::Result;
use crate::error::ensure;
use crate::field::math::{log_density, wide};
use serde::{Deserialize, Serialize};

/// Bins of a map's values. A bin holds its lower edge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// The edges, in the map's own values, rising.
    pub edges: Vec<f32>,
    /// Whether there is a bin below the first edge and one above the last.
    pub open_ended: bool,
    /// A typical value in each bin.
    pub centres: Vec<f64>,
    /// Whether the centres are ln(1+δ).
    pub logarithmic: bool,
}

impl Histogram {
    pub(super) fn check(&self) -> Result<()> {
        let edges = &self.edges;
        ensure!(
            (1..=255).contains(&edges.len())
                && edges.is_sorted()
                && edges.iter().all(|edge| edge.is_finite())
                && self.centres.len() == if self.open_ended { edges.len() + 1 } else { edges.len() - 1 },
            "a histogram needs 1 to 255 rising edges, and a centre for each bin"
        );
        Ok(())
    }

    /// Where a value lies on the axis of the centres.
    pub fn shown(&self, value: f32) -> f64 {
        if self.logarithmic { log_density(value) } else { value }.into()
    }

    /// 64 equal bins over a range, which is of ln(1+δ) if `logarithmic`.
    pub fn uniform([low, high]: [f64; 2], logarithmic: bool) -> Self {
        let at = |bin: f64| low + (high - low) * bin / 64.0;
        let edges = (0..=64)
            .map(|bin| at(f64::from(bin)))
            .map(|x| if logarithmic { x.exp_m1() } else { x } as f32)
            .collect();
        Self {
            edges,
            open_ended: false,
            centres: (0..64).map(|bin| at(f64::from(bin) + 0.5)).collect(),
            logarithmic,
        }
    }

    /// Open-ended bins that split a sorted sample at the rising `fractions`. Tied edges merge.
    pub fn quantiles(sorted: &[f32], fractions: impl Iterator<Item = f64>, logarithmic: bool) -> Self {
        let sorted = if sorted.is_empty() { &[0.0] } else { sorted };
        let mut edges: Vec<f32> = fractions.map(|fraction| quantile(sorted, fraction)).collect();
        edges.dedup();
        let starts: Vec<usize> = [0]
            .into_iter()
            .chain(edges.iter().map(|edge| sorted.partition_point(|value| value < edge)))
            .chain([sorted.len()])
            .collect();
        let medians = starts.windows(2).map(|bin| sorted[(bin[0] + bin[1]) / 2]);
        let bins = Self { edges, open_ended: true, centres: Vec::new(), logarithmic };
        Self { centres: medians.map(|median| bins.shown(median)).collect(), ..bins }
    }
}

/// The value that this fraction of a sorted sample is below.
pub(super) fn quantile(sorted: &[f32], fraction: f64) -> f32 {
    sorted.get((fraction * sorted.len() as f64) as usize).or(sorted.last()).copied().unwrap_or(0.0)
}

/// Counts without a search: equal cells, far finer than the bins, point to the first bin that can
/// hold a value.
pub(super) struct Counter {
    /// The edges, then infinity.
    edges: Vec<f32>,
    cells_per_unit: f32,
    first_bin: Box<[u8; Self::CELLS]>,
    open_ended: bool,
}

impl Counter {
    const CELLS: usize = 1 << 14;

    pub(super) fn new(bins: &Histogram) -> Result<Self> {
        bins.check()?;
        let edges = &bins.edges;
        let cells_per_unit = (Self::CELLS - 4) as f32 / (edges[edges.len() - 1] - edges[0]).max(1e-20);
        let mut counter = Self {
            edges: [edges, &[f32::INFINITY][..]].concat(),
            cells_per_unit,
            first_bin: Box::new([0; Self::CELLS]),
            open_ended: bins.open_ended,
        };
        let cells: Vec<usize> = edges.iter().map(|&edge| usize::from(counter.cell(edge))).collect();
        counter
            .first_bin
            .iter_mut()
            .enumerate()
            .for_each(|(cell, bin)| *bin = cells.partition_point(|&edge| edge < cell) as u8);
        Ok(counter)
    }

    /// It never falls as the value rises, whatever the rounding, which makes the counts exact.
    #[inline(always)]
    fn cell(&self, value: f32) -> u16 {
        let place =
            ((value - self.edges[0]) * self.cells_per_unit + 2.0).clamp(0.0, (Self::CELLS - 1) as f32);
        // Adding 2²³ leaves the nearest whole number in the low bits.
        (place + 8_388_608.0).to_bits() as u16
    }

    pub(super) fn count(&self, values: &[f32]) -> Vec<f64> {
        let edges: [f32; 256] =
            std::array::from_fn(|bin| self.edges.get(bin).copied().unwrap_or(f32::INFINITY));
        // Neighbouring pixels often share a bin. Four tallies keep them from waiting on each other.
        let mut tallies = [[0_u32; 256]; 4];
        let mut cells = [0; 256];
        wide!(for run in values.chunks(256) {
            cells.iter_mut().zip(run).for_each(|(cell, &value)| *cell = self.cell(value));
            for (at, (&cell, &value)) in cells.iter().zip(run).enumerate() {
                let mut bin = self.first_bin[usize::from(cell) % Self::CELLS];
                while value >= edges[usize::from(bin)] {
                    bin += 1;
                }
                tallies[at % 4][usize::from(bin)] += 1;
            }
        });
        let closed = usize::from(!self.open_ended);
        (closed..self.edges.len() - closed)
            .map(|bin| tallies.iter().map(|tally| f64::from(tally[bin])).sum())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, seed::white_noise};

    #[test]
    fn counts_equal_a_search_even_for_values_on_crowded_edges() {
        let mut values: Vec<f32> =
            white_noise(&mut Seed(3).stream("", 0), 5000).iter().map(|x| (4.0 * x).exp()).collect();
        values.sort_by(f32::total_cmp);
        let bins = Histogram::quantiles(&values, (1..100).map(|i| f64::from(i) / 100.0), false);
        let mut searched = vec![0.0; 100];
        values.iter().for_each(|value| searched[bins.edges.partition_point(|edge| edge <= value)] += 1.0);
        assert_eq!(Counter::new(&bins).unwrap().count(&values), searched);
    }
}
