//! A small convolutional network that turns a map into a few numbers.

use super::layers::Linear;
use super::operation::Operation;
use super::resample::Resample;
use super::{Layout, Weights};
use burn::tensor::Tensor;

const WIDTHS: [usize; 2] = [16, 32];

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Compressor {
    layout: Layout,
    layers: [Linear; 6],
}

impl Compressor {
    /// One that gives this many numbers.
    pub fn new(outputs: usize) -> Self {
        let (mut layout, [narrow, wide]) = (Layout::default(), WIDTHS);
        let shapes = [
            ("fine", [9 * 4, narrow]),
            ("down", [4 * narrow, narrow]),
            ("coarse", [9 * narrow, wide]),
            ("mix", [wide, wide]),
            ("hidden", [wide, wide]),
            ("exit", [wide, outputs]),
        ];
        Self { layers: shapes.map(|(name, shape)| Linear::new(&mut layout, name, shape, 1.4)), layout }
    }

    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// A row for a `[1, rows, cols, 1]` map of at least 32 pixels a side. Nothing that reaches across an edge is used.
    pub fn of(&self, weights: &Weights, map: Tensor<4>) -> Tensor<2> {
        let ([fine, down, coarse, mix, hidden, exit], fold) =
            (&self.layers, |map: Tensor<4>| -> Tensor<4> { Resample::fold(map.dims()).of(map) });
        let map = down.of_gelu(weights, fold(fine.of_patches(weights, fold(map))));
        let map = mix.of_gelu(weights, coarse.of_patches(weights, map));
        let [_, rows, cols, channels] = map.dims();
        let inner =
            map.narrow(1, 2, rows - 4).narrow(2, 2, cols - 4).reshape([(rows - 4) * (cols - 4), channels]);
        // Maps differ little in their mean features, so those are magnified.
        exit.of_gelu(weights, hidden.of(weights, inner.mean_dim(0) * 4.0))
    }
}
