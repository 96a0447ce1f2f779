//! Periodic 3×3 convolution on the CPU.
//!
//! With channels last, the patch that a kernel's row sees is contiguous, and patches of neighbouring
//! pixels overlap in memory. So each kernel row is one matrix product, with nothing unrolled.

use super::dense::{add_product, add_rows, total};
use super::operation::{Inputs, Operation};
use rayon::prelude::*;

/// Pixels in one piece of work.
const PIECE: usize = 2048;

/// Takes the maps, weights `[9 · inputs, outputs]` and a bias `[1, outputs]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Convolution {
    /// The input's maps, rows, columns and channels.
    pub shape: [usize; 4],
    pub outputs: usize,
}

impl Convolution {
    fn rows_per_piece(&self) -> usize {
        PIECE.div_ceil(self.shape[2])
    }

    /// The `count` rows of a piece of one of the maps, with a periodic border.
    fn padded(&self, input: &[f32], map: usize, piece: usize, count: usize) -> Vec<f32> {
        let [_, rows, cols, channels] = self.shape;
        let (line, first) = (cols * channels, piece * self.rows_per_piece());
        let mut padded = Vec::with_capacity((count + 2) * (line + 2 * channels));
        for row in first..first + count + 2 {
            let row = &input[(map * rows + (row + rows - 1) % rows) * line..][..line];
            for part in [&row[line - channels..], row, &row[..channels]] {
                padded.extend_from_slice(part);
            }
        }
        padded
    }

    /// The weights that take the output's gradient to the input's: flipped, with the channels swapped.
    fn reversed(&self, weights: &[f32]) -> Vec<f32> {
        let (inputs, outputs) = (self.shape[3], self.outputs);
        let taps = weights.chunks_exact(inputs * outputs).rev();
        taps.flat_map(|tap| {
            (0..outputs).flat_map(move |output| tap[output..].iter().step_by(outputs).copied())
        })
        .collect()
    }

    fn weight_gradient(&self, input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let ([_, rows, cols, channels], outputs) = (self.shape, self.outputs);
        let (wide_cols, patch, line) = (cols + 2, 3 * channels, cols * outputs);
        let of_piece = |map: usize, piece: usize, gradient: &[f32]| {
            let count = gradient.len() / line;
            let padded = self.padded(input, map, piece, count);
            // Zeros in the border's place let one product run through all the piece's rows.
            let mut spread = vec![0.0; count * wide_cols * outputs];
            for (spread, row) in spread.chunks_exact_mut(wide_cols * outputs).zip(gradient.chunks_exact(line))
            {
                spread[..line].copy_from_slice(row);
            }
            let mut sum = vec![0.0; 3 * patch * outputs];
            for (tap_row, sum) in sum.chunks_exact_mut(patch * outputs).enumerate() {
                let patches = (&padded[tap_row * wide_cols * channels..], [1, channels]);
                add_product(sum, patches, (&spread, [outputs, 1]), [patch, count * wide_cols - 2, outputs]);
            }
            sum
        };
        let of_maps = gradient.par_chunks(rows * line).enumerate().map(|(map, gradient)| {
            let pieces = gradient.par_chunks(self.rows_per_piece() * line).enumerate();
            total(pieces.map(|(piece, gradient)| of_piece(map, piece, gradient)).collect())
        });
        total(of_maps.collect())
    }
}

impl Operation for Convolution {
    fn shape(&self) -> Vec<usize> {
        [&self.shape[..3], &[self.outputs]].concat()
    }

    fn forward(&self, [input, weights, bias]: Inputs) -> Vec<f32> {
        let ([maps, rows, cols, channels], outputs) = (self.shape, self.outputs);
        let (wide_cols, patch, line) = (cols + 2, 3 * channels, cols * outputs);
        let mut output = vec![0.0; maps * rows * line];
        output.par_chunks_mut(rows * line).enumerate().for_each(|(map, output)| {
            output.par_chunks_mut(self.rows_per_piece() * line).enumerate().for_each(|(piece, output)| {
                let count = output.len() / line;
                let padded = self.padded(input, map, piece, count);
                let mut sums = bias.repeat(count * wide_cols);
                for (tap_row, weights) in weights.chunks_exact(patch * outputs).enumerate() {
                    let patches = (&padded[tap_row * wide_cols * channels..], [channels, 1]);
                    add_product(
                        &mut sums,
                        patches,
                        (weights, [outputs, 1]),
                        [count * wide_cols - 2, patch, outputs],
                    );
                }
                for (row, sums) in output.chunks_exact_mut(line).zip(sums.chunks_exact(wide_cols * outputs)) {
                    row.copy_from_slice(&sums[..line]);
                }
            });
        });
        output
    }

    fn backward(&self, [input, weights, _]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let [maps, rows, cols, channels] = self.shape;
        let back = Self { shape: [maps, rows, cols, self.outputs], outputs: channels };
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

#[cfg(test)]
mod tests {
    use super::super::{assert_same, operation::assert_adjoint, random, tensor, wrapped};
    use super::*;
    use burn::tensor::{Device, module::conv2d, ops::ConvOptions};

    #[test]
    fn convolution_equals_burns_own_on_a_wrapped_map() {
        let device = Device::flex();
        for shape @ [.., channels] in [[1, 1, 1, 3], [3, 5, 7, 2], [2, 70, 45, 5]] {
            let (input, weights, bias) =
                (random(0, shape.iter().product()), random(1, 9 * channels * 4), random(2, 4));
            let fused = Convolution { shape, outputs: 4 }.forward([&input, &weights, &bias]);
            let kernel = tensor(weights, [3, 3, channels, 4], &device).permute([3, 2, 0, 1]);
            let plain = conv2d(
                wrapped(&input, shape, 1),
                kernel,
                Some(tensor(bias, [4], &device)),
                ConvOptions::new([1, 1], [0, 0], [1, 1], 1),
            );
            assert_same(fused, plain.permute([0, 2, 3, 1]));
        }
    }

    #[test]
    fn convolution_has_its_adjoint() {
        assert_adjoint(&Convolution { shape: [2, 70, 45, 3], outputs: 5 }, &[2 * 70 * 45 * 3, 9 * 15, 5]);
    }
}
