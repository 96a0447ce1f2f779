//! `psigan generate`.

use super::emulate::ModelChoice;
use super::options::{CosmologyOptions, ObservedOptions, OutputOptions, keep_inputs};
use crate::{Cosmology, Emulator, Result, Verdict};

#[derive(clap::Args)]
#[command(
    after_help = "Pixels are 1000/512 Mpc/h wide, and slabs are 62.5 Mpc/h deep. With --model convergence, pixels are 6 arcminutes wide.\nOne seed gives nearby maps for nearby cosmologies and redshifts."
)]
pub struct Args {
    /// The redshift; for a convergence model, the sources'
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: f64,
    /// The number of maps
    #[arg(long, value_name = "C", default_value_t = 1)]
    count: usize,
    /// The maps' side, from 64 to 4096
    #[arg(long, value_name = "N", default_value_t = 512)]
    pixels: usize,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    model: ModelChoice,
    #[command(flatten, next_help_heading = "Cosmology")]
    cosmology: CosmologyOptions,
    #[command(flatten)]
    observed: ObservedOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let ((model, device), cosmology) = (self.model.open()?, self.cosmology.over(Cosmology::FIDUCIAL)?);
        let emulator = Emulator::from(model).on(&device);
        keep_inputs(&self.observed.mask, [&self.output.output])?;
        let seed = self.output.seed();
        let maps = emulator.generate_sized(&cosmology, self.redshift, self.pixels, self.count, seed)?;
        self.output.write(&self.observed.apply(maps, seed)?)?;
        Ok(Verdict::Pass)
    }
}
