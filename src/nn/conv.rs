//! Periodic convolution of a `[rows, cols, channels]` tensor.
//!
//! With channels last, the patch that a kernel's row sees is contiguous, and patches of neighbouring
//! pixels overlap in memory. So each kernel row is one matrix product, with nothing unrolled.

use super::operation::{Inputs, Operation};
use crate::field::math::wide;
use rayon::prelude::*;
use std::borrow::Cow;

/// Pixels in one piece of work. It is fixed, so that sums do not depend on the threads.
const PIECE: usize = 2048;

/// Takes the map, weights `[side · side · inputs, outputs]` and a bias `[1, outputs]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Convolution {
    /// The input's rows, columns and channels.
    pub shape: [usize; 3],
    /// The kernel's side, which is odd.
    pub side: usize,
    pub outputs: usize,
}

impl Convolution {
    fn rows_per_piece(&self) -> usize {
        PIECE.div_ceil(self.shape[1])
    }

    /// Rows `first..first + count`, with a periodic border as wide as the kernel needs.
    fn padded<'a>(&self, input: &'a [f32], first: usize, count: usize) -> Cow<'a, [f32]> {
        let ([rows, cols, channels], border) = (self.shape, self.side / 2);
        let line = cols * channels;
        if border == 0 {
            return Cow::Borrowed(&input[first * line..(first + count) * line]);
        }
        let mut padded = Vec::with_capacity((count + 2 * border) * (line + 2 * border * channels));
        for row in first..first + count + 2 * border {
            let row = &input[(row + rows - border) % rows * line..][..line];
            for part in [&row[line - border * channels..], row, &row[..border * channels]] {
                padded.extend_from_slice(part);
            }
        }
        Cow::Owned(padded)
    }

    /// The weights that take the output's gradient to the input's: flipped, with the channels swapped.
    fn reversed(&self, weights: &[f32]) -> Vec<f32> {
        let (inputs, outputs) = (self.shape[2], self.outputs);
        let taps = weights.chunks_exact(inputs * outputs).rev();
        taps.flat_map(|tap| {
            (0..outputs).flat_map(move |output| tap[output..].iter().step_by(outputs).copied())
        })
        .collect()
    }

    fn weight_gradient(&self, input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let ([_, cols, channels], side, outputs) = (self.shape, self.side, self.outputs);
        let (wide_cols, patch) = (cols + side - 1, side * channels);
        let pieces = gradient.par_chunks(self.rows_per_piece() * cols * outputs).enumerate().map(
            |(piece, gradient)| {
                let count = gradient.len() / (cols * outputs);
                let padded = self.padded(input, piece * self.rows_per_piece(), count);
                // Zeros in the border's place let one product run through all the piece's rows.
                let mut spread = vec![0.0; count * wide_cols * outputs];
                for (spread, row) in
                    spread.chunks_exact_mut(wide_cols * outputs).zip(gradient.chunks_exact(cols * outputs))
                {
                    spread[..row.len()].copy_from_slice(row);
                }
                let mut sum = vec![0.0; side * patch * outputs];
                for (tap_row, sum) in sum.chunks_exact_mut(patch * outputs).enumerate() {
                    add_product(
                        sum,
                        &padded[tap_row * wide_cols * channels..],
                        [1, channels],
                        &spread,
                        [patch, count * wide_cols + 1 - side, outputs],
                    );
                }
                sum
            },
        );
        add_rows(pieces.collect::<Vec<_>>().iter().map(Vec::as_slice), side * patch * outputs)
    }
}

impl Operation for Convolution {
    fn shape(&self) -> Vec<usize> {
        vec![self.shape[0], self.shape[1], self.outputs]
    }

    fn forward(&self, [input, weights, bias]: Inputs) -> Vec<f32> {
        let ([rows, cols, channels], side, outputs) = (self.shape, self.side, self.outputs);
        let (wide_cols, patch) = (cols + side - 1, side * channels);
        let mut output = vec![0.0; rows * cols * outputs];
        output.par_chunks_mut(self.rows_per_piece() * cols * outputs).enumerate().for_each(
            |(piece, output)| {
                let count = output.len() / (cols * outputs);
                let padded = self.padded(input, piece * self.rows_per_piece(), count);
                let mut sums = bias.repeat(count * wide_cols);
                for (tap_row, weights) in weights.chunks_exact(patch * outputs).enumerate() {
                    add_product(
                        &mut sums,
                        &padded[tap_row * wide_cols * channels..],
                        [channels, 1],
                        weights,
                        [count * wide_cols + 1 - side, patch, outputs],
                    );
                }
                for (row, sums) in
                    output.chunks_exact_mut(cols * outputs).zip(sums.chunks_exact(wide_cols * outputs))
                {
                    row.copy_from_slice(&sums[..row.len()]);
                }
            },
        );
        output
    }

    fn backward(&self, [input, weights, _]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let [rows, cols, channels] = self.shape;
        let back = Self { shape: [rows, cols, self.outputs], side: self.side, outputs: channels };
        let of_input = if wanted[0] {
            back.forward([gradient, &self.reversed(weights), &vec![0.0; channels]])
        } else {
            Vec::new()
        };
        vec![
            of_input,
            self.weight_gradient(input, gradient),
            add_rows(gradient.chunks_exact(self.outputs), self.outputs),
        ]
    }
}

/// The sum of rows of one length.
pub(super) fn add_rows<'a>(rows: impl Iterator<Item = &'a [f32]>, length: usize) -> Vec<f32> {
    let mut sum = vec![0.0; length];
    wide!(for row in rows {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    });
    sum
}

/// `out += left · right`, for an m×k `left` with the given row and column strides, and a row-major k×n `right`.
fn add_product(out: &mut [f32], left: &[f32], strides: [usize; 2], right: &[f32], [m, k, n]: [usize; 3]) {
    assert!(
        out.len() >= m * n
            && right.len() >= k * n
            && left.len() > (m - 1) * strides[0] + (k - 1) * strides[1]
    );
    let [left_row, left_col] = strides.map(|stride| stride as isize);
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
            left.as_ptr(),
            left_col,
            left_row,
            right.as_ptr(),
            1,
            n as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::super::{operation::assert_adjoint, tensor, values};
    use super::*;
    use crate::{Seed, seed::white_noise};
    use burn::tensor::{Device, Tensor, module::conv2d, ops::ConvOptions};

    #[test]
    fn convolution_equals_burns_own_on_a_wrapped_map() {
        let device = Device::flex();
        for shape @ [rows, cols, channels] in [[1, 1, 3], [5, 7, 2], [70, 45, 5]] {
            let random = |size: usize| white_noise(&mut Seed(1).stream("", size), size);
            let (input, weights, bias) =
                (random(rows * cols * channels), random(9 * channels * 4), random(4));
            let fused = Convolution { shape, side: 3, outputs: 4 }.forward([&input, &weights, &bias]);
            let wrap = |map: Tensor<4>, axis: usize| {
                Tensor::cat(
                    vec![
                        map.clone().narrow(axis, shape[axis - 2] - 1, 1),
                        map.clone(),
                        map.narrow(axis, 0, 1),
                    ],
                    axis,
                )
            };
            let map =
                wrap(wrap(tensor(input, [1, rows, cols, channels], &device).permute([0, 3, 1, 2]), 2), 3);
            let kernel = tensor(weights, [3, 3, channels, 4], &device).permute([3, 2, 0, 1]);
            let plain = conv2d(
                map,
                kernel,
                Some(tensor(bias, [4], &device)),
                ConvOptions::new([1, 1], [0, 0], [1, 1], 1),
            );
            for (fused, plain) in fused.iter().zip(values(plain.permute([0, 2, 3, 1]))) {
                assert!((fused - plain).abs() < 1e-4, "{shape:?}: {fused} against {plain}");
            }
        }
    }

    #[test]
    fn convolution_has_its_adjoint() {
        for side in [1, 3] {
            assert_adjoint(
                &Convolution { shape: [70, 45, 3], side, outputs: 5 },
                &[70 * 45 * 3, side * side * 15, 5],
            );
        }
    }
}
