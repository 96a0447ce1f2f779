//! Training the compact generator on statistics.

mod loss;
mod summaries;
mod wasserstein;

use super::Data;
use super::checkpoint::Checkpoint;
use super::data::Examples;
use super::learner::{Adam, finite};
use super::trainer::{Objective, on_own_threads};
use crate::error::ensure;
use crate::field::Rings;
use crate::lognormal::Target;
use crate::nn::{Compact, Device, Input, Labels, Layout, Parameters, tensor, values};
use crate::seed::white_noise;
use crate::{Result, Seed};
use loss::Loss;
use rand::RngExt;
use std::sync::Arc;

const LEARNING_RATE: f64 = 2e-3;

/// Keeps the network's own output near the target spectrum, so that the few rounds of projection in
/// training end where the full solver does.
const SPECTRUM_WEIGHT: f32 = 0.02;

pub(super) struct Statistical {
    network: Compact,
    loss: Loss,
    examples: Examples,
    rings: Arc<Rings>,
    batch: usize,
}

/// What one example gives.
struct Outcome {
    loss: f64,
    gradient: Parameters,
    differences: Vec<f64>,
    contrast: f32,
}

impl Statistical {
    pub fn new(data: &Data) -> Result<Self> {
        let (maps, [lowest, highest]) = (&data.training.truth, Labels::range(&data.training.labels));
        ensure!(lowest == highest, "{}: the maps are of several cosmologies or redshifts, but a compact model serves one", maps.name(); "choose one with --redshift, or use --preset paper");
        Ok(Self {
            network: Compact::default(),
            loss: Loss::new(maps)?,
            examples: data.training.clone(),
            rings: Arc::new(Rings::new(maps.geometry())),
            batch: ((1 << 17) / maps.geometry().pixels()).clamp(2, 8),
        })
    }

    /// Example `number` of the run, which depends on nothing else but the seed.
    fn example(
        &self,
        parameters: &Parameters,
        running: &[f64],
        seed: Seed,
        number: usize,
    ) -> Result<Outcome> {
        let (mut rng, [rows, cols]) = (seed.stream("example", number), self.rings.geometry().shape());
        let index = rng.random_range(0..self.examples.truth.count());
        let [lognormal, truth] = self.examples.pair(index, &self.rings, &mut rng)?;
        let input = Input::new(
            &lognormal,
            self.rings.clone(),
            self.examples.labels[index],
            white_noise(&mut rng, rows * cols),
        );

        let weights = self.network.layout().weights(parameters).trainable();
        let (log, miss) = Compact::project(
            self.network.log_field(&weights, &input),
            &input,
            &Target::of(&truth, &self.rings)?,
        );
        let scored = self.loss.score(&values(log.clone()), &truth, running, &mut rng);
        // The loss comes with its own gradient, so burn is handed a linear function that has the same one.
        let linear = (log * tensor(scored.gradient, [1, rows, cols], &weights.device())).sum()
            + miss * SPECTRUM_WEIGHT;
        Ok(Outcome {
            loss: scored.value,
            gradient: self.network.layout().gradient(&weights, &mut linear.backward()),
            differences: scored.differences,
            contrast: input.contrast,
        })
    }
}

impl Objective for Statistical {
    fn networks(&self) -> Vec<&Layout> {
        vec![self.network.layout()]
    }

    fn start(&self, seed: Seed) -> Result<Vec<Parameters>> {
        Ok(vec![self.network.layout().random(seed)])
    }

    fn examples(&self) -> &Examples {
        &self.examples
    }

    fn terms(&self) -> &'static [&'static str] {
        &["loss"]
    }

    fn epoch(&self) -> f64 {
        self.examples.truth.count() as f64 / self.batch as f64
    }

    fn step(
        &self,
        Checkpoint { progress, learners }: &mut Checkpoint,
        devices: &[Device],
        done: f64,
    ) -> Result<()> {
        let (step, learner) = (progress.losses.len(), &mut learners[0]);
        progress.running.resize(self.loss.summaries(), 0.0);
        let copies: Vec<Parameters> = devices.iter().map(|device| learner.current.on(device)).collect();
        let outcomes = on_own_threads(self.batch, rayon::current_num_threads(), |thread, example| {
            self.example(
                &copies[thread % copies.len()],
                &progress.running,
                progress.run.seed,
                step * self.batch + example,
            )
        })?;
        let loss = (outcomes.iter().map(|outcome| outcome.loss).sum::<f64>() / self.batch as f64) as f32;
        for outcome in &outcomes {
            finite(&[loss, outcome.differences.iter().sum::<f64>() as f32])?;
            for (mean, value) in progress.running.iter_mut().zip(&outcome.differences) {
                *mean += (value - *mean) * 0.15 / self.batch as f64;
            }
            progress.saw_contrast(outcome.contrast);
        }
        progress.losses.push(vec![loss]);
        let warm_up = ((step + 1) as f64 / 10.0).min(1.0);
        let gradient = outcomes.into_iter().map(|outcome| outcome.gradient).reduce(Parameters::plus);
        let adam =
            Adam { rate: LEARNING_RATE * warm_up * (1.0 - 0.97 * done), betas: [0.8, 0.99], clip: 1.0 };
        learner.descend(gradient.expect("a batch is not empty"), step, adam)?;
        // An average over about the last twentieth of the steps so far.
        learner.kept = learner.kept.toward(&learner.current, 20.0 / (step as f32 + 20.0));
        Ok(())
    }
}
