//! `psigan lognormal`.

use super::options::{MapOptions, OutputOptions, SeedOption, keep_inputs};
use crate::cosmology::PowerTable;
use crate::error::{At, bail};
use crate::field::Geometry;
use crate::lognormal::{Ensemble, Matched, Phases, partners};
use crate::maps::{Field, Reading};
use crate::{Maps, Result, Verdict};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["like", "power"]).required(true))]
pub struct Job {
    /// Make a partner for each of these maps, with its spectrum and mean
    #[arg(long, value_name = "MAPS")]
    like: Option<PathBuf>,
    /// Take each partner's phases from these maps, such as the initial conditions, not at random
    #[arg(long, value_name = "MAPS", conflicts_with = "power")]
    phases: Option<PathBuf>,
    /// Draw maps from this table of k in h/Mpc and 3D P(k) in (Mpc/h)³
    #[arg(long, value_name = "TABLE", requires_all = ["pixels", "box_size"])]
    power: Option<PathBuf>,
    /// The table's column of P(k), counted from 1
    #[arg(long, default_value_t = 2, conflicts_with = "like")]
    column: usize,
    /// The depth of each slab, in Mpc/h
    #[arg(long, value_name = "D", conflicts_with = "like", allow_negative_numbers = true)]
    depth: Option<f64>,
    /// The table is already the maps' 2D spectrum, in (Mpc/h)²
    #[arg(long, conflicts_with_all = ["like", "depth"])]
    projected: bool,
    /// The maps' side, or ROWSxCOLS
    #[arg(long, value_name = "N", value_parser = shape, conflicts_with = "like")]
    pixels: Option<[usize; 2]>,
    /// The number of maps
    #[arg(long, value_name = "C", default_value_t = 1, conflicts_with = "like")]
    count: usize,
    #[command(flatten)]
    options: MapOptions,
    #[command(flatten)]
    seed: SeedOption,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    output: OutputOptions,
}

fn shape(text: &str) -> std::result::Result<[usize; 2], std::num::ParseIntError> {
    let (rows, cols) = text.split_once(['x', 'X', '×', ',']).unwrap_or((text, text));
    Ok([rows.parse()?, cols.parse()?])
}

impl Job {
    /// The maps and, if they are drawn from a table, the largest error in any ring's expected power.
    pub fn maps(&self) -> Result<(Matched, Option<f64>)> {
        match (&self.like, &self.power, self.pixels.zip(self.options.box_size)) {
            (Some(like), ..) => Ok((self.partners(like)?, None)),
            (_, Some(table), Some(([rows, cols], box_size))) => {
                let ensemble = self.ensemble(table, Geometry::new(rows, cols, box_size)?)?;
                Ok((
                    Matched::unsolved(ensemble.draw(self.count, self.seed.or_fresh())?),
                    Some(ensemble.residual()),
                ))
            }
            _ => unreachable!("the parser requires one of the two"),
        }
    }

    fn partners(&self, like: &Path) -> Result<Matched> {
        let like = self.options.open(like, None)?;
        // Only their phases are used, so they may be any field on the same grid.
        let any_field = Reading {
            box_size: Some(like.geometry().box_size()),
            field: Some(Field::Convergence),
            ..self.options.reading()
        };
        let phases = match &self.phases {
            Some(path) => Phases::Of(Maps::read_with(path, &any_field)?),
            None => Phases::Random(self.seed.or_fresh()),
        };
        partners(&like, phases)
    }

    fn ensemble(&self, path: &Path, geometry: Geometry) -> Result<Ensemble> {
        let table = PowerTable::read(path, self.column)?;
        match self.depth {
            Some(depth) => Ensemble::of_slabs(&table, depth, geometry),
            None if self.projected => Ensemble::of_plane(&table, geometry),
            None => bail!("{}: a 3D spectrum makes no map without the slab's depth", path.display(); "pass --depth in Mpc/h, or --projected if the table is already 2D"),
        }.at(path.display())
    }
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let Self { job, output } = &self;
        keep_inputs([&job.like, &job.phases, &job.power].into_iter().flatten(), [&output.output])?;
        let (made, residual) = job.maps()?;
        let verdict = output.write_matched(&made)?;
        let moved: usize = made.reached().values().map(|reached| reached.moved_rings).sum();
        if job.phases.is_some() && moved > 0 {
            say!(
                "the phases had to move in {:.1} rings a map, which no gain could bring to their power",
                moved as f64 / made.maps.count() as f64
            );
        }
        if let Some(residual) = residual {
            say!(
                "P(k) is from column {}; the largest error in any ring's expected power is {:.3}%",
                job.column,
                100.0 * residual
            );
        }
        Ok(verdict)
    }
}
