//! What a flow gives when its source is the shifted lognormal: maps from noise, their gradients, and ln p(x | θ).

use super::flow::{Flow, Gradient, runge_kutta};
use crate::cosmology::Convergence;
use crate::error::{bail, ensure};
use crate::field::Map;
use crate::field::math::dot;
use crate::lognormal::ShiftedLognormal;
use crate::nn::{Labels, values};
use crate::train::flow::Source;
use crate::{Result, Seed};
use rand::RngExt;

/// How the velocity's divergence is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// From this many random vectors of ±1 (Hutchinson 1989), at least two. Map `index` has its own.
    Probes {
        /// Their number.
        count: usize,
        /// Their seed.
        seed: Seed,
        /// Which of the seed's streams they come from.
        index: usize,
    },
    /// Pixel by pixel, for maps of at most 4096.
    Exact,
}

/// A natural logarithm, and its standard error from the probes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogValue {
    /// The estimate.
    pub value: f64,
    /// Its standard error. The solver's own error is not in it.
    pub error: f64,
}

impl Flow {
    /// The same flow, with densities and volumes that leave out this many pixels at each edge.
    ///
    /// Where a map's edges do not join, the seam would count as small-scale power. ln p is a sum of a term
    /// for each pixel, which depends on those near it. The inner terms make a composite likelihood that the seam does not bias.
    #[must_use]
    pub fn with_margin(self, margin: usize) -> Self {
        Self { margin, ..self }
    }

    /// Whether each pixel is within the margin's inner edge.
    fn inner(&self) -> Result<Vec<bool>> {
        let ([rows, cols], margin) = (self.rings.geometry().shape(), self.margin);
        ensure!(margin < rows.min(cols).div_ceil(2), "a margin of {margin} pixels leaves nothing of {rows}×{cols}"; "lower --margin");
        Ok((0..rows * cols)
            .map(|at| {
                (margin..rows - margin).contains(&(at / cols))
                    && (margin..cols - margin).contains(&(at % cols))
            })
            .collect())
    }

    /// The source at these labels.
    ///
    /// # Errors
    /// If the flow was trained from other maps, or the labels are outside its range.
    pub fn source(&self, labels: &Labels) -> Result<ShiftedLognormal> {
        self.emulator.check_labels(labels)?;
        self.any_source(labels)
    }

    fn any_source(&self, labels: &Labels) -> Result<ShiftedLognormal> {
        let Source::Lognormal(cell) = self.space.source else {
            bail!("this flow was trained from maps whose density is not known, and not from the built-in shifted lognormal"; "use psigan emulate, or train on convergence maps with no --source");
        };
        let sky = self.rings.geometry();
        Ok(ShiftedLognormal::new(
            &Convergence::new(&labels.cosmology, labels.redshift, cell, sky.pixel())?,
            sky,
        ))
    }

    fn source_map(&self, source: &ShiftedLognormal, noise: &[f32]) -> Result<Map> {
        ensure!(
            noise.len() == self.rings.geometry().pixels(),
            "{} values of noise do not fill {}",
            noise.len(),
            self.rings.geometry()
        );
        source.map(noise)
    }

    /// The map for one unit normal value in each pixel.
    ///
    /// # Errors
    /// As [`Self::source`] and [`Self::forward`], or if the noise does not fill the geometry.
    pub fn generate(&self, noise: &[f32], labels: &Labels) -> Result<Map> {
        self.forward(&self.source_map(&self.source(labels)?, noise)?, labels)
    }

    /// The gradient of Σ weight·[`Self::generate`] with respect to the noise and the labels. The
    /// lognormal's own response to a label comes from central differences of its spectrum.
    ///
    /// # Errors
    /// As [`Self::generate`] and [`Self::pull_back`].
    pub fn gradient(&self, noise: &[f32], labels: &Labels, weights: &[f32]) -> Result<Gradient> {
        let source = self.source(labels)?;
        let map = self.source_map(&source, noise)?;
        let Gradient { input, labels: mut of_labels } = self.pull_back(&map, labels, weights)?;
        for (at, gain) in self.space.gain().into_iter().enumerate().filter(|(_, gain)| *gain > 0.0) {
            let step = 2e-3 * labels.to_array()[at].max(gain.recip());
            let moved = |by: f64| {
                let mut moved = labels.to_array();
                moved[at] += by;
                self.any_source(&Labels::from_array(moved))?.map(noise)
            };
            // At the edge of what theory covers, the difference is to one side.
            let sides = [step, -step].map(|by| moved(by).map_or((0.0, map.clone()), |moved| (by, moved)));
            let [(up, above), (down, below)] = &sides;
            let change: Vec<f32> =
                above.values().iter().zip(below.values()).map(|(above, below)| above - below).collect();
            of_labels[at] += dot([&input, &change]) / (up - down);
        }
        Ok(Gradient { input: source.pull_back(&map, &input), labels: of_labels })
    }

    /// [`Self::inverse`], and the logarithm of its Jacobian's determinant: minus the integral of the
    /// divergence. For an overdensity, that is between the fields ln(1+δ).
    ///
    /// # Errors
    /// As [`Self::inverse`], or if there are too few probes or too many.
    pub fn inverse_with_volume(
        &self,
        target: &Map,
        labels: &Labels,
        trace: Trace,
    ) -> Result<(Map, LogValue)> {
        let ((field, row), pixels) = (self.enter(target, labels)?, target.values().len());
        let count = if let Trace::Probes { count, .. } = trace { count } else { pixels };
        ensure!(
            (2..=4096).contains(&count),
            "the trace would take {count} probes, but it takes from 2 to 4096"
        );
        let inner = self.inner()?;
        // Each probe is the same all along the path, so the probes' totals are independent.
        let probe = |number: usize| -> Vec<f32> {
            match trace {
                Trace::Exact => (0..pixels).map(|at| f32::from(at == number && inner[at])).collect(),
                Trace::Probes { seed, index, .. } => {
                    let mut rng = seed.stream("probe", index * 4096 + number);
                    inner
                        .iter()
                        .map(|&inner| f32::from(inner) * if rng.random() { 1.0 } else { -1.0 })
                        .collect()
                }
            }
        };
        let (mut totals, fixed) = (vec![0.0; count], self.weights.differentiable());
        let mut field = self.stage(0, &self.weights, field, &row, true);
        for at in 1..=self.steps {
            crate::workers::check()?;
            let (time, length) = self.clock(at, true);
            field = runge_kutta(field, time, length, |field, time, weight| {
                for (number, total) in totals.iter_mut().enumerate() {
                    let (input, probe) = (field.clone().autodiff().require_grad(), probe(number));
                    let velocity =
                        self.network.of(&fixed, &self.rings, input.clone(), row.clone().autodiff(), time);
                    let found = (velocity * self.tensor(probe.clone(), &fixed)).sum().backward();
                    *total += f64::from(weight)
                        * dot([
                            &values(input.grad(&found).expect("the velocity depends on the field")),
                            &probe,
                        ]);
                }
                self.network.of(&self.weights, &self.rings, field, row.clone(), time)
            });
        }
        let totals = ndarray::Array1::from(totals);
        let volume = match trace {
            Trace::Exact => LogValue { value: totals.sum(), error: 0.0 },
            Trace::Probes { .. } => LogValue {
                value: totals.sum() / count as f64,
                error: totals.std(1.0) / (count as f64).sqrt(),
            },
        };
        Ok((self.leave(self.stage(self.steps + 1, &self.weights, field, &row, true))?, volume))
    }

    /// ln p(map | labels), as a density over the pixels' values. It is −∞ for a map that the flow cannot make.
    ///
    /// # Errors
    /// As [`Self::source`] and [`Self::inverse_with_volume`].
    pub fn log_density(&self, map: &Map, labels: &Labels, trace: Trace) -> Result<LogValue> {
        let source = self.source(labels)?;
        let (start, volume) = self.inverse_with_volume(map, labels, trace)?;
        Ok(LogValue { value: source.log_density(&start, &self.inner()?) + volume.value, ..volume })
    }
}
