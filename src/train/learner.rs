//! One network in training, under Adam (Kingma & Ba 2014).
//!
//! burn's own Adam restores its state on the default device, which in a CUDA build is a GPU even
//! where there is none. This one keeps its state as plain parameters.

use crate::Result;
use crate::error::ensure;
use crate::nn::Parameters;

pub(super) struct Learner {
    pub current: Parameters,
    /// What the model gets: an average, or the best so far.
    pub kept: Parameters,
    /// The running means of the gradient and of its square.
    pub moments: [Parameters; 2],
}

/// How a step is taken.
#[derive(Clone, Copy)]
pub(super) struct Adam {
    pub rate: f64,
    pub betas: [f32; 2],
    /// The gradient's norm is first cut to at most this.
    pub clip: f32,
}

impl Learner {
    pub fn new(start: Parameters) -> Self {
        Self {
            moments: [(); 2].map(|()| Parameters(start.0.zeros_like())),
            current: start.clone(),
            kept: start,
        }
    }

    /// Takes step `number`, counted from 0, down a gradient.
    pub fn descend(
        &mut self,
        gradient: Parameters,
        number: usize,
        Adam { rate, betas: [first, second], clip }: Adam,
    ) -> Result<()> {
        let norm = gradient.norm();
        finite(&[norm])?;
        let gradient = if norm > clip { gradient.0 * (clip / norm) } else { gradient.0 };
        let [mean, square] = self.moments.each_mut().map(|moment| &mut moment.0);
        mean.inplace(|mean| mean * first + gradient.clone() * (1.0 - first));
        square.inplace(|square| square * second + gradient.square() * (1.0 - second));
        let [of_mean, of_square] =
            [first, second].map(|beta| 1.0 - f64::from(beta).powf(number as f64 + 1.0));
        let step = mean.clone() * (rate * of_square.sqrt() / of_mean)
            / (square.clone().sqrt() + 1e-8 * of_square.sqrt());
        self.current.0.inplace(|current| current - step);
        Ok(())
    }
}

/// Stops a run that has diverged.
pub(super) fn finite(values: &[f32]) -> Result<()> {
    ensure!(
        values.iter().all(|value| value.is_finite()), "the loss or its gradient is not finite, so training stopped and any checkpoint is kept as it was";
        "train in another folder, with a lower learning rate or another --seed; with --preset paper, repeating this with --steps 1 saves the best epoch so far"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::{Device, tensor, values};
    use crate::{Seed, seed::white_noise};
    use burn::grad_clipping::GradientClippingConfig;
    use burn::module::Param;
    use burn::optim::{AdamConfig, GradientsParams};

    #[test]
    fn steps_equal_those_of_burns_adam_with_clipping() {
        let random =
            |stream: usize| tensor(white_noise(&mut Seed(1).stream("", stream), 256), [256], &Device::flex());
        let (mut ours, mut theirs) = (
            Learner::new(Parameters(random(9))),
            Param::initialized(0_u64.into(), random(9).autodiff().require_grad()),
        );
        let mut adam = AdamConfig::new()
            .with_beta_1(0.5)
            .with_beta_2(0.9)
            .with_epsilon(1e-8)
            .with_grad_clipping(Some(GradientClippingConfig::Norm(20.0)))
            .init();
        for (number, size) in [1.0, 5.0, 1e-8, 0.3].into_iter().enumerate() {
            ours.descend(
                Parameters(random(number) * size),
                number,
                Adam { rate: 0.1, betas: [0.5, 0.9], clip: 20.0 },
            )
            .unwrap();
            let mut gradients = GradientsParams::new();
            gradients.register(theirs.id, random(number) * size);
            theirs = adam.step(0.1, theirs, gradients);
        }
        assert!(
            values(ours.current.0 - theirs.val().without_autodiff())
                .iter()
                .all(|difference| difference.abs() < 1e-5)
        );
    }
}
