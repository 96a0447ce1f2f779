//! `psigan coverage`.

use super::options::keep_inputs;
use crate::plot::Figure;
use crate::validate::Posteriors;
use crate::{Result, Seed, Tolerance, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "Arrays are .npy, .npz, HDF5 or FITS. Simulations must be independent, with parameters drawn from the prior."
)]
pub struct Args {
    /// Posterior samples: [samples, simulations, parameters] or [simulations, samples, parameters]
    samples: PathBuf,
    /// The parameters that each simulation was run with: [simulations, parameters]
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// The samples' name, in a file with several arrays
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// The true parameters' name, in a file with several arrays
    #[arg(long, value_name = "NAME")]
    truth_dataset: Option<String>,
    /// The samples' axis of simulations, if both of the first two could be
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(..2))]
    simulation_axis: Option<u8>,
    /// The parameters' names
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    names: Option<Vec<String>>,
    /// TARP's reference points, in a file of their own, shaped as the truth [default: random]
    #[arg(long, value_name = "FILE")]
    references: Option<PathBuf>,
    /// The acceptable gap between credibility and coverage, as a fraction
    #[arg(long, default_value_t = Tolerance::default().value())]
    tolerance: f64,
    /// The seed of the reference points, and of the order of ties
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// Write every figure, and each simulation's credibilities
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
    /// Write coverage.svg and coverage.png
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    report: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        keep_inputs([&self.samples, &self.truth].into_iter().chain(&self.references), &self.json)?;
        let truth = Posteriors::read_array(&self.truth, self.truth_dataset.as_deref())?;
        let samples = Posteriors::read_array(&self.samples, self.dataset.as_deref())?;
        let mut posteriors = Posteriors::new(samples, truth, self.simulation_axis.map(usize::from))?;
        if let Some(names) = self.names {
            posteriors = posteriors.named(names)?;
        }
        if let Some(path) = &self.references {
            let references = Posteriors::read_array(path, None)?;
            posteriors = posteriors.with_references(references)?;
        }
        let coverage = posteriors.coverage(Tolerance::fraction(self.tolerance), Seed(self.seed))?;
        say!("{coverage}");
        self.json.iter().try_for_each(|path| coverage.write_json(path))?;
        self.report.iter().try_for_each(|folder| Figure::of_coverage(&coverage).write(folder).map(drop))?;
        Ok(coverage.verdict)
    }
}
