//! `psigan convergence`.

use super::options::ObservedOptions;
use crate::dataset::{Dataset, Lensed, Patches, Split};
use crate::error::ensure;
use crate::field::Geometry;
use crate::{Maps, Result, Seed, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "The N-body maps are Born projections through each simulation's slabs. Those of one simulation are not independent."
)]
pub struct Args {
    /// The folder that dataset wrote, with a redshift about every 0.2 up to the sources'
    dataset: PathBuf,
    /// The sets of simulations
    #[arg(long, ignore_case = true, required = true, value_delimiter = ',', value_name = "SPLIT,..")]
    split: Vec<Split>,
    /// The sources' redshift
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: f64,
    /// The maps from each simulation
    #[arg(long, value_name = "C", default_value_t = 32)]
    count: usize,
    /// The maps' side
    #[arg(long, value_name = "N", default_value_t = 128)]
    pixels: usize,
    /// Their width, in arcminutes [default: 6 for each pixel]
    #[arg(long, value_name = "L")]
    box_size: Option<f64>,
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The folder for truth.h5, lognormal.h5 and labels.csv
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    observed: ObservedOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let (dataset, seed) = (Dataset::open(&self.dataset)?, self.seed.map_or_else(Seed::fresh, Seed));
        ensure!(self.output.canonicalize().ok() != self.dataset.canonicalize().ok(), "{}: this is the dataset's own folder", self.output.display(); "choose another one");
        let sky = Geometry::new(self.pixels, self.pixels, self.box_size.unwrap_or(6.0 * self.pixels as f64))?
            .in_arcminutes();
        let Lensed { truth, lognormal, cosmologies } = dataset
            .convergence(&self.split, Patches { sky, sources: self.redshift, each: self.count, seed })?;
        // Each stack gets its own noise, even if another split is given the same seed.
        let observed =
            |maps: Maps| maps.get(0).and_then(|first| self.observed.apply(maps, Seed(first.origin())));
        let lensed = Lensed { truth: observed(truth)?, lognormal: observed(lognormal)?, cosmologies };
        for path in lensed.write(&self.output)? {
            say!("{}", path.display());
        }
        say!("{} maps of κ, of {sky}, with seed {}", lensed.truth.count(), seed.0);
        Ok(Verdict::Pass)
    }
}
