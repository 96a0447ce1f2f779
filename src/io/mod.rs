//! File formats, and nothing else: each module stores its own types through these.

pub mod atomic;
pub mod fits;
pub mod gadget;
pub mod hdf5;
#[cfg(feature = "nn")]
pub mod hub;
pub mod json;
pub mod npy;
pub mod npz;
pub mod raw;
#[cfg(feature = "nn")]
pub mod safetensors;
pub mod text;

use crate::Result;
use crate::error::bail;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

/// The formats that arrays are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// NumPy's.
    Npy,
    /// HDF5.
    Hdf5,
}

impl Format {
    /// The format that a name's ending stands for.
    ///
    /// # Errors
    /// Unless that is .npy, .h5 or .hdf5.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|end| end.to_string_lossy().to_lowercase()).as_deref() {
            Some("npy") => Ok(Self::Npy),
            Some("h5" | "hdf5") => Ok(Self::Hdf5),
            _ => bail!("cannot tell which format to write"; "end the name in .npy or .h5"),
        }
    }
}

/// A file's first eight bytes, or as many as it has.
pub(crate) fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(8).read_to_end(&mut start)?;
    Ok(start)
}

/// An array in a file, read a piece at a time.
pub trait ArrayFile: Send + Sync {
    /// The length of each axis.
    fn shape(&self) -> &[usize];

    /// How many entries along the first axis cost hardly more to read than one does.
    fn stride(&self) -> usize;

    /// A range of the first axis, in row-major order, whatever the stored type and order.
    ///
    /// # Errors
    /// If the file cannot be read.
    fn read(&self, range: Range<usize>) -> Result<Vec<f32>>;
}

/// Of a file's named arrays, the one that is asked for, or else the only one.
pub(crate) fn choose<T>(mut arrays: Vec<(String, T)>, asked: Option<&str>) -> Result<T> {
    let asked = asked.map(|name| name.trim_start_matches('/'));
    let fits = |(name, _): &(String, T)| asked.is_none_or(|asked| asked == name);
    match arrays.iter().position(fits).filter(|_| arrays.iter().filter(|array| fits(array)).count() == 1) {
        Some(at) => Ok(arrays.swap_remove(at).1),
        None if arrays.is_empty() => bail!("the file has no array with two or more axes"),
        None => {
            let names: Vec<&String> = arrays.iter().map(|(name, _)| name).take(20).collect();
            bail!("the datasets that could hold maps are {names:?}"; "name one with --dataset; in a FITS file, its number will do")
        }
    }
}

fn check_version(found: u64, latest: u64) -> Result<()> {
    crate::error::ensure!(found <= latest, "the file has format version {found}, but this psigan reads up to {latest}"; "upgrade psigan");
    Ok(())
}
