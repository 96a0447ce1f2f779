//! Maps from a cosmology and a redshift alone.

use super::Emulator;
use crate::error::{bail, ensure};
use crate::field::{Footprint, Geometry, Map, Quantity, Rings};

use crate::nn::Labels;
use crate::seed::white_noise;
use crate::train::flow::{Source, Space};
use crate::train::{Predictor, Spectra};
use crate::{Cosmology, Maps, Result, Seed};
use std::ops::RangeInclusive;

impl Emulator {
    /// The sides, in pixels, of the maps that can be generated.
    pub const SIDES: RangeInclusive<usize> = 64..=4096;

    /// `count` independent maps of 512² pixels, which are made as they are read or written.
    ///
    /// # Errors
    /// As [`Self::generate_sized`].
    pub fn generate(&self, cosmology: &Cosmology, redshift: f64, count: usize, seed: Seed) -> Result<Maps> {
        self.generate_sized(cosmology, redshift, 512, count, seed)
    }

    /// `count` independent maps of `side`² pixels. Map `i` has the same noise for every count,
    /// cosmology and redshift, so one seed gives nearby maps for nearby cosmologies.
    ///
    /// # Errors
    /// If the side is not among [`Self::SIDES`], or as [`Self::generate_from`].
    pub fn generate_sized(
        &self,
        cosmology: &Cosmology,
        redshift: f64,
        side: usize,
        count: usize,
        seed: Seed,
    ) -> Result<Maps> {
        let geometry = self.geometry([side; 2])?;
        let noise = Maps::from_fn("generated", geometry, Quantity::Overdensity, count, move |index| {
            Map::new(
                geometry,
                Quantity::Overdensity,
                white_noise(&mut seed.stream("generate", index), side * side),
            )
        })?;
        self.generate_from(&noise, &Labels { cosmology: *cosmology, redshift }, seed)
    }

    /// The geometry of generated maps of this shape.
    ///
    /// # Errors
    /// If a side is not among [`Self::SIDES`].
    pub fn geometry(&self, shape @ [rows, cols]: [usize; 2]) -> Result<Geometry> {
        for side in shape {
            ensure!(
                Self::SIDES.contains(&side),
                "the side is {side} pixels, but it must be from {} to {}",
                Self::SIDES.start(),
                Self::SIDES.end()
            );
        }
        match self.card().space.as_ref().map(|space| space.geometry).filter(Geometry::is_angular) {
            Some(sky) => sky.resized(shape),
            None => Geometry::new(rows, cols, rows.max(cols) as f64 * Geometry::PAPER_PIXEL),
        }
    }

    /// A map for each field of white noise of unit variance, which sets its phases, spectrum and
    /// mean. The seed is for the finest detail.
    ///
    /// # Errors
    /// As [`Self::spectra`] and [`Self::emulate_each`].
    pub fn generate_from(&self, noise: &Maps, labels: &Labels, seed: Seed) -> Result<Maps> {
        if let Some(Space { quantity: Quantity::Convergence, source, .. }) = self.card().space {
            let (flow, own, noise) = (self.flow(noise.geometry())?, *labels, noise.clone());
            let lognormal = flow.source(labels)?;
            let mut maps = Maps::from_fn(
                "generated",
                noise.geometry(),
                Quantity::Convergence,
                noise.count(),
                move |index| flow.forward(&lognormal.map(noise.get(index)?.values())?, &own),
            )?;
            (maps.about.seed, maps.footprint) = (Some(seed), Footprint::Bounded);
            if let Source::Lognormal(cell) = source {
                maps.about.cell = cell;
            }
            return Ok(super::labelled(super::sparing(maps), &[*labels]));
        }
        let rings = Rings::new(noise.geometry());
        let spectra = self.spectra(labels, &rings)?;
        let mut lognormal = noise.derive(move |_, noise| spectra.lognormal(noise, &rings));
        lognormal.about.depth = self.card().depth;
        let (emulated, limits) = (
            self.emulate(&lognormal, &labels.cosmology, labels.redshift, seed)?.maps,
            self.predictor()?.limits,
        );
        // When a small map draws far more power than its clusters hold, setting its spectrum can leave rings around them.
        let mut maps = emulated
            .derive(move |_, map| Map::new(map.geometry(), map.quantity(), limits.restrain(map)))
            .named("generated");
        maps.about.seed = Some(seed);
        Ok(maps)
    }

    /// The predicted spectrum and its scatter, for maps with these rings.
    ///
    /// # Errors
    /// If the model is for another pixel or depth than the paper's, or the labels are outside its range.
    pub fn spectra(&self, labels: &Labels, rings: &Rings) -> Result<Spectra> {
        let card = self.card();
        let depth = card.depth.map_or("unknown".into(), |depth| format!("{depth} Mpc/h"));
        ensure!(
            Geometry::is_papers(card.pixel, card.depth),
            "maps are generated with pixels of {:.4} Mpc/h and a depth of {} Mpc/h, but this model's pixel is {:.4} Mpc/h and its depth is {depth}", Geometry::PAPER_PIXEL, Geometry::PAPER_DEPTH, card.pixel;
            "give it lognormal maps of its own geometry, with psigan lognormal and psigan emulate"
        );
        labels.check()?;
        self.check_labels(labels)?;
        self.predictor()?.at(labels, rings)
    }

    fn predictor(&self) -> Result<&Predictor> {
        let Some(predictor) = &self.card().predictor else {
            bail!("this model has no spectrum predictor, since it is of format version 1, had under {} maps, or has cosmologies beyond the built-in linear spectrum's", Predictor::MIN_MAPS; "train it again, or use psigan emulate");
        };
        Ok(predictor)
    }
}
