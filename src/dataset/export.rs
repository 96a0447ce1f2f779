//! Reading a dataset's splits as plain stacks.

use super::shard::KINDS;
use super::{Shard, Split};
use crate::error::{At, ensure};
use crate::field::Quantity;
use crate::io::{Format, atomic};
use crate::{Cosmology, Maps, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A folder of shards.
pub struct Dataset {
    name: String,
    shards: Arc<Vec<Shard>>,
}

/// A slab's shard, its stack there, and its place in that.
type Place = (usize, usize, usize);

impl Dataset {
    /// # Errors
    /// If the folder has no shards, a damaged one, or ones of different geometry.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let name = folder.as_ref().display().to_string();
        let mut paths = std::fs::read_dir(&folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>())
            .at(&name)?;
        paths.retain(|path| Format::of(path) == Ok(Format::Hdf5));
        paths.sort();
        let shards = paths.iter().map(|path| Shard::open(path)).collect::<Result<Vec<_>>>()?;
        ensure!(!shards.is_empty(), "{name}: there are no shards here"; "give the folder that psigan dataset wrote");
        for shard in &shards {
            ensure!(shard.geometry.matches(&shards[0].geometry) && shard.depth == shards[0].depth, "{} and {} differ in geometry or depth", shard.path.display(), shards[0].path.display(); "keep each dataset in its own folder");
        }
        Ok(Self { name, shards: Arc::new(shards) })
    }

    /// Its folder, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shard and the redshift of each map of [`Self::stacks`].
    ///
    /// # Errors
    /// If the split has no such slabs.
    pub fn sources(&self, split: Split, redshift: Option<f64>) -> Result<Vec<(&Shard, f64)>> {
        let source =
            |(shard, stack, _): Place| (&self.shards[shard], self.shards[shard].stacks[stack].redshift);
        Ok(self.places(split, redshift)?.into_iter().map(source).collect())
    }

    /// Whether a path is a folder of shards, and not of plain maps.
    pub fn is_at(path: &Path) -> bool {
        path.is_dir()
            && crate::maps::files(&[path])
                .is_ok_and(|files| files.iter().any(|file| Shard::open(file).is_ok()))
    }

    /// Its shards, by name.
    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    fn places(&self, split: Split, redshift: Option<f64>) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for (index, shard) in self.shards.iter().enumerate() {
            for (at, stack) in shard
                .stacks
                .iter()
                .enumerate()
                .filter(|(_, stack)| redshift.is_none_or(|z| z == stack.redshift))
            {
                places.extend(
                    (0..stack.splits.len())
                        .filter(|&slab| stack.splits[slab] == split)
                        .map(|slab| (index, at, slab)),
                );
            }
        }
        let asked = redshift.map_or(String::new(), |z| format!(" at z = {z}"));
        ensure!(!places.is_empty(), "{}: there are no maps in the split {split}{asked}", self.name; "choose another --split or --redshift");
        Ok(places)
    }

    /// A split's lognormal slabs, and its N-body slabs if it has them all. Each is labelled by its
    /// simulation and paired with its partner. With no redshift, it has all of them.
    ///
    /// # Errors
    /// If the split has no such slabs.
    pub fn stacks(&self, split: Split, redshift: Option<f64>) -> Result<(Maps, Option<Maps>)> {
        let places = Arc::new(self.places(split, redshift)?);
        let has_truth = places.iter().all(|&(shard, stack, _)| self.shards[shard].stacks[stack].has_truth);
        let stack = |kind: &'static str| {
            let (shards, chosen) = (self.shards.clone(), places.clone());
            let mut maps =
                Maps::from_fn(kind, shards[0].geometry, Quantity::Overdensity, places.len(), move |index| {
                    let (shard, stack, slab) = chosen[index];
                    let read = |kind| shards[shard].map(kind, shards[shard].stacks[stack].redshift, slab);
                    Ok(if has_truth && kind != KINDS[1] {
                        read(kind)?.with_origin(read(KINDS[1])?.origin())
                    } else {
                        read(kind)?
                    })
                })?;
            let cosmology = self.shards[places[0].0].cosmology;
            maps.about.cosmology = Some(cosmology)
                .filter(|_| places.iter().all(|place| self.shards[place.0].cosmology == cosmology));
            let redshift_of = |&(shard, stack, _): &Place| self.shards[shard].stacks[stack].redshift;
            maps.about.redshift = Some(redshift_of(&places[0]))
                .filter(|&first| places.iter().all(|place| redshift_of(place) == first));
            maps.about.mixed = maps.about.cosmology.is_none() || maps.about.redshift.is_none();
            maps.about.depth = Some(self.shards[0].depth);
            maps.grouped(places.iter().map(|place| self.shards[place.0].name.clone()).collect())
        };
        Ok((stack(KINDS[0])?, has_truth.then(|| stack(KINDS[1])).transpose()?))
    }

    /// Writes a split as `lognormal` and `truth` stacks with the given file ending, and
    /// `labels.csv` with a row for each map. Gives the files' paths.
    ///
    /// # Errors
    /// As [`Self::stacks`], or if writing fails.
    pub fn export(
        &self,
        split: Split,
        redshift: Option<f64>,
        ending: &str,
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let (lognormal, truth) = self.stacks(split, redshift)?;
        let stacks: Vec<Maps> = [lognormal].into_iter().chain(truth).collect();
        let rows = self.places(split, redshift)?.into_iter().map(|(shard, stack, slab)| {
            let (shard, stack) = (&self.shards[shard], &self.shards[shard].stacks[stack]);
            (
                atomic::as_text(&shard.name),
                stack.redshift,
                shard.cosmology.to_array(),
                slab,
                shard.paired,
                stack.residuals[slab],
            )
        });
        write_together(&stacks, ending, folder, |path| {
            atomic::write_csv(
                path,
                &[&["group", "redshift"][..], &Cosmology::NAMES, &["slab", "paired", "residual"]].concat(),
                rows,
            )
        })
    }
}

/// Writes stacks under their names, and `labels(path)` as `labels.csv`. Gives the files' paths.
pub(super) fn write_together(
    stacks: &[Maps],
    ending: &str,
    folder: &Path,
    labels: impl FnOnce(&Path) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let names: Vec<String> =
        stacks.iter().map(|maps| format!("{}.{ending}", maps.name())).chain(["labels.csv".into()]).collect();
    for name in KINDS.iter().flat_map(|kind| ["npy", "h5"].map(|ending| format!("{kind}.{ending}"))) {
        ensure!(names.contains(&name) || !folder.join(&name).exists(), "{}: this would be left beside maps and labels that it does not go with", folder.join(name).display(); "choose another folder");
    }
    // All are written before any old one goes, and all old ones go before any new one comes.
    let drafts = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".psigan-").tempdir_in(folder))
        .at(folder.display())?;
    stacks.iter().zip(&names).try_for_each(|(maps, name)| maps.write(drafts.path().join(name)))?;
    labels(&drafts.path().join("labels.csv"))?;
    let paths: Vec<PathBuf> = names.iter().map(|name| folder.join(name)).collect();
    paths
        .iter()
        .filter(|path| path.exists())
        .try_for_each(|path| std::fs::remove_file(path).at(path.display()))?;
    names
        .iter()
        .zip(&paths)
        .try_for_each(|(name, path)| std::fs::rename(drafts.path().join(name), path).at(path.display()))?;
    Ok(paths)
}
