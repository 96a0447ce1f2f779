//! The paper's critic: a ResNet beside a power-spectrum path (Bhambra et al. 2024, figure 2).

use super::fourier::RingPower;
use super::layers::{Conditioning, Linear, USUAL_GAIN, product};
use super::operation::Operation;
use super::{Labels, Layout, ResNet, Weights, tensor, values};
use crate::Result;
use crate::error::ensure;
use crate::field::{Geometry, Rings};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use std::f64::consts::{SQRT_2, TAU};
use std::sync::Arc;

/// Keeps the logarithm finite for a map with no power in a ring, in (Mpc/h)².
const POWER_FLOOR: f32 = 1e-12;

/// The critic's size and start. The defaults are the paper's, with a ResNet-50.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CriticSettings {
    /// The ResNet's first width, which doubles at each stage.
    pub width: usize,
    /// The blocks in each stage.
    pub depths: Vec<usize>,
    /// The ResNet's outputs.
    pub features: usize,
    /// The head's hidden layer.
    pub hidden: usize,
    /// Whether the head sees the power spectrum.
    pub spectrum: bool,
    /// Whether convolutions wrap around, or else pad with zeros as on ImageNet.
    pub periodic: bool,
    /// The ResNet's first weights: a model on huggingface.co, a `.safetensors` file, or none if empty.
    pub pretrained: String,
}

impl Default for CriticSettings {
    fn default() -> Self {
        Self {
            width: 64,
            depths: vec![3, 4, 6, 3],
            features: 1000,
            hidden: 256,
            spectrum: true,
            periodic: true,
            pretrained: "timm/resnet50.a1_in1k".into(),
        }
    }
}

/// What the critic knows of each map beside its pixels.
#[derive(Clone)]
pub struct Context {
    labels: Tensor<2>,
    /// ln P(k) of its lognormal partner.
    partners: Tensor<2>,
}

impl Context {
    /// The same for the maps repeated this many times.
    #[must_use]
    pub fn repeated(&self, times: usize) -> Self {
        let [labels, partners] =
            [&self.labels, &self.partners].map(|rows| Tensor::cat(vec![rows.clone(); times], 0));
        Self { labels, partners }
    }
}

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct Critic {
    layout: Layout,
    conditioning: [Conditioning; 2],
    resnet: ResNet,
    head: [Linear; 2],
    rings: Arc<Rings>,
    spectrum: bool,
}

impl Critic {
    /// A critic for maps of one geometry.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(settings: &CriticSettings, geometry: Geometry) -> Result<Self> {
        let depths = &settings.depths;
        ensure!(
            (1..=5).contains(&depths.len()) && depths.iter().all(|depth| (1..=40).contains(depth)),
            "critic.depths is {depths:?}, but it must be 1 to 5 numbers from 1 to 40"
        );
        for (name, value, most) in [
            ("width", settings.width, 128),
            ("features", settings.features, 8192),
            ("hidden", settings.hidden, 8192),
        ] {
            ensure!((1..=most).contains(&value), "critic.{name} is {value}, but it must be from 1 to {most}");
        }
        let mut layout = Layout::default();
        let conditioning = [(0, 2), (1, 16)]
            .map(|(at, outputs)| Conditioning::new(&mut layout, &format!("conditioning.{at}"), 8, outputs));
        let resnet = ResNet::new(&mut layout, settings);
        let inputs = settings.features + usize::from(settings.spectrum) * Self::rings_seen(geometry) + 16;
        let head = [("head.0", [inputs, settings.hidden]), ("head.1", [settings.hidden, 1])]
            .map(|(name, shape)| Linear::new(&mut layout, name, shape, USUAL_GAIN));
        Ok(Self {
            layout,
            conditioning,
            resnet,
            head,
            rings: Arc::new(Rings::new(geometry)),
            spectrum: settings.spectrum,
        })
    }

    /// Those after the mean, up to the Nyquist frequency.
    fn rings_seen(geometry: Geometry) -> usize {
        geometry.shape()[0].max(geometry.shape()[1]) / 2
    }

    /// Its weights' names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Its convolutional path.
    pub fn resnet(&self) -> &ResNet {
        &self.resnet
    }

    fn seen(&self, rings: Tensor<2>) -> Tensor<2> {
        rings.narrow(1, 1, Self::rings_seen(self.rings.geometry()))
    }

    /// A row of P(k) for each map of 1+δ.
    fn power(&self, density: Tensor<4>) -> Tensor<2> {
        self.seen(RingPower(self.rings.clone(), density.dims()[0]).of(density - 1.0)) + POWER_FLOOR
    }

    /// The context of maps with these labels, whose partners have this ln(1+δ).
    pub fn context(&self, lognormal: Tensor<4>, labels: &[Labels]) -> Context {
        Context {
            labels: Conditioning::rows(labels, &lognormal.device()),
            partners: self.power(lognormal.exp()).log(),
        }
    }

    /// The score of each map of ln(1+δ), as `[maps, 1]`.
    ///
    /// Given directions for the last maps, it also gives their scores' derivatives along those. burn
    /// has no second derivatives, but it can differentiate these, which is all that a gradient penalty needs.
    pub fn of(
        &self,
        weights: &Weights,
        maps: Tensor<4>,
        context: &Context,
        directions: Option<Tensor<4>>,
    ) -> (Tensor<2>, Option<Tensor<2>>) {
        let (device, count) = (weights.device(), maps.dims()[0]);
        let tangents = directions.as_ref().map_or(0, |directions| directions.dims()[0]);
        // Tangents ride along as further rows. The labels do not move, so theirs are zero.
        let embedding = |at: usize| {
            let rows = self.conditioning[at].of(weights, &context.labels);
            let zeros = directions.as_ref().map(|_| Tensor::zeros([tangents, rows.dims()[1]], &device));
            Tensor::cat([rows].into_iter().chain(zeros).collect(), 0)
        };
        let stacked = Tensor::cat([maps.clone()].into_iter().chain(directions.clone()).collect(), 0);
        let features = self.resnet.of(weights, Conditioning::join(stacked, embedding(0)), tangents);
        let spectrum = self.spectrum.then(|| {
            let density = maps.exp();
            let power = self.power(density.clone());
            let slopes = directions.clone().map(|directions| {
                let (at, rings) = (
                    density.detach().narrow(0, count - tangents, tangents),
                    RingPower(self.rings.clone(), tangents),
                );
                let cross = rings.cross(&values(at.clone() - 1.0), &values(at * directions));
                let cross = self.seen(tensor(cross, [tangents, self.rings.counts().len()], &device));
                cross * 2.0 / power.clone().detach().narrow(0, count - tangents, tangents)
            });
            Tensor::cat([power.log() - context.partners.clone()].into_iter().chain(slopes).collect(), 0)
        });
        let joined = Tensor::cat([features].into_iter().chain(spectrum).chain([embedding(1)]).collect(), 1);

        let hidden = self.head[0].of(weights, joined.clone().narrow(0, 0, count));
        let slopes = directions.map(|_| {
            let at = hidden.clone().narrow(0, count - tangents, tangents);
            let of_gelu = ((at.clone() / SQRT_2).erf() + 1.0) / 2.0
                + (at.clone() * at.clone() * -0.5).exp() * at / TAU.sqrt();
            let inner = product(joined.narrow(0, count, tangents), weights.get(self.head[0].weight));
            product(inner * of_gelu, weights.get(self.head[1].weight))
        });
        (self.head[1].of_gelu(weights, hidden), slopes)
    }

    /// The gradient of each map's score with respect to its ln(1+δ), as a constant.
    pub fn gradient(&self, weights: &Weights, maps: Tensor<4>, context: &Context) -> Tensor<4> {
        let maps = maps.without_autodiff().autodiff().require_grad();
        let [labels, partners] =
            [&context.labels, &context.partners].map(|rows| rows.clone().without_autodiff().autodiff());
        let (scores, _) =
            self.of(&weights.differentiable(), maps.clone(), &Context { labels, partners }, None);
        maps.grad(&scores.sum().backward()).expect("the score depends on the maps")
    }
}
