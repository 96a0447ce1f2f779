//! A flow's settings, as a TOML file gives them.

use crate::Result;
use crate::error::{At, ensure};
use crate::nn::Velocity;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// How sources are paired with targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Coupling {
    /// By exact assignment on ‖Δθ‖² + ε‖Δx‖², which keeps the cosmology
    Conditional,
    /// By exact assignment on ‖Δx‖²
    Unconditional,
    /// At random
    Independent,
}

/// The network, its training and its solver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How maps are paired.
    pub coupling: Coupling,
    /// The weight of the maps' mean squared difference, in units of their variance, beside the standardised labels'.
    pub epsilon: f64,
    /// The pairs that are assigned at once.
    pub pairs: usize,
    /// The pairs in a step.
    pub batch: usize,
    /// Adam's highest rate.
    pub learning_rate: f64,
    /// The noise on the standardised labels that the network sees in training. With few cosmologies, it
    /// keeps the network from learning each simulation's own cosmic variance.
    pub label_noise: f32,
    /// The network's channels.
    pub channels: usize,
    /// Its residual blocks.
    pub blocks: usize,
    /// The solver's Runge–Kutta steps, each of four evaluations.
    pub solver_steps: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            coupling: Coupling::Conditional,
            epsilon: 0.1,
            pairs: 256,
            batch: 4,
            learning_rate: 3e-3,
            label_noise: 0.0,
            channels: 16,
            blocks: 2,
            solver_steps: 4,
        }
    }
}

impl Settings {
    /// # Errors
    /// If the file is not TOML, or has an unknown or unfit setting.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let read = crate::io::text::read_toml::<Self>(path.as_ref());
        read.and_then(|settings| settings.network().map(|_| settings)).at(path.as_ref().display())
    }

    /// # Errors
    /// If a setting is out of range.
    pub fn network(&self) -> Result<Velocity> {
        for (name, value, range) in [
            ("epsilon", self.epsilon, 0.0..=1e6),
            ("batch", self.batch as f64, 1.0..=4096.0),
            ("pairs", self.pairs as f64, self.batch as f64..=4096.0),
            ("learning_rate", self.learning_rate, 1e-12..=1e6),
            ("label_noise", self.label_noise.into(), 0.0..=10.0),
            ("channels", self.channels as f64, 1.0..=512.0),
            ("blocks", self.blocks as f64, 0.0..=32.0),
            ("solver_steps", self.solver_steps as f64, 1.0..=1024.0),
        ] {
            ensure!(
                range.contains(&value),
                "{name} is {value}, but it must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        Ok(Velocity::new(self.channels, self.blocks))
    }
}
