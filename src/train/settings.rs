//! How to train.

use super::{Data, paper};
use crate::error::ensure;
use crate::field::Quantity;
use crate::nn::Device;
use crate::{Result, Seed};
use serde::{Deserialize, Serialize};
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
}

impl Settings {
    /// Training on the CPU.
    pub fn new(recipe: Recipe, budget: Budget, seed: Option<Seed>) -> Self {
        Self { recipe, budget, seed, checkpoint_every: None, devices: vec![Device::flex()] }
    }

    /// What another run has that these settings, on the data so described, do not.
    pub fn difference(&self, data: &str, other: &Run) -> Option<String> {
        let recipe = match (&other.recipe, &self.recipe) {
            (Recipe::Paper(other), Recipe::Paper(own)) => other.difference(own),
            (other, own) => (other != own).then(|| "another preset".into()),
        };
        recipe
            .or_else(|| (other.data != data).then(|| format!("other data ({})", other.data)))
            .or_else(|| (other.budget != self.budget).then(|| format!("a budget of {:?}", other.budget)))
            .or_else(|| {
                self.seed.is_some_and(|own| own != other.seed).then(|| format!("seed {}", other.seed.0))
            })
    }

    pub(super) fn check(&self, data: &Data) -> Result<()> {
        let positive = match self.budget {
            Budget::Minutes(minutes) => minutes > 0.0 && minutes.is_finite(),
            Budget::Steps(count) | Budget::Epochs(count) => count > 0,
        };
        ensure!(positive, "the budget is {:?}, but it must be positive", self.budget);
        ensure!(!self.devices.is_empty(), "training needs a device");
        let maps = &data.training.truth;
        ensure!(
            maps.quantity() == Quantity::Overdensity,
            "{}: the generators are for overdensities, but these maps are convergences",
            maps.name()
        );
        let [rows, cols] = maps.geometry().shape();
        ensure!(
            rows.min(cols) >= 32 && rows * cols <= 1 << 22,
            "{}: training takes maps from 32×32 to 2048×2048 pixels, but these are {rows}×{cols}",
            maps.name()
        );
        Ok(())
    }
}
