//! NumPy's .npz archives.

use super::{ArrayFile, choose, is_candidate, npy};
use crate::{Error, Result};
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;
use zip::{CompressionMethod, ZipArchive};

/// How every archive with a member starts.
pub const MAGIC: &[u8] = b"PK\x03\x04";

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the archive is truncated or damaged ({error})")).help("copy or save the file again")
}

/// The array called `asked`, or else the only one with two or more axes. A compressed one is
/// unpacked into a temporary file.
///
/// # Errors
/// If the archive is damaged, or there is no such array.
pub fn open(path: &Path, asked: Option<&str>) -> Result<Box<dyn ArrayFile>> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged)?;
        let name = member.name().map_err(damaged)?.into_owned();
        if let Some(name) = name.strip_suffix(".npy")
            && is_candidate(name, npy::header(&mut member)?.shape().len(), asked)
        {
            arrays.push((name.to_owned(), index));
        }
    }
    let mut member = archive.by_index(choose(arrays, asked)?).map_err(damaged)?;
    let (mut file, start) = match member.data_start() {
        Some(start) if member.compression() == CompressionMethod::Stored => (File::open(path)?, start),
        _ => {
            let mut unpacked = tempfile::tempfile()?;
            std::io::copy(&mut member, &mut unpacked).map_err(|error| {
                Error::new(format!("the array cannot be unpacked ({error})"))
                    .help("copy the file again, or set TMPDIR to a folder with room")
            })?;
            (unpacked, 0)
        }
    };
    file.seek(SeekFrom::Start(start))?;
    Ok(Box::new(npy::open_within(file, start.saturating_add(member.size()))?))
}
