//! The operations on an NVIDIA GPU. One that has no kernels here runs on the CPU, with its tensors copied both ways.

mod buffer;
mod depthwise;
mod norm;
mod product;
mod resample;

use super::Parameters;
use super::operation::{Operation, Runner};
use crate::Result;
use crate::error::ensure;
use buffer::Buffer;
use burn::tensor::distributed::{CollectiveTensor, ReduceOperation, all_reduce};
use burn::tensor::{Device, Shape};
use burn_cubecl::{Cube, kernel::into_contiguous, tensor::CubeTensor};
use std::any::Any;
use std::sync::LazyLock;

/// A GPU, by its number. burn would panic without a driver or the toolkit, so look for them first.
pub(super) fn gpu(index: usize) -> Result<Device> {
    // SAFETY: these only try to load NVIDIA's own libraries.
    let (driver, compiler) =
        unsafe { (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present()) };
    let count = if driver { cudarc::driver::CudaContext::device_count().unwrap_or(0) } else { 0 };
    ensure!(index < count as usize, "there is no GPU number {index}: CUDA finds {count} on this machine"; "use --device cpu, or check the driver with nvidia-smi");
    ensure!(
        compiler && cubecl::cuda::install::cuda_path().is_some_and(|path| path.join("include/cuda_runtime.h").exists()), "the CUDA toolkit is missing, and kernels are compiled with it";
        "install it, with CUDA_PATH set to its folder and its lib64 in LD_LIBRARY_PATH"
    );
    Ok(Device::cuda(index))
}

/// The sum of gradients by the all-reduce of burn's data-parallel training. That needs NCCL, and a GPU for each.
pub(super) fn all_reduced(parts: &[Parameters]) -> Option<Parameters> {
    // SAFETY: this only tries to load NVIDIA's own library.
    static NCCL: LazyLock<bool> = LazyLock::new(|| unsafe { cudarc::nccl::sys::is_culib_present() });
    let devices: Vec<Device> = parts.iter().map(|part| part.0.device()).collect();
    let apart = (1..devices.len()).all(|at| !devices[..at].contains(&devices[at]));
    (devices.len() > 1 && apart && *NCCL).then(|| {
        // A GPU whose gradient failed would never join, and leave the others waiting. Reading it stops the run instead.
        parts.iter().for_each(|part| drop(super::values(part.0.clone().slice(0..1))));
        // Every GPU must have joined before any waits.
        let joined: Vec<_> = parts
            .iter()
            .map(|part| all_reduce(part.0.clone(), ReduceOperation::Sum, devices.clone()))
            .collect();
        let mut sums: Vec<_> = joined.into_iter().map(CollectiveTensor::resolve).collect();
        Parameters(sums.swap_remove(0))
    })
}

/// [`Operation`]'s two methods, on a GPU.
trait Kernels {
    fn launch(&self, inputs: &[Buffer; 3]) -> Buffer;

    fn launch_adjoint(
        &self,
        inputs: &[Buffer; 3],
        gradient: &Buffer,
        wanted: [bool; 3],
    ) -> Vec<Option<Buffer>>;
}

fn kernels(operation: &dyn Operation) -> Option<&dyn Kernels> {
    fn of<T: Kernels + 'static>(operation: &dyn Any) -> Option<&dyn Kernels> {
        operation.downcast_ref::<T>().map(|kernels| kernels as _)
    }
    let kinds = [
        of::<super::product::Product>,
        of::<super::depthwise::Depthwise>,
        of::<super::resample::Resample>,
        of::<super::norm::LayerNorm>,
        of::<super::norm::Frozen>,
    ];
    kinds.iter().find_map(|kind| kind(operation))
}

/// The inputs' values. Those that repeat the first are not copied again.
fn on_host<T>(inputs: &[CubeTensor; 3], work: impl FnOnce([&[f32]; 3]) -> T) -> T {
    let first = Buffer(inputs[0].clone()).read();
    let places = inputs.each_ref().map(|input| {
        (input.handle.memory.descriptor(), input.handle.offset_start, input.meta.num_elements())
    });
    let same = |at: usize| places[at] == places[0];
    let others = [1, 2].map(|at| (!same(at)).then(|| Buffer(inputs[at].clone()).read()));
    work([&first, others[0].as_ref().unwrap_or(&first), others[1].as_ref().unwrap_or(&first)])
}

impl Runner for Cube {
    fn dense(tensor: CubeTensor) -> CubeTensor {
        into_contiguous(tensor)
    }

    fn forward(operation: &dyn Operation, inputs: &[CubeTensor; 3]) -> CubeTensor {
        let output = match kernels(operation) {
            Some(kernels) => kernels.launch(&inputs.clone().map(Buffer)),
            None => Buffer(inputs[0].clone()).beside(&on_host(inputs, |inputs| operation.forward(inputs))),
        };
        output.shaped(operation.shape().into())
    }

    fn backward(
        operation: &dyn Operation,
        inputs: &[CubeTensor; 3],
        shapes: &[Shape; 3],
        gradient: CubeTensor,
        wanted: [bool; 3],
    ) -> Vec<Option<CubeTensor>> {
        let gradient = Buffer(gradient);
        let found = match kernels(operation) {
            Some(kernels) => kernels.launch_adjoint(&inputs.clone().map(Buffer), &gradient, wanted),
            None => {
                let found = on_host(inputs, |inputs| operation.backward(inputs, &gradient.read(), wanted));
                found
                    .iter()
                    .zip(wanted)
                    .map(|(values, wanted)| wanted.then(|| gradient.beside(values)))
                    .collect()
            }
        };
        found.into_iter().zip(shapes).map(|(found, shape)| Some(found?.shaped(shape.clone()))).collect()
    }
}
