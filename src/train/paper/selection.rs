//! The validation error that selects the model and halves the learning rate (section 3.4).

use super::Selection;
use crate::dataset::REDSHIFTS;
use crate::field::{Map, Rings};
use crate::nn::{Generator, Weights};
use crate::stats::{Binning, Statistics};
use crate::train::data::Examples;
use crate::{Maps, Result, Seed};
use std::sync::Arc;

const KEYS: [&str; 4] = ["pixel_counts", "peak_counts", "phase_differences", "power"];

/// The validation maps nearest to one of the paper's redshifts.
struct Set {
    examples: Examples,
    weight: f64,
    truth: Statistics,
}

pub(super) struct Validation {
    sets: Vec<Set>,
    weights: [f64; 4],
    rings: Arc<Rings>,
}

impl Validation {
    pub fn new(examples: &Examples, selection: &Selection) -> Result<Self> {
        let geometry = examples.truth.geometry();
        let nearest = |z: f64| REDSHIFTS.into_iter().min_by(|a, b| (a - z).abs().total_cmp(&(b - z).abs()));
        let mut sets = Vec::new();
        for redshift in REDSHIFTS {
            let members: Vec<usize> = (0..examples.labels.len())
                .filter(|&map| nearest(examples.labels[map].redshift) == Some(redshift))
                .collect();
            if !members.is_empty() {
                let (examples, mut binning) =
                    (examples.select(&members)?, Binning::paper(geometry, redshift));
                binning.statistics = KEYS.map(String::from).into();
                // The paper's k = 1, at its pixel.
                binning.settings.k_range =
                    Some([0.0, crate::field::Geometry::PAPER_PIXEL / geometry.pixel()]);
                let weight = if redshift == 0.0 { selection.today } else { 1.0 };
                sets.push(Set { truth: Statistics::measure(&examples.truth, &binning)?, examples, weight });
            }
        }
        Ok(Self {
            sets,
            weights: [selection.pixels, selection.peaks, selection.phases, selection.power],
            rings: Arc::new(Rings::new(geometry)),
        })
    }

    /// The weighted mean, over redshifts and statistics, of the mean absolute error of the bins, in percent.
    pub fn error(&self, generator: &Generator, weights: &Weights) -> Result<f64> {
        let (mut sum, mut total) = (0.0, 0.0);
        for Set { examples, weight, truth } in &self.sets {
            let (generator, weights, own, rings) =
                (generator.clone(), weights.clone(), examples.clone(), self.rings.clone());
            let generate = move |index: usize| -> Result<Map> {
                let [lognormal, _] = own.pair(index, &rings, &mut Seed(0).stream("validation", index))?;
                generator.emulate(&weights, &lognormal, own.labels[index])
            };
            let maps = Maps::from_fn("validation", truth.geometry, truth.quantity, truth.count(), generate)?;
            let generated = Statistics::measure(&maps.one_at_a_time(), &truth.binning)?;
            for (key, share) in KEYS.iter().zip(self.weights) {
                let [ours, theirs] = [&generated, truth].map(|all| {
                    all.column(key).expect("it was measured").banded().1.sum_axis(ndarray::Axis(0))
                });
                let misses: Vec<f64> = ours
                    .iter()
                    .zip(&theirs)
                    .filter(|(_, theirs)| **theirs > 0.0)
                    .map(|(ours, theirs)| (ours / theirs - 1.0).abs())
                    .collect();
                sum += weight * share * misses.iter().sum::<f64>() / misses.len().max(1) as f64;
                total += weight * share;
            }
        }
        Ok(100.0 * sum / total)
    }
}
