//! Operations on `[rows, cols, channels]` tensors that mix no values.

use super::conv::add_rows;
use super::operation::{Inputs, Operation};
use crate::field::math::{exp, wide};
use rayon::prelude::*;

/// SiLU of `x · (1 + scale) + shift`. Takes x, and each channel's scale and then each one's shift.
#[derive(Debug)]
pub(super) struct Activation(pub [usize; 3]);

impl Activation {
    /// Pixels handled together, which makes loops long whatever the channels.
    const RUN: usize = 16;

    fn affine(&self, film: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (scale, shift) = film.split_at(self.0[2]);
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
            [of_scale, of_shift].map(|sums| add_rows(sums.chunks_exact(self.0[2]), self.0[2])).concat(),
        ]
    }
}

/// Trades each 2×2 block of pixels for four times the channels. An odd side wraps around.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fold(pub [usize; 3]);

/// Undoes a [`Fold`] of the same shape.
#[derive(Debug)]
pub(super) struct Unfold(pub [usize; 3]);

impl Fold {
    /// Calls `visit(start in the unfolded map, start in the folded one)` for each pixel, and for
    /// each wrapped copy of one if `copies`.
    #[inline(always)]
    fn each(self, copies: bool, mut visit: impl FnMut(usize, usize)) {
        let [rows, cols, channels] = self.0;
        let [down, across] = [rows, cols].map(|side| if copies { side.next_multiple_of(2) } else { side });
        for row in 0..down {
            for col in 0..across {
                let (block, source) = (
                    row / 2 * cols.div_ceil(2) + col / 2,
                    row % rows * cols + if col == cols { 0 } else { col },
                );
                visit(source * channels, (block * 4 + row % 2 * 2 + col % 2) * channels);
            }
        }
    }

    fn gather(self, copies: bool, unfolded: &[f32]) -> Vec<f32> {
        let (mut folded, channels) = (vec![0.0; self.shape().iter().product()], self.0[2]);
        self.each(copies, |from, to| {
            folded[to..to + channels].copy_from_slice(&unfolded[from..from + channels])
        });
        folded
    }

    fn scatter(self, copies: bool, folded: &[f32]) -> Vec<f32> {
        let (mut unfolded, channels) = (vec![0.0; self.0.iter().product()], self.0[2]);
        self.each(copies, |to, from| {
            unfolded[to..to + channels].iter_mut().zip(&folded[from..]).for_each(|(sum, value)| *sum += value)
        });
        unfolded
    }
}

impl Operation for Fold {
    fn shape(&self) -> Vec<usize> {
        vec![self.0[0].div_ceil(2), self.0[1].div_ceil(2), 4 * self.0[2]]
    }

    fn forward(&self, [input, ..]: Inputs) -> Vec<f32> {
        self.gather(true, input)
    }

    fn backward(&self, _: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.scatter(true, gradient)]
    }
}

impl Operation for Unfold {
    fn shape(&self) -> Vec<usize> {
        self.0.into()
    }

    fn forward(&self, [input, ..]: Inputs) -> Vec<f32> {
        Fold(self.0).scatter(false, input)
    }

    fn backward(&self, _: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![Fold(self.0).gather(false, gradient)]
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
            Activation([5, 7, 2]).forward([&input, &[0.5, -2.0, 0.25, 1.0], &[]]).iter().zip(values(plain))
        {
            assert!((fused - plain).abs() < 1e-5, "{fused} against {plain}");
        }
    }

    #[test]
    fn unfolding_undoes_folding_at_odd_sizes() {
        let input: Vec<f32> = (0..70).map(|i| i as f32).collect();
        assert_eq!(Unfold([5, 7, 2]).forward([&Fold([5, 7, 2]).forward([&input; 3]); 3]), input);
    }

    #[test]
    fn each_operation_has_its_adjoint() {
        assert_adjoint(&Activation([9, 7, 3]), &[189, 6]);
        assert_adjoint(&Fold([9, 7, 3]), &[189]);
        assert_adjoint(&Unfold([9, 7, 3]), &[5 * 4 * 12]);
    }
}
