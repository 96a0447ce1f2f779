//! What theory says of a slab's spectrum, which the fit then corrects.

use crate::Result;
use crate::cosmology::{Halofit, LinearPower, PowerTable, gaussian_variance, slab_power};
use crate::field::Geometry;
use crate::field::math::sinc;
use crate::nn::Labels;
use std::f64::consts::{PI, TAU};

const DEPTH: f64 = Geometry::PAPER_DEPTH;

/// One cosmology at one redshift.
pub(super) struct Theory {
    linear: PowerTable,
    /// Halofit through the slab, with no pixel window.
    pub slab: PowerTable,
    /// What the correction may depend on. The first is the logarithm of the linear amplitude.
    pub features: [f64; Self::FEATURES],
}

impl Theory {
    pub const FEATURES: usize = 8;

    pub fn new(Labels { cosmology, redshift }: &Labels) -> Result<Self> {
        let power = LinearPower::new(cosmology)?;
        let (linear, halofit) = (power.at_redshift(*redshift), Halofit::new(&power, *redshift));
        // Nodes that are even in √k follow the baryon wiggles.
        let nodes = |count: u32, last: f64| {
            (1..=count).map(move |node| last * (f64::from(node) / f64::from(count)).powi(2))
        };
        let volume = PowerTable::new(nodes(1024, 25.0).map(|k| (k, halofit.at(k))))?;
        let slab = PowerTable::new(nodes(128, 2.5).map(|k| (k, slab_power(|k| volume.at(k), k, DEPTH))))?;

        let [fine, coarse] = [1.5, 6.0].map(|radius| gaussian_variance(&linear, radius).ln() / 2.0);
        let (size, slope) = ((fine + coarse) / 2.0, fine - coarse);
        let (matter, baryons) =
            (cosmology.matter_share(1.0 / (1.0 + redshift)), cosmology.omega_b / cosmology.omega_m);
        let features =
            [size, size * size, size.powi(3), slope, size * slope, slope * slope, matter.ln(), baryons];
        Ok(Self { linear, slab, features })
    }

    /// The linear rms of a slab's mean, in a periodic cube of this side. Such a cube has no wave
    /// that is longer than itself, so the rms is not simply as 1/side.
    pub fn deviation_of_mean(&self, side: f64) -> f64 {
        // A slab that fills its cube has no scatter, and would leave nothing to scale by.
        let side = side.max(2.0 * DEPTH);
        let waves = (1..(side / PI) as u32).map(|wave| TAU * f64::from(wave) / side);
        (2.0 * waves.map(|k| self.linear.at(k) * sinc(k * DEPTH / 2.0).powi(2)).sum::<f64>() / side.powi(3))
            .sqrt()
    }
}
