//! Matrix products. Large ones use burn's tensor-core kernels, in TF32; others are exact float32.

use super::Kernels;
use super::buffer::{BLOCK, Buffer, launch};
use crate::nn::product::Product;
use burn::tensor::DType;
use burn_cubecl::kernel::matmul::{MatmulStrategy, matmul};
use burn_cubecl::ops::permute;
use cubecl::prelude::*;

/// A matrix, and whether it is stored transposed.
type Matrix<'a> = (&'a Buffer, bool);

/// The product of an m×k and a k×n matrix, plus a row.
fn multiply(left: Matrix, right: Matrix, bias: Option<&Buffer>, [m, k, n]: [usize; 3]) -> Buffer {
    // A weight's gradient is a small matrix with a long sum, so cut the sum to give every core work.
    let (tiles, mut parts) = (m.div_ceil(64) * n.div_ceil(64), 1);
    while left.1 && tiles * parts < 1024 && k / parts >= 256 && (k / parts).is_multiple_of(2) {
        parts *= 2;
    }
    let (depth, output) = (k / parts, left.0.empty(parts * m * n));
    if m * k * n >= 1 << 30 && [m, depth, n].iter().all(|&size| size >= 64 && size.is_multiple_of(8)) {
        let batch = |(values, transposed): Matrix, rows: usize, cols: usize| {
            if transposed {
                permute(values.shaped([parts, cols, rows].into()), &[0, 2, 1])
            } else {
                values.shaped([parts, rows, cols].into())
            }
        };
        let into = Some(output.shaped([parts, m, n].into()));
        matmul(batch(left, m, depth), batch(right, depth, n), into, MatmulStrategy::Cube, DType::F32)
            .expect("any GPU multiplies float32");
        if let Some(bias) = bias {
            launch!(add_bias, output, m * n, output.arg(), bias.arg(), m * n, n);
        }
    } else {
        // Tall tiles waste less on few outputs.
        let across = if n <= 16 {
            4
        } else if n <= 32 {
            8
        } else {
            16
        };
        let blocks = parts * m.div_ceil(4 * BLOCK / across) * n.div_ceil(4 * across);
        launch!(
            tiled,
            output,
            blocks * BLOCK,
            left.0.arg(),
            right.0.arg(),
            bias.unwrap_or(right.0).arg(),
            output.arg(),
            m,
            depth,
            n,
            parts,
            u32::from(bias.is_some()),
            left.1,
            right.1,
            across
        );
    }
    output.sum_rows(m * n)
}

/// Each thread makes 4×4 values of a tile that is `across` threads wide.
#[cube(launch)]
fn tiled(
    left: &[f32],
    right: &[f32],
    bias: &[f32],
    output: &mut [f32],
    m: usize,
    depth: usize,
    n: usize,
    parts: usize,
    biased: u32,
    #[comptime] left_transposed: bool,
    #[comptime] right_transposed: bool,
    #[comptime] across: usize,
) {
    let down = comptime![BLOCK / across];
    let height = comptime![4 * down];
    let width = comptime![4 * across];
    let thread = UNIT_POS as usize;
    let block = ABSOLUTE_POS / BLOCK;
    let tile_cols = n.div_ceil(width);
    let tile_rows = m.div_ceil(height);
    let part = block / (tile_cols * tile_rows);
    if part >= parts {
        terminate!();
    }
    let first_row = block / tile_cols % tile_rows * height;
    let first_col = block % tile_cols * width;
    // A spare column keeps transposed writes in different banks.
    let mut a = Shared::<[f32]>::new_slice(comptime![16 * (height + 1)]);
    let mut b = Shared::<[f32]>::new_slice(comptime![16 * (width + 1)]);
    let mut sums = Array::<f32>::new(16usize);
    #[unroll]
    for at in 0..16usize {
        sums[at] = 0.0f32;
    }
    for step in 0..depth.div_ceil(16) {
        #[unroll]
        for round in 0..comptime![16 * height / BLOCK] {
            let at = thread + round * BLOCK;
            let row = if left_transposed { at % height } else { at / 16 };
            let inner = if left_transposed { at / height } else { at % 16 };
            let k = step * 16 + inner;
            let mut value = 0.0f32;
            if first_row + row < m && k < depth {
                value = left[if left_transposed {
                    (part * depth + k) * m + first_row + row
                } else {
                    (first_row + row) * depth + k
                }];
            }
            a[inner * (height + 1) + row] = value;
        }
        #[unroll]
        for round in 0..comptime![16 * width / BLOCK] {
            let at = thread + round * BLOCK;
            let col = if right_transposed { at / 16 } else { at % width };
            let inner = if right_transposed { at % 16 } else { at / width };
            let k = step * 16 + inner;
            let mut value = 0.0f32;
            if first_col + col < n && k < depth {
                value = right[if right_transposed {
                    (first_col + col) * depth + k
                } else {
                    (part * depth + k) * n + first_col + col
                }];
            }
            b[inner * (width + 1) + col] = value;
        }
        sync_cube();
        #[unroll]
        for inner in 0..16usize {
            #[unroll]
            for i in 0..4usize {
                let factor = a[inner * (height + 1) + thread / across + i * down];
                #[unroll]
                for j in 0..4usize {
                    sums[i * 4 + j] += factor * b[inner * (width + 1) + thread % across + j * across];
                }
            }
        }
        sync_cube();
    }
    #[unroll]
    for at in 0..16usize {
        let row = first_row + thread / across + at / 4 * down;
        let col = first_col + thread % across + at % 4 * across;
        if row < m && col < n {
            let mut sum = sums[at];
            if biased != 0 {
                sum += bias[col];
            }
            output[(part * m + row) * n + col] = sum;
        }
    }
}

#[cube(launch)]
fn add_bias(output: &mut [f32], bias: &[f32], size: usize, width: usize) {
    if ABSOLUTE_POS < size {
        output[ABSOLUTE_POS] += bias[ABSOLUTE_POS % width];
    }
}

/// Writes the GELU of `input`, or multiplies `output` by its slope.
#[cube(launch)]
fn gelu(input: &[f32], output: &mut [f32], size: usize, #[comptime] slope: bool) {
    if ABSOLUTE_POS < size {
        let x = input[ABSOLUTE_POS];
        let integral = 0.5f32 + 0.5f32 * Erf::erf(x * comptime![std::f32::consts::FRAC_1_SQRT_2]);
        if slope {
            output[ABSOLUTE_POS] *= integral + x * (-0.5f32 * x * x).exp() * 0.398_942_3f32;
        } else {
            output[ABSOLUTE_POS] = x * integral;
        }
    }
}

impl Product {
    fn launch_gelu(&self, input: &Buffer) -> Buffer {
        if !self.gelu {
            return input.clone();
        }
        let active = input.empty(input.size());
        launch!(gelu, input, input.size(), input.arg(), active.arg(), input.size(), false);
        active
    }
}

impl Kernels for Product {
    fn launch(&self, [input, weights, bias]: &[Buffer; 3]) -> Buffer {
        multiply(
            (&self.launch_gelu(input), false),
            (weights, false),
            self.biased.then_some(bias),
            self.sizes(),
        )
    }

    fn launch_adjoint(
        &self,
        [input, weights, _]: &[Buffer; 3],
        gradient: &Buffer,
        wanted: [bool; 3],
    ) -> Vec<Option<Buffer>> {
        let [m, k, n] = self.sizes();
        let of_input = wanted[0].then(|| multiply((gradient, false), (weights, true), None, [m, n, k]));
        if let Some(of_input) = of_input.as_ref().filter(|_| self.gelu) {
            launch!(gelu, input, m * k, input.arg(), of_input.arg(), m * k, true);
        }
        vec![
            of_input,
            wanted[1].then(|| multiply((&self.launch_gelu(input), true), (gradient, false), None, [k, m, n])),
            (self.biased && wanted[2]).then(|| gradient.sum_rows(n)),
        ]
    }
}
