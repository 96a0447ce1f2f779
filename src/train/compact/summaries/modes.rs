//! Summaries of the density's modes, each in units of its ring's rms in the N-body map.

use super::{Field, Gradient, Summary};
use crate::field::{Rings, Spectrum, frequency};
use rustfft::num_complex::Complex64;
use std::sync::Arc;

/// Divides each mode by its ring's rms, and takes out the mean. This is its own adjoint.
fn whitened(mut modes: Spectrum, truth: &Field, rings: &Rings) -> Spectrum {
    let mut gains: Vec<f32> = truth.squares.iter().map(|square| square.sqrt().recip() as f32).collect();
    gains[0] = 0.0;
    rings.scale(&mut modes, &gains);
    modes
}

fn add(gradient: &mut Gradient, more: &Spectrum) {
    gradient.modes.modes.iter_mut().zip(&more.modes).for_each(|(sum, more)| *sum += more);
}

/// The concentration of phase differences, over the N-body map's contrast. The mean of e^(iD) along
/// an axis is the longest wave in w², where w is the map with every mode's amplitude set to one.
/// Weak modes keep less here, since their phases have no bounded gradient.
pub struct Concentration(pub Arc<Rings>);

impl Concentration {
    const FLOOR: f32 = 0.2;

    fn waves(&self) -> [Vec<Complex64>; 2] {
        self.0.geometry().shape().map(|side| {
            (0..side).map(|at| Complex64::cis(std::f64::consts::TAU * at as f64 / side as f64)).collect()
        })
    }

    /// The whitened modes, w, and the two means.
    fn parts(&self, field: &Field, truth: &Field) -> (Spectrum, Vec<f32>, [Complex64; 2]) {
        let white = whitened(field.modes.clone(), truth, &self.0);
        let mut unit = white.clone();
        unit.modes.iter_mut().for_each(|mode| *mode /= (mode.norm_sqr() + Self::FLOOR).sqrt());
        let (flat, [down, across]) = (self.0.fft().inverse(unit), self.waves());
        let mut means = [Complex64::ZERO; 2];
        for (line, down) in flat.chunks_exact(across.len()).zip(down) {
            for (value, across) in line.iter().zip(&across) {
                means[0] += down * f64::from(value * value);
                means[1] += across * f64::from(value * value);
            }
        }
        (white, flat, means)
    }

    fn size(means: [Complex64; 2]) -> f64 {
        (means[0].norm_sqr() + means[1].norm_sqr() + 1e-12).sqrt()
    }

    fn scale(truth: &Field) -> f64 {
        10.0 / f64::from(truth.moments[1])
    }
}

impl Summary for Concentration {
    fn len(&self) -> usize {
        1
    }

    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64> {
        let [own, theirs] = [ours, truth].map(|field| Self::size(self.parts(field, truth).2));
        vec![(own - theirs) * Self::scale(truth)]
    }

    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient) {
        let ((white, mut flat, means), [down, across]) = (self.parts(ours, truth), self.waves());
        let [a, b] =
            means.map(|mean| mean.conj() * 2.0 * weights[0] * Self::scale(truth) / Self::size(means));
        for (line, down) in flat.chunks_exact_mut(across.len()).zip(down) {
            line.iter_mut()
                .zip(&across)
                .for_each(|(value, across)| *value *= (a * down + b * across).re as f32);
        }
        let mut back = self.0.fft().forward(&flat);
        for (back, mode) in back.modes.iter_mut().zip(&white.modes) {
            let square = mode.norm_sqr() + Self::FLOOR;
            *back = (*back - mode * ((mode.conj() * *back).re / square)) / square.sqrt();
        }
        add(gradient, &whitened(back, truth, &self.0));
    }
}

/// How the power in some bands of k varies with direction: its second and fourth harmonics.
pub struct Directions {
    rings: Arc<Rings>,
    /// Each mode's band, and each harmonic there over the band's number of modes.
    weights: Vec<(usize, [f32; 4])>,
}

impl Directions {
    /// The first five reach the Nyquist frequency.
    const BANDS: usize = 6;

    pub fn new(rings: Arc<Rings>) -> Self {
        let geometry = rings.geometry();
        let [rows, cols] = geometry.shape();
        let of_mode = |at: usize| {
            let [y, x] = geometry.wavevector(frequency(at % rows, rows), (at / rows) as isize);
            let (angle, band) = (y.atan2(x), (5.0 * y.hypot(x) / geometry.nyquist()) as usize);
            // A Nyquist mode has no sign, so a harmonic that is odd in it must vanish there.
            let odd = f64::from(2 * (at % rows) != rows && 2 * (at / rows) != cols);
            let [second, fourth] = [2.0, 4.0].map(|order| Complex64::cis(order * angle));
            (
                band.min(Self::BANDS - 1),
                [second.re, odd * second.im, fourth.re, odd * fourth.im].map(|value| value as f32),
            )
        };
        let (mut weights, mut counts): (Vec<_>, _) =
            ((0..rows * (cols / 2 + 1)).map(of_mode).collect(), [0.0; Self::BANDS]);
        weights.iter().for_each(|&(band, _)| counts[band] += 2.0);
        weights
            .iter_mut()
            .for_each(|(band, harmonics)| *harmonics = harmonics.map(|value| value / counts[*band]));
        Self { rings, weights }
    }
}

impl Summary for Directions {
    fn is_stiff(&self) -> bool {
        true
    }

    fn len(&self) -> usize {
        4 * Self::BANDS
    }

    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64> {
        let ([rows, cols], mut sums) = (ours.modes.shape(), vec![0.0; self.len()]);
        let [own, theirs] =
            [ours, truth].map(|field| whitened(field.modes.clone(), truth, &self.rings).modes);
        for (at, ((own, theirs), (band, harmonics))) in own.iter().zip(&theirs).zip(&self.weights).enumerate()
        {
            // Other columns stand for their conjugates too.
            let excess =
                (own.norm_sqr() - theirs.norm_sqr()) * if 2 * (at / rows) % cols == 0 { 1.0 } else { 2.0 };
            sums[4 * band..]
                .iter_mut()
                .zip(harmonics)
                .for_each(|(sum, harmonic)| *sum += f64::from(excess * harmonic));
        }
        sums
    }

    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient) {
        let mut white = whitened(ours.modes.clone(), truth, &self.rings);
        for (mode, (band, harmonics)) in white.modes.iter_mut().zip(&self.weights) {
            let weight: f32 = weights[4 * band..]
                .iter()
                .zip(harmonics)
                .map(|(&weight, harmonic)| weight as f32 * harmonic)
                .sum();
            *mode *= 2.0 * ours.log.len() as f32 * weight;
        }
        add(gradient, &whitened(white, truth, &self.rings));
    }
}
