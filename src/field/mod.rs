//! Maps with their geometry, and the Fourier and painting operations on them.

mod cube;
mod extremes;
mod fft;
mod footprint;
mod geometry;
mod map;
pub mod math;
mod paint;
mod rings;
mod shell;
pub(crate) mod spline;
mod warp;

pub use cube::{Cube, CubeModes, Slabs};
pub use extremes::Reach;
pub(crate) use fft::fast_size;
pub use fft::{Fft, Spectrum, frequency};
pub use footprint::{Footprint, Mask, tapered};
pub use geometry::Geometry;
pub use map::{Map, Quantity};
pub use paint::{Cells, Masses, reordered, wrap};
pub use rings::Rings;
pub use shell::Shell;
pub use spline::Spline;
pub use warp::Warp;
