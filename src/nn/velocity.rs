//! A flow's velocity field: learned filters, convolutions at full resolution, and filters again.
//!
//! The filters give it its reach. It has no strides, so a shifted map gives a shifted velocity.

use super::fourier::Filter;
use super::fourier::Kernel::{self, Same};
use super::gains::{KNOTS, radial_gains};
use super::layers::Linear;
use super::operation::Operation;
use super::unet::{Modulated, Residual};
use super::{Labels, Layout, Weights, tensor};
use crate::field::Rings;
use burn::tensor::{Tensor, activation::silu};
use std::f32::consts::PI;
use std::sync::Arc;

const EMBEDDING: usize = 48;
/// Each gain at the start of training. The first is the velocity's linear part, the next four make
/// channels, and the last two filter outputs.
const FIRST_GAINS: [fn(f64) -> f64; 7] = [
    |_| 0.0,
    |k| 3.0 * k,
    |k| 1.3 * (-8.0 * k * k).exp(),
    |k| 2.0 * (-50.0 * k * k).exp(),
    |k| 3.0 * (-400.0 * k * k).exp(),
    |k| (-8.0 * k * k).exp(),
    |k| 2.0 * (-100.0 * k * k).exp(),
];
const VIEWS: &[(usize, Kernel)] = &[(0, Same), (1, Same), (2, Same), (3, Same), (4, Same)];
const OUTPUTS: [&[(usize, Kernel)]; 2] = [&[(5, Same)], &[(6, Same)]];

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Velocity {
    layout: Layout,
    embed: [Linear; 2],
    knots: Linear,
    entry: Linear,
    blocks: Vec<Residual>,
    exit: Modulated,
}

impl Velocity {
    /// With this many channels, and residual blocks of two convolutions. It starts as zero.
    pub fn new(channels: usize, blocks: usize) -> Self {
        let mut layout = Layout::default();
        Self {
            embed: [("embed.first", Labels::COUNT + 4), ("embed.second", EMBEDDING)]
                .map(|(name, inputs)| Linear::new(&mut layout, name, [inputs, EMBEDDING], 1.5)),
            knots: Linear::new(&mut layout, "knots", [EMBEDDING, FIRST_GAINS.len() * KNOTS], 0.0),
            entry: Linear::new(&mut layout, "entry", [9 * VIEWS.len(), channels], 1.0),
            blocks: (0..blocks)
                .map(|at| Residual::new(&mut layout, &format!("block{at}"), EMBEDDING, channels))
                .collect(),
            exit: Modulated::new(&mut layout, "exit", EMBEDDING, [channels, 1 + OUTPUTS.len()], 0.0),
            layout,
        }
    }

    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The velocity of a `[1, rows, cols]` field at a time from 0 to 1, given a row of standardised labels.
    pub fn of(
        &self,
        weights: &Weights,
        rings: &Arc<Rings>,
        field: Tensor<3>,
        labels: Tensor<2>,
        time: f32,
    ) -> Tensor<3> {
        let [rows, cols] = rings.geometry().shape();
        let clock =
            vec![4.0 * time - 2.0, 2.0 * (PI * time).sin() - 1.0, (2.0 * PI * time).sin(), (PI * time).cos()];
        let row = Tensor::cat(vec![labels * 0.5, tensor(clock, [1, 4], &weights.device())], 1);
        let embedding = self.embed.iter().fold(row, |row, layer| silu(layer.of(weights, row)));
        // Small gains move a mode's power a long way, so they learn slowly.
        let gains = radial_gains(self.knots.of(weights, embedding.clone()) * 0.3, &FIRST_GAINS, rings, true);
        let filter = |field: Tensor<3>, kernels| -> Tensor<3> {
            Filter(rings.clone(), kernels).of_two(field, gains.clone())
        };

        let views = filter(field.clone(), VIEWS);
        let channels = Tensor::cat(vec![field, views.clone().narrow(0, 1, VIEWS.len() - 1)], 0);
        let map = self.entry.of_patches(weights, channels.permute([1, 2, 0]).unsqueeze());
        let map = self.blocks.iter().fold(map, |map, block| block.of(weights, map, &embedding));
        let outputs = self
            .exit
            .of(weights, map, &embedding)
            .reshape([rows, cols, 1 + OUTPUTS.len()])
            .permute([2, 0, 1])
            * 0.3;
        let part = |at: usize| outputs.clone().narrow(0, at, 1);
        OUTPUTS
            .into_iter()
            .zip(1..)
            .fold(views.narrow(0, 0, 1) + part(0), |sum, (kernels, at)| sum + filter(part(at), kernels))
    }
}
