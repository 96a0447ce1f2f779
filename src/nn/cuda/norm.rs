//! Normalisation. A warp works on a pixel in a layer norm, and a thread on a value in a frozen one.

use super::Kernels;
use super::buffer::{Buffer, launch};
use crate::nn::norm::{Frozen, LayerNorm};
use cubecl::prelude::*;

const WARP: usize = 32;
/// The pixels that a thread of a backward pass sums over.
const RUN: usize = 16;

/// The sum over a warp, once its threads have all left their loops.
#[cube]
fn warp_sum(value: f32) -> f32 {
    sync_plane();
    plane_sum(value)
}

/// The mean, and one over the deviation, of the pixel at `start`.
#[cube]
fn moments(input: &[f32], start: usize, channels: usize) -> (f32, f32) {
    let mut sum = 0.0f32;
    for channel in range_stepped(ABSOLUTE_POS % WARP, channels, WARP) {
        sum += input[start + channel];
    }
    let mean = warp_sum(sum) / channels as f32;
    let mut squares = 0.0f32;
    for channel in range_stepped(ABSOLUTE_POS % WARP, channels, WARP) {
        squares += (input[start + channel] - mean) * (input[start + channel] - mean);
    }
    (mean, 1.0f32 / (warp_sum(squares) / channels as f32 + comptime![LayerNorm::EPSILON]).sqrt())
}

#[cube(launch)]
fn layer(input: &[f32], affine: &[f32], output: &mut [f32], pixels: usize, channels: usize) {
    if ABSOLUTE_POS / WARP < pixels {
        let start = ABSOLUTE_POS / WARP * channels;
        let (mean, inverse) = moments(input, start, channels);
        for channel in range_stepped(ABSOLUTE_POS % WARP, channels, WARP) {
            output[start + channel] =
                (input[start + channel] - mean) * inverse * affine[channel] + affine[channels + channel];
        }
    }
}

/// `shares` has a row for each pixel, with its share of the scale's and the shift's gradients.
#[cube(launch)]
fn layer_adjoint(
    input: &[f32],
    affine: &[f32],
    gradient: &[f32],
    of_input: &mut [f32],
    shares: &mut [f32],
    pixels: usize,
    channels: usize,
) {
    if ABSOLUTE_POS / WARP < pixels {
        let start = ABSOLUTE_POS / WARP * channels;
        let (mean, inverse) = moments(input, start, channels);
        let mut level = 0.0f32;
        let mut along = 0.0f32;
        for channel in range_stepped(ABSOLUTE_POS % WARP, channels, WARP) {
            let inner = gradient[start + channel] * affine[channel];
            level += inner;
            along += inner * (input[start + channel] - mean) * inverse;
        }
        level = warp_sum(level) / channels as f32;
        along = warp_sum(along) / channels as f32;
        for channel in range_stepped(ABSOLUTE_POS % WARP, channels, WARP) {
            let g = gradient[start + channel];
            let unit = (input[start + channel] - mean) * inverse;
            of_input[start + channel] = (g * affine[channel] - level - unit * along) * inverse;
            shares[2 * start + channel] = g * unit;
            shares[2 * start + channels + channel] = g;
        }
    }
}

impl Kernels for LayerNorm {
    fn launch(&self, [input, affine, _]: &[Buffer; 3]) -> Buffer {
        let (channels, pixels, output) = (self.0[3], input.size() / self.0[3], input.empty(input.size()));
        launch!(layer, input, pixels * WARP, input.arg(), affine.arg(), output.arg(), pixels, channels);
        output
    }

    fn launch_adjoint(
        &self,
        [input, affine, _]: &[Buffer; 3],
        gradient: &Buffer,
        _: [bool; 3],
    ) -> Vec<Option<Buffer>> {
        let (channels, pixels) = (self.0[3], input.size() / self.0[3]);
        let (of_input, shares) = (input.empty(input.size()), input.empty(2 * input.size()));
        launch!(
            layer_adjoint,
            input,
            pixels * WARP,
            input.arg(),
            affine.arg(),
            gradient.arg(),
            of_input.arg(),
            shares.arg(),
            pixels,
            channels
        );
        vec![Some(of_input), Some(shares.sum_rows(2 * channels))]
    }
}

/// One over a channel's deviation.
#[cube]
fn inverse_deviation(norm: &[f32], channel: usize, channels: usize) -> f32 {
    1.0f32 / (norm[3 * channels + channel] + comptime![Frozen::EPSILON]).sqrt()
}

/// The value at `at` before the ReLU. Tangents start at `first`.
#[cube]
fn linear(
    input: &[f32],
    norm: &[f32],
    shortcut: &[f32],
    at: usize,
    first: usize,
    channels: usize,
    #[comptime] has_shortcut: bool,
) -> f32 {
    let channel = at % channels;
    let gain = norm[channel] * inverse_deviation(norm, channel, channels);
    let mut value = input[at] * gain;
    if at < first {
        value += norm[channels + channel] - norm[2 * channels + channel] * gain;
    }
    if has_shortcut {
        value += shortcut[at];
    }
    value
}

#[cube(launch)]
fn frozen(
    input: &[f32],
    norm: &[f32],
    shortcut: &[f32],
    output: &mut [f32],
    size: usize,
    first: usize,
    distance: usize,
    channels: usize,
    #[comptime] has_shortcut: bool,
    #[comptime] relu: bool,
) {
    let at = ABSOLUTE_POS;
    if at < size {
        let mut value = linear(input, norm, shortcut, at, first, channels, has_shortcut);
        if relu {
            let gate = linear(
                input,
                norm,
                shortcut,
                select(at < first, at, at - distance),
                first,
                channels,
                has_shortcut,
            );
            value = select(gate <= 0.0f32, 0.0f32, value);
        }
        output[at] = value;
    }
}

/// `shares` has four rows for each run of pixels, as `norm` has.
#[cube(launch)]
fn frozen_adjoint(
    input: &[f32],
    norm: &[f32],
    shortcut: &[f32],
    gradient: &[f32],
    of_input: &mut [f32],
    of_shortcut: &mut [f32],
    shares: &mut [f32],
    size: usize,
    first: usize,
    distance: usize,
    channels: usize,
    #[comptime] has_shortcut: bool,
    #[comptime] relu: bool,
) {
    let channel = ABSOLUTE_POS % channels;
    let run = ABSOLUTE_POS / channels;
    if run * RUN * channels >= size {
        terminate!();
    }
    let inverse = inverse_deviation(norm, channel, channels);
    let mut of_scale = 0.0f32;
    let mut of_shift = 0.0f32;
    for pixel in 0..RUN {
        let at = (run * RUN + pixel) * channels + channel;
        if at < size {
            let mut g = gradient[at];
            if relu {
                let gate = linear(
                    input,
                    norm,
                    shortcut,
                    select(at < first, at, at - distance),
                    first,
                    channels,
                    has_shortcut,
                );
                g = select(gate <= 0.0f32, 0.0f32, g);
            }
            let share = select(at < first, 1.0f32, 0.0f32);
            of_scale += g * (input[at] - share * norm[2 * channels + channel]);
            of_shift += g * share;
            of_input[at] = g * norm[channel] * inverse;
            if has_shortcut {
                of_shortcut[at] = g;
            }
        }
    }
    shares[4 * run * channels + channel] = of_scale * inverse;
    shares[(4 * run + 1) * channels + channel] = of_shift;
    shares[(4 * run + 2) * channels + channel] = 0.0f32;
    shares[(4 * run + 3) * channels + channel] = 0.0f32;
}

impl Kernels for Frozen {
    fn launch(&self, [input, norm, shortcut]: &[Buffer; 3]) -> Buffer {
        let (size, (first, distance), output) = (input.size(), self.split(), input.empty(input.size()));
        launch!(
            frozen,
            input,
            size,
            input.arg(),
            norm.arg(),
            shortcut.arg(),
            output.arg(),
            size,
            first,
            distance,
            self.shape[3],
            self.shortcut,
            self.relu
        );
        output
    }

    fn launch_adjoint(
        &self,
        [input, norm, shortcut]: &[Buffer; 3],
        gradient: &Buffer,
        wanted: [bool; 3],
    ) -> Vec<Option<Buffer>> {
        let (size, (first, distance), channels) = (input.size(), self.split(), self.shape[3]);
        let threads = (size / channels).div_ceil(RUN) * channels;
        let [of_input, of_shortcut, shares] =
            [size, if self.shortcut { size } else { 1 }, 4 * threads].map(|size| input.empty(size));
        launch!(
            frozen_adjoint,
            input,
            threads,
            input.arg(),
            norm.arg(),
            shortcut.arg(),
            gradient.arg(),
            of_input.arg(),
            of_shortcut.arg(),
            shares.arg(),
            size,
            first,
            distance,
            channels,
            self.shortcut,
            self.relu
        );
        vec![
            Some(of_input),
            wanted[1].then(|| shares.sum_rows(4 * channels)),
            self.shortcut.then_some(of_shortcut),
        ]
    }
}
