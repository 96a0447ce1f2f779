//! `psigan emulate`.

use super::options::{CosmologyOptions, MapOptions, OutputOptions, keep_inputs};
use crate::error::{bail, ensure};
use crate::nn::{Device, Labels, devices};
use crate::train::Model;
use crate::{Emulator, Maps, Result, Verdict};
use std::path::{Path, PathBuf};

/// A model, and where it runs.
#[derive(clap::Args)]
pub struct ModelChoice {
    /// The folder that train wrote [default: the shipped model]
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
        Ok((self.model.as_deref().map_or_else(|| Ok(Model::shipped()), Model::load)?, device.clone()))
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
    options: MapOptions,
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
        keep_inputs([&self.maps].into_iter().chain(&self.labels), outputs)?;
        let ((model, device), maps) = (self.model.open()?, self.options.open(&self.maps, None)?);
        let labels = match &self.labels {
            None => vec![self.cosmology.labels(&maps, self.redshift)?; maps.count()],
            Some(table) => {
                ensure!(!self.cosmology.any(), "--labels gives each map's cosmology"; "leave out the cosmology's options");
                let (labels, about) = (Labels::read_table(table)?, &maps.about);
                let agrees = |row: &Labels| {
                    let own = Labels {
                        cosmology: about.cosmology.unwrap_or(row.cosmology),
                        redshift: about.redshift.unwrap_or(row.redshift),
                    };
                    own.to_array().iter().zip(row.to_array()).all(|(own, given)| (own - given).abs() < 1e-3)
                };
                ensure!(labels.iter().all(agrees), "{}: these labels contradict those in {}", table.display(), maps.name(); "give the table that goes with these maps");
                labels
            }
        };
        Ok(Opened { path: self.model.model.as_deref(), model, device, maps, labels })
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    input: ModelOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let Opened { model, device, maps, labels, .. } =
            self.input.open(std::slice::from_ref(&self.output.output))?;
        self.output.write_matched(&Emulator::from(model).on(&device).emulate_each(
            &maps,
            &labels,
            self.output.seed(),
        )?)
    }
}
