//! The two networks, and the loss of equations 6 to 10.

use super::Settings;
use crate::error::{At, ensure};
use crate::field::Geometry;
use crate::io::{hub, safetensors::Tensors};
use crate::nn::{Critic, Generator, Labels, Parameters, ResNet, tensor, values};
use crate::{Result, Seed};
use burn::tensor::Tensor;

/// The most parameters in both networks. The paper's have 46 million.
const MAX_PARAMETERS: usize = 500_000_000;

/// One training example.
#[derive(Clone, Debug)]
pub struct Example {
    /// ln(1+δ) of the lognormal map.
    pub lognormal: Vec<f32>,
    /// ln(1+δ) of the N-body map.
    pub truth: Vec<f32>,
    /// What they are of.
    pub labels: Labels,
    /// Whether they share their initial phases. If not, the pixel term leaves them out.
    pub paired: bool,
    /// The N-body map's share of the point where the penalty is taken.
    pub mix: f32,
}

/// Some examples' share of a batch's loss.
pub struct Loss {
    /// Their share of the mean score of the generated maps, of that of the N-body maps, of the
    /// weighted gradient penalty and of the weighted pixel term.
    pub terms: [f32; 4],
    /// The generator's gradient, of the pixel term less the generated maps' score. Then the
    /// critic's, of that score less the N-body maps', plus the penalty.
    pub gradients: [Parameters; 2],
}

impl Loss {
    /// The share of both sets of examples, on this one's device.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self::total(vec![self, other])
    }

    /// The share of at least one set of examples, on the first one's device.
    pub fn total(parts: Vec<Self>) -> Self {
        let terms = std::array::from_fn(|term| parts.iter().map(|part| part.terms[term]).sum());
        let (generator, critic) =
            parts.into_iter().map(|Self { gradients: [generator, critic], .. }| (generator, critic)).unzip();
        Self { terms, gradients: [generator, critic].map(Parameters::total) }
    }
}

/// Psi-GAN, for maps of one geometry.
pub struct Gan {
    /// The generator.
    pub generator: Generator,
    /// The critic.
    pub critic: Critic,
    pub(super) settings: Settings,
    shape: [usize; 2],
}

impl Gan {
    /// # Errors
    /// If a setting is unfit, or the generator cannot take such maps.
    pub fn new(settings: &Settings, geometry: Geometry) -> Result<Self> {
        settings.check()?;
        let (generator, critic) =
            (Generator::new(&settings.generator)?, Critic::new(&settings.critic, geometry)?);
        generator.check(geometry)?;
        let count = generator.layout().count() + critic.layout().count();
        ensure!(
            count <= MAX_PARAMETERS,
            "these networks have {count} parameters, but at most {MAX_PARAMETERS} are allowed"
        );
        Ok(Self { generator, critic, settings: settings.clone(), shape: geometry.shape() })
    }

    /// The generator's and the critic's first parameters.
    ///
    /// # Errors
    /// If the pretrained weights cannot be had, or are of another ResNet.
    pub fn start(&self, seed: Seed) -> Result<[Parameters; 2]> {
        let source = &self.settings.critic.pretrained;
        let critic = || {
            let path =
                || self.settings.pretrained_file().map_or_else(|| hub::fetch(source), |path| Ok(path.into()));
            let file = (!source.is_empty()).then(|| Tensors::read_any(&path()?)).transpose()?;
            file.iter().try_for_each(|file| ResNet::check_depths(file, &self.settings.critic))?;
            self.critic.layout().start(Seed(!seed.0), |name, shape| {
                file.as_ref().map_or(Ok(None), |file| ResNet::pretrained(file, name, shape))
            })
        };
        let critic = critic().map_err(|error| error.help("set critic.pretrained to a timm ResNet of the critic's size, by name or as a .safetensors file, or to \"\" for none"));
        Ok([self.generator.layout().random(seed), critic.at(source)?])
    }

    /// The share of these examples in the loss of a batch of `batch`.
    pub fn loss(&self, [generator, critic]: &[Parameters; 2], examples: &[Example], batch: usize) -> Loss {
        let (count, [rows, cols], training) = (examples.len(), self.shape, &self.settings.training);
        let (generator, fixed) =
            (self.generator.layout().weights(generator).trainable(), self.critic.layout().weights(critic));
        let (critic, device) = (fixed.trainable(), generator.device());
        let maps = |part: fn(&Example) -> &[f32]| {
            tensor(examples.iter().map(part).collect::<Vec<_>>().concat(), [count, rows, cols, 1], &device)
        };
        let each = |part: fn(&Example) -> f32| {
            tensor(examples.iter().map(part).collect(), [count, 1, 1, 1], &device)
        };
        let sum_each = |maps: Tensor<4>| maps.sum_dim(1).sum_dim(2);
        let labels: Vec<Labels> = examples.iter().map(|example| example.labels).collect();
        let (lognormal, truth) = (maps(|example| &example.lognormal), maps(|example| &example.truth));
        let context = self.critic.context(lognormal.clone(), &labels);

        let generated = self.generator.of(&generator, lognormal, &labels);
        let pixel = sum_each((generated.clone() - truth.clone()).square())
            * each(|example| example.paired.into())
            * (training.pixel / (rows * cols) as f32);

        let constant = generated.clone().detach();
        let mixed = constant.clone() + (truth.clone() - constant.clone()) * each(|example| example.mix);
        let gradient = self.critic.gradient(&fixed, mixed.clone(), &context).autodiff();
        let norm = sum_each(gradient.clone().square()).sqrt().clamp_min(1e-12);
        let penalty = (norm.clone() - 1.0).square() * training.penalty;
        // The penalty's gradient is that of the score's slope along ∂penalty/∂gradient, with this held fixed.
        let directions = gradient * ((norm.clone() - 1.0) / norm * (2.0 * training.penalty));

        // The same values with the opposite gradient, so that one backward pass serves both networks.
        let opposed = constant * 2.0 - generated;
        let (scores, slopes) = self.critic.of(
            &critic,
            Tensor::cat(vec![opposed, truth, mixed], 0),
            &context.repeated(3),
            Some(directions),
        );
        let [fake, real] = [0, count].map(|first| scores.clone().narrow(0, first, count));
        let [penalty, pixel] = [penalty, pixel].map(|term| term.reshape([count, 1]));
        let total = fake.clone() - real.clone() + slopes.expect("directions were given") + pixel.clone();
        let terms = Tensor::cat([fake, real, penalty, pixel].map(Tensor::without_autodiff).into(), 1)
            .sum_dim(0)
            / batch as f32;
        let mut gradients = (total.sum() / batch as f32).backward();
        Loss {
            gradients: [
                self.generator.layout().gradient(&generator, &mut gradients),
                self.critic.layout().gradient(&critic, &mut gradients),
            ],
            terms: values(terms).try_into().expect("there are four terms"),
        }
    }
}
