//! Networks on burn. They work on periodic maps of any size, with channels last.

mod blur;
mod compact;
mod compressor;
mod conv;
mod convnext;
mod critic;
#[cfg(feature = "cuda")]
mod cuda;
mod dense;
mod depthwise;
mod device;
mod fourier;
mod gains;
mod labels;
mod layers;
mod norm;
mod operation;
mod patches;
mod pointwise;
mod product;
mod projection;
mod resample;
mod resnet;
mod unet;
mod velocity;
mod weights;
mod winograd;

pub use burn::tensor::Device;
pub use compact::{Compact, Input};
pub use compressor::Compressor;
pub use convnext::{Generator, GeneratorSettings};
pub use critic::{Context, Critic, CriticSettings};
pub use device::devices;
pub use labels::Labels;
pub use patches::PatchCritic;
pub use projection::{BAND_TOLERANCE, Projected, USUAL_ROUNDS, project};
pub use resnet::ResNet;
pub use velocity::Velocity;
pub use weights::{Layout, Parameters, Weights};

use burn::tensor::{Tensor, TensorData};

/// A tensor that takes over `values`.
pub fn tensor<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// A tensor's values in row-major order.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().expect("all tensors here are float32")
}

#[cfg(test)]
fn random(stream: usize, size: usize) -> Vec<f32> {
    crate::seed::white_noise(&mut crate::Seed(5).stream("", stream), size)
}

/// Asserts that a fused operation's values are those of its plain form, to rounding.
#[cfg(test)]
#[track_caller]
fn assert_same<const D: usize>(fused: Vec<f32>, plain: Tensor<D>) {
    let plain = values(plain);
    assert_eq!(fused.len(), plain.len());
    for (at, (fused, plain)) in fused.iter().zip(plain).enumerate() {
        assert!((fused - plain).abs() < 1e-4, "at {at}: {fused} against {plain}");
    }
}

/// Channels-last maps as burn's convolutions take them, with a periodic border.
#[cfg(test)]
fn wrapped(maps: &[f32], shape: [usize; 4], border: usize) -> Tensor<4> {
    [2, 3].into_iter().fold(
        tensor(maps.into(), shape, &Device::flex()).permute([0, 3, 1, 2]),
        |maps, axis| {
            let side = shape[axis - 1];
            maps.repeat_dim(axis, 2 * border + 1).narrow(axis, border * (side - 1), side + 2 * border)
        },
    )
}
