//! `psigan dataset`.

use super::power::SpectrumOptions;
use super::simulate::AccuracyOptions;
use crate::dataset::{Built, Cut, Holdout, Quijote, Recipe, Share, Simulated, Source, Splitting};
use crate::error::ensure;
use crate::field::Spline;
use crate::lognormal::TOLERANCE;
use crate::{Cosmology, Result, Seed, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["quijote", "simulate"]).required(true))]
#[command(
    after_help = "Each simulation becomes one file. Those that are there already are kept, so repeating the command resumes it."
)]
pub struct Args {
    /// A copy of Quijote's Latin hypercube: snapshots or ready-made grids
    #[arg(long, value_name = "DIR")]
    quijote: Option<PathBuf>,
    /// Simulate this many boxes across the hypercube, and those that the paper sets apart
    #[arg(long, value_name = "RUNS", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    simulate: Option<u32>,
    /// Only these runs, as in 0-99,663
    #[arg(long, value_name = "LIST", value_parser = runs)]
    runs: Option<BTreeSet<usize>>,
    /// Only these redshifts [default: 0,0.5,1,2,3, and 0.25,0.75 for run 663]
    #[arg(long, value_name = "Z,..", value_delimiter = ',', allow_negative_numbers = true)]
    redshift: Option<Vec<f64>>,
    /// Do part I of N, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = super::options::share)]
    shard: Share,
    /// A table whose row i is run i's Ωm, Ωb, h, ns and σ8
    #[arg(long, value_name = "TABLE")]
    cosmologies: Option<PathBuf>,
    /// The box's side, in Mpc/h [default: 250 simulated; 1000 for Quijote's grids]
    #[arg(long, value_name = "L")]
    box_size: Option<f64>,
    /// Pixels along a side of Quijote's maps
    #[arg(long, value_name = "N", default_value_t = 512, conflicts_with = "simulate")]
    pixels: usize,
    /// The assignment scheme
    #[arg(long, default_value = "pcs", ignore_case = true)]
    scheme: Spline,
    /// The slabs along an axis [default: as many of 62.5 Mpc/h as fit]
    #[arg(long, value_name = "COUNT")]
    slabs: Option<usize>,
    /// The axes to cut along [default: 0,1,2 simulated; 0 for Quijote]
    #[arg(long, value_name = "A,..", value_delimiter = ',', value_parser = super::grid::axis)]
    axes: Option<Vec<usize>>,
    /// What is held out
    #[arg(long, default_value = "simulation", ignore_case = true)]
    split_by: Holdout,
    /// The share for testing [default: 0.1 simulated; the paper's 0.016 for Quijote]
    #[arg(long, value_name = "F")]
    test_fraction: Option<f64>,
    /// The share of the rest for validation
    #[arg(long, value_name = "F", default_value_t = Recipe::default().splitting.validation)]
    validation_fraction: f64,
    /// Lognormal slabs follow linear theory below this k, in h/Mpc
    #[arg(long, value_name = "K", default_value_t = Recipe::default().linear_below)]
    linear_below: f64,
    #[command(flatten)]
    spectrum: SpectrumOptions,
    /// The seed, which all shards must share
    #[arg(long, value_name = "S", default_value_t = Recipe::default().seed.0)]
    seed: u64,
    /// The dataset's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Particles, and pixels, along a side
    #[arg(
        long,
        value_name = "N",
        default_value_t = 128,
        conflicts_with = "quijote",
        help_heading = "Simulation"
    )]
    particles: usize,
    /// Boxes of each of Quijote's cosmologies 1586, 815 and 663 [default: 1, or 0 with --runs]
    #[arg(long, value_name = "N", conflicts_with = "quijote", help_heading = "Simulation")]
    reserved_boxes: Option<usize>,
    /// Boxes of each of the paper's four extreme cosmologies
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        conflicts_with = "quijote",
        help_heading = "Simulation"
    )]
    extreme_boxes: usize,
    /// Further redshifts for each box across the hypercube, at random from 1 to 3
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        conflicts_with = "quijote",
        help_heading = "Simulation"
    )]
    random_redshifts: usize,
    #[command(flatten, next_help_heading = "Simulation")]
    accuracy: AccuracyOptions,
}

fn runs(text: &str) -> std::result::Result<BTreeSet<usize>, &'static str> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
            .filter(|range| !range.is_empty() && *range.end() < 1_000_000)
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    Ok(ranges
        .ok_or("runs are numbers under a million, or rising ranges of them, as in 0-99,663")?
        .into_iter()
        .flatten()
        .collect())
}

impl Args {
    fn source(&self) -> Result<Box<dyn Source>> {
        let cosmologies = self.cosmologies.as_ref().map(Cosmology::read_table).transpose()?;
        let runs = self.runs.clone().map(Vec::from_iter);
        if let Some(folder) = self.quijote.clone() {
            return Ok(Box::new(Quijote {
                folder,
                runs,
                cosmologies,
                pixels: self.pixels,
                box_size: self.box_size.unwrap_or(1000.0),
            }));
        }
        let count = self.simulate.unwrap_or(0) as usize;
        ensure!(
            runs.iter().flatten().all(|&run| run < count),
            "--runs goes past the {count} runs of --simulate"
        );
        Ok(Box::new(Simulated {
            reserved_boxes: self.reserved_boxes.unwrap_or(usize::from(runs.is_none())),
            runs: runs.unwrap_or_else(|| (0..count).collect()),
            cosmologies,
            extreme_boxes: self.extreme_boxes,
            random_redshifts: self.random_redshifts,
            particles: self.particles,
            box_size: self.box_size.unwrap_or(250.0),
            accuracy: self.accuracy.accuracy(),
        }))
    }

    pub fn run(self) -> Result<Verdict> {
        let paper = Recipe::default();
        // Small boxes are few and have few slabs, so they give more of both to each purpose.
        let (axes, test) = if self.simulate.is_some() {
            (vec![0, 1, 2], 0.1)
        } else {
            (paper.cut.axes, paper.splitting.test)
        };
        let recipe = Recipe {
            redshifts: self.redshift.clone(),
            cut: Cut { spline: self.scheme, slabs: self.slabs, axes: self.axes.clone().unwrap_or(axes) },
            splitting: Splitting {
                holdout: self.split_by,
                test: self.test_fraction.unwrap_or(test),
                validation: self.validation_fraction,
            },
            linear_below: self.linear_below,
            linear_power: self.spectrum.table()?,
            seed: Seed(self.seed),
        };
        let built = recipe.build(&*self.source()?, self.shard, &self.output)?;
        say!(
            "{}: {} simulations, of which {} were there already",
            self.output.display(),
            built.shards.len(),
            built.kept
        );
        summarise(&built);
        Ok(Verdict::Pass)
    }
}

fn summarise(Built { shards, .. }: &Built) {
    let mut counts = BTreeMap::new();
    for shard in shards {
        for stack in &shard.stacks {
            stack.splits.iter().for_each(|split| *counts.entry(split).or_insert(0) += 1);
            for (slab, residual) in
                stack.residuals.iter().enumerate().filter(|(_, residual)| **residual > TOLERANCE)
            {
                say!(
                    "{}: lognormal slab {slab} at z = {} misses its spectrum by {:.2}% in some ring, and is kept",
                    shard.name,
                    stack.redshift,
                    100.0 * residual
                );
            }
        }
    }
    counts.iter().for_each(|(split, count)| say!("{split:<16}{count:>8} maps"));
    let unpaired = shards.iter().filter(|shard| !shard.paired).count();
    if unpaired > 0 {
        say!(
            "{unpaired} simulations have no initial conditions: their lognormal slabs have random phases, and are marked as unpaired"
        );
    }
}
