//! Layers that several networks use.

use super::conv::Convolution;
use super::device::is_cpu;
use super::operation::Operation;
use super::product::Product;
use super::resample::{Resample, Window};
use super::weights::{Layout, Slot, Start};
use super::{Labels, Weights, tensor};
use burn::tensor::{Device, Tensor};

/// The gain of PyTorch's default start, 1/√3.
pub(super) const USUAL_GAIN: f32 = 0.577_350_26;

/// An affine map of the channels, or of those of a patch.
#[derive(Clone, Debug)]
pub(super) struct Linear {
    pub weight: Slot,
    pub bias: Slot,
}

impl Linear {
    /// A layer that starts by scaling its input's rms by `gain`.
    pub fn new(layout: &mut Layout, name: &str, shape @ [inputs, outputs]: [usize; 2], gain: f32) -> Self {
        Self {
            weight: layout.add(format!("{name}.weight"), shape, Start::Normal(gain / (inputs as f32).sqrt())),
            bias: layout.add(format!("{name}.bias"), [1, outputs], Start::Rows(&[0.0])),
        }
    }

    pub fn of<const D: usize>(&self, weights: &Weights, input: Tensor<D>) -> Tensor<D> {
        affine(input, weights.get(self.weight), weights.get(self.bias), false)
    }

    /// Of the input's GELU.
    pub fn of_gelu<const D: usize>(&self, weights: &Weights, input: Tensor<D>) -> Tensor<D> {
        affine(input, weights.get(self.weight), weights.get(self.bias), true)
    }

    /// Of each periodic 3×3 patch.
    pub fn of_patches(&self, weights: &Weights, maps: Tensor<4>) -> Tensor<4> {
        let (weight, bias) = (weights.get(self.weight), weights.get(self.bias));
        if is_cpu(&maps.device()) {
            Convolution { shape: maps.dims(), outputs: weight.dims()[1] }.of_three(maps, weight, bias)
        } else {
            spread(maps, weight, bias)
        }
    }
}

/// `input · weight + bias`, after a GELU if asked.
pub(super) fn affine<const D: usize>(
    input: Tensor<D>,
    weight: Tensor<2>,
    bias: Tensor<2>,
    gelu: bool,
) -> Tensor<D> {
    Product { shape: input.dims().into(), outputs: weight.dims()[1], biased: true, gelu }
        .of_three(input, weight, bias)
}

/// `input · weight`.
pub(super) fn product<const D: usize>(input: Tensor<D>, weight: Tensor<2>) -> Tensor<D> {
    Product { shape: input.dims().into(), outputs: weight.dims()[1], biased: false, gelu: false }
        .of_two(input, weight)
}

/// [`Convolution`] as one large product, which suits a GPU: each pixel's nine shares are made, and then sent out.
fn spread(maps: Tensor<4>, weight: Tensor<2>, bias: Tensor<2>) -> Tensor<4> {
    let ([count, rows, cols, inputs], outputs) = (maps.dims(), weight.dims()[1]);
    let shares =
        weight.reshape([9, inputs, outputs]).flip([0]).swap_dims(0, 1).reshape([inputs, 9 * outputs]);
    let bias = (bias / 9.0).expand([9, outputs]).reshape([1, 9 * outputs]);
    let patches =
        Resample::patches([count, rows, cols, outputs], Window { side: 3, stride: 1, periodic: true });
    patches.adjoint().of(affine(maps, shares, bias, false))
}

/// The paper's conditioning block: two layers that embed the labels.
#[derive(Clone, Debug)]
pub(super) struct Conditioning([Linear; 2]);

impl Conditioning {
    pub fn new(layout: &mut Layout, name: &str, hidden: usize, outputs: usize) -> Self {
        Self(
            [("first", [Labels::COUNT, hidden]), ("second", [hidden, outputs])]
                .map(|(part, shape)| Linear::new(layout, &format!("{name}.{part}"), shape, USUAL_GAIN)),
        )
    }

    /// A row of labels for each map.
    pub fn rows(labels: &[Labels], device: &Device) -> Tensor<2> {
        let values = labels.iter().flat_map(Labels::to_array).map(|value| value as f32);
        tensor(values.collect(), [labels.len(), Labels::COUNT], device)
    }

    pub fn of(&self, weights: &Weights, labels: &Tensor<2>) -> Tensor<2> {
        self.0[1].of_gelu(weights, self.0[0].of(weights, labels.clone()))
    }

    /// The maps, with each one's row of the embedding as further channels.
    pub fn join(maps: Tensor<4>, embedding: Tensor<2>) -> Tensor<4> {
        let ([count, rows, cols, _], channels) = (maps.dims(), embedding.dims()[1]);
        Tensor::cat(
            vec![maps, embedding.reshape([count, 1, 1, channels]).expand([count, rows, cols, channels])],
            3,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_same, random};
    use super::*;

    #[test]
    fn spreading_shares_is_the_convolution() {
        let (shape, device) = ([2, 5, 7, 3], Device::flex());
        let (maps, weight, bias) = (random(0, 210), random(1, 108), random(2, 4));
        let fused = Convolution { shape, outputs: 4 }.forward([&maps, &weight, &bias]);
        assert_same(
            fused,
            spread(
                tensor(maps, shape, &device),
                tensor(weight, [27, 4], &device),
                tensor(bias, [1, 4], &device),
            ),
        );
    }
}
