//! `psigan export`.

use crate::dataset::{Dataset, Split};
use crate::error::ensure;
use crate::{Result, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that dataset wrote
    dataset: PathBuf,
    /// The set of maps
    #[arg(long, ignore_case = true)]
    split: Split,
    /// Only this redshift [default: all]
    #[arg(long, value_name = "Z")]
    redshift: Option<f64>,
    /// The stacks' format; h5 keeps their geometry, groups and pairing
    #[arg(long, default_value = "npy", value_parser = ["npy", "h5"])]
    format: String,
    /// The folder for lognormal, truth and labels.csv
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let dataset = Dataset::open(&self.dataset)?;
        ensure!(self.output.canonicalize().ok() != self.dataset.canonicalize().ok(), "{}: this is the dataset's own folder", self.output.display(); "choose another one");
        for path in dataset.export(self.split, self.redshift, &self.format, &self.output)? {
            say!("{}", path.display());
        }
        say!("the maps are δ, and {} Mpc/h wide", dataset.shards()[0].geometry.box_size());
        Ok(Verdict::Pass)
    }
}
