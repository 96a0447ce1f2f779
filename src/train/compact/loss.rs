//! The compact generator's loss, between a generated map and the N-body map whose spectrum it has.

use super::summaries::{Bispectra, Concentration, Directions, Extrema, Field, Gradient, Summary};
use super::wasserstein::{Patches, distance};
use crate::Result;
use crate::field::{Map, Rings};
use crate::nn::Labels;
use crate::stats::Extremum;
use crate::train::data::Examples;
use crate::train::regression::Basis;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use std::sync::Arc;

const PIXEL_WEIGHT: f32 = 3.0;
const PATCH_WEIGHT: f32 = 1.0;
const FILTERS: usize = 12;

/// One mean of each summary's difference would let errors cancel between cosmologies, redshifts
/// and slabs. So there is a running mean of its product with each of these functions of them.
const FUNCTIONS: usize = 6;
/// The share of a step in each such mean. The trends are smaller than the mean, and need more maps.
const RATES: [f64; FUNCTIONS] = [0.12, 0.04, 0.04, 0.04, 0.04, 0.04];

pub(super) struct Loss {
    rings: Arc<Rings>,
    basis: Basis,
    /// Each with its weight.
    summaries: Vec<(f64, Box<dyn Summary>)>,
}

/// The loss of one map.
pub(super) struct Scored {
    /// The terms that depend on this map alone.
    pub value: f64,
    /// The gradient with respect to ln(1+δ).
    pub gradient: Vec<f32>,
    /// Each summary's difference times each function, for the running means.
    pub differences: Vec<f64>,
}

/// What the functions are made of. They depend on the N-body map only through its spectrum.
fn features(truth: &Field, labels: &Labels) -> [f64; FUNCTIONS - 1] {
    let rings = truth.squares.len();
    let level = |part: std::ops::Range<usize>| {
        (truth.squares[part].iter().sum::<f64>() / (truth.log.len() * rings) as f64).ln()
    };
    let (large, small) = (level(1..rings / 5), level(rings / 5..rings));
    [
        large + small,
        (large + small).powi(2),
        small - large,
        labels.cosmology.omega_m,
        1.0 / (1.0 + labels.redshift),
    ]
}

impl Loss {
    pub fn new(examples: &Examples, rings: Arc<Rings>) -> Result<Self> {
        let most = ((1 << 23) / rings.geometry().pixels()).min(509);
        let sample =
            examples.select(&crate::maps::spread_evenly(examples.truth.count(), most).collect::<Vec<_>>())?;
        let fields =
            sample.truth.collect("choosing bins", |map| Ok(Field::new(map.log_density(), &rings)))?;
        let rows: Vec<_> =
            fields.iter().zip(&sample.labels).map(|(field, labels)| features(field, labels)).collect();
        // A few maps, or large ones, differ too little for a trend to be told.
        let basis = Basis::new(if rows.len() < 32 { &rows[..1] } else { &rows[..] });
        let summaries: Vec<(f64, Box<dyn Summary>)> = vec![
            (0.3, Box::new(Extrema::new(Extremum::Peak, &fields))),
            (0.1, Box::new(Extrema::new(Extremum::Minimum, &fields))),
            (0.06, Box::new(Bispectra::general(rings.geometry())?)),
            (0.1, Box::new(Bispectra::squeezed(rings.geometry())?)),
            (0.02, Box::new(Concentration(rings.clone()))),
            (0.2, Box::new(Directions::new(rings.clone()))),
        ];
        Ok(Self { rings, basis, summaries })
    }

    /// The number of running means.
    pub fn means(&self) -> usize {
        FUNCTIONS * self.summaries.iter().map(|(_, summary)| summary.len()).sum::<usize>()
    }

    /// Moves the running means toward one map's differences, which are `share` of a step's.
    pub fn remember(running: &mut [f64], differences: &[f64], share: f64) {
        for ((mean, value), rate) in running.iter_mut().zip(differences).zip(RATES.iter().cycle()) {
            *mean += (value - *mean) * rate * share;
        }
    }

    /// Scores the generated ln(1+δ), given the running means.
    pub fn score(
        &self,
        log: &[f32],
        truth: &Map,
        labels: &Labels,
        running: &[f64],
        rng: &mut ChaCha8Rng,
    ) -> Scored {
        let shape = self.rings.geometry().shape();
        let [ours, truth] = [log.to_vec(), truth.log_density()].map(|log| Field::new(log, &self.rings));
        let mut gradient = Gradient::zeros(shape);
        let mut value = f64::from(PATCH_WEIGHT)
            * Patches::random(shape, rng).distance(
                [log, &truth.log],
                FILTERS,
                rng,
                PATCH_WEIGHT,
                &mut gradient.log,
            );

        // Slices of the plane of (value, margin): the first axis, and one at random.
        let angle = rng.random_range(0.0..std::f32::consts::PI);
        for (weight, along, across) in [(PIXEL_WEIGHT, 1.0, 0.0), (1.0, angle.cos(), 2.0 * angle.sin())] {
            let slice = |field: &Field| -> Vec<f32> {
                field
                    .log
                    .iter()
                    .zip(&field.margins[0].values)
                    .map(|(log, margin)| along * log + across * margin)
                    .collect()
            };
            let (more, of_slice) = distance(&slice(&ours), &slice(&truth));
            value += f64::from(weight) * more;
            for ((of_log, of_margin), of_slice) in
                gradient.log.iter_mut().zip(&mut gradient.margins[0]).zip(of_slice)
            {
                *of_log += weight * along * of_slice;
                *of_margin += weight * across * of_slice;
            }
        }

        let functions = self.basis.at(&features(&truth, labels));
        let mut expected = running
            .chunks(FUNCTIONS)
            .map(|means| means.iter().zip(&functions).map(|(mean, function)| mean * function).sum::<f64>());
        let mut differences = Vec::new();
        for (weight, summary) in &self.summaries {
            // One wild map must not steer many steps.
            let own: Vec<f64> =
                summary.differences(&ours, &truth).iter().map(|miss| miss.clamp(-10.0, 10.0)).collect();
            let usual: Vec<f64> = expected.by_ref().take(own.len()).collect();
            let pulls = if summary.is_stiff() {
                value += weight * own.iter().map(|miss| miss * miss).sum::<f64>() / own.len() as f64;
                &own
            } else {
                &usual
            };
            let pulls: Vec<f64> = pulls.iter().map(|miss| 2.0 * weight * miss / own.len() as f64).collect();
            summary.add_adjoint(&ours, &truth, &pulls, &mut gradient);
            differences.extend(
                own.into_iter().flat_map(|miss| functions.iter().map(move |function| function * miss)),
            );
        }
        Scored { value, gradient: gradient.total(&ours, &self.rings), differences }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;
    use crate::field::Geometry;
    use crate::lognormal::Ensemble;

    #[test]
    fn the_gradient_of_one_maps_terms_matches_finite_differences() {
        let maps = Ensemble::new(|k| 2.0 / (1.0 + k), Geometry::new(32, 41, 80.0).unwrap())
            .unwrap()
            .draw(3, Seed(1))
            .unwrap();
        let labels = Labels { cosmology: crate::Cosmology::FIDUCIAL, redshift: 0.0 };
        let examples = crate::train::Data::of_maps(&maps, labels).unwrap().training;
        let (loss, truth) =
            (Loss::new(&examples, Arc::new(Rings::new(maps.geometry()))).unwrap(), maps.get(0).unwrap());
        let log: Vec<f32> =
            maps.get(1).unwrap().log_density().iter().map(|log| 1.3 * log + 0.4 * log * log).collect();
        let score = |log: &[f32]| {
            loss.score(log, &truth, &labels, &vec![0.0; loss.means()], &mut Seed(3).stream("", 0))
        };
        let gradient = score(&log).gradient;
        let at = |step: f32| {
            score(&log.iter().zip(&gradient).map(|(log, gradient)| log + step * gradient).collect::<Vec<_>>())
                .value
        };
        let (found, expected) =
            (gradient.iter().map(|&g| f64::from(g * g)).sum::<f64>(), (at(0.05) - at(-0.05)) / 0.1);
        assert!((found / expected - 1.0).abs() < 5e-3, "{found} against {expected}");
    }
}
