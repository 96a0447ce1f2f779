//! Flow matching with conditional optimal transport, after Zeghal, Remy et al. 2025.
//!
//! The velocity is triangular: it moves the map and leaves its labels alone. A pair is joined by
//! x₀ cos(πt/2) + x₁ sin(πt/2). That is the straight path, rescaled and retimed, so it gives the
//! same transport. But between sets with one spectrum it keeps the variance, so the velocity holds
//! only the correction, and a few steps solve it.

mod assignment;
mod pairing;
mod settings;
mod space;

pub use assignment::assign;
pub use settings::{Coupling, Settings};
pub use space::{Source, Space, field_of, map_of};

use super::Data;
use super::checkpoint::Checkpoint;
use super::data::Examples;
use super::learner::{Adam, finite};
use super::trainer::Objective;
use crate::nn::{Device, Labels, Layout, Parameters, Velocity, tensor, values};
use crate::seed::white_noise;
use crate::workers::on_own_threads;
use crate::{Result, Seed};
use burn::tensor::Tensor;
use pairing::{Pair, Pairing};
use rand::RngExt;
use std::f32::consts::FRAC_PI_2;
use std::sync::{Arc, Mutex};

/// The network is periodic, so the loss leaves out this many pixels at the edges of maps that are not.
const MARGIN: usize = 6;

pub(super) struct Matching {
    settings: Settings,
    network: Velocity,
    pairing: Pairing,
    /// The latest pool, and its number.
    pool: Mutex<Option<(usize, Arc<Vec<Pair>>)>>,
}

/// The mean square of a field, and of its steps between neighbours.
fn squares(field: Tensor<3>) -> [Tensor<1>; 2] {
    let steps = |axis: usize| {
        let length = field.dims()[axis] - 1;
        (field.clone().narrow(axis, 1, length) - field.clone().narrow(axis, 0, length)).square().mean()
    };
    [field.clone().square().mean(), steps(1) + steps(2)]
}

impl Matching {
    pub fn new(settings: &Settings, data: &Data) -> Result<Self> {
        Ok(Self {
            network: settings.network()?,
            settings: settings.clone(),
            pairing: Pairing::new(data)?,
            pool: Mutex::default(),
        })
    }

    fn pool(&self, seed: Seed, number: usize) -> Result<Arc<Vec<Pair>>> {
        let mut latest = self.pool.lock().expect("pairing does not panic");
        let pairs = match latest.take().filter(|(own, _)| *own == number) {
            Some((_, pairs)) => pairs,
            None => Arc::new(self.pairing.pool(&self.settings, seed, number)?),
        };
        Ok(latest.insert((number, pairs)).1.clone())
    }

    /// One pair's loss and its gradient. `roughness` is the usual ratio of [`squares`].
    fn example(
        &self,
        parameters: &Parameters,
        pair: &Pair,
        time: f32,
        blur: &[f32],
        roughness: f32,
    ) -> (f32, Parameters) {
        let (weights, rings) = (self.network.layout().weights(parameters).trainable(), &self.pairing.rings);
        let ([rows, cols], (sin, cos), [from, to]) =
            (rings.geometry().shape(), (FRAC_PI_2 * time).sin_cos(), &pair.fields);
        let mix = |a: f32, b: f32| {
            tensor(
                from.iter().zip(to).map(|(from, to)| a * from + b * to).collect(),
                [1, rows, cols],
                &weights.device(),
            )
        };
        let labels =
            pair.labels.iter().zip(blur).zip(self.pairing.space.gain()).map(|((label, noise), gain)| {
                if gain > 0.0 { label + self.settings.label_noise * noise } else { 0.0 }
            });
        let labels = tensor(labels.collect(), [1, Labels::COUNT], &weights.device());
        let miss = self.network.of(&weights, rings, mix(cos, sin), labels, time)
            - mix(-FRAC_PI_2 * sin, FRAC_PI_2 * cos);
        let margin = if self.pairing.is_periodic() { 0 } else { MARGIN.min(rows.min(cols) / 4) };
        // Any weighting of the modes has the same minimum. This one gives the faint small scales their share.
        let [plain, steps] =
            squares(miss.narrow(1, margin, rows - 2 * margin).narrow(2, margin, cols - 2 * margin));
        let loss = plain + steps * (2.0 / roughness);
        (values(loss.clone())[0], self.network.layout().gradient(&weights, &mut loss.backward()))
    }
}

impl Objective for Matching {
    fn networks(&self) -> Vec<&Layout> {
        vec![self.network.layout()]
    }

    fn start(&self, seed: Seed) -> Result<Vec<Parameters>> {
        Ok(vec![self.network.layout().random(seed)])
    }

    fn examples(&self) -> &Examples {
        &self.pairing.targets
    }

    fn space(&self) -> Option<Space> {
        Some(self.pairing.space.clone())
    }

    fn terms(&self) -> &'static [&'static str] {
        &["loss"]
    }

    fn epoch(&self) -> f64 {
        self.examples().truth.count() as f64 / self.settings.batch as f64
    }

    fn step(
        &self,
        Checkpoint { progress, learners }: &mut Checkpoint,
        devices: &[Device],
        done: f64,
    ) -> Result<()> {
        let (step, seed, batch, size) = (
            progress.losses.len(),
            progress.run.seed,
            self.settings.batch,
            self.pairing.pool_size(&self.settings),
        );
        let (pool, learner) = (self.pool(seed, step * batch / size)?, &mut learners[0]);
        if progress.running.is_empty() {
            let [rows, cols] = self.pairing.space.geometry.shape();
            let ratio = |pair: &Pair| {
                let [plain, steps] =
                    squares(tensor(pair.fields[1].clone(), [1, rows, cols], &Device::flex()));
                f64::from(values(steps / plain)[0])
            };
            progress.running = vec![(pool.iter().map(ratio).sum::<f64>() / size as f64).max(0.01)];
        }
        let (pairs, copies): (_, Vec<Parameters>) = (
            &pool[step * batch % size..][..batch],
            devices.iter().map(|device| learner.current.on(device)).collect(),
        );
        let outcomes = on_own_threads(batch, rayon::current_num_threads(), |thread, at| {
            let mut rng = seed.stream("example", step * batch + at);
            // Times that are spread evenly over the batch give a steadier gradient.
            let time = (at as f32 + rng.random::<f32>()) / batch as f32;
            Ok(self.example(
                &copies[thread % copies.len()],
                &pairs[at],
                time,
                &white_noise(&mut rng, Labels::COUNT),
                progress.running[0] as f32,
            ))
        })?;
        let (losses, gradients): (Vec<f32>, Vec<Parameters>) = outcomes.into_iter().unzip();
        finite(&losses)?;
        pairs.iter().for_each(|pair| progress.saw_contrast(pair.contrast));
        progress.losses.push(vec![losses.iter().sum::<f32>() / batch as f32]);
        let rate = self.settings.learning_rate * ((step + 1) as f64 / 30.0).min(1.0) * (1.0 - 0.98 * done);
        learner.descend(
            Parameters::total(gradients),
            step,
            Adam { rate, betas: [0.9, 0.99], clip: 10.0 * batch as f32 },
        )?;
        // An average over about the last tenth of the steps so far.
        learner.kept = learner.kept.toward(&learner.current, 10.0 / (step as f32 + 10.0));
        Ok(())
    }
}
