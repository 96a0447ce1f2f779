//! File formats, and nothing else: each module stores its own types through these.

pub mod atomic;
pub mod fits;
pub mod gadget;
pub mod hdf5;
#[cfg(feature = "nn")]
pub mod hub;
pub mod json;
pub mod lent;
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
use std::sync::Arc;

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

/// The array called `asked`, or else the only one with two or more axes, in a file of any format.
/// An HDF5 file that psigan wrote comes with it, for its attributes.
pub(crate) fn open_array(
    path: &Path,
    asked: Option<&str>,
) -> Result<(Arc<dyn ArrayFile>, Option<hdf5::Hdf5>)> {
    if let Some(array) = lent::array(path) {
        return Ok((array, None));
    }
    let start = start_of(path)?;
    if start.starts_with(npy::MAGIC) {
        return Ok((Arc::new(npy::open(path)?), None));
    } else if start.starts_with(npz::MAGIC) {
        return Ok((npz::open(path, asked)?.into(), None));
    } else if start == fits::MAGIC {
        return Ok((fits::open(path, asked)?.into(), None));
    }
    crate::error::ensure!(start == hdf5::MAGIC || Format::of(path) == Ok(Format::Hdf5), "this is not a .npy, .npz, HDF5 or FITS file"; "unpack it if it is compressed, or save the array with numpy.save");
    let file = hdf5::Hdf5::open(path)?;
    let arrays = file.dataset_names()?.into_iter().filter_map(|name| {
        file.dataset(&name)
            .ok()
            .filter(|array| is_candidate(&name, array.shape().len(), asked))
            .map(|array| (name, array))
    });
    let (arrays, ours) = (arrays.collect::<Vec<_>>(), file.text("psigan_version").is_some());
    let asked = asked.filter(|_| !ours || arrays.len() > 1);
    Ok((Arc::new(choose(arrays, asked)?), ours.then_some(file)))
}

/// Whether an array is one to [`choose`] from: it has two or more axes, or it is asked for.
fn is_candidate(name: &str, axes: usize, asked: Option<&str>) -> bool {
    axes >= 2 || asked.is_some_and(|asked| asked.trim_start_matches('/') == name)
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
            bail!("the datasets with two or more axes are {names:?}"; "name one with --dataset, or coverage's truth with --truth-dataset; in a FITS file, its number will do")
        }
    }
}

fn check_version(found: u64, latest: u64) -> Result<()> {
    crate::error::ensure!(found <= latest, "the file has format version {found}, but this psigan reads up to {latest}"; "upgrade psigan");
    Ok(())
}
