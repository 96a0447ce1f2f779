//! Opening a file of maps.

use super::write::FORMAT_VERSION;
use super::{About, Maps, plausible};
use crate::error::{At, bail, ensure};
use crate::field::math::{exp, wide};
use crate::field::{Geometry, Map, Quantity};
use crate::io::hdf5::{self, Hdf5};
use crate::io::{ArrayFile, Format, npy};
use crate::{Cosmology, Result, Seed};
use clap::ValueEnum;

use std::path::Path;
use std::sync::Mutex;

/// What the numbers in a file are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Field {
    /// δ = ρ/ρ̄ − 1
    #[value(alias = "delta")]
    Overdensity,
    /// ln(1+δ)
    Log,
    /// ρ, in units of --mean-density
    Density,
    /// The lensing convergence κ, or any field with no lower bound
    Convergence,
}

/// What a bare array does not say about itself.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The longer side of a map, in Mpc/h.
    pub box_size: Option<f64>,
    /// What the numbers are; δ if neither this nor the file says. The file's word comes first.
    pub field: Option<Field>,
    /// The cosmic mean ρ̄ in the units of a [`Field::Density`]; 1 if not given.
    pub mean_density: Option<f64>,
    /// The HDF5 dataset, if the file has several.
    pub dataset: Option<String>,
    /// Lets δ < −1 through, for maps that are being judged.
    pub allow_negative_density: bool,
}

impl Maps {
    /// Opens a file that carries its own geometry, as psigan's HDF5 files do.
    ///
    /// # Errors
    /// As [`Self::read_with`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path, &Reading::default())
    }

    /// Opens a .npy or HDF5 file of shape `[count, n, m]` or `[n, m]`. Maps are read when wanted.
    ///
    /// # Errors
    /// If the file is damaged, its scale is unknown, or a sample of its maps is not what
    /// `reading` says.
    pub fn read_with(path: impl AsRef<Path>, reading: &Reading) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let stored = Stored::open(path.as_ref(), reading).at(&name)?;
        let field = stored.field.or(reading.field);
        let strict = !reading.allow_negative_density;
        let maps = stored.into_maps(&name, field.unwrap_or(Field::Overdensity), reading).at(&name)?;
        plausible::check_stack(&maps, field)?;
        let source = maps.source.clone();
        let checked = move |index| {
            let map = source(index)?;
            if strict {
                plausible::check_map(&map, index).at(&name)?;
            }
            Ok(map)
        };
        Ok(Self { source: std::sync::Arc::new(checked), ..maps })
    }
}

/// An array, and what its file says about it.
struct Stored {
    array: Box<dyn ArrayFile>,
    box_size: Option<f64>,
    field: Option<Field>,
    about: About,
    groups: Option<Vec<String>>,
    origins: Option<Vec<u64>>,
}

impl Stored {
    fn bare(array: impl ArrayFile + 'static) -> Self {
        Self {
            array: Box::new(array),
            box_size: None,
            field: None,
            about: About::default(),
            groups: None,
            origins: None,
        }
    }

    fn open(path: &Path, reading: &Reading) -> Result<Self> {
        let start = crate::io::start_of(path)?;
        if start.starts_with(npy::MAGIC) {
            return Ok(Self::bare(npy::NpyArray::open(path)?));
        }
        let named_hdf5 = Format::of(path) == Ok(Format::Hdf5);
        ensure!(start == hdf5::MAGIC || named_hdf5, "this is neither a .npy nor an HDF5 file"; "save the maps with numpy.save or h5py");
        Self::from_hdf5(&Hdf5::open(path)?, reading)
    }

    fn from_hdf5(file: &Hdf5, reading: &Reading) -> Result<Self> {
        let names = file.dataset_names()?;
        let is_maps = |name: &&String| file.dataset(name).is_ok_and(|dataset| dataset.shape().len() >= 2);
        let arrays: Vec<&String> = names.iter().filter(is_maps).collect();
        let asked = reading.dataset.as_deref().map(|name| name.trim_start_matches('/'));
        let ours = file.text("psigan_version").is_some();
        let name = match (arrays.iter().find(|name| Some(name.as_str()) == asked), arrays.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) if asked.is_none() || ours => only,
            (None, _) => bail!("the datasets that could hold maps are {arrays:?}"; "name one with --dataset"),
        };
        let mut stored = Self::bare(file.dataset(name)?);
        if !ours {
            // Another program's attributes may be in any unit.
            return Ok(stored);
        }
        file.check_version(FORMAT_VERSION)?;
        stored.box_size = file.number("box_size");
        stored.field = file.text("field").and_then(|text| Field::from_str(&text, true).ok());
        stored.about = About {
            cosmology: Cosmology::load(file),
            redshift: file.number("redshift"),
            depth: file.number("depth"),
            seed: file.whole_number("seed").map(Seed),
        };
        stored.groups = file.dataset("groups").ok().map(|labels| labels.texts()).transpose()?;
        stored.origins = file.dataset("origins").ok().map(|origins| origins.whole_numbers()).transpose()?;
        Ok(stored)
    }

    fn into_maps(self, name: &str, field: Field, reading: &Reading) -> Result<Maps> {
        let (count, rows, cols) = match *self.array.shape() {
            [rows, cols] => (1, rows, cols),
            [count, rows, cols] | [count, 1, rows, cols] | [count, rows, cols, 1] => (count, rows, cols),
            ref shape => {
                bail!("the array has shape {shape:?}, but maps are [count, n, m] or [n, m]"; "reshape it")
            }
        };
        let Some(box_size) = self.box_size.or(reading.box_size) else {
            bail!("the file does not say how large its maps are"; "pass --box-size, the longer side in Mpc/h");
        };
        let asked = reading.box_size.unwrap_or(box_size);
        ensure!((asked / box_size - 1.0).abs() < 1e-6 || asked == box_size, "the file's maps are {box_size} Mpc/h wide, but --box-size is {asked}"; "leave out --box-size, or correct it");
        let geometry = Geometry::new(rows, cols, box_size)?;
        let mean_density = reading.mean_density.unwrap_or(1.0) as f32;
        ensure!(
            mean_density.is_normal() && mean_density > 0.0,
            "--mean-density is {mean_density}, but it must be positive and fit in single precision"
        );
        let quantity =
            if field == Field::Convergence { Quantity::Convergence } else { Quantity::Overdensity };
        let origins = self.origins.filter(|origins| origins.len() == count);
        let (blocks, file) = (Blocks::new(self.array, geometry.pixels(), count), name.to_owned());
        let source = move |index: usize| {
            let read = || -> Result<Map> {
                let mut values = blocks.read(index)?;
                match field {
                    Field::Log => wide!(values.iter_mut().for_each(|value| *value = exp(*value) - 1.0)),
                    Field::Density => {
                        values.iter_mut().for_each(|value| *value = *value / mean_density - 1.0)
                    }
                    Field::Overdensity | Field::Convergence => {}
                }
                let map = Map::new(geometry, quantity, values)?;
                Ok(if let Some(origins) = &origins { map.with_origin(origins[index]) } else { map })
            };
            read().at(format_args!("{file}: map {index}"))
        };
        let maps = Maps { about: self.about, ..Maps::from_fn(name, geometry, quantity, count, source)? };
        self.groups.into_iter().try_fold(maps, Maps::grouped)
    }
}

/// Reads maps in the blocks that suit the file's layout, and keeps the latest two.
struct Blocks {
    array: Box<dyn ArrayFile>,
    pixels: usize,
    count: usize,
    maps_per_block: usize,
    latest: Mutex<Vec<(usize, Vec<f32>)>>,
}

impl Blocks {
    fn new(array: Box<dyn ArrayFile>, pixels: usize, count: usize) -> Self {
        let maps_per_block = array.stride().min((1 << 25) / pixels).clamp(1, count.max(1));
        Self { array, pixels, count, maps_per_block, latest: Mutex::default() }
    }

    fn read(&self, index: usize) -> Result<Vec<f32>> {
        if let &[rows, _] = self.array.shape() {
            return self.array.read(0..rows);
        }
        if self.maps_per_block == 1 {
            return self.array.read(index..index + 1);
        }
        let first = index - index % self.maps_per_block;
        let mut latest = self.latest.lock().expect("reading does not panic");
        let held = latest.iter().position(|block| block.0 == first);
        if held.is_none() {
            latest.truncate(1);
            latest.insert(0, (first, self.array.read(first..self.count.min(first + self.maps_per_block))?));
        }
        Ok(latest[held.unwrap_or(0)].1[(index - first) * self.pixels..][..self.pixels].to_vec())
    }
}
