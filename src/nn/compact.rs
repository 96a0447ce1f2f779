//! The compact generator: learned filters, a Zel'dovich warp, second-order terms, a U-Net, and painting.

use super::fourier::Kernel::{self, Displacement, Gradient, Same, ShearCross, ShearPlus};
use super::fourier::{Filter, Paint};
use super::gains::{KNOTS, radial_gains};
use super::layers::Linear;
use super::operation::Operation;

use super::blur::Blur;
use super::unet::UNet;
use super::weights::{Slot, Start};
use super::{Labels, Layout, Parameters, Weights, tensor};
use crate::Result;
use crate::field::math::deviation;
use crate::field::{Map, Rings};
use crate::io::safetensors::Tensors;

use burn::tensor::{Tensor, activation::silu};
use std::sync::Arc;

pub(super) const EMBEDDING: usize = 32;

/// Each gain at the start of training, against k over the Nyquist frequency. They filter the
/// displacement, the mass, and the two factors of the second-order terms.
const FIRST_GAINS: [fn(f64) -> f64; 4] =
    [|k| 0.6 * (-k * k).exp(), |_| 0.5, |k| (-8.0 * k * k).exp() * k / (k + 0.1), |k| (-2.0 * k * k).exp()];
const MOTION: &[(usize, Kernel)] = &[(0, Displacement(0)), (0, Displacement(1))];
const MASS: &[(usize, Kernel)] = &[(1, Same)];
/// Their products give δ², the tidal shear² and displacement·∇δ, which span the tree-level bispectrum.
const FACTORS: [&[(usize, Kernel)]; 2] = [
    &[(2, Same), (2, ShearPlus), (2, ShearCross), (2, Displacement(0)), (2, Displacement(1))],
    &[(3, Same), (3, ShearPlus), (3, ShearCross), (3, Gradient(0)), (3, Gradient(1))],
];

/// A lognormal map as the generator takes it.
pub struct Input {
    pub(super) rings: Arc<Rings>,
    /// ln(1+δ), less its mean.
    pub(super) log: Vec<f32>,
    noise: Vec<f32>,
    labels: Labels,
    /// The mean of the logarithm.
    pub(super) level: f32,
    /// The rms of the logarithm.
    pub contrast: f32,
}

impl Input {
    /// `noise` is one unit normal value for each pixel.
    pub fn new(map: &Map, rings: Arc<Rings>, labels: Labels, noise: Vec<f32>) -> Self {
        let mut log = map.log_density();
        let mean = crate::field::math::mean(&log) as f32;
        log.iter_mut().for_each(|value| *value -= mean);
        Self { rings, level: mean, contrast: (deviation(&log) as f32).max(1e-6), log, noise, labels }
    }

    /// The labels and the contrast, each of order one across the paper's hypercube.
    fn features(&self) -> Vec<f32> {
        let scaled = self
            .labels
            .cosmology
            .to_array()
            .into_iter()
            .zip([(0.3, 0.2), (0.05, 0.02), (0.7, 0.2), (1.0, 0.2), (0.8, 0.2)])
            .map(|(value, (centre, reach))| (value - centre) / reach);
        scaled
            .chain([2.0 / (1.0 + self.labels.redshift) - 1.0])
            .map(|value| value as f32)
            .chain([(2.5 * self.contrast).ln()])
            .collect()
    }
}

/// Two layers that turn an input's labels and contrast into a row of [`EMBEDDING`] numbers.
#[derive(Clone, Debug)]
pub(super) struct Embedding([Linear; 2]);

impl Embedding {
    pub fn new(layout: &mut Layout) -> Self {
        Self(
            [("embed.first", 7), ("embed.second", EMBEDDING)]
                .map(|(name, inputs)| Linear::new(layout, name, [inputs, EMBEDDING], 1.5)),
        )
    }

    pub fn of(&self, weights: &Weights, input: &Input) -> Tensor<2> {
        self.0.iter().fold(tensor(input.features(), [1, 7], &weights.device()), |row, layer| {
            silu(layer.of(weights, row))
        })
    }
}

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Compact {
    layout: Layout,
    embed: Embedding,
    knots: Linear,
    unet: UNet,
    /// The shares in which the last blur and the last painting are taken.
    shares: Slot,
}

impl Default for Compact {
    fn default() -> Self {
        let mut layout = Layout::default();
        let embed = Embedding::new(&mut layout);
        let knots = Linear::new(&mut layout, "knots", [EMBEDDING, FIRST_GAINS.len() * KNOTS], 0.0);
        let unet = UNet::new(&mut layout, 8, EMBEDDING);
        let shares = layout.add("shares".into(), [2, 1], Start::Rows(&[0.95, 0.8]));
        Self { layout, embed, knots, unet, shares }
    }
}

impl Compact {
    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Reads the weights of format version 1, whose generator ends with the U-Net.
    ///
    /// # Errors
    /// As [`Layout::load`].
    pub(crate) fn load_unpainted(&self, file: &Tensors) -> Result<Parameters> {
        self.layout.start(crate::Seed(0), |name, [rows, cols]| {
            Ok(Some(match name {
                "shares" => vec![0.0; rows],
                "exit.weight" | "exit.bias" => {
                    file.floats(name, &[rows, 4])?.iter().flat_map(|&value| [value, 0.0, 0.0]).collect()
                }
                _ => file.floats(name, &[rows, cols])?,
            }))
        })
    }

    /// A row of ring gains for each filter. None passes the mean.
    fn gains(&self, weights: &Weights, embedding: &Tensor<2>, rings: &Rings) -> Tensor<2> {
        let knots = self.knots.of(weights, embedding.clone());
        radial_gains(knots, &FIRST_GAINS, rings, false)
    }

    /// The N-body-like log field, `[1, rows, cols]`, before its spectrum and mean are set.
    pub fn log_field(&self, weights: &Weights, input: &Input) -> Tensor<3> {
        let (device, rings) = (weights.device(), &input.rings);
        let shape @ [rows, cols] = rings.geometry().shape();
        let map = |values: &[f32]| tensor(values.to_vec(), [1, rows, cols], &device);
        let embedding = self.embed.of(weights, input);
        let gains = self.gains(weights, &embedding, rings);
        let filter = |field: Tensor<3>, kernels| -> Tensor<3> {
            Filter(rings.clone(), kernels).of_two(field, gains.clone())
        };

        let moved: Tensor<3> =
            Paint(shape).of_two(filter(map(&input.log), MOTION), filter(map(&input.log), MASS).exp());
        // The floor keeps pixels that no mass reached from dominating the logarithm.
        let warped = (moved + 0.05).log();

        let unit = warped.clone() / input.contrast;
        let [a, b] = FACTORS.map(|kernels| filter(unit.clone(), kernels));
        let part = |maps: &Tensor<3>, index: usize| maps.clone().narrow(0, index, 1);
        let (smooth, sharp) = (part(&a, 0), part(&b, 0));
        let products = a * b * 0.5;
        let pair = |first: usize| part(&products, first) + part(&products, first + 1);
        let channels = vec![
            unit,
            smooth.clone() * smooth.clone() * 0.5,
            smooth,
            sharp,
            part(&products, 0),
            pair(1),
            pair(3),
            map(&input.noise),
        ];
        let outputs =
            self.unet.of(weights, Tensor::cat(channels, 0).permute([1, 2, 0]).unsqueeze(), &embedding);
        let outputs = outputs.reshape([rows, cols, UNet::OUTPUTS]).permute([2, 0, 1]) * input.contrast;
        let outputs = Tensor::cat(vec![warped + part(&outputs, 0), outputs.narrow(0, 1, 2)], 0);

        // In voids, the warp's stretched lattice and the U-Net's four pixels to a place would show as grids.
        let share = |at: usize| weights.get(self.shares).narrow(0, at, 1).clamp(0.0, 0.98).unsqueeze::<3>();
        let blurred: Tensor<3> = Blur(outputs.dims()).of(outputs.clone());
        let outputs = outputs.clone() + (blurred - outputs) * share(0);

        // An N-body map is points of mass under a spline. Ending the same way gives haloes their shape.
        let mass = part(&outputs, 0).clamp(-25.0, 25.0).exp();
        let painted: Tensor<3> = Paint(shape).of_two(outputs.narrow(0, 1, 2), mass.clone());
        (painted * share(1) + mass * (1.0_f32 - share(1))).log()
    }
}
