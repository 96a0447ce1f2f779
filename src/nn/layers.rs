//! Layers with weights.

use super::Weights;
use super::conv::Convolution;
use super::operation::Operation;
use super::pointwise::Activation;
use super::weights::{Layout, Slot};
use burn::tensor::Tensor;

/// An affine map of a vector, or of each periodic patch of a map.
#[derive(Clone, Debug)]
pub(super) struct Linear {
    weight: Slot,
    bias: Slot,
    side: usize,
}

impl Linear {
    /// A layer over patches of `side`² pixels, which starts by scaling its input's rms by `gain`.
    pub fn new(
        layout: &mut Layout,
        name: &str,
        side: usize,
        [inputs, outputs]: [usize; 2],
        gain: f32,
    ) -> Self {
        let taps = side * side * inputs;
        let weight = layout.add(format!("{name}.weight"), [taps, outputs], gain / (taps as f32).sqrt());
        Self { weight, bias: layout.add(format!("{name}.bias"), [1, outputs], 0.0), side }
    }

    /// Of one row of values.
    pub fn of_row(&self, weights: &Weights, row: Tensor<2>) -> Tensor<2> {
        let inputs = row.dims()[1];
        let output = self.of_map(weights, row.reshape([1, 1, inputs]));
        let outputs = output.dims()[2];
        output.reshape([1, outputs])
    }

    /// Of a `[rows, cols, channels]` map.
    pub fn of_map(&self, weights: &Weights, map: Tensor<3>) -> Tensor<3> {
        let weight = weights.get(self.weight);
        Convolution { shape: map.dims(), side: self.side, outputs: weight.dims()[1] }.of_three(
            map,
            weight,
            weights.get(self.bias),
        )
    }
}

/// Modulation by the labels (FiLM, Perez et al. 2018), SiLU, and a 3×3 convolution.
#[derive(Clone, Debug)]
pub(super) struct Modulated {
    film: Linear,
    convolution: Linear,
}

impl Modulated {
    pub fn new(layout: &mut Layout, name: &str, embedding: usize, channels: [usize; 2], gain: f32) -> Self {
        Self {
            film: Linear::new(layout, &format!("{name}.film"), 1, [embedding, 2 * channels[0]], 0.0),
            convolution: Linear::new(layout, name, 3, channels, gain),
        }
    }

    pub fn of(&self, weights: &Weights, map: Tensor<3>, embedding: &Tensor<2>) -> Tensor<3> {
        let active = Activation(map.dims()).of_two(map, self.film.of_row(weights, embedding.clone()));
        self.convolution.of_map(weights, active)
    }
}

/// Two [`Modulated`] layers, added to their input.
#[derive(Clone, Debug)]
pub(super) struct Residual([Modulated; 2]);

impl Residual {
    pub fn new(layout: &mut Layout, name: &str, embedding: usize, channels: usize) -> Self {
        Self([("first", 1.5), ("second", 0.5)].map(|(part, gain)| {
            Modulated::new(layout, &format!("{name}.{part}"), embedding, [channels; 2], gain)
        }))
    }

    pub fn of(&self, weights: &Weights, map: Tensor<3>, embedding: &Tensor<2>) -> Tensor<3> {
        self.0.iter().fold(map.clone(), |map, layer| layer.of(weights, map, embedding)) + map
    }
}
