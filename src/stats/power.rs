//! The power spectrum in (Mpc/h)², or Cℓ in steradians, in the rings of Pylians' `Pk_plane`.

use super::{BinSettings, Estimator, Panel, Scoring, Series};
use crate::field::{Geometry, Map, Rings, Spectrum};

/// The fewest modes in a band.
const MIN_MODES: f64 = 32.0;

/// Measures P(k).
pub struct Power(Rings, BinSettings);

impl Power {
    /// For maps of this geometry.
    pub fn new(geometry: Geometry, settings: &BinSettings) -> Self {
        Self(Rings::new(geometry), settings.clone())
    }

    /// Bands wide enough to hold signal: equal steps in k^⅔, which go on into the corners beyond
    /// the Nyquist frequency. Bin `i` is ring `i + 1`.
    fn bands(&self) -> Vec<Vec<(usize, f64)>> {
        let (rings, [lowest, highest]) = (&self.0, self.1.k_range.unwrap_or([0.0, f64::INFINITY]));
        let band_of =
            |k: f64| (self.1.power as f64 * (k / rings.geometry().nyquist()).powf(2.0 / 3.0)) as usize;
        let chosen = rings
            .wavenumbers()
            .iter()
            .zip(rings.counts())
            .skip(1)
            .enumerate()
            .filter(|(_, (k, count))| **count > 0.0 && (lowest..=highest).contains(*k));
        let modes = |band: &[(usize, f64)]| band.iter().map(|(_, count)| count).sum::<f64>();
        let (mut bands, mut latest) = (Vec::<Vec<_>>::new(), 0);
        let mut left: f64 = chosen.clone().map(|(_, (_, count))| count).sum();
        for (bin, (&k, &count)) in chosen {
            match bands.last_mut() {
                Some(band) if band_of(k) == latest || modes(band).min(left) < MIN_MODES => {
                    band.push((bin, count))
                }
                _ => bands.push(vec![(bin, count)]),
            }
            (latest, left) = (band_of(k), left - count);
        }
        bands
            .iter()
            .map(|band| (band, modes(band)))
            .map(|(band, total)| band.iter().map(|&(bin, count)| (bin, count / total)).collect())
            .collect()
    }
}

impl Estimator for Power {
    fn series(&self) -> Vec<Series> {
        let (geometry, k) = (self.0.geometry(), self.0.wavenumbers()[1..].to_vec());
        let title = if geometry.is_angular() { "C(ℓ)" } else { "P(k)" };
        vec![Series {
            empty: (0..k.len()).filter(|bin| self.0.counts()[bin + 1] == 0.0).collect(),
            unit: geometry.unit_of_area(1),
            coordinates: geometry.is_angular().then(|| ("ell", k.clone())).into_iter().collect(),
            ..Series::new(
                "power",
                title,
                ("k", geometry.wavenumber_label()),
                k,
                Panel::Logarithmic,
                Scoring::Bands(self.bands()),
            )
        }]
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        self.0.power(spectrum).split_off(1)
    }
}
