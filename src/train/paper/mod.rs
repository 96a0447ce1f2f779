//! Training Psi-GAN as a WGAN-GP (Bhambra et al. 2024, sections 3.2 to 3.4).

mod gan;
mod selection;
mod settings;

pub use gan::{Example, Gan, Loss};
pub use settings::{Selection, Settings, Training};

use super::Data;
use super::checkpoint::{Checkpoint, Epoch};
use super::data::Examples;
use super::learner::{Adam, finite};
use super::trainer::Objective;
use crate::field::Rings;
use crate::field::math::deviation;
use crate::nn::{Device, Layout, Parameters};
use crate::workers::on_own_threads;
use crate::{Result, Seed};
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use selection::Validation;

pub(super) struct Adversarial {
    gan: Gan,
    examples: Examples,
    validation: Validation,
    rings: Rings,
}

/// The generator's learning rate after these epochs.
fn rate(training: &Training, epochs: &[Epoch]) -> f64 {
    let rises = epochs
        .windows(2)
        .skip(training.steady_epochs.saturating_sub(1))
        .filter(|pair| pair[1].error > pair[0].error);
    training.learning_rate * training.decay.powi(rises.count() as i32)
}

impl Adversarial {
    pub fn new(settings: &Settings, data: &Data) -> Result<Self> {
        let ([examples, validation], geometry) = (data.split()?, data.training.truth.geometry());
        Ok(Self {
            gan: Gan::new(settings, geometry)?,
            validation: Validation::new(&validation, &settings.selection)?,
            examples,
            rings: Rings::new(geometry),
        })
    }

    /// Example `number` of the run. Each pass takes every map once, in an order of its own.
    fn example(&self, seed: Seed, number: usize) -> Result<Example> {
        let mut order: Vec<usize> = (0..self.examples.truth.count()).collect();
        order.shuffle(&mut seed.stream("order", number / self.examples.truth.count()));
        let (index, mut rng) = (order[number % order.len()], seed.stream("example", number));
        let [lognormal, truth] =
            self.examples.pair(index, &self.rings, &mut rng)?.map(|map| map.log_density());
        Ok(Example {
            lognormal,
            truth,
            labels: self.examples.labels[index],
            paired: self.examples.paired[index],
            mix: rng.random(),
        })
    }

    /// Ends an epoch, and keeps both networks if the generator is the best so far.
    fn validate(&self, Checkpoint { progress, learners }: &mut Checkpoint) -> Result<()> {
        let generator = &self.gan.generator;
        let error = self.validation.error(generator, &generator.layout().weights(&learners[0].current))?;
        finite(&[error as f32])?;
        if progress.best().is_none_or(|best| error < best.error) {
            learners.iter_mut().for_each(|learner| learner.kept = learner.current.clone());
        }
        progress.epochs.push(Epoch {
            step: progress.losses.len(),
            rate: rate(&self.gan.settings.training, &progress.epochs),
            error,
        });
        Ok(())
    }
}

impl Objective for Adversarial {
    fn networks(&self) -> Vec<&Layout> {
        vec![self.gan.generator.layout(), self.gan.critic.layout()]
    }

    fn start(&self, seed: Seed) -> Result<Vec<Parameters>> {
        self.gan.start(seed).map(Vec::from)
    }

    fn examples(&self) -> &Examples {
        &self.examples
    }

    fn terms(&self) -> &'static [&'static str] {
        &["wasserstein_distance", "generated_score", "n_body_score", "gradient_penalty", "pixel_loss"]
    }

    fn epoch(&self) -> f64 {
        let training = &self.gan.settings.training;
        training.epoch_steps.unwrap_or(self.examples.truth.count().div_ceil(training.batch)) as f64
    }

    fn step(&self, state: &mut Checkpoint, devices: &[Device], _: f64) -> Result<()> {
        let (Checkpoint { progress, learners }, training) = (&mut *state, &self.gan.settings.training);
        let (step, batch) = (progress.losses.len(), training.batch);
        let examples = (step * batch..(step + 1) * batch)
            .into_par_iter()
            .map(|number| self.example(progress.run.seed, number));
        let examples: Vec<Example> = examples.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
        examples.iter().for_each(|example| progress.saw_contrast(deviation(&example.lognormal) as f32));

        let shares: Vec<&[Example]> = examples.chunks(batch.div_ceil(devices.len())).collect();

        let losses = on_own_threads(shares.len(), shares.len(), |_, share| {
            let copies = [0, 1].map(|network| learners[network].current.on(&devices[share]));
            let parts = shares[share].chunks(training.maps_at_once.unwrap_or(batch));
            Ok(parts
                .map(|part| self.gan.loss(&copies, part, batch))
                .reduce(Loss::plus)
                .expect("a share is not empty"))
        })?;
        let Loss { terms: terms @ [generated, truth, ..], gradients } = Loss::total(losses);
        finite(&terms)?;
        let rate = rate(training, &progress.epochs);
        for ((learner, gradient), speed) in
            learners.iter_mut().zip(gradients).zip([1.0, training.critic_speed])
        {
            learner.descend(
                gradient,
                step,
                Adam { rate: rate * speed, betas: training.betas, clip: training.clip },
            )?;
        }
        progress.losses.push([&[truth - generated][..], &terms].concat());
        if (step + 1).is_multiple_of(self.epoch() as usize) { self.validate(state) } else { Ok(()) }
    }

    fn finish(&self, state: &mut Checkpoint) -> Result<()> {
        if state.progress.losses.len().is_multiple_of(self.epoch() as usize) {
            return Ok(());
        }
        // A run that is ended because it diverged still has its best epoch.
        self.validate(state).or_else(|error| state.progress.best().map(drop).ok_or(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_halves_at_each_rise_after_the_third_epoch() {
        let epochs = [5.0, 6.0, 7.0, 8.0, 4.0, 4.5].map(|error| Epoch { step: 0, rate: 0.0, error });
        let rates = (0..=6).map(|done| rate(&Training::default(), &epochs[..done]) / 1e-4);
        assert!(rates.eq([1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.25]));
    }
}
