//! Peak counts: the number of pixels higher than all eight neighbours, in each bin of height
//! (Bhambra et al. 2024, §3.4.2). Edges are periodic.

use super::histogram::Counter;
use super::{Estimator, Histogram, Panel, Scoring, Series};
use crate::Result;
use crate::field::math::wide;
use crate::field::{Map, Spectrum};

/// Counts peaks.
pub struct PeakCounts(Counter, Series);

impl PeakCounts {
    /// # Errors
    /// If the edges do not rise.
    pub fn new(bins: &Histogram) -> Result<Self> {
        let series = Series::new(
            "peak_counts",
            "Peak counts",
            ("height", "peak height"),
            bins.centres.clone(),
            Panel::Linear,
            Scoring::Relative,
        );
        Ok(Self(Counter::new(bins)?, Series { unit: "peaks a map", ..series }))
    }
}

impl Estimator for PeakCounts {
    fn series(&self) -> Vec<Series> {
        vec![self.1.clone()]
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        self.0.count(&heights(map))
    }
}

/// Calls `visit(row's values, the highest neighbour of each)` for each row of a periodic map.
#[inline(always)]
pub fn highest_neighbours(values: &[f32], [rows, cols]: [usize; 2], mut visit: impl FnMut(&[f32], &[f32])) {
    let higher = |a: f32, b: f32| if a > b { a } else { b };
    let line = |row: usize| &values[row % rows * cols..][..cols];
    let (mut columns, mut highest) = (vec![0.0; cols + 2], vec![0.0; cols]);
    for row in 0..rows {
        let (above, here, below) = (line(row + rows - 1), line(row), line(row + 1));
        for (((column, highest), (&above, &below)), &here) in
            columns[1..].iter_mut().zip(&mut highest).zip(above.iter().zip(below)).zip(here)
        {
            *highest = higher(above, below);
            *column = higher(*highest, here);
        }
        (columns[0], columns[cols + 1]) = (columns[cols], columns[1]);
        for ((highest, &left), &right) in highest.iter_mut().zip(&columns).zip(&columns[2..]) {
            *highest = higher(*highest, higher(left, right));
        }
        visit(here, &highest);
    }
}

/// The height of each peak.
pub(super) fn heights(map: &Map) -> Vec<f32> {
    // No two peaks touch, so at most a quarter of the pixels are peaks.
    let (mut heights, mut found) = (vec![0.0; map.values().len() / 4 + 1], 0);
    wide!(highest_neighbours(
        map.values(),
        map.geometry().shape(),
        #[inline(always)]
        |here, highest| {
            for (&value, &highest) in here.iter().zip(highest) {
                heights[found] = value;
                found += usize::from(value > highest);
            }
        }
    ));
    heights.truncate(found);
    heights
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array2;

    #[test]
    fn peaks_see_across_the_edge_and_a_plateau_is_none() {
        let mut values = Array2::zeros((6, 7));
        (values[[0, 0]], values[[5, 6]]) = (2.0, 3.0);
        (values[[2, 3]], values[[3, 3]]) = (1.0, 1.0);
        assert_eq!(heights(&Map::overdensity(&values, 1.0).unwrap()), [3.0]);
    }
}
