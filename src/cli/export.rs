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
        let (maps, shards) = (dataset.stacks(self.split, self.redshift)?.0, dataset.shards());
        let used: Vec<_> = shards
            .iter()
            .filter(|shard| maps.groups().is_some_and(|groups| groups.contains(&shard.name)))
            .collect();
        say!(
            "{} maps of δ, {} Mpc/h wide, from {} of the folder's {} simulations",
            maps.count(),
            maps.geometry().box_size(),
            used.len(),
            shards.len()
        );
        if used.iter().any(|shard| !shard.paired) {
            say!("some lognormal maps have their truth's spectrum but random phases; see the column paired");
        }
        Ok(Verdict::Pass)
    }
}
