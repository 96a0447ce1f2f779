//! Everything that a run needs to go on.

use super::Model;
use crate::error::At;
use crate::io::safetensors::Tensors;
use crate::nn::{Layout, Weights};
use crate::{Error, Result, Seed};
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::{AdamConfig, ModuleOptimizer};
use burn::tensor::Bytes;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The part of a run's state that is not a tensor.
#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    format_version: u64,
    /// The data and settings. Only a run with the same ones may go on from here.
    pub run: String,
    pub seed: Seed,
    pub seconds: f64,
    /// The loss at each step so far.
    pub losses: Vec<f32>,
    /// The running mean of the summaries' differences.
    pub running: Vec<f64>,
    pub contrast: [f32; 2],
}

pub(super) struct Checkpoint {
    pub progress: Progress,
    pub weights: Weights,
    pub averaged: Weights,
    pub optimiser: ModuleOptimizer,
}

fn optimiser() -> ModuleOptimizer {
    AdamConfig::new()
        .with_beta_1(0.8)
        .with_beta_2(0.99)
        .with_epsilon(1e-8)
        .with_grad_clipping(Some(GradientClippingConfig::Norm(0.2)))
        .init()
}

impl Checkpoint {
    pub fn start(layout: &Layout, run: String, seed: Seed, summaries: usize) -> Self {
        let progress = Progress {
            format_version: Model::FORMAT_VERSION,
            run,
            seed,
            seconds: 0.0,
            losses: Vec::new(),
            running: vec![0.0; summaries],
            contrast: [f32::MAX, 0.0],
        };
        let averaged = layout.random(seed);
        Self { progress, weights: averaged.trainable(), averaged, optimiser: optimiser() }
    }

    pub fn save(&self, layout: &Layout, path: &Path) -> Result<()> {
        let mut file = Tensors::default();
        file.settings = serde_json::to_string(&self.progress)?;
        layout.store(&self.weights, "current.", &mut file);
        layout.store(&self.averaged, "averaged.", &mut file);
        file.set_bytes("optimiser", self.optimiser.into_bytes().map_err(Error::new)?.to_vec());
        file.write(path)
    }

    pub fn load(layout: &Layout, path: &Path) -> Result<Self> {
        const CURE: &str = "delete this file to train from the start";
        let read = || -> Result<Self> {
            let file = Tensors::read(path)?;
            Ok(Self {
                progress: crate::io::json::parse(&file.settings, Model::FORMAT_VERSION, CURE)?,
                weights: layout.load("current.", &file)?.trainable(),
                averaged: layout.load("averaged.", &file)?,
                optimiser: optimiser()
                    .from_bytes(Bytes::from_bytes_vec(file.bytes("optimiser")?.to_vec()))
                    .map_err(Error::new)?,
            })
        };
        read().map_err(|error| error.help(CURE)).at(path.display())
    }
}
