//! The power spectrum in (Mpc/h)², in the rings of Pylians' `Pk_plane`.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::{Geometry, Map, Rings, Spectrum};

/// Measures P(k).
pub struct Power(Rings);

impl Power {
    /// For maps of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        Self(Rings::new(geometry))
    }

    /// Bands wide enough to hold signal: 16 up to the Nyquist frequency, narrower at low k but of
    /// at least 32 modes, and one for the corners beyond. Bin `i` is ring `i + 1`.
    fn bands(&self) -> Vec<Vec<(usize, f64)>> {
        let geometry = self.0.geometry();
        let band_of = |k: f64| (16.0 * (k / geometry.nyquist()).powf(2.0 / 3.0)).min(16.0) as usize;
        let modes = |band: &[(usize, f64)]| band.iter().map(|(_, count)| count).sum::<f64>();
        let (mut bands, mut latest) = (vec![Vec::new()], 0);
        for (bin, (&k, &count)) in self
            .0
            .wavenumbers()
            .iter()
            .zip(self.0.counts())
            .skip(1)
            .enumerate()
            .filter(|(_, ring)| *ring.1 > 0.0)
        {
            if band_of(k) > latest && modes(&bands[bands.len() - 1]) >= 32.0 {
                bands.push(Vec::new());
            }
            latest = band_of(k);
            bands.last_mut().expect("there is a first band").push((bin, count));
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
        let k = self.0.wavenumbers()[1..].to_vec();
        let empty = (0..k.len()).filter(|bin| self.0.counts()[bin + 1] == 0.0).collect();
        vec![Series {
            empty,
            unit: "(Mpc/h)²",
            ..Series::new(
                "power",
                "P(k)",
                ("k", "k [h/Mpc]"),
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
