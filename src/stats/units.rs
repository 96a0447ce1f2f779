//! The independent units of a stack, and the scatter between them.

use ndarray::{Array1, Array2, Axis};
use std::collections::HashMap;

/// Which independent unit each map belongs to: its simulation, or else itself.
#[derive(Clone, Debug)]
pub struct Units {
    of_map: Vec<usize>,
    sizes: Vec<usize>,
}

/// A mean over maps, and its sampling noise.
pub struct Scatter {
    /// Each bin's mean over all maps.
    pub mean: Array1<f64>,
    /// A row for each unit. The covariance of the mean is `deviationsᵀ · deviations`.
    pub deviations: Array2<f64>,
}

impl Scatter {
    /// The standard error of each bin's mean; NaN for a single unit.
    pub fn standard_errors(&self) -> Array1<f64> {
        self.deviations.pow2().sum_axis(Axis(0)).sqrt()
    }
}

impl Units {
    /// The units of `count` maps. With no labels, or only one, each map is its own.
    pub fn new(count: usize, groups: Option<&[String]>) -> Self {
        let mut numbers = HashMap::new();
        let mut of_map = Vec::new();
        for label in groups.unwrap_or_default() {
            let next = numbers.len();
            of_map.push(*numbers.entry(label).or_insert(next));
        }
        if numbers.len() < 2 {
            return Self { of_map: (0..count).collect(), sizes: vec![1; count] };
        }
        let mut sizes = vec![0; numbers.len()];
        of_map.iter().for_each(|&unit| sizes[unit] += 1);
        Self { of_map, sizes }
    }

    /// The number of units.
    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// Each map's unit, numbered in order of first appearance.
    pub fn of_each_map(&self) -> &[usize] {
        &self.of_map
    }

    /// How many equal units these are worth (Kish 1965).
    pub fn effective(&self) -> f64 {
        (self.of_map.len() as f64).powi(2) / self.sizes.iter().map(|&size| (size as f64).powi(2)).sum::<f64>()
    }

    /// The mean of a row for each map, and its noise, by Bell and McCaffrey's (2002) estimator for
    /// clusters. For equal units that is the usual standard error of their means.
    pub fn scatter(&self, values: Array2<f64>) -> Scatter {
        let maps = self.of_map.len() as f64;
        let mean = values.sum_axis(Axis(0)) / maps;
        let mut deviations = Array2::zeros((self.count(), values.ncols()));
        for (row, &unit) in (values - &mean).rows().into_iter().zip(&self.of_map) {
            deviations
                .row_mut(unit)
                .scaled_add((maps * (maps - self.sizes[unit] as f64)).sqrt().recip(), &row);
        }
        Scatter { mean, deviations }
    }
}
