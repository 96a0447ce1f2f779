//! What is trained on.

use crate::dataset::{Dataset, Split};
use crate::error::{At, ensure};
use crate::field::{Footprint, Map, Rings};
use crate::lognormal::{Target, partner};
use crate::nn::Labels;
use crate::seed::white_noise;
use crate::stats::Units;
use crate::{Maps, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// A labelled set is held in memory if its maps have fewer pixels than this.
const IN_MEMORY: usize = 1 << 28;

fn held(maps: Maps) -> Result<Maps> {
    if maps.count() * maps.geometry().pixels() < IN_MEMORY { maps.load() } else { Ok(maps) }
}

/// N-body maps, and what is known of each.
#[derive(Clone)]
pub(super) struct Examples {
    pub truth: Maps,
    lognormal: Option<Maps>,
    pub labels: Vec<Labels>,
    /// Whether each lognormal map has its N-body map's initial phases.
    pub paired: Vec<bool>,
}

impl Examples {
    fn of_split(dataset: &Dataset, split: Split, redshift: Option<f64>) -> Result<Self> {
        let (lognormal, truth) = dataset.stacks(split, redshift)?;
        let truth = truth.ok_or_else(|| crate::Error::new(format!("the split {split} lacks N-body maps")))?;

        let sources = dataset.sources(split, redshift)?;
        Ok(Self {
            truth: held(truth.named(dataset.name()))?,
            lognormal: Some(held(lognormal)?),
            labels: sources
                .iter()
                .map(|&(shard, redshift)| Labels { cosmology: shard.cosmology, redshift })
                .collect(),
            paired: sources.iter().map(|(shard, _)| shard.paired).collect(),
        })
    }

    fn of_labelled(maps: Maps, labels: &[Labels]) -> Result<Self> {
        ensure!(labels.len() == maps.count(), "there are {} rows of labels, but {} has {} maps", labels.len(), maps.name(), maps.count(); "give one row for each map, in their order");
        labels.iter().try_for_each(Labels::check)?;
        Ok(Self { truth: maps, lognormal: None, labels: labels.into(), paired: vec![false; labels.len()] })
    }

    /// A random shift, flips and rotation.
    fn motion(&self, rng: &mut ChaCha8Rng) -> impl Fn(Map) -> Map + use<> {
        let shape @ [rows, cols] = self.truth.geometry().shape();
        let (shift, flip, transpose) =
            (shape.map(|side| rng.random_range(0..side)), rng.random(), rows == cols && rng.random());
        let shift = if self.truth.footprint == Footprint::Periodic { shift } else { [0; 2] };
        move |map| map.moved(shift, flip, transpose)
    }

    /// An N-body map, moved at random.
    pub fn augmented(&self, index: usize, rng: &mut ChaCha8Rng) -> Result<Map> {
        self.truth.get(index).map(self.motion(rng))
    }

    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let chosen = |maps: &Maps| maps.select(indices.iter().copied());
        Ok(Self {
            truth: chosen(&self.truth)?,
            lognormal: self.lognormal.as_ref().map(chosen).transpose()?,
            labels: indices.iter().map(|&index| self.labels[index]).collect(),
            paired: indices.iter().map(|&index| self.paired[index]).collect(),
        })
    }

    /// A lognormal map and its N-body map, with the same random shift, flips and rotation.
    /// A map with no stored partner gets one with random phases.
    pub fn pair(&self, index: usize, rings: &Rings, rng: &mut ChaCha8Rng) -> Result<[Map; 2]> {
        let motion = self.motion(rng);
        let moved = |maps: &Maps| maps.get(index).map(&motion);
        let truth = moved(&self.truth)?;
        let lognormal = match &self.lognormal {
            Some(stored) => moved(stored)?,
            None => {
                let target =
                    Target::of(&truth, rings).at(format_args!("{}: map {index}", self.truth.name()))?;
                partner(&target, rings, &white_noise(rng, truth.values().len()))?.0
            }
        };
        Ok([lognormal, truth])
    }
}

/// Maps to train on, and any to select a model with.
#[derive(Clone)]
pub struct Data {
    pub(super) training: Examples,
    validation: Option<Examples>,
    /// What a flow starts from, if not from lognormal maps.
    pub(super) source: Option<Examples>,
}

impl Data {
    /// Bare N-body maps of one cosmology and redshift.
    ///
    /// # Errors
    /// If the labels are unphysical.
    pub fn of_maps(maps: &Maps, labels: Labels) -> Result<Self> {
        let training = Examples::of_labelled(maps.clone(), &vec![labels; maps.count()])?;
        Ok(Self { training, validation: None, source: None })
    }

    /// Bare N-body maps, each with its labels.
    ///
    /// # Errors
    /// Unless each map has labels, and they are physical.
    pub fn of_labelled(maps: &Maps, labels: &[Labels]) -> Result<Self> {
        Ok(Self {
            training: Examples::of_labelled(held(maps.clone())?, labels)?,
            validation: None,
            source: None,
        })
    }

    /// The same, with the maps that a flow starts from. They need not be paired with the others, or be as many.
    ///
    /// # Errors
    /// As [`Self::of_labelled`].
    pub fn with_source(self, maps: &Maps, labels: &[Labels]) -> Result<Self> {
        Ok(Self { source: Some(Examples::of_labelled(held(maps.clone())?, labels)?), ..self })
    }

    /// A dataset's `train` and `validation` splits, at one redshift or at all. No other is read.
    ///
    /// # Errors
    /// If it has no training maps, or one cannot be read.
    pub fn of_dataset(dataset: &Dataset, redshift: Option<f64>) -> Result<Self> {
        let of_split = |split| Examples::of_split(dataset, split, redshift);
        let has_validation = dataset.sources(Split::Validation, redshift).is_ok();
        Ok(Self {
            source: None,
            training: of_split(Split::Train)?,
            validation: has_validation.then(|| of_split(Split::Validation)).transpose()?,
        })
    }

    /// The training and validation examples. With none of the latter, the last tenth of the simulations serve.
    pub(super) fn split(&self) -> Result<[Examples; 2]> {
        if let Some(validation) = &self.validation {
            return Ok([self.training.clone(), validation.clone()]);
        }
        let maps = &self.training.truth;
        let units = Units::new(maps.count(), maps.groups());
        ensure!(units.count() > 1, "{}: model selection holds out whole simulations, but there is only one", maps.name(); "give more maps, or a dataset with a validation split");
        let (kept, held): (Vec<usize>, Vec<usize>) =
            (0..maps.count()).partition(|&map| units.of_each_map()[map] < units.count() * 9 / 10);
        Ok([self.training.select(&kept)?, self.training.select(&held)?])
    }

    /// Identifies them, by a hash of all the labels and of an even sample of the maps.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn describe(&self) -> Result<String> {
        let mut words = Vec::new();
        for examples in [&self.training].into_iter().chain(&self.validation).chain(&self.source) {
            for maps in [&examples.truth].into_iter().chain(&examples.lognormal) {
                // A copy forgets whose partner it is, and so hashes its own values.
                let own =
                    |map: Map| Ok(Map::new(map.geometry(), map.quantity(), map.values().into())?.origin());
                words.extend(maps.sample(usize::MAX, 1 << 30).collect("checking", own)?);
            }
            words.extend(examples.labels.iter().flat_map(Labels::to_array).map(f64::to_bits));
        }
        let hash = words
            .iter()
            .fold(0, |hash: u64, word| (hash.rotate_left(7) ^ word).wrapping_mul(0x0100_0000_01B3));
        Ok(format!(
            "{} maps of {}, with fingerprint {hash:016x}",
            self.training.truth.count(),
            self.training.truth.geometry()
        ))
    }
}
