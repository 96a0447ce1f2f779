//! Where networks run.

use crate::Result;
use crate::error::{bail, ensure};
use burn::tensor::Device;

/// The devices in a list such as `cpu`, `cuda` or `cuda:0,cuda:1`.
///
/// # Errors
/// If a name is unknown, kinds are mixed, or there is no such GPU.
pub fn devices(list: &str) -> Result<Vec<Device>> {
    let list = list.to_lowercase();
    ensure!(
        !(list.contains("cpu") && list.contains("cuda")),
        "the devices are {list}, but they must be of one kind"
    );
    let device = |name: &str| match name.trim() {
        "cpu" => Ok(Device::flex()),
        "cuda" => gpu(0),
        name => match name.strip_prefix("cuda:").and_then(|index| index.parse().ok()) {
            Some(index) => gpu(index),
            None => {
                bail!("there is no device called {name:?}"; "give cpu, cuda, or a list such as cuda:0,cuda:1")
            }
        },
    };
    list.split(',').map(device).collect()
}

#[cfg(feature = "cuda")]
use super::cuda::gpu;

#[cfg(not(feature = "cuda"))]
fn gpu(_: usize) -> Result<Device> {
    bail!("this psigan was built without CUDA, so it can use no GPU"; "use --device cpu, or build it with --features cuda");
}

pub(super) fn is_cpu(device: &Device) -> bool {
    device.clone().without_autodiff() == Device::flex()
}
