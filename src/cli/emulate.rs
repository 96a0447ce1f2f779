//! `psigan emulate`.

use super::options::{
    CosmologyOptions, LabelledOptions, ObservedOptions, OutputOptions, SeedOption, keep_inputs,
};
use crate::error::bail;
use crate::lognormal::Matched;
use crate::nn::{Device, Labels, devices};
use crate::train::Model;
use crate::{Emulator, Maps, Result, Verdict};
use std::path::{Path, PathBuf};

/// A model, and where it runs.
#[derive(clap::Args)]
pub struct ModelChoice {
    /// The folder that train wrote, or convergence for the shipped flow [default: the shipped model]
    #[arg(long)]
    model: Option<PathBuf>,
    /// Where the model runs: cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

impl ModelChoice {
    pub fn open(&self) -> Result<(Model, Device)> {
        let [device] = &devices(&self.device)?[..] else {
            bail!("only training uses several devices"; "give one")
        };
        Ok((self.model.as_deref().map_or_else(|| Ok(Model::shipped()), Model::named)?, device.clone()))
    }

    pub fn emulator(&self) -> Result<Emulator> {
        self.open().map(|(model, device)| Emulator::from(model).on(&device))
    }
}

/// A model, and the lognormal maps that go through it.
#[derive(clap::Args)]
pub struct ModelOptions {
    /// Lognormal maps: a file or folder, of shape [count, n, m] or [n, m]
    maps: PathBuf,
    #[command(flatten)]
    model: ModelChoice,
    /// The maps' redshift, if the file does not say
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: Option<f64>,
    /// A table of each map's redshift and cosmology, in the maps' order, such as export's labels.csv
    #[arg(long, value_name = "TABLE", conflicts_with = "redshift")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    options: LabelledOptions,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

/// What [`ModelOptions`] name.
pub struct Opened<'a> {
    pub path: Option<&'a Path>,
    pub model: Model,
    pub device: Device,
    pub maps: Maps,
    pub labels: Vec<Labels>,
}

impl ModelOptions {
    /// Opens them, unless an input is among the files that are to be written.
    pub fn open(&self, outputs: &[PathBuf]) -> Result<Opened<'_>> {
        let networks: Vec<PathBuf> = self
            .model
            .model
            .iter()
            .flat_map(|model| {
                [model.clone(), model.join("generator.safetensors"), model.join("critic.safetensors")]
            })
            .filter(|path| path.is_file())
            .collect();
        keep_inputs([&self.maps].into_iter().chain(&self.labels).chain(&networks), outputs)?;
        let ((model, device), maps) = (self.model.open()?, self.options.open(&self.maps)?);
        let labels = self.cosmology.each(&maps, self.redshift, self.labels.as_deref())?;
        Ok(Opened { path: self.model.model.as_deref(), model, device, maps, labels })
    }
}

#[derive(clap::Args)]
pub struct Job {
    #[command(flatten)]
    seed: SeedOption,
    /// Run a flow backward, from N-body-like maps to the source's
    #[arg(long)]
    inverse: bool,
    #[command(flatten)]
    input: ModelOptions,
    #[command(flatten)]
    observed: ObservedOptions,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    job: Job,
}

impl Job {
    /// The maps, unless an input is among the files that are to be written.
    pub fn maps(&self, outputs: &[PathBuf]) -> Result<Matched> {
        let Opened { model, device, maps, labels, .. } = self.input.open(outputs)?;
        keep_inputs(&self.observed.mask, outputs)?;
        let (emulator, seed) = (Emulator::from(model).on(&device), self.seed.or_fresh());
        let mut made = if self.inverse {
            Matched::unsolved(emulator.invert_each(&maps, &labels)?)
        } else {
            emulator.emulate_each(&maps, &labels, seed)?
        };
        made.maps = self.observed.apply(made.maps, seed)?;
        Ok(made)
    }
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        self.output.write_matched(&self.job.maps(std::slice::from_ref(&self.output.output))?)
    }
}
