//! The same experiment for the density emulator: (Ωm, σ8) from one slab of a stored test box.

use super::inference::bands;
use super::outcome::{Outcome, table};
use super::posterior::{Amplitude, Likelihood, Linear};
use crate::field::{Map, Quantity};
use crate::nn::Labels;
use crate::report::record::{Record, Recorder};
use crate::report::table::Table;
use crate::report::{Family, TestBoxes};
use crate::seed::white_noise;
use crate::stats::Units;
use crate::train::regression::matrix;
use crate::{Cosmology, Emulator, Result, Seed, progress};
use ndarray::{Array2, Array3, Axis, s};
use rayon::prelude::*;

/// The parts into which the test boxes are cut, so that each is inferred after training on the others.
const FOLDS: usize = 4;

/// What is stored of each slab: its power in bands, its mean, its peaks, its bispectrum and its lowest density.
fn summaries(record: &Record) -> Array2<f64> {
    let power = bands(matrix(&record.each().map(|slab| slab.target().power).collect::<Vec<_>>()).view());
    let rest = record.each().zip(power.column(3)).map(|(slab, power)| {
        let reduced = f64::from(slab.bispectrum()) / (2.0 * power).exp();
        [slab.target().mean, slab.peaks().into(), reduced, f64::from(slab.extremes().lowest.max(1e-4)).ln()]
    });
    let rest = matrix(&rest.collect::<Vec<_>>());
    ndarray::concatenate![Axis(1), power, rest]
}

/// After training on N-body slabs, and on `count` lognormal and generated ones from the prior.
pub(super) fn experiment(count: usize, seed: Seed) -> Result<Table> {
    let (emulator, boxes) = (Emulator::shipped(), TestBoxes::shipped());
    let family =
        boxes.families.iter().find(|family| family.name == Family::HYPERCUBE && family.side == Family::TILE);
    let family = family.expect("the shipped boxes span the hypercube");
    let (stack, geometry) = (&family.stacks[0], family.geometry());
    let (recorder, prior) =
        (Recorder::new(geometry, &stack.bins)?, super::prior(&emulator, stack.redshift, seed)?);
    let bar = progress::bar("generating", count);
    let made = prior[..count].par_iter().enumerate().map(|(index, &cosmology)| {
        let (labels, own) =
            (Labels { cosmology, redshift: stack.redshift }, Seed(seed.0.wrapping_add(index as u64)));
        let noise = Map::new(
            geometry,
            Quantity::Overdensity,
            white_noise(&mut seed.stream("slab", index), geometry.pixels()),
        )?;
        let lognormal = emulator.spectra(&labels, &recorder.rings)?.lognormal(&noise, &recorder.rings)?;
        let generated = emulator.generate_sized(&cosmology, stack.redshift, family.side, 1, own)?.get(0)?;
        bar.inc(1);
        Ok([lognormal, generated].map(|map| recorder.record(&[map], 1)))
    });
    let made = made.collect::<Result<Vec<_>>>()?;

    let (observed, of_slabs) = (summaries(&stack.record), || {
        family.boxes.iter().flat_map(|own| std::iter::repeat_n(own, family.slabs))
    });
    let (cosmologies, names): (Vec<Cosmology>, Vec<String>) =
        of_slabs().map(|own| (own.cosmology, own.name.clone())).unzip();
    let infer = |summaries: &Array2<f64>, known: &[Cosmology], observed: &Array2<f64>| {
        let linear = Linear::fit(summaries, &Amplitude::SIGMA_8.logarithms(known));
        Likelihood::fit(&linear.of(summaries), known, &prior, Amplitude::SIGMA_8)
            .samples(&linear.of(observed), seed)
    };
    let fold = |fold: usize| -> Array3<f32> {
        let [first, last] = [fold, fold + 1].map(|edge| edge * family.boxes.len() / FOLDS * family.slabs);
        let others: Vec<usize> = (0..first).chain(last..names.len()).collect();
        let known: Vec<Cosmology> = others.iter().map(|&slab| cosmologies[slab]).collect();
        infer(&observed.select(Axis(0), &others), &known, &observed.slice(s![first..last, ..]).to_owned())
    };
    let folds: Vec<_> = (0..FOLDS).map(fold).collect();
    let of_truth = ndarray::concatenate(Axis(0), &folds.iter().map(|fold| fold.view()).collect::<Vec<_>>())
        .map_err(crate::Error::new)?;
    let of_made = [0, 1].map(|kind| {
        infer(
            &summaries(&Record::joined(&made.iter().map(|both| both[kind].clone()).collect::<Vec<_>>())),
            &prior[..count],
            &observed,
        )
    });
    let (truth, units) =
        (Amplitude::SIGMA_8.logarithms(&cosmologies).exp(), Units::new(names.len(), Some(&names)));
    let outcomes = [of_truth]
        .into_iter()
        .chain(of_made)
        .enumerate()
        .map(|(kind, samples)| Outcome::new([0, kind], &samples, &truth, &units, seed));
    let note = format!(
        "The shipped density emulator's generate, on its {} test boxes. Each posterior is from one slab of 128² at z = {}. Training on N-body slabs leaves out each quarter of the boxes in turn.",
        family.boxes.len(),
        stack.redshift
    );
    Ok(table(
        ["Inference on held-out N-body slabs", &note],
        &outcomes.collect::<Vec<_>>(),
        &prior,
        Amplitude::SIGMA_8,
    ))
}
