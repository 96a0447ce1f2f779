//! One stack from many files.

use super::{About, Maps};
use crate::Result;
use crate::error::{At, ensure};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const MAP_ENDINGS: [&str; 8] = ["npy", "npz", "h5", "hdf5", "hdf", "fits", "fit", "fts"];
const LIST_ENDINGS: [&str; 3] = ["txt", "lst", "list"];

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|end| endings.iter().any(|ending| end.eq_ignore_ascii_case(ending)))
}

/// A name with its numbers padded, so that map_9 sorts before map_10.
fn natural(path: &Path) -> Vec<u8> {
    let runs = path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let padding = |run: &[u8]| if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', padding(run)).chain(run.iter().copied())).collect()
}

/// Refuses files named `maps.I-of-N.npy`, in order, unless they are each part of one whole.
fn check_shards(files: &[PathBuf]) -> Result<()> {
    let shard = |path: &PathBuf| -> Option<(String, usize, usize)> {
        let (stem, place) = path.file_stem()?.to_str()?.rsplit_once('.')?;
        let (index, of) = place.split_once("-of-")?;
        Some((stem.into(), index.parse().ok()?, of.parse().ok()?))
    };
    for parts in Vec::from_iter(files.iter().filter_map(shard)).chunk_by(|a, b| a.0 == b.0) {
        let (stem, _, of) = &parts[0];
        let whole = parts.len() == *of
            && parts.iter().zip(parts[0].1..).all(|(part, index)| (part.1, part.2) == (index, *of));
        ensure!(whole, "the {} shards of {stem} are not each of {of} parts once", parts.len(); "make the missing ones and remove any left over, or name the files that you want");
    }
    Ok(())
}

/// The files that some paths stand for. A folder stands for its files of maps, in order of their
/// names and numbers. A .txt, .lst or .list file stands for the paths on its lines, which are
/// relative to its folder.
///
/// # Errors
/// If a folder or a list cannot be read, or stands for no file.
pub fn files(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let expand = |path: &Path| {
        let mut found = Vec::new();
        if path.is_dir() {
            for entry in std::fs::read_dir(path)? {
                let entry = entry?;
                if ends_in(&entry.path(), &MAP_ENDINGS)
                    && !entry.file_name().as_encoded_bytes().starts_with(b".")
                {
                    found.push(entry.path());
                }
            }
            found.sort_by_cached_key(|path| (natural(path), path.clone()));
            check_shards(&found)?;
        } else if ends_in(path, &LIST_ENDINGS) {
            let text = crate::io::text::read(path)?;
            for line in text
                .split(['\n', '\r'])
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                found.push(path.with_file_name("").join(line));
                ensure!(found[found.len() - 1].is_file(), "there is no file {:?}", line.chars().take(200).collect::<String>(); "a text file lists files of maps, one a line, relative to its own folder");
            }
        } else {
            found.push(path.to_owned());
        }
        ensure!(!found.is_empty(), "there are no .npy, .npz, HDF5 or FITS files here");
        Ok(found)
    };
    ensure!(!paths.is_empty(), "no file of maps is given");
    Ok(paths
        .iter()
        .map(|path| expand(path.as_ref()).at(path.as_ref().display()))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// The maps of all the files, given the first one's. Only a few files are open at a time.
pub(super) fn join(
    first: Maps,
    files: Vec<PathBuf>,
    open: impl Fn(&Path) -> Result<Maps> + Send + Sync + 'static,
) -> Result<Maps> {
    if files.len() == 1 {
        return Ok(first);
    }
    let (mut ends, mut groups, mut about) = (vec![first.count], first.groups.clone(), first.about.clone());
    for path in &files[1..] {
        let maps = open(path)?;
        ensure!(
            maps.geometry.matches(&first.geometry) && maps.quantity == first.quantity,
            "{}: its maps are {:?} on {}, but those of {} are {:?} on {}", maps.name, maps.quantity, maps.geometry, first.name, first.quantity, first.geometry;
            "name only files of one kind"
        );
        ends.push(ends[ends.len() - 1] + maps.count);
        groups = groups.zip(maps.groups).map(|(mut all, more)| {
            all.extend(more);
            all
        });
        let differs = about.cosmology.zip(maps.about.cosmology).is_some_and(|(a, b)| a != b)
            || about.redshift.zip(maps.about.redshift).is_some_and(|(a, b)| a != b);
        about = About {
            observed: about.observed || maps.about.observed,
            mixed: about.mixed || maps.about.mixed || differs,
            cosmology: about.cosmology.filter(|_| about.cosmology == maps.about.cosmology),
            redshift: about.redshift.filter(|_| about.redshift == maps.about.redshift),
            cell: about.cell.filter(|_| about.cell == maps.about.cell),
            depth: about.depth.filter(|_| about.depth == maps.about.depth),
            seed: None,
        };
    }
    Ok(Maps { groups, about, ..first.chained(ends, move |file| open(&files[file]))? })
}

impl Maps {
    /// The maps of `part(0)`, `part(1)` and so on, which are stacks like this one and end at these indices.
    /// Only a few are held at a time.
    pub(crate) fn chained(
        &self,
        ends: Vec<usize>,
        part: impl Fn(usize) -> Result<Self> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (count, latest) = (ends[ends.len() - 1], Mutex::new(Vec::<(usize, Self)>::new()));
        let source = move |index: usize| {
            let number = ends.partition_point(|&end| end <= index);
            let lock = || latest.lock().expect("nothing panics under this lock");
            let held = lock().iter().find(|held| held.0 == number).map(|held| held.1.clone());
            let hold = |maps: &Self| {
                let mut latest = lock();
                latest.truncate(rayon::current_num_threads());
                latest.insert(0, (number, maps.clone()));
            };
            let maps = held.map_or_else(|| part(number).inspect(hold), Ok)?;
            maps.get(index - number.checked_sub(1).map_or(0, |before| ends[before]))
        };
        let Self { count, source, .. } = Self::from_fn("", self.geometry, self.quantity, count, source)?;
        Ok(Self { count, source, groups: None, ..self.clone() })
    }
}
