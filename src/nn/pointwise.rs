//! The activation of the compact generator and of flows.

use super::conv::{Convolution, in_lanes};
use super::dense::add_rows;
use super::operation::{Inputs, Operation};
use crate::field::math::{exp_fused, wide};
use rayon::prelude::*;

/// One over the logistic function.
#[inline(always)]
fn divisor(u: f32) -> f32 {
    1.0 + exp_fused(if u < -30.0 { 30.0 } else { -u })
}

/// SiLU of `x · (1 + scale) + shift`. Takes x, and each channel's scale and then each one's shift.
#[derive(Debug)]
pub(super) struct Activation(pub [usize; 4]);

impl Activation {
    /// Pixels handled together, which makes loops long whatever the channels.
    const RUN: usize = 16;

    fn affine(&self, film: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (scale, shift) = film.split_at(self.0[3]);
        (scale.iter().map(|scale| 1.0 + scale).collect::<Vec<_>>().repeat(Self::RUN), shift.repeat(Self::RUN))
    }
}

impl Operation for Activation {
    fn shape(&self) -> Vec<usize> {
        self.0.into()
    }

    fn forward(&self, [input, film, _]: Inputs) -> Vec<f32> {
        let (scale, shift) = self.affine(film);
        let mut output = vec![0.0; input.len()];
        output.par_chunks_mut(scale.len()).zip(input.par_chunks(scale.len())).with_min_len(128).for_each(
            |(output, input)| {
                wide!(for ((output, x), (scale, shift)) in
                    output.iter_mut().zip(input).zip(scale.iter().zip(&shift))
                {
                    let u = x.mul_add(*scale, *shift);
                    *output = u / divisor(u);
                });
            },
        );
        output
    }

    fn backward(&self, [input, film, _]: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let (scale, shift) = self.affine(film);
        let run = scale.len();
        let (mut of_input, mut of_scale, mut of_shift) =
            (vec![0.0; input.len()], vec![0.0; run], vec![0.0; run]);
        wide!(for ((of_input, input), gradient) in
            of_input.chunks_mut(run).zip(input.chunks(run)).zip(gradient.chunks(run))
        {
            for ((inner, (x, gradient)), (scale, shift)) in
                of_input.iter_mut().zip(input.iter().zip(gradient)).zip(scale.iter().zip(&shift))
            {
                let u = x.mul_add(*scale, *shift);
                let gate = 1.0 / divisor(u);
                *inner = gradient * gate * (1.0 + u * (1.0 - gate));
            }
            for (((inner, x), scale), (of_scale, of_shift)) in
                of_input.iter_mut().zip(input).zip(&scale).zip(of_scale.iter_mut().zip(&mut of_shift))
            {
                *of_scale += *inner * x;
                *of_shift += *inner;
                *inner *= scale;
            }
        });
        vec![
            of_input,
            [of_scale, of_shift].map(|sums| add_rows(sums.chunks_exact(self.0[3]), self.0[3])).concat(),
        ]
    }
}

/// An [`Activation`] and then a convolution, with what lies between them kept in the cache. Takes the
/// maps, the weights, and the bias followed by the scales and the shifts.
#[derive(Debug)]
pub(super) struct Activated(pub Convolution);

impl Operation for Activated {
    fn shape(&self) -> Vec<usize> {
        self.0.shape()
    }

    fn forward(&self, [input, weights, rest]: Inputs) -> Vec<f32> {
        let ((bias, film), channels) = (rest.split_at(self.0.outputs), self.0.shape[3]);
        let (scale, shift) = Activation(self.0.shape).affine(film);
        let (scale, shift) = (in_lanes(&scale, channels), in_lanes(&shift, channels));
        let (scale, shift) = (scale.as_flattened(), shift.as_flattened());
        self.0.of_changed([input, weights, bias], |pixels| {
            wide!(for run in pixels.chunks_mut(scale.len()) {
                for (x, (scale, shift)) in run.iter_mut().zip(scale.iter().zip(shift)) {
                    let u = x.mul_add(*scale, *shift);
                    *x = u / divisor(u);
                }
            });
        })
    }

    fn backward(&self, [input, weights, rest]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let (activation, inputs) = (Activation(self.0.shape), [input, &rest[self.0.outputs..], input]);
        let active = if wanted[1] { activation.forward(inputs) } else { Vec::new() };
        let mut found = self.0.backward([&active, weights, rest], gradient, [true, wanted[1], wanted[2]]);
        let inner = activation.backward(inputs, &found[0], wanted);
        let [of_input, of_film] = inner.try_into().expect("an activation has two inputs");
        found[0] = of_input;
        found[2].extend(of_film);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::super::{operation::assert_adjoint, tensor, values};
    use super::*;
    use burn::tensor::{Device, activation::silu};

    #[test]
    fn activation_equals_burns_own() {
        let (input, device): (Vec<f32>, _) =
            ((0..70).map(|i| i as f32 / 4.0 - 9.0).collect(), Device::flex());
        let plain = silu(
            tensor(input.clone(), [35, 2], &device) * tensor(vec![1.5, -1.0], [1, 2], &device)
                + tensor(vec![0.25, 1.0], [1, 2], &device),
        );
        for (fused, plain) in
            Activation([1, 5, 7, 2]).forward([&input, &[0.5, -2.0, 0.25, 1.0], &[]]).iter().zip(values(plain))
        {
            assert!((fused - plain).abs() < 1e-5, "{fused} against {plain}");
        }
    }

    #[test]
    fn fused_with_a_convolution_it_is_the_same() {
        for channels in [3, 32] {
            let convolution = Convolution { shape: [2, 30, 61, channels], outputs: 5 };
            let sizes = [2 * 30 * 61 * channels, 45 * channels, 5 + 2 * channels];
            let [input, weights, rest] = [0, 1, 2].map(|at| super::super::random(at, sizes[at]));
            let active = Activation(convolution.shape).forward([&input, &rest[5..], &[]]);
            assert_eq!(
                Activated(convolution).forward([&input, &weights, &rest]),
                convolution.forward([&active, &weights, &rest[..5]])
            );
            assert_adjoint(&Activated(convolution), &sizes);
        }
    }

    #[test]
    fn activation_has_its_adjoint() {
        assert_adjoint(&Activation([1, 9, 7, 3]), &[189, 6]);
    }
}
