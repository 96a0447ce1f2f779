//! Writing a stack as .npy or HDF5.

use super::Maps;
use crate::Result;
use crate::error::At;
use crate::field::Quantity;
use crate::io::atomic::Draft;
use crate::io::hdf5::Hdf5;
use crate::io::{Format, npy};
use std::fs::File;
use std::path::Path;

/// The version of the HDF5 layout.
pub(super) const FORMAT_VERSION: u64 = 1;

impl Maps {
    /// Writes float32 `[count, n, m]`, a few maps at a time. A name ending in `.h5` or `.hdf5`
    /// also keeps the geometry, [`Self::about`], the groups and the pairing; `.npy` does not.
    ///
    /// # Errors
    /// For any other ending, or if a map cannot be made or written. No partial file is left.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), |_| Ok(()))
    }

    /// As [`Self::write`], and `more` adds to an HDF5 file.
    pub(crate) fn write_with(&self, path: &Path, more: impl FnOnce(&Hdf5) -> Result<()>) -> Result<()> {
        let (name, format) = (path.display().to_string(), Format::of(path).at(path.display())?);
        let draft = Draft::new(path)?;
        draft.flushing(|| match format {
            Format::Npy => self.write_npy(draft.path(), &name),
            Format::Hdf5 => self.write_hdf5(draft.path(), &name, more),
        })?;
        draft.commit()
    }

    fn shape(&self) -> [usize; 3] {
        let [rows, cols] = self.geometry.shape();
        [self.count, rows, cols]
    }

    fn write_npy(&self, path: &Path, name: &str) -> Result<()> {
        let mut file = File::create(path).at(name)?;
        npy::write_header(&mut file, &self.shape()).at(name)?;
        self.stream("writing", Ok, |map| npy::write_values(&mut file, map.values()).at(name))
    }

    fn write_hdf5(&self, path: &Path, name: &str, more: impl FnOnce(&Hdf5) -> Result<()>) -> Result<()> {
        let file = Hdf5::create(path).at(name)?;
        let dataset = file.create_dataset::<f32>("maps", &self.shape()).at(name)?;
        let mut origins = Vec::new();
        self.stream(
            "writing",
            |map| Ok((map.origin(), map)),
            |(origin, map)| {
                origins.push(origin);
                dataset.write(origins.len() - 1, map.values()).at(name)
            },
        )?;
        self.describe(&file, &origins).and_then(|()| more(&file)).and_then(|()| file.close()).at(name)
    }

    fn describe(&self, file: &Hdf5, origins: &[u64]) -> Result<()> {
        file.write("origins", &[self.count], origins)?;
        self.groups.iter().try_for_each(|labels| file.write_texts("groups", labels))?;
        file.set_versions(FORMAT_VERSION)?;
        file.set_text(
            "field",
            if self.quantity == Quantity::Overdensity { "overdensity" } else { "convergence" },
        )?;
        for (name, _) in [
            ("arcmin", self.geometry.is_angular()),
            ("mixed", self.about.mixed),
            ("observed", self.about.observed),
        ]
        .iter()
        .filter(|flag| flag.1)
        {
            file.set_number(name, 1_u8)?;
        }
        let about = &self.about;
        about.cosmology.iter().try_for_each(|cosmology| cosmology.store(file))?;
        for (name, value) in [
            ("box_size", Some(self.geometry.box_size())),
            ("redshift", about.redshift),
            ("depth", about.depth),
            ("cell", about.cell),
        ] {
            value.iter().try_for_each(|&value| file.set_number(name, value))?;
        }
        about.seed.iter().try_for_each(|seed| file.set_number("seed", seed.0))
    }
}
