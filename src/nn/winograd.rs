//! The transforms of Winograd's F(4×4, 3×3) (Lavin & Gray 2016), on sixteen channels at once.
//!
//! A 6×6 tile and a kernel become values at 36 points. Their products there give the tile's 4×4
//! outputs, in a quarter of the multiplications of the direct sum.

use fearless_simd::{f32x16, prelude::*};

/// The points of a tile.
pub(super) const POINTS: usize = 36;
/// Along each axis they are 0, ±A, ±B and ∞. These round less than ±1 and ±2 do.
const A: f32 = 0.625;
const B: f32 = 1.5;
/// The Lagrange denominators at 0, ±A and ±B, inverted.
const SCALES: [f32; 3] =
    [1.0 / (A * A * B * B), 0.5 / (A * A * (A * A - B * B)), 0.5 / (B * B * (B * B - A * A))];

/// For each degree, the sum of the values times their points to that power. ∞ adds only to the last.
#[inline(always)]
fn moments<S: Simd, const OUT: usize>(at: [f32x16<S>; 6]) -> [f32x16<S>; OUT] {
    let pairs = [[at[1] + at[2], at[3] + at[4]], [at[1] - at[2], at[3] - at[4]]];
    let (mut sums, mut powers) = ([at[0] + pairs[0][0] + pairs[0][1]; OUT], [A, B]);
    for degree in 1..OUT {
        let [a, b] = pairs[degree % 2];
        sums[degree] = a.mul_add(powers[0], b * powers[1]);
        powers = [powers[0] * A, powers[1] * B];
    }
    sums[OUT - 1] += at[5];
    sums
}

/// The adjoint of [`moments`]: the polynomial with these coefficients, at each point.
#[inline(always)]
fn evaluated<S: Simd, const IN: usize>(terms: [f32x16<S>; IN]) -> [f32x16<S>; 6] {
    let mut at = [terms[0]; 6];
    for (place, x) in [(1, A), (3, B)] {
        let even = terms[2].mul_add(x * x, terms[0]);
        let odd = if IN > 3 { terms[IN - 1].mul_add(x * x, terms[1]) } else { terms[1] };
        (at[place], at[place + 1]) = (odd.mul_add(x, even), odd.mul_add(-x, even));
    }
    at[5] = terms[IN - 1];
    at
}

#[inline(always)]
fn scaled<S: Simd>(at: [f32x16<S>; 6]) -> [f32x16<S>; 6] {
    let [zero, a, b] = SCALES;
    [at[0] * zero, at[1] * a, at[2] * a, at[3] * b, at[4] * b, at[5]]
}

/// Each point's Lagrange polynomial, with six pixels in place of its powers.
#[inline(always)]
fn pixels<S: Simd>(line: [f32x16<S>; 6]) -> [f32x16<S>; 6] {
    let mut at = line;
    for (place, first) in [(0, 0), (5, 1)] {
        at[place] =
            line[first].mul_add(A * A * B * B, line[first + 2].mul_add(-(A * A + B * B), line[first + 4]));
    }
    for (place, x, other) in [(1, A, B), (3, B, A)] {
        let (even, odd) =
            (line[2].mul_add(-other * other, line[4]), line[1].mul_add(-other * other, line[3]));
        (at[place], at[place + 1]) = (odd.mul_add(x, even), odd.mul_add(-x, even));
    }
    at
}

/// Defines a transform of both axes from that of a line. It takes `load(row, col)`, and gives `store(row, col, value)`.
macro_rules! both_axes {
    ($(#[$doc:meta])* $name:ident, $from:literal, $to:literal, |$line:ident| $along:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub(super) fn $name<S: Simd>(
            simd: S,
            load: impl Fn(usize, usize) -> [f32; 16],
            mut store: impl FnMut(usize, usize, [f32; 16]),
        ) {
            let zero = f32x16::splat(simd, 0.0);
            let mut halfway = [[zero; $from]; $to];
            for col in 0..$from {
                let mut $line = [zero; $from];
                for (row, value) in $line.iter_mut().enumerate() {
                    *value = f32x16::load_array(simd, load(row, col));
                }
                let done: [f32x16<S>; $to] = $along;
                for row in 0..$to {
                    halfway[row][col] = done[row];
                }
            }
            for (row, &$line) in halfway.iter().enumerate() {
                let done: [f32x16<S>; $to] = $along;
                for (col, value) in done.iter().enumerate() {
                    store(row, col, value.to_array());
                }
            }
        }
    };
}

both_axes! {
    /// From a tile of the input to the points.
    of_input, 6, 6, |line| pixels(line)
}
both_axes! {
    /// From a kernel to the points.
    of_kernel, 3, 6, |line| scaled(evaluated(line))
}
both_axes! {
    /// From the products at the points to the outputs.
    to_output, 6, 4, |line| moments(line)
}
both_axes! {
    /// The adjoint of [`to_output`].
    of_output, 4, 6, |line| evaluated(line)
}
both_axes! {
    /// The adjoint of [`of_kernel`].
    to_kernel, 6, 3, |line| moments(scaled(line))
}
