//! The `report` binary.

use super::options::{CosmologyOptions, MapOptions};
use super::train::BudgetOptions;
use crate::report::Study;
use crate::train::Budget;
use crate::{Maps, Result, Seed, Tolerance, Verdict};
use std::path::PathBuf;

/// Train on two thirds of a stack, emulate the rest, do so for each third, and write a page of verdicts and plots
#[derive(clap::Parser)]
#[command(
    name = "report",
    version,
    after_help = "The budget is for each of the three trainings; with none, it is 150 steps.\nThe exit code is 0 whatever the verdicts are, and 2 for bad input."
)]
pub struct Args {
    /// N-body maps: a file or folder, of shape [count, n, m] [default: the built-in simulated slabs]
    maps: Option<PathBuf>,
    /// The maps' redshift, if the file does not say
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: Option<f64>,
    #[command(flatten)]
    options: MapOptions,
    /// A file with each map's simulation; whole simulations are held out
    #[arg(long, value_name = "LABELS")]
    groups: Option<PathBuf>,
    #[command(flatten)]
    budget: BudgetOptions,
    /// The acceptable rms error, as a fraction
    #[arg(long, default_value_t = 0.05)]
    tolerance: f64,
    /// The seed
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// The folder for the page, the verdicts and the models
    #[arg(short, long, value_name = "DIR", default_value = "reports")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let maps: Maps = self
            .maps
            .as_ref()
            .map_or_else(crate::report::fixture, |path| self.options.open(path, self.groups.as_deref()))?;
        let labels = self.cosmology.labels(&maps, self.redshift)?;
        let study = Study {
            labels,
            budget: self.budget.or(Budget::Steps(150)),
            seed: Seed(self.seed),
            tolerance: Tolerance::fraction(self.tolerance),
        };
        let report = study.run(&maps.named("N-body"), &self.output)?;
        say!("{report}\n\nreport: {}", self.output.join("index.html").display());
        Ok(Verdict::Pass)
    }
}
