//! Normalisation over the last axis.

use super::dense::by_rows;
use super::operation::{Inputs, Operation};
use crate::field::math::wide;

/// Takes the maps, and rows of each channel's scale and shift.
#[derive(Clone, Copy, Debug)]
pub(super) struct LayerNorm(pub [usize; 4]);

/// Σ term(a, b), in eight lanes.
#[inline(always)]
fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest), mut lanes) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum::<f32>()
}

impl LayerNorm {
    pub const EPSILON: f32 = 1e-6;

    /// A pixel's mean, and one over its deviation.
    #[inline(always)]
    fn moments(pixel: &[f32]) -> (f32, f32) {
        let mean = sum(pixel, pixel, |x, _| x) / pixel.len() as f32;
        let variance = sum(pixel, pixel, |x, _| (x - mean) * (x - mean)) / pixel.len() as f32;
        (mean, (variance + Self::EPSILON).sqrt().recip())
    }
}

impl Operation for LayerNorm {
    fn shape(&self) -> Vec<usize> {
        self.0.into()
    }

    fn forward(&self, [input, affine, _]: Inputs) -> Vec<f32> {
        let (channels, mut output) = (self.0[3], vec![0.0; input.len()]);
        let (scale, shift) = affine.split_at(channels);
        by_rows(&mut output, channels, 0, |start, output, _| {
            wide!(for (output, pixel) in
                output.chunks_exact_mut(channels).zip(input[start..].chunks_exact(channels))
            {
                let (mean, inverse) = Self::moments(pixel);
                for ((output, x), (scale, shift)) in output.iter_mut().zip(pixel).zip(scale.iter().zip(shift))
                {
                    *output = (x - mean) * inverse * scale + shift;
                }
            });
        });
        output
    }

    fn backward(&self, [input, affine, _]: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let (channels, mut of_input) = (self.0[3], vec![0.0; input.len()]);
        let of_affine = by_rows(&mut of_input, channels, 2 * channels, |start, of_input, sums| {
            let (of_scale, of_shift) = sums.split_at_mut(channels);
            let pixels = input[start..].chunks_exact(channels).zip(gradient[start..].chunks_exact(channels));
            wide!(for (inner, (pixel, gradient)) in of_input.chunks_exact_mut(channels).zip(pixels) {
                let (mean, inverse) = Self::moments(pixel);
                inner
                    .iter_mut()
                    .zip(gradient.iter().zip(affine))
                    .for_each(|(inner, (g, scale))| *inner = g * scale);
                let level = sum(inner, pixel, |g, _| g) / channels as f32;
                let along = sum(inner, pixel, |g, x| g * (x - mean)) * inverse / channels as f32;
                for ((inner, (x, g)), (of_scale, of_shift)) in inner
                    .iter_mut()
                    .zip(pixel.iter().zip(gradient))
                    .zip(of_scale.iter_mut().zip(of_shift.iter_mut()))
                {
                    let unit = (x - mean) * inverse;
                    *inner = (*inner - level - unit * along) * inverse;
                    *of_scale += g * unit;
                    *of_shift += g;
                }
            });
        });
        vec![of_input, of_affine]
    }
}

/// Batch normalisation with frozen statistics, then a shortcut and a ReLU if asked. Takes the maps;
/// rows of each channel's scale, shift, mean and variance; and the shortcut.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frozen {
    pub shape: [usize; 4],
    /// This many maps at the end are tangents at as many before them, and go through the derivative.
    pub tangents: usize,
    pub shortcut: bool,
    pub relu: bool,
}

impl Frozen {
    pub const EPSILON: f32 = 1e-5;

    /// Where the tangents start, and how far they are from their maps, in values.
    pub fn split(&self) -> (usize, usize) {
        let map: usize = self.shape[1..].iter().product();
        ((self.shape[0] - self.tangents) * map, self.tangents * map)
    }

    /// Each channel's one over deviation, gain and offset.
    fn affine(&self, norm: &[f32]) -> [Vec<f32>; 3] {
        let channels = self.shape[3];
        let inverse: Vec<f32> =
            norm[3 * channels..].iter().map(|variance| (variance + Self::EPSILON).sqrt().recip()).collect();
        let gain: Vec<f32> = norm.iter().zip(&inverse).map(|(scale, inverse)| scale * inverse).collect();
        let offset =
            (0..channels).map(|at| norm[channels + at] - norm[2 * channels + at] * gain[at]).collect();
        [inverse, gain, offset]
    }

    /// The values before the ReLU of the pixel that starts at `at`.
    #[inline(always)]
    fn linear(
        &self,
        pixel: &mut [f32],
        [input, _, shortcut]: Inputs,
        at: usize,
        [_, gain, offset]: &[Vec<f32>; 3],
    ) {
        let share = if at < self.split().0 { 1.0 } else { 0.0 };
        for ((value, x), (gain, offset)) in pixel.iter_mut().zip(&input[at..]).zip(gain.iter().zip(offset)) {
            *value = x * gain + share * offset;
        }
        if self.shortcut {
            pixel.iter_mut().zip(&shortcut[at..]).for_each(|(value, more)| *value += more);
        }
    }

    /// Zeroes the channels that the ReLU stops, in the pixel that starts at `at`.
    #[inline(always)]
    fn gate(&self, pixel: &mut [f32], spare: &mut [f32], inputs: Inputs, at: usize, affine: &[Vec<f32>; 3]) {
        if self.relu {
            let (first, distance) = self.split();
            self.linear(spare, inputs, if at < first { at } else { at - distance }, affine);
            pixel
                .iter_mut()
                .zip(spare)
                .for_each(|(value, gate)| *value = if *gate <= 0.0 { 0.0 } else { *value });
        }
    }
}

impl Operation for Frozen {
    fn shape(&self) -> Vec<usize> {
        self.shape.into()
    }

    fn forward(&self, inputs: Inputs) -> Vec<f32> {
        let (channels, affine, mut output) =
            (self.shape[3], self.affine(inputs[1]), vec![0.0; inputs[0].len()]);
        by_rows(&mut output, channels, 0, |start, output, _| {
            let mut spare = vec![0.0; channels];
            wide!(for (at, pixel) in (start..).step_by(channels).zip(output.chunks_exact_mut(channels)) {
                self.linear(pixel, inputs, at, &affine);
                self.gate(pixel, &mut spare, inputs, at, &affine);
            });
        });
        output
    }

    fn backward(&self, inputs @ [input, norm, _]: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let (channels, affine, mut passed) = (self.shape[3], self.affine(norm), gradient.to_vec());
        let [inverse, gain, _] = &affine;
        let mut of_norm = by_rows(&mut passed, channels, 2 * channels, |start, passed, sums| {
            let (mut spare, (of_scale, of_shift)) = (vec![0.0; channels], sums.split_at_mut(channels));
            wide!(for (at, pixel) in (start..).step_by(channels).zip(passed.chunks_exact_mut(channels)) {
                self.gate(pixel, &mut spare, inputs, at, &affine);
                let share = if at < self.split().0 { 1.0 } else { 0.0 };
                let terms = pixel.iter().zip(input[at..].iter().zip(&norm[2 * channels..]));
                for ((of_scale, of_shift), (g, (x, mean))) in
                    of_scale.iter_mut().zip(of_shift.iter_mut()).zip(terms)
                {
                    *of_scale += g * (x - share * mean);
                    *of_shift += g * share;
                }
            });
        });
        of_norm.iter_mut().zip(inverse).for_each(|(of_scale, inverse)| *of_scale *= inverse);
        of_norm.resize(4 * channels, 0.0);
        let of_shortcut = self.shortcut.then(|| passed.clone());
        by_rows(&mut passed, channels, 0, |_, passed, _| {
            wide!(for pixel in passed.chunks_exact_mut(channels) {
                pixel.iter_mut().zip(gain).for_each(|(g, gain)| *g *= gain);
            });
        });
        [passed, of_norm].into_iter().chain(of_shortcut).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_same, operation::assert_adjoint, random, tensor};
    use super::*;
    use burn::tensor::{Device, Tensor, activation::relu};

    #[test]
    fn layer_norm_equals_its_plain_form_and_has_its_adjoint() {
        let (norm, input, affine) = (LayerNorm([2, 50, 40, 19]), random(0, 76_000), random(1, 38));
        let fused = norm.forward([&input, &affine, &[]]);
        let (x, affine) =
            (tensor(input, [4000, 19], &Device::flex()), tensor(affine, [2, 19], &Device::flex()));
        let unit = (x.clone() - x.clone().mean_dim(1)) / (x.var_bias(1) + 1e-6).sqrt();
        assert_same(fused, unit * affine.clone().narrow(0, 0, 1) + affine.narrow(0, 1, 1));
        assert_adjoint(&norm, &[76_000, 38]);
    }

    #[test]
    fn a_frozen_norm_and_its_tangent_equal_their_plain_forms() {
        let (input, shortcut, norm) =
            (random(0, 120), random(1, 120), [2.0, -1.0, 0.3, 0.1, 0.5, -0.5, 4.0, 0.25]);
        let fused = Frozen { shape: [3, 4, 5, 2], tangents: 1, shortcut: true, relu: true }
            .forward([&input, &norm, &shortcut]);
        let [x, shortcut] = [input, shortcut].map(|values| tensor(values, [60, 2], &Device::flex()));
        let row = |at: usize| tensor(norm[2 * at..][..2].into(), [1, 2], &Device::flex());
        let gain = row(0) / (row(3) + 1e-5).sqrt();
        let linear = x * gain.clone() + shortcut;
        let maps = relu(linear.clone().narrow(0, 0, 40) + row(1) - row(2) * gain);
        let tangent = linear.narrow(0, 40, 20) * maps.clone().narrow(0, 20, 20).sign();
        assert_same(fused, Tensor::cat(vec![maps, tangent], 0));
    }
}
