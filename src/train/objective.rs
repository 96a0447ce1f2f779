//! One training example: an N-body map, a fresh lognormal partner, and the gradient that they give.

use super::loss::Loss;
use crate::error::At;
use crate::field::Rings;
use crate::lognormal::{Target, partner};
use crate::nn::{Compact, Input, Labels, Weights, tensor, values};
use crate::seed::white_noise;
use crate::{Maps, Result, Seed};
use burn::optim::GradientsParams;
use rand::RngExt;
use std::sync::Arc;

/// Keeps the network's own output near the target spectrum, so that the few rounds of projection in
/// training end where the full solver does.
const SPECTRUM_WEIGHT: f32 = 0.02;

/// What is minimised.
pub(super) struct Objective<'a> {
    pub network: Compact,
    pub loss: Loss,
    maps: &'a Maps,
    labels: Labels,
    rings: Arc<Rings>,
}

/// What one example gives.
pub(super) struct Outcome {
    pub loss: f64,
    pub gradients: GradientsParams,
    pub differences: Vec<f64>,
    pub contrast: f32,
}

impl<'a> Objective<'a> {
    pub fn new(maps: &'a Maps, labels: Labels) -> Result<Self> {
        Ok(Self {
            network: Compact::default(),
            loss: Loss::new(maps)?,
            maps,
            labels,
            rings: Arc::new(Rings::new(maps.geometry())),
        })
    }

    /// Example `number` of the run, which depends on nothing else but the seed.
    pub fn example(&self, weights: &Weights, running: &[f64], seed: Seed, number: usize) -> Result<Outcome> {
        let mut rng = seed.stream("example", number);
        let (index, geometry) = (rng.random_range(0..self.maps.count()), self.maps.geometry());
        let shape @ [rows, cols] = geometry.shape();
        let truth = self.maps.get(index)?.moved(
            shape.map(|side| rng.random_range(0..side)),
            rng.random(),
            rows == cols && rng.random(),
        );
        let target = Target::of(&truth, &self.rings).at(format_args!("{}: map {index}", self.maps.name()))?;
        let (lognormal, _) = partner(&target, &self.rings, &white_noise(&mut rng, geometry.pixels()))?;
        let input =
            Input::new(&lognormal, self.rings.clone(), self.labels, white_noise(&mut rng, geometry.pixels()));

        let weights = weights.trainable();
        let (log, miss) = Compact::project(self.network.log_field(&weights, &input), &input, &target);
        let scored = self.loss.score(&values(log.clone()), &truth, running, &mut rng);
        // The loss comes with its own gradient, so burn is handed a linear function that has the same one.
        let linear = (log * tensor(scored.gradient, [1, rows, cols], &weights.device())).sum()
            + miss * SPECTRUM_WEIGHT;
        Ok(Outcome {
            loss: scored.value,
            gradients: GradientsParams::from_grads(linear.backward(), &weights),
            differences: scored.differences,
            contrast: input.contrast,
        })
    }
}
