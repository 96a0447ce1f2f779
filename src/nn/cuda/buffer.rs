//! Values on a GPU, and sums over their rows. No kernel uses atomics, so results repeat bit for bit.

use burn::tensor::{DType, Shape};
use burn_cubecl::{ops::into_data_sync, tensor::CubeTensor};
use cubecl::prelude::*;

/// The threads in a block.
pub(super) const BLOCK: usize = 256;

/// Launches `kernel(arguments)` on at least this many threads, on the GPU that holds a buffer.
macro_rules! launch {
    ($kernel:ident, $buffer:expr, $threads:expr, $($argument:expr),+) => {{
        let (client, block) = (&$buffer.0.client, CubeDim::new_1d(super::buffer::BLOCK as u32));
        $kernel::launch(client, cubecl::calculate_cube_count_elemwise(client, $threads, block), block, $($argument),+)
    }};
}
pub(super) use launch;

/// A dense tensor, seen as a list.
#[derive(Clone)]
pub(super) struct Buffer(pub CubeTensor);

impl Buffer {
    fn holding(&self, handle: cubecl::server::Handle, shape: Shape) -> CubeTensor {
        CubeTensor::new_contiguous(self.0.client.clone(), self.0.device.clone(), shape, handle, DType::F32)
    }

    pub fn size(&self) -> usize {
        self.0.meta.num_elements()
    }

    /// Room for this many values on the same GPU.
    pub fn empty(&self, size: usize) -> Self {
        assert!(size < 1 << 32, "a tensor has over 2³² values: lower training.maps_at_once");
        Self(self.holding(self.0.client.empty(4 * size), [size].into()))
    }

    /// These values on the same GPU.
    pub fn beside(&self, values: &[f32]) -> Self {
        Self(
            self.holding(
                self.0.client.create_from_slice(bytemuck::cast_slice(values)),
                [values.len()].into(),
            ),
        )
    }

    pub fn read(&self) -> Vec<f32> {
        into_data_sync(self.shaped([self.size()].into()))
            .try_into_vec()
            .expect("all tensors here are float32")
    }

    pub fn shaped(&self, shape: Shape) -> CubeTensor {
        self.holding(self.0.handle.clone(), shape)
    }

    pub fn arg(&self) -> BufferArg {
        self.0.clone().into_buffer_arg()
    }

    /// The sum of its rows of this width.
    pub fn sum_rows(&self, width: usize) -> Self {
        let rows = self.size() / width;
        if rows == 1 {
            return self.clone();
        }
        let sums = self.empty(rows.div_ceil(128) * width);
        launch!(add_rows, self, sums.size(), self.arg(), sums.arg(), sums.size(), self.size());
        sums.sum_rows(width)
    }
}

#[cube(launch)]
fn add_rows(input: &[f32], sums: &mut [f32], count: usize, size: usize) {
    if ABSOLUTE_POS < count {
        let mut sum = 0.0f32;
        for row in 0..(size - ABSOLUTE_POS).div_ceil(count) {
            sum += input[ABSOLUTE_POS + row * count];
        }
        sums[ABSOLUTE_POS] = sum;
    }
}
