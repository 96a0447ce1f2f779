//! Trained models, as they are stored.

use super::{Recipe, Run};
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::field::Geometry;
use crate::io::safetensors::Tensors;
use crate::nn::{Compact, Critic, Generator, Labels, Layout, Parameters};
use serde::{Deserialize, Serialize};
use std::path::Path;

pub(super) const FORMAT_VERSION: u64 = 1;
/// What each network's file is called.
pub(super) const NETWORKS: [&str; 2] = ["generator", "critic"];

/// What a model was trained on, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub(super) format_version: u64,
    /// The version that trained it.
    pub psigan_version: String,
    /// Its data, recipe, budget and seed.
    pub run: Run,
    /// The training maps' rows and columns.
    pub shape: [usize; 2],
    /// Their pixel, in Mpc/h.
    pub pixel: f64,
    /// Their depth, in Mpc/h, if known.
    pub depth: Option<f64>,
    /// The lowest and the highest of each of their labels.
    pub labels: [Labels; 2],
    /// The lowest and highest rms of ln(1+δ) among the lognormal inputs.
    pub contrast: [f32; 2],
    /// The number of training maps.
    pub maps: usize,
    /// The steps taken.
    pub steps: usize,
    /// The step whose weights these are.
    pub selected: usize,
    /// Its weighted error on the validation maps, in percent, if it was selected by that.
    pub validation_error: Option<f64>,
}

impl Card {
    fn critic(&self) -> Result<Critic> {
        let Recipe::Paper(settings) = &self.run.recipe else {
            bail!("this is a compact model, which has no critic"; "give one trained with --preset paper");
        };
        let [rows, cols] = self.shape;
        Critic::new(&settings.critic, Geometry::new(rows, cols, rows.max(cols) as f64 * self.pixel)?)
    }

    /// Writes one of [`NETWORKS`] in a folder.
    pub(super) fn save(
        &self,
        network: &str,
        layout: &Layout,
        parameters: &Parameters,
        folder: &Path,
    ) -> Result<()> {
        let mut file = Tensors::default();
        file.settings = serde_json::to_string(self)?;
        layout.store(parameters, "", &mut file);
        file.write(&folder.join(format!("{network}.safetensors")))
    }

    fn read(path: &Path) -> Result<(Self, Tensors)> {
        const CURE: &str = "give the folder that psigan train wrote";
        let unfinished = path.with_file_name("checkpoint.safetensors");
        ensure!(path != unfinished && (path.is_file() || !unfinished.exists()), "this run is unfinished"; "repeat its command; with --preset paper, --steps 1 ends it at once with its best epoch");
        ensure!(path.is_file(), "there is no model here"; "{CURE}");
        let file = Tensors::read(path)?;
        Ok((crate::io::json::parse(&file.settings, FORMAT_VERSION, CURE)?, file))
    }
}

/// A trained generator.
#[derive(Clone, Debug)]
pub struct Model {
    /// What it was trained on.
    pub card: Card,
    /// The generator's weights.
    pub parameters: Parameters,
}

impl Model {
    pub(super) const FILE: &str = "generator.safetensors";

    /// Reads a folder that training wrote, or the generator's file in it.
    ///
    /// # Errors
    /// If the file is missing, damaged, or from a later psigan.
    pub fn load(model: &Path) -> Result<Self> {
        let path = if model.is_file() { model.to_owned() } else { model.join(Self::FILE) };
        let read = || -> Result<Self> {
            let (card, file) = Card::read(&path)?;
            let parameters = match &card.run.recipe {
                Recipe::Compact => Compact::default().layout().load("", &file)?,
                Recipe::Paper(settings) => Generator::new(&settings.generator)?.layout().load("", &file)?,
            };
            Ok(Self { card, parameters })
        };
        read().at(path.display())
    }

    /// Reads the critic that lies with this model's generator, given the same path as [`Self::load`].
    ///
    /// # Errors
    /// If it is missing, damaged, or from another run.
    pub fn load_critic(&self, model: &Path) -> Result<(Critic, Parameters)> {
        let critic = self.card.critic().at(model.display())?;
        let path = if model.is_file() {
            model.with_file_name("critic.safetensors")
        } else {
            model.join("critic.safetensors")
        };
        let read = || {
            let (card, file) = Card::read(&path)?;
            ensure!(card == self.card, "this critic is from another run than the generator beside it");
            critic.layout().load("", &file)
        };
        let parameters = read().at(path.display())?;
        Ok((critic, parameters))
    }
}
