//! Loops that the CPU operations share. Work is cut by shape alone, so sums do not depend on the threads.

use crate::field::math::wide;
use rayon::prelude::*;

/// Fills rows of `width` values in parallel, by `work(first value's place, some rows, sums)`. Gives
/// the total of the `sums` values that each call adds to.
pub(super) fn by_rows(
    output: &mut [f32],
    width: usize,
    sums: usize,
    work: impl Fn(usize, &mut [f32], &mut [f32]) + Sync,
) -> Vec<f32> {
    let piece = ((1 << 15) / width).max(32) * width;
    let parts = output.par_chunks_mut(piece).enumerate().map(|(index, rows)| {
        let mut sums = vec![0.0; sums];
        work(index * piece, rows, &mut sums);
        sums
    });
    total(parts.collect())
}

/// The sum of lists of one length.
pub(super) fn total(parts: Vec<Vec<f32>>) -> Vec<f32> {
    let sum = parts.into_iter().reduce(|mut sum, part| {
        wide!(sum.iter_mut().zip(&part).for_each(|(sum, value)| *sum += value));
        sum
    });
    sum.unwrap_or_default()
}

/// The sum of rows of one length.
pub(super) fn add_rows<'a>(rows: impl Iterator<Item = &'a [f32]>, length: usize) -> Vec<f32> {
    let mut sum = vec![0.0; length];
    wide!(for row in rows {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    });
    sum
}

/// Values, and the strides of rows and of columns.
type Matrix<'a> = (&'a [f32], [usize; 2]);

/// `out += left · right`, for an m×k `left` and a k×n `right`.
pub(super) fn add_product(out: &mut [f32], left: Matrix, right: Matrix, [m, k, n]: [usize; 3]) {
    let fits = |(values, [row, col]): Matrix, rows: usize, cols: usize| {
        values.len() > (rows - 1) * row + (cols - 1) * col
    };
    assert!(out.len() >= m * n && fits(left, m, k) && fits(right, k, n));
    let [[left_row, left_col], [right_row, right_col]] =
        [left.1, right.1].map(|strides| strides.map(|stride| stride as isize));
    // SAFETY: the assertion keeps every element of the three matrices inside its slice, and only `out` is written.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            out.as_mut_ptr(),
            1,
            n as isize,
            true,
            left.0.as_ptr(),
            left_col,
            left_row,
            right.0.as_ptr(),
            right_col,
            right_row,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
