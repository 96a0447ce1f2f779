//! Making a long stack a map at a time, in a file that an interrupted run can add to.

use super::{Field, Maps, Reading};
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::field::Map;
use crate::field::math::dot;
use crate::io::{atomic, npy};
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

/// How often what has been made is flushed to the disk and counted.
const EVERY: Duration = Duration::from_secs(2);

impl Maps {
    /// The mean square by which these values miss the first map's, relative to that map's own.
    fn miss_of_first(&self, values: &[f32]) -> Result<f64> {
        let first = self.get(0)?;
        let miss: Vec<f32> = first.values().iter().zip(values).map(|(own, given)| own - given).collect();
        Ok(dot([&miss, &miss]) / dot([first.values(); 2]).max(f64::MIN_POSITIVE))
    }

    /// The values in a file that holds a stack of this shape.
    fn reopened(&self, path: &Path) -> Result<Self> {
        let (box_size, field) = (Some(self.geometry.box_size()), Some(Field::Convergence));
        let stored = Self::read_with(path, &Reading { box_size, field, ..Reading::default() })?;
        ensure!(
            (stored.count, stored.geometry.shape()) == (self.count, self.geometry.shape()),
            "{}: it has another shape",
            path.display()
        );
        let (geometry, quantity) = (self.geometry, self.quantity);
        let source = move |index: usize| Map::new(geometry, quantity, stored.get(index)?.values().into());
        Ok(Self { source: std::sync::Arc::new(source), serial: false, ..self.clone() })
    }

    /// Whether a file has this stack's shape and its first map.
    pub(crate) fn is_in(&self, path: &Path) -> bool {
        self.reopened(path)
            .and_then(|stored| self.miss_of_first(stored.get(0)?.values()))
            .is_ok_and(|miss| miss == 0.0)
    }

    /// Fills a .npy with the maps that it does not have yet, and gives the stack as it is read from there.
    /// A file beside it counts those that are safely on the disk.
    pub(crate) fn spool(&self, path: &Path) -> Result<Self> {
        let (name, tally, [rows, cols]) =
            (path.display(), path.with_extension("count"), self.geometry.shape());
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path).at(&name)?;
        // Some clusters' file systems have no locks, which is not a reason to stop.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("{name}: another process is writing this"; "wait for it, or give each a --shard");
        }
        npy::write_header(&mut file, &[self.count, rows, cols]).at(&name)?;
        let (start, each) = (file.stream_position().at(&name)?, 4 * (rows * cols) as u64);
        let counted = std::fs::read_to_string(&tally).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        let mut done =
            self.count.min(counted).min(((file.metadata().at(&name)?.len() - start) / each) as usize);
        if done > 0 {
            let mut first = vec![0.0; rows * cols];
            file.read_exact(bytemuck::cast_slice_mut(&mut first)).at(&name)?;
            let miss = self.miss_of_first(&first)?;
            ensure!(miss <= 2.5e-5, "{name}: this unfinished work is from another model, noise or mask"; "repeat its command to finish it, or delete its folder");
            // Another CPU's rounding cannot be told from a slightly changed option, and two settings must not mix.
            if miss > 0.0 {
                done = 0;
                atomic::write(&tally, "0")?;
            }
        }
        file.seek(SeekFrom::Start(start + done as u64 * each)).at(&name)?;
        let mut counted = Instant::now();
        if done < self.count {
            self.select(done..self.count)?.stream("generating", Ok, |map| {
                npy::write_values(&mut file, map.values()).at(&name)?;
                done += 1;
                if done == self.count || counted.elapsed() >= EVERY {
                    file.sync_data().at(&name)?;
                    atomic::write(&tally, done.to_string())?;
                    counted = Instant::now();
                }
                Ok(())
            })?;
        }
        self.reopened(path)
    }
}
