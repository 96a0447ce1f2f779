//! Everything that a run needs to go on.

use super::Run;
use super::learner::Learner;
use super::model::{FORMAT_VERSION, NETWORKS};
use crate::error::At;
use crate::io::safetensors::Tensors;
use crate::nn::{Device, Layout};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// What each of a [`Learner`]'s parameters is stored as.
const PARTS: [&str; 4] = ["current", "kept", "mean", "square"];

/// The end of an epoch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Epoch {
    /// The steps taken by then.
    pub step: usize,
    /// The generator's learning rate during it.
    pub rate: f64,
    /// The weighted error on the validation maps, in percent.
    pub error: f64,
}

/// The part of a run's state that is not a tensor.
#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    format_version: u64,
    pub run: Run,
    /// The training time at the end of each step so far.
    pub seconds: Vec<f64>,
    /// The terms of the loss at each.
    pub losses: Vec<Vec<f32>>,
    pub epochs: Vec<Epoch>,
    /// Running means that the objective keeps.
    pub running: Vec<f64>,
    pub contrast: [f32; 2],
}

impl Progress {
    pub fn new(run: Run) -> Self {
        let (seconds, losses, epochs, running) = Default::default();
        Self {
            format_version: FORMAT_VERSION,
            run,
            seconds,
            losses,
            epochs,
            running,
            contrast: [f32::MAX, 0.0],
        }
    }

    /// The first epoch with the lowest error.
    pub fn best(&self) -> Option<&Epoch> {
        self.epochs.iter().min_by(|a, b| a.error.total_cmp(&b.error))
    }

    pub fn saw_contrast(&mut self, contrast: f32) {
        self.contrast = [self.contrast[0].min(contrast), self.contrast[1].max(contrast)];
    }
}

pub(super) struct Checkpoint {
    pub progress: Progress,
    /// The generator, and then any critic.
    pub learners: Vec<Learner>,
}

impl Checkpoint {
    pub fn save(&self, networks: &[&Layout], path: &Path) -> Result<()> {
        let mut file = Tensors::default();
        file.settings = serde_json::to_string(&self.progress)?;
        for ((name, layout), Learner { current, kept, moments: [mean, square] }) in
            NETWORKS.iter().zip(networks).zip(&self.learners)
        {
            for (part, parameters) in PARTS.iter().zip([current, kept, mean, square]) {
                layout.store(parameters, &format!("{name}.{part}."), &mut file);
            }
        }
        file.write(path)
    }

    /// Reads one whose progress passes `check`.
    pub fn load(
        networks: &[&Layout],
        path: &Path,
        device: &Device,
        check: impl Fn(&Progress) -> Result<()>,
    ) -> Result<Self> {
        const CURE: &str = "delete this file to train from the start";
        let damaged = |error: Error| error.help(CURE).at(path.display());
        let file = Tensors::read(path).map_err(damaged)?;
        let progress = crate::io::json::parse(&file.settings, FORMAT_VERSION, CURE).map_err(damaged)?;
        check(&progress).at(path.display())?;
        let learner = |(name, layout): (&&str, &&Layout)| {
            let [current, kept, mean, square] = PARTS
                .map(|part| layout.load(&format!("{name}.{part}."), &file).map(|found| found.on(device)));
            Ok(Learner { current: current?, kept: kept?, moments: [mean?, square?] })
        };
        Ok(Self {
            progress,
            learners: NETWORKS.iter().zip(networks).map(learner).collect::<Result<_>>().map_err(damaged)?,
        })
    }
}
