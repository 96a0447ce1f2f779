//! `psigan power`.

use super::options::{CosmologyOptions, keep_inputs};
use crate::cosmology::{LinearPower, PowerTable, check_redshift};
use crate::error::At;
use crate::{Cosmology, Result, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct SpectrumOptions {
    /// A linear P(k) from CLASS or CAMB, in h/Mpc, in place of the built-in one; it is rescaled to σ8
    #[arg(long, value_name = "TABLE")]
    linear_power: Option<PathBuf>,
}

impl SpectrumOptions {
    pub fn table(&self) -> Result<Option<PowerTable>> {
        self.linear_power.as_ref().map(|path| PowerTable::read(path, 2)).transpose()
    }

    pub fn power(&self, cosmology: &Cosmology) -> Result<LinearPower> {
        match self.linear_power.as_ref().zip(self.table()?) {
            Some((path, table)) => LinearPower::from_table(cosmology, &table).at(path.display()),
            None => LinearPower::new(cosmology),
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// The redshift
    #[arg(long, value_name = "Z", default_value_t = 0.0, allow_negative_numbers = true)]
    redshift: f64,
    #[command(flatten)]
    spectrum: SpectrumOptions,
    /// Where to write k in h/Mpc and P(k) in (Mpc/h)³
    #[arg(short, long, value_name = "TABLE")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        keep_inputs(&self.spectrum.linear_power, [&self.output])?;
        check_redshift(self.redshift)?;
        let cosmology = self.cosmology.over(Cosmology::FIDUCIAL)?;
        let what = format!("linear P(k) at z = {} of {cosmology}", self.redshift);
        self.spectrum.power(&cosmology)?.at_redshift(self.redshift).write(&self.output, &what)?;
        say!("wrote the {what} to {}", self.output.display());
        Ok(Verdict::Pass)
    }
}
