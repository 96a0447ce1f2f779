//! Periodic cubic grids, their Fourier modes and their slabs.

use super::fft::{frequency, transpose};
use super::math::{sum_of, wide};
use super::{Fft, Geometry, Map, Quantity, Spectrum};
use crate::Result;
use crate::error::ensure;
use rayon::prelude::*;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

/// Values at the nodes i·L/N of a periodic box.
#[derive(Clone, Debug, PartialEq)]
pub struct Cube {
    /// A row-major plane for each index along the first axis.
    pub planes: Vec<Vec<f32>>,
}

/// The modes of a [`Cube`] whose last index is not negative.
#[derive(Clone)]
pub struct CubeModes(Vec<Spectrum>);

/// How a cube is cut.
#[derive(Clone, Copy, Debug)]
pub struct Slabs {
    /// The axis that is averaged over: 0, 1 or 2.
    pub axis: usize,
    /// Each slab's depth in cells. Cells left over at the end are not used.
    pub cells: usize,
}

impl Slabs {
    /// The depth in cells that cuts a side into `count` slabs.
    ///
    /// # Errors
    /// If they would not be equal.
    pub fn depth_of(count: usize, side: usize) -> Result<usize> {
        ensure!(count > 0 && side.is_multiple_of(count), "{side} cells do not make {count} equal slabs"; "choose a number of slabs that divides the pixels");
        Ok(side / count)
    }
}

impl Cube {
    /// An empty grid.
    pub fn zeros(side: usize) -> Self {
        Self { planes: (0..side).into_par_iter().map(|_| vec![0.0; side * side]).collect() }
    }

    /// The nodes along a side.
    pub fn side(&self) -> usize {
        self.planes.len()
    }

    /// The sum over all nodes.
    pub fn total(&self) -> f64 {
        self.planes
            .par_iter()
            .map(|plane| wide!(sum_of(plane, |value| value)))
            .collect::<Vec<_>>()
            .iter()
            .sum()
    }

    /// Turns masses into ρ/ρ̄ − 1.
    #[must_use]
    pub fn into_overdensity(mut self) -> Self {
        let scale = ((self.side() as f64).powi(3) / self.total()) as f32;
        self.planes
            .par_iter_mut()
            .for_each(|plane| plane.iter_mut().for_each(|value| *value = *value * scale - 1.0));
        self
    }

    /// The mean through each slab, for a box of `box_size` Mpc/h. The other two axes keep their order.
    ///
    /// # Errors
    /// If there is no such axis or slab, or a value is not finite.
    pub fn slabs(&self, Slabs { axis, cells }: Slabs, box_size: f64) -> Result<Vec<Map>> {
        let side = self.side();
        ensure!(
            axis < 3 && (1..=side).contains(&cells),
            "a cube of {side} cells has no slabs of {cells} cells along axis {axis}"
        );
        let geometry = Geometry::new(side, side, box_size)?;
        let slab = |slab: usize| {
            let (mut sums, within) = (vec![0.0_f32; side * side], slab * cells..(slab + 1) * cells);
            let add = |sums: &mut [f32], values: &[f32]| {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value)
            };
            for (row, sums) in sums.chunks_exact_mut(side).enumerate() {
                match axis {
                    0 => within.clone().for_each(|x| add(sums, &self.planes[x][row * side..])),
                    1 => within.clone().for_each(|y| add(sums, &self.planes[row][y * side..])),
                    _ => sums
                        .iter_mut()
                        .zip(self.planes[row].chunks_exact(side))
                        .for_each(|(sum, line)| *sum = line[within.clone()].iter().sum()),
                }
            }
            Map::new(geometry, Quantity::Overdensity, sums.iter().map(|sum| sum / cells as f32).collect())
        };
        (0..side / cells).into_par_iter().map(slab).collect()
    }

    fn transform_planes(self) -> CubeModes {
        let fft = Fft::new([self.side(); 2]);
        CubeModes(self.planes.into_par_iter().map(|plane| fft.forward(&plane)).collect())
    }

    /// Σ f(x) e^(−ik·x).
    pub fn forward(self) -> CubeModes {
        let mut modes = self.transform_planes();
        modes.along_first_axis([true, false], |_, _| {});
        modes
    }

    /// The cube after `change(signed second and third index, modes along the first axis)` on each
    /// line of its modes. This saves a pass over memory on transforming there and back.
    #[must_use]
    pub fn filter(self, change: impl Fn([isize; 2], &mut [Complex32]) + Sync) -> Self {
        let mut modes = self.transform_planes();
        modes.along_first_axis([true, true], change);
        modes.restore_planes()
    }
}

impl CubeModes {
    /// Calls `change` on each line along the first axis, with a forward transform before and an
    /// inverse one after, as asked.
    fn along_first_axis(
        &mut self,
        [before, after]: [bool; 2],
        change: impl Fn([isize; 2], &mut [Complex32]) + Sync,
    ) {
        const BLOCK: usize = 32;
        let (side, mut planner) = (self.0.len(), FftPlanner::new());
        let (forward, inverse) = (planner.plan_fft_forward(side), planner.plan_fft_inverse(side));
        let mut sheets: Vec<Vec<&mut [Complex32]>> =
            (0..=side / 2).map(|_| Vec::with_capacity(side)).collect();
        for plane in &mut self.0 {
            sheets
                .iter_mut()
                .zip(plane.modes.chunks_exact_mut(side))
                .for_each(|(sheet, column)| sheet.push(column));
        }
        let scratch = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
        let buffers = || [BLOCK * side, BLOCK * side, scratch].map(|length| vec![Complex32::ZERO; length]);
        let scale = if after { 1.0 / side as f32 } else { 1.0 };
        sheets.into_par_iter().enumerate().for_each_init(
            buffers,
            |[strip, lines, scratch], (third, mut sheet)| {
                for first in (0..side).step_by(BLOCK) {
                    let count = BLOCK.min(side - first);
                    let lines = &mut lines[..count * side];
                    strip.chunks_exact_mut(BLOCK).zip(&sheet).for_each(|(strip, column)| {
                        strip[..count].copy_from_slice(&column[first..first + count])
                    });
                    transpose(strip, BLOCK, lines, side, [side, count]);
                    if before {
                        forward.process_with_scratch(lines, scratch);
                    }
                    lines.chunks_exact_mut(side).enumerate().for_each(|(line, modes)| {
                        change([frequency(first + line, side), third as isize], modes)
                    });
                    if after {
                        inverse.process_with_scratch(lines, scratch);
                    }
                    transpose(lines, side, strip, BLOCK, [count, side]);
                    for (strip, column) in strip.chunks_exact(BLOCK).zip(&mut sheet) {
                        column[first..first + count]
                            .iter_mut()
                            .zip(strip)
                            .for_each(|(mode, new)| *mode = new * scale);
                    }
                }
            },
        );
    }

    fn restore_planes(self) -> Cube {
        let fft = Fft::new([self.0.len(); 2]);
        Cube { planes: self.0.into_par_iter().map(|plane| fft.inverse(plane)).collect() }
    }

    /// The exact inverse of [`Cube::forward`].
    pub fn inverse(mut self) -> Cube {
        self.along_first_axis([false, true], |_, _| {});
        self.restore_planes()
    }

    /// Replaces each mode, given its three signed indices.
    #[must_use]
    pub fn map(mut self, new: impl Fn([isize; 3], Complex32) -> Complex32 + Sync) -> Self {
        let side = self.0.len();
        self.0
            .par_iter_mut()
            .enumerate()
            .for_each(|(x, plane)| plane.update(|y, z, mode| new([frequency(x, side), y, z], mode)));
        self
    }

    /// Each stored mode, with its three signed indices.
    pub fn iter(&self) -> impl Iterator<Item = ([isize; 3], Complex32)> + '_ {
        let side = self.0.len();
        let planes = self.0.iter().enumerate();
        planes.flat_map(move |(x, plane)| {
            plane.modes.iter().enumerate().map(move |(at, &mode)| {
                ([frequency(x, side), frequency(at % side, side), (at / side) as isize], mode)
            })
        })
    }
}
