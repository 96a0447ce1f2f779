//! The compact generator's loss, between a generated map and the N-body map whose spectrum it has.

use super::summaries::{Bispectra, Peaks};
use super::wasserstein::{Margins, Patches, distance};
use crate::field::math::{deviation, exp};
use crate::field::{Fft, Map};
use crate::stats::{Binning, Bins, Statistics};
use crate::{Maps, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

const PIXEL_WEIGHT: f32 = 3.0;
const PATCH_WEIGHT: f32 = 1.0;
const PEAK_WEIGHT: f64 = 0.1;
const BISPECTRUM_WEIGHT: f64 = 0.02;
const FILTERS: usize = 12;

pub(super) struct Loss {
    fft: Fft,
    peaks: Peaks,
    bispectra: Bispectra,
}

/// The loss of one map.
pub(super) struct Scored {
    /// The Wasserstein terms.
    pub value: f64,
    /// The gradient with respect to ln(1+δ).
    pub gradient: Vec<f32>,
    /// The summaries' differences, for the running mean.
    pub differences: Vec<f64>,
}

impl Loss {
    pub fn new(maps: &Maps) -> Result<Self> {
        let sample = maps.sample(256, 1 << 22);
        let statistics = Statistics::measure(&sample, &Binning::new(Bins::Gate, &sample)?)?;
        let usual = statistics
            .column("peak_counts")
            .expect("peaks are measured")
            .mean()
            .into_iter()
            .flatten()
            .collect();
        Ok(Self {
            fft: Fft::new(maps.geometry().shape()),
            peaks: Peaks::new(&statistics.binning.peaks, usual),
            bispectra: Bispectra::new(maps.geometry())?,
        })
    }

    /// The number of summaries.
    pub fn summaries(&self) -> usize {
        self.peaks.len() + self.bispectra.len()
    }

    /// Scores the generated ln(1+δ), given the running mean of the summaries' differences.
    pub fn score(&self, log: &[f32], truth: &Map, running: &[f64], rng: &mut ChaCha8Rng) -> Scored {
        let (shape, true_log) = (self.fft.shape(), truth.log_density());
        let (margins, true_margins) = (Margins::of(log, shape), Margins::of(&true_log, shape));
        let (mut gradient, mut of_margins) = (vec![0.0; log.len()], vec![0.0; log.len()]);
        let mut value = f64::from(PATCH_WEIGHT)
            * Patches::random(shape, rng).distance(
                [log, &true_log],
                FILTERS,
                rng,
                PATCH_WEIGHT,
                &mut gradient,
            );

        // Slices of the plane of (value, margin): the first axis, and one at random.
        let angle = rng.random_range(0.0..std::f32::consts::PI);
        for (weight, along, across) in [(PIXEL_WEIGHT, 1.0, 0.0), (1.0, angle.cos(), 2.0 * angle.sin())] {
            let slice = |log: &[f32], margins: &Margins| -> Vec<f32> {
                log.iter().zip(&margins.values).map(|(log, margin)| along * log + across * margin).collect()
            };
            let (more, of_slice) = distance(&slice(log, &margins), &slice(&true_log, &true_margins));
            value += f64::from(weight) * more;
            for ((gradient, of_margin), of_slice) in gradient.iter_mut().zip(&mut of_margins).zip(of_slice) {
                *gradient += weight * along * of_slice;
                *of_margin += weight * across * of_slice;
            }
        }

        let (running_peaks, running_bispectra) = running.split_at(self.peaks.len());
        let pulls = |running: &[f64], weight: f64| -> Vec<f64> {
            running.iter().map(|mean| 2.0 * weight * mean / running.len() as f64).collect()
        };
        let counts =
            self.peaks.measure(log, &margins).into_iter().zip(self.peaks.measure(&true_log, &true_margins));
        let mut differences: Vec<f64> = counts.map(|(ours, theirs)| ours - theirs).collect();
        self.peaks.add_adjoint(
            log,
            &margins,
            &pulls(running_peaks, PEAK_WEIGHT),
            deviation(&true_log) as f32,
            [&mut gradient, &mut of_margins],
        );
        margins.add_adjoint(&of_margins, &mut gradient);

        let density: Vec<f32> = log.iter().map(|&log| exp(log)).collect();
        let (spectrum, true_spectrum) = (self.fft.forward(&density), self.fft.forward(truth.values()));
        let scales = self.bispectra.scales(&true_spectrum);
        let bispectra =
            self.bispectra.measure(&spectrum).into_iter().zip(self.bispectra.measure(&true_spectrum));
        differences.extend(bispectra.zip(&scales).map(|((ours, theirs), scale)| (ours - theirs) * scale));
        let weights: Vec<f64> = pulls(running_bispectra, BISPECTRUM_WEIGHT)
            .iter()
            .zip(&scales)
            .map(|(pull, scale)| pull * scale)
            .collect();
        let of_density = self.fft.inverse(self.bispectra.adjoint(&spectrum, &weights));
        gradient
            .iter_mut()
            .zip(of_density.iter().zip(&density))
            .for_each(|(gradient, (more, density))| *gradient += more * density);
        Scored { value, gradient, differences }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;
    use crate::field::Geometry;
    use crate::lognormal::Ensemble;

    #[test]
    fn the_wasserstein_gradient_matches_finite_differences() {
        let maps = Ensemble::new(|k| 2.0 / (1.0 + k), Geometry::new(32, 41, 80.0).unwrap())
            .unwrap()
            .draw(3, Seed(1))
            .unwrap();
        let (loss, truth) = (Loss::new(&maps).unwrap(), maps.get(0).unwrap());
        let log: Vec<f32> =
            maps.get(1).unwrap().log_density().iter().map(|log| 1.3 * log + 0.4 * log * log).collect();
        let score =
            |log: &[f32]| loss.score(log, &truth, &vec![0.0; loss.summaries()], &mut Seed(3).stream("", 0));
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
