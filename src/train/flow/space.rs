//! The space in which a flow moves: labels and fields of order one.

use crate::Result;
use crate::field::math::{deviation, exp, mean};
use crate::field::{Geometry, Map, Quantity};
use crate::nn::{Labels, tensor};
use crate::train::regression::{cholesky, matrix};
use burn::tensor::{Device, Tensor};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

const COUNT: usize = Labels::COUNT;
/// A constant, each standardised label, and each one's square.
const TERMS: usize = 1 + 2 * COUNT;

/// What a flow was trained to start from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Maps whose density is not known.
    Maps,
    /// The built-in shifted lognormal, for slabs with cells of this many Mpc/h, if known.
    Lognormal(Option<f64>),
}

/// What a flow's maps are, and how they are scaled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// The training maps' shape and size.
    pub geometry: Geometry,
    /// What their values are.
    pub quantity: Quantity,
    /// What it starts from.
    pub source: Source,
    centre: [f64; COUNT],
    /// The inverse of each label's deviation, or zero if it does not vary.
    gain: [f64; COUNT],
    /// Each term's share in a field's mean, and in the logarithm of its rms.
    fit: [[f32; 2]; TERMS],
}

/// What flows: ln(1+δ), or a convergence itself.
pub fn field_of(map: &Map) -> Vec<f32> {
    if map.quantity() == Quantity::Overdensity { map.log_density() } else { map.values().into() }
}

/// The reverse of [`field_of`].
///
/// # Errors
/// If a value is not finite.
pub fn map_of(mut field: Vec<f32>, geometry: Geometry, quantity: Quantity) -> Result<Map> {
    if quantity == Quantity::Overdensity {
        field.iter_mut().for_each(|value| *value = exp(value.clamp(-16.0, 80.0)) - 1.0);
    }
    Map::new(geometry, quantity, field)
}

impl Space {
    /// Fits the scaling to a sample of the targets.
    pub(super) fn fit(sample: &[Map], labels: &[Labels], source: Source) -> Self {
        let table = matrix(&labels.iter().map(Labels::to_array).collect::<Vec<_>>());
        let (centre, spread) = (table.sum_axis(Axis(0)) / labels.len() as f64, table.std_axis(Axis(0), 0.0));
        let gain = spread.mapv(|spread| if spread > 1e-9 { spread.recip() } else { 0.0 });
        let unit = (table - &centre) * &gain;
        let terms = ndarray::concatenate![Axis(1), Array2::ones((labels.len(), 1)), unit, unit.pow2()];
        let moments: Vec<[f64; 2]> = sample
            .iter()
            .map(field_of)
            .map(|field| [mean(&field), deviation(&field).max(1e-30).ln()])
            .collect();
        // A ridge keeps the fit tame between a few cosmologies.
        let mut ridge = Array2::<f64>::eye(TERMS) * 0.01 * labels.len() as f64;
        ridge[[0, 0]] = 0.0;
        let [_, inverse] = cholesky(&(terms.t().dot(&terms) + ridge), 0.0);
        let fit = inverse.t().dot(&inverse).dot(&terms.t().dot(&matrix(&moments)));
        Self {
            geometry: sample[0].geometry(),
            quantity: sample[0].quantity(),
            source,
            centre: std::array::from_fn(|at| centre[at]),
            gain: std::array::from_fn(|at| gain[at]),
            fit: std::array::from_fn(|term| [0, 1].map(|at| fit[[term, at]] as f32)),
        }
    }

    /// Labels with no mean and unit variance over the training maps.
    pub fn standardised(&self, labels: &Labels) -> [f32; COUNT] {
        let values = labels.to_array();
        std::array::from_fn(|at| ((values[at] - self.centre[at]) * self.gain[at]) as f32)
    }

    /// The slope of each of those.
    pub fn gain(&self) -> [f64; COUNT] {
        self.gain
    }

    /// [`Self::standardised`] as a row.
    pub fn row(&self, labels: &Labels, device: &Device) -> Tensor<2> {
        tensor(self.standardised(labels).into(), [1, COUNT], device)
    }

    /// The usual mean and rms of a field, each `[1, 1, 1]`, given such a row.
    pub fn moments(&self, row: &Tensor<2>) -> [Tensor<3>; 2] {
        let fit = tensor(self.fit.concat(), [TERMS, 2], &row.device());
        let terms =
            Tensor::cat(vec![tensor(vec![1.0], [1, 1], &row.device()), row.clone(), row.clone().square()], 1);
        // A matrix product could be rounded coarsely on a GPU.
        let both = (terms.reshape([TERMS, 1]) * fit).sum_dim(0).reshape([2, 1, 1]);
        [both.clone().narrow(0, 0, 1), both.narrow(0, 1, 1).exp()]
    }
}
