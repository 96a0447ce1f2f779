//! Maps with their geometry, and the Fourier and painting operations on them.

mod fft;
mod geometry;
mod map;
pub(crate) mod math;
mod rings;
mod shell;
mod spline;
mod warp;

pub use fft::{Fft, Spectrum, frequency};
pub use geometry::Geometry;
pub use map::{Map, Quantity};
pub use rings::Rings;
pub use shell::Shell;
pub use spline::Spline;
pub use warp::Warp;
