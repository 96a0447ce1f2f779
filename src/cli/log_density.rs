//! `psigan log-density`.

use super::emulate::{ModelOptions, Opened};
use crate::emulator::Trace;
use crate::error::At;
use crate::io::atomic;
use crate::{Emulator, Result, Seed, Verdict, progress};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "The model must be a flow from the built-in shifted lognormal, such as --model convergence."
)]
pub struct Args {
    /// The random vectors that estimate the divergence; the error falls as their square root
    #[arg(long, value_name = "N", default_value_t = 8)]
    probes: usize,
    /// The pixels at each edge that are left out, since a patch's edges do not join; 0 for a periodic map's whole density
    #[arg(long, value_name = "N", default_value_t = 8)]
    margin: usize,
    /// The seed of those vectors. With the same one, the noise largely cancels between cosmologies
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// The CSV file for each map's ln p and its standard error
    #[arg(short, long, value_name = "TABLE")]
    output: PathBuf,
    #[command(flatten)]
    input: ModelOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let Opened { model, device, maps, labels, .. } =
            self.input.open(std::slice::from_ref(&self.output))?;
        let emulator = Emulator::from(model).on(&device);
        let flow = emulator.flow(maps.geometry())?.with_margin(self.margin);
        emulator.check(&maps, &labels)?;
        // Find out now if the table cannot be written.
        drop(atomic::Draft::new(&self.output)?);
        let bar = progress::bar("integrating", maps.count());
        let rows = crate::train::on_own_threads(maps.count(), rayon::current_num_threads(), |_, index| {
            let trace = Trace::Probes { count: self.probes, seed: Seed(self.seed), index };
            let found = flow
                .log_density(&maps.get(index)?, &labels[index], trace)
                .at(format_args!("{}: map {index}", maps.name()))?;
            bar.inc(1);
            Ok((index, found.value, found.error))
        })?;
        atomic::write_csv(&self.output, &["map", "log_density", "error"], &rows)?;
        say!(
            "wrote ln p of {} maps, less {} pixels at each edge, to {}",
            rows.len(),
            self.margin,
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
