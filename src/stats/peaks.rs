//! Counts of peaks and of minima: the pixels higher, or lower, than all eight neighbours, in each
//! bin of value (Bhambra et al. 2024, §3.4.2). A pixel that lacks a neighbour is neither.

use super::histogram::Counter;
use super::{Estimator, Histogram, Panel, Scoring, Series};
use crate::Result;
use crate::field::math::wide;
use crate::field::{Footprint, Geometry, Map, Spectrum};

/// A kind of extremum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extremum {
    /// Higher than its neighbours.
    Peak,
    /// Lower than its neighbours.
    Minimum,
}

/// Counts peaks or minima.
pub struct PeakCounts {
    kind: Extremum,
    depths: Option<Vec<u8>>,
    counter: Counter,
    series: Series,
}

impl PeakCounts {
    /// # Errors
    /// If the edges do not rise.
    pub fn new(kind: Extremum, geometry: Geometry, footprint: &Footprint, bins: &Histogram) -> Result<Self> {
        let (key, title, label, unit) = match kind {
            Extremum::Peak => ("peak_counts", "Peak counts", "peak height", "peaks a map"),
            Extremum::Minimum => ("minima_counts", "Minima counts", "value at the minimum", "minima a map"),
        };
        let series = Series::new(
            key,
            title,
            ("height", label),
            bins.centres.clone(),
            Panel::Linear,
            Scoring::Relative,
        );
        Ok(Self {
            kind,
            depths: footprint.depths(geometry.shape()),
            counter: Counter::new(bins)?,
            series: Series { unit, ..series },
        })
    }
}

impl Estimator for PeakCounts {
    fn series(&self) -> Vec<Series> {
        vec![self.series.clone()]
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        self.counter.count(&self.kind.values(map, self.depths.as_deref()))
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

impl Extremum {
    /// The value at each one, given the map's [`Footprint::depths`].
    pub(super) fn values(self, map: &Map, depths: Option<&[u8]>) -> Vec<f32> {
        let negated = |values: &[f32]| values.iter().map(|value| -value).collect::<Vec<f32>>();
        match self {
            Self::Peak => heights(map.values(), map.geometry().shape(), depths),
            Self::Minimum => negated(&heights(&negated(map.values()), map.geometry().shape(), depths)),
        }
    }
}

fn heights(values: &[f32], shape @ [_, cols]: [usize; 2], depths: Option<&[u8]>) -> Vec<f32> {
    let (mut heights, mut flags, mut start) = (Vec::new(), vec![0_u8; cols.next_multiple_of(8)], 0);
    wide!(highest_neighbours(
        values,
        shape,
        #[inline(always)]
        |here, highest| {
            flags
                .iter_mut()
                .zip(here.iter().zip(highest))
                .for_each(|(flag, (value, highest))| *flag = u8::from(value > highest));
            if let Some(depths) = depths {
                flags
                    .iter_mut()
                    .zip(&depths[start..start + cols])
                    .for_each(|(flag, &depth)| *flag &= u8::from(depth > 1));
            }
            start += cols;
            for (first, flags) in (0..).step_by(64).zip(flags.chunks(64)) {
                // The product gathers the low bits of eight bytes in the top one.
                let gather =
                    |&bytes: &[u8; 8]| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                let mut bits =
                    flags.as_chunks().0.iter().rev().fold(0, |bits, bytes| bits << 8 | gather(bytes));
                while bits != 0 {
                    heights.push(here[first + bits.trailing_zeros() as usize]);
                    bits &= bits - 1;
                }
            }
        }
    ));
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
        let map = Map::overdensity(&values, 1.0).unwrap();
        assert_eq!(Extremum::Peak.values(&map, None), [3.0]);
        assert_eq!(Extremum::Peak.values(&map, Footprint::Bounded.depths([6, 7]).as_deref()), [0.0; 0]);
        assert_eq!(Extremum::Minimum.values(&Map::overdensity(&-values, 1.0).unwrap(), None), [-3.0]);
    }
}
