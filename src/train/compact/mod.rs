//! Training the compact generator on statistics, and against a small critic.

mod loss;
mod summaries;
mod wasserstein;

use super::Data;
use super::checkpoint::Checkpoint;
use super::data::Examples;
use super::learner::{Adam, finite};
use super::trainer::Objective;
use crate::field::Rings;
use crate::lognormal::Target;
use crate::nn::{
    Compact, Device, Input, Layout, Parameters, PatchCritic, Projected, USUAL_ROUNDS, project, tensor, values,
};
use crate::seed::white_noise;
use crate::workers::on_own_threads;
use crate::{Result, Seed};
use burn::tensor::activation::log_sigmoid;
use loss::Loss;
use rand::RngExt;
use std::sync::Arc;

const LEARNING_RATE: f64 = 2e-3;
/// Keeps the network's own output near the target spectrum, so that the projection has little to do.
const SPECTRUM_WEIGHT: f32 = 0.04;
const CRITIC_WEIGHT: f64 = 0.015;

pub(super) struct Statistical {
    network: Compact,
    critic: PatchCritic,
    loss: Loss,
    examples: Examples,
    rings: Arc<Rings>,
    batch: usize,
}

/// What one example gives.
struct Outcome {
    terms: [f32; 2],
    /// The generator's and the critic's.
    gradients: [Parameters; 2],
    differences: Vec<f64>,
    contrast: f32,
}

impl Statistical {
    pub fn new(data: &Data) -> Result<Self> {
        let rings = Arc::new(Rings::new(data.training.truth.geometry()));
        Ok(Self {
            network: Compact::default(),
            critic: PatchCritic::default(),
            loss: Loss::new(&data.training, rings.clone())?,
            examples: data.training.clone(),
            batch: ((1 << 17) / rings.geometry().pixels()).clamp(2, 8),
            rings,
        })
    }

    /// The critic's logistic loss on a generated and an N-body map, and its gradient.
    fn judge(&self, critic: &Parameters, maps: [&[f32]; 2], input: &Input) -> (f32, Parameters) {
        let (weights, [rows, cols]) =
            (self.critic.layout().weights(critic).trainable(), self.rings.geometry().shape());
        let scores =
            self.critic.of(&weights, tensor(maps.concat(), [2, rows, cols, 1], &weights.device()), input);
        let loss = -log_sigmoid(scores * tensor(vec![-1.0, 1.0], [2, 1, 1, 1], &weights.device())).mean();
        (values(loss.clone())[0], self.critic.layout().gradient(&weights, &mut loss.backward()))
    }

    /// Example `number` of the run, which depends on nothing else but the seed. The critic's
    /// verdict has this `weight` in the generator's loss.
    fn example(
        &self,
        [generator, critic]: &[Parameters; 2],
        running: &[f64],
        weight: f64,
        seed: Seed,
        number: usize,
    ) -> Result<Outcome> {
        let (mut rng, [rows, cols], rings) =
            (seed.stream("example", number), self.rings.geometry().shape(), &self.rings);
        let index = rng.random_range(0..self.examples.truth.count());
        let ([lognormal, truth], labels) =
            (self.examples.pair(index, rings, &mut rng)?, self.examples.labels[index]);
        let input = Input::new(&lognormal, rings.clone(), labels, white_noise(&mut rng, rows * cols));

        let (weights, target) =
            (self.network.layout().weights(generator).trainable(), Target::of(&truth, rings)?);
        let Projected { density, first_miss, .. } =
            project(self.network.log_field(&weights, &input), &input, &target, USUAL_ROUNDS);
        let log = density.clamp_min(1e-3).log();
        let generated = values(log.clone());
        finite(&generated)?;
        let scored = self.loss.score(&generated, &truth, &labels, running, &mut rng);
        let (judged, of_critic) = self.judge(critic, [&generated, &truth.log_density()], &input);
        let fixed = self.critic.layout().weights(critic);
        let adversarial = self.critic.gradient(
            &fixed,
            tensor(generated, [1, rows, cols, 1], &fixed.device()),
            &input,
            |scores| {
                let patches = scores.shape().num_elements() as f64;
                log_sigmoid(scores) * (-weight / patches)
            },
        );

        // The loss comes with its own gradient, so burn is handed a linear function that has the same one.
        let gradient = scored.gradient.iter().zip(values(adversarial)).map(|(own, more)| own + more);
        let linear = (log * tensor(gradient.collect(), [1, rows, cols], &weights.device())).sum()
            + first_miss * SPECTRUM_WEIGHT;
        Ok(Outcome {
            terms: [scored.value as f32, judged],
            gradients: [self.network.layout().gradient(&weights, &mut linear.backward()), of_critic],
            differences: scored.differences,
            contrast: input.contrast,
        })
    }
}

impl Objective for Statistical {
    fn networks(&self) -> Vec<&Layout> {
        vec![self.network.layout(), self.critic.layout()]
    }

    fn start(&self, seed: Seed) -> Result<Vec<Parameters>> {
        Ok(vec![self.network.layout().random(seed), self.critic.layout().random(Seed(!seed.0))])
    }

    fn examples(&self) -> &Examples {
        &self.examples
    }

    fn terms(&self) -> &'static [&'static str] {
        &["loss", "critic_loss"]
    }

    fn epoch(&self) -> f64 {
        self.examples().truth.count() as f64 / self.batch as f64
    }

    fn step(
        &self,
        Checkpoint { progress, learners }: &mut Checkpoint,
        devices: &[Device],
        done: f64,
    ) -> Result<()> {
        let (step, share) = (progress.losses.len(), 1.0 / self.batch as f64);
        progress.running.resize(self.loss.means(), 0.0);
        let copies: Vec<[Parameters; 2]> =
            devices.iter().map(|device| [0, 1].map(|at| learners[at].current.on(device))).collect();
        // The critic has nothing to say until it has learned, and the statistics have done the rough work.
        let weight = CRITIC_WEIGHT * (step as f64 / 300.0).min(1.0).powi(2);
        let outcomes = on_own_threads(self.batch, rayon::current_num_threads(), |thread, example| {
            self.example(
                &copies[thread % copies.len()],
                &progress.running,
                weight,
                progress.run.seed,
                step * self.batch + example,
            )
        })?;
        let terms =
            [0, 1].map(|term| outcomes.iter().map(|outcome| outcome.terms[term]).sum::<f32>() * share as f32);
        finite(&terms)?;
        for outcome in &outcomes {
            finite(&[outcome.differences.iter().sum::<f64>() as f32])?;
            Loss::remember(&mut progress.running, &outcome.differences, share);
            progress.saw_contrast(outcome.contrast);
        }
        progress.losses.push(terms.into());
        // Trained weights need a gentler start.
        let (warm_up, peak) = if progress.run.start.is_some() { (100.0, 0.6) } else { (10.0, 1.0) };
        let schedule = peak * ((step + 1) as f64 / warm_up).min(1.0) * (1.0 - 0.97 * done);

        for (at, learner) in learners.iter_mut().enumerate() {
            let gradient =
                Parameters::total(outcomes.iter().map(|outcome| outcome.gradients[at].clone()).collect());
            learner.descend(
                gradient,
                step,
                Adam { rate: LEARNING_RATE * schedule, betas: [[0.8, 0.5][at], 0.99], clip: 1.0 },
            )?;
            // An average over about the last twentieth of the steps so far.
            learner.kept = learner.kept.toward(&learner.current, 20.0 / (step as f32 + 20.0));
        }
        Ok(())
    }
}
