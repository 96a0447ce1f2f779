//! One file's array of maps, and what the file says about it.

use super::write::FORMAT_VERSION;
use super::{About, Field};
use crate::io::ArrayFile;
use crate::{Cosmology, Result, Seed};
use clap::ValueEnum;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub(super) struct Stored {
    pub array: Arc<dyn ArrayFile>,
    pub box_size: Option<f64>,
    pub arcmin: Option<bool>,
    pub field: Option<Field>,
    pub about: About,
    pub groups: Option<Vec<String>>,
    pub origins: Option<Vec<u64>>,
}

impl Stored {
    fn bare(array: Arc<dyn ArrayFile>) -> Self {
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
        let (array, ours) = crate::io::open_array(path, dataset)?;
        let mut stored = Self::bare(array);
        // Another program's attributes may be in any unit.
        let Some(file) = &ours else { return Ok(stored) };
        stored.arcmin = Some(file.whole_number("arcmin") == Some(1));
        file.check_version(FORMAT_VERSION)?;
        stored.box_size = file.number("box_size");
        stored.field = file.text("field").and_then(|text| Field::from_str(&text, true).ok());
        stored.about = About {
            cosmology: Cosmology::load(file),
            redshift: file.number("redshift"),
            mixed: file.whole_number("mixed") == Some(1),
            observed: file.whole_number("observed") == Some(1),
            depth: file.number("depth"),
            cell: file.number("cell"),
            seed: file.whole_number("seed").map(Seed),
        };
        stored.groups = file.dataset("groups").ok().map(|labels| labels.texts()).transpose()?;
        stored.origins = file.dataset("origins").ok().map(|origins| origins.whole_numbers()).transpose()?;
        Ok(stored)
    }
}

/// Reads maps in the blocks that suit the file's layout, and keeps the latest two.
pub(super) struct Blocks {
    array: Arc<dyn ArrayFile>,
    pixels: usize,
    count: usize,
    maps_per_block: usize,
    latest: Mutex<Vec<(usize, Vec<f32>)>>,
}

impl Blocks {
    pub fn new(array: Arc<dyn ArrayFile>, pixels: usize, count: usize) -> Self {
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
