//! A network's weights, kept apart from its layers so that they can be copied, averaged and stored.

use super::{tensor, values};
use crate::io::safetensors::Tensors;
use crate::seed::white_noise;
use crate::{Result, Seed};
use burn::tensor::{Device, Gradients, Tensor};
use std::ops::Range;

/// Each matrix starts at a multiple of this many values, which lets a GPU read it in place.
const ALIGNMENT: usize = 128;

/// All of a network's numbers in one vector, so that an optimiser's step is a few long operations.
/// A gradient has the same layout.
#[derive(Clone, Debug)]
pub struct Parameters(pub(crate) Tensor<1>);

impl Parameters {
    /// A copy on a device.
    #[must_use]
    pub fn on(&self, device: &Device) -> Self {
        Self(self.0.clone().to_device(device))
    }

    /// The sum of two gradients, on this one's device.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let other = other.0.to_device(&self.0.device());
        Self(self.0 + other)
    }

    /// The sum of at least one gradient, on the first one's device.
    pub fn total(parts: Vec<Self>) -> Self {
        #[cfg(feature = "cuda")]
        if let Some(total) = super::cuda::all_reduced(&parts) {
            return total;
        }
        parts.into_iter().reduce(Self::plus).expect("there is a gradient")
    }

    /// These parameters, moved `share` of the way to `other`.
    #[must_use]
    pub fn toward(&self, other: &Self, share: f32) -> Self {
        Self(self.0.clone() * (1.0 - share) + other.0.clone() * share)
    }

    /// The Euclidean norm. Short sums keep it accurate, and suit a GPU.
    pub fn norm(&self) -> f32 {
        let squares = values(self.0.clone().square().reshape([-1, ALIGNMENT as isize]).sum_dim(1));
        crate::field::math::sum_of(&squares, |square| square).sqrt() as f32
    }
}

/// [`Parameters`] cut into the matrices that layers take.
#[derive(Clone, Debug)]
pub struct Weights(Vec<Tensor<2>>);

/// A matrix's place in [`Weights`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot(usize);

impl Weights {
    pub(super) fn get(&self, slot: Slot) -> Tensor<2> {
        self.0[slot.0].clone()
    }

    /// The device that they are on.
    pub fn device(&self) -> Device {
        self.0[0].device()
    }

    /// A copy through which an input's gradient can be taken.
    #[must_use]
    pub fn differentiable(&self) -> Self {
        Self(self.0.iter().map(|matrix| matrix.clone().autodiff()).collect())
    }

    /// A copy that records its own gradient too, in a graph of its own.
    #[must_use]
    pub fn trainable(&self) -> Self {
        Self(self.differentiable().0.into_iter().map(Tensor::require_grad).collect())
    }
}

/// How a matrix starts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    /// Normal, with this deviation.
    Normal(f32),
    /// With one value in each row.
    Rows(&'static [f32]),
    /// As rows of this scale, a shift of 0, and a mean of 0 and a variance of 1 that are never trained.
    Frozen(f32),
}

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    shape: [usize; 2],
    place: Range<usize>,
    start: Start,
}

/// The name, shape and start of each matrix.
#[derive(Clone, Debug, Default)]
pub struct Layout(Vec<Entry>);

impl Layout {
    fn length(&self) -> usize {
        self.0.last().map_or(0, |entry| entry.place.end.next_multiple_of(ALIGNMENT))
    }

    pub(super) fn add(&mut self, name: String, shape: [usize; 2], start: Start) -> Slot {
        let place = self.length()..self.length() + shape[0] * shape[1];
        self.0.push(Entry { name, shape, place, start });
        Slot(self.0.len() - 1)
    }

    /// The number of trained parameters.
    pub fn count(&self) -> usize {
        self.0
            .iter()
            .map(|entry| entry.place.len() / if matches!(entry.start, Start::Frozen(_)) { 2 } else { 1 })
            .sum()
    }

    /// Parameters to start training from: `given(name, shape)` where that gives a matrix, or else random.
    ///
    /// # Errors
    /// Those of `given`.
    pub fn start(
        &self,
        seed: Seed,
        given: impl Fn(&str, [usize; 2]) -> Result<Option<Vec<f32>>>,
    ) -> Result<Parameters> {
        let mut flat = vec![0.0; self.length()];
        for (index, Entry { name, shape, place, start }) in self.0.iter().enumerate() {
            let rows = |rows: &[f32]| rows.iter().flat_map(|&value| vec![value; shape[1]]).collect();
            let matrix = given(name, *shape)?.unwrap_or_else(|| match *start {
                Start::Normal(deviation) => white_noise(&mut seed.stream("weights", index), place.len())
                    .iter()
                    .map(|x| x * deviation)
                    .collect(),
                Start::Rows(values) => rows(values),
                Start::Frozen(scale) => rows(&[scale, 0.0, 0.0, 1.0]),
            });
            flat[place.clone()].copy_from_slice(&matrix);
        }
        Ok(Parameters(tensor(flat, [self.length()], &Device::flex())))
    }

    /// Random parameters to start training from.
    pub fn random(&self, seed: Seed) -> Parameters {
        self.start(seed, |_, _| Ok(None)).expect("nothing is read")
    }

    /// Cuts parameters into matrices.
    pub fn weights(&self, parameters: &Parameters) -> Weights {
        let flat = parameters.0.clone();
        Weights(
            self.0.iter().map(|entry| flat.clone().slice(entry.place.clone()).reshape(entry.shape)).collect(),
        )
    }

    /// Takes the gradient of [`Weights::trainable`] weights from those of a backward pass.
    pub fn gradient(&self, weights: &Weights, gradients: &mut Gradients) -> Parameters {
        let mut flat = Tensor::zeros([self.length()], &weights.device().without_autodiff());
        for (entry, matrix) in self.0.iter().zip(&weights.0) {
            if let Some(gradient) = matrix.grad_remove(gradients) {
                flat = flat.slice_assign(entry.place.clone(), gradient.reshape([entry.place.len()]));
            }
        }
        Parameters(flat)
    }

    /// Adds each matrix to a file's contents, under its name after `prefix`.
    pub fn store(&self, parameters: &Parameters, prefix: &str, file: &mut Tensors) {
        let flat = values(parameters.0.clone());
        for Entry { name, shape, place, .. } in &self.0 {
            file.set_floats(&format!("{prefix}{name}"), shape, &flat[place.clone()]);
        }
    }

    /// The reverse of [`Self::store`].
    ///
    /// # Errors
    /// If a matrix is missing, of another shape or not finite.
    pub fn load(&self, prefix: &str, file: &Tensors) -> Result<Parameters> {
        self.start(Seed(0), |name, shape| file.floats(&format!("{prefix}{name}"), &shape).map(Some))
    }
}
