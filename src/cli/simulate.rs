//! `psigan simulate`.

use super::options::CosmologyOptions;
use super::power::SpectrumOptions;
use crate::nbody::{Accuracy, Amplitudes, Run, seed_in, simulate};
use crate::{Cosmology, Result, Seed, Verdict};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct AccuracyOptions {
    /// The starting redshift
    #[arg(long, value_name = "Z", default_value_t = Accuracy::default().start)]
    start: f64,
    /// The time steps from the start to z = 0
    #[arg(long, value_name = "N", default_value_t = Accuracy::default().steps)]
    steps: usize,
    /// The softening length, as a fraction of the particles' spacing
    #[arg(long, value_name = "F", default_value_t = Accuracy::default().softening)]
    softening: f64,
}

impl AccuracyOptions {
    pub fn accuracy(&self) -> Accuracy {
        Accuracy { start: self.start, steps: self.steps, softening: self.softening }
    }
}

#[derive(clap::Args)]
#[command(after_help = "An interrupted run goes on when the command is repeated.")]
pub struct Args {
    /// Particles along a side
    #[arg(long, value_name = "N", default_value_t = 128)]
    particles: usize,
    /// The box's side, in Mpc/h
    #[arg(long, value_name = "L", default_value_t = 250.0, allow_negative_numbers = true)]
    box_size: f64,
    /// The snapshots' redshifts
    #[arg(
        long,
        value_name = "Z,..",
        default_value = "0",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    redshift: Vec<f64>,
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// How the initial modes' amplitudes are drawn
    #[arg(long, default_value = "gaussian", ignore_case = true)]
    amplitudes: Amplitudes,
    #[command(flatten)]
    accuracy: AccuracyOptions,
    #[command(flatten)]
    spectrum: SpectrumOptions,
    /// The time between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    checkpoint_every: u64,
    /// The folder for the snapshots and the initial field
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    cosmology: CosmologyOptions,
}

impl Args {
    /// Simulates, once `started` has seen the run, and gives the snapshots' paths.
    pub fn snapshots(&self, started: impl Fn(&Run)) -> Result<Vec<PathBuf>> {
        let (power, seed) = (
            self.spectrum.power(&self.cosmology.over(Cosmology::FIDUCIAL)?)?,
            self.seed.map(Seed).or_else(|| seed_in(&self.output)).unwrap_or_else(Seed::fresh),
        );
        let run = Run {
            power,
            particles: self.particles,
            box_size: self.box_size,
            seed,
            amplitudes: self.amplitudes,
            accuracy: self.accuracy.accuracy(),
        };
        run.check(&self.redshift)?;
        started(&run);
        simulate(&run, &self.redshift, &self.output, Duration::from_secs(self.checkpoint_every))
    }

    pub fn run(self) -> Result<Verdict> {
        let started = |run: &Run| {
            say!(
                "simulating {}³ particles in {} Mpc/h, with seed {}",
                run.particles,
                run.box_size,
                run.seed.0
            )
        };
        for path in self.snapshots(started)? {
            say!("{}", path.display());
        }
        Ok(Verdict::Pass)
    }
}
