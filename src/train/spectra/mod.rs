//! Predicting a slab's spectrum, and its scatter, from the cosmology and the redshift.
//!
//! The mean is Halofit through the slab, times a fitted correction that also takes in the pixel
//! window. The scatter is a fitted covariance of the logarithms of the slab's mean density and of
//! its power in bands.

mod draw;
mod theory;

pub use draw::Spectra;

use super::data::Examples;
use super::regression::{Basis, LogLinear, cholesky, hats, matrix, rows};
use crate::Result;
use crate::error::ensure;
use crate::field::{Geometry, Quantity, Reach, Rings};
use crate::maps::spread_evenly;
use crate::nn::Labels;
use crate::stats::Units;
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::f64::consts::SQRT_2;
use theory::Theory;

/// The correction is linear in k between this many knots, from 0 to the corner of the Fourier plane.
const KNOTS: usize = 24;
/// The bands' inner edges, over the Nyquist frequency.
const EDGES: [f64; 11] = [0.0624, 0.1249, 0.187, 0.265, 0.36, 0.47, 0.6, 0.75, 0.9, 1.05, 1.2];
/// The mean density, and each band.
const VARIABLES: usize = EDGES.len() + 2;
/// Their correlations are kept at this many amplitudes.
const AMPLITUDES: usize = 5;
/// The fit takes an even sample of the maps, of at most this many pixels.
const MAX_PIXELS: usize = 1 << 31;

/// The fit to a model's training maps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    /// The side of a square with a training map's area, in Mpc/h.
    side: f64,
    basis: Basis,
    /// The lowest and highest of each basis function in training. Beyond those, only theory changes.
    ranges: Vec<[f64; 2]>,
    /// The logarithm of the correction, for each basis function and knot.
    correction: Vec<Vec<f64>>,
    /// The logarithm of the variance, for each basis function and variable.
    variance: Vec<Vec<f64>>,
    /// The lowest and the highest amplitude.
    amplitudes: [f64; 2],
    /// The variables' correlations, at even steps between those.
    correlations: Vec<Vec<Vec<f64>>>,
    /// The modes of a training map in each band.
    modes: Vec<f64>,
    /// A little beyond the sharpest spike and the deepest hole in any training map.
    pub limits: Reach,
}

/// Each ring's weight on each knot.
fn shapes(rings: &Rings) -> Array2<f64> {
    let corner = SQRT_2 * rings.geometry().nyquist();
    matrix(&rings.wavenumbers().iter().map(|k| hats(k / corner, KNOTS)).collect::<Vec<_>>())
}

/// Each ring's modes in each band. Ring 0 is in none.
fn bands(rings: &Rings) -> Array2<f64> {
    Array2::from_shape_fn((rings.counts().len(), VARIABLES - 1), |(ring, band)| {
        let k = rings.wavenumbers()[ring] / rings.geometry().nyquist();
        if ring > 0 && EDGES.partition_point(|&edge| edge < k) == band { rings.counts()[ring] } else { 0.0 }
    })
}

/// The lowest and the highest.
fn ends(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

/// Halofit's power in each ring.
fn expected(theory: &Theory, rings: &Rings) -> Array1<f64> {
    rings.wavenumbers().iter().map(|&k| theory.slab.at(k.max(1e-3))).collect()
}

impl Predictor {
    /// Fewer maps than this cannot show their scatter.
    pub const MIN_MAPS: usize = 24;

    /// Gives none unless the maps are enough, and have the paper's pixel and depth, and cosmologies within the
    /// built-in linear spectrum's.
    pub(super) fn fit(examples: &Examples) -> Result<Option<Self>> {
        let geometry = examples.truth.geometry();
        let examples = examples.select(
            &spread_evenly(examples.truth.count(), MAX_PIXELS / geometry.pixels()).collect::<Vec<_>>(),
        )?;
        let (maps, rings) = (&examples.truth, Rings::new(geometry));
        if maps.count() < Self::MIN_MAPS
            || maps.quantity() != Quantity::Overdensity
            || !Geometry::is_papers(geometry.pixel(), maps.about.depth)
        {
            return Ok(None);
        }
        let theories = examples.labels.par_chunk_by(|a, b| a == b).map(|same| {
            let theory = Theory::new(&same[0]).ok()?;
            Some(vec![(expected(&theory, &rings), theory.features); same.len()])
        });
        let Some(theories) = theories.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let (mut ratios, features): (Vec<_>, Vec<_>) = theories.concat().into_iter().unzip();
        let measured = maps.collect("fitting spectra", |map| {
            Ok((map.mean(), rings.power(&rings.fft().forward(map.values())), Reach::of(&map)))
        })?;
        for (ratio, (_, power, _)) in ratios.iter_mut().zip(&measured) {
            ratio.iter_mut().zip(power).for_each(|(ratio, power)| *ratio = power / *ratio);
        }
        let ratios = matrix(&ratios.iter().map(|ratio| ratio.to_vec()).collect::<Vec<_>>());

        let basis = Basis::new(&features);
        let functions = matrix(&features.iter().map(|row| basis.at(row)).collect::<Vec<_>>());
        let (shapes, bands) = (shapes(&rings), bands(&rings));
        let simulations = Units::new(maps.count(), maps.groups()).count() as f64;
        // Theory holds on the largest scales, where maps have few modes, if their depth is known.
        let slack = if maps.about.depth.is_some() { 0.01 } else { 1.0 };
        let prior = |function: usize, knot: usize| {
            let k = SQRT_2 * knot as f64 / (KNOTS - 1) as f64;
            if function == 0 { slack + 8.0 * k * k } else { 0.003 + 0.4 * k.min(0.2) }
        };
        // A simulation is worth about three slabs, and its rings move together by about a tenth.
        let weights = bands.sum_axis(Axis(1)).mapv(|modes| simulations * modes / (1.0 / 3.0 + 0.02 * modes));
        let correction =
            LogLinear { basis: &functions, shapes: &shapes, weights, prior: &prior }.fit(&ratios);

        let modes = bands.sum_axis(Axis(0));
        let in_bands = (ratios / functions.dot(&correction).dot(&shapes.t()).exp()).dot(&bands) / &modes;
        let logs = Array2::from_shape_fn((maps.count(), VARIABLES), |(map, at)| match at {
            0 => (1.0 + measured[map].0).max(1e-3).ln(),
            _ if modes[at - 1] > 0.0 => in_bands[[map, at - 1]].max(1e-3).ln(),
            _ => 0.0,
        });
        let centred = &logs - &functions.dot(&(functions.t().dot(&logs) / maps.count() as f64));
        // Fitting the trends took up some of the scatter.
        let centred = centred / (1.0 - functions.pow2().sum() / (maps.count() as f64).powi(2)).sqrt();
        let variance = LogLinear {
            basis: &functions,
            shapes: &Array2::eye(VARIABLES),
            weights: Array1::from_elem(VARIABLES, simulations),
            prior: &|function, _| if function == 0 { 1e3 } else { 1.0 },
        }
        .fit(&centred.pow2());
        let unit = centred / (functions.dot(&variance) / 2.0).exp();

        let amplitudes = ends(features.iter().map(|row| row[0]));
        let shares = matrix(&features.iter().map(|row| Self::shares(amplitudes, row[0])).collect::<Vec<_>>());
        let correlation = |share: ndarray::ArrayView1<f64>| {
            // A little of the whole sample serves an amplitude that has no maps, and the identity keeps every rank.
            let share = (&share + 1e-3).insert_axis(Axis(1));
            let gram = unit.t().dot(&(&unit * &share)) / share.sum() + Array2::<f64>::eye(VARIABLES) * 1e-4;
            let scale = gram.diag().sqrt();
            rows(&(gram / &scale / scale.view().insert_axis(Axis(1))))
        };
        let reach = measured.iter().fold(measured[0].2, |reach, map| reach.or(map.2));
        Ok(Some(Self {
            limits: Reach { sharpness: 1.1 * reach.sharpness, lowest: reach.lowest / 2.0 },
            side: geometry.area().sqrt(),
            basis,
            ranges: functions.columns().into_iter().map(|column| ends(column.iter().copied())).collect(),
            correction: rows(&correction),
            variance: rows(&variance),
            amplitudes,
            correlations: shares.columns().into_iter().map(correlation).collect(),
            modes: modes.to_vec(),
        }))
    }

    /// The weight of each stored correlation at an amplitude.
    fn shares([lowest, highest]: [f64; 2], amplitude: f64) -> Vec<f64> {
        hats((amplitude - lowest) / (highest - lowest + 1e-9), AMPLITUDES)
    }

    /// The distribution of the spectra of maps with these labels and rings.
    ///
    /// # Errors
    /// If the cosmology is beyond the built-in linear spectrum's, or the stored fit is damaged.
    pub fn at(&self, labels: &Labels, rings: &Rings) -> Result<Spectra> {
        let theory = Theory::new(labels)
            .map_err(|error| error.help("choose a cosmology within Quijote's hypercube"))?;
        let within = |(value, [low, high]): (f64, &[f64; 2])| value.max(*low).min(*high);
        let functions =
            Array1::from_iter(self.basis.at(&theory.features).into_iter().zip(&self.ranges).map(within));
        let fills = |rows: &Vec<Vec<f64>>, count: usize, width: usize| {
            rows.len() == count && rows.iter().all(|row| row.len() == width)
        };
        ensure!(
            fills(&self.correction, functions.len(), KNOTS) && fills(&self.variance, functions.len(), VARIABLES)
                && self.correlations.iter().all(|rows| fills(rows, VARIABLES, VARIABLES)) && self.modes.len() == VARIABLES - 1,
            "the model's spectrum predictor is damaged"; "train the model again"
        );
        let mean =
            expected(&theory, rings) * shapes(rings).dot(&functions.dot(&matrix(&self.correction))).exp();

        let shares = Self::shares(self.amplitudes, theory.features[0]);
        let correlation = self
            .correlations
            .iter()
            .zip(shares)
            .fold(Array2::zeros((VARIABLES, VARIABLES)), |sum, (rows, share)| sum + matrix(rows) * share);
        let [lower, _] = cholesky(&correlation, 0.0);
        let deviations = (functions.dot(&matrix(&self.variance)) / 2.0).exp();
        let growth =
            theory.deviation_of_mean(rings.geometry().area().sqrt()) / theory.deviation_of_mean(self.side);
        Ok(Spectra::new(
            mean,
            theory.slab,
            lower * deviations.insert_axis(Axis(1)),
            &self.modes,
            growth,
            bands(rings),
        ))
    }
}
