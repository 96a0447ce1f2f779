//! The Minkowski functionals of the pixels at or above each threshold (Schmalzing & Górski 1998):
//! V₀ is their share of the area, V₁ a quarter of their perimeter, and V₂ their Euler
//! characteristic, both per unit area.
//!
//! They are counted in cells of 2×2 pixels. The perimeter is π/4 of the pixel sides that it crosses
//! (Crofton), and V₂ is the mean of the counts with and without diagonal contact.

use super::{Estimator, Histogram, Panel, Scoring, Series};
use crate::Result;
use crate::field::math::wide;
use crate::field::{Footprint, Geometry, Map, Spectrum};
use std::f64::consts::PI;

/// Cells counted at a time. Each of 64 lanes must count fewer than 256.
const BLOCK: usize = 64 * 64;

/// Measures V₀, V₁ and V₂.
pub struct Minkowski {
    geometry: Geometry,
    thresholds: Histogram,
    /// 255 for each cell that counts and otherwise 0, in rows of `cols + 1`, filling whole blocks.
    whole: Vec<u8>,
    cells: usize,
}

impl Minkowski {
    /// At the edges of a histogram.
    ///
    /// # Errors
    /// If the edges do not rise.
    pub fn new(geometry: Geometry, footprint: &Footprint, thresholds: &Histogram) -> Result<Self> {
        thresholds.check()?;
        let [rows, cols] = geometry.shape();
        let depths = footprint.depths([rows, cols]);
        let is_whole = |row: usize, col: usize| match &depths {
            None => row < rows && col < cols,
            Some(depths) => {
                row + 1 < rows
                    && col + 1 < cols
                    && [0, 1, cols, cols + 1].iter().all(|step| depths[row * cols + col + step] > 0)
            }
        };
        let whole: Vec<u8> = (0..(rows * (cols + 1)).next_multiple_of(BLOCK))
            .map(|at| 255 * u8::from(is_whole(at / (cols + 1), at % (cols + 1))))
            .collect();
        let cells = whole.iter().filter(|&&cell| cell > 0).count();
        Ok(Self { geometry, thresholds: thresholds.clone(), whole, cells })
    }

    /// How many thresholds each pixel reaches, with the first row and column repeated last.
    #[inline(always)]
    fn levels(&self, values: &[f32]) -> Vec<u8> {
        let [rows, cols] = self.geometry.shape();
        let (mut levels, mut counts) = (vec![0; self.whole.len() + cols + 2], vec![0_i32; cols]);
        for (line, row) in levels.chunks_exact_mut(cols + 1).zip(values.chunks_exact(cols)) {
            counts.fill(0);
            for edges in self.thresholds.edges.chunks(5) {
                let edges: [f32; 5] =
                    std::array::from_fn(|at| edges.get(at).copied().unwrap_or(f32::INFINITY));
                for (count, &value) in counts.iter_mut().zip(row) {
                    *count += edges.iter().map(|&edge| i32::from(value >= edge)).sum::<i32>();
                }
            }
            line.iter_mut().zip(&counts).for_each(|(level, &count)| *level = count as u8);
            line[cols] = line[0];
        }
        levels.copy_within(..=cols, rows * (cols + 1));
        levels
    }

    /// For each threshold, the cells in which it is reached by: one corner; all corners; any
    /// corner; each diagonal; a whole diagonal; and either of those last two.
    #[inline(always)]
    fn tally(&self, levels: &[u8]) -> Vec<[u32; 6]> {
        let below = self.geometry.shape()[1] + 1;
        let mut totals = vec![[0; 6]; self.thresholds.edges.len()];
        let mut kinds = [[0_u8; BLOCK]; 6];
        for (block, whole) in self.whole.as_chunks::<BLOCK>().0.iter().enumerate() {
            let [p, q, r, s] = [0, 1, below, below + 1].map(|step| &levels[block * BLOCK + step..][..BLOCK]);
            for at in 0..BLOCK {
                let (low, high) =
                    ([p[at].min(s[at]), q[at].min(r[at])], [p[at].max(s[at]), q[at].max(r[at])]);
                let (each, one) = (high[0].min(high[1]), low[0].max(low[1]));
                let cell = [p[at], low[0].min(low[1]), high[0].max(high[1]), each, one, each.max(one)];
                for (kind, level) in kinds.iter_mut().zip(cell) {
                    kind[at] = level & whole[at];
                }
            }
            for (threshold, totals) in totals.iter_mut().enumerate() {
                for (total, kind) in totals.iter_mut().zip(&kinds) {
                    *total += count_above(kind, threshold as u8);
                }
            }
        }
        totals
    }
}

#[inline(always)]
fn count_above(levels: &[u8; BLOCK], threshold: u8) -> u32 {
    let mut lanes = [0_u8; 64];
    for chunk in levels.as_chunks::<64>().0 {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &level)| *lane += u8::from(level > threshold));
    }
    lanes.iter().map(|&lane| u32::from(lane)).sum()
}

impl Estimator for Minkowski {
    fn series(&self) -> Vec<Series> {
        let x: Vec<f64> = self.thresholds.edges.iter().map(|&edge| self.thresholds.shown(edge)).collect();
        let axis =
            ("threshold", if self.thresholds.logarithmic { "threshold in ln(1+δ)" } else { "threshold" });
        let units = if self.geometry.is_angular() {
            ["", "per radian", "per sr"]
        } else {
            ["", "h/Mpc", "(h/Mpc)²"]
        };
        let series = |order: usize| Series {
            unit: units[order],
            empty: (0..x.len()).filter(|_| self.cells == 0).collect(),
            ..Series::new(
                format!("minkowski_{order}"),
                format!("Minkowski V{order}"),
                axis,
                x.clone(),
                Panel::Linear,
                if order == 2 { Scoring::Amplitude } else { Scoring::Relative },
            )
        };
        (0..3).map(series).collect()
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        let (totals, pixel) = (wide!(self.tally(&self.levels(map.values()))), self.geometry.pixel());
        let functionals = totals.iter().map(|totals| {
            let [corner, all, any, each, one, either] =
                totals.map(|total| f64::from(total) / self.cells.max(1) as f64);
            // A mixed cell crosses two sides, or four if it is chequered, and shares each with another.
            [
                corner,
                PI / 16.0 * (any - all + either - each) / pixel,
                (any + all - each - one) / (4.0 * pixel * pixel),
            ]
        });
        (0..3).flat_map(|order| functionals.clone().map(move |values| values[order])).collect()
    }
}
