//! Makes a function of slices, with its adjoint, into a differentiable burn operation.

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::CheckpointStrategy};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Dispatch, Flex, TensorMetadata, backend_extension};
use burn::tensor::{Shape, Tensor, TensorData};
#[cfg(feature = "cuda")]
use burn_cubecl::Cube;
use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

/// The row-major values of an operation's inputs. Those that it does not take repeat the first.
pub(super) type Inputs<'a> = [&'a [f32]; 3];

/// A function of up to three tensors.
pub(super) trait Operation: Any + Debug + Send + Sync {
    /// The output's shape.
    fn shape(&self) -> Vec<usize>;

    /// The output.
    fn forward(&self, inputs: Inputs) -> Vec<f32>;

    /// The gradient for each input that it takes, given the output's. One that is not `wanted` may be empty.
    fn backward(&self, inputs: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>>;

    /// Whether `backward` reads the inputs. If not, they are freed after `forward`.
    fn needs_inputs(&self) -> bool {
        true
    }

    /// Applies a function of one tensor.
    fn of<const A: usize, const D: usize>(self, a: Tensor<A>) -> Tensor<D>
    where
        Self: Sized,
    {
        self.of_two(a.clone(), a)
    }

    /// Applies a function of two tensors.
    fn of_two<const A: usize, const B: usize, const D: usize>(self, a: Tensor<A>, b: Tensor<B>) -> Tensor<D>
    where
        Self: Sized,
    {
        self.of_three(a.clone(), b, a)
    }

    /// Applies a function of three tensors.
    fn of_three<const A: usize, const B: usize, const C: usize, const D: usize>(
        self,
        a: Tensor<A>,
        b: Tensor<B>,
        c: Tensor<C>,
    ) -> Tensor<D>
    where
        Self: Sized,
    {
        Tensor::from_dispatch(Dispatch::run_operation(
            a.into_dispatch(),
            b.into_dispatch(),
            c.into_dispatch(),
            Arc::new(self),
        ))
    }
}

type Shared = Arc<dyn Operation>;

/// A back end that runs operations.
pub(super) trait Runner: Backend {
    /// The same values, in row-major order.
    fn dense(tensor: FloatTensor<Self>) -> FloatTensor<Self>;

    /// [`Operation::forward`] of dense tensors.
    fn forward(operation: &dyn Operation, inputs: &[FloatTensor<Self>; 3]) -> FloatTensor<Self>;

    /// [`Operation::backward`] of dense tensors, with none for a gradient that is not wanted.
    fn backward(
        operation: &dyn Operation,
        inputs: &[FloatTensor<Self>; 3],
        shapes: &[Shape; 3],
        gradient: FloatTensor<Self>,
        wanted: [bool; 3],
    ) -> Vec<Option<FloatTensor<Self>>>;
}

#[backend_extension(Flex, Cube: cfg(feature = "cuda"), Autodiff)]
trait RunOperation: Backend {
    fn run_operation(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        operation: Shared,
    ) -> FloatTensor<Self>;
}

fn slice(tensor: &FlexTensor) -> &[f32] {
    tensor.as_slice().expect("the tensor was made contiguous")
}

impl Runner for Flex {
    fn dense(tensor: FlexTensor) -> FlexTensor {
        if tensor.as_slice::<f32>().is_some() { tensor } else { tensor.to_contiguous() }
    }

    fn forward(operation: &dyn Operation, inputs: &[FlexTensor; 3]) -> FlexTensor {
        FlexTensor::from_data(TensorData::new(
            operation.forward(inputs.each_ref().map(slice)),
            operation.shape(),
        ))
    }

    fn backward(
        operation: &dyn Operation,
        inputs: &[FlexTensor; 3],
        shapes: &[Shape; 3],
        gradient: FlexTensor,
        wanted: [bool; 3],
    ) -> Vec<Option<FlexTensor>> {
        let found = operation.backward(inputs.each_ref().map(slice), slice(&gradient), wanted);
        let shaped = |(at, values): (usize, Vec<f32>)| {
            wanted[at].then(|| FlexTensor::from_data(TensorData::new(values, shapes[at].clone())))
        };
        found.into_iter().enumerate().map(shaped).collect()
    }
}

macro_rules! runs_operations {
    ($backend:ty) => {
        impl RunOperation for $backend {
            fn run_operation(
                a: FloatTensor<Self>,
                b: FloatTensor<Self>,
                c: FloatTensor<Self>,
                operation: Shared,
            ) -> FloatTensor<Self> {
                <Self as Runner>::forward(&*operation, &[a, b, c].map(Self::dense))
            }
        }
    };
}
runs_operations!(Flex);
#[cfg(feature = "cuda")]
runs_operations!(Cube);

#[derive(Debug)]
struct Adjoint;

impl<B: Runner> Backward<B, 3> for Adjoint {
    type State = (Shared, Option<[FloatTensor<B>; 3]>, [Shape; 3]);

    fn backward(self, ops: Ops<Self::State, 3>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let ((operation, inputs, shapes), gradient) =
            (ops.state, B::dense(gradients.consume::<B>(&ops.node)));
        let inputs = inputs.unwrap_or_else(|| std::array::from_fn(|_| gradient.clone()));
        let found = <B as Runner>::backward(
            &*operation,
            &inputs,
            &shapes,
            gradient,
            ops.parents.each_ref().map(Option::is_some),
        );
        for (parent, gradient) in ops.parents.iter().zip(found) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<B>(parent.id, gradient);
            }
        }
    }
}

impl<B: Runner, C: CheckpointStrategy> RunOperation for Autodiff<B, C> {
    fn run_operation(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        operation: Shared,
    ) -> FloatTensor<Self> {
        let nodes = [a.node(), b.node(), c.node()];
        let inputs = [a, b, c].map(|input| B::dense(input.into_primitive()));
        let output = B::forward(&*operation, &inputs);
        match Backward::<B, 3>::prepare::<C>(Adjoint, nodes).compute_bound().stateful() {
            OpsKind::Tracked(prepared) => {
                let shapes = inputs.each_ref().map(TensorMetadata::shape);
                let inputs = operation.needs_inputs().then_some(inputs);
                prepared.finish((operation, inputs, shapes), output)
            }
            OpsKind::UnTracked(prepared) => prepared.finish(output),
        }
    }
}

/// Asserts that an operation's adjoint matches central differences along a random direction of each input.
#[cfg(test)]
pub(super) fn assert_adjoint(operation: &impl Operation, sizes: &[usize]) {
    use super::random;
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let inputs: [Vec<f32>; 3] = std::array::from_fn(|input| random(input, *sizes.get(input).unwrap_or(&0)));
    let gradient = random(3, operation.shape().iter().product());
    let found = operation.backward(inputs.each_ref().map(Vec::as_slice), &gradient, [true; 3]);
    assert_eq!(found.len(), sizes.len());
    for (input, found) in found.iter().enumerate() {
        let direction = random(4, sizes[input]);
        let at = |step: f32| {
            let mut moved = inputs.clone();
            moved[input].iter_mut().zip(&direction).for_each(|(value, direction)| *value += step * direction);
            dot(&operation.forward(moved.each_ref().map(Vec::as_slice)), &gradient)
        };
        let (expected, found, size) =
            ((at(2e-3) - at(-2e-3)) / 4e-3, dot(found, &direction), dot(found, found).sqrt());
        // Single-precision rounding over the step, and the step's own curvature.
        assert!(
            (found - expected).abs() < 2e-3 * size,
            "{operation:?}, input {input}: {found} against {expected}"
        );
    }
}
