//! Shifted-lognormal convergence maps (Hilbert, Hartlap & Schneider 2011), whose density is known.

use super::through_correlation;
use crate::Result;
use crate::cosmology::Convergence;
use crate::field::math::exp;
use crate::field::{Fft, Geometry, Map, Quantity, Spectrum};
use std::f64::consts::{PI, TAU};

/// κ = λ (exp(g − σ²/2) − 1), for a periodic Gaussian field g of variance σ².
pub struct ShiftedLognormal {
    geometry: Geometry,
    fft: Fft,
    /// What turns each mode of white noise into one of g.
    gains: Vec<f32>,
    variance: f32,
    shift: f32,
    /// The logarithm of the determinant of that filter.
    volume: f64,
}

impl ShiftedLognormal {
    /// For a patch of sky whose pixels sample the field, so that their spectrum has its aliases.
    pub fn new(theory: &Convergence, geometry: Geometry) -> Self {
        let (fft, period) = (Fft::<f64>::new(geometry.shape()), TAU / geometry.pixel());
        // The four nearest images of a mode are summed. Those further out are nearly white.
        let beyond = (0..120).map(|node| 2.0 * period / PI.sqrt() * (0.05 * (f64::from(node) + 0.5)).exp());
        let white =
            beyond.map(|ell| 0.05 * TAU * (ell / period).powi(2) * theory.spectrum.at(ell)).sum::<f64>();
        let wanted = Spectrum::from_fn(geometry.shape(), |row, col| {
            let [a, b] = geometry.wavevector(row, col).map(f64::abs);
            let images = [[a, b], [period - a, b], [a, period - b], [period - a, period - b]];
            // A patch's mean scatters as the waves that are about as long as it.
            let power =
                images.map(|[a, b]| theory.spectrum.at((a * a + b * b).sqrt().max(geometry.fundamental())));
            ((white + power.iter().sum::<f64>()) / theory.shift.powi(2)).into()
        });
        let gaussian = through_correlation(&fft, geometry, wanted.clone(), |xi| xi.max(-0.9).ln_1p());
        // Where that would need negative power, a smooth floor keeps the density defined.
        let gain = |(own, wanted): (&rustfft::num_complex::Complex64, &rustfft::num_complex::Complex64)| {
            ((own.re + own.re.hypot(0.1 * wanted.re)) / 2.0).sqrt() / geometry.pixel()
        };
        let gains: Vec<f64> = gaussian.modes.iter().zip(&wanted.modes).map(gain).collect();
        let [rows, cols] = geometry.shape();
        // A column stands for its mirror image too, unless it is its own.
        let over_modes = |term: fn(f64) -> f64| -> f64 {
            let copies = |col: usize| if col == 0 || 2 * col == cols { 1.0 } else { 2.0 };
            gains.iter().enumerate().map(|(at, &gain)| copies(at / rows) * term(gain)).sum()
        };
        Self {
            geometry,
            fft: Fft::new(geometry.shape()),
            variance: (over_modes(|gain| gain * gain) / geometry.pixels() as f64) as f32,
            volume: over_modes(f64::ln),
            gains: gains.iter().map(|&gain| gain as f32).collect(),
            shift: theory.shift as f32,
        }
    }

    fn filtered(&self, values: &[f32], factor: fn(f32) -> f32) -> Vec<f32> {
        let mut spectrum = self.fft.forward(values);
        spectrum.modes.iter_mut().zip(&self.gains).for_each(|(mode, &gain)| *mode *= factor(gain));
        self.fft.inverse(spectrum)
    }

    /// The map for one unit normal value in each pixel.
    ///
    /// # Errors
    /// If the noise is so large that the map overflows.
    ///
    /// # Panics
    /// If the noise does not fill the geometry.
    pub fn map(&self, noise: &[f32]) -> Result<Map> {
        let mut values = self.filtered(noise, |gain| gain);
        values
            .iter_mut()
            .for_each(|g| *g = self.shift * (exp((*g - self.variance / 2.0).clamp(-80.0, 80.0)) - 1.0));
        Map::new(self.geometry, Quantity::Convergence, values)
    }

    /// The gradient with respect to the noise that made `map`, given that with respect to `map`.
    pub fn pull_back(&self, map: &Map, gradient: &[f32]) -> Vec<f32> {
        let of_field =
            map.values().iter().zip(gradient).map(|(kappa, gradient)| (kappa + self.shift) * gradient);
        self.filtered(&of_field.collect::<Vec<_>>(), |gain| gain)
    }

    /// ln p(κ), as a density over the pixels' values, with the terms of only the pixels that are `kept`.
    /// It is −∞ if one of those is at most −λ.
    pub fn log_density(&self, map: &Map, kept: &[bool]) -> f64 {
        if map.values().iter().zip(kept).any(|(&kappa, &kept)| kept && kappa <= -self.shift) {
            return f64::NEG_INFINITY;
        }
        let logs: Vec<f32> = map
            .values()
            .iter()
            .map(|&kappa| if kappa > -self.shift { (kappa / self.shift).ln_1p() } else { 0.0 })
            .collect();
        let noise =
            self.filtered(&logs.iter().map(|log| log + self.variance / 2.0).collect::<Vec<_>>(), f32::recip);
        let constant = TAU.ln() / 2.0 + f64::from(self.shift).ln() + self.volume / logs.len() as f64;
        let terms = noise.iter().zip(&logs).zip(kept).filter(|(_, kept)| **kept);
        -terms
            .map(|((&noise, &log), _)| f64::from(noise).powi(2) / 2.0 + f64::from(log) + constant)
            .sum::<f64>()
    }
}
