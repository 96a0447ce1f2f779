//! Periodic 3×3 convolution on the CPU, tile by tile: see [`winograd`].

use super::dense::{add_product, add_rows};
use super::operation::{Inputs, Operation};
use super::winograd::{self, POINTS};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;
use std::borrow::Cow;
use std::mem::MaybeUninit;

/// Sixteen channels.
type Lanes = [f32; 16];
/// Tiles whose sums fit in the registers together.
const ABREAST: usize = 6;
/// The fewest tiles in one piece of work.
const PIECE: usize = 96;

/// Adds rows of `channels` values, each filled up with zeros to whole [`Lanes`].
fn push_lanes(lanes: &mut Vec<Lanes>, values: &[f32], channels: usize) {
    if channels.is_multiple_of(16) {
        return lanes.extend_from_slice(values.as_chunks().0);
    }
    let (start, groups) = (lanes.len(), channels.div_ceil(16));
    lanes.resize(start + values.len() / channels * groups, [0.0; 16]);
    // Channel by channel, since a short copy for each row is slower.
    for (lanes, values) in lanes[start..].chunks_mut(64 * groups).zip(values.chunks(64 * channels)) {
        for channel in 0..channels {
            let to = lanes.as_flattened_mut()[channel..].iter_mut().step_by(16 * groups);
            to.zip(values[channel..].iter().step_by(channels)).for_each(|(to, from)| *to = *from);
        }
    }
}

/// As [`push_lanes`] makes them.
pub(super) fn in_lanes(values: &[f32], channels: usize) -> Cow<'_, [Lanes]> {
    if channels.is_multiple_of(16) {
        return values.as_chunks().0.into();
    }
    let mut lanes = Vec::new();
    push_lanes(&mut lanes, values, channels);
    lanes.into()
}

/// The index of the row or column before `at`.
#[inline(always)]
fn before(at: usize, side: usize) -> usize {
    if (1..=side).contains(&at) { at - 1 } else { (at + side - 1) % side }
}

/// Sets as many of a pixel's channels as it has, from those of `group` on.
#[inline(always)]
fn put(pixel: &mut [f32], group: usize, lanes: Lanes) {
    let rest = &mut pixel[16 * group..];
    match rest.first_chunk_mut() {
        Some(whole) => *whole = lanes,
        // A call to copy so few would be slower.
        None => (0..16).for_each(|lane| rest.get_mut(lane).into_iter().for_each(|to| *to = lanes[lane])),
    }
}

/// For each tile, the sum over channels of its value times their weights.
#[inline(always)]
fn mixed<S: Simd>(simd: S, tiles: &[f32], stride: usize, weights: &[Lanes]) -> [f32x16<S>; ABREAST] {
    let tiles: [&[f32]; ABREAST] = std::array::from_fn(|tile| &tiles[tile * stride..][..weights.len()]);
    let mut sums = [f32x16::splat(simd, 0.0); ABREAST];
    for channel in 0..weights.len() {
        let weight = f32x16::load_array(simd, weights[channel]);
        for tile in 0..ABREAST {
            sums[tile] = weight.mul_add(tiles[tile][channel], sums[tile]);
        }
    }
    sums
}

/// Takes the maps, weights `[9 · inputs, outputs]` and a bias `[1, outputs]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Convolution {
    /// The input's maps, rows, columns and channels.
    pub shape: [usize; 4],
    pub outputs: usize,
}

impl Convolution {
    /// The tiles down and across a map, and the groups of sixteen inputs and outputs.
    fn counts(&self) -> [usize; 4] {
        let [_, rows, cols, inputs] = self.shape;
        [rows.div_ceil(4), cols.div_ceil(4), inputs.div_ceil(16), self.outputs.div_ceil(16)]
    }

    /// Sets the inputs of the tile in these rows, whose outputs start at column `left`, as `[point, group]`.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, input: &[Lanes], rows: [usize; 6], left: usize, points: &mut [Lanes]) {
        let (cols, groups) = (self.shape[2], self.shape[3].div_ceil(16));
        let (mut down, mut across) = ([0; 6], [0; 6]);
        for at in 0..6 {
            (down[at], across[at]) = (rows[at] * cols * groups, before(left + at, cols) * groups);
        }
        for group in 0..groups {
            winograd::of_input(
                simd,
                |row, col| input[down[row] + across[col] + group],
                |row, col, lanes| points[(6 * row + col) * groups + group] = lanes,
            );
        }
    }

    /// For each group of outputs, the weights as `[point, input]`.
    fn kernels(&self, weights: &[f32]) -> Vec<Vec<Lanes>> {
        let (inputs, groups, weights) = (self.shape[3], self.counts()[3], in_lanes(weights, self.outputs));
        let of_group = |group: usize| {
            let mut points = vec![[0.0; 16]; POINTS * inputs];
            dispatch!(Level::new(), simd => for input in 0..inputs {
                winograd::of_kernel(
                    simd,
                    |row, col| weights[((3 * row + col) * inputs + input) * groups + group],
                    |row, col, lanes| points[(6 * row + col) * inputs + input] = lanes,
                );
            });
            points
        };
        (0..groups).into_par_iter().with_min_len(256 / inputs).map(of_group).collect()
    }

    /// Fills whole rows of one map, from the rows of input that their tiles cover.
    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        [input, bias]: [&[Lanes]; 2],
        kernels: &[Vec<Lanes>],
        output: &mut [f32],
    ) {
        let ([_, _, cols, inputs], [_, across, groups, _]) = (self.shape, self.counts());
        let rows = output.len() / (cols * self.outputs);
        // Few tiles stay in the cache, but large weights are slow to fetch and must serve many.
        let (tiles, batch) = (rows.div_ceil(4) * across, 2 * ABREAST * (groups / 2).clamp(1, 8));
        let (mut points, mut sums) =
            (vec![[0.0; 16]; batch * POINTS * groups], vec![[[0.0; 16]; POINTS]; batch]);
        for start in (0..tiles).step_by(batch) {
            let count = batch.min(tiles - start);
            for (tile, points) in (start..tiles).zip(points.chunks_exact_mut(POINTS * groups)) {
                self.gather(
                    simd,
                    input,
                    std::array::from_fn(|row| tile / across * 4 + row),
                    tile % across * 4,
                    points,
                );
            }
            for (group, kernel) in kernels.iter().enumerate() {
                for (point, weights) in kernel.chunks_exact(inputs).enumerate() {
                    for tile in (0..count).step_by(ABREAST) {
                        let values = points[(tile * POINTS + point) * groups..].as_flattened();
                        let found = mixed(simd, values, 16 * POINTS * groups, weights);
                        for (sums, found) in sums[tile..][..ABREAST].iter_mut().zip(&found) {
                            sums[point] = found.to_array();
                        }
                    }
                }
                for (tile, sums) in (start..).zip(&sums[..count]) {
                    let (top, left, bias) = (tile / across * 4, tile % across * 4, bias[group]);
                    winograd::to_output(
                        simd,
                        |row, col| sums[6 * row + col],
                        #[inline(always)]
                        |row, col, lanes| {
                            if top + row < rows && left + col < cols {
                                let pixel = &mut output[((top + row) * cols + left + col) * self.outputs..];
                                put(
                                    &mut pixel[..self.outputs],
                                    group,
                                    (f32x16::load_array(simd, lanes) + f32x16::load_array(simd, bias))
                                        .to_array(),
                                );
                            }
                        },
                    );
                }
            }
        }
    }

    /// The convolution of what `change` makes of the input. It is given whole pixels, in [`Lanes`].
    pub fn of_changed(&self, [input, weights, bias]: Inputs, change: impl Fn(&mut [f32]) + Sync) -> Vec<f32> {
        let ([maps, rows, cols, inputs], [_, across, groups, _]) = (self.shape, self.counts());
        let (bias, kernels) = (in_lanes(bias, self.outputs), self.kernels(weights));
        let (line, piece) = (cols * self.outputs, 4 * PIECE.div_ceil(across).max(4));
        let mut output = Vec::with_capacity(maps * rows * line);
        let blank = &mut output.spare_capacity_mut()[..maps * rows * line];
        blank.par_chunks_mut(rows * line).enumerate().for_each(|(map, blank)| {
            blank.par_chunks_mut(piece * line).enumerate().for_each(|(number, blank)| {
                let covered = (blank.len() / line).next_multiple_of(4) + 2;
                let mut strip = Vec::with_capacity(covered * cols * groups);
                for row in 0..covered {
                    let row = map * rows + before(number * piece + row, rows);
                    push_lanes(&mut strip, &input[row * cols * inputs..][..cols * inputs], inputs);
                }
                change(strip.as_flattened_mut());
                // Zeroed here, the piece is in the cache when it is filled.
                blank.fill(MaybeUninit::new(0.0));
                // SAFETY: each value has just been set.
                let output = unsafe { blank.assume_init_mut() };
                dispatch!(Level::new(), simd => self.fill(simd, [&strip, &bias], &kernels, output));
            });
        });
        // SAFETY: the pieces cover this length.
        unsafe { output.set_len(maps * rows * line) };
        output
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
        let ([maps, rows, cols, inputs], [down, across, of_inputs, of_outputs]) = (self.shape, self.counts());
        let (input, gradient) = (in_lanes(input, inputs), in_lanes(gradient, self.outputs));
        // Each tile's inputs at the points, and then its outputs' gradients there.
        let (tiles, split, each) =
            (maps * down * across, POINTS * of_inputs, POINTS * (of_inputs + of_outputs));
        let mut points = vec![[0.0; 16]; tiles.min(2 * PIECE) * each];
        let mut sums = vec![[0.0; 16]; POINTS * inputs * of_outputs];
        for start in (0..tiles).step_by(2 * PIECE) {
            let count = (2 * PIECE).min(tiles - start);
            points[..count * each].par_chunks_mut(each).enumerate().with_min_len(PIECE / 2).for_each(|(tile, points)| {
                let tile = start + tile;
                let (map, top, left) = (tile / across / down, tile / across % down * 4, tile % across * 4);
                dispatch!(Level::new(), simd => {
                    self.gather(simd, &input, std::array::from_fn(|row| map * rows + before(top + row, rows)), left, points);
                    for group in 0..of_outputs {
                        winograd::of_output(
                            simd,
                            |row, col| {
                                let (row, col) = (top + row, left + col);
                                let at = ((map * rows + row) * cols + col) * of_outputs + group;
                                if row < rows && col < cols { gradient[at] } else { [0.0; 16] }
                            },
                            |row, col, lanes| points[split + (6 * row + col) * of_outputs + group] = lanes,
                        );
                    }
                });
            });
            sums.par_chunks_mut(inputs * of_outputs).enumerate().with_min_len(9).for_each(|(point, sums)| {
                let left = (points[point * of_inputs..].as_flattened(), [1, 16 * each]);
                let right = (points[split + point * of_outputs..].as_flattened(), [16 * each, 1]);
                add_product(sums.as_flattened_mut(), left, right, [inputs, count, 16 * of_outputs]);
            });
        }
        let mut weights = vec![0.0; 9 * inputs * self.outputs];
        dispatch!(Level::new(), simd => for at in 0..inputs * of_outputs {
            winograd::to_kernel(
                simd,
                |row, col| sums[(6 * row + col) * inputs * of_outputs + at],
                |row, col, lanes| {
                    let tap = &mut weights[((3 * row + col) * inputs + at / of_outputs) * self.outputs..];
                    put(&mut tap[..self.outputs], at % of_outputs, lanes);
                },
            );
        });
        weights
    }
}

impl Operation for Convolution {
    fn shape(&self) -> Vec<usize> {
        [&self.shape[..3], &[self.outputs]].concat()
    }

    fn forward(&self, inputs: Inputs) -> Vec<f32> {
        self.of_changed(inputs, |_| ())
    }

    fn backward(&self, [input, weights, _]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let [maps, rows, cols, channels] = self.shape;
        let back = Self { shape: [maps, rows, cols, self.outputs], outputs: channels };
        let of_input = if wanted[0] {
            back.forward([gradient, &self.reversed(weights), &vec![0.0; channels]])
        } else {
            Vec::new()
        };
        let of_weights = if wanted[1] { self.weight_gradient(input, gradient) } else { Vec::new() };
        vec![of_input, of_weights, add_rows(gradient.chunks_exact(self.outputs), self.outputs)]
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
        let cases = [
            ([1, 1, 1, 3], 4),
            ([3, 5, 7, 2], 4),
            ([2, 70, 45, 5], 16),
            ([1, 8, 30, 32], 19),
            ([1, 9, 6, 70], 32),
        ];
        for (shape @ [.., channels], outputs) in cases {
            let (input, bias) = (random(0, shape.iter().product()), random(2, outputs));
            let weights: Vec<f32> = random(1, 9 * channels * outputs)
                .iter()
                .map(|weight| weight / (channels as f32).sqrt())
                .collect();
            let fused = Convolution { shape, outputs }.forward([&input, &weights, &bias]);
            let kernel = tensor(weights, [3, 3, channels, outputs], &device).permute([3, 2, 0, 1]);
            let plain = conv2d(
                wrapped(&input, shape, 1),
                kernel,
                Some(tensor(bias, [outputs], &device)),
                ConvOptions::new([1, 1], [0, 0], [1, 1], 1),
            );
            assert_same(fused, plain.permute([0, 2, 3, 1]));
        }
    }

    #[test]
    fn convolution_has_its_adjoint() {
        assert_adjoint(&Convolution { shape: [2, 70, 45, 3], outputs: 5 }, &[2 * 70 * 45 * 3, 9 * 15, 5]);
        assert_adjoint(&Convolution { shape: [1, 6, 9, 18], outputs: 33 }, &[54 * 18, 9 * 18 * 33, 33]);
    }
}
