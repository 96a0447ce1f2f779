//! Drawing a map's spectrum and mean from the white noise that also gives its phases.
//!
//! The noise's power in a band, over its expectation, is a gamma variable g. Each band of the map
//! gets a product of powers of those of the bands up to it, so the logarithms have the fitted
//! covariance. A Gaussian field would have just its own g. The powers do not depend on the map's
//! size, and g's variance falls as 1/area, as a spectrum's does.

use crate::Result;
use crate::cosmology::PowerTable;
use crate::field::math::deviation;
use crate::field::{Map, Rings, Spectrum};
use crate::lognormal::{Target, partner, rough_partner};
use ndarray::{Array1, Array2, Axis, s};
use statrs::function::gamma::{digamma, ln_gamma};

/// The distribution of spectra for one cosmology, redshift and size of map.
#[derive(Clone, Debug)]
pub struct Spectra {
    mean: Array1<f64>,
    /// The spectrum's shape between rings.
    shape: PowerTable,
    /// Each ring's modes in each band.
    bands: Array2<f64>,
    /// What the logarithms of the mean density and of each band take from the noise's mean, and from each ln g.
    response: Array2<f64>,
    /// The logarithm of what that makes each on average.
    offsets: Array1<f64>,
}

impl Spectra {
    /// `factor` is the Cholesky factor of the covariance in maps with `modes` in each band. The
    /// scatter of the mean density is `growth` times theirs.
    pub(super) fn new(
        mean: Array1<f64>,
        shape: PowerTable,
        factor: Array2<f64>,
        modes: &[f64],
        growth: f64,
        bands: Array2<f64>,
    ) -> Self {
        let (mut response, own) = (factor, bands.sum_axis(Axis(0)));
        response.column_mut(0).mapv_inplace(|value| value * growth);
        let mut offsets = response.column(0).pow2() / 2.0;
        for (band, (&trained, &own)) in modes.iter().zip(&own).enumerate().filter(|(_, (_, own))| **own > 0.0)
        {
            let mut powers = response.column_mut(band + 1);
            if trained > 0.0 {
                // The variance of ln g is the trigamma function.
                let deviation = ((digamma(trained + 1e-3) - digamma(trained - 1e-3)) / 2e-3).sqrt();
                powers.mapv_inplace(|value| (value / deviation).max(-own / 4.0));
            } else {
                powers[band + 1] = 1.0;
            }
            offsets += &powers.mapv(|power| ln_gamma(own + power) - ln_gamma(own) - power * own.ln());
        }
        Self { mean, shape, bands, response, offsets }
    }

    /// The expected power in each ring, in (Mpc/h)². Ring 0 is not used.
    pub fn mean(&self) -> Vec<f64> {
        self.mean.to_vec()
    }

    /// The lognormal map for a field of white noise of unit variance.
    ///
    /// # Errors
    /// If the noise is blank.
    pub fn lognormal(&self, noise: &Map, rings: &Rings) -> Result<Map> {
        /// In the rings up to this one, the modes differ much in k and so in power.
        const WIDE: usize = 16;
        let (mut modes, geometry) = (rings.fft().forward(noise.values()), rings.geometry());
        let (target, last) = (self.draw(&modes, rings), WIDE as f64 * geometry.fundamental());
        let tilt = |row: isize, col: isize| {
            self.shape.at(geometry.wavenumber(row, col).clamp(1e-4, last)).sqrt() as f32
        };
        let rest = self.shape.at(last).sqrt() as f32;
        modes.update(|row, col, mode| {
            mode * if row.unsigned_abs().max(col.unsigned_abs()) < WIDE { tilt(row, col) } else { rest }
        });
        let phases = rings.fft().inverse(modes);
        let (map, _) = partner(&target, rings, &phases)?;
        // Now and then, for the steepest spectra, a draw is one that no lognormal map has. Solving for it empties the voids.
        let variance = (deviation(map.values()) / (1.0 + target.mean)).powi(2);
        if deviation(&map.log_density()).powi(2) < 1.4 * variance.ln_1p() {
            Ok(map)
        } else {
            rough_partner(&target, rings, &phases)
        }
    }

    /// The spectrum and mean for these modes of white noise of unit variance.
    pub fn draw(&self, noise: &Spectrum, rings: &Rings) -> Target {
        let geometry = rings.geometry();
        let power = Array1::from(rings.power(noise)) / geometry.pixel().powi(2);
        let modes = self.bands.sum_axis(Axis(0)) + 1e-30;
        let logs = ((power.dot(&self.bands) + 1e-30) / modes).ln();
        let level = f64::from(noise.modes[0].re) / (geometry.pixels() as f64).sqrt();
        let drawn = self.response.dot(&Array1::from_iter([level].into_iter().chain(logs.iter().copied())))
            - &self.offsets;
        let gains =
            self.bands.mapv(|modes| f64::from(modes > 0.0)).dot(&(&drawn.slice(s![1..]) - &logs).exp());
        Target { power: (power * gains * &self.mean).to_vec(), mean: drawn[0].exp_m1() }
    }
}
