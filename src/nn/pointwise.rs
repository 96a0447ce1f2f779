//! The compact generator's activation.

use super::dense::add_rows;
use super::operation::{Inputs, Operation};
use crate::field::math::{exp, wide};
use rayon::prelude::*;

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
                    let u = x * scale + shift;
                    *output = u / (1.0 + exp(-u.max(-30.0)));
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
                let u = x * scale + shift;
                let gate = 1.0 / (1.0 + exp(-u.max(-30.0)));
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
    fn activation_has_its_adjoint() {
        assert_adjoint(&Activation([1, 9, 7, 3]), &[189, 6]);
    }
}
