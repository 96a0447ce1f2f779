//! The compact generator: learned filters, a Zel'dovich warp, second-order terms and a U-Net.

use super::fourier::Kernel::{self, Displacement, Gradient, Same, ShearCross, ShearPlus};
use super::fourier::{Filter, Normalise, Paint, RingPower};
use super::layers::Linear;
use super::operation::Operation;
use super::unet::UNet;
use super::{Labels, Layout, Weights, tensor};
use crate::field::math::deviation;
use crate::field::{Map, Rings};
use crate::lognormal::Target;
use burn::tensor::{Device, Tensor, activation::silu};
use std::sync::Arc;

const EMBEDDING: usize = 32;
/// Each radial gain is piecewise linear in √k between this many knots.
const KNOTS: usize = 12;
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
    rings: Arc<Rings>,
    /// ln(1+δ), less its mean.
    log: Vec<f32>,
    noise: Vec<f32>,
    labels: Labels,
    /// The rms of the logarithm.
    pub contrast: f32,
}

impl Input {
    /// `noise` is one unit normal value for each pixel.
    pub fn new(map: &Map, rings: Arc<Rings>, labels: Labels, noise: Vec<f32>) -> Self {
        let mut log = map.log_density();
        let mean = crate::field::math::mean(&log) as f32;
        log.iter_mut().for_each(|value| *value -= mean);
        Self { rings, contrast: (deviation(&log) as f32).max(1e-6), log, noise, labels }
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

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Compact {
    layout: Layout,
    embed: [Linear; 2],
    knots: Linear,
    unet: UNet,
}

impl Default for Compact {
    fn default() -> Self {
        let mut layout = Layout::default();
        let embed = [("embed.first", 7), ("embed.second", EMBEDDING)]
            .map(|(name, inputs)| Linear::new(&mut layout, name, [inputs, EMBEDDING], 1.5));
        let knots = Linear::new(&mut layout, "knots", [EMBEDDING, FIRST_GAINS.len() * KNOTS], 0.0);
        Self { unet: UNet::new(&mut layout, 8, EMBEDDING), layout, embed, knots }
    }
}

impl Compact {
    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// A row of ring gains for each filter. None passes the mean.
    fn gains(&self, weights: &Weights, embedding: &Tensor<2>, rings: &Rings, device: &Device) -> Tensor<2> {
        let k: Vec<f64> = rings.wavenumbers().iter().map(|k| k / rings.geometry().nyquist()).collect();
        let table = |rows: usize, value: &dyn Fn(usize, f64) -> f64| {
            let values = (0..rows)
                .flat_map(|row| k.iter().map(move |&k| if k > 0.0 { value(row, k) as f32 } else { 0.0 }));
            tensor(values.collect(), [rows, k.len()], device)
        };
        let hats = table(KNOTS, &|knot, k| {
            (1.0 - ((k / 2_f64.sqrt()).sqrt() * (KNOTS - 1) as f64 - knot as f64).abs()).max(0.0)
        });
        self.knots.of(weights, embedding.clone()).reshape([FIRST_GAINS.len(), KNOTS]).matmul(hats)
            + table(FIRST_GAINS.len(), &|row, k| FIRST_GAINS[row](k))
    }

    /// The N-body-like log field, `[1, rows, cols]`, before its spectrum and mean are set.
    pub fn log_field(&self, weights: &Weights, input: &Input) -> Tensor<3> {
        let (device, rings) = (weights.device(), &input.rings);
        let shape @ [rows, cols] = rings.geometry().shape();
        let map = |values: &[f32]| tensor(values.to_vec(), [1, rows, cols], &device);
        let embedding = self
            .embed
            .iter()
            .fold(tensor(input.features(), [1, 7], &device), |row, layer| silu(layer.of(weights, row)));
        let gains = self.gains(weights, &embedding, rings, &device);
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
        let correction =
            self.unet.of(weights, Tensor::cat(channels, 0).permute([1, 2, 0]).unsqueeze(), &embedding);
        warped + correction.reshape([1, rows, cols]) * input.contrast
    }

    /// A differentiable stand-in for [`Target::reach`]: a few rounds of ring rescaling. Gives
    /// ln(1+δ), and the mean square of ln(reached / target) over modes before the first round.
    pub fn project(mut log: Tensor<3>, input: &Input, target: &Target) -> (Tensor<3>, Tensor<1>) {
        const ROUNDS: usize = 4;
        let (device, rings) = (log.device(), &input.rings);
        let row = |values: Vec<f32>| tensor(values, [1, rings.counts().len()], &device);
        let normalised =
            |log: Tensor<3>| -> Tensor<3> { Normalise(rings.geometry().shape()).of(log.clamp(-25.0, 25.0)) };
        let floor = 1e-9 * rings.geometry().pixel().powi(2);
        let wanted = row(target
            .power
            .iter()
            .map(|power| (power / (1.0 + target.mean).powi(2) + floor).ln() as f32)
            .collect());
        let modes = row(rings
            .counts()
            .iter()
            .enumerate()
            .map(|(ring, count)| if ring == 0 { 0.0 } else { (2.0 * count) as f32 / input.log.len() as f32 })
            .collect());
        let mut first_miss = None;
        for _ in 0..ROUNDS {
            let power: Tensor<2> = RingPower(rings.clone(), 1).of(normalised(log.clone()).exp());
            let miss = (power + floor).log() - wanted.clone();
            first_miss.get_or_insert_with(|| (miss.clone() * miss.clone() * modes.clone()).sum());
            // Less than the square root, since the peaks answer a gain more than linearly.
            log = Filter(rings.clone(), &[(0, Same)]).of_two(log, (miss.clamp(-2.0, 2.0) * -0.4).exp());
        }
        (normalised(log) + target.mean.ln_1p(), first_miss.expect("there is a first round"))
    }
}
