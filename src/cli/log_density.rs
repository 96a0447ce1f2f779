//! `psigan log-density`.

use super::emulate::{ModelOptions, Opened};
use crate::emulator::{LogValue, Trace};
use crate::error::At;
use crate::field::Map;
use crate::io::atomic;
use crate::{Emulator, Maps, Result, Seed, Verdict, progress};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Job {
    /// The random vectors that estimate the divergence; the error falls as their square root
    #[arg(long, value_name = "N", default_value_t = 8)]
    probes: usize,
    /// The pixels at each edge that are left out, since a patch's edges do not join; 0 for a periodic map's whole density
    #[arg(long, value_name = "N", default_value_t = 8)]
    margin: usize,
    /// The seed of those vectors. With the same one, the noise largely cancels between cosmologies
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    input: ModelOptions,
}

#[derive(clap::Args)]
#[command(
    after_help = "The model must be a flow from the built-in shifted lognormal, such as --model convergence."
)]
pub struct Args {
    /// The CSV file for each map's ln p and its standard error
    #[arg(short, long, value_name = "TABLE")]
    output: PathBuf,
    #[command(flatten)]
    job: Job,
}

impl Job {
    /// Each map's ln p, unless an input is among the files that are to be written.
    pub fn densities(&self, outputs: &[PathBuf]) -> Result<Vec<LogValue>> {
        let Opened { model, device, maps, labels, .. } = self.input.open(outputs)?;
        let emulator = Emulator::from(model).on(&device);
        let flow = emulator.flow(maps.geometry())?.with_margin(self.margin);
        emulator.check(&maps, &labels)?;
        // Find out now if they cannot be written.
        outputs.iter().try_for_each(|path| atomic::Draft::new(path).map(drop))?;
        differentiate(&maps, |index, map| {
            let trace = Trace::Probes { count: self.probes, seed: Seed(self.seed), index };
            flow.log_density(map, &labels[index], trace)
        })
    }
}

/// `work` on each map, on threads that may take gradients.
pub fn differentiate<T: Send>(maps: &Maps, work: impl Fn(usize, &Map) -> Result<T> + Sync) -> Result<Vec<T>> {
    let bar = progress::bar("integrating", maps.count());
    crate::workers::on_own_threads(maps.count(), rayon::current_num_threads(), |_, index| {
        work(index, &maps.get(index)?)
            .at(format_args!("{}: map {index}", maps.name()))
            .inspect(|_| bar.inc(1))
    })
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let densities = self.job.densities(std::slice::from_ref(&self.output))?;
        let rows = Vec::from_iter(
            densities.iter().enumerate().map(|(index, found)| (index, found.value, found.error)),
        );
        atomic::write_csv(&self.output, &["map", "log_density", "error"], &rows)?;
        say!(
            "wrote ln p of {} maps, less {} pixels at each edge, to {}",
            rows.len(),
            self.job.margin,
            self.output.display()
        );
        match rows.iter().filter(|row| row.1.is_infinite()).count() {
            0 => {}
            count => say!(
                "{count} have ln p = -inf: the flow cannot make them, as happens with noise or a far cosmology"
            ),
        }
        Ok(Verdict::Pass)
    }
}
