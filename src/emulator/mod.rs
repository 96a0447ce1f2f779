//! Trained models, as users see them.

use crate::error::{At, ensure};
use crate::lognormal::Matched;
use crate::nn::{Compact, Input, Labels, values};
use crate::seed::white_noise;
use crate::train::{Card, Model};
use crate::{Cosmology, Maps, Result, Seed};
use std::path::Path;

/// Turns lognormal maps into N-body-like ones with the same spectrum and mean.
#[derive(Clone, Debug)]
pub struct Emulator(Model);

impl From<Model> for Emulator {
    fn from(model: Model) -> Self {
        Self(model)
    }
}

impl Emulator {
    /// The most pixels in a map that is emulated.
    pub const MAX_PIXELS: usize = 4096 * 4096;

    /// Loads the folder that training wrote.
    ///
    /// # Errors
    /// If it holds no model, or a damaged one.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Model::load(model.as_ref()).map(Self)
    }

    /// What the model was trained on.
    pub fn card(&self) -> &Card {
        &self.0.card
    }

    fn check(&self, maps: &Maps, labels: Labels) -> Result<()> {
        const CURE: &str = "train a model on maps like these";
        let (card, geometry) = (self.card(), maps.geometry());
        let near = |a: f64, b: f64| (a - b).abs() <= 0.01 * b.abs();
        ensure!(
            geometry.pixels() <= Self::MAX_PIXELS,
            "the maps are {geometry}, but at most 4096×4096 can be emulated"
        );
        ensure!(near(geometry.pixel(), card.pixel), "the maps are {geometry}, but the model knows only pixels of {:.4} Mpc/h", card.pixel; "check --box-size, or {CURE}");
        if let Some((depth, known)) = maps.about.depth.zip(card.depth) {
            ensure!(near(depth, known), "the maps are {depth} Mpc/h deep, but the model knows only a depth of {known}"; "{CURE}");
        }
        ensure!(near(1.0 + labels.redshift, 1.0 + card.labels.redshift), "the redshift is {}, but the model knows only z = {}", labels.redshift, card.labels.redshift; "{CURE}");
        for ((name, asked), known) in
            Cosmology::NAMES.iter().zip(labels.cosmology.to_array()).zip(card.labels.cosmology.to_array())
        {
            ensure!(near(asked, known), "{name} is {asked}, but the model knows only {known}"; "pass the model's cosmology, or {CURE}");
        }
        Ok(())
    }

    /// An N-body-like map for each lognormal one. Map `i` depends only on its input, the seed and `i`.
    ///
    /// # Errors
    /// If the pixel, depth, redshift or cosmology is over 1% from what the model was trained on.
    /// A map whose contrast is far from any in training is refused when it is made.
    pub fn emulate(
        &self,
        lognormal: &Maps,
        cosmology: &Cosmology,
        redshift: f64,
        seed: Seed,
    ) -> Result<Matched> {
        let labels = Labels { cosmology: *cosmology, redshift };
        self.check(lognormal, labels).at(lognormal.name())?;
        let (network, Model { card, weights }) = (Compact::default(), self.0.clone());
        let mut emulated = Matched::new(
            "emulated",
            lognormal,
            Some(seed),
            move |index, map, target, rings| {
                let input = Input::new(
                    map,
                    rings.clone(),
                    labels,
                    white_noise(&mut seed.stream("emulate", index), map.values().len()),
                );
                let [lowest, highest] = card.contrast;
                ensure!(
                    (lowest / 2.0..=highest * 2.0).contains(&input.contrast),
                    "ln(1+δ) has an rms of {:.3}, but the model was trained on {lowest:.3} to {highest:.3}", input.contrast;
                    "check --field, and that the maps have the model's redshift and depth"
                );
                target.reach(rings, rings.fft().forward(&values(network.log_field(&weights, &input))))
            },
        );
        (emulated.maps.about.cosmology, emulated.maps.about.redshift) = (Some(*cosmology), Some(redshift));
        Ok(emulated)
    }
}
