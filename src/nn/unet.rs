//! The compact generator's small periodic U-Net, which works from half resolution down.

use super::conv::Convolution;
use super::device::is_cpu;
use super::layers::Linear;
use super::operation::{Inputs, Operation};
use super::pointwise::{Activated, Activation};
use super::resample::Resample;
use super::{Layout, Weights};
use burn::tensor::Tensor;

const WIDTHS: [usize; 3] = [32, 48, 64];

/// Modulation by the labels (FiLM, Perez et al. 2018), SiLU, and a 3×3 convolution.
#[derive(Clone, Debug)]
pub(super) struct Modulated {
    film: Linear,
    convolution: Linear,
}

impl Modulated {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        embedding: usize,
        [inputs, outputs]: [usize; 2],
        gain: f32,
    ) -> Self {
        Self {
            film: Linear::new(layout, &format!("{name}.film"), [embedding, 2 * inputs], 0.0),
            convolution: Linear::new(layout, name, [9 * inputs, outputs], gain),
        }
    }

    pub fn of(&self, weights: &Weights, map: Tensor<4>, embedding: &Tensor<2>) -> Tensor<4> {
        let film = self.film.of(weights, embedding.clone());
        if !is_cpu(&map.device()) {
            return self.convolution.of_patches(weights, Activation(map.dims()).of_two(map, film));
        }
        let [weight, bias] = [self.convolution.weight, self.convolution.bias].map(|slot| weights.get(slot));
        Activated(Convolution { shape: map.dims(), outputs: weight.dims()[1] }).of_three(
            map,
            weight,
            Tensor::cat(vec![bias, film], 1),
        )
    }
}

/// Two [`Modulated`] layers, added to their input.
#[derive(Clone, Debug)]
pub(super) struct Residual([Modulated; 2]);

impl Residual {
    pub fn new(layout: &mut Layout, name: &str, embedding: usize, channels: usize) -> Self {
        Self([("first", 1.5), ("second", 0.5)].map(|(part, gain)| {
            Modulated::new(layout, &format!("{name}.{part}"), embedding, [channels; 2], gain)
        }))
    }

    pub fn of(&self, weights: &Weights, map: Tensor<4>, embedding: &Tensor<2>) -> Tensor<4> {
        self.0.iter().fold(map.clone(), |map, layer| layer.of(weights, map, embedding)) + map
    }
}

/// Takes out each channel's mean at each place in a cell of `period`² pixels. The U-Net treats those
/// places differently, which would leave a checkerboard. This is its own adjoint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unpattern {
    pub shape: [usize; 4],
    pub period: usize,
}

impl Operation for Unpattern {
    fn shape(&self) -> Vec<usize> {
        self.shape.into()
    }

    fn forward(&self, [map, ..]: Inputs) -> Vec<f32> {
        let (Self { shape: [_, rows, cols, channels], period }, mut map) = (*self, map.to_vec());
        let mut sums = vec![vec![0.0; period * channels]; period];
        for (row, line) in map.chunks_exact(cols * channels).enumerate() {
            for run in line.chunks(period * channels) {
                sums[row % period].iter_mut().zip(run).for_each(|(sum, &value)| *sum += f64::from(value));
            }
        }
        let count = |side: usize, at: usize| (at..side).step_by(period).len() as f64;
        let of_row = |(row, sums): (usize, &Vec<f64>)| -> Vec<f32> {
            sums.iter()
                .enumerate()
                .map(|(at, sum)| (sum / (count(rows, row) * count(cols, at / channels))) as f32)
                .collect()
        };
        let means: Vec<Vec<f32>> = sums.iter().enumerate().map(of_row).collect();
        for (line, means) in map.chunks_exact_mut(cols * channels).zip(means.iter().cycle()) {
            for run in line.chunks_mut(period * channels) {
                run.iter_mut().zip(means).for_each(|(value, mean)| *value -= mean);
            }
        }
        map
    }

    fn backward(&self, _: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.forward([gradient; 3])]
    }
}

/// What lies between one resolution and the next coarser.
#[derive(Clone, Debug)]
struct Level {
    before: Residual,
    down: Linear,
    up: Linear,
    after: Residual,
}

/// Takes a map of several channels to one of [`UNet::OUTPUTS`], which start as zero.
#[derive(Clone, Debug)]
pub(super) struct UNet {
    entry: Linear,
    levels: Vec<Level>,
    middle: Residual,
    exit: Modulated,
}

impl UNet {
    pub const OUTPUTS: usize = 3;

    pub fn new(layout: &mut Layout, channels: usize, embedding: usize) -> Self {
        let entry = Linear::new(layout, "entry", [9 * 4 * channels, WIDTHS[0]], 1.0);
        let levels = WIDTHS.windows(2).enumerate().map(|(depth, widths)| Level {
            before: Residual::new(layout, &format!("level{depth}.before"), embedding, widths[0]),
            down: Linear::new(layout, &format!("level{depth}.down"), [4 * widths[0], widths[1]], 1.0),
            up: Linear::new(layout, &format!("level{depth}.up"), [widths[1], 4 * widths[0]], 0.3),
            after: Residual::new(layout, &format!("level{depth}.after"), embedding, widths[0]),
        });
        Self {
            entry,
            levels: levels.collect(),
            middle: Residual::new(layout, "middle", embedding, WIDTHS[2]),
            exit: Modulated::new(layout, "exit", embedding, [WIDTHS[0], 4 * Self::OUTPUTS], 0.0),
        }
    }

    /// From `[1, rows, cols, channels]` to `[1, rows, cols, OUTPUTS]`.
    pub fn of(&self, weights: &Weights, map: Tensor<4>, embedding: &Tensor<2>) -> Tensor<4> {
        let shape @ [_, rows, cols, _] = map.dims();
        let mut map = self.entry.of_patches(weights, Resample::fold(shape).of(map));
        let mut skips = Vec::new();
        for level in &self.levels {
            let skip = level.before.of(weights, map, embedding);
            map = level.down.of(weights, Resample::fold(skip.dims()).of(skip.clone()));
            skips.push(skip);
        }
        map = self.middle.of(weights, map, embedding);
        for (level, skip) in self.levels.iter().zip(skips).rev() {
            let finer: Tensor<4> = Resample::unfold(skip.dims()).of(level.up.of(weights, map));
            map = level.after.of(weights, finer + skip, embedding);
        }
        let shape = [1, rows, cols, Self::OUTPUTS];
        let finest: Tensor<4> = Resample::unfold(shape).of(self.exit.of(weights, map, embedding));
        Unpattern { shape, period: 1 << WIDTHS.len() }.of(finest)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{operation::assert_adjoint, random};
    use super::*;

    #[test]
    fn a_pattern_of_the_coarsest_pixel_is_taken_out() {
        let (operation, cell) = (Unpattern { shape: [1, 21, 30, 2], period: 8 }, random(0, 128));
        let pattern: Vec<f32> = (0..1260).map(|at| cell[at / 60 % 8 * 16 + at % 60 % 16]).collect();
        assert!(operation.forward([&pattern; 3]).iter().all(|value| value.abs() < 1e-6));
        assert_adjoint(&operation, &[1260]);
    }
}
