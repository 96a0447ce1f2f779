//! Assigning particles to a cubic grid.

use super::math::wide;
use super::spline::{locate, weights, wrapped};
use super::{Cube, Spline};
use rayon::prelude::*;
use std::ops::Range;

/// A position in cells, brought into [0, side).
#[inline(always)]
pub fn wrap(x: f32, side: f32) -> f32 {
    if (0.0..side).contains(&x) {
        return x;
    }
    // A tiny negative value rounds up to the side itself.
    Some(x.rem_euclid(side)).filter(|&x| x < side).unwrap_or(0.0)
}

/// A grid of cells over the box, and where each one's particles are once they are sorted by cell.
pub struct Cells {
    /// The cells along each axis. The last axis varies fastest.
    pub shape: [usize; 3],
    /// Where each cell's particles start, and then where the last cell's end.
    pub starts: Vec<u32>,
    scale: [f32; 3],
}

impl Cells {
    /// Bins positions that lie in [0, side)³. Also gives their indices in sorted order; particles of
    /// one cell keep their order.
    ///
    /// # Panics
    /// If there are 2³² positions or cells, or more.
    pub fn sort(positions: &[[f32; 3]], side: usize, shape: [usize; 3]) -> (Self, Vec<u32>) {
        let count: usize = shape.iter().product();
        assert!(
            u32::try_from(positions.len().max(count)).is_ok(),
            "{} particles in {count} cells are too many",
            positions.len()
        );
        let mut cells =
            Self { shape, starts: vec![0; count + 2], scale: shape.map(|cells| cells as f32 / side as f32) };
        let key = |position: &[f32; 3]| {
            (0..3).fold(0, |key, axis| key * shape[axis] + cells.along(axis, position[axis])) as u32
        };
        let keys: Vec<u32> = positions.par_iter().with_min_len(1 << 14).map(key).collect();
        keys.iter().for_each(|&key| cells.starts[key as usize + 2] += 1);
        cells.starts.iter_mut().fold(0, |before, start| {
            *start += before;
            *start
        });
        let mut order = vec![0; keys.len()];
        for (index, key) in (0..).zip(keys) {
            let next = &mut cells.starts[key as usize + 1];
            order[*next as usize] = index;
            *next += 1;
        }
        cells.starts.pop();
        (cells, order)
    }

    /// The cell along an axis that holds a coordinate.
    #[inline(always)]
    pub fn along(&self, axis: usize, x: f32) -> usize {
        ((x * self.scale[axis]) as u32 as usize).min(self.shape[axis] - 1)
    }

    /// The sorted particles of the cells with first index `x`.
    pub fn sheet(&self, x: usize) -> Range<usize> {
        let cells = self.shape[1] * self.shape[2];
        self.starts[x * cells] as usize..self.starts[(x + 1) * cells] as usize
    }
}

/// The values with the given indices.
pub fn reordered<T: Copy + Send + Sync>(values: &[T], order: &[u32]) -> Vec<T> {
    order.par_iter().with_min_len(1 << 14).map(|&index| values[index as usize]).collect()
}

/// The particles' masses.
#[derive(Clone, Copy)]
pub enum Masses<'a> {
    /// One for all.
    Equal(f32),
    /// One for each.
    Each(&'a [f32]),
}

impl Cube {
    /// Adds particles at finite positions, which are in cells and may lie outside the box.
    pub fn paint(&mut self, spline: Spline, mut positions: Vec<[f32; 3]>, masses: Masses) {
        let side = self.side();
        positions
            .par_iter_mut()
            .with_min_len(1 << 14)
            .for_each(|position| *position = position.map(|x| wrap(x, side as f32)));
        let (cells, order) = Cells::sort(&positions, side, [side.div_ceil(2), side.div_ceil(16), 1]);
        let positions = reordered(&positions, &order);
        match masses {
            Masses::Each(masses) => {
                self.paint_sorted(spline, &cells, &positions, Masses::Each(&reordered(masses, &order)))
            }
            equal => self.paint_sorted(spline, &cells, &positions, equal),
        }
    }

    /// Adds particles that are sorted by cell. Each node receives them in that order, so the sums do
    /// not depend on the threads.
    pub fn paint_sorted(&mut self, spline: Spline, cells: &Cells, positions: &[[f32; 3]], masses: Masses) {
        let side = self.side();
        let each = side.div_ceil(2 * rayon::current_num_threads());
        self.planes.par_chunks_mut(each).enumerate().for_each(|(task, planes)| {
            // No spline reaches further than two cells.
            let near = (task * each + 2 * side - 2..task * each + 2 * side + planes.len() + 1)
                .map(|plane| (plane % side) as f32);
            let mut sheets: Vec<usize> =
                near.flat_map(|x| cells.along(0, x)..=cells.along(0, x + 1.0)).collect();
            sheets.sort_unstable();
            sheets.dedup();
            let mut own = Planes { planes, first: task * each, side };
            for range in sheets.into_iter().map(|sheet| cells.sheet(sheet)) {
                match spline {
                    Spline::Ngp => wide!(own.add::<1>(positions, masses, range)),
                    Spline::Cic => wide!(own.add::<2>(positions, masses, range)),
                    Spline::Tsc => wide!(own.add::<3>(positions, masses, range)),
                    Spline::Pcs => wide!(own.add::<4>(positions, masses, range)),
                }
            }
        });
    }
}

/// The planes that one thread owns.
struct Planes<'a> {
    planes: &'a mut [Vec<f32>],
    first: usize,
    side: usize,
}

impl Planes<'_> {
    #[inline(always)]
    fn add<const N: usize>(&mut self, positions: &[[f32; 3]], masses: Masses, range: Range<usize>) {
        let side = self.side;
        for (index, position) in range.clone().zip(&positions[range]) {
            let mass = match masses {
                Masses::Equal(mass) => mass,
                Masses::Each(masses) => masses[index],
            };
            let [(x, s), (y, t), (z, u)] =
                [locate::<N>(position[0]), locate::<N>(position[1]), locate::<N>(position[2])];
            let (rows, cols, across, along) =
                (wrapped::<N>(y, side), wrapped::<N>(z, side), weights::<N>(t), weights::<N>(u));
            for (x, share) in wrapped::<N>(x, side).into_iter().zip(weights::<N>(s)) {
                let Some(plane) = self.planes.get_mut(x.wrapping_sub(self.first)) else { continue };
                for (row, across) in rows.into_iter().zip(across) {
                    let mass = mass * share * across;
                    if cols[0] + N <= side {
                        let nodes: &mut [f32; N] =
                            plane[row * side + cols[0]..].first_chunk_mut().expect("the row holds them");
                        *nodes = std::array::from_fn(|node| nodes[node] + mass * along[node]);
                    } else {
                        cols.into_iter()
                            .zip(along)
                            .for_each(|(col, along)| plane[row * side + col] += mass * along);
                    }
                }
            }
        }
    }
}
