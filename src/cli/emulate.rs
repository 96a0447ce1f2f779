//! `psigan emulate`.

use super::options::{CosmologyOptions, MapOptions, OutputOptions, keep_inputs};
use crate::error::bail;
use crate::{Emulator, Result, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Lognormal maps: a file or folder, of shape [count, n, m] or [n, m]
    maps: PathBuf,
    /// The folder that train wrote
    #[arg(long)]
    model: Option<PathBuf>,
    /// The maps' redshift, if the file does not say
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: Option<f64>,
    #[command(flatten)]
    options: MapOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        keep_inputs([&self.maps], [&self.output.output])?;
        let Some(model) = &self.model else {
            bail!("psigan ships no trained model, so emulate needs one"; "make one with psigan train MAPS --preset compact -o MODEL, and pass --model MODEL");
        };
        let (emulator, maps) = (Emulator::load(model)?, self.options.open(&self.maps, None)?);
        let labels = self.cosmology.labels(&maps, self.redshift)?;
        self.output.write_matched(&emulator.emulate(
            &maps,
            &labels.cosmology,
            labels.redshift,
            self.output.seed(),
        )?)
    }
}
