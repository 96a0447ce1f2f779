//! The commands as functions, for other languages: the same options, but results in memory and nothing printed.

use super::emulate::{ModelOptions, Opened};
use super::generate::read_fields;
use super::log_density::differentiate;
use super::{compare, emulate, generate, grid, log_density, lognormal, measure, simulate};
use crate::emulator::{Gradient, LogValue};
use crate::error::{bail, ensure};
use crate::field::{Cube, Map};
use crate::lognormal::Matched;
use crate::stats::Statistics;
use crate::validate::Outcome;
use crate::{Emulator, Error, Maps, Result};
use clap::Parser;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Parser)]
#[command(no_binary_name = true)]
enum Call {
    Generate(generate::Job),
    Emulate(emulate::Job),
    Lognormal(lognormal::Job),
    Measure(measure::Args),
    Compare(compare::Args),
    Grid(grid::Job),
    Simulate(simulate::Args),
    LogDensity(log_density::Job),
    GenerateVjp {
        #[arg(long)]
        weights: PathBuf,
        #[command(flatten)]
        job: generate::Job,
    },
    EmulateVjp {
        #[arg(long)]
        weights: PathBuf,
        #[command(flatten)]
        input: ModelOptions,
    },
}

/// What a command makes.
pub enum Made {
    /// Maps, which are computed as they are read.
    Maps(Box<Matched>),
    /// A whole grid.
    Cube(Cube),
    /// What `measure` found.
    Statistics(Box<Statistics>),
    /// What `compare` found, and any remarks.
    Outcome(Outcome, Vec<String>),
    /// The files that were written.
    Paths(Vec<PathBuf>),
    /// Each map's ln p.
    Densities(Vec<LogValue>),
    /// Each map's gradient.
    Gradients(Vec<Gradient>),
}

/// `gradient(index, input, its weights)` for each input.
fn gradients(
    inputs: &Maps,
    weights: &Path,
    gradient: impl Fn(usize, &Map, &[f32]) -> Result<Gradient> + Sync,
) -> Result<Made> {
    let weights = read_fields(weights)?;
    let [given, wanted] = [&weights, inputs].map(|maps| (maps.count(), maps.geometry().shape()));
    ensure!(
        given == wanted,
        "the weights' count and shape are {given:?}, but those of {} are {wanted:?}",
        inputs.name()
    );
    differentiate(inputs, |index, map| gradient(index, map, weights.get(index)?.values()))
        .map(Made::Gradients)
}

/// Runs a command line that has no program name and, but for `simulate`, no `--output`. There are two more commands:
/// `generate-vjp` and `emulate-vjp` give the gradient of a flow's maps, summed with `--weights`.
///
/// # Errors
/// Those of the command, or of its options.
pub fn call(arguments: Vec<OsString>) -> Result<Made> {
    let unusable = |error: clap::Error| {
        Error::new(error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    };
    let plain = |maps: Maps| Made::Maps(Matched::unsolved(maps).into());
    Ok(match Call::try_parse_from(arguments).map_err(unusable)? {
        Call::Generate(job) => plain(job.maps()?),
        Call::Emulate(job) => Made::Maps(job.maps(&[])?.into()),
        Call::Lognormal(job) => Made::Maps(job.maps()?.0.into()),
        Call::Measure(args) => Made::Statistics(args.statistics()?.into()),
        Call::Compare(args) => {
            let mut notes = Vec::new();
            Made::Outcome(args.outcome(|note| notes.push(note), |_| ())?, notes)
        }
        Call::Grid(job) => {
            let (gridded, slabs) = job.grid(&job.open()?)?;
            slabs.map_or(Made::Cube(gridded.overdensity), plain)
        }
        Call::Simulate(args) => Made::Paths(args.snapshots(|_| ())?),
        Call::LogDensity(job) => Made::Densities(job.densities(&[])?),
        Call::GenerateVjp { weights, job } => {
            let Some(path) = &job.noise else { bail!("there is no --noise to differentiate by") };
            let (noise, emulator, labels) = (read_fields(path)?, job.model.emulator()?, job.labels()?);
            let flow = emulator.flow(emulator.geometry(noise.geometry().shape())?)?;
            gradients(&noise, &weights, |_, noise, weights| flow.gradient(noise.values(), &labels, weights))?
        }
        Call::EmulateVjp { weights, input } => {
            let Opened { model, device, maps, labels, .. } = input.open(&[])?;
            let emulator = Emulator::from(model).on(&device);
            let flow = emulator.flow(maps.geometry())?;
            emulator.check(&maps, &labels)?;
            gradients(&maps, &weights, |index, map, weights| flow.pull_back(map, &labels[index], weights))?
        }
    })
}
