//! What a survey does to convergence maps.

use super::{About, Maps};
use crate::error::ensure;
use crate::field::{Footprint, Map, Mask};
use crate::seed::white_noise;
use crate::{Result, Seed};

/// The noise from galaxies' own shapes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShapeNoise {
    /// The rms of one component of their ellipticity.
    pub ellipticity: f64,
    /// Their number in a square arcminute.
    pub galaxies: f64,
}

impl Maps {
    fn observed(&self) -> Result<Self> {
        ensure!(
            self.geometry.is_angular(),
            "shape noise and masks are for patches of sky, but these maps are {}",
            self.geometry
        );
        Ok(Self { about: About { observed: true, ..self.about.clone() }, ..self.clone() })
    }

    /// The same maps with independent Gaussian noise in each pixel, of rms σe / √(galaxies in a pixel).
    ///
    /// # Errors
    /// Unless the maps are patches of sky, the ellipticity is from 0 to 1, and there are galaxies.
    pub fn with_shape_noise(
        &self,
        ShapeNoise { ellipticity, galaxies }: ShapeNoise,
        seed: Seed,
    ) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&ellipticity) && (1e-3..=1e6).contains(&galaxies),
            "the shape noise is {ellipticity} for {galaxies} galaxies, but those must be from 0 to 1 and from 0.001 to 1e6"
        );
        let rms = (ellipticity / galaxies.sqrt() / (60.0 * self.geometry.pixel().to_degrees())) as f32;
        Ok(self.observed()?.derive(move |index, map| {
            let noise = white_noise(&mut seed.stream("shape noise", index), map.values().len());
            Map::new(
                map.geometry(),
                map.quantity(),
                map.values().iter().zip(noise).map(|(value, noise)| value + rms * noise).collect(),
            )
        }))
    }

    /// The same maps, with zeros outside a mask.
    ///
    /// # Errors
    /// Unless the maps are patches of sky, with the mask's shape.
    pub fn with_mask(&self, mask: Mask) -> Result<Self> {
        let footprint = Footprint::Masked(mask.clone());
        footprint.check(self.geometry.shape())?;
        let masked = self.observed()?.derive(move |_, map| {
            let values =
                map.values().iter().zip(mask.kept()).map(|(&value, &kept)| if kept { value } else { 0.0 });
            Map::new(map.geometry(), map.quantity(), values.collect())
        });
        Ok(Self { footprint, ..masked })
    }
}
