//! Where each simulation's truth lies among its posterior samples.

use super::{Coverage, CoverageTest, Marginal, Posteriors, Tolerance, Verdict};
use crate::error::ensure;
use crate::{Result, Seed};
use ndarray::{Array1, ArrayView1, ArrayView2, Axis};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::cmp::Ordering;

/// The truth's place among the samples, from 0 to 1. A random place among its ties, and within its
/// rank, makes that exactly uniform for any number of samples.
fn place(truth: f64, samples: impl Iterator<Item = f64>, rng: &mut ChaCha8Rng) -> f64 {
    let (mut below, mut tied, mut all) = (0.0, 1.0, 1.0);
    for sample in samples {
        below += f64::from(sample < truth);
        tied += f64::from(sample.partial_cmp(&truth) == Some(Ordering::Equal));
        all += 1.0;
    }
    (below + tied * rng.random::<f64>()) / all
}

/// The median, and its standard error from the values that are one binomial deviation to each side.
fn median_and_error(mut values: Vec<f64>) -> [f64; 2] {
    values.sort_unstable_by(f64::total_cmp);
    let last = (values.len() - 1) as f64;
    let at = |step: f64| {
        let place = (last + step * last.sqrt()) / 2.0;
        let [low, high] = [place.floor(), place.ceil()].map(|place| values[place as usize]);
        low + place.fract() * (high - low)
    };
    [at(0.0), (at(1.0) - at(-1.0)) / 2.0]
}

/// Each point's squared Mahalanobis distance from the points' mean, up to a factor, given a list
/// for each coordinate. One that follows from the others, as a derived parameter may, adds nothing.
fn distances(coordinates: impl Iterator<Item = Array1<f64>>, points: usize) -> Array1<f64> {
    let mut basis: Vec<Array1<f64>> = Vec::new();
    for mut coordinate in coordinates {
        coordinate -= coordinate.sum() / points as f64;
        let whole = coordinate.dot(&coordinate);
        for unit in &basis {
            let along = unit.dot(&coordinate);
            coordinate.scaled_add(-along, unit);
        }
        let left = coordinate.dot(&coordinate);
        basis.extend((left > 1e-8 * whole).then(|| coordinate / left.sqrt()));
    }
    basis.iter().fold(Array1::zeros(points), |sum, unit| sum + unit * unit)
}

impl Posteriors {
    /// `work(simulation, its samples, its random numbers)` for each.
    fn each<T: Send>(
        &self,
        seed: Seed,
        purpose: &str,
        work: impl Fn(usize, ArrayView2<f32>, &mut ChaCha8Rng) -> T + Sync,
    ) -> Vec<T> {
        let one = |at: usize| work(at, self.samples.index_axis(Axis(0), at), &mut seed.stream(purpose, at));
        (0..self.truth.nrows()).into_par_iter().map(one).collect()
    }

    /// Each truth's place among its samples, by distance from a reference point, with the true values scaled to a unit cube.
    fn tarp(&self, seed: Seed) -> Vec<f64> {
        let [low, high] = [(f32::MAX, f32::min as fn(f32, f32) -> f32), (f32::MIN, f32::max)]
            .map(|(start, end)| self.truth.fold_axis(Axis(0), start, |&a, &b| end(a, b)).mapv(f64::from));
        let range = high - &low;
        self.each(seed, "tarp", |at, samples, rng| {
            let reference = match &self.references {
                Some(references) => references.row(at).mapv(f64::from),
                None => &low + range.mapv(|range| range * rng.random::<f64>()),
            };
            let distance = |point: ArrayView1<f32>| {
                point
                    .iter()
                    .zip(reference.iter().zip(&range))
                    .map(|(&x, (centre, range))| ((f64::from(x) - centre) / range).powi(2))
                    .sum::<f64>()
            };
            place(distance(self.truth.row(at)), samples.rows().into_iter().map(distance), rng)
        })
    }

    /// Each truth's place among its samples, by Mahalanobis distance. It has its share in their mean
    /// and covariance, which keeps that place uniform.
    fn ellipsoids(&self, seed: Seed) -> Vec<f64> {
        self.each(seed, "ellipsoids", |at, samples, rng| {
            let pooled = |(truth, samples): (&f32, ArrayView1<f32>)| {
                [truth].into_iter().chain(&samples).map(|&x| f64::from(x)).collect()
            };
            let found = distances(
                self.truth.row(at).into_iter().zip(samples.columns()).map(pooled),
                samples.nrows() + 1,
            );
            place(found[0], found.into_iter().skip(1), rng)
        })
    }

    fn marginal(
        &self,
        parameter: usize,
        seed: Seed,
        judge: impl Fn(String, Vec<f64>) -> CoverageTest,
    ) -> Result<Marginal> {
        let (name, truth) = (self.names[parameter].clone(), self.truth.column(parameter).mapv(f64::from));
        let found = self.each(seed, &format!("rank {parameter}"), |at, samples, rng| {
            let samples = samples.column(parameter).mapv(f64::from);
            let rank = place(truth[at], samples.iter().copied(), rng);
            [rank, super::spread::median(samples.view()) - truth[at], samples.std(1.0)]
        });
        let [ranks, misses, mut deviations] =
            [0, 1, 2].map(|part| found.iter().map(|found| found[part]).collect::<Vec<f64>>());
        // Rounding to single precision must not be what sets the ranks.
        let step = 30.0 * f64::from(f32::EPSILON) * truth.mapv(|x| x * x).mean().unwrap_or(0.0).sqrt();
        ensure!(
            truth.std(1.0) > step, "{name} is the same in every simulation, to single precision";
            "draw the true values from the prior, leave out a fixed parameter, or subtract a large constant"
        );
        // A discrete parameter can be certain in most simulations.
        deviations.retain(|&deviation| deviation > step);
        ensure!(!deviations.is_empty(), "each simulation's samples of {name} are all the same, to single precision"; "check the sampler, or subtract a large constant");
        let spread = (&truth - truth.sum() / truth.len() as f64).mapv(|x| x * x);
        let of_prior = spread.std(1.0) * (truth.len() as f64).sqrt() / spread.sum() / 2.0;
        let [deviation, of_deviation] = median_and_error(deviations);
        let width = deviation / truth.std(1.0);
        Ok(Marginal {
            intervals: judge(
                format!("{name}, intervals"),
                ranks.iter().map(|rank| (2.0 * rank - 1.0).abs()).collect(),
            ),
            ranks: judge(format!("{name}, ranks"), ranks),
            bias: median_and_error(misses).map(|value| value / deviation),
            width: [width, width * (of_deviation / deviation).hypot(of_prior)],
            name,
        })
    }

    /// Tests their coverage. The simulations must be independent, with parameters drawn from the prior.
    ///
    /// # Errors
    /// If the tolerance is out of range, or a parameter's true values or samples do not vary.
    pub fn coverage(&self, tolerance: Tolerance, seed: Seed) -> Result<Coverage> {
        tolerance.check()?;
        let (simulations, samples, count) = self.samples.dim();
        let joint = count >= 2 && samples >= 2 * count;
        let judge = |title, credibility| {
            CoverageTest::new(title, credibility, 1 + usize::from(joint) + 2 * count, tolerance)
        };
        let parameters =
            (0..count).map(|parameter| self.marginal(parameter, seed, judge)).collect::<Result<_>>()?;
        let tarp = judge("TARP".into(), self.tarp(seed));
        let mut coverage = Coverage {
            format_version: 1,
            verdict: Verdict::Pass,
            tolerance,
            simulations,
            samples,
            seed,
            tarp,
            ellipsoids: joint.then(|| judge("Ellipsoids".into(), self.ellipsoids(seed))),
            parameters,
        };
        coverage.verdict = coverage.tests().map(|test| test.verdict).fold(Verdict::Pass, Verdict::max);
        Ok(coverage)
    }
}
