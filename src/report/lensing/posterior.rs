//! Posteriors of Ωm and an amplitude, from two estimates, by a Gaussian synthetic likelihood (Wood 2010).
//!
//! It has few parameters, so it can be fitted to a few dozen N-body cosmologies without learning them by heart.

use crate::train::regression::{Basis, LogLinear, matrix};
use crate::{Cosmology, Seed};
use ndarray::{Array1, Array2, Array3, Axis};
use rand::RngExt;
use rayon::prelude::*;

/// The samples of each posterior.
const SAMPLES: usize = 400;

/// An amplitude's name, and the α in σ8 (Ωm / 0.3)^α.
#[derive(Clone, Copy)]
pub(super) struct Amplitude(pub &'static str, f64);

impl Amplitude {
    pub const S8: Self = Self("S8", 0.5);
    pub const SIGMA_8: Self = Self("σ8", 0.0);

    /// A row for each cosmology, with the logarithms of Ωm and of this.
    pub fn logarithms(self, cosmologies: &[Cosmology]) -> Array2<f64> {
        let row = |own: &Cosmology| [own.omega_m, own.sigma_8 * (own.omega_m / 0.3).powf(self.1)];
        matrix(&cosmologies.iter().map(row).collect::<Vec<_>>()).ln()
    }
}

/// The least-squares fit of some values to features and a constant.
pub(super) struct Linear(Basis, Array2<f64>);

fn functions(basis: &Basis, features: &Array2<f64>) -> Array2<f64> {
    matrix(&features.rows().into_iter().map(|row| basis.at(&row.to_vec())).collect::<Vec<_>>())
}

impl Linear {
    pub fn fit(features: &Array2<f64>, values: &Array2<f64>) -> Self {
        let basis = Basis::new(&crate::train::regression::rows(features));
        let coefficients = functions(&basis, features).t().dot(values) / values.nrows() as f64;
        Self(basis, coefficients)
    }

    pub fn of(&self, features: &Array2<f64>) -> Array2<f64> {
        functions(&self.0, features).dot(&self.1)
    }
}

/// The likelihood at each of many draws from the prior. The other parameters are marginalised, as part of its noise.
pub(super) struct Likelihood {
    prior: Array2<f32>,
    /// What takes the first estimate's share out of the second's noise.
    rotation: Array2<f64>,
    means: Array2<f64>,
    log_variances: Array2<f64>,
}

impl Likelihood {
    /// From a row of two estimates for each simulation. Their mean is quadratic in the logarithms of the parameters, and
    /// the logarithm of their variance is linear.
    pub fn fit(
        estimates: &Array2<f64>,
        cosmologies: &[Cosmology],
        prior: &[Cosmology],
        amplitude: Amplitude,
    ) -> Self {
        let [known, drawn] = [cosmologies, prior].map(|set| amplitude.logarithms(set));
        let quadratic = |logs: &Array2<f64>| {
            ndarray::concatenate![
                Axis(1),
                *logs,
                logs.pow2(),
                (&logs.column(0) * &logs.column(1)).insert_axis(Axis(1))
            ]
        };
        let mean = Linear::fit(&quadratic(&known), estimates);
        let misses = estimates - mean.of(&quadratic(&known));
        let gram = misses.t().dot(&misses);
        let rotation = ndarray::array![[1.0, -gram[[0, 1]] / gram[[0, 0]]], [0.0, 1.0]];
        let basis = Basis::new(&crate::train::regression::rows(&known));
        let variance = LogLinear {
            basis: &functions(&basis, &known),
            shapes: &Array2::eye(2),
            weights: Array1::from_elem(2, 1e3),
            prior: &|_, _| 1e3,
        }
        .fit(&misses.dot(&rotation).pow2());
        Self {
            prior: drawn.mapv(|log| log.exp() as f32),
            means: mean.of(&quadratic(&drawn)).dot(&rotation),
            log_variances: functions(&basis, &drawn).dot(&variance),
            rotation,
        }
    }

    /// `[simulations, samples, 2]`, by resampling the prior's draws.
    pub fn samples(&self, estimates: &Array2<f64>, seed: Seed) -> Array3<f32> {
        let (estimates, precisions) = (estimates.dot(&self.rotation), (-&self.log_variances).exp());
        let posterior = |at: usize| {
            let logs = ((&self.means - &estimates.row(at)).pow2() * &precisions + &self.log_variances)
                .sum_axis(Axis(1))
                / -2.0;
            let mut totals = (&logs - logs.fold(f64::MIN, |a, &b| a.max(b))).exp();
            totals.accumulate_axis_inplace(Axis(0), |before, own| *own += before);
            let (totals, mut rng) = (totals.to_vec(), seed.stream("posterior", at));
            let mut draw = || {
                let level = rng.random::<f64>() * totals[totals.len() - 1];
                self.prior.row(totals.partition_point(|&total| total < level)).into_iter().copied()
            };
            (0..SAMPLES).flat_map(|_| draw()).collect::<Vec<_>>()
        };
        let all = (0..estimates.nrows()).into_par_iter().flat_map_iter(posterior).collect();
        Array3::from_shape_vec((estimates.nrows(), SAMPLES, 2), all).expect("each posterior has its samples")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::white_noise;
    use crate::validate::Posteriors;
    use crate::{Tolerance, Verdict};

    #[test]
    fn posteriors_cover_the_truth_for_their_own_simulator_and_not_for_a_shifted_one() {
        let drawn = |stream: usize, count: usize| {
            let mut rng = Seed(1).stream("", stream);
            let cosmologies: Vec<_> = (0..count)
                .map(|_| Cosmology {
                    omega_m: rng.random_range(0.1..0.5),
                    sigma_8: rng.random_range(0.6..1.0),
                    ..Cosmology::FIDUCIAL
                })
                .collect();
            let mut estimates = Amplitude::S8.logarithms(&cosmologies);
            for (mut row, noise) in
                estimates.rows_mut().into_iter().zip(white_noise(&mut rng, 2 * count).chunks(2))
            {
                let ([a, b], [x, y]) = ([row[0], row[1]], [noise[0], noise[1]].map(f64::from));
                row.assign(&ndarray::array![a + 0.3 * x, b + 0.2 * b * b + 0.04 * x + 0.05 * y * b.exp()]);
            }
            (cosmologies, estimates)
        };
        let ((known, estimates), (truth, observed)) = (drawn(0, 5000), drawn(1, 4000));
        let likelihood = Likelihood::fit(&estimates, &known, &drawn(2, 5000).0, Amplitude::S8);
        for (shift, verdict) in [(0.0, Verdict::Pass), (0.04, Verdict::Fail)] {
            let samples = likelihood.samples(&(&observed + shift), Seed(2)).into_dyn();
            let posteriors = Posteriors::new(
                samples,
                Amplitude::S8.logarithms(&truth).exp().mapv(|value| value as f32).into_dyn(),
                None,
            )
            .unwrap();
            assert_eq!(posteriors.coverage(Tolerance::default(), Seed(3)).unwrap().verdict, verdict);
        }
    }
}
