//! `psigan grid`.

use super::options::keep_inputs;
use crate::error::At;
use crate::field::{Slabs, Spline};
use crate::io::Format;
use crate::io::gadget::Snapshot;
use crate::nbody::{grid, slabs_of, write_cube};
use crate::{Result, Verdict};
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
pub struct Args {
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

impl Args {
    pub fn run(self) -> Result<Verdict> {
        Format::of(&self.output).at(self.output.display())?;
        let cells =
            self.slabs.map(|count| Slabs::depth_of(count, self.pixels)).transpose()?.or(self.slab_cells);
        let mut snapshot = Snapshot::open(&self.snapshot)?;
        keep_inputs(snapshot.paths(), [&self.output])?;
        let unit = self.length_unit.map(|unit| if let LengthUnit::Kpc = unit { 1e-3 } else { 1.0 });
        snapshot.header.length_unit = unit.or(snapshot.header.length_unit);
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

        let types = self.types.unwrap_or_else(|| {
            (0..snapshot.counts().len()).filter(|&kind| snapshot.counts()[kind] > 0).collect()
        });
        let gridded = grid(&snapshot, &types, self.pixels, self.scheme)?;
        let what = match cells {
            Some(cells) => {
                let maps = slabs_of(&snapshot, &gridded.overdensity, Slabs { axis: self.axis, cells })?;
                maps.write(&self.output)?;
                format!(
                    "{} slabs of {}, {:.4} Mpc/h deep,",
                    maps.count(),
                    maps.geometry(),
                    cells as f64 * maps.geometry().pixel()
                )
            }
            None => {
                write_cube(&gridded.overdensity, &self.output, snapshot.box_size())?;
                format!("a cube of {}³ cells", self.pixels)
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
