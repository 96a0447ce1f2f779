//! Trained models, as they are stored.

use super::flow::Space;
use super::{Predictor, Recipe, Run};
use crate::Result;
use crate::error::{At, ensure};
use crate::field::Geometry;
use crate::io::safetensors::Tensors;
use crate::nn::{Compact, Critic, Generator, Labels, Layout, Parameters, PatchCritic};
use serde::{Deserialize, Serialize};
use std::path::Path;

pub(super) const FORMAT_VERSION: u64 = 2;
const CURE: &str = "give the folder that psigan train wrote";
/// What each network's file is called.
pub(super) const NETWORKS: [&str; 2] = ["generator", "critic"];

/// What a model was trained on, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub(crate) format_version: u64,
    /// The version that trained it.
    pub psigan_version: String,
    /// Its data, recipe, budget and seed.
    pub run: Run,
    /// The training maps' rows and columns.
    pub shape: [usize; 2],
    /// Their pixel, in Mpc/h, or in radians on the sky.
    pub pixel: f64,
    /// Their depth, in Mpc/h, if known.
    pub depth: Option<f64>,
    /// The lowest and the highest of each of their labels.
    pub labels: [Labels; 2],
    /// The lowest and highest rms of ln(1+δ) among the lognormal inputs. A flow's is over the usual rms for their labels.
    pub contrast: [f32; 2],
    /// The number of training maps.
    pub maps: usize,
    /// The steps taken.
    pub steps: usize,
    /// The step whose weights these are.
    pub selected: usize,
    /// Its weighted error on the validation maps, in percent, if it was selected by that.
    pub validation_error: Option<f64>,
    /// What predicts their spectra, if they have the paper's pixel and depth.
    pub predictor: Option<Predictor>,
    /// A flow's maps, source and scaling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space: Option<Space>,
}

/// The critic of either preset.
#[derive(Clone, Debug)]
pub enum AnyCritic {
    /// The compact generator's.
    Compact(Box<PatchCritic>),
    /// Psi-GAN's.
    Paper(Box<Critic>),
}

impl AnyCritic {
    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        match self {
            Self::Compact(critic) => critic.layout(),
            Self::Paper(critic) => critic.layout(),
        }
    }
}

impl Card {
    fn critic(&self) -> Result<AnyCritic> {
        ensure!(self.space.is_none(), "a flow has no critic");
        let Recipe::Paper(settings) = &self.run.recipe else {
            ensure!(self.format_version > 1, "this compact model is of format version 1, which has no critic"; "train it again");
            return Ok(AnyCritic::Compact(Box::default()));
        };
        let [rows, cols] = self.shape;
        let critic =
            Critic::new(&settings.critic, Geometry::new(rows, cols, rows.max(cols) as f64 * self.pixel)?)?;
        Ok(AnyCritic::Paper(critic.into()))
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

    fn of(file: &Tensors) -> Result<Self> {
        crate::io::json::parse(&file.settings, FORMAT_VERSION, CURE)
    }

    fn read(path: &Path) -> Result<Tensors> {
        let unfinished = path.with_file_name("checkpoint.safetensors");
        ensure!(path != unfinished && (path.is_file() || !unfinished.exists()), "this run is unfinished"; "repeat its command; with --preset paper, --steps 1 ends it at once with its best epoch");
        ensure!(path.is_file(), "there is no model here"; "{CURE}");
        Tensors::read(path)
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
    /// What the shipped flow is called.
    pub const CONVERGENCE: &str = "convergence";

    /// Reads a folder that training wrote, or the generator's file in it.
    ///
    /// # Errors
    /// If the file is missing, damaged, or from a later psigan.
    pub fn load(model: &Path) -> Result<Self> {
        let path = if model.is_file() { model.to_owned() } else { model.join(Self::FILE) };
        Card::read(&path).and_then(|file| Self::of(&file)).at(path.display())
    }

    /// The compact model in `models/`, which serves Quijote's hypercube from z = 0 to 3.
    pub fn shipped() -> Self {
        let file = Tensors::parse(include_bytes!("../../models/generator.safetensors"));
        file.and_then(|file| Self::of(&file)).expect("the shipped model is whole")
    }

    /// The flow in `models/convergence`, for sources at z = 1 and pixels of 6 arcminutes.
    pub fn convergence() -> Self {
        let file = Tensors::parse(include_bytes!("../../models/convergence/generator.safetensors"));
        file.and_then(|file| Self::of(&file)).expect("the shipped flow is whole")
    }

    /// As [`Self::load`], but [`Self::CONVERGENCE`] is the shipped flow, unless a model lies in a folder of that name.
    ///
    /// # Errors
    /// As [`Self::load`].
    pub fn named(model: &Path) -> Result<Self> {
        let own = [Self::FILE, "checkpoint.safetensors"].iter().any(|file| model.join(file).exists());
        if model.as_os_str().eq_ignore_ascii_case(Self::CONVERGENCE) && !own && !model.is_file() {
            Ok(Self::convergence())
        } else {
            Self::load(model)
        }
    }

    fn of(file: &Tensors) -> Result<Self> {
        let card = Card::of(file)?;
        let parameters = match &card.run.recipe {
            Recipe::Compact if card.format_version == 1 => Compact::default().load_unpainted(file)?,
            Recipe::Compact => Compact::default().layout().load("", file)?,
            Recipe::Paper(settings) => Generator::new(&settings.generator)?.layout().load("", file)?,
            Recipe::Flow(settings) => settings.network()?.layout().load("", file)?,
        };
        ensure!(card.space.is_some() == matches!(card.run.recipe, Recipe::Flow(_)), "the model is damaged"; "{CURE}");
        Ok(Self { card, parameters })
    }

    /// Reads the critic that lies with this model's generator, given the same path as [`Self::load`].
    ///
    /// # Errors
    /// If it is missing, damaged, or from another run.
    pub fn load_critic(&self, model: &Path) -> Result<(AnyCritic, Parameters)> {
        let path = if model.is_file() {
            model.with_file_name("critic.safetensors")
        } else {
            model.join("critic.safetensors")
        };
        self.critic_in(|| Card::read(&path)).at(path.display())
    }

    /// The critic of [`Self::shipped`].
    ///
    /// # Errors
    /// If this is another model.
    pub fn shipped_critic(&self) -> Result<(AnyCritic, Parameters)> {
        self.critic_in(|| Tensors::parse(include_bytes!("../../models/critic.safetensors")))
    }

    fn critic_in(&self, read: impl Fn() -> Result<Tensors>) -> Result<(AnyCritic, Parameters)> {
        let (critic, file) = (self.card.critic()?, read()?);
        ensure!(
            Card::of(&file)? == self.card,
            "this critic is from another run than the generator beside it"
        );
        let parameters = critic.layout().load("", &file)?;
        Ok((critic, parameters))
    }
}
