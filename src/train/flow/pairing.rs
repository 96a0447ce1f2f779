//! Minibatch optimal transport between two unpaired sets (Tong et al. 2024; Kerrigan et al. 2024).

use super::{Coupling, Settings, Source, Space, assign, field_of};
use crate::cosmology::Convergence;
use crate::error::{At, ensure};
use crate::field::math::deviation;
use crate::field::{Footprint, Map, Quantity, Rings};
use crate::lognormal::ShiftedLognormal;
use crate::maps::spread_evenly;
use crate::nn::{Device, Labels, values};
use crate::seed::white_noise;
use crate::train::Data;
use crate::train::data::Examples;
use crate::{Result, Seed};
use ndarray::{Array2, Axis};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// A pool holds at most this many pixels on a side.
const POOL_PIXELS: usize = 1 << 26;

/// A source's field and a target's, scaled for the target's labels.
pub(super) struct Pair {
    pub fields: [Vec<f32>; 2],
    pub labels: [f32; Labels::COUNT],
    /// The source's rms, scaled for its own labels.
    pub contrast: f32,
}

pub(super) struct Pairing {
    pub space: Space,
    pub targets: Examples,
    sources: Option<Examples>,
    pub rings: Arc<Rings>,
    theories: Mutex<HashMap<[u64; Labels::COUNT], Arc<Convergence>>>,
}

/// The sources within the targets' range, since any other would be forced on a target of another
/// cosmology. Refuses sets that no flow at fixed labels can join.
fn within(sources: &Examples, targets: &Examples) -> Result<Examples> {
    let [from, to] = [&sources.truth, &targets.truth];
    ensure!(from.geometry().matches(&to.geometry()), "{} is {}, but {} is {}", from.name(), from.geometry(), to.name(), to.geometry(); "give both sets one shape and size");
    ensure!(from.quantity() == to.quantity(), "{} holds {:?} maps, but {} holds {:?} maps", from.name(), from.quantity(), to.name(), to.quantity(); "check --field");
    let [[low, high], [lowest, highest]] =
        [sources, targets].map(|set| Labels::range(&set.labels).map(|end| end.to_array()));
    for (at, name) in Labels::names().enumerate() {
        let (shared, wanted) =
            (high[at].min(highest[at]) - low[at].max(lowest[at]), highest[at] - lowest[at]);
        ensure!(
            shared + 1e-3 >= wanted / 2.0,
            "{name} is {} to {} in {}, but {} to {} in {}: the ranges overlap too little, or not at all", low[at], high[at], from.name(), lowest[at], highest[at], to.name();
            "make source maps across the targets' range of {name}"
        );
    }
    let serves = |index: &usize| {
        let own = sources.labels[*index].to_array();
        (0..Labels::COUNT).all(|at| {
            (2.0 * own[at] - lowest[at] - highest[at]).abs() <= 1.1 * (highest[at] - lowest[at]) + 2e-3
        })
    };
    let kept: Vec<usize> = (0..from.count()).filter(serves).collect();
    ensure!(20 * kept.len() >= from.count().min(to.count()), "only {} maps of {} are within the range of the labels of {}: the two overlap too little", kept.len(), from.name(), to.name(); "make source maps at the targets' labels");
    sources.select(&kept)
}

/// The squared distance between each two rows.
fn distances(a: &Array2<f32>, b: &Array2<f32>) -> Array2<f64> {
    let lengths = |rows: &Array2<f32>| rows.map_axis(Axis(1), |row| f64::from(row.dot(&row)));
    a.dot(&b.t()).mapv(|product| -2.0 * f64::from(product)) + lengths(a).insert_axis(Axis(1)) + lengths(b)
}

impl Pairing {
    pub fn new(data: &Data) -> Result<Self> {
        let (targets, maps) = (data.training.clone(), &data.training.truth);
        let sources = data.source.as_ref().map(|sources| within(sources, &targets)).transpose()?;
        let source = match (&data.source, maps.quantity()) {
            (None, Quantity::Convergence) => {
                ensure!(maps.geometry().is_angular(), "{}: the built-in source of convergence maps is for patches of sky", maps.name(); "pass --arcmin, or give your own --source");
                ensure!(!maps.about.observed, "{}: the maps have shape noise or a mask, and the built-in source has neither", maps.name(); "train without them and add them in generate, or give a --source that has them");
                Source::Lognormal(maps.about.cell)
            }
            _ => Source::Maps,
        };
        let sample = targets.select(
            &spread_evenly(maps.count(), (POOL_PIXELS / maps.geometry().pixels()).min(4096))
                .collect::<Vec<_>>(),
        )?;
        let varied = |map: Map| {
            ensure!(deviation(map.values()) > 0.0, "{}: a map is blank", maps.name(); "leave it out");
            Ok(map)
        };
        Ok(Self {
            space: Space::fit(&sample.truth.collect("scaling", varied)?, &sample.labels, source),
            rings: Arc::new(Rings::new(maps.geometry())),
            sources,
            theories: Mutex::default(),
            targets,
        })
    }

    /// Whether both sets are periodic.
    pub fn is_periodic(&self) -> bool {
        [&self.targets].into_iter().chain(&self.sources).all(|set| set.truth.footprint == Footprint::Periodic)
    }

    /// The pairs in a pool, which is a whole number of batches.
    pub fn pool_size(&self, settings: &Settings) -> usize {
        (settings.pairs.min(POOL_PIXELS / self.space.geometry.pixels()) / settings.batch).max(1)
            * settings.batch
    }

    fn theory(&self, labels: &Labels, cell: Option<f64>) -> Result<Arc<Convergence>> {
        let (key, held) =
            (labels.to_array().map(f64::to_bits), || self.theories.lock().expect("keeping does not panic"));
        if let Some(known) = held().get(&key) {
            return Ok(known.clone());
        }
        let theory = Convergence::new(&labels.cosmology, labels.redshift, cell, self.space.geometry.pixel())
            .at("the built-in source")?;
        Ok(held().entry(key).or_insert(Arc::new(theory)).clone())
    }

    /// If the targets' edges do not join, nor must the sources': they are cut from larger maps. A seam
    /// that only targets had would give their longest waves away, and maps with none would lose those.
    fn lognormal(&self, theory: &Convergence, rng: &mut ChaCha8Rng) -> Result<Map> {
        let (sky, [rows, cols]) = (self.space.geometry, self.space.geometry.shape());
        let [tall, wide] = [rows, cols].map(|side| if self.is_periodic() { side } else { side * 3 / 2 });
        let whole = sky.resized([tall, wide])?;
        let map = ShiftedLognormal::new(theory, whole).map(&white_noise(rng, whole.pixels()))?;
        Map::new(
            sky,
            map.quantity(),
            map.values().chunks(wide).take(rows).flat_map(|row| &row[..cols]).copied().collect(),
        )
    }

    /// A random target and a source, each with its labels. Where sources are made, they are made at the target's.
    fn draw(&self, rng: &mut ChaCha8Rng) -> Result<[(Map, Labels); 2]> {
        let pick = |set: &Examples, rng: &mut ChaCha8Rng| -> Result<_> {
            let index = rng.random_range(0..set.truth.count());
            Ok((index, set.augmented(index, rng)?))
        };
        let (index, target) = pick(&self.targets, rng)?;
        let labels = self.targets.labels[index];
        let source = match (&self.sources, self.space.source) {
            (Some(sources), _) => pick(sources, rng).map(|(index, map)| (map, sources.labels[index]))?,
            (None, Source::Lognormal(cell)) => (self.lognormal(&*self.theory(&labels, cell)?, rng)?, labels),
            // It is shifted and turned apart from the target, so it is not its partner.
            (None, Source::Maps) => (self.targets.pair(index, &self.rings, rng)?[0].clone(), labels),
        };
        Ok([source, (target, labels)])
    }

    /// Pool `number` of a run, in random order.
    pub fn pool(&self, settings: &Settings, seed: Seed, number: usize) -> Result<Vec<Pair>> {
        let (count, pixels) = (self.pool_size(settings), self.space.geometry.pixels());
        let drawn = (0..count)
            .into_par_iter()
            .map(|at| self.draw(&mut seed.stream("pair", number * count + at)))
            .collect::<Result<Vec<_>>>()?;
        let [from, to] = [0, 1].map(|side| {
            Array2::from_shape_vec(
                (count, pixels),
                drawn.iter().flat_map(|pair| field_of(&pair[side].0)).collect(),
            )
            .expect("the maps are of one size")
        });
        let costs = || {
            let [a, b] = [0, 1].map(|side| {
                Array2::from_shape_fn((count, Labels::COUNT), |(at, label)| {
                    self.space.standardised(&drawn[at][side].1)[label]
                })
            });
            let variance = deviation(to.as_slice().expect("the rows are in order")).powi(2).max(1e-60);
            (distances(&b, &a), distances(&to, &from) / (pixels as f64 * variance))
        };
        let mut rng = seed.stream("pool", number);
        let sources = match settings.coupling {
            Coupling::Independent => rand::seq::index::sample(&mut rng, count, count).into_vec(),
            coupling => {
                let (of_labels, of_maps) = costs();
                let costs = if coupling == Coupling::Conditional {
                    of_labels + of_maps * settings.epsilon
                } else {
                    of_maps
                };
                ensure!(costs.iter().all(|cost| cost.is_finite()), "the maps' values are so large that their distances overflow"; "check --field");
                assign(costs.view())
            }
        };
        let moments = |labels: &Labels| {
            self.space.moments(&self.space.row(labels, &Device::flex())).map(|moment| values(moment)[0])
        };
        let pair = |(target, source): (usize, usize)| {
            let (labels, [level, rms]) = (&drawn[target][1].1, moments(&drawn[target][1].1));
            let fields = [from.row(source), to.row(target)]
                .map(|field| field.iter().map(|value| (value - level) / rms).collect::<Vec<_>>());
            Pair {
                contrast: deviation(&fields[0]) as f32 * rms / moments(&drawn[source][0].1)[1],
                fields,
                labels: self.space.standardised(labels),
            }
        };
        let mut pairs: Vec<Pair> = sources.into_iter().enumerate().map(pair).collect();
        pairs.shuffle(&mut rng);
        Ok(pairs)
    }
}
