//! Finding a snapshot's files.

use crate::Result;
use crate::error::{bail, ensure};
use std::path::{Path, PathBuf};

/// One file of the snapshot that a user has named.
pub(crate) fn any_part(name: &Path) -> Result<PathBuf> {
    const ENDINGS: [&str; 6] = ["", ".0", ".hdf5", ".0.hdf5", ".h5", ".0.h5"];
    let with = |ending: &str| PathBuf::from_iter([[name.as_os_str(), ending.as_ref()].join("".as_ref())]);
    if let Some(path) = ENDINGS.map(with).into_iter().find(|path| path.is_file()) {
        return Ok(path);
    }
    ensure!(name.is_dir(), "there is no such file, nor one with any of the endings {:?}", &ENDINGS[1..]; "check the name, and that the snapshot's part 0 is there");
    let files = std::fs::read_dir(name)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let is_first = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The 5 of snapshot_z0.5.hdf5 is no part number.
        path.is_file()
            && (name.starts_with("snapshot_z")
                || split(path).map_or(name.starts_with("snap"), |(_, part, _)| part == 0))
    };
    let mut firsts: Vec<PathBuf> = files.into_iter().filter(is_first).collect();
    ensure!(firsts.len() == 1, "this folder has {} snapshots", firsts.len(); "name the snapshot itself");
    Ok(firsts.remove(0))
}

/// `base.3.hdf5` as ("base", 3, ".hdf5").
fn split(path: &Path) -> Option<(&str, usize, &str)> {
    let name = path.file_name()?.to_str()?;
    let stem = name.strip_suffix(".hdf5").or(name.strip_suffix(".h5")).unwrap_or(name);
    let (base, part) = stem.rsplit_once('.')?;
    Some((base, part.parse().ok()?, &name[stem.len()..]))
}

/// What a snapshot shares with the others of its simulation. Gadget names them `snap…`, in the
/// simulation's folder or in a `snapdir…` of it. A file with another name stands for itself.
pub(super) fn simulation(part: &Path) -> String {
    let path = part.canonicalize().unwrap_or(part.to_owned());
    let starts = |path: &Path, start: &str| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start))
    };
    let numbered = ["snap_", "snapshot_"].iter().any(|start| starts(&path, start));
    let folder = path.ancestors().skip(1).find(|folder| !starts(folder, "snapdir"));
    folder.filter(|_| numbered).unwrap_or(&path).display().to_string()
}

/// All `count` files of the snapshot that `part` is from.
pub(super) fn all_parts(part: &Path, count: usize) -> Result<Vec<PathBuf>> {
    if count <= 1 {
        return Ok(vec![part.to_owned()]);
    }
    let Some((base, _, ending)) = split(part) else {
        bail!("the header says that there are {count} files, but this name has no part number"; "name them base.0, base.1 and so on");
    };
    let path = |index: usize| {
        let path = part.with_file_name(format!("{base}.{index}{ending}"));
        ensure!(path.is_file(), "the snapshot has {count} files, but {} is missing", path.display(); "copy that file too");
        Ok(path)
    };
    (0..count).map(path).collect()
}
