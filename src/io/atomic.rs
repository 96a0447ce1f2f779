//! Output files that appear whole or not at all.

use crate::Result;
use crate::error::{At, ensure};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use tempfile::{Builder, TempPath};

/// A hidden file beside its destination. It is deleted unless it is committed.
pub struct Draft {
    draft: TempPath,
    destination: PathBuf,
}

impl Draft {
    /// Makes the destination's folder and an empty draft in it.
    ///
    /// # Errors
    /// If that folder cannot be written, or the destination is not a plain file.
    pub fn new(destination: &Path) -> Result<Self> {
        let create = || {
            ensure!(
                destination.is_file() || !destination.exists(),
                "this is a folder or a device, but a file name is needed"
            );
            let folder = destination.parent().unwrap_or(Path::new(""));
            fs::create_dir_all(folder)?;
            // Made with `create_new`, since a temporary file would be private to its owner.
            Ok(Builder::new()
                .prefix(".psigan-")
                .make_in(folder, |path| File::create_new(path))?
                .into_temp_path())
        };
        Ok(Self { draft: create().at(destination.display())?, destination: destination.to_owned() })
    }

    /// Where to write.
    pub fn path(&self) -> &Path {
        &self.draft
    }

    /// Does `work`, and meanwhile flushes what it has written, so that little is left to wait for at the end.
    ///
    /// # Errors
    /// Those of `work`, or if flushing fails.
    pub fn flushing(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let file = File::options().write(true).open(&self.draft).at(self.destination.display())?;
        std::thread::scope(|scope| {
            let (working, ended) = mpsc::channel::<()>();
            let flusher = scope.spawn(move || -> std::io::Result<()> {
                while ended.recv_timeout(Duration::from_millis(50)) == Err(mpsc::RecvTimeoutError::Timeout) {
                    file.sync_data()?;
                }
                Ok(())
            });
            let done = work();
            drop(working);
            done.and(flusher.join().expect("flushing does not panic").at(self.destination.display()))
        })
    }

    /// Puts the draft in the destination's place.
    ///
    /// # Errors
    /// If it cannot be flushed or renamed.
    pub fn commit(self) -> Result<()> {
        let synced = File::options().write(true).open(&self.draft).and_then(|file| file.sync_all());
        synced.and_then(|()| Ok(self.draft.persist(&self.destination)?)).at(self.destination.display())
    }
}

/// Writes a file through `fill`.
///
/// # Errors
/// If writing fails. The destination is then as it was.
pub fn write_with(destination: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
    let draft = Draft::new(destination)?;
    let write = || -> Result<()> {
        let mut file = BufWriter::new(File::create(draft.path())?);
        fill(&mut file)?;
        Ok(file.flush()?)
    };
    write().at(destination.display())?;
    draft.commit()
}

/// Writes bytes to a file.
///
/// # Errors
/// As [`write_with`].
pub fn write(destination: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(destination, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Writes a CSV file with a row for each tuple.
///
/// # Errors
/// As [`write_with`].
pub fn write_csv(
    destination: &Path,
    header: &[&str],
    rows: impl IntoIterator<Item = impl serde::Serialize>,
) -> Result<()> {
    write_with(destination, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(header)?;
        rows.into_iter().try_for_each(|row| table.serialize(row))?;
        Ok(table.flush()?)
    })
}

pub(crate) const SETTINGS: &str = "settings.txt";

/// Marks a folder as the output of the work that `description` identifies, in its `settings.txt`,
/// so that files found there later can be trusted to be that work's.
///
/// # Errors
/// If other work has marked it, or it cannot be written.
pub fn claim(folder: &Path, description: &str) -> Result<()> {
    let path = folder.join(SETTINGS);
    if !path.exists() {
        return write(&path, description);
    }
    let found = fs::read_to_string(&path).at(path.display())?;
    ensure!(found == description, "{}: this folder holds other work:\n  {found}\nbut this is:\n  {description}", folder.display(); "repeat the same options and --seed to go on with it, or choose another folder");
    Ok(())
}

/// A CSV cell that a spreadsheet will not take for a formula.
pub fn as_text(cell: &str) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell.into() }
}
