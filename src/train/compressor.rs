//! Training a compressor to estimate parameters, by least squares.

use super::learner::{Adam, Learner};
use crate::field::Map;
use crate::field::math::deviation;
use crate::nn::{Compressor, Parameters, Weights, tensor, values};
use crate::workers::on_own_threads;
use crate::{Maps, Result, Seed, progress};
use ndarray::{Array2, Axis};
use rand::RngExt;

const BATCH: usize = 8;

/// A trained compressor.
pub(crate) struct Compression {
    network: Compressor,
    parameters: Parameters,
    rms: f32,
}

impl Compression {
    /// `maps(step)` gives the training maps with that step's noise, and `targets` has a row for each.
    pub fn train(
        maps: impl Fn(usize) -> Result<Maps>,
        targets: &Array2<f64>,
        steps: usize,
        seed: Seed,
    ) -> Result<Self> {
        let unit = (targets - targets.sum_axis(Axis(0)) / targets.nrows() as f64)
            / (targets.std_axis(Axis(0), 0.0) + 1e-12);
        let network = Compressor::new(targets.ncols());
        let mut learner = Learner::new(network.layout().random(seed));
        let rms = maps(0)?
            .sample(16, usize::MAX)
            .collect("scaling", |map| Ok(deviation(map.values()) as f32 / 16.0))?
            .iter()
            .sum();
        let (mut trained, bar) =
            (Self { parameters: learner.kept.clone(), network, rms }, progress::bar("compressing", steps));
        for step in 0..steps {
            let (maps, layout) = (maps(step)?, trained.network.layout());
            let gradients = on_own_threads(BATCH, rayon::current_num_threads(), |_, at| {
                let mut rng = seed.stream("compressor", step * BATCH + at);
                let (index, weights) =
                    (rng.random_range(0..maps.count()), layout.weights(&learner.current).trainable());
                let map = maps.get(index)?.moved([0; 2], rng.random(), rng.random());
                let wanted = tensor(
                    unit.row(index).iter().map(|&value| value as f32).collect(),
                    [1, unit.ncols()],
                    &weights.device(),
                );
                Ok(layout.gradient(
                    &weights,
                    &mut (trained.row(&weights, &map) - wanted).square().sum().backward(),
                ))
            })?;
            let rate = 4e-3 * ((step + 1) as f64 / 20.0).min(1.0) * (1.0 - step as f64 / steps as f64);
            learner.descend(
                Parameters::total(gradients),
                step,
                Adam { rate, betas: [0.9, 0.99], clip: 100.0 },
            )?;
            bar.inc(1);
        }
        trained.parameters = learner.current;
        Ok(trained)
    }

    fn row(&self, weights: &Weights, map: &Map) -> burn::tensor::Tensor<2> {
        let [rows, cols] = map.geometry().shape();
        self.network
            .of(weights, tensor(map.values().into(), [1, rows, cols, 1], &weights.device()) / self.rms)
    }

    /// A row of estimates for each map.
    pub fn of(&self, maps: &Maps) -> Result<Array2<f64>> {
        let weights = self.network.layout().weights(&self.parameters);
        let rows = maps.collect("compressing", |map| {
            Ok(values(self.row(&weights, &map)).into_iter().map(f64::from).collect::<Vec<_>>())
        })?;
        Ok(super::regression::matrix(&rows))
    }
}
