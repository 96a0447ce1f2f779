//! HDF5 files. Only this module names the HDF5 library.

use super::ArrayFile;
use super::atomic::Draft;
use crate::error::At;
use crate::{Error, Result};
use rust_hdf5::{DatatypeMessage, H5Attribute, H5Dataset, H5File, H5Group, H5Type};
use std::ops::Range;
use std::path::Path;

/// How an HDF5 file without a user block starts.
pub const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";

/// An HDF5 file. Attributes and datasets are named by their path, as in `Header/BoxSize`.
pub struct Hdf5(H5File);

impl Hdf5 {
    /// Opens a file for reading.
    ///
    /// # Errors
    /// If it is not a whole HDF5 file.
    pub fn open(path: &Path) -> Result<Self> {
        H5File::options().best_effort_locking().open(path).map(Self).map_err(damaged)
    }

    /// Starts a new file, which is unreadable until [`Self::close`].
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self(H5File::options().no_locking().track_times(false).create(path)?))
    }

    /// # Errors
    /// If the rest of the file cannot be written.
    pub fn close(self) -> Result<()> {
        Ok(self.0.close_no_sync()?)
    }

    /// Writes a file through `fill`. It appears whole or not at all.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write_whole(path: &Path, fill: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let draft = Draft::new(path)?;
        Self::create(draft.path())
            .and_then(|file| fill(&file).and_then(|()| file.close()))
            .at(path.display())?;
        draft.commit()
    }

    /// Marks the file as psigan's, in this version of its layout.
    ///
    /// # Errors
    /// If writing fails.
    pub fn set_versions(&self, format: u64) -> Result<()> {
        self.set_number("format_version", format)?;
        self.set_text("psigan_version", env!("CARGO_PKG_VERSION"))
    }

    /// # Errors
    /// If the layout's version is after `latest`.
    pub fn check_version(&self, latest: u64) -> Result<()> {
        super::check_version(self.whole_number("format_version").unwrap_or(0), latest)
    }

    /// The paths of all datasets.
    ///
    /// # Errors
    /// If the file is damaged.
    pub fn dataset_names(&self) -> Result<Vec<String>> {
        self.0.dataset_names().map_err(damaged)
    }

    /// # Errors
    /// If there is no such dataset.
    pub fn dataset(&self, name: &str) -> Result<Dataset> {
        Dataset::new(self.0.dataset(name)?)
    }

    fn attribute(&self, path: &str) -> Option<H5Attribute> {
        match path.rsplit_once('/') {
            Some((group, name)) => self.0.root_group().group(group).ok()?.attr(name).ok(),
            None => self.0.attr(path).ok(),
        }
    }

    /// A numeric attribute of any type, if there is one.
    pub fn numbers(&self, path: &str) -> Option<Vec<f64>> {
        let attribute = self.attribute(path)?;
        let whole = || {
            attribute
                .read_numeric_as::<i128>()
                .map(|values| values.iter().map(|&value| value as f64).collect())
        };
        attribute.read_numeric_as().or_else(|_| whole()).ok()
    }

    /// The first value of a numeric attribute.
    pub fn number(&self, path: &str) -> Option<f64> {
        self.numbers(path)?.first().copied()
    }

    /// An attribute that is a whole number, exactly.
    pub fn whole_number(&self, path: &str) -> Option<u64> {
        self.attribute(path)?.read_numeric_as().ok()?.first().copied()
    }

    /// A text attribute, if there is one.
    pub fn text(&self, path: &str) -> Option<String> {
        self.attribute(path)?.read_string().ok()
    }

    /// The group that holds `path`, made if need be, and the name within it.
    fn parent<'a>(&self, path: &'a str) -> Result<(H5Group, &'a str)> {
        let root = self.0.root_group();
        Ok(match path.rsplit_once('/') {
            Some((group, name)) => (root.group(group).or_else(|_| root.create_group(group))?, name),
            None => (root, path),
        })
    }

    /// # Errors
    /// If writing fails.
    pub fn set_number<T: H5Type>(&self, path: &str, value: T) -> Result<()> {
        let (group, name) = self.parent(path)?;
        Ok(group.set_attr_numeric(name, &value)?)
    }

    /// # Errors
    /// If writing fails.
    pub fn set_numbers<T: H5Type>(&self, path: &str, values: &[T]) -> Result<()> {
        let (group, name) = self.parent(path)?;
        Ok(group.set_attr_array_numeric(name, values)?)
    }

    /// # Errors
    /// If writing fails.
    pub fn set_text(&self, path: &str, value: &str) -> Result<()> {
        let (group, name) = self.parent(path)?;
        Ok(group.set_attr_string(name, value)?)
    }

    /// A contiguous dataset, to be filled by [`Dataset::write`].
    ///
    /// # Errors
    /// If writing fails.
    pub fn create_dataset<T: H5Type>(&self, path: &str, shape: &[usize]) -> Result<Dataset> {
        let (group, name) = self.parent(path)?;
        Dataset::new(
            group
                .new_dataset::<T>()
                .shape(shape.iter().map(|&side| side as u64).collect::<Vec<_>>())
                .create(name)?,
        )
    }

    /// A whole dataset at once.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write<T: H5Type>(&self, path: &str, shape: &[usize], values: &[T]) -> Result<()> {
        self.create_dataset::<T>(path, shape)?.write(0, values)
    }

    /// A list of strings.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write_texts(&self, path: &str, texts: &[String]) -> Result<()> {
        let (group, name) = self.parent(path)?;
        group.write_vlen_strings(name, &texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(())
    }
}

fn damaged(error: rust_hdf5::Hdf5Error) -> Error {
    Error::new(format!("the HDF5 file is truncated, damaged or still being written ({error})"))
        .help("copy or save the file again, and close it")
}

/// One array in an HDF5 file.
pub struct Dataset {
    dataset: H5Dataset,
    shape: Vec<usize>,
}

impl Dataset {
    fn new(dataset: H5Dataset) -> Result<Self> {
        Ok(Self { shape: dataset.shape()?.iter().map(|&side| side as usize).collect(), dataset })
    }

    /// The start and the extent of a range of the first axis.
    fn slab(&self, range: Range<usize>) -> (Vec<u64>, Vec<u64>) {
        [(range.start as u64, range.len() as u64)]
            .into_iter()
            .chain(self.shape.iter().skip(1).map(|&side| (0, side as u64)))
            .unzip()
    }

    /// Writes whole entries of the first axis, from entry `first` on.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write<T: H5Type>(&self, first: usize, values: &[T]) -> Result<()> {
        let (start, extent) =
            self.slab(first..first + values.len() / self.shape[1..].iter().product::<usize>());
        Ok(self.dataset.write_slice(&start, &extent, values)?)
    }

    /// A range of the first axis of floats, in double precision.
    ///
    /// # Errors
    /// If the values are not floats or cannot be read.
    pub fn read_doubles(&self, range: Range<usize>) -> Result<Vec<f64>> {
        let (start, extent) = self.slab(range);
        self.dataset.read_numeric_slice_as(&start, &extent).map_err(damaged)
    }

    /// All values, as whole numbers.
    ///
    /// # Errors
    /// If they are not, or cannot be read.
    pub fn whole_numbers(&self) -> Result<Vec<u64>> {
        Ok(self.dataset.read_numeric_as()?)
    }

    /// All values, as strings.
    ///
    /// # Errors
    /// If they are not, or cannot be read.
    pub fn texts(&self) -> Result<Vec<String>> {
        Ok(self.dataset.read_strings()?)
    }
}

impl ArrayFile for Dataset {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn stride(&self) -> usize {
        self.dataset
            .chunk_dims()
            .and_then(|chunk| chunk.first().copied())
            .map_or(1, |entries| entries as usize)
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let (start, extent) = self.slab(range.clone());
        match self.dataset.datatype()? {
            DatatypeMessage::FloatingPoint { size: ..=4, .. } => {
                self.dataset.read_numeric_slice_as(&start, &extent).map_err(damaged)
            }
            DatatypeMessage::FloatingPoint { .. } => {
                Ok(self.read_doubles(range)?.iter().map(|&value| value as f32).collect())
            }
            _ => Ok(self
                .dataset
                .read_numeric_slice_as::<i64>(&start, &extent)?
                .iter()
                .map(|&value| value as f32)
                .collect()),
        }
    }
}
