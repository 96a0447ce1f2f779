//! Independent lognormal maps with a given expected spectrum.

use super::{TOLERANCE, through_correlation};
use crate::cosmology::{PowerTable, slab_power};
use crate::error::ensure;
use crate::field::math::{exp, wide};
use crate::field::{Fft, Geometry, Map, Quantity, Rings, Spectrum};
use crate::seed::white_noise;
use crate::{Maps, Result, Seed};
use rayon::prelude::*;
use std::f64::consts::SQRT_2;
use std::sync::Arc;

/// δ = exp(g − σ²/2) − 1 for a Gaussian field g. Its maps keep their cosmic variance, that of
/// their mean included.
#[derive(Clone)]
pub struct Ensemble {
    geometry: Geometry,
    /// What turns each mode of white noise into one of g.
    gains: Arc<Vec<f32>>,
    variance: f64,
    residual: f64,
    depth: Option<f64>,
}

impl Ensemble {
    /// Slabs `depth` Mpc/h deep of a volume with the tabulated 3D spectrum.
    ///
    /// # Errors
    /// If the table does not cover the grid, the depth is not positive, or as [`Self::new`].
    pub fn of_slabs(table: &PowerTable, depth: f64, geometry: Geometry) -> Result<Self> {
        ensure!(
            (1e-3..=1e7).contains(&depth),
            "the depth is {depth}, but it must be between 0.001 and 1e7 Mpc/h"
        );
        let (low, high) = Self::covered(table, geometry)?;
        let slab = |k: f64| slab_power(|k| table.at(k), k, depth);
        let nodes = (0..1025).into_par_iter().map(|i| low * (high / low).powf(f64::from(i) / 1024.0));
        let (projected, of_mean) =
            (PowerTable::new(nodes.map(|k| (k, slab(k))).collect::<Vec<_>>())?, slab(0.0));
        let ensemble = Self::new(|k| if k == 0.0 { of_mean } else { projected.at(k) }, geometry)?;
        Ok(Self { depth: Some(depth), ..ensemble })
    }

    /// Maps with a tabulated spectrum that is already two-dimensional. The mean scatters as the
    /// longest waves do.
    ///
    /// # Errors
    /// If the table does not cover the grid, or as [`Self::new`].
    pub fn of_plane(table: &PowerTable, geometry: Geometry) -> Result<Self> {
        let (low, _) = Self::covered(table, geometry)?;
        Self::new(|k| table.at(k.max(low)), geometry)
    }

    fn covered(table: &PowerTable, geometry: Geometry) -> Result<(f64, f64)> {
        let (low, high) = (geometry.fundamental(), SQRT_2 * geometry.nyquist());
        table.check_covers(low, high).map(|()| (low, high))
    }

    /// Maps whose mode at wavenumber k has the expected power `power(k)`, in (Mpc/h)².
    ///
    /// # Errors
    /// If no lognormal field has that spectrum to 0.1% in every ring. The message gives the
    /// residual reached.
    pub fn new(power: impl Fn(f64) -> f64, geometry: Geometry) -> Result<Self> {
        let (rings, fft) = (Rings::new(geometry), Fft::<f64>::new(geometry.shape()));
        let wanted =
            Spectrum::from_fn(geometry.shape(), |row, col| power(geometry.wavenumber(row, col)).into());
        ensure!(
            wanted.modes.iter().all(|mode| mode.re.is_finite() && mode.re >= 0.0),
            "a power spectrum must be finite and not negative"
        );
        let target = rings.average(|at| wanted.modes[at].re);
        let mut lowest = 0.0_f64;
        let mut gaussian = through_correlation(&fft, geometry, wanted, |xi| {
            lowest = lowest.min(xi);
            xi.max(-0.999).ln_1p()
        });
        // That is exact unless some Gaussian power came out negative. Then it is cut to zero, and
        // the rings are rescaled to make up for it.
        gaussian.update(|_, _, mode| mode.re.max(0.0).into());
        let (mut residual, mut worst) = (f64::INFINITY, 0);
        for _ in 0..30 {
            let reached = through_correlation(&fft, geometry, gaussian.clone(), f64::exp_m1);
            let reached = rings.average(|at| reached.modes[at].re);
            let ratios: Vec<f64> = reached
                .iter()
                .zip(&target)
                .map(|(reached, &target)| if target > 0.0 { reached / target } else { 1.0 })
                .collect();
            let misses = ratios.iter().map(|ratio| (ratio - 1.0).abs()).zip(0..);
            let miss = misses.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are rings");
            if miss.0 < residual {
                (residual, worst) = miss;
            }
            if residual <= TOLERANCE {
                break;
            }
            rings.scale(
                &mut gaussian,
                &ratios.iter().map(|ratio| ratio.clamp(0.5, 2.0).powf(-0.5)).collect::<Vec<_>>(),
            );
        }
        let cause = if lowest <= -1.0 {
            format!("its correlation function falls to {lowest:.2}")
        } else {
            "it needs negative Gaussian power".into()
        };
        ensure!(
            residual <= TOLERANCE,
            "no lognormal field has this spectrum, since {cause}: the residual reached is {:.2}% at k = {:.3} h/Mpc, over the limit of 0.1%", 100.0 * residual, rings.wavenumbers()[worst];
            "use larger pixels or a deeper slab, or a spectrum that is lower or falls less steeply"
        );
        let gains = gaussian.modes.iter().map(|mode| (mode.re.sqrt() / geometry.pixel()) as f32).collect();
        let variance = 2.0 * rings.sum(0.5, |at| gaussian.modes[at].re).iter().sum::<f64>() / geometry.area();
        Ok(Self { geometry, gains: Arc::new(gains), variance, residual, depth: None })
    }

    /// The largest relative error in any ring's expected power.
    pub fn residual(&self) -> f64 {
        self.residual
    }

    /// `count` maps, made as they are read or written. Map `i` depends only on the seed and `i`.
    ///
    /// # Errors
    /// If `count` is zero or over [`Maps::MAX_COUNT`].
    pub fn draw(&self, count: usize, seed: Seed) -> Result<Maps> {
        let (geometry, gains, shift) = (self.geometry, self.gains.clone(), (self.variance / 2.0) as f32);
        let fft = Fft::new(geometry.shape());
        let mut maps = Maps::from_fn("lognormal", geometry, Quantity::Overdensity, count, move |index| {
            // Noise drawn pixel by pixel gives the modes that are their own conjugates their full variance.
            let mut log = fft.forward(&white_noise(&mut seed.stream("ensemble", index), geometry.pixels()));
            log.modes.iter_mut().zip(gains.iter()).for_each(|(mode, gain)| *mode *= gain);
            let mut values = fft.inverse(log);
            wide!(values.iter_mut().for_each(|value| *value = exp(*value - shift) - 1.0));
            Map::new(geometry, Quantity::Overdensity, values)
        })?;
        (maps.about.seed, maps.about.depth) = (Some(seed), self.depth);
        Ok(maps)
    }
}
