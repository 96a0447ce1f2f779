//! Training a generator on N-body maps.

mod checkpoint;
mod loss;
mod objective;
mod summaries;
mod trainer;
mod wasserstein;

pub use trainer::{Budget, Settings, train};

use crate::error::{At, ensure};
use crate::io::safetensors::Tensors;
use crate::nn::{Compact, Labels, Weights};
use crate::{Result, Seed};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A kind of generator, with its loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Filters, a warp and a small U-Net, trained on statistics; minutes on a laptop
    Compact,
}

/// What a model was trained on, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    format_version: u64,
    /// The version that trained it.
    pub psigan_version: String,
    /// The kind of generator.
    pub preset: Preset,
    /// The training maps' pixel, in Mpc/h.
    pub pixel: f64,
    /// Their depth, in Mpc/h, if known.
    pub depth: Option<f64>,
    /// Their cosmology and redshift.
    pub labels: Labels,
    /// The lowest and highest rms of ln(1+δ) among the lognormal inputs.
    pub contrast: [f32; 2],
    /// The number of training maps.
    pub maps: usize,
    /// The steps taken.
    pub steps: usize,
    /// The seed.
    pub seed: Seed,
    /// A fingerprint of the maps, and the settings.
    pub run: String,
}

/// A trained generator, as it is stored.
#[derive(Clone, Debug)]
pub struct Model {
    /// What it was trained on.
    pub card: Card,
    /// The weights of a [`Compact`].
    pub weights: Weights,
}

impl Model {
    const FORMAT_VERSION: u64 = 1;
    const FILE: &str = "generator.safetensors";

    /// Writes `generator.safetensors` in a folder.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut file = Tensors::default();
        file.settings = serde_json::to_string(&self.card)?;
        Compact::default().layout().store(&self.weights, "", &mut file);
        file.write(&folder.join(Self::FILE))
    }

    /// Reads a folder that [`Self::save`] wrote, or the file in it.
    ///
    /// # Errors
    /// If the file is missing, damaged, or from a later psigan.
    pub fn load(model: &Path) -> Result<Self> {
        let path = if model.is_file() { model.to_owned() } else { model.join(Self::FILE) };
        let read = || {
            ensure!(path.is_file(), "there is no model here"; "give the folder that psigan train wrote");
            let file = Tensors::read(&path)?;
            let card = crate::io::json::parse(
                &file.settings,
                Self::FORMAT_VERSION,
                "give the folder that psigan train wrote",
            )?;
            Ok(Self { card, weights: Compact::default().layout().load("", &file)? })
        };
        read().at(path.display())
    }
}
