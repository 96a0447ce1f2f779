//! Training a generator on N-body maps: one trainer, and an objective for each preset.

mod checkpoint;
mod compact;
mod compressor;
mod data;
pub mod flow;
mod learner;
mod log;
mod model;
pub mod paper;
pub(crate) mod regression;
mod saliency;
mod settings;
mod spectra;
mod trainer;

pub(crate) use compressor::Compression;
pub use data::Data;
pub use model::{AnyCritic, Card, Model};
pub use saliency::Saliency;
pub use settings::{Budget, Recipe, Run, Settings};
pub use spectra::{Predictor, Spectra};

pub use trainer::train;
