//! A small periodic U-Net that works from half resolution down.

use super::layers::{Linear, Modulated, Residual};
use super::operation::Operation;
use super::pointwise::{Fold, Unfold};
use super::{Layout, Weights};
use burn::tensor::Tensor;

const WIDTHS: [usize; 3] = [32, 48, 64];

/// What lies between one resolution and the next coarser.
#[derive(Clone, Debug)]
struct Level {
    before: Residual,
    down: Linear,
    up: Linear,
    after: Residual,
}

/// Takes a map of several channels to a map of one, which starts as zero.
#[derive(Clone, Debug)]
pub(super) struct UNet {
    entry: Linear,
    levels: Vec<Level>,
    middle: Residual,
    exit: Modulated,
}

impl UNet {
    pub fn new(layout: &mut Layout, channels: usize, embedding: usize) -> Self {
        let entry = Linear::new(layout, "entry", 3, [4 * channels, WIDTHS[0]], 1.0);
        let levels = WIDTHS.windows(2).enumerate().map(|(depth, widths)| Level {
            before: Residual::new(layout, &format!("level{depth}.before"), embedding, widths[0]),
            down: Linear::new(layout, &format!("level{depth}.down"), 1, [4 * widths[0], widths[1]], 1.0),
            up: Linear::new(layout, &format!("level{depth}.up"), 1, [widths[1], 4 * widths[0]], 0.3),
            after: Residual::new(layout, &format!("level{depth}.after"), embedding, widths[0]),
        });
        Self {
            entry,
            levels: levels.collect(),
            middle: Residual::new(layout, "middle", embedding, WIDTHS[2]),
            exit: Modulated::new(layout, "exit", embedding, [WIDTHS[0], 4], 0.0),
        }
    }

    /// From `[rows, cols, channels]` to `[rows, cols, 1]`.
    pub fn of(&self, weights: &Weights, map: Tensor<3>, embedding: &Tensor<2>) -> Tensor<3> {
        let shape @ [rows, cols, _] = map.dims();
        let mut map = self.entry.of_map(weights, Fold(shape).of(map));
        let mut skips = Vec::new();
        for level in &self.levels {
            let skip = level.before.of(weights, map, embedding);
            map = level.down.of_map(weights, Fold(skip.dims()).of(skip.clone()));
            skips.push(skip);
        }
        map = self.middle.of(weights, map, embedding);
        for (level, skip) in self.levels.iter().zip(skips).rev() {
            let finer: Tensor<3> = Unfold(skip.dims()).of(level.up.of_map(weights, map));
            map = level.after.of(weights, finer + skip, embedding);
        }
        Unfold([rows, cols, 1]).of(self.exit.of(weights, map, embedding))
    }
}
