//! Stacks of maps, which are read or computed one at a time so that memory does not grow with them.

mod joined;
mod labels;
mod observed;
mod plausible;
mod read;
#[cfg(feature = "nn")]
mod spool;
mod stored;
mod strata;
mod write;

pub use joined::files;
pub(crate) use labels::check_labels;
pub use labels::read_labels;
pub use observed::ShapeNoise;
pub use read::{Field, Reading};
pub use strata::Strata;

use crate::error::ensure;
use crate::field::{Footprint, Geometry, Map, Quantity};
use crate::{Cosmology, Result, Seed, progress};
use rayon::prelude::*;
use std::sync::Arc;

/// What is known about a stack besides its pixels. HDF5 files keep it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct About {
    /// The cosmology of every map.
    pub cosmology: Option<Cosmology>,
    /// The redshift of every map.
    pub redshift: Option<f64>,
    /// Whether the maps are known to differ in cosmology or redshift.
    pub mixed: bool,
    /// The depth of each slab, in Mpc/h.
    pub depth: Option<f64>,
    /// For a convergence, the cell of the slabs that it was projected from, in Mpc/h.
    pub cell: Option<f64>,
    /// Whether the maps are known to have been given shape noise or a mask.
    pub observed: bool,
    /// The seed of the last random step.
    pub seed: Option<Seed>,
}

/// At most `most` of the indices below `count`.
pub(crate) fn spread_evenly(count: usize, most: usize) -> impl Iterator<Item = usize> {
    (0..count.min(most)).map(move |index| index * count / count.min(most))
}

/// Maps of one geometry. Cloning copies no pixels.
#[derive(Clone)]
pub struct Maps {
    name: String,
    geometry: Geometry,
    quantity: Quantity,
    count: usize,
    groups: Option<Vec<String>>,
    source: Arc<dyn Fn(usize) -> Result<Map> + Send + Sync>,
    /// Whether its maps are too costly in memory to be made side by side.
    serial: bool,
    /// Where the maps end. Statistics heed it; files do not keep it.
    pub footprint: Footprint,
    /// Cosmology, redshift, depth and seed, where known.
    pub about: About,
}

impl Maps {
    /// The most maps in one stack.
    pub const MAX_COUNT: usize = 10_000_000;

    /// A stack whose map `i` is `source(i)`, computed each time that it is wanted.
    ///
    /// # Errors
    /// If `count` is zero or over [`Self::MAX_COUNT`].
    pub fn from_fn(
        name: impl Into<String>,
        geometry: Geometry,
        quantity: Quantity,
        count: usize,
        source: impl Fn(usize) -> Result<Map> + Send + Sync + 'static,
    ) -> Result<Self> {
        ensure!(
            (1..=Self::MAX_COUNT).contains(&count),
            "there are {count} maps, but a stack holds 1 to {}",
            Self::MAX_COUNT
        );
        Ok(Self {
            name: name.into(),
            geometry,
            quantity,
            count,
            groups: None,
            source: Arc::new(source),
            serial: false,
            footprint: Footprint::Periodic,
            about: About::default(),
        })
    }

    /// A stack in memory.
    ///
    /// # Errors
    /// If there are no maps, or they differ in geometry or quantity.
    pub fn new(name: impl Into<String>, maps: Vec<Map>) -> Result<Self> {
        ensure!(!maps.is_empty(), "a stack needs at least one map");
        let (geometry, quantity) = (maps[0].geometry(), maps[0].quantity());
        for (index, map) in maps.iter().enumerate() {
            ensure!(
                map.geometry().matches(&geometry) && map.quantity() == quantity,
                "map {index} is {:?} on {}, but map 0 is {quantity:?} on {geometry}",
                map.quantity(),
                map.geometry()
            );
        }
        Self::from_fn(name, geometry, quantity, maps.len(), move |index| Ok(maps[index].clone()))
    }

    /// What messages and plots call this stack.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same maps under another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The shape and size of each map.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// What the values are.
    pub fn quantity(&self) -> Quantity {
        self.quantity
    }

    /// The number of maps, at least one.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The simulation that each map is from, if known. Maps with one label are not independent.
    pub fn groups(&self) -> Option<&[String]> {
        self.groups.as_deref()
    }

    /// Sets [`Self::groups`].
    ///
    /// # Errors
    /// Unless there is one label for each map.
    pub fn grouped(self, labels: Vec<String>) -> Result<Self> {
        check_labels(&labels, &self.name, self.count)?;
        Ok(Self { groups: Some(labels), ..self })
    }

    /// Map `index`.
    ///
    /// # Errors
    /// If there is no such map, or it cannot be read or made.
    pub fn get(&self, index: usize) -> Result<Map> {
        ensure!(index < self.count, "{} has {} maps, so there is no map {index}", self.name, self.count);
        crate::workers::check()?;
        let map = (self.source)(index)?;
        ensure!(
            map.geometry().matches(&self.geometry),
            "{}: map {index} is {}, but the stack is {}",
            self.name,
            map.geometry(),
            self.geometry
        );
        Ok(map)
    }

    /// The maps with these indices, in that order.
    ///
    /// # Errors
    /// If there are none, or one is past the end.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        let indices: Vec<usize> = indices.into_iter().collect();
        ensure!(
            !indices.is_empty() && indices.iter().all(|&index| index < self.count),
            "{} has maps 0 to {}, and at least one of those must be chosen",
            self.name,
            self.count - 1
        );
        let groups =
            self.groups.as_ref().map(|groups| indices.iter().map(|&index| groups[index].clone()).collect());
        let source = self.source.clone();
        Ok(Self {
            count: indices.len(),
            groups,
            source: Arc::new(move |index| source(indices[index])),
            ..self.clone()
        })
    }

    /// At most `most` maps with at most `pixels` pixels in all, but at least one, spread evenly.
    #[must_use]
    pub fn sample(&self, most: usize, pixels: usize) -> Self {
        self.select(spread_evenly(self.count, (pixels / self.geometry.pixels()).clamp(1, most.max(1))))
            .expect("the indices are in range")
    }

    /// A stack whose map `i` is `change(i, map i)`, and is paired with map `i` of this one.
    #[must_use]
    pub fn derive(&self, change: impl Fn(usize, &Map) -> Result<Map> + Send + Sync + 'static) -> Self {
        let source = self.source.clone();
        let source =
            move |index| source(index).and_then(|map| Ok(change(index, &map)?.with_origin(map.origin())));
        Self { source: Arc::new(source), ..self.clone() }
    }

    /// The same maps, made one after another when they are streamed, with the threads working within each.
    #[must_use]
    pub fn one_at_a_time(self) -> Self {
        Self { serial: true, ..self }
    }

    /// The same maps, read or computed once and held in memory.
    ///
    /// # Errors
    /// If a map cannot be read or made.
    pub fn load(&self) -> Result<Self> {
        Ok(Self {
            source: Self::new("", self.collect("loading", Ok)?)?.source,
            serial: false,
            ..self.clone()
        })
    }

    /// `work` on every map, in parallel, under a progress bar called `task`.
    ///
    /// # Errors
    /// The first in the stack's order.
    pub fn collect<T: Send>(&self, task: &str, work: impl Fn(Map) -> Result<T> + Sync) -> Result<Vec<T>> {
        let mut results = Vec::with_capacity(self.count);
        self.stream(task, work, |result| {
            results.push(result);
            Ok(())
        })?;
        Ok(results)
    }

    /// Puts every map's values in one row-major array.
    ///
    /// # Errors
    /// If the array has another size, or a map cannot be read or made.
    pub fn fill(&self, values: &mut [f32]) -> Result<()> {
        let pixels = self.geometry.pixels();
        ensure!(
            values.len() == self.count * pixels,
            "{} values do not hold {} maps of {}",
            values.len(),
            self.count,
            self.geometry
        );
        let places: Vec<_> = values.chunks_exact_mut(pixels).map(std::sync::Mutex::new).collect();
        let place = |index: usize| places[index].lock().expect("copying does not panic");
        self.stream_numbered(
            "making",
            |index, map| {
                place(index).copy_from_slice(map.values());
                Ok(())
            },
            Ok,
        )
    }

    /// As [`Self::collect`], but hands each result to `sink` in order, and keeps none.
    ///
    /// # Errors
    /// The first in the stack's order.
    pub fn stream<T: Send>(
        &self,
        task: &str,
        work: impl Fn(Map) -> Result<T> + Sync,
        sink: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.stream_numbered(task, |_, map| work(map), sink)
    }

    fn stream_numbered<T: Send>(
        &self,
        task: &str,
        work: impl Fn(usize, Map) -> Result<T> + Sync,
        mut sink: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let bar = progress::bar(task, self.count);
        // Large maps go one at a time, and the threads share the work within each.
        let batch = ((1 << 22) / self.geometry.pixels())
            .max(((1 << 24) / self.geometry.pixels()).min(rayon::current_num_threads()))
            .clamp(1, if self.serial { 1 } else { 1024 });
        let made = |first: usize| -> Vec<Result<T>> {
            (first..self.count.min(first + batch))
                .into_par_iter()
                .with_max_len(1)
                .map(|index| self.get(index).and_then(|map| work(index, map)).inspect(|_| bar.inc(1)))
                .collect()
        };
        let mut ready = Vec::new();
        for first in (0..self.count + batch).step_by(batch) {
            let mut earlier = std::mem::take(&mut ready).into_iter();
            let mut hand_over = || earlier.try_for_each(|result: Result<T>| sink(result?));
            if self.serial || batch == 1 {
                hand_over()?;
                ready = made(first);
            } else {
                // The sink has one batch while the next is made.
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| ready = made(first));
                    hand_over()
                })?;
            }
        }
        Ok(())
    }
}
