//! Small linear models of how something varies across cosmologies, redshifts and scales.

use ndarray::{Array1, Array2, Axis, s};
use serde::{Deserialize, Serialize};

/// The lower triangular L with L Lᵀ = `gram`, and its inverse. A variable that has under `least` of
/// its variance left by those before it is dropped: its column of L and its row of the inverse are zero.
pub(crate) fn cholesky(gram: &Array2<f64>, least: f64) -> [Array2<f64>; 2] {
    let (mut lower, mut inverse) = (Array2::zeros(gram.dim()), Array2::zeros(gram.dim()));
    for at in 0..gram.nrows() {
        let left: Array1<f64> = &gram.column(at) - &lower.dot(&lower.row(at));
        if left[at] > least * gram[[at, at]] && left[at] > 1e-18 {
            let mut row: Array1<f64> = -lower.row(at).dot(&inverse);
            row[at] = 1.0;
            inverse.row_mut(at).assign(&(row / left[at].sqrt()));
            lower.slice_mut(s![at.., at]).assign(&(&left.slice(s![at..]) / left[at].sqrt()));
        }
    }
    [lower, inverse]
}

/// A matrix from its rows.
pub(crate) fn matrix(rows: &[impl AsRef<[f64]>]) -> Array2<f64> {
    Array2::from_shape_fn((rows.len(), rows[0].as_ref().len()), |(row, col)| rows[row].as_ref()[col])
}

/// The reverse of [`matrix`].
pub(crate) fn rows(matrix: &Array2<f64>) -> Vec<Vec<f64>> {
    matrix.rows().into_iter().map(|row| row.to_vec()).collect()
}

/// The weights of `count` knots for linear interpolation at `place`, from 0 at the first to 1 at the last.
pub(super) fn hats(place: f64, count: usize) -> Vec<f64> {
    let place = place.clamp(0.0, 1.0) * (count - 1) as f64;
    (0..count).map(|knot| (1.0 - (place - knot as f64).abs()).max(0.0)).collect()
}

/// A constant, and then combinations of some features that are orthonormal over a sample. A
/// feature that does not vary there gives zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Basis {
    centre: Vec<f64>,
    whitening: Vec<Vec<f64>>,
}

impl Basis {
    /// For a row of features of each member of a sample.
    pub fn new(sample: &[impl AsRef<[f64]>]) -> Self {
        let sample = matrix(sample);
        let centre = sample.sum_axis(Axis(0)) / sample.nrows() as f64;
        let centred = &sample - &centre;
        let [_, whitening] = cholesky(&(centred.t().dot(&centred) / sample.nrows() as f64), 1e-3);
        Self { centre: centre.to_vec(), whitening: rows(&whitening) }
    }

    /// Each function's value.
    pub fn at(&self, features: &[f64]) -> Vec<f64> {
        let combined = |row: &Vec<f64>| {
            row.iter()
                .zip(features.iter().zip(&self.centre))
                .map(|(weight, (x, centre))| weight * (x - centre))
                .sum()
        };
        [1.0].into_iter().chain(self.whitening.iter().map(combined)).collect()
    }
}

/// A model ln E[y] = basis · coefficients · shapesᵀ of positive values with a constant relative
/// scatter, which is a gamma regression. Fitting ln y would give the median, and not the mean.
pub(crate) struct LogLinear<'a> {
    /// A row of orthonormal functions for each row of values.
    pub basis: &'a Array2<f64>,
    /// A row of functions for each column of values.
    pub shapes: &'a Array2<f64>,
    /// The inverse variance of each column's mean over all rows.
    pub weights: Array1<f64>,
    /// The prior deviation of the coefficient of a basis function and a shape.
    pub prior: &'a dyn Fn(usize, usize) -> f64,
}

impl LogLinear<'_> {
    /// The most probable coefficients, by Fisher scoring from the fit to ln y.
    pub fn fit(&self, values: &Array2<f64>) -> Array2<f64> {
        let size = (self.basis.ncols(), self.shapes.ncols());
        let precision =
            Array2::from_shape_fn(size, |(function, shape)| (self.prior)(function, shape).powi(-2));
        let weighted = self.shapes * &self.weights.view().insert_axis(Axis(1));
        let solvers: Vec<Array2<f64>> = precision
            .rows()
            .into_iter()
            .map(|prior| {
                let [_, inverse] =
                    cholesky(&(self.shapes.t().dot(&weighted) + Array2::from_diag(&prior)), 0.0);
                inverse.t().dot(&inverse)
            })
            .collect();
        let (logs, mut coefficients) =
            (values.mapv(|value| value.max(1e-12).ln()), Array2::<f64>::zeros(size));
        for round in 0..20 {
            let mut misses = &logs - &self.basis.dot(&coefficients).dot(&self.shapes.t());
            if round > 0 {
                misses.mapv_inplace(|miss| miss.min(5.0).exp_m1());
            }
            let slopes = self.basis.t().dot(&misses).dot(&weighted) / values.nrows() as f64
                - &precision * &coefficients;
            for ((mut row, slope), solver) in
                coefficients.rows_mut().into_iter().zip(slopes.rows()).zip(&solvers)
            {
                row += &solver.dot(&slope).mapv(|step| if round > 0 { step.clamp(-0.3, 0.3) } else { step });
            }
        }
        coefficients
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, seed::white_noise};

    #[test]
    fn a_basis_is_orthonormal_and_drops_what_is_constant_or_repeated() {
        let sample: Vec<[f64; 4]> =
            (0..50).map(|at| f64::from(at) / 10.0).map(|x| [x, 0.3175, 2.0 * x + 1.0, x.sin()]).collect();
        let basis = Basis::new(&sample);
        let values = matrix(&sample.iter().map(|row| basis.at(row)).collect::<Vec<_>>());
        let expected = Array2::from_diag(&ndarray::array![1.0, 1.0, 0.0, 0.0, 1.0]);
        assert!((values.t().dot(&values) / 50.0 - expected).abs().sum() < 1e-10);
    }

    #[test]
    fn the_fit_finds_the_mean_of_skewed_values() {
        // ln E[y] = −3 + x/2, with a lognormal scatter whose median is 12% under its mean.
        let x: Vec<f64> = (0..20_000).map(|at| if at % 2 == 0 { -1.0 } else { 1.0 }).collect();
        let noise = white_noise(&mut Seed(1).stream("", 0), x.len());
        let values = Array2::from_shape_fn((x.len(), 1), |(at, _)| {
            (-3.0 + x[at] / 2.0 + f64::from(noise[at]) / 2.0 - 0.125).exp()
        });
        let basis = matrix(&x.iter().map(|&x| [1.0, x]).collect::<Vec<_>>());
        let found = LogLinear {
            basis: &basis,
            shapes: &Array2::eye(1),
            weights: ndarray::array![1e4],
            prior: &|_, _| 100.0,
        }
        .fit(&values);
        // Four standard errors.
        assert!((found[[0, 0]] + 3.0).abs() < 0.015 && (found[[1, 0]] - 0.5).abs() < 0.015, "{found}");
    }
}
