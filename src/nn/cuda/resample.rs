//! Resampling, with a thread for each value of the output.

use super::Kernels;
use super::buffer::{Buffer, launch};
use crate::nn::resample::Resample;
use cubecl::prelude::*;

/// `table` has `width` pairs of offset and weight for each place down, and then for each across.
#[cube(launch)]
fn gather(
    input: &[f32],
    table: &[f32],
    output: &mut [f32],
    size: usize,
    rows: usize,
    cols: usize,
    block: usize,
    channels: usize,
    from: usize,
    width: usize,
) {
    if ABSOLUTE_POS >= size {
        terminate!();
    }
    let place = ABSOLUTE_POS / channels;
    let pixel = place / (block * block);
    let down = (pixel / cols % rows * block + place / block % block) * width;
    let across = ((rows + pixel % cols) * block + place % block) * width;
    let map = pixel / (rows * cols) * from;
    let mut sum = 0.0f32;
    for i in down..down + width {
        let row = map + u32::reinterpret(table[2 * i]) as usize;
        for j in across..across + width {
            let weight = table[2 * i + 1] * table[2 * j + 1];
            if weight != 0.0f32 {
                sum += weight
                    * input[(row + u32::reinterpret(table[2 * j]) as usize) * channels
                        + ABSOLUTE_POS % channels];
            }
        }
    }
    output[ABSOLUTE_POS] = sum;
}

impl Resample {
    fn gathered(&self, input: &Buffer) -> Buffer {
        let (width, mut table) = (self.taps.iter().flatten().map(Vec::len).fold(1, usize::max), Vec::new());
        for (axis, places) in self.taps.iter().enumerate() {
            for taps in places {
                table.extend(taps.iter().flat_map(|&(source, weight)| {
                    [f32::from_bits(self.from.offset(axis, source) as u32), weight]
                }));
                table.resize(table.len() + 2 * (width - taps.len()), 0.0);
            }
        }
        let (size, [rows, cols]) = (self.maps * self.to.size() * self.channels, self.to.shape);
        let output = input.empty(size);
        launch!(
            gather,
            input,
            size,
            input.arg(),
            input.beside(&table).arg(),
            output.arg(),
            size,
            rows,
            cols,
            self.to.block,
            self.channels,
            self.from.size(),
            width
        );
        output
    }
}

impl Kernels for Resample {
    fn launch(&self, inputs: &[Buffer; 3]) -> Buffer {
        self.gathered(&inputs[0])
    }

    fn launch_adjoint(&self, _: &[Buffer; 3], gradient: &Buffer, _: [bool; 3]) -> Vec<Option<Buffer>> {
        vec![Some(self.adjoint().gathered(gradient))]
    }
}
