//! One file's array of maps, and what the file says about it.

use super::write::FORMAT_VERSION;
use super::{About, Field};
use crate::error::ensure;
use crate::io::hdf5::{self, Hdf5};
use crate::io::{ArrayFile, Format, choose, fits, npy, npz};
use crate::{Cosmology, Result, Seed};
use clap::ValueEnum;
use std::path::Path;
use std::sync::Mutex;

pub(super) struct Stored {
    pub array: Box<dyn ArrayFile>,
    pub box_size: Option<f64>,
    pub arcmin: Option<bool>,
    pub field: Option<Field>,
    pub about: About,
    pub groups: Option<Vec<String>>,
    pub origins: Option<Vec<u64>>,
}

impl Stored {
    fn bare(array: Box<dyn ArrayFile>) -> Self {
        Self {
            array,
            box_size: None,
            arcmin: None,
            field: None,
            about: About::default(),
            groups: None,
            origins: None,
        }
    }

    /// The array called `dataset`, or else the only one that could hold maps.
    pub fn open(path: &Path, dataset: Option<&str>) -> Result<Self> {
        let start = crate::io::start_of(path)?;
        if start.starts_with(npy::MAGIC) {
            Ok(Self::bare(Box::new(npy::open(path)?)))
        } else if start.starts_with(npz::MAGIC) {
            npz::open(path, dataset).map(Self::bare)
        } else if start == fits::MAGIC {
            fits::open(path, dataset).map(Self::bare)
        } else {
            ensure!(start == hdf5::MAGIC || Format::of(path) == Ok(Format::Hdf5), "this is not a .npy, .npz, HDF5 or FITS file"; "unpack it if it is compressed, or save the maps with numpy.save");
            Self::from_hdf5(&Hdf5::open(path)?, dataset)
        }
    }

    fn from_hdf5(file: &Hdf5, dataset: Option<&str>) -> Result<Self> {
        let arrays = file.dataset_names()?.into_iter().filter_map(|name| {
            file.dataset(&name).ok().filter(|array| array.shape().len() >= 2).map(|array| (name, array))
        });
        let (arrays, ours) = (arrays.collect::<Vec<_>>(), file.text("psigan_version").is_some());
        let asked = dataset.filter(|_| !ours || arrays.len() > 1);
        let mut stored = Self::bare(Box::new(choose(arrays, asked)?));
        if !ours {
            // Another program's attributes may be in any unit.
            return Ok(stored);
        }
        stored.arcmin = Some(file.whole_number("arcmin") == Some(1));
        file.check_version(FORMAT_VERSION)?;
        stored.box_size = file.number("box_size");
        stored.field = file.text("field").and_then(|text| Field::from_str(&text, true).ok());
        stored.about = About {
            cosmology: Cosmology::load(file),
            redshift: file.number("redshift"),
            mixed: file.whole_number("mixed") == Some(1),
            depth: file.number("depth"),
            seed: file.whole_number("seed").map(Seed),
        };
        stored.groups = file.dataset("groups").ok().map(|labels| labels.texts()).transpose()?;
        stored.origins = file.dataset("origins").ok().map(|origins| origins.whole_numbers()).transpose()?;
        Ok(stored)
    }
}

/// Reads maps in the blocks that suit the file's layout, and keeps the latest two.
pub(super) struct Blocks {
    array: Box<dyn ArrayFile>,
    pixels: usize,
    count: usize,
    maps_per_block: usize,
    latest: Mutex<Vec<(usize, Vec<f32>)>>,
}

impl Blocks {
    pub fn new(array: Box<dyn ArrayFile>, pixels: usize, count: usize) -> Self {
        let maps_per_block = array.stride().min((1 << 25) / pixels).clamp(1, count.max(1));
        Self { array, pixels, count, maps_per_block, latest: Mutex::default() }
    }

    pub fn read(&self, index: usize) -> Result<Vec<f32>> {
        if self.count == 1 {
            return self.array.read(0..self.array.shape()[0]);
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
