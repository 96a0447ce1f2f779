//! Real two-dimensional Fourier transforms of any size. Rows go two at a time, as the real and
//! imaginary parts of one complex transform.

use super::math::wide;
use rayon::prelude::*;
use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{FftNum, FftPlanner};
use std::sync::Arc;

/// Lines transposed at a time: enough to use whole cache lines.
const BLOCK: usize = 16;
/// The fewest pixels worth handing to another thread.
const GRAIN: usize = 1 << 17;

/// The modes of a real map whose column index is not negative. The rest are their conjugates.
///
/// Modes are stored column by column. Columns past the stored ones are zero.
#[derive(Clone, Debug)]
pub struct Spectrum<T = f32> {
    shape: [usize; 2],
    /// Σ f(x) e^(−ik·x) at `column * rows + row`.
    pub modes: Vec<Complex<T>>,
}

impl<T: FftNum> Spectrum<T> {
    /// The first `columns` columns of an empty map's spectrum.
    pub fn zeros(shape: [usize; 2], columns: usize) -> Self {
        Self { shape, modes: vec![Complex::zero(); shape[0] * columns.min(shape[1] / 2 + 1)] }
    }

    /// A whole spectrum, from the signed row and column index of each mode.
    pub fn from_fn(shape: [usize; 2], mode: impl Fn(isize, isize) -> Complex<T>) -> Self {
        let mut spectrum = Self::zeros(shape, usize::MAX);
        spectrum.update(|row, col, _| mode(row, col));
        spectrum
    }

    /// The map's `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Where the mode with this signed row index is in [`Self::modes`].
    #[inline]
    pub fn index(&self, row: isize, col: usize) -> usize {
        col * self.shape[0] + if row < 0 { self.shape[0] - row.unsigned_abs() } else { row as usize }
    }

    /// The mode with any signed indices, in a whole spectrum.
    pub fn at(&self, row: isize, col: isize) -> Complex<T> {
        let [rows, cols] = self.shape.map(|side| side as isize);
        let stored = |row: isize, col: isize| {
            self.modes[(col.rem_euclid(cols) * rows + row.rem_euclid(rows)) as usize]
        };
        if 2 * col.rem_euclid(cols) > cols { stored(-row, -col).conj() } else { stored(row, col) }
    }

    /// The modes of the same field sampled on a grid that is no finer, less those that it cannot hold.
    #[must_use]
    pub fn on_grid(&self, shape: [usize; 2]) -> Self {
        let ([rows, cols], mut coarse) = (shape, Self::zeros(shape, usize::MAX));
        let scale = T::from_f64((rows * cols) as f64 / (self.shape[0] * self.shape[1]) as f64)
            .expect("a float holds any ratio");
        let copy = |(to, from): (&mut Complex<T>, &Complex<T>)| *to = from.scale(scale);
        for (to, from) in coarse
            .modes
            .chunks_exact_mut(rows)
            .zip(self.modes.chunks_exact(self.shape[0]))
            .take(cols.div_ceil(2))
        {
            let negative = (rows - 1) / 2;
            to[..=negative].iter_mut().zip(from).for_each(copy);
            to[rows - negative..].iter_mut().zip(&from[from.len() - negative..]).for_each(copy);
        }
        coarse
    }

    /// Replaces each mode, given its signed row and column index.
    #[inline(always)]
    pub fn update(&mut self, new: impl Fn(isize, isize, Complex<T>) -> Complex<T>) {
        let rows = self.shape[0];
        for (col, column) in self.modes.chunks_exact_mut(rows).enumerate() {
            for (row, mode) in column.iter_mut().enumerate() {
                *mode = new(frequency(row, rows), col as isize, *mode);
            }
        }
    }
}

/// The signed frequency at position `index` of a transform of length `side`.
#[inline(always)]
pub fn frequency(index: usize, side: usize) -> isize {
    if 2 * index > side { index as isize - side as isize } else { index as isize }
}

/// The least size of at least `needed` that transforms quickly.
pub(crate) fn fast_size(needed: usize) -> usize {
    [8, 12, 36, 40, 108]
        .map(|factor: usize| factor * needed.div_ceil(factor).next_power_of_two())
        .into_iter()
        .min()
        .unwrap_or(needed)
}

/// Plans for one map shape, shared between threads. Large maps use all threads.
#[derive(Clone)]
pub struct Fft<T: FftNum = f32> {
    shape: [usize; 2],
    row_forward: Arc<dyn rustfft::Fft<T>>,
    row_inverse: Arc<dyn rustfft::Fft<T>>,
    column_forward: Arc<dyn rustfft::Fft<T>>,
    column_inverse: Arc<dyn rustfft::Fft<T>>,
}

impl<T: FftNum> Fft<T> {
    /// Plans for maps of `[rows, cols]`.
    pub fn new(shape: [usize; 2]) -> Self {
        let mut planner = FftPlanner::new();
        Self {
            shape,
            row_forward: planner.plan_fft_forward(shape[1]),
            row_inverse: planner.plan_fft_inverse(shape[1]),
            column_forward: planner.plan_fft_forward(shape[0]),
            column_inverse: planner.plan_fft_inverse(shape[0]),
        }
    }

    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// All modes of a row-major map.
    pub fn forward(&self, values: &[T]) -> Spectrum<T> {
        self.forward_columns(values, usize::MAX)
    }

    /// Only the first `columns` columns of modes, at less cost.
    ///
    /// # Panics
    /// If the values do not fill the planned shape.
    pub fn forward_columns(&self, values: &[T], columns: usize) -> Spectrum<T> {
        let [rows, cols] = self.shape;
        assert_eq!(values.len(), rows * cols, "the map does not have the planned shape {:?}", self.shape);
        let columns = columns.min(cols / 2 + 1);
        let plan = &self.row_forward;
        let mut by_row = vec![Complex::zero(); rows * columns];
        let half = T::from_f64(0.5).expect("a float holds a half");
        by_row
            .par_chunks_mut(2 * columns)
            .zip(values.par_chunks(2 * cols))
            .with_min_len(GRAIN / (2 * cols))
            .for_each_init(
                || (vec![Complex::zero(); cols + 1], vec![Complex::zero(); plan.get_inplace_scratch_len()]),
                |(line, scratch), (kept, pair)| {
                    // An odd last row is paired with itself.
                    let (first, second) = (&pair[..cols], &pair[pair.len() - cols..]);
                    wide!(
                        line.iter_mut()
                            .zip(first.iter().zip(second))
                            .for_each(|(z, (&a, &b))| *z = Complex::new(a, b))
                    );
                    plan.process_with_scratch(&mut line[..cols], scratch);
                    line[cols] = line[0];
                    let (first, second) = kept.split_at_mut(columns);
                    let modes = || line[..columns].iter().zip(line[cols + 1 - columns..].iter().rev());
                    wide!({
                        first
                            .iter_mut()
                            .zip(modes())
                            .for_each(|(a, (z, w))| *a = Complex::new(z.re + w.re, z.im - w.im).scale(half));
                        second
                            .iter_mut()
                            .zip(modes())
                            .for_each(|(b, (z, w))| *b = Complex::new(z.im + w.im, w.re - z.re).scale(half));
                    });
                },
            );
        let mut spectrum = Spectrum::zeros(self.shape, columns);
        let plan = &self.column_forward;
        spectrum
            .modes
            .par_chunks_mut(BLOCK * rows)
            .enumerate()
            .with_min_len(GRAIN / (2 * BLOCK * rows))
            .for_each_init(
                || vec![Complex::zero(); plan.get_inplace_scratch_len()],
                |scratch, (block, out)| {
                    transpose(&by_row[block * BLOCK..], columns, out, rows, [rows, out.len() / rows]);
                    plan.process_with_scratch(out, scratch);
                },
            );
        spectrum
    }

    /// The map with these modes: the exact inverse of [`Self::forward`].
    ///
    /// Any part of the modes that no real map can have is dropped.
    ///
    /// # Panics
    /// If the spectrum is of another shape.
    pub fn inverse(&self, mut spectrum: Spectrum<T>) -> Vec<T> {
        let [rows, cols] = self.shape;
        assert_eq!(spectrum.shape, self.shape, "the spectrum does not have the planned shape");
        let columns = spectrum.modes.len() / rows;
        let plan = &self.column_inverse;
        spectrum.modes.par_chunks_mut(rows).with_min_len(GRAIN / (2 * rows)).for_each_init(
            || vec![Complex::zero(); plan.get_inplace_scratch_len()],
            |scratch, column| plan.process_with_scratch(column, scratch),
        );
        let scale = T::from_f64(1.0 / (rows * cols) as f64).expect("a float holds any ratio");
        let plan = &self.row_inverse;
        let mut values = vec![T::zero(); rows * cols];
        values.par_chunks_mut(BLOCK * cols).enumerate().with_min_len(GRAIN / (BLOCK * cols)).for_each_init(
            || {
                [BLOCK * columns, cols + 1, plan.get_inplace_scratch_len()]
                    .map(|length| vec![Complex::zero(); length])
            },
            |[lines, line, scratch], (block, out)| {
                transpose(
                    &spectrum.modes[block * BLOCK..],
                    rows,
                    lines,
                    columns,
                    [columns, out.len() / cols],
                );
                for (halves, pair) in lines.chunks_mut(2 * columns).zip(out.chunks_mut(2 * cols)) {
                    let (first, second) =
                        (&halves[..columns], &halves[(pair.len() / cols - 1) * columns..][..columns]);
                    let modes = || first.iter().zip(second);
                    wide!({
                        line[columns..].fill(Complex::zero());
                        line.iter_mut()
                            .zip(modes())
                            .for_each(|(z, (a, b))| *z = Complex::new(a.re - b.im, a.im + b.re));
                        line[cols + 1 - columns..]
                            .iter_mut()
                            .rev()
                            .zip(modes())
                            .for_each(|(z, (a, b))| *z = Complex::new(a.re + b.im, b.re - a.im));
                    });
                    for own_conjugate in
                        [0, cols / 2].into_iter().filter(|&col| col < columns && 2 * col % cols == 0)
                    {
                        line[own_conjugate] = Complex::new(first[own_conjugate].re, second[own_conjugate].re);
                    }
                    plan.process_with_scratch(&mut line[..cols], scratch);
                    let (first, second) = pair.split_at_mut(cols);
                    wide!({
                        first.iter_mut().zip(&*line).for_each(|(value, z)| *value = z.re * scale);
                        second.iter_mut().zip(&*line).for_each(|(value, z)| *value = z.im * scale);
                    });
                }
            },
        );
        values
    }
}

/// `to[j * to_stride + i] = from[i * from_stride + j]` for `i < long` and `j < short`.
///
/// Small tiles keep few cache lines open, since strides of a power of two all share one cache set.
#[inline]
pub(crate) fn transpose<T: Copy>(
    from: &[T],
    from_stride: usize,
    to: &mut [T],
    to_stride: usize,
    [long, short]: [usize; 2],
) {
    let (tiled_long, tiled_short) = (long / 8 * 8, short / 4 * 4);
    for i in (0..tiled_long).step_by(8) {
        for j in (0..tiled_short).step_by(4) {
            let tile: [&[T]; 8] = std::array::from_fn(|a| &from[(i + a) * from_stride + j..][..4]);
            for b in 0..4 {
                to[(j + b) * to_stride + i..][..8].copy_from_slice(&tile.map(|line| line[b]));
            }
        }
    }
    for j in 0..short {
        for i in if j < tiled_short { tiled_long } else { 0 }..long {
            to[j * to_stride + i] = from[i * from_stride + j];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, seed::white_noise};
    use std::f64::consts::TAU;

    #[test]
    fn transforms_equal_a_direct_sum_and_invert_at_every_small_shape() {
        for (rows, cols) in (4..20).flat_map(|rows| [4, 5, 9, 16, 35].map(|cols| (rows, cols))) {
            let values: Vec<f64> =
                white_noise(&mut Seed(1).stream("", rows), rows * cols).into_iter().map(f64::from).collect();
            let fft = Fft::new([rows, cols]);
            let direct = Spectrum::from_fn([rows, cols], |a, b| {
                let turns = |at: usize| {
                    (at / cols) as f64 * a as f64 / rows as f64 + (at % cols) as f64 * b as f64 / cols as f64
                };
                values
                    .iter()
                    .enumerate()
                    .map(|(at, &value)| Complex::from_polar(value, -TAU * turns(at)))
                    .sum()
            });
            for columns in [2, usize::MAX] {
                for (fast, slow) in fft.forward_columns(&values, columns).modes.iter().zip(&direct.modes) {
                    assert!((fast - slow).norm() < 1e-11, "{rows}×{cols}: {fast} against {slow}");
                }
            }
            for (back, value) in fft.inverse(direct).iter().zip(&values) {
                assert!((back - value).abs() < 1e-12, "{rows}×{cols}: {back} against {value}");
            }
        }
    }
}
