//! The `report` binary.

use super::options::{CosmologyOptions, MapOptions};
use super::train::BudgetOptions;
use crate::report::{Lensing, Scope, Study, Survey, TestBoxes};
use crate::train::{Budget, Model};
use crate::{Result, Seed, Tolerance, Verdict};
use std::path::{Path, PathBuf};

/// Judge an emulator on stored test boxes, and write a page of verdicts and of the paper's figures
#[derive(clap::Parser)]
#[command(
    name = "report",
    version,
    after_help = "Given MAPS, it trains on two thirds of them and emulates the rest, for each third. The budget is for each training; with none, it is 150 steps.\nThe exit code is 0 whatever the verdicts are, and 2 for bad input.",
group = clap::ArgGroup::new("of_maps").multiple(true).requires("maps").args([
    "redshift", "box_size", "field", "mean_density", "dataset", "groups", "minutes", "steps", "epochs", "tolerance",
    "omega_m", "omega_b", "hubble", "n_s", "sigma_8",
])
)]
pub struct Args {
    /// Use every test box, and not only the first few
    #[arg(long, conflicts_with = "maps")]
    full: bool,
    /// The folder that train wrote [default: the shipped model]
    #[arg(long, conflicts_with = "maps")]
    model: Option<PathBuf>,
    /// Other test boxes, such as a model's validation boxes, from the example test_boxes
    #[arg(long, value_name = "FILE", conflicts_with = "maps")]
    boxes: Option<PathBuf>,
    /// Write the section on convergence maps in lensing/, from two folders that psigan convergence wrote
    #[arg(long, num_args = 2, value_names = ["TRAINING", "HELD_OUT"], conflicts_with_all = ["maps", "full", "boxes"])]
    lensing: Vec<PathBuf>,
    /// N-body maps to train and judge on instead: a file or folder, of shape [count, n, m]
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
    /// The folder for the page
    #[arg(short, long, value_name = "DIR", default_value = "reports")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let (tables, folder) = match (&self.lensing[..], &self.maps) {
            ([training, held_out], _) => {
                let (model, folder) = (
                    Model::named(self.model.as_deref().unwrap_or(Path::new(Model::CONVERGENCE)))?,
                    self.output.join("lensing"),
                );
                let lensing =
                    Lensing { emulator: model.into(), maps: 1500, steps: 1000, seed: Seed(self.seed) };
                (lensing.run(training, held_out, &folder)?.to_string(), folder)
            }
            (_, Some(maps)) => (self.study(maps)?, self.output.clone()),
            (_, None) => (self.survey()?, self.output.clone()),
        };
        say!("{}\n\nreport: {}", tables.trim_end(), folder.join("index.html").display());
        Ok(Verdict::Pass)
    }

    fn survey(&self) -> Result<String> {
        let boxes = self.boxes.as_deref().map_or_else(|| Ok(TestBoxes::shipped()), TestBoxes::read)?;
        let scope = if self.full { Scope::FULL } else { Scope::QUICK };
        Ok(Survey { model: self.model.clone(), scope, seed: Seed(self.seed) }
            .run(&boxes, &self.output)?
            .to_string())
    }

    fn study(&self, path: &Path) -> Result<String> {
        let maps = self.options.open(path, self.groups.as_deref())?;
        let labels = self.cosmology.labels(&maps, self.redshift)?;
        let study = Study {
            labels,
            budget: self.budget.or(Budget::Steps(150)),
            seed: Seed(self.seed),
            tolerance: Tolerance::fraction(self.tolerance),
        };
        Ok(study.run(&maps.named("N-body"), &self.output)?.to_string())
    }
}
