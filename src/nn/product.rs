//! A matrix product over the last axis, with the GELU before it and the bias after it.

use super::dense::{add_product, add_rows, total};
use super::operation::{Inputs, Operation};
use crate::field::math::{exp_fused, wide};
use rayon::prelude::*;
use std::borrow::Cow;
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// Takes `[.., inputs]`, weights `[inputs, outputs]` and, if `biased`, a bias `[1, outputs]`.
#[derive(Clone, Debug)]
pub(super) struct Product {
    /// The input's shape.
    pub shape: Vec<usize>,
    pub outputs: usize,
    pub biased: bool,
    /// Whether the input goes through a GELU first.
    pub gelu: bool,
}

/// The normal distribution's integral and density, to 10⁻⁷ (Abramowitz & Stegun 7.1.26).
#[inline(always)]
fn normal(x: f32) -> (f32, f32) {
    // The floor keeps the tail from becoming subnormal, which is slow.
    let (t, bell) =
        (1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * x.abs()), exp_fused((-0.5 * x * x).max(-40.0)));
    let series = t
        .mul_add(1.061_405_4, -1.453_152_1)
        .mul_add(t, 1.421_413_8)
        .mul_add(t, -0.284_496_72)
        .mul_add(t, 0.254_829_6);
    let tail = 0.5 * t * series * bell;
    (if x < 0.0 { tail } else { 1.0 - tail }, 0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI * bell)
}

impl Product {
    /// The rows, the inputs and the outputs.
    pub fn sizes(&self) -> [usize; 3] {
        let (inputs, rest) = self.shape.split_last().expect("a tensor has an axis");
        [rest.iter().product(), *inputs, self.outputs]
    }

    fn rows_per_piece(&self) -> usize {
        let rows = self.sizes()[0];
        rows.div_ceil(rows.div_ceil(384).next_multiple_of(2))
    }

    fn activated<'a>(&self, input: &'a [f32]) -> Cow<'a, [f32]> {
        if !self.gelu {
            return input.into();
        }
        let mut active = input.to_vec();
        wide!(for x in &mut active {
            *x *= normal(*x).0;
        });
        active.into()
    }
}

impl Operation for Product {
    fn shape(&self) -> Vec<usize> {
        [&self.shape[..self.shape.len() - 1], &[self.outputs]].concat()
    }

    fn forward(&self, [input, weights, bias]: Inputs) -> Vec<f32> {
        let ([m, k, n], piece) = (self.sizes(), self.rows_per_piece());
        let mut output = vec![0.0; m * n];
        output.par_chunks_mut(piece * n).zip(input.par_chunks(piece * k)).for_each(|(output, input)| {
            if self.biased {
                output.chunks_exact_mut(n).for_each(|row| row.copy_from_slice(bias));
            }
            add_product(output, (&self.activated(input), [k, 1]), (weights, [n, 1]), [input.len() / k, k, n]);
        });
        output
    }

    fn backward(&self, [input, weights, _]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let ([m, k, n], piece) = (self.sizes(), self.rows_per_piece());
        let mut of_input = vec![0.0; if wanted[0] { m * k } else { 0 }];
        let pieces = of_input
            .par_chunks_mut(piece * k)
            .zip(input.par_chunks(piece * k).zip(gradient.par_chunks(piece * n)));
        pieces.for_each(|(of_input, (input, gradient))| {
            add_product(of_input, (gradient, [n, 1]), (weights, [1, n]), [input.len() / k, n, k]);
            if self.gelu {
                wide!(for (of_input, &x) in of_input.iter_mut().zip(input) {
                    let (integral, density) = normal(x);
                    *of_input *= integral + x * density;
                });
            }
        });
        let mut found = vec![of_input];
        if wanted[1] || self.biased && wanted[2] {
            // Each part has a sum as large as the weights, so large weights get few parts.
            let part = piece * m.div_ceil(piece).div_ceil(((1 << 21) / (k * n)).clamp(2, 16));
            let parts =
                input.par_chunks(part * k).zip(gradient.par_chunks(part * n)).map(|(input, gradient)| {
                    let mut sum = vec![0.0; k * n];
                    for (input, gradient) in input.chunks(piece * k).zip(gradient.chunks(piece * n)) {
                        add_product(
                            &mut sum,
                            (&self.activated(input), [1, k]),
                            (gradient, [n, 1]),
                            [k, input.len() / k, n],
                        );
                    }
                    (sum, if self.biased { add_rows(gradient.chunks_exact(n), n) } else { Vec::new() })
                });
            let (of_weights, of_bias) = parts.unzip();
            found.push(total(of_weights));
            found.extend(self.biased.then(|| total(of_bias)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_same, operation::assert_adjoint, random, tensor};
    use super::*;
    use burn::tensor::{Device, activation::gelu};

    #[test]
    fn product_equals_burns_own() {
        let device = Device::flex();
        for rows in [1, 5, 1001] {
            let input: Vec<f32> = random(0, rows * 7).iter().map(|x| 4.0 * x).collect();
            let (weights, bias) = (random(1, 21), random(2, 3));
            let fused = Product { shape: vec![rows, 7], outputs: 3, biased: true, gelu: true }
                .forward([&input, &weights, &bias]);
            assert_same(
                fused,
                gelu(tensor(input, [rows, 7], &device)).matmul(tensor(weights, [7, 3], &device))
                    + tensor(bias, [1, 3], &device),
            );
        }
    }

    #[test]
    fn product_has_its_adjoint() {
        assert_adjoint(
            &Product { shape: vec![3, 300, 7], outputs: 5, biased: true, gelu: true },
            &[6300, 35, 5],
        );
        assert_adjoint(&Product { shape: vec![1, 7], outputs: 5, biased: false, gelu: false }, &[7, 35]);
    }
}
