//! Networks on burn. Each works on one periodic map of any size.

mod compact;
mod conv;
mod fourier;
mod layers;
mod operation;
mod pointwise;
mod unet;
mod weights;

pub use compact::{Compact, Input, Labels};
pub use weights::{Layout, Weights};

use burn::tensor::{Device, Tensor, TensorData};

/// A tensor that takes over `values`.
pub(crate) fn tensor<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// A tensor's values in row-major order.
pub(crate) fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().expect("all tensors here are float32")
}
