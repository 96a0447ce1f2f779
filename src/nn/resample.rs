//! Fixed linear maps that act on rows and on columns apart: patches, bicubic doubling, and their adjoints.

use super::dense::by_rows;
use super::operation::{Inputs, Operation};
use crate::field::math::wide;

/// Keys' cubic with a = −0.75, a quarter of a pixel before the third of four samples.
const CUBIC: [f32; 4] = [-9.0 / 256.0, 67.0 / 256.0, 225.0 / 256.0, -27.0 / 256.0];

/// For each place along an axis of the output, its places in the input and their weights.
pub(super) type Taps = Vec<Vec<(usize, f32)>>;

/// Maps whose pixels are blocks: `[maps, rows, cols, block, block, channels]`. A place along an axis
/// is a pixel's index times the block, plus the index within it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocked {
    /// The rows and columns.
    pub shape: [usize; 2],
    pub block: usize,
}

impl Blocked {
    /// The places in one map.
    pub fn size(&self) -> usize {
        self.shape[0] * self.shape[1] * self.block * self.block
    }

    /// What a place along an axis adds to the position in a map.
    pub fn offset(&self, axis: usize, place: usize) -> usize {
        let (pixel, within) = (place / self.block * self.block * self.block, place % self.block);
        if axis == 0 { pixel * self.shape[1] + within * self.block } else { pixel + within }
    }
}

/// A square window that slides over a map.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub side: usize,
    pub stride: usize,
    /// Whether it wraps around the edges, or else sees zeros there.
    pub periodic: bool,
}

/// Takes `[maps, rows, cols, block² · channels]` to the same with another shape and block.
#[derive(Clone, Debug)]
pub(super) struct Resample {
    pub maps: usize,
    pub channels: usize,
    pub from: Blocked,
    pub to: Blocked,
    pub taps: [Taps; 2],
}

impl Resample {
    fn new([maps, rows, cols, channels]: [usize; 4], block: usize, taps: impl Fn(usize) -> Taps) -> Self {
        let taps = [rows, cols].map(taps);
        let to = Blocked { shape: taps.each_ref().map(|taps| taps.len() / block), block };
        Self { maps, channels, from: Blocked { shape: [rows, cols], block: 1 }, to, taps }
    }

    /// Gathers what the window sees at each of its positions into the channels.
    pub fn patches(shape: [usize; 4], Window { side, stride, periodic }: Window) -> Self {
        Self::new(shape, side, |length| {
            let tap = |place: usize| {
                let source = (place / side * stride + place % side) as isize - (side as isize - 1) / 2;
                let wrapped = source.rem_euclid(length as isize);
                Vec::from_iter((periodic || wrapped == source).then_some((wrapped as usize, 1.0)))
            };
            (0..length.div_ceil(stride) * side).map(tap).collect()
        })
    }

    /// Trades each 2×2 block of pixels for four times the channels. An odd side wraps around.
    pub fn fold(shape: [usize; 4]) -> Self {
        Self::patches(shape, Window { side: 2, stride: 2, periodic: true })
    }

    /// Undoes a [`Self::fold`] of the same shape.
    pub fn unfold(shape: [usize; 4]) -> Self {
        Self::patches(shape, Window { side: 2, stride: 2, periodic: false }).adjoint()
    }

    /// Periodic bicubic interpolation to twice the rows and columns.
    pub fn doubled(shape: [usize; 4]) -> Self {
        Self::new(shape, 1, |length| {
            let taps = |place: usize| {
                let weight = |tap: usize| CUBIC[if place.is_multiple_of(2) { tap } else { 3 - tap }];
                (0..4).map(|tap| ((place.div_ceil(2) + 2 * length + tap - 2) % length, weight(tap))).collect()
            };
            (0..2 * length).map(taps).collect()
        })
    }

    #[must_use]
    pub fn adjoint(&self) -> Self {
        let taps = [0, 1].map(|axis| {
            let mut back = vec![Vec::new(); self.from.shape[axis] * self.from.block];
            for (place, taps) in self.taps[axis].iter().enumerate() {
                taps.iter().for_each(|&(source, weight)| back[source].push((place, weight)));
            }
            back
        });
        Self { from: self.to, to: self.from, taps, ..*self }
    }
}

impl Operation for Resample {
    fn shape(&self) -> Vec<usize> {
        vec![self.maps, self.to.shape[0], self.to.shape[1], self.to.block.pow(2) * self.channels]
    }

    fn forward(&self, [input, ..]: Inputs) -> Vec<f32> {
        let (channels, Blocked { shape: [rows, cols], block }) = (self.channels, self.to);
        let [down, across] = [0, 1].map(|axis| -> Taps {
            let placed =
                |&(source, weight): &(usize, f32)| (self.from.offset(axis, source) * channels, weight);
            self.taps[axis].iter().map(|taps| taps.iter().map(placed).collect()).collect()
        });
        let (mut output, width) =
            (vec![0.0; self.maps * self.to.size() * channels], block * block * channels);
        by_rows(&mut output, width, 0, |start, pixels, _| {
            wide!(for (index, pixel) in (start / width..).zip(pixels.chunks_exact_mut(width)) {
                let map = &input[index / (rows * cols) * self.from.size() * channels..];
                let (down, across) = (&down[index / cols % rows * block..], &across[index % cols * block..]);
                for (line, down) in pixel.chunks_exact_mut(block * channels).zip(down) {
                    for (sums, across) in line.chunks_exact_mut(channels).zip(across) {
                        for (row, a) in down {
                            for (col, b) in across {
                                let (values, weight) = (&map[row + col..][..channels], a * b);
                                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                            }
                        }
                    }
                }
            });
        });
        output
    }

    fn needs_inputs(&self) -> bool {
        false
    }

    fn backward(&self, _: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.adjoint().forward([gradient; 3])]
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_same, operation::assert_adjoint, random, wrapped};
    use super::*;
    use burn::tensor::module::interpolate;
    use burn::tensor::ops::{InterpolateMode, InterpolateOptions};

    const SHAPE: [usize; 4] = [2, 9, 7, 3];

    #[test]
    fn unfolding_undoes_folding_at_odd_sizes() {
        let input = random(0, 378);
        assert_eq!(Resample::unfold(SHAPE).forward([&Resample::fold(SHAPE).forward([&input; 3]); 3]), input);
    }

    #[test]
    fn doubling_is_burns_bicubic_on_a_wrapped_map() {
        let (input, options) =
            (random(0, 378), InterpolateOptions::new(InterpolateMode::Bicubic).with_align_corners(false));
        let plain = interpolate(wrapped(&input, SHAPE, 2), options.with_output_size([26, 22]))
            .narrow(2, 4, 18)
            .narrow(3, 4, 14);
        assert_same(Resample::doubled(SHAPE).forward([&input; 3]), plain.permute([0, 2, 3, 1]));
    }

    #[test]
    fn each_resampling_has_its_adjoint() {
        assert_adjoint(&Resample::doubled(SHAPE), &[378]);
        assert_adjoint(&Resample::unfold(SHAPE), &[2 * 5 * 4 * 12]);
        for periodic in [false, true] {
            assert_adjoint(&Resample::patches(SHAPE, Window { side: 7, stride: 2, periodic }), &[378]);
        }
    }
}
