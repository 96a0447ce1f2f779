//! A network's weights, kept apart from its layers so that they can be copied, averaged and stored.

use super::{tensor, values};
use crate::io::safetensors::Tensors;
use crate::seed::white_noise;
use crate::{Result, Seed};
use burn::module::{Module, Param, ParamId};
use burn::tensor::{Device, Tensor};

/// Every matrix of a network, in the order of its [`Layout`].
#[derive(Module, Debug)]
pub struct Weights {
    matrices: Vec<Param<Tensor<2>>>,
}

/// A matrix's place in [`Weights`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot(usize);

impl Weights {
    fn new(matrices: impl IntoIterator<Item = Tensor<2>>, trained: bool) -> Self {
        // The optimiser keys its state by these ids, so they must be the same after a restart.
        let numbered = (0_u64..).zip(matrices).map(|(id, matrix)| {
            Param::initialized(ParamId::from(id), if trained { matrix.require_grad() } else { matrix })
        });
        Self { matrices: numbered.collect() }
    }

    pub(super) fn get(&self, slot: Slot) -> Tensor<2> {
        self.matrices[slot.0].val()
    }

    /// The device that they are on.
    pub fn device(&self) -> Device {
        self.get(Slot(0)).device()
    }

    /// A copy that records gradients, in a graph of its own.
    #[must_use]
    pub fn trainable(&self) -> Self {
        let device = Device::flex().autodiff();
        Self::new(
            self.matrices.iter().map(|matrix| Tensor::from_data(matrix.val().into_data(), &device)),
            true,
        )
    }

    /// These weights, which record no gradients, moved `share` of the way to `other`.
    #[must_use]
    pub fn toward(&self, other: &Self, share: f32) -> Self {
        let pairs = self.matrices.iter().zip(other.valid().matrices);
        Self::new(pairs.map(|(own, other)| own.val() * (1.0 - share) + other.val() * share), false)
    }
}

/// The name, shape and starting scatter of each matrix.
#[derive(Clone, Debug, Default)]
pub struct Layout(Vec<(String, [usize; 2], f32)>);

impl Layout {
    pub(super) fn add(&mut self, name: String, shape: [usize; 2], deviation: f32) -> Slot {
        self.0.push((name, shape, deviation));
        Slot(self.0.len() - 1)
    }

    /// Weights to start training from.
    pub fn random(&self, seed: Seed) -> Weights {
        let matrices = self.0.iter().enumerate().map(|(index, &(_, shape, deviation))| {
            tensor(
                white_noise(&mut seed.stream("weights", index), shape[0] * shape[1]),
                shape,
                &Device::flex(),
            ) * deviation
        });
        Weights::new(matrices, false)
    }

    /// Adds each matrix to a file's contents, under its name after `prefix`.
    pub fn store(&self, weights: &Weights, prefix: &str, file: &mut Tensors) {
        for ((name, shape, _), matrix) in self.0.iter().zip(&weights.matrices) {
            file.set_floats(&format!("{prefix}{name}"), shape, &values(matrix.val()));
        }
    }

    /// The reverse of [`Self::store`].
    ///
    /// # Errors
    /// If a matrix is missing, of another shape or not finite.
    pub fn load(&self, prefix: &str, file: &Tensors) -> Result<Weights> {
        let matrices = self.0.iter().map(|(name, shape, _)| {
            Ok(tensor(file.floats(&format!("{prefix}{name}"), shape)?, *shape, &Device::flex()))
        });
        Ok(Weights::new(matrices.collect::<Result<Vec<_>>>()?, false))
    }
}
