//! Solving a trained flow: forward, backward, and with gradients.

use super::Emulator;
use crate::Result;
use crate::error::{bail, ensure};
use crate::field::math::deviation;
use crate::field::{Geometry, Map, Quantity, Rings};
use crate::nn::{Labels, Velocity, Weights, tensor, values};
use crate::train::Recipe;
use crate::train::flow::{Space, field_of, map_of};
use burn::tensor::Tensor;
use std::sync::Arc;

/// A flow on maps of one geometry. It treats them as periodic.
///
/// burn locks a graph while it differentiates it, so call the gradients and the density from threads
/// of your own, and not from a rayon task.
#[derive(Clone, Debug)]
pub struct Flow {
    pub(super) emulator: Emulator,
    pub(super) space: Space,
    pub(super) network: Velocity,
    pub(super) weights: Weights,
    pub(super) rings: Arc<Rings>,
    pub(super) steps: usize,
    pub(super) margin: usize,
}

/// The gradient of a number that depends on a flow's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Gradient {
    /// With respect to each pixel of the input.
    pub input: Vec<f32>,
    /// With respect to z, Ωm, Ωb, h, ns and σ8. A label that was fixed in training has none.
    pub labels: [f64; Labels::COUNT],
}

/// One classical Runge–Kutta step of `length` from `time`.
pub(super) fn runge_kutta(
    field: Tensor<3>,
    time: f32,
    length: f32,
    mut slope: impl FnMut(Tensor<3>, f32, f32) -> Tensor<3>,
) -> Tensor<3> {
    let (mut end, mut last) = (field.clone(), None);
    for (reach, weight) in [(0.0, 1.0 / 6.0), (0.5, 1.0 / 3.0), (0.5, 1.0 / 3.0), (1.0, 1.0 / 6.0)] {
        let probe =
            last.map_or_else(|| field.clone(), |last: Tensor<3>| field.clone() + last * (reach * length));
        let found = slope(probe, time + reach * length, weight * length);
        end = end + found.clone() * (weight * length);
        last = Some(found);
    }
    end
}

impl Emulator {
    /// This model as a flow on maps of any shape with its pixel.
    ///
    /// # Errors
    /// If it is not a flow, or is for another pixel.
    pub fn flow(&self, geometry: Geometry) -> Result<Flow> {
        let (Recipe::Flow(settings), Some(space)) = (&self.card().run.recipe, &self.card().space) else {
            bail!("this model is not a flow, so it has no inverse, density or gradient"; "use --model convergence, or train one with --preset flow");
        };
        self.check_geometry(geometry)?;
        let network = settings.network()?;
        Ok(Flow {
            weights: network.layout().weights(&self.0.parameters),
            emulator: self.clone(),
            space: space.clone(),
            rings: Arc::new(Rings::new(geometry)),
            steps: settings.solver_steps,
            margin: 0,
            network,
        })
    }
}

impl Flow {
    /// The same flow, solved in this many steps of four evaluations. The error falls as their fourth power.
    #[must_use]
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps: steps.clamp(1, 1024), ..self }
    }

    pub(super) fn tensor(&self, field: Vec<f32>, weights: &Weights) -> Tensor<3> {
        let [rows, cols] = self.rings.geometry().shape();
        tensor(field, [1, rows, cols], &weights.device())
    }

    /// A map's field and the row of its labels, if the flow serves them.
    pub(super) fn enter(&self, map: &Map, labels: &Labels) -> Result<(Tensor<3>, Tensor<2>)> {
        ensure!(
            map.geometry().matches(&self.rings.geometry()),
            "the map is {}, but this flow is for {}",
            map.geometry(),
            self.rings.geometry()
        );
        self.emulator.check_quantity(map.quantity())?;
        self.emulator.check_labels(labels)?;
        let (field, row) = (field_of(map), self.space.row(labels, &self.weights.device()));
        let [_, usual] = self.space.moments(&row).map(|moment| values(moment)[0]);
        let ([lowest, highest], rms) = (self.emulator.card().contrast, deviation(&field) as f32);
        // The targets have about the usual rms, and either set may be given.
        let (lowest, highest) = (usual * lowest.min(0.5) / 2.0, usual * highest.max(2.0) * 2.0);
        ensure!((lowest..=highest).contains(&rms), "the field has an rms of {rms:.3e}, but at these labels the flow knows only {lowest:.3e} to {highest:.3e}"; "check --field, the cosmology and the redshift");
        Ok((self.tensor(field, &self.weights), row))
    }

    /// The whole map is a chain of stages: scaling, each step, and unscaling.
    pub(super) fn stage(
        &self,
        at: usize,
        weights: &Weights,
        field: Tensor<3>,
        row: &Tensor<2>,
        backward: bool,
    ) -> Tensor<3> {
        if at == 0 || at > self.steps {
            let [level, rms] = self.space.moments(row);
            return if at == 0 { (field - level) / rms } else { field * rms + level };
        }
        let (time, length) = self.clock(at, backward);
        runge_kutta(field, time, length, |field, time, _| {
            self.network.of(weights, &self.rings, field, row.clone(), time)
        })
    }

    /// When step `at`, counted from 1, starts, and its length.
    pub(super) fn clock(&self, at: usize, backward: bool) -> (f32, f32) {
        let (done, length) = ((at - 1) as f32 / self.steps as f32, (self.steps as f32).recip());
        if backward { (1.0 - done, -length) } else { (done, length) }
    }

    pub(super) fn leave(&self, field: Tensor<3>) -> Result<Map> {
        map_of(values(field), self.rings.geometry(), self.space.quantity)
    }

    fn solve(&self, map: &Map, labels: &Labels, backward: bool) -> Result<Map> {
        let (field, row) = self.enter(map, labels)?;
        self.leave(
            (0..self.steps + 2).fold(field, |field, at| self.stage(at, &self.weights, field, &row, backward)),
        )
    }

    /// The target-like map for a source map.
    ///
    /// # Errors
    /// If the map's geometry, quantity, rms or labels are not those of the flow.
    pub fn forward(&self, source: &Map, labels: &Labels) -> Result<Map> {
        self.solve(source, labels, false)
    }

    /// The source map that [`Self::forward`] takes to this one.
    ///
    /// # Errors
    /// As [`Self::forward`].
    pub fn inverse(&self, target: &Map, labels: &Labels) -> Result<Map> {
        self.solve(target, labels, true)
    }

    /// The vector–Jacobian product of [`Self::forward`]: the gradient of Σ weight·output. It is that
    /// of the solver's own steps, of which only one is held in memory.
    ///
    /// # Errors
    /// As [`Self::forward`], or unless each pixel has a weight.
    pub fn pull_back(&self, source: &Map, labels: &Labels, weights: &[f32]) -> Result<Gradient> {
        ensure!(
            weights.len() == source.values().len(),
            "there are {} weights, but the map has {} pixels",
            weights.len(),
            source.values().len()
        );
        let (mut field, row) = self.enter(source, labels)?;
        let mut inputs = Vec::new();
        for at in 0..self.steps + 2 {
            inputs.push(field.clone());
            field = self.stage(at, &self.weights, field, &row, false);
        }
        let (is_log, fixed) = (self.space.quantity == Quantity::Overdensity, self.weights.differentiable());
        let mut gradient = self.tensor(weights.into(), &self.weights);
        if is_log {
            gradient = gradient * field.exp();
        }
        let mut of_labels = [0.0; Labels::COUNT];
        for (at, input) in inputs.iter().enumerate().rev() {
            let (input, row) =
                (input.clone().autodiff().require_grad(), row.clone().autodiff().require_grad());
            let found =
                (self.stage(at, &fixed, input.clone(), &row, false) * gradient.autodiff()).sum().backward();
            gradient = input.grad(&found).expect("each stage depends on its input");
            let of_row = values(row.grad(&found).expect("each stage depends on the labels"));
            of_labels
                .iter_mut()
                .zip(of_row)
                .zip(self.space.gain())
                .for_each(|((sum, more), gain)| *sum += f64::from(more) * gain);
        }
        Ok(Gradient {
            input: values(if is_log { gradient / inputs[0].clone().exp() } else { gradient }),
            labels: of_labels,
        })
    }
}
