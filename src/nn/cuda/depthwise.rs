//! Depthwise convolution. A thread works on a run of one row of one channel, held in registers.

use super::Kernels;
use super::buffer::{Buffer, launch};
use crate::nn::depthwise::Depthwise;
use cubecl::prelude::*;

/// The pixels in a run.
const RUN: usize = 8;

/// Reads the values that a run from `col` sees in the row that starts at `line`.
#[cube]
fn load(
    window: &mut Array<f32>,
    input: &[f32],
    line: usize,
    col: usize,
    cols: usize,
    channels: usize,
    #[comptime] side: usize,
) {
    let mut source = (col + (cols - 1) * (side / 2)) % cols;
    #[unroll]
    for at in 0..comptime![RUN + side - 1] {
        window[at] = input[line + source * channels];
        source = select(source + 1 == cols, 0usize, source + 1);
    }
}

/// The convolution, or its adjoint: that with the kernel flipped and no bias.
#[cube(launch)]
fn convolve(
    input: &[f32],
    weights: &[f32],
    bias: &[f32],
    output: &mut [f32],
    threads: usize,
    rows: usize,
    cols: usize,
    channels: usize,
    adjoint: u32,
    #[comptime] side: usize,
) {
    if ABSOLUTE_POS >= threads {
        terminate!();
    }
    let runs = cols.div_ceil(RUN);
    let channel = ABSOLUTE_POS % channels;
    let col = ABSOLUTE_POS / channels % runs * RUN;
    let line = ABSOLUTE_POS / channels / runs;
    let mut window = Array::<f32>::new(comptime![RUN + side - 1]);
    let mut sums = Array::<f32>::new(RUN);
    #[unroll]
    for at in 0..RUN {
        sums[at] = select(adjoint == 0, bias[channel], 0.0f32);
    }
    for tap_row in 0..side {
        let source = line - line % rows + (line % rows + tap_row + (rows - 1) * (side / 2)) % rows;
        load(&mut window, input, source * cols * channels + channel, col, cols, channels, side);
        #[unroll]
        for tap_col in 0..side {
            let tap = tap_row * side + tap_col;
            let weight = weights[select(adjoint == 0, tap, side * side - 1 - tap) * channels + channel];
            #[unroll]
            for at in 0..RUN {
                sums[at] += weight * window[at + tap_col];
            }
        }
    }
    #[unroll]
    for at in 0..RUN {
        if col + at < cols {
            output[(line * cols + col + at) * channels + channel] = sums[at];
        }
    }
}

/// Each row's share of the weights' gradient.
#[cube(launch)]
fn correlate(
    input: &[f32],
    gradient: &[f32],
    shares: &mut [f32],
    threads: usize,
    rows: usize,
    cols: usize,
    channels: usize,
    #[comptime] side: usize,
) {
    if ABSOLUTE_POS >= threads {
        terminate!();
    }
    let channel = ABSOLUTE_POS % channels;
    let tap_row = ABSOLUTE_POS / channels % side;
    let line = ABSOLUTE_POS / channels / side;
    let source = line - line % rows + (line % rows + tap_row + (rows - 1) * (side / 2)) % rows;
    let mut window = Array::<f32>::new(comptime![RUN + side - 1]);
    let mut sums = Array::<f32>::new(side);
    #[unroll]
    for tap_col in 0..side {
        sums[tap_col] = 0.0f32;
    }
    for run in 0..cols.div_ceil(RUN) {
        load(&mut window, input, source * cols * channels + channel, run * RUN, cols, channels, side);
        #[unroll]
        for at in 0..RUN {
            if run * RUN + at < cols {
                let factor = gradient[(line * cols + run * RUN + at) * channels + channel];
                #[unroll]
                for tap_col in 0..side {
                    sums[tap_col] += factor * window[at + tap_col];
                }
            }
        }
    }
    #[unroll]
    for tap_col in 0..side {
        shares[((line * side + tap_row) * side + tap_col) * channels + channel] = sums[tap_col];
    }
}

impl Depthwise {
    fn convolved(&self, input: &Buffer, [_, weights, bias]: &[Buffer; 3], adjoint: bool) -> Buffer {
        let ([maps, rows, cols, channels], output) = (self.shape, input.empty(input.size()));
        let threads = maps * rows * cols.div_ceil(RUN) * channels;
        launch!(
            convolve,
            input,
            threads,
            input.arg(),
            weights.arg(),
            bias.arg(),
            output.arg(),
            threads,
            rows,
            cols,
            channels,
            u32::from(adjoint),
            self.side
        );
        output
    }
}

impl Kernels for Depthwise {
    fn launch(&self, inputs: &[Buffer; 3]) -> Buffer {
        self.convolved(&inputs[0], inputs, false)
    }

    fn launch_adjoint(
        &self,
        inputs @ [input, weights, _]: &[Buffer; 3],
        gradient: &Buffer,
        _: [bool; 3],
    ) -> Vec<Option<Buffer>> {
        let [maps, rows, cols, channels] = self.shape;
        let (threads, shares) =
            (maps * rows * self.side * channels, input.empty(maps * rows * weights.size()));
        launch!(
            correlate,
            input,
            threads,
            input.arg(),
            gradient.arg(),
            shares.arg(),
            threads,
            rows,
            cols,
            channels,
            self.side
        );
        [self.convolved(gradient, inputs, true), shares.sum_rows(weights.size()), gradient.sum_rows(channels)]
            .map(Some)
            .into()
    }
}
