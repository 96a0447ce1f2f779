//! `psigan train`.

use super::options::{CosmologyOptions, LabelledOptions};
use crate::dataset::Dataset;
use crate::error::{bail, ensure};
use crate::nn::devices;
use crate::train::{Budget, Data, Recipe, Settings, flow, paper, train};
use crate::{Result, Seed, Verdict};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct BudgetOptions {
    /// Train for at most this long
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// Train for this many steps, which one seed repeats exactly
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Train for this many passes over the maps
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// Filters, a warp and a small U-Net, trained on statistics; minutes on a laptop
    Compact,
    /// Psi-GAN, as in Bhambra et al. 2024; at full size it wants a GPU
    Paper,
    /// A conditional optimal-transport flow, which needs no pairs and can be inverted
    Flow,
}

#[derive(clap::Args)]
#[command(
    after_help = "With no budget, compact and flow train for 10 minutes, and paper for 10 epochs.\nAn interrupted run goes on when the command is repeated."
)]
pub struct Args {
    /// A dataset's folder, or N-body maps: a file or folder, of shape [count, n, m]
    maps: PathBuf,
    /// The kind of generator
    #[arg(long, default_value = "compact", ignore_case = true)]
    preset: Preset,
    /// A TOML file that changes the paper's or the flow's network or training
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Start from this model's weights, and not from random ones
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// The maps are more of what that model knows, so keep its range and its spectrum predictor
    #[arg(long, requires = "from")]
    extend: bool,
    /// A table of each map's redshift and cosmology, in the maps' order
    #[arg(long, value_name = "TABLE", conflicts_with = "redshift")]
    labels: Option<PathBuf>,
    /// The maps that a flow starts from [default: lognormal ones, made at the targets' labels]
    #[arg(long, value_name = "MAPS")]
    source: Option<PathBuf>,
    /// The table of their labels
    #[arg(long, value_name = "TABLE", requires = "source")]
    source_labels: Option<PathBuf>,
    /// How a flow's sources are paired with its targets [default: conditional]
    #[arg(long, ignore_case = true)]
    coupling: Option<flow::Coupling>,
    /// Where to train: cpu, cuda, or a list such as cuda:0,cuda:1
    #[arg(long, default_value = "cpu")]
    device: String,
    /// The maps' redshift, if the file does not say; of a dataset, the only one to train on
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    redshift: Option<f64>,
    #[command(flatten)]
    options: LabelledOptions,
    #[command(flatten)]
    budget: BudgetOptions,
    /// The time between checkpoints [default: 15, or more for large networks]
    #[arg(long, value_name = "S")]
    checkpoint_seconds: Option<u64>,
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The folder for the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

/// Each step frees gigabytes and asks for them again. Having the system clear them each time costs a tenth of the step.
fn keep_freed_memory() {
    use libmimalloc_sys::{mi_option_arena_purge_immediate_size, mi_option_purge_delay, mi_option_set};
    // SAFETY: these set two numbers, in KiB and in milliseconds, before any other thread has started.
    unsafe {
        mi_option_set(mi_option_arena_purge_immediate_size, 4 << 20);
        mi_option_set(mi_option_purge_delay, 10_000);
    }
}

impl Args {
    fn data(&self) -> Result<Data> {
        let data = self.targets()?;
        let Some(path) = &self.source else { return Ok(data) };
        let maps = self.options.open(path)?;
        ensure!(
        self.source_labels.is_some() || (self.labels.is_none() && !Dataset::is_at(&self.maps)) || maps.about.cosmology.is_some(),
        "{}: the source maps' labels are missing", path.display(); "pass --source-labels"
        );
        data.with_source(&maps, &self.cosmology.each(&maps, self.redshift, self.source_labels.as_deref())?)
    }

    fn targets(&self) -> Result<Data> {
        let LabelledOptions { maps: options, arcmin } = &self.options;
        if !Dataset::is_at(&self.maps) {
            let maps = self.options.open(&self.maps)?;
            ensure!(self.source_labels.is_none() || self.labels.is_some() || maps.about.cosmology.is_some() || maps.about.mixed, "{}: the target maps' labels are missing", maps.name(); "pass --labels");
            let labels = self.cosmology.each(&maps, self.redshift, self.labels.as_deref())?;
            return if self.labels.is_some() {
                Data::of_labelled(&maps, &labels)
            } else {
                Data::of_maps(&maps, labels[0])
            };
        }
        let describes_maps =
            self.cosmology.any() || options.box_size.is_some() || options.field.is_some() || *arcmin;
        ensure!(
        self.labels.is_none() && (self.source.is_some() || !describes_maps),
        "{}: a dataset gives its maps' size, field and cosmology", self.maps.display(); "leave out those options"
        );
        Data::of_dataset(&Dataset::open(&self.maps)?, self.redshift)
    }

    pub fn run(self) -> Result<Verdict> {
        keep_freed_memory();
        ensure!(self.coupling.is_none() || matches!(self.preset, Preset::Flow), "only a flow has a coupling"; "add --preset flow, or leave out --coupling");
        let (recipe, budget) = match (self.preset, &self.config) {
            (Preset::Flow, config) => {
                let mut settings = config.as_ref().map(flow::Settings::read).transpose()?.unwrap_or_default();
                settings.coupling = self.coupling.unwrap_or(settings.coupling);
                (Recipe::Flow(settings), Budget::Minutes(10.0))
            }
            (Preset::Compact, None) => (Recipe::Compact, Budget::Minutes(10.0)),
            (Preset::Compact, Some(_)) => {
                bail!("the compact preset has no settings"; "add --preset paper, or leave out --config")
            }
            (Preset::Paper, config) => {
                let settings = config.as_ref().map(paper::Settings::read).transpose()?.unwrap_or_default();
                (Recipe::Paper(settings.into()), Budget::Epochs(10))
            }
        };
        let settings = Settings {
            devices: devices(&self.device)?,
            from: self.from.clone(),
            extend: self.extend,
            checkpoint_every: self.checkpoint_seconds.map(Duration::from_secs),
            ..Settings::new(recipe, self.budget.or(budget), self.seed.map(Seed))
        };
        let card = train(&self.data()?, &settings, &self.output)?.card;
        say!(
            "a model trained for {} steps on {} maps, with seed {}, is in {}",
            card.steps,
            card.maps,
            card.run.seed.0,
            self.output.display()
        );
        if let Some(error) = card.validation_error {
            say!(
                "it has the weights of step {}, whose validation error of {error:.1}% was the lowest",
                card.selected
            );
        }
        Ok(Verdict::Pass)
    }
}
