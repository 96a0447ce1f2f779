//! Turns lognormal dark-matter maps into N-body-like ones, and judges any emulator's maps with
//! error bars.
//!
//! ```
//! use psigan::lognormal::{Phases, partners};
//! use psigan::{Maps, Seed, Tolerance, Verdict, compare};
//!
//! let truth = Maps::read("fixtures/slabs.h5")?;
//! let lognormal = partners(&truth, Phases::Random(Seed(7)))?.maps;
//! let comparison = compare(&lognormal, &truth, Tolerance::percent(5.0))?;
//! assert_eq!(comparison.verdict, Verdict::Fail);
//! # Ok::<(), psigan::Error>(())
//! ```
//!
//! Lengths are in Mpc/h and wavenumbers in h/Mpc. A module imports only from those listed before it.

#![warn(missing_docs)]

mod error;

mod progress;

mod workers;

pub mod seed;

pub mod io;

pub mod field;

pub mod cosmology;

pub mod maps;

pub mod lognormal;

pub mod nbody;

pub mod stats;

pub mod validate;

pub mod plot;

pub mod dataset;

#[cfg(feature = "nn")]
pub mod nn;

#[cfg(feature = "nn")]
pub mod train;

#[cfg(feature = "nn")]
pub mod emulator;

#[cfg(feature = "nn")]
pub mod report;

pub mod cli;

pub use cosmology::Cosmology;
#[cfg(feature = "nn")]
pub use emulator::Emulator;
pub use error::{Error, Result};
pub use maps::Maps;
pub use seed::Seed;
pub use validate::{Tolerance, Verdict, compare};
pub use workers::interruptible;
