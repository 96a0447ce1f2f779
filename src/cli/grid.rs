//! `psigan grid`.

use super::options::keep_inputs;
use crate::error::At;
use crate::field::{Slabs, Spline};
use crate::io::Format;
use crate::io::gadget::Snapshot;
use crate::nbody::{Gridded, grid, slabs_of, write_cube};
use crate::{Maps, Result, Verdict};
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum LengthUnit {
    /// kpc/h
    #[value(alias = "kpc/h")]
    Kpc,
    /// Mpc/h
    #[value(alias = "mpc/h")]
    Mpc,
}

#[derive(clap::Args)]
pub struct Job {
    /// A Gadget snapshot: its base name, any one of its files, or its folder
    snapshot: PathBuf,
    /// Cells along a side
    #[arg(long, value_name = "N")]
    pixels: usize,
    /// The assignment scheme
    #[arg(long, default_value = "pcs", ignore_case = true)]
    scheme: Spline,
    /// Write this many slabs, not the cube
    #[arg(long, value_name = "COUNT")]
    slabs: Option<usize>,
    /// Write as many slabs as fit, each this many cells deep
    #[arg(long, value_name = "CELLS", conflicts_with = "slabs")]
    slab_cells: Option<usize>,
    /// The axis that slabs are averaged over: 0, 1 or 2, or x, y or z
    #[arg(long, default_value = "0", value_parser = axis)]
    axis: usize,
    /// The Gadget particle types, weighted by mass; 1 is dark matter [default: all]
    #[arg(long, value_name = "T,..", value_delimiter = ',')]
    types: Option<Vec<usize>>,
    /// The file's unit of length [default: what the file says, or else kpc]
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    length_unit: Option<LengthUnit>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: Job,
    /// Where to write δ: .npy or .h5
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn axis(text: &str) -> std::result::Result<usize, &'static str> {
    ["0", "1", "2", "x", "y", "z"]
        .iter()
        .position(|name| name.eq_ignore_ascii_case(text))
        .map(|place| place % 3)
        .ok_or("an axis is 0, 1 or 2, or x, y or z")
}

impl Job {
    pub fn open(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::open(&self.snapshot)?;
        let unit = self.length_unit.map(|unit| if let LengthUnit::Kpc = unit { 1e-3 } else { 1.0 });
        snapshot.header.length_unit = unit.or(snapshot.header.length_unit);
        Ok(snapshot)
    }

    fn types(&self, snapshot: &Snapshot) -> Vec<usize> {
        let present = (0..snapshot.counts().len()).filter(|&kind| snapshot.counts()[kind] > 0);
        self.types.clone().unwrap_or_else(|| present.collect())
    }

    /// The cube, and its slabs if they are asked for.
    pub fn grid(&self, snapshot: &Snapshot) -> Result<(Gridded, Option<Maps>)> {
        let cells =
            self.slabs.map(|count| Slabs::depth_of(count, self.pixels)).transpose()?.or(self.slab_cells);
        let gridded = grid(snapshot, &self.types(snapshot), self.pixels, self.scheme)?;
        let slabs =
            cells.map(|cells| slabs_of(snapshot, &gridded.overdensity, Slabs { axis: self.axis, cells }));
        Ok((gridded, slabs.transpose()?))
    }
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        Format::of(&self.output).at(self.output.display())?;
        let snapshot = self.job.open()?;
        keep_inputs(snapshot.paths(), [&self.output])?;
        let assumed = if snapshot.header.length_unit.is_some() {
            ""
        } else {
            " (lengths taken as kpc/h; see --length-unit)"
        };
        say!(
            "{}: z = {:.4}, a box of {} Mpc/h{assumed}, particles by type {:?}",
            snapshot.name(),
            snapshot.header.redshift,
            snapshot.box_size(),
            snapshot.counts()
        );

        let (types, (gridded, slabs)) = (self.job.types(&snapshot), self.job.grid(&snapshot)?);
        let what = match slabs {
            Some(maps) => {
                maps.write(&self.output)?;
                format!(
                    "{} slabs of {}, {:.4} Mpc/h deep,",
                    maps.count(),
                    maps.geometry(),
                    maps.about.depth.unwrap_or_default()
                )
            }
            None => {
                write_cube(&gridded.overdensity, &self.output, snapshot.box_size())?;
                format!("a cube of {}³ cells", self.job.pixels)
            }
        };
        say!(
            "wrote {what} to {}, from {} particles of types {types:?}",
            self.output.display(),
            gridded.particles
        );
        Ok(Verdict::Pass)
    }
}
