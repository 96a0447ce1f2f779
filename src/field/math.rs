//! Loops over pixels that vectorise, and give the same bits at every SIMD width.

use fearless_simd::{f32x16, prelude::*};

/// Runs an expression compiled for the widest SIMD that this CPU has.
macro_rules! wide {
    ($body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => $body)
    };
}
pub(crate) use wide;

/// eˣ to 2 parts in 10⁷, with no branch. It saturates at x = ±87, and keeps a NaN.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp_by(x, |a, b, c| a * b + c)
}

/// As [`exp`], in fewer instructions that round differently. It is slow outside [`wide`].
#[cfg(feature = "nn")]
#[inline(always)]
pub(crate) fn exp_fused(x: f32) -> f32 {
    exp_by(x, f32::mul_add)
}

#[inline(always)]
fn exp_by(x: f32, mul_add: impl Fn(f32, f32, f32) -> f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer n, and leaves n in the low bits.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 in two parts, the first so short that n times it is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-87.0, 87.0);
    let shifted = mul_add(x, std::f32::consts::LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = mul_add(n, -LN_2[1], mul_add(n, -LN_2[0], x));
    let mut series = 1.0 / 5040.0;
    for term in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = mul_add(series, r, term);
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Σ term(value): short runs in single precision, then those in double.
#[inline(always)]
pub fn sum_of<T: Copy>(values: &[T], term: impl Fn(T) -> f32) -> f64 {
    let mut total = 0.0;
    for run in values.chunks(512) {
        let (full, rest) = run.as_chunks::<16>();
        let mut lanes = [0.0_f32; 16];
        for chunk in full {
            for (lane, &value) in lanes.iter_mut().zip(chunk) {
                *lane += term(value);
            }
        }
        total += lanes.iter().map(|&lane| f64::from(lane)).sum::<f64>();
        total += rest.iter().map(|&value| f64::from(term(value))).sum::<f64>();
    }
    total
}

/// The sum over places of the product of lists of one length.
pub fn dot<const N: usize>(factors: [&[f32]; N]) -> f64 {
    let (length, mut total) = (factors[0].len(), 0.0);
    let chunks = factors.map(|values| &values.as_chunks::<16>().0[..length / 16]);
    fearless_simd::dispatch!(fearless_simd::Level::new(), simd => for start in (0..length / 16).step_by(64) {
        let mut lanes = f32x16::splat(simd, 0.0);
        for chunk in start..(start + 64).min(length / 16) {
            let mut product = f32x16::from_slice(simd, &chunks[0][chunk]);
            for factor in &chunks[1..] {
                product *= f32x16::from_slice(simd, &factor[chunk]);
            }
            lanes += product;
        }
        total += f64::from(lanes.reduce_sum());
    });
    total
        + (length / 16 * 16..length)
            .map(|at| factors.iter().map(|values| f64::from(values[at])).product::<f64>())
            .sum::<f64>()
}

/// The mean.
pub fn mean(values: &[f32]) -> f64 {
    wide!(sum_of(values, |value| value)) / values.len() as f64
}

/// The rms about the mean.
pub fn deviation(values: &[f32]) -> f64 {
    let centre = mean(values) as f32;
    (wide!(sum_of(values, |value| (value - centre) * (value - centre))) / values.len() as f64).sqrt()
}

/// ln(1+δ), kept finite for empty pixels.
pub fn log_density(delta: f32) -> f32 {
    (1.0 + delta).max(1e-3).ln()
}

/// sin(x)/x.
pub fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { x.sin() / x }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_double_precision() {
        for x in (-86_000..86_000).map(|i| i as f32 * 1e-3) {
            let error = f64::from(super::exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 2e-7, "at {x}: {error}");
        }
        assert!(super::exp(f32::NAN).is_nan());
    }
}
