//! Convergence maps from a dataset's simulations, and their shifted-lognormal counterparts.

use super::export::write_together;
use super::{Dataset, Shard, Split};
use crate::cosmology::{Convergence, Lens};
use crate::error::{At, ensure};
use crate::field::{Footprint, Geometry, Map, Quantity};
use crate::io::atomic;
use crate::lognormal::ShiftedLognormal;
use crate::maps::About;
use crate::nbody::LightCone;
use crate::seed::white_noise;
use crate::{Cosmology, Maps, Result, Seed};
use rand::RngExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The patches of sky that are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Patches {
    /// Their shape and size, in arcminutes.
    pub sky: Geometry,
    /// The sources' redshift.
    pub sources: f64,
    /// How many each simulation gives. They share its haloes, so they are not independent.
    pub each: usize,
    /// The seed.
    pub seed: Seed,
}

/// Convergence maps, which are made as they are read or written.
#[derive(Clone)]
pub struct Lensed {
    /// The N-body maps, labelled by simulation.
    pub truth: Maps,
    /// A shifted-lognormal map at the cosmology of each, with phases of its own.
    pub lognormal: Maps,
    /// Those cosmologies.
    pub cosmologies: Vec<Cosmology>,
}

impl Shard {
    /// Runs of neighbouring slabs are merged, to about [`Lens::DEPTH`]. Thin slabs that were shifted
    /// apart would lose the power that they share.
    fn light_cone(&self, sources: f64) -> Result<LightCone> {
        let (along, slabs) =
            ((self.geometry.box_size() / self.depth + 1e-6) as usize, self.stacks[0].splits.len());
        let run = ((Lens::DEPTH / self.depth).round() as usize).clamp(1, along.max(1));
        let planes = |redshift: f64| {
            let plane = |first: usize| {
                let mut mean = vec![0.0; self.geometry.pixels()];
                for slab in first..first + run {
                    mean.iter_mut()
                        .zip(self.map("truth", redshift, slab)?.values())
                        .for_each(|(mean, value)| *mean += value / run as f32);
                }
                Map::new(self.geometry, Quantity::Overdensity, mean)
            };
            (0..slabs)
                .filter(|slab| {
                    (slab % along.max(1)).is_multiple_of(run) && slab % along.max(1) + run <= along
                })
                .map(plane)
                .collect()
        };
        let snapshots: Vec<f64> =
            self.stacks.iter().filter(|stack| stack.has_truth).map(|stack| stack.redshift).collect();
        LightCone::new(&self.cosmology, sources, &snapshots, (self.geometry, self.depth * run as f64), planes)
            .at(self.path.display())
    }
}

/// `make(simulation)`, with the latest few kept, since maps are mostly asked for in order.
fn cached<T>(make: impl Fn(usize) -> Result<T>) -> impl Fn(usize) -> Result<Arc<T>> {
    let latest: Mutex<Vec<(usize, Arc<T>)>> = Mutex::default();
    move |simulation| {
        let held = || latest.lock().expect("keeping does not panic");
        let found = held().iter().find(|(own, _)| *own == simulation).map(|(_, found)| found.clone());
        found.map_or_else(
            || {
                let made = Arc::new(make(simulation)?);
                let mut latest = held();
                latest.truncate(2 * rayon::current_num_threads());
                latest.insert(0, (simulation, made.clone()));
                Ok(made)
            },
            Ok,
        )
    }
}

impl Dataset {
    /// Patches through each simulation that lies wholly in these splits.
    ///
    /// # Errors
    /// If there is none, the patches are not in arcminutes, or the redshifts do not cover the line of sight.
    pub fn convergence(
        &self,
        splits: &[Split],
        Patches { sky, sources, each, seed }: Patches,
    ) -> Result<Lensed> {
        let within = |shard: &&Shard| {
            shard.stacks.iter().flat_map(|stack| &stack.splits).all(|own| splits.contains(own))
        };
        let shards: Arc<Vec<Shard>> = Arc::new(self.shards().iter().filter(within).cloned().collect());
        ensure!(!shards.is_empty(), "{}: no whole simulation is in the split {}", self.name(), splits.iter().map(Split::to_string).collect::<Vec<_>>().join(" or "); "choose another --split, and make the dataset with --split-by simulation");
        ensure!(
            sky.is_angular() && sky.box_size() <= 3600.0,
            "a flat patch of sky is at most 3600 arcminutes wide, but this is {sky}"
        );
        shards[0].light_cone(sources)?;
        let (count, cell, [for_cones, for_theory]) = (
            shards.len().saturating_mul(each),
            Some(shards[0].geometry.pixel()),
            [shards.clone(), shards.clone()],
        );
        // One seed must not give two splits the same fields.
        let own = shards
            .iter()
            .flat_map(|shard| shard.name.bytes())
            .fold(seed, |own, byte| Seed(own.stream("name", byte.into()).random()));
        let cone = cached(move |at| for_cones[at].light_cone(sources));
        let source = cached(move |at| {
            Ok(ShiftedLognormal::new(
                &Convergence::new(&for_theory[at].cosmology, sources, cell, sky.pixel())?,
                sky,
            ))
        });
        let truth = Maps::from_fn("truth", sky, Quantity::Convergence, count, move |index| {
            cone(index / each)?.map(sky, &mut own.stream("patch", index))
        })?;
        let lognormal = Maps::from_fn("lognormal", sky, Quantity::Convergence, count, move |index| {
            source(index / each)?.map(&white_noise(&mut own.stream("counterpart", index), sky.pixels()))
        })?;
        let of_maps = || shards.iter().flat_map(|shard| std::iter::repeat_n(shard, each));
        let cosmology =
            Some(shards[0].cosmology).filter(|first| shards.iter().all(|shard| shard.cosmology == *first));
        let [truth, lognormal] = [truth, lognormal].map(|mut maps| {
            maps.about = About {
                cosmology,
                redshift: Some(sources),
                mixed: cosmology.is_none(),
                depth: None,
                observed: false,
                cell,
                seed: Some(seed),
            };
            maps.footprint = Footprint::Bounded;
            maps.grouped(of_maps().map(|shard| shard.name.clone()).collect())
        });
        Ok(Lensed {
            truth: truth?,
            lognormal: lognormal?,
            cosmologies: of_maps().map(|shard| shard.cosmology).collect(),
        })
    }
}

impl Lensed {
    /// Writes `truth.h5`, `lognormal.h5` and `labels.csv`. Gives their paths.
    ///
    /// # Errors
    /// If a map cannot be made, or writing fails.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let groups = self.truth.groups().into_iter().flatten();
        let rows = groups.zip(&self.cosmologies).map(|(group, cosmology)| {
            (atomic::as_text(group), self.truth.about.redshift, cosmology.to_array())
        });
        write_together(&[self.lognormal.clone(), self.truth.clone()], "h5", folder, |path| {
            atomic::write_csv(path, &[&["group", "redshift"][..], &Cosmology::NAMES].concat(), rows)
        })
    }
}
