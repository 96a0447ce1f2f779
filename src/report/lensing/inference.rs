//! Inferring (Ωm, S8) from held-out N-body maps, after training on each kind of map.

use super::Sample;
use super::outcome::Outcome;
use super::posterior::{Amplitude, Likelihood, Linear};
use crate::maps::ShapeNoise;
use crate::stats::{Binning, Bins, Statistics, Units};
use crate::train::Compression;
use crate::{Cosmology, Maps, Result, Seed};
use ndarray::{Array2, ArrayView2, Axis, s};

/// About that of Rubin's ten years.
pub(super) const NOISE: ShapeNoise = ShapeNoise { ellipticity: 0.26, galaxies: 27.0 };

/// The logarithm of the power in six bands, from a row of rings for each map.
pub(super) fn bands(rings: ArrayView2<f64>) -> Array2<f64> {
    let edge =
        |band: usize| (rings.ncols() as f64 * [0.0, 0.06, 0.12, 0.22, 0.36, 0.55, 1.0][band]).ceil() as usize;
    Array2::from_shape_fn((rings.nrows(), 6), |(map, band)| {
        (rings.slice(s![map, edge(band)..edge(band + 1)]).sum() + 1e-300).ln()
    })
}

/// Those of C(ℓ), and the counts of pixels, peaks and minima.
fn summaries(maps: &Maps, binning: &Binning) -> Result<Array2<f64>> {
    let statistics = Statistics::measure(maps, binning)?;
    let columns = statistics.columns().map(|column| {
        let values = column.values.mapv(f64::from);
        if column.series.key == "power" { bands(values.view()) } else { values }
    });
    let columns: Vec<_> = columns.collect();
    ndarray::concatenate(Axis(1), &columns.iter().map(|column| column.view()).collect::<Vec<_>>())
        .map_err(crate::Error::new)
}

/// Both methods for each training set. The N-body set is first, and the compressors take `steps` steps.
pub(super) fn run(
    training: &[Sample; 3],
    test: &Sample,
    prior: &[Cosmology],
    steps: usize,
    seed: Seed,
) -> Result<Vec<Outcome>> {
    let noisy =
        |maps: &Maps, draw: usize| maps.with_shape_noise(NOISE, Seed(seed.0.wrapping_add(draw as u64)));
    let (observed, keys) =
        (noisy(&test.maps, 0)?.load()?, ["power", "pixel_counts", "peak_counts", "minima_counts"]);
    let binning = Binning {
        statistics: keys.map(String::from).into(),
        ..Binning::new(Bins::Gate, &noisy(&training[0].maps, 1)?)?
    };
    let (of_observed, mut outcomes) = (summaries(&observed, &binning)?, Vec::new());
    let (truth, units) = (
        Amplitude::S8.logarithms(&test.cosmologies).exp(),
        Units::new(test.maps.count(), test.maps.groups()),
    );
    for (kind, Sample { maps, cosmologies }) in training.iter().enumerate() {
        let (wanted, own) = (Amplitude::S8.logarithms(cosmologies), noisy(maps, 1)?);
        let of_own = summaries(&own, &binning)?;
        let (linear, network) = (
            Linear::fit(&of_own, &wanted),
            Compression::train(|step| noisy(maps, 2 + step), &wanted, steps, seed)?,
        );
        let estimates =
            [[linear.of(&of_own), linear.of(&of_observed)], [network.of(&own)?, network.of(&observed)?]];
        for (method, [known, observed]) in estimates.iter().enumerate() {
            let samples = Likelihood::fit(known, cosmologies, prior, Amplitude::S8).samples(observed, seed);
            outcomes.push(Outcome::new([method, kind], &samples, &truth, &units, seed));
        }
    }
    outcomes.sort_by_key(|outcome| outcome.method);
    Ok(outcomes)
}
