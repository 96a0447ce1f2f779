//! Periodic convolution of each channel with a kernel of its own.

use super::dense::{add_rows, total};
use super::operation::{Inputs, Operation};
use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*};
use rayon::prelude::*;

/// Sixteen channels of one pixel, or of one tap.
type Lanes = [f32; 16];

/// Rows in one piece of work.
const BAND: usize = 16;
/// Sums that are kept in registers at once.
const RUN: usize = 5;

/// Takes the maps, weights `[side · side, channels]` and a bias `[1, channels]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Depthwise {
    /// The maps, rows, columns and channels.
    pub shape: [usize; 4],
    /// The kernel's side, which is odd.
    pub side: usize,
}

/// `sums[j] += Σᵢ short[i] · long[i + j]`.
#[inline(always)]
fn correlate<S: Simd>(simd: S, sums: &mut [f32x16<S>; RUN], short: &[Lanes], long: &[Lanes]) {
    for (factor, window) in short.iter().zip(long.windows(RUN)) {
        let factor = f32x16::from_slice(simd, factor);
        for (sum, values) in sums.iter_mut().zip(window) {
            *sum = f32x16::from_slice(simd, values).mul_add(factor, *sum);
        }
    }
}

/// The channels from `first` on, with zeros past the last.
#[inline(always)]
fn lanes(pixel: &[f32], first: usize) -> Lanes {
    pixel[first..].first_chunk().copied().unwrap_or_else(|| {
        let mut lanes = [0.0; 16];
        lanes[..pixel.len() - first].copy_from_slice(&pixel[first..]);
        lanes
    })
}

/// The reverse of [`lanes`].
#[inline(always)]
fn store<S: Simd>(values: f32x16<S>, pixel: &mut [f32], first: usize) {
    if let Some(whole) = pixel[first..].first_chunk_mut::<16>() {
        values.store_slice(whole);
    } else {
        pixel[first..].iter_mut().zip(values.as_slice()).for_each(|(place, value)| *place = *value);
    }
}

impl Depthwise {
    /// The columns of a tile, which leave room for a last run to overshoot.
    fn tile_width(&self) -> usize {
        self.shape[2] + self.side + RUN
    }

    /// Copies sixteen channels of a band of `count` rows, with a periodic border, so that they are contiguous.
    #[inline(always)]
    fn fill(&self, tile: &mut Vec<Lanes>, input: &[f32], [map, band, count, first]: [usize; 4]) {
        let ([_, rows, cols, channels], border) = (self.shape, self.side / 2);
        tile.clear();
        for row in band * BAND..band * BAND + count + 2 * border {
            let row = &input[(map * rows + (row + (rows - 1) * border) % rows) * cols * channels..]
                [..cols * channels];
            let mut col = (cols - 1) * border % cols;
            for _ in 0..self.tile_width() {
                tile.push(lanes(&row[col * channels..][..channels], first));
                col = if col + 1 == cols { 0 } else { col + 1 };
            }
        }
    }

    fn weight_gradient(&self, input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let ([_, rows, cols, channels], side, width) = (self.shape, self.side, self.tile_width());
        let of_band = |map: usize, band: usize, gradient: &[f32]| {
            let (count, mut tile, mut found) =
                (gradient.len() / (cols * channels), Vec::new(), vec![0.0; side * side * channels]);
            dispatch!(Level::new(), simd => for first in (0..channels).step_by(16) {
                self.fill(&mut tile, input, [map, band, count, first]);
                let gradient: Vec<Lanes> = gradient.chunks_exact(channels).map(|pixel| lanes(pixel, first)).collect();
                for (tap_row, found) in found.chunks_exact_mut(side * channels).enumerate() {
                    for (run, found) in found.chunks_mut(RUN * channels).enumerate() {
                        let mut sums = [f32x16::splat(simd, 0.0); RUN];
                        for (row, gradient) in gradient.chunks_exact(cols).enumerate() {
                            correlate(simd, &mut sums, gradient, &tile[(row + tap_row) * width + run * RUN..]);
                        }
                        for (tap, sum) in found.chunks_exact_mut(channels).zip(sums) {
                            store(sum, tap, first);
                        }
                    }
                }
            });
            found
        };
        let bands = gradient.par_chunks(rows * cols * channels).enumerate().flat_map(|(map, gradient)| {
            gradient
                .par_chunks(BAND * cols * channels)
                .enumerate()
                .map(move |(band, gradient)| of_band(map, band, gradient))
        });
        total(bands.collect())
    }
}

impl Operation for Depthwise {
    fn shape(&self) -> Vec<usize> {
        self.shape.into()
    }

    fn forward(&self, [input, weights, bias]: Inputs) -> Vec<f32> {
        let ([_, rows, cols, channels], width) = (self.shape, self.tile_width());
        let mut output = vec![0.0; input.len()];
        output.par_chunks_mut(rows * cols * channels).enumerate().for_each(|(map, output)| {
            output.par_chunks_mut(BAND * cols * channels).enumerate().for_each(|(band, output)| {
                let (count, mut tile) = (output.len() / (cols * channels), Vec::new());
                dispatch!(Level::new(), simd => for first in (0..channels).step_by(16) {
                    self.fill(&mut tile, input, [map, band, count, first]);
                    let taps: Vec<Lanes> = weights.chunks_exact(channels).map(|tap| lanes(tap, first)).collect();
                    let bias = f32x16::from_slice(simd, &lanes(bias, first));
                    for (row, output) in output.chunks_exact_mut(cols * channels).enumerate() {
                        for (run, output) in output.chunks_mut(RUN * channels).enumerate() {
                            let mut sums = [bias; RUN];
                            for (tap_row, taps) in taps.chunks_exact(self.side).enumerate() {
                                correlate(simd, &mut sums, taps, &tile[(row + tap_row) * width + run * RUN..]);
                            }
                            for (pixel, sum) in output.chunks_exact_mut(channels).zip(sums) {
                                store(sum, pixel, first);
                            }
                        }
                    }
                });
            });
        });
        output
    }

    fn backward(&self, [input, weights, _]: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let channels = self.shape[3];
        let flipped: Vec<f32> = weights.chunks_exact(channels).rev().flatten().copied().collect();
        vec![
            self.forward([gradient, &flipped, &vec![0.0; channels]]),
            self.weight_gradient(input, gradient),
            add_rows(gradient.chunks_exact(channels), channels),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_same, operation::assert_adjoint, random, tensor, wrapped};
    use super::*;
    use burn::tensor::{Device, module::conv2d, ops::ConvOptions};

    #[test]
    fn depthwise_equals_burns_own_and_has_its_adjoint() {
        let device = Device::flex();
        for (shape @ [.., channels], side) in [([1, 2, 3, 3], 9), ([2, 19, 11, 37], 9), ([2, 8, 10, 16], 3)] {
            let sizes = [shape.iter().product(), side * side * channels, channels];
            let [input, weights, bias] = [0, 1, 2].map(|at| random(at, sizes[at]));
            let fused = Depthwise { shape, side }.forward([&input, &weights, &bias]);
            let kernel = tensor(weights, [side, side, channels, 1], &device).permute([2, 3, 0, 1]);
            let plain = conv2d(
                wrapped(&input, shape, side / 2),
                kernel,
                Some(tensor(bias, [channels], &device)),
                ConvOptions::new([1, 1], [0, 0], [1, 1], channels),
            );
            assert_same(fused, plain.permute([0, 2, 3, 1]));
            assert_adjoint(&Depthwise { shape, side }, &sizes);
        }
    }
}
