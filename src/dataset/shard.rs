//! One simulation's pairs, as one HDF5 file. docs/formats.md gives the layout.

use super::Split;
use crate::error::{At, ensure};
use crate::field::{Geometry, Map, Quantity};
use crate::io::ArrayFile;
use crate::io::hdf5::Hdf5;
use crate::{Cosmology, Error, Result};
use clap::ValueEnum;
use std::path::{Path, PathBuf};

const FORMAT_VERSION: u64 = 1;

/// What a shard says about its slabs at one redshift.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// The redshift.
    pub redshift: f64,
    /// Whether it has N-body slabs, and not only lognormal ones.
    pub has_truth: bool,
    /// Each slab's set.
    pub splits: Vec<Split>,
    /// The largest relative error in any ring of each lognormal slab's spectrum.
    pub residuals: Vec<f64>,
}

/// A shard's table of contents.
#[derive(Clone, Debug, PartialEq)]
pub struct Shard {
    /// Its file.
    pub path: PathBuf,
    /// The simulation's name.
    pub name: String,
    /// Its cosmology.
    pub cosmology: Cosmology,
    /// The slabs' shape and size.
    pub geometry: Geometry,
    /// Their depth, in Mpc/h.
    pub depth: f64,
    /// Whether the lognormal slabs have the phases of the initial conditions, and not random ones.
    pub paired: bool,
    /// Where the N-body slabs are from, and how the pairs were made.
    pub provenance: String,
    /// Each redshift.
    pub stacks: Vec<Stack>,
}

/// The names of a pair's two maps.
pub(super) const KINDS: [&str; 2] = ["lognormal", "truth"];

impl Shard {
    /// Writes the file, given each stack's lognormal and N-body slabs.
    pub(super) fn write(&self, maps: &[[Vec<Map>; 2]]) -> Result<()> {
        Hdf5::write_whole(&self.path, |file| {
            file.set_versions(FORMAT_VERSION)?;
            file.set_text("simulation", &self.name)?;
            file.set_text("provenance", &self.provenance)?;
            self.cosmology.store(file)?;
            file.set_number("box_size", self.geometry.box_size())?;
            file.set_number("depth", self.depth)?;
            file.set_number("paired", u8::from(self.paired))?;
            file.set_numbers(
                "redshifts",
                &self.stacks.iter().map(|stack| stack.redshift).collect::<Vec<_>>(),
            )?;
            for (Stack { redshift, splits, residuals, .. }, maps) in self.stacks.iter().zip(maps) {
                file.write(&format!("z={redshift}/residual"), &[residuals.len()], residuals)?;
                file.write_texts(
                    &format!("z={redshift}/split"),
                    &splits.iter().map(Split::to_string).collect::<Vec<_>>(),
                )?;
                for (kind, maps) in KINDS.iter().zip(maps).filter(|(_, maps)| !maps.is_empty()) {
                    let dataset = file.create_dataset::<f32>(
                        &format!("z={redshift}/{kind}"),
                        &[&[maps.len()][..], &self.geometry.shape()].concat(),
                    )?;
                    maps.iter()
                        .enumerate()
                        .try_for_each(|(index, map)| dataset.write(index, map.values()))?;
                }
            }
            Ok(())
        })
    }

    /// Reads a shard's table of contents.
    ///
    /// # Errors
    /// If the file is damaged, is not a shard, or is from a later psigan.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).at(path.display())
    }

    fn read(path: &Path) -> Result<Self> {
        let file = Hdf5::open(path)?;
        file.check_version(FORMAT_VERSION)?;
        let missing = || {
            Error::new("this is not a whole shard of a dataset")
                .help("move it out of the folder, and run psigan dataset again")
        };
        let stack = |&redshift: &f64| -> Result<Stack> {
            let dataset = |name: &str| file.dataset(&format!("z={redshift}/{name}"));
            let splits = dataset("split")?
                .texts()?
                .iter()
                .map(|name| Split::from_str(name, false).map_err(Error::new))
                .collect::<Result<Vec<_>>>()?;
            Ok(Stack {
                redshift,
                has_truth: dataset("truth").is_ok(),
                residuals: dataset("residual")?.read_doubles(0..splits.len())?,
                splits,
            })
        };
        let stacks =
            file.numbers("redshifts").ok_or_else(missing)?.iter().map(stack).collect::<Result<Vec<_>>>()?;
        let first = file.dataset(&format!("z={}/lognormal", stacks.first().ok_or_else(missing)?.redshift))?;
        let &[_, rows, cols] = first.shape() else { return Err(missing()) };
        Ok(Self {
            path: path.to_owned(),
            name: file.text("simulation").ok_or_else(missing)?,
            cosmology: Cosmology::load(&file).ok_or_else(missing)?,
            geometry: Geometry::new(rows, cols, file.number("box_size").ok_or_else(missing)?)?,
            depth: file.number("depth").ok_or_else(missing)?,
            paired: file.whole_number("paired").ok_or_else(missing)? != 0,
            provenance: file.text("provenance").ok_or_else(missing)?,
            stacks,
        })
    }

    /// One slab; `kind` is one of [`KINDS`].
    pub(crate) fn map(&self, kind: &str, redshift: f64, slab: usize) -> Result<Map> {
        let read = || {
            let file = Hdf5::open(&self.path)?;
            let dataset = file.dataset(&format!("z={redshift}/{kind}"))?;
            ensure!(
                dataset.shape().get(1..) == Some(&self.geometry.shape()),
                "{kind} has shape {:?}, but the slabs are {}",
                dataset.shape(),
                self.geometry
            );
            Map::new(self.geometry, Quantity::Overdensity, dataset.read(slab..slab + 1)?)
        };
        read().at(format_args!("{}: slab {slab} at z = {redshift}", self.path.display()))
    }
}
