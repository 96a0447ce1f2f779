//! All tests that go through the public library or the binaries. They are one crate, so that they link once.

mod bad_input;
mod calibration;
mod commands;
mod common;
mod cosmology;
mod coverage;
mod dataset;
mod files;
#[cfg(feature = "nn")]
mod flow;
mod further_statistics;
mod gadget;
mod gallery;
mod gate;
#[cfg(feature = "nn")]
mod generate;
mod golden;
mod gravity;
#[cfg(feature = "nn")]
mod lensing;
mod lognormal;
mod painting;
#[cfg(feature = "nn")]
mod paper;
mod real_data;
#[cfg(feature = "nn")]
mod report;
mod simulation;
mod statistics;
#[cfg(feature = "nn")]
mod tables;
#[cfg(feature = "nn")]
mod training;
