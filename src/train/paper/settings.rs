//! Psi-GAN's settings. The defaults are the paper's.

use crate::Result;
use crate::error::{At, ensure};
use crate::nn::{CriticSettings, GeneratorSettings};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// Everything that a TOML file can set, a table for each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The generator.
    pub generator: GeneratorSettings,
    /// The critic.
    pub critic: CriticSettings,
    /// The loss and the optimiser.
    pub training: Training,
    /// The validation error.
    pub selection: Selection,
}

/// The loss and the optimiser (sections 3.2 and 3.3).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// The maps in a step.
    pub batch: usize,
    /// The most that one device works on at once, which bounds its memory.
    pub maps_at_once: Option<usize>,
    /// The steps in an epoch; with none, a pass over the maps.
    pub epoch_steps: Option<usize>,
    /// The generator's first learning rate.
    pub learning_rate: f64,
    /// The critic's rate over the generator's.
    pub critic_speed: f64,
    /// Adam's decay rates.
    pub betas: [f32; 2],
    /// The largest norm of each network's gradient.
    pub clip: f32,
    /// After this many epochs, one whose validation error has risen multiplies the rates by `decay`.
    pub steady_epochs: usize,
    /// See `steady_epochs`.
    pub decay: f64,
    /// The weight of the gradient penalty.
    pub penalty: f32,
    /// The weight of the mean squared difference from the paired N-body map.
    pub pixel: f32,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            batch: 6,
            maps_at_once: None,
            epoch_steps: None,
            learning_rate: 1e-4,
            critic_speed: 3.0,
            betas: [0.5, 0.9],
            clip: 1000.0,
            steady_epochs: 3,
            decay: 0.5,
            penalty: 10.0,
            pixel: 100.0,
        }
    }
}

/// The weights in the validation error (section 3.4).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Of pixel counts.
    pub pixels: f64,
    /// Of peak counts.
    pub peaks: f64,
    /// Of phase differences.
    pub phases: f64,
    /// Of P(k).
    pub power: f64,
    /// Of z = 0, where other redshifts have 1.
    pub today: f64,
}

impl Default for Selection {
    fn default() -> Self {
        Self { pixels: 1.0, peaks: 1.0, phases: 1.0, power: 7.0, today: 2.0 }
    }
}

impl Settings {
    /// Reads a TOML file. A `.safetensors` file that it names is found from its own folder.
    ///
    /// # Errors
    /// If it is not TOML, or has an unknown or unfit setting.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut settings: Self = crate::io::text::read_toml(path).at(path.display())?;
        if let Some(file) = settings.pretrained_file() {
            settings.critic.pretrained = path.with_file_name("").join(file).display().to_string();
        }
        settings.check().at(path.display()).map(|()| settings)
    }

    pub(super) fn pretrained_file(&self) -> Option<&Path> {
        Some(Path::new(&self.critic.pretrained))
            .filter(|path| path.extension().is_some_and(|end| end == "safetensors"))
    }

    /// One of these settings that differs from `other`'s in a way that matters to the weights.
    pub(crate) fn difference(&self, other: &Self) -> Option<String> {
        let [own, other] = [self, other].map(|settings| {
            let mut plain = settings.clone();
            plain.training.maps_at_once = None;
            if let Some(name) = settings.pretrained_file().and_then(Path::file_name) {
                plain.critic.pretrained = name.display().to_string();
            }
            serde_json::json!(plain)
        });
        let tables = own.as_object()?.iter().filter_map(|(name, table)| Some((name, table.as_object()?)));
        let mut all =
            tables.flat_map(|(name, table)| table.iter().map(move |(key, value)| (name, key, value)));
        all.find(|&(name, key, value)| other[name][key] != *value)
            .map(|(name, key, value)| format!("{name}.{key} = {value}"))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { training, selection, .. } = self;
        let count = |count: Option<usize>| count.unwrap_or(1) as f64;
        for (name, value, range) in [
            ("training.batch", training.batch as f64, 1.0..=4096.0),
            ("training.maps_at_once", count(training.maps_at_once), 1.0..=4096.0),
            ("training.epoch_steps", count(training.epoch_steps), 1.0..=1e9),
            ("training.learning_rate", training.learning_rate, 1e-12..=1e6),
            ("training.critic_speed", training.critic_speed, 0.0..=1e3),
            ("training.betas", training.betas[0].into(), 0.0..=0.99999),
            ("training.betas", training.betas[1].into(), 0.0..=0.99999),
            ("training.clip", training.clip.into(), 1e-12..=1e12),
            ("training.decay", training.decay, 1e-3..=1.0),
            ("training.penalty", training.penalty.into(), 0.0..=1e6),
            ("training.pixel", training.pixel.into(), 0.0..=1e6),
            ("selection.pixels", selection.pixels, 0.0..=1e6),
            ("selection.peaks", selection.peaks, 0.0..=1e6),
            ("selection.phases", selection.phases, 0.0..=1e6),
            ("selection.power", selection.power, 0.0..=1e6),
            ("selection.today", selection.today, 1e-6..=1e6),
        ] {
            ensure!(
                range.contains(&value),
                "{name} is {value}, but it must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        ensure!(
            selection.pixels + selection.peaks + selection.phases + selection.power > 0.0,
            "selection gives no statistic any weight"
        );
        Ok(())
    }
}
