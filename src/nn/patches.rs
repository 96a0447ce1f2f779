//! The compact generator's critic, which scores patches of about 30×30 pixels (Isola et al. 2017).

use super::compact::{EMBEDDING, Embedding};
use super::conv::Convolution;
use super::layers::Linear;
use super::operation::Operation;
use super::resample::Resample;
use super::unet::Modulated;
use super::{Input, Layout, Weights, tensor};
use burn::tensor::Tensor;

const WIDTHS: [usize; 2] = [24, 32];
/// Each pixel, and its Laplacian. The texture that gives a map away is faint beside its large scales.
const VIEWS: [[f32; 2]; 9] = [
    [0.0, 0.0],
    [0.0, -0.7],
    [0.0, 0.0],
    [0.0, -0.7],
    [1.0, 2.8],
    [0.0, -0.7],
    [0.0, 0.0],
    [0.0, -0.7],
    [0.0, 0.0],
];

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct PatchCritic {
    layout: Layout,
    embed: Embedding,
    entry: Linear,
    fine: Modulated,
    down: Linear,
    coarse: [Modulated; 2],
}

impl Default for PatchCritic {
    fn default() -> Self {
        let (mut layout, [narrow, wide]) = (Layout::default(), WIDTHS);
        Self {
            embed: Embedding::new(&mut layout),
            entry: Linear::new(&mut layout, "entry", [9 * 4 * 2, narrow], 1.0),
            fine: Modulated::new(&mut layout, "fine", EMBEDDING, [narrow; 2], 1.0),
            down: Linear::new(&mut layout, "down", [4 * narrow, wide], 1.0),
            coarse: [("coarse", wide, 1.0), ("exit", 1, 0.1)].map(|(name, outputs, gain)| {
                Modulated::new(&mut layout, name, EMBEDDING, [wide, outputs], gain)
            }),
            layout,
        }
    }
}

impl PatchCritic {
    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The log odds that each patch is from an N-body map. It takes ln(1+δ) as `[maps, rows, cols, 1]`,
    /// for maps that all have this lognormal partner.
    pub fn of(&self, weights: &Weights, maps: Tensor<4>, partner: &Input) -> Tensor<4> {
        let (device, embedding) = (weights.device(), self.embed.of(weights, partner));
        let fold = |maps: Tensor<4>| -> Tensor<4> { Resample::fold(maps.dims()).of(maps) };
        let views = Convolution { shape: maps.dims(), outputs: 2 }.of_three(
            (maps - partner.level) / partner.contrast,
            tensor(VIEWS.concat(), [9, 2], &device),
            tensor(vec![0.0; 2], [1, 2], &device),
        );
        let fine = self.entry.of_patches(weights, fold(views));
        let coarse = self.down.of(weights, fold(self.fine.of(weights, fine.clone(), &embedding) + fine));
        let [hidden, exit] = &self.coarse;
        exit.of(weights, hidden.of(weights, coarse.clone(), &embedding) + coarse, &embedding)
    }

    /// The gradient of the sum of `measure(scores)` with respect to the maps.
    pub fn gradient(
        &self,
        weights: &Weights,
        maps: Tensor<4>,
        partner: &Input,
        measure: impl Fn(Tensor<4>) -> Tensor<4>,
    ) -> Tensor<4> {
        let maps = maps.without_autodiff().autodiff().require_grad();
        let total = measure(self.of(&weights.differentiable(), maps.clone(), partner)).sum();
        maps.grad(&total.backward()).expect("the scores depend on the maps")
    }
}
