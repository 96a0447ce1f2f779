//! `psigan train`.

use super::options::{CosmologyOptions, MapOptions};
use crate::train::{Budget, Preset, Settings, train};
use crate::{Result, Seed, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct BudgetOptions {
    /// Train for at most this long
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// Train for this many steps, which one seed repeats exactly
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Train on as many examples as this many passes over the maps
    #[arg(long, value_name = "E")]
    epochs: Option<usize>,
}

impl BudgetOptions {
    pub fn or(&self, default: Budget) -> Budget {
        self.minutes
            .map(Budget::Minutes)
            .or(self.steps.map(Budget::Steps))
            .or(self.epochs.map(Budget::Epochs))
            .unwrap_or(default)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "With no budget, training takes 10 minutes. An interrupted run goes on when the command is repeated."
)]
pub struct Args {
    /// N-body maps: a file or folder, of shape [count, n, m]
    maps: PathBuf,
    /// The kind of generator
    #[arg(long, default_value = "compact", ignore_case = true)]
    preset: Preset,
    /// The maps' redshift, if the file does not say
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: Option<f64>,
    #[command(flatten)]
    options: MapOptions,
    #[command(flatten)]
    budget: BudgetOptions,
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The folder for the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let maps = self.options.open(&self.maps, None)?;
        let settings = Settings::compact(
            self.cosmology.labels(&maps, self.redshift)?,
            self.budget.or(Budget::Minutes(10.0)),
            self.seed.map(Seed),
        );
        let card = train(&maps, &Settings { preset: self.preset, ..settings }, &self.output)?.card;
        say!(
            "a model trained for {} steps on {} maps, with seed {}, is in {}",
            card.steps,
            card.maps,
            card.seed.0,
            self.output.display()
        );
        Ok(Verdict::Pass)
    }
}
