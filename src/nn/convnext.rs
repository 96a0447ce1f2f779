//! The paper's generator: a conditional U-Net of ConvNeXt blocks (Bhambra et al. 2024, appendix A).

use super::depthwise::Depthwise;
use super::layers::{Conditioning, Linear, USUAL_GAIN, affine};
use super::norm::LayerNorm;
use super::operation::Operation;
use super::resample::Resample;
use super::weights::{Slot, Start};
use super::{Labels, Layout, Weights, tensor, values};
use crate::Result;
use crate::error::ensure;
use crate::field::{Geometry, Map};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

/// The generator's size. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GeneratorSettings {
    /// The channels at full resolution, and after each halving of it.
    pub widths: Vec<usize>,
    /// The ConvNeXt blocks at each stage.
    pub depth: usize,
    /// The side of their depthwise kernels.
    pub kernel: usize,
    /// Their hidden channels, as a multiple of the width.
    pub expansion: usize,
}

impl Default for GeneratorSettings {
    fn default() -> Self {
        Self { widths: vec![64, 128, 256, 512], depth: 3, kernel: 9, expansion: 4 }
    }
}

#[derive(Clone, Debug)]
struct Norm(Slot);

impl Norm {
    fn new(layout: &mut Layout, name: &str, channels: usize) -> Self {
        Self(layout.add(format!("{name}.norm"), [2, channels], Start::Rows(&[1.0, 0.0])))
    }

    fn of(&self, weights: &Weights, maps: Tensor<4>) -> Tensor<4> {
        LayerNorm(maps.dims()).of_two(maps, weights.get(self.0))
    }
}

/// A ConvNeXt block (Liu et al. 2022).
#[derive(Clone, Debug)]
struct Block {
    side: usize,
    depthwise: Linear,
    norm: Norm,
    widen: Linear,
    narrow: Linear,
    scale: Slot,
}

impl Block {
    fn several(layout: &mut Layout, name: &str, channels: usize, settings: &GeneratorSettings) -> Vec<Self> {
        let (side, hidden) = (settings.kernel, settings.expansion * channels);
        let block = |index: usize| {
            let name = format!("{name}.blocks.{index}");
            Self {
                side,
                depthwise: Linear::new(
                    layout,
                    &format!("{name}.depthwise"),
                    [side * side, channels],
                    USUAL_GAIN,
                ),
                norm: Norm::new(layout, &name, channels),
                widen: Linear::new(layout, &format!("{name}.widen"), [channels, hidden], USUAL_GAIN),
                narrow: Linear::new(layout, &format!("{name}.narrow"), [hidden, channels], USUAL_GAIN),
                scale: layout.add(format!("{name}.scale"), [1, channels], Start::Rows(&[1e-6])),
            }
        };
        (0..settings.depth).map(block).collect()
    }

    fn all(blocks: &[Self], weights: &Weights, maps: Tensor<4>) -> Tensor<4> {
        blocks.iter().fold(maps, |maps, block| {
            let [kernel, bias] = [block.depthwise.weight, block.depthwise.bias].map(|slot| weights.get(slot));
            let mixed =
                Depthwise { shape: maps.dims(), side: block.side }.of_three(maps.clone(), kernel, bias);
            let hidden = block.widen.of(weights, block.norm.of(weights, mixed));
            // Scaling the last layer's weights is the same as scaling its output, and far less work.
            let [weight, bias] = [block.narrow.weight, block.narrow.bias]
                .map(|slot| weights.get(slot) * weights.get(block.scale));
            affine(hidden, weight, bias, true) + maps
        })
    }
}

/// A change of resolution, and the blocks after it.
#[derive(Clone, Debug)]
struct Stage {
    norm: Norm,
    convolution: Linear,
    blocks: Vec<Block>,
}

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Generator {
    layout: Layout,
    conditioning: [Conditioning; 4],
    entry: Linear,
    down: Vec<Stage>,
    middle: Vec<Block>,
    up: Vec<Stage>,
    exit: Linear,
}

impl Generator {
    /// The most pixels in a map.
    pub const MAX_PIXELS: usize = 2048 * 2048;

    /// # Errors
    /// If a setting is out of range.
    pub fn new(settings: &GeneratorSettings) -> Result<Self> {
        let GeneratorSettings { widths, depth, kernel, expansion } = settings;
        ensure!(
            (2..=7).contains(&widths.len()) && widths.iter().all(|width| (1..=2048).contains(width)),
            "generator.widths is {widths:?}, but it must be 2 to 7 numbers from 1 to 2048"
        );
        ensure!(*depth <= 16, "generator.depth is {depth}, but it may be at most 16");
        ensure!(
            kernel % 2 == 1 && *kernel <= 31,
            "generator.kernel is {kernel}, but it must be odd and at most 31"
        );
        ensure!(
            (1..=8).contains(expansion),
            "generator.expansion is {expansion}, but it must be from 1 to 8"
        );

        let mut layout = Layout::default();
        let sizes = [(6, 8), (8, 16), (8, 16), (6, 8)];
        let conditioning = std::array::from_fn(|at| {
            Conditioning::new(&mut layout, &format!("conditioning.{at}"), sizes[at].0, sizes[at].1)
        });
        let stage = |layout: &mut Layout, name: String, inputs: usize, shape: [usize; 2]| Stage {
            norm: Norm::new(layout, &name, inputs),
            convolution: Linear::new(layout, &format!("{name}.convolution"), shape, USUAL_GAIN),
            blocks: Block::several(layout, &name, shape[1], settings),
        };
        let entry = Linear::new(&mut layout, "entry", [9 * (1 + sizes[0].1), widths[0]], USUAL_GAIN);
        let down = widths
            .windows(2)
            .enumerate()
            .map(|(at, pair)| stage(&mut layout, format!("down.{at}"), pair[0], [4 * pair[0], pair[1]]))
            .collect();
        let mut channels = widths[widths.len() - 1] + sizes[1].1;
        let middle = Block::several(&mut layout, "middle", channels, settings);
        channels += sizes[2].1;
        let up = widths
            .iter()
            .rev()
            .skip(1)
            .enumerate()
            .map(|(at, &width)| {
                let inputs = std::mem::replace(&mut channels, width);
                stage(&mut layout, format!("up.{at}"), inputs, [9 * (inputs + width), width])
            })
            .collect();
        let exit = Linear::new(&mut layout, "exit", [widths[0] + sizes[3].1, 1], USUAL_GAIN);
        Ok(Self { layout, conditioning, entry, down, middle, up, exit })
    }

    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// # Errors
    /// Unless each halving divides the maps' sides, and they are not too large.
    pub fn check(&self, geometry: Geometry) -> Result<()> {
        let step = 1 << self.down.len();
        ensure!(
            geometry.shape().iter().all(|side| side % step == 0) && geometry.pixels() <= Self::MAX_PIXELS,
            "the maps are {geometry}, but this generator takes sides that are multiples of {step}, up to 2048×2048"
        );
        Ok(())
    }

    /// The N-body-like map for a lognormal one.
    ///
    /// # Errors
    /// If the weights make it overflow.
    pub fn emulate(&self, weights: &Weights, lognormal: &Map, labels: Labels) -> Result<Map> {
        let [rows, cols] = lognormal.geometry().shape();
        let log = self.of(
            weights,
            tensor(lognormal.log_density(), [1, rows, cols, 1], &weights.device()),
            &[labels],
        );
        Map::new(
            lognormal.geometry(),
            lognormal.quantity(),
            values(log).into_iter().map(f32::exp_m1).collect(),
        )
        .map_err(|_| {
            crate::Error::new("the generator's output is not finite")
                .help("train it again, with a lower learning rate")
        })
    }

    /// From lognormal to N-body-like ln(1+δ), both `[maps, rows, cols, 1]`.
    pub fn of(&self, weights: &Weights, maps: Tensor<4>, labels: &[Labels]) -> Tensor<4> {
        let labels = Conditioning::rows(labels, &weights.device());
        let told = |at: usize, maps| Conditioning::join(maps, self.conditioning[at].of(weights, &labels));
        let (mut maps, mut skips) = (self.entry.of_patches(weights, told(0, maps)), Vec::new());
        for stage in &self.down {
            skips.push(maps.clone());
            let folded = Resample::fold(maps.dims()).of(stage.norm.of(weights, maps));
            maps = Block::all(&stage.blocks, weights, stage.convolution.of(weights, folded));
        }
        maps = told(2, Block::all(&self.middle, weights, told(1, maps)));
        for (stage, skip) in self.up.iter().zip(skips.into_iter().rev()) {
            let finer = Resample::doubled(maps.dims()).of(stage.norm.of(weights, maps));
            maps = Block::all(
                &stage.blocks,
                weights,
                stage.convolution.of_patches(weights, Tensor::cat(vec![finer, skip], 3)),
            );
        }
        self.exit.of(weights, told(3, maps)).clamp(-20.0, 10.0)
    }
}
