//! Phase differences between neighbouring Fourier modes, D = Φ(k + 1) − Φ(k) (Watts et al. 2003).
//!
//! A von Mises distribution is fitted along each axis. Its μ only says where the map's origin is,
//! and the sign of D − μ only which way the axis points, so the histogram pools both axes and both
//! signs of D − μ. Pairs that include the mean, or a mode with no amplitude, are left out.

use super::{Estimator, Panel, Scoring, Series, VonMises};
use crate::field::math::{sum_of, wide};
use crate::field::{Map, Spectrum};
use rustfft::num_complex::{Complex32, Complex64};
use std::f64::consts::PI;

/// Bins of |D − μ|. With both signs there are twice as many.
const BINS: usize = 32;

/// Measures the distribution of phase differences.
pub struct PhaseDifferences;

impl Estimator for PhaseDifferences {
    fn series(&self) -> Vec<Series> {
        let angles = (0..2 * BINS).map(|bin| PI * ((bin as f64 + 0.5) / BINS as f64 - 1.0)).collect();
        let by_axis = |key: &str, title: &str| {
            Series::new(key, title, ("axis", "axis"), vec![0.0, 1.0], Panel::None, Scoring::None)
        };
        vec![
            Series {
                unit: "per radian",
                ..Series::new(
                    "phase_differences",
                    "Phase differences",
                    ("angle", "D − μ"),
                    angles,
                    Panel::Linear,
                    Scoring::None,
                )
            },
            by_axis("von_mises_mu", "Fitted μ"),
            by_axis("von_mises_kappa", "Fitted κ"),
            Series::new(
                "phase_kappa",
                "Phase κ",
                ("bin", "both axes"),
                vec![0.0],
                Panel::None,
                Scoring::NonGaussian,
            ),
        ]
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let mut tallies = [[0; 64]; 4];
        let units = wide!(Units::of(spectrum));
        let axes = [0, 1].map(|axis| wide!(units.fit(axis, &mut tallies)));
        let counts: Vec<f64> =
            (0..BINS).map(|bin| tallies.iter().map(|tally| f64::from(tally[bin])).sum()).collect();
        let area = (counts.iter().sum::<f64>() * 2.0 * PI / BINS as f64).max(f64::MIN_POSITIVE);
        let density = counts.iter().rev().chain(&counts).map(|count| count / area);
        // N random angles alone give |mean of e^(iD)|² = 1/N. Keeping the sign of what is left
        // keeps the mean over maps from being biased upward.
        let excess = axes
            .iter()
            .filter(|(_, pairs)| *pairs > 1.0)
            .map(|(mean, pairs)| (pairs * mean.norm_sqr() - 1.0) / (pairs - 1.0))
            .sum::<f64>()
            / 2.0;
        let unbiased = VonMises::from_resultant(excess.abs().sqrt().into()).kappa.copysign(excess);
        let fits = axes.map(|(mean, _)| VonMises::from_resultant(mean));
        density.chain(fits.map(|fit| fit.mu)).chain(fits.map(|fit| fit.kappa)).chain([unbiased]).collect()
    }
}

/// e^(iΦ) of each mode, or zero, with the parts kept apart and each column's first row repeated at its end.
struct Units {
    shape: [usize; 2],
    re: Vec<f32>,
    im: Vec<f32>,
}

impl Units {
    #[inline(always)]
    fn of(spectrum: &Spectrum) -> Self {
        let [rows, cols] = spectrum.shape();
        let (mut re, mut im) =
            (vec![0.0; (rows + 1) * (cols / 2 + 1)], vec![0.0; (rows + 1) * (cols / 2 + 1)]);
        let columns = re
            .chunks_exact_mut(rows + 1)
            .zip(im.chunks_exact_mut(rows + 1))
            .zip(spectrum.modes.chunks_exact(rows));
        for (col, ((re, im), modes)) in columns.enumerate() {
            for ((re, im), mode) in re.iter_mut().zip(im.iter_mut()).zip(modes) {
                let squared = mode.norm_sqr();
                let scale = if squared > 1e-35 { squared.sqrt().recip() } else { 0.0 };
                (*re, *im) = (mode.re * scale, mode.im * scale);
            }
            if col == 0 {
                (re[0], im[0]) = (0.0, 0.0);
            }
            (re[rows], im[rows]) = (re[0], im[0]);
        }
        Self { shape: [rows, cols], re, im }
    }

    /// Sets `out` to e^(iD) along `axis` for the pairs that start in column `col`. A pair and its
    /// mirror image count once; one that is its own mirror image, at an odd side's edge, not at all.
    #[inline(always)]
    fn differences(&self, axis: usize, col: usize, out: &mut Vec<Complex32>) {
        let [rows, cols] = self.shape;
        let (step, count) = match axis {
            0 if col == 0 || 2 * col == cols => (1, rows / 2),
            0 => (1, rows),
            _ if col < cols / 2 => (rows + 1, rows),
            _ => (0, 0),
        };
        let from = |start: usize| self.re[start..start + count].iter().zip(&self.im[start..start + count]);
        out.resize(count, Complex32::ZERO);
        for ((out, (a, b)), (c, d)) in
            out.iter_mut().zip(from(col * (rows + 1))).zip(from(col * (rows + 1) + step))
        {
            *out = Complex32::new(c * a + d * b, d * a - c * b);
        }
        if axis == 0 && rows % 2 == 1 && count == rows {
            out[rows / 2] = Complex32::ZERO;
        }
    }

    /// The mean of e^(iD) and the number of pairs. Adds each |D − μ| to `tallies`.
    #[inline(always)]
    fn fit(&self, axis: usize, tallies: &mut [[u32; 64]; 4]) -> (Complex64, f64) {
        let (mut differences, mut bins) = (Vec::new(), vec![0_u8; self.shape[0]]);
        let (mut sum, mut pairs) = (Complex64::ZERO, 0.0);
        for col in 0..=self.shape[1] / 2 {
            self.differences(axis, col, &mut differences);
            sum += Complex64::new(sum_of(&differences, |d| d.re), sum_of(&differences, |d| d.im));
            pairs += sum_of(&differences, |d| f32::from(d.norm_sqr() > 0.5));
        }
        let centre = Complex32::cis(sum.arg() as f32);
        for col in 0..=self.shape[1] / 2 {
            self.differences(axis, col, &mut differences);
            for (bin, d) in bins.iter_mut().zip(&differences) {
                let place = (acos(d.re * centre.re + d.im * centre.im) * (BINS as f64 / PI) as f32)
                    .clamp(0.0, BINS as f32 - 0.5);
                // Adding 2²³ leaves a whole number in the low bits.
                *bin = if d.norm_sqr() > 0.5 {
                    (place.floor() + 8_388_608.0).to_bits() as u8
                } else {
                    BINS as u8
                };
            }
            for four in bins[..differences.len()].chunks(4) {
                tallies.iter_mut().zip(four).for_each(|(tally, &bin)| tally[usize::from(bin) % 64] += 1);
            }
        }
        (sum / pairs.max(1.0), pairs)
    }
}

/// The arc cosine to single precision, with no branch (Abramowitz & Stegun 4.4.46).
#[inline(always)]
fn acos(x: f32) -> f32 {
    const TERMS: [f64; 8] = [
        -0.001_262_491_1,
        0.006_670_090_1,
        -0.017_088_125_6,
        0.030_891_881,
        -0.050_174_304_6,
        0.088_978_987_4,
        -0.214_598_801_6,
        1.570_796_305,
    ];
    let size = x.abs().clamp(0.0, 1.0);
    let angle = (1.0 - size).sqrt() * TERMS.iter().fold(0.0, |sum, &term| sum * size + term as f32);
    if x < 0.0 { PI as f32 - angle } else { angle }
}
