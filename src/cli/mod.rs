//! The command line: one file for each command. They parse, call the library and print.

/// Prints a line. A reader that has gone away, as `head` does, is not an error.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($text)*);
    }};
}

#[cfg(feature = "nn")]
mod call;
mod compare;
mod convergence;
mod coverage;
mod dataset;
#[cfg(feature = "nn")]
mod emulate;
mod export;
#[cfg(feature = "nn")]
mod generate;
mod grid;
#[cfg(feature = "nn")]
mod log_density;
mod lognormal;
mod measure;
mod options;
mod power;
#[cfg(feature = "nn")]
mod report;
#[cfg(feature = "nn")]
mod saliency;
mod simulate;
#[cfg(feature = "nn")]
mod train;

#[cfg(feature = "nn")]
pub use call::{Made, call};

use crate::{Result, Verdict};
use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;

/// Lognormal dark-matter maps made N-body-like, and a verdict with error bars on any emulator's maps
#[derive(Parser)]
#[command(
    name = "psigan",
    version,
    after_help = "Lengths are in Mpc/h. RAYON_NUM_THREADS sets the threads.\nExit codes: 0 done or pass, 1 fail, 2 bad input, 3 inconclusive."
)]
enum Command {
    /// Make N-body-like maps from a cosmology and a redshift
    #[cfg(feature = "nn")]
    Generate(generate::Args),
    /// Measure the statistics of maps
    Measure(measure::Args),
    /// Judge maps against N-body maps
    Compare(compare::Args),
    /// Test whether posteriors hold the truth as often as they claim
    Coverage(coverage::Args),
    /// Make lognormal maps, like given maps or from a P(k) table
    Lognormal(lognormal::Args),
    /// Turn lognormal maps into N-body-like ones
    #[cfg(feature = "nn")]
    Emulate(emulate::Args),
    /// Give each map's ln p(map | cosmology) under a flow
    #[cfg(feature = "nn")]
    LogDensity(log_density::Args),
    /// Train a generator on N-body maps
    #[cfg(feature = "nn")]
    Train(train::Args),
    /// Show where a trained critic looks
    #[cfg(feature = "nn")]
    Saliency(saliency::Args),
    /// Write the linear matter power spectrum
    Power(power::Args),
    /// Run an N-body simulation
    Simulate(simulate::Args),
    /// Put a Gadget snapshot on a grid, as a cube or as slabs
    Grid(grid::Args),
    /// Make pairs of lognormal and N-body slabs, from Quijote or from the simulator
    Dataset(dataset::Args),
    /// Write one split of a dataset as plain stacks
    Export(export::Args),
    /// Make weak-lensing maps from a dataset, and shifted-lognormal ones
    Convergence(convergence::Args),
}

/// Runs `psigan` on the process's arguments.
pub fn psigan() -> ExitCode {
    psigan_with(std::env::args_os().collect()).into()
}

/// Runs `psigan` on a command line, and gives its exit code. A bad option ends the process.
pub fn psigan_with(arguments: Vec<OsString>) -> u8 {
    exit(match Command::parse_from(arguments) {
        #[cfg(feature = "nn")]
        Command::Generate(args) => args.run(),
        Command::Measure(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Coverage(args) => args.run(),
        Command::Lognormal(args) => args.run(),
        #[cfg(feature = "nn")]
        Command::Emulate(args) => args.run(),
        #[cfg(feature = "nn")]
        Command::Train(args) => args.run(),
        #[cfg(feature = "nn")]
        Command::Saliency(args) => args.run(),
        #[cfg(feature = "nn")]
        Command::LogDensity(args) => args.run(),
        Command::Power(args) => args.run(),
        Command::Simulate(args) => args.run(),
        Command::Grid(args) => args.run(),
        Command::Dataset(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Convergence(args) => args.run(),
    })
}

/// Runs `report` on the process's arguments.
#[cfg(feature = "nn")]
pub fn report() -> ExitCode {
    report_with(std::env::args_os().collect()).into()
}

/// As [`psigan_with`], for `report`.
#[cfg(feature = "nn")]
pub fn report_with(arguments: Vec<OsString>) -> u8 {
    exit(report::Args::parse_from(arguments).run())
}

/// A command that only does something passes when it is done.
fn exit(outcome: Result<Verdict>) -> u8 {
    match outcome {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) => {
            eprintln!("error: {error}");
            2
        }
    }
}
