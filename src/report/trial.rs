//! Running a model on test boxes.

use super::boxes::Stack;
use super::initial::Initial;
use super::record::{Record, Recorder};
use super::{Family, TestBox};
use crate::field::Map;
use crate::lognormal::partner;
use crate::nn::Labels;
use crate::stats::Statistics;
use crate::{Cosmology, Emulator, Maps, Result, Seed, progress};
use rayon::prelude::*;

/// What is compared, in order. A model with no spectrum predictor lacks the last.
pub(super) const KINDS: [&str; 4] = ["N-body", "lognormal", "emulated", "generated"];

/// One family at one redshift. Each list has the N-body, lognormal, emulated and generated slabs' in turn.
pub struct Trial {
    /// The family's name.
    pub family: String,
    /// The redshift.
    pub redshift: f64,
    /// The boxes that were run.
    pub boxes: Vec<TestBox>,
    /// Each independent unit's mean statistics, in the gate's bins and in the paper's.
    pub statistics: Vec<[Statistics; 2]>,
    pub(super) records: Vec<Record>,
    /// The first slabs, in a family that is pictured. There is only one N-body slab.
    pub(super) maps: Vec<Vec<Map>>,
}

/// The slabs that are kept for the pictures and the saliency, in boxes.
const KEPT: usize = 6;

/// One box's slabs of each kind but the first.
fn slabs(
    emulator: &Emulator,
    recorder: &Recorder,
    truth: &Record,
    initial: &Initial,
    labels: &Labels,
    seed: Seed,
) -> Result<Vec<Vec<Map>>> {
    let targets: Vec<_> = truth.each().map(|slab| slab.target()).collect();
    let partners = targets
        .par_iter()
        .zip(&initial.linear)
        .map(|(target, phases)| Ok(partner(target, &recorder.rings, phases.values())?.0));
    let lognormal: Vec<Map> = partners.collect::<Result<_>>()?;
    let mut inputs = Maps::new("test boxes", lognormal.clone())?;
    inputs.about.depth = Some(crate::field::Geometry::PAPER_DEPTH);
    let mut made = vec![emulator.emulate(&inputs, &labels.cosmology, labels.redshift, seed)?.maps];
    if emulator.card().predictor.is_some() {
        made.push(emulator.generate_from(
            &Maps::new("test boxes", initial.white.clone())?,
            labels,
            Seed(!seed.0),
        )?);
    }
    let all = |maps: &Maps| (0..maps.count()).into_par_iter().map(|index| maps.get(index)).collect();
    [Ok(lognormal)].into_iter().chain(made.iter().map(all)).collect()
}

impl Trial {
    /// Runs a family's first `most` boxes at each of its redshifts that is `wanted`. Boxes outside the
    /// model's range are left out.
    ///
    /// Each lognormal slab has its N-body slab's spectrum and initial phases, and is then emulated.
    /// Each generated slab has only the initial conditions, as its noise.
    ///
    /// # Errors
    /// If the model is for another pixel or depth, or cannot make a map.
    pub fn run(
        emulator: &Emulator,
        family: &Family,
        most: usize,
        wanted: impl Fn(f64) -> bool,
        seed: Seed,
    ) -> Result<Vec<Self>> {
        let stacks: Vec<&Stack> = family.stacks.iter().filter(|stack| wanted(stack.redshift)).collect();
        let recorders = stacks
            .iter()
            .map(|stack| Recorder::new(family.geometry(), &stack.bins))
            .collect::<Result<Vec<_>>>()?;
        let mut trials: Vec<(Self, Vec<Vec<Record>>)> =
            stacks.iter().map(|stack| (Self::empty(family, stack), vec![Vec::new(); KINDS.len()])).collect();
        let bar = progress::bar(&family.name, most.min(family.boxes.len()));
        for (index, own) in family.boxes.iter().enumerate().take(most) {
            let initial = family.initial(own)?;
            for ((stack, recorder), (trial, parts)) in stacks.iter().zip(&recorders).zip(&mut trials) {
                let labels = Labels { cosmology: own.cosmology, redshift: stack.redshift };
                if emulator.check_labels(&labels).is_err() {
                    continue;
                }
                let truth = stack.record.of_box(index, family.boxes.len());
                let made = slabs(
                    emulator,
                    recorder,
                    &truth,
                    &initial,
                    &labels,
                    Seed(seed.0 ^ own.seed.0 ^ stack.redshift.to_bits()),
                )?;
                parts[0].push(truth);
                parts[1..]
                    .iter_mut()
                    .zip(&made)
                    .for_each(|(parts, slabs)| parts.push(recorder.record(slabs, family.in_unit())));
                if let Some(picture) = stack.picture.as_ref().filter(|_| index < KEPT) {
                    trial.maps.resize(made.len() + 1, Vec::new());
                    trial.maps[0] = vec![Map::overdensity(&(picture - 1.0), family.geometry().box_size())?];
                    trial.maps[1..].iter_mut().zip(made).for_each(|(kept, slabs)| kept.extend(slabs));
                }
                trial.boxes.push(own.clone());
            }
            bar.inc(1);
        }
        let finish = |((mut trial, parts), recorder): ((Self, Vec<Vec<Record>>), &Recorder)| {
            trial.records =
                parts.iter().filter(|parts| !parts.is_empty()).map(|parts| Record::joined(parts)).collect();

            for (name, record) in KINDS.iter().zip(&trial.records) {
                let [gate, paper] =
                    [0, 1].map(|bins| recorder.plans[bins].statistics(name, record.units[bins].clone()));
                trial.statistics.push([gate?, paper?]);
            }
            Ok(trial)
        };
        trials
            .into_iter()
            .zip(&recorders)
            .filter(|((trial, _), _)| !trial.boxes.is_empty())
            .map(finish)
            .collect()
    }

    fn empty(family: &Family, stack: &Stack) -> Self {
        let (boxes, statistics, records, maps) = Default::default();
        Self { family: family.name.clone(), redshift: stack.redshift, boxes, statistics, records, maps }
    }

    /// A label for each box, repeated `each` times.
    pub(super) fn groups(&self, each: usize) -> Vec<String> {
        self.boxes.iter().flat_map(|own| vec![own.seed.0.to_string(); each]).collect()
    }

    /// The slabs' side, in pixels.
    pub fn side(&self) -> usize {
        self.statistics[0][0].geometry.shape()[0]
    }

    /// The units whose cosmology is `chosen`.
    pub(super) fn units(&self, chosen: impl Fn(&Cosmology) -> bool) -> Vec<usize> {
        let count = self.statistics[0][0].count();
        (0..count).filter(|unit| chosen(&self.boxes[unit * self.boxes.len() / count].cosmology)).collect()
    }
}
