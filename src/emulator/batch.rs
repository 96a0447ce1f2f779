//! Maps for many cosmologies, each stored with its own.

use super::{Emulator, Row};
use crate::dataset::Share;
use crate::error::{At, bail, ensure};
use crate::io::{Format, atomic};
use crate::nn::Labels;
use crate::{Maps, Result, Seed};
use rand::RngExt;
use std::fs;
use std::path::{Path, PathBuf};

/// The most faulty rows that a message lists.
const LISTED: usize = 100;

/// What a map of a [`Batch`] is of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    /// Its row, counted from 0.
    pub row: usize,
    /// That row's redshift and cosmology.
    pub labels: Labels,
    /// The seed with which [`Emulator::generate_sized`] gives that row's maps.
    pub seed: Seed,
}

/// Maps that are made as they are read or written, row after row.
#[derive(Clone)]
pub struct Batch {
    /// The maps.
    pub maps: Maps,
    /// What each is of.
    pub origins: Vec<Origin>,
}

impl Emulator {
    /// Each row's maps, of `side`² pixels. They depend only on the seed, the row and its place. Rows are
    /// independent, unless `same_phases` gives map `i` of every row the same noise. Each row's maps
    /// go through `observe`, with its seed; `|maps, _| Ok(maps)` leaves them as they are.
    ///
    /// # Errors
    /// If any row is outside the model's range, with a list of those; or as [`Self::generate_sized`].
    pub fn generate_each(
        &self,
        rows: &[Row],
        side: usize,
        seed: Seed,
        same_phases: bool,
        observe: impl Fn(Maps, Seed) -> Result<Maps> + Send + Sync + 'static,
    ) -> Result<Batch> {
        let fault = |row: &Row| {
            self.check_labels(&row.labels)
                .and_then(|()| row.labels.check())
                .at(format_args!("line {}", row.line))
                .err()
        };
        let faults: Vec<String> = rows.iter().filter_map(fault).map(|error| error.message().into()).collect();
        if !faults.is_empty() {
            let more = if faults.len() > LISTED { "\n  and so on" } else { "" };
            bail!("{} of the {} rows are out of range:\n  {}{more}", faults.len(), rows.len(), faults[..faults.len().min(LISTED)].join("\n  "); "correct or remove them");
        }
        let total = rows.iter().fold(0_usize, |total, row| total.saturating_add(row.count));
        ensure!(
            (1..=Maps::MAX_COUNT).contains(&total),
            "the rows ask for {total} maps, but a stack holds 1 to {}",
            Maps::MAX_COUNT
        );
        let (mut origins, mut ends, mut parts) = (Vec::with_capacity(total), Vec::new(), Vec::new());
        for (row, &Row { labels, count, .. }) in rows.iter().enumerate().filter(|(_, row)| row.count > 0) {
            let seed = if same_phases { seed } else { Seed(seed.stream("row", row).random::<u64>() >> 11) };
            origins.resize(origins.len() + count, Origin { row, labels, seed });
            ends.push(origins.len());
            parts.push((labels, count, seed));
        }
        let (emulator, labels) = (self.clone(), Vec::from_iter(parts.iter().map(|part| part.0)));
        let part = move |number: usize| {
            let (Labels { cosmology, redshift }, count, seed) = parts[number];
            observe(emulator.generate_sized(&cosmology, redshift, side, count, seed)?, seed)
        };
        let mut maps = super::labelled(part(0)?.chained(ends, part)?, &labels);
        maps.about.seed = Some(seed);
        if same_phases {
            maps = maps
                .grouped(rows.iter().flat_map(|row| 0..row.count).map(|index| index.to_string()).collect())?;
        }
        Ok(Batch { maps, origins })
    }
}

impl Batch {
    /// One of several equal runs of the maps. In order, they make up the whole.
    ///
    /// # Errors
    /// If there is no such share, or there are more shares than maps.
    pub fn share(&self, share: Share) -> Result<Self> {
        let count = self.origins.len();
        share.check()?;
        ensure!(share.of <= count, "{count} maps do not fill {} shards", share.of);
        let range = share.index * count / share.of..(share.index + 1) * count / share.of;
        Ok(Self { maps: self.maps.select(range.clone())?, origins: self.origins[range].into() })
    }

    /// Where [`Self::write`] puts the table of each map's row, labels and seed.
    pub fn table_of(path: &Path) -> PathBuf {
        path.with_added_extension("labels.csv")
    }

    /// Whether [`Self::write`] has left a table beside `path`.
    pub fn has_table(path: &Path) -> bool {
        let header = || csv::Reader::from_path(Self::table_of(path)).ok()?.headers().ok().cloned();
        header().is_some_and(|header| {
            header.as_slice().contains("rowredshift") && header.as_slice().ends_with("seed")
        })
    }

    /// The seed of the unfinished work for `path`, if there is any.
    pub fn seed_of(path: &Path) -> Option<Seed> {
        crate::nbody::seed_in(&path.with_added_extension("partial"))
    }

    fn table(&self) -> Result<Vec<u8>> {
        let (mut table, groups) = (csv::Writer::from_writer(Vec::new()), self.maps.groups());
        table.write_record(
            groups.map(|_| "group").into_iter().chain(["row"]).chain(Labels::columns()).chain(["seed"]),
        )?;
        for (index, Origin { row, labels, seed }) in self.origins.iter().enumerate() {
            let group = groups.map_or(&[][..], |groups| &groups[index..=index]);
            table.serialize((group, row, labels.to_array(), seed.0))?;
        }
        table.into_inner().map_err(crate::Error::new)
    }

    /// Writes the maps as [`Maps::write`] does, and [their table](Self::table_of), which an HDF5 file has too.
    ///
    /// Until all are made they lie in the folder `<path>.partial`, and the same call goes on from there.
    /// If `path` holds them already it is left alone.
    ///
    /// # Errors
    /// If that folder holds other work, or a map cannot be made or written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, table) = (path.as_ref(), self.table()?);
        let (format, folder) = (Format::of(path).at(path.display())?, path.with_added_extension("partial"));
        let is_the_table = |path: &Path| fs::read(path).is_ok_and(|found| found == table);
        if is_the_table(&Self::table_of(path)) && self.maps.is_in(path) {
            return Ok(());
        }
        // Find out now if they cannot be written.
        drop([atomic::Draft::new(path)?, atomic::Draft::new(&Self::table_of(path))?]);
        atomic::claim(
            &folder,
            &format!("{} maps of {}, {:?}", self.maps.count(), self.maps.geometry(), self.maps.about.seed),
        )?;
        let (own_table, mut whole) = (folder.join("labels.csv"), folder.join("maps.npy"));
        ensure!(!own_table.exists() || is_the_table(&own_table), "{}: this unfinished work is for other rows", folder.display(); "repeat its command to finish it, or delete this folder");
        atomic::write(&own_table, &table)?;
        let made = self.maps.spool(&whole)?;
        if format == Format::Hdf5 {
            whole.set_extension("h5");
            made.write_with(&whole, |file| {
                Labels::columns().enumerate().try_for_each(|(at, name)| {
                    let values: Vec<f64> =
                        self.origins.iter().map(|origin| origin.labels.to_array()[at]).collect();
                    file.write(&format!("labels/{name}"), &[values.len()], &values)
                })
            })?;
        }
        drop(made);
        // In this order, maps never lie beside another stack's table.
        if path.exists() {
            fs::remove_file(path).at(path.display())?;
        }
        atomic::write(&Self::table_of(path), &table)?;
        fs::rename(&whole, path).at(path.display())?;
        // Whatever else is in the folder is not this work's, and stays.
        for name in ["maps.npy", "maps.count", "labels.csv", atomic::SETTINGS] {
            drop(fs::remove_file(folder.join(name)));
        }
        drop(fs::remove_dir(&folder));
        Ok(())
    }
}
