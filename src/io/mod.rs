//! File formats, and nothing else: each module stores its own types through these.

pub mod atomic;
pub mod hdf5;
pub mod json;
pub mod npy;
#[cfg(feature = "nn")]
pub mod safetensors;
pub mod text;

use crate::Result;
use std::ops::Range;

/// An array in a file, read a piece at a time.
pub trait ArrayFile: Send + Sync {
    /// The length of each axis.
    fn shape(&self) -> &[usize];

    /// How many entries along the first axis cost hardly more to read than one does.
    fn stride(&self) -> usize;

    /// A range of the first axis, in row-major order, whatever the stored type and order.
    ///
    /// # Errors
    /// If the file cannot be read.
    fn read(&self, range: Range<usize>) -> Result<Vec<f32>>;
}
