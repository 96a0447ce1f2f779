//! How to train.

use super::{Card, Data, Model, flow, paper};
use crate::error::ensure;
use crate::field::{Footprint, Quantity};
use crate::nn::{Device, Parameters};
use crate::{Result, Seed};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// When to stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    /// Before this much wall-clock time is up. The result depends on the machine's speed.
    Minutes(f64),
    /// After this many steps.
    Steps(usize),
    /// After this many epochs, which by default are passes over the maps.
    Epochs(usize),
}

/// A kind of generator, with its loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recipe {
    /// Filters, a warp and a small U-Net, trained on statistics.
    Compact,
    /// Psi-GAN.
    Paper(Box<paper::Settings>),
    /// A conditional optimal-transport flow.
    Flow(flow::Settings),
}

/// All that a model's weights depend on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// [`Data::describe`].
    pub data: String,
    /// What is trained.
    pub recipe: Recipe,
    /// When it stops.
    pub budget: Budget,
    /// The seed.
    pub seed: Seed,
    /// The model whose weights it started from, in words.
    pub start: Option<String>,
    /// Whether it keeps that model's range and spectrum predictor.
    #[serde(default)]
    pub extend: bool,
}

/// How to train.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What is trained.
    pub recipe: Recipe,
    /// When to stop.
    pub budget: Budget,
    /// The seed; with none, an interrupted run's, or else a fresh one.
    pub seed: Option<Seed>,
    /// The time between checkpoints; with none, 15 seconds, or 30 times as long as writing one takes.
    pub checkpoint_every: Option<Duration>,
    /// Where to train. Each batch is shared between them.
    pub devices: Vec<Device>,
    /// The folder of a model to start from, in place of random weights.
    pub from: Option<PathBuf>,
    /// Whether the maps are more of what that model was trained on. It then keeps its range and its spectrum predictor.
    pub extend: bool,
}

impl Settings {
    /// Training on the CPU.
    pub fn new(recipe: Recipe, budget: Budget, seed: Option<Seed>) -> Self {
        Self {
            recipe,
            budget,
            seed,
            checkpoint_every: None,
            devices: vec![Device::flex()],
            from: None,
            extend: false,
        }
    }

    /// What another run has that these settings, on the data so described, do not.
    pub fn difference(&self, data: &str, other: &Run) -> Option<String> {
        let recipe = match (&other.recipe, &self.recipe) {
            (Recipe::Paper(other), Recipe::Paper(own)) => other.difference(own),
            (Recipe::Flow(other), Recipe::Flow(own)) => {
                (other != own).then(|| format!("other settings ({other:?})"))
            }
            (other, own) => (other != own).then(|| "another preset".into()),
        };
        recipe
            .or_else(|| (other.data != data).then(|| format!("other data ({})", other.data)))
            .or_else(|| {
                (other.start.is_some() != self.from.is_some() || other.extend != self.extend)
                    .then(|| "another start".into())
            })
            .or_else(|| (other.budget != self.budget).then(|| format!("a budget of {:?}", other.budget)))
            .or_else(|| {
                self.seed.is_some_and(|own| own != other.seed).then(|| format!("seed {}", other.seed.0))
            })
    }

    /// The card of the model that is extended, if any.
    pub(super) fn extended(&self, data: &Data) -> Result<Option<Card>> {
        let Some(path) = self.from.as_ref().filter(|_| self.extend) else { return Ok(None) };
        let (card, maps) = (Model::named(path)?.card, &data.training.truth);
        ensure!(card.space.is_none(), "{}: a flow's scaling is fitted to its maps, so it cannot be extended", path.display(); "leave out --extend");
        ensure!((maps.geometry().pixel() / card.pixel - 1.0).abs() < 1e-6 && maps.about.depth == card.depth, "{}: this model has another pixel or depth than {}", path.display(), maps.name(); "leave out --extend");
        Ok(Some(card))
    }

    /// The generator's and the critic's parameters in the model to start from, and that model in words.
    pub(super) fn start(&self, data: &Data) -> Result<Option<(Vec<Parameters>, String)>> {
        let Some(path) = &self.from else { return Ok(None) };
        let model = Model::named(path)?;
        let Card { run, steps, maps, shape, .. } = &model.card;
        let fits = match (&run.recipe, &self.recipe) {
            (Recipe::Paper(old), Recipe::Paper(new)) => {
                old.generator == new.generator
                    && old.critic == new.critic
                    && *shape == data.training.truth.geometry().shape()
            }
            (Recipe::Flow(old), Recipe::Flow(new)) => {
                (old.channels, old.blocks) == (new.channels, new.blocks)
            }
            (old, new) => old == new,
        };
        ensure!(fits, "{}: this model has other networks", path.display(); "give its --preset, and for Psi-GAN its --config and maps of its size");
        let earlier = run.start.as_ref().map_or(String::new(), |earlier| format!(", after {earlier}"));
        let critic = model.card.space.is_none().then(|| model.load_critic(path)).transpose()?;
        Ok(Some((
            [model.parameters.clone()].into_iter().chain(critic.map(|critic| critic.1)).collect(),
            format!("{steps} steps on {maps} maps{earlier}"),
        )))
    }

    pub(super) fn check(&self, data: &Data) -> Result<()> {
        let positive = match self.budget {
            Budget::Minutes(minutes) => minutes > 0.0 && minutes.is_finite(),
            Budget::Steps(count) | Budget::Epochs(count) => count > 0,
        };
        ensure!(positive, "the budget is {:?}, but it must be positive", self.budget);
        ensure!(!self.devices.is_empty(), "training needs a device");
        let maps = &data.training.truth;
        let is_flow = matches!(self.recipe, Recipe::Flow(_));
        ensure!(is_flow || maps.quantity() == Quantity::Overdensity, "{}: the generators are for overdensities, but these maps are convergences", maps.name(); "pass --preset flow");
        ensure!(is_flow || data.source.is_none(), "only a flow is trained from a source of its own"; "pass --preset flow, or leave out --source");
        ensure!(is_flow || maps.footprint == Footprint::Periodic, "{}: the generators are trained on periodic maps", maps.name(); "pass --preset flow");
        let least = if is_flow { 4 } else { 32 };
        let [rows, cols] = maps.geometry().shape();
        ensure!(
            rows.min(cols) >= least && rows * cols <= 1 << 22,
            "{}: training takes maps from {least}×{least} to 2048×2048 pixels, but these are {rows}×{cols}",
            maps.name()
        );
        Ok(())
    }
}
