//! Rescales a log field, ring by ring, until its exponential has a given spectrum and mean.
//!
//! A round treats the rings as uncoupled: adding t·g to ring i of the log field g adds about
//! t·g·(1 + mean) to that ring of δ, so the ring's power is a quadratic in t. Anderson mixing over
//! the last few rounds takes care of the coupling.
//!
//! The other rings leak power into each ring. Where the leak alone is over the target, as happens
//! by chance in rings of a few modes, no gain will do. Such a ring is moved along δ's own modes
//! instead, which changes its phases. In the few maps for which that does not settle, the rings of δ
//! itself are rescaled to finish.

use crate::Result;
use crate::error::ensure;
use crate::field::math::{exp, mean, wide};
use crate::field::{Map, Quantity, Rings, Spectrum};
use std::collections::VecDeque;

/// The largest relative error in any ring's power that counts as converged.
pub const TOLERANCE: f64 = 1e-3;
/// The most rounds on the log field, and then on δ.
const MAX_ROUNDS: [usize; 2] = [40, 1000];
/// Under the tolerance, so that another program's rounding still finds it met.
const AIM: f64 = 0.9 * TOLERANCE;
/// Rounds that Anderson mixing looks back over.
const MEMORY: usize = 5;

/// The spectrum and mean that a map is to have.
#[derive(Clone, Debug)]
pub struct Target {
    /// Power in each of the [`Rings`], in (Mpc/h)². Ring 0 is not used.
    pub power: Vec<f64>,
    /// The mean of δ.
    pub mean: f64,
}

/// How close the solver came.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reached {
    /// The largest relative error in any ring's power.
    pub residual: f64,
    /// The rounds taken.
    pub rounds: usize,
    /// The rings in which the given phases could not be kept.
    pub moved_rings: usize,
}

impl Reached {
    /// Whether the residual is within [`TOLERANCE`].
    pub fn converged(&self) -> bool {
        self.residual <= TOLERANCE
    }
}

impl Target {
    /// The spectrum and mean of a map.
    ///
    /// # Errors
    /// Unless it is an overdensity with a positive mean density and some structure.
    pub fn of(map: &Map, rings: &Rings) -> Result<Self> {
        ensure!(
            map.quantity() == Quantity::Overdensity,
            "lognormal maps are made for overdensities, but this is a convergence"
        );
        let (mean, first) = (map.mean(), map.values()[0]);
        ensure!(mean > -1.0 && map.values().iter().any(|&value| value != first), "the map is blank, so it has no spectrum to match"; "leave it out");
        Ok(Self { power: rings.power(&rings.fft().forward(map.values())), mean })
    }

    /// The overdensity with this target's mean, for a density in any unit.
    fn overdensity(&self, mut density: Vec<f32>) -> Vec<f32> {
        let scale = ((1.0 + self.mean) / mean(&density)) as f32;
        // Single precision cannot tell a density under 6e-8 from none.
        wide!(density.iter_mut().for_each(|value| *value = (*value * scale - 1.0).max(-1.0 + f32::EPSILON)));
        density
    }

    /// The overdensity with this target's mean, for the modes of a log field.
    pub(super) fn exponential(&self, rings: &Rings, log: Spectrum) -> Vec<f32> {
        let mut density = rings.fft().inverse(log);
        wide!(density.iter_mut().for_each(|value| *value = exp(value.clamp(-25.0, 25.0))));
        self.overdensity(density)
    }

    /// The closest map that was found, starting from the modes of a log field.
    ///
    /// # Errors
    /// If the modes are not finite.
    pub fn reach(&self, rings: &Rings, mut log: Spectrum) -> Result<(Map, Reached)> {
        ensure!(log.modes.iter().all(|mode| mode.is_finite()), "the log field is not finite");
        log.modes[0] = 0.0.into();
        let mut moved = vec![false; self.power.len()];
        let mut history = History::default();
        let mut best: Option<Round> = None;
        let (mut damping, mut stalled, mut rounds) = (1.0, 0, 0);
        while rounds < MAX_ROUNDS[0] {
            rounds += 1;
            let mut round = Round::new(self, rings, log);
            let least = best.as_ref().map_or(f64::INFINITY, |best| best.output.norm);

            if round.output.residual < AIM {
                best = Some(round);
                break;
            }
            stalled = if round.output.norm < 0.9 * least { 0 } else { stalled + 1 };
            if round.output.norm > 2.0 * least || stalled % 8 == 7 {
                damping = if damping < 0.1 { 0.7 } else { damping / 2.0 };
                history = History::default();
                round = best.take_if(|best| best.output.norm < round.output.norm).unwrap_or(round);
            }
            let before = moved.clone();
            // Far from the solution a ring can seem out of reach when it is not.
            let next = round.step(self, rings, damping, &mut moved, rounds > 5 || stalled > 1);
            if moved != before {
                history = History::default();
            }
            log = history.mix(next, round.output.errors.clone());
            if round.output.norm <= least {
                best = Some(round);
            }
        }
        let mut best = best.expect("there is at least one round").output;
        for _ in 0..MAX_ROUNDS[1] {
            if best.residual < AIM {
                break;
            }
            rounds += 1;
            moved.iter_mut().zip(&best.errors).for_each(|(moved, error)| *moved |= error.abs() > TOLERANCE);
            best = best.rescaled(self, rings);
        }
        let reached = Reached {
            residual: best.residual,
            rounds,
            moved_rings: moved.iter().filter(|&&moved| moved).count(),
        };
        Ok((Map::new(rings.geometry(), Quantity::Overdensity, best.values)?, reached))
    }
}

/// An overdensity, and how far it is from the target.
struct Output {
    values: Vec<f32>,
    modes: Spectrum,
    power: Vec<f64>,
    /// ln(reached / target) for each ring.
    errors: Vec<f64>,
    norm: f64,
    residual: f64,
}

/// A log field and its exponential.
struct Round {
    log: Spectrum,
    output: Output,
}

impl Output {
    fn new(target: &Target, rings: &Rings, values: Vec<f32>) -> Self {
        let modes = rings.fft().forward(&values);
        let power = rings.power(&modes);
        // Rounding 1 + δ to single precision leaves white noise of about this power.
        let rounding = 1e-12 * rings.geometry().pixel().powi(2);
        let error = |ring: usize| {
            if ring == 0 { 0.0 } else { ((power[ring] + rounding) / (target.power[ring] + rounding)).ln() }
        };
        let errors: Vec<f64> = (0..power.len()).map(error).collect();
        let residual = errors.iter().map(|error| error.exp_m1().abs()).fold(0.0, f64::max);
        let norm = errors
            .iter()
            .zip(rings.counts())
            .map(|(error, count)| error * error * count.sqrt())
            .sum::<f64>()
            .sqrt();
        Self { values, modes, power, errors, norm, residual }
    }

    /// δ with each ring rescaled to its target, except that no pixel loses over half of its mass.
    fn rescaled(mut self, target: &Target, rings: &Rings) -> Self {
        rings.scale(
            &mut self.modes,
            &self.errors.iter().map(|error| (-error / 2.0).exp().min(10.0) as f32).collect::<Vec<_>>(),
        );
        let wanted = rings.fft().inverse(self.modes);
        let density = wanted
            .iter()
            .zip(&self.values)
            .map(|(wanted, old)| (1.0 + wanted).max((1.0 + old) / 2.0))
            .collect();
        Self::new(target, rings, target.overdensity(density))
    }
}

impl Round {
    fn new(target: &Target, rings: &Rings, log: Spectrum) -> Self {
        Self { output: Output::new(target, rings, target.exponential(rings, log.clone())), log }
    }

    /// The next log field. Rings that no gain can fix are marked in `moved`, if `may_move`.
    fn step(
        &self,
        target: &Target,
        rings: &Rings,
        damping: f64,
        moved: &mut [bool],
        may_move: bool,
    ) -> Spectrum {
        let (own, cross) = (rings.power(&self.log), rings.cross_power(&self.log, &self.output.modes));
        let response = 1.0 + target.mean;

        let (mut along_log, mut along_delta) = (vec![1.0; moved.len()], vec![0.0; moved.len()]);
        for ring in (1..moved.len()).filter(|&ring| self.output.errors[ring] != 0.0) {
            let (wanted, rescale) =
                (target.power[ring], (-self.output.errors[ring] / 2.0).exp().clamp(0.5, 2.0));
            let discriminant = cross[ring].powi(2) + own[ring] * (wanted - self.output.power[ring]);
            let gain = 1.0 + (discriminant.sqrt() - cross[ring]) / (response * own[ring]);
            let reachable = discriminant > 0.1 * own[ring] * wanted && gain > 0.1;
            moved[ring] |= may_move && !reachable;
            if moved[ring] {
                along_delta[ring] = (damping * (rescale - 1.0) / response) as f32;
            } else {
                along_log[ring] = if reachable { gain.clamp(0.5, 2.0) } else { rescale }.powf(damping) as f32;
            }
        }
        let mut next = self.log.clone();
        rings.scale(&mut next, &along_log);
        if moved.contains(&true) {
            let mut change = self.output.modes.clone();
            rings.scale(&mut change, &along_delta);
            next.modes.iter_mut().zip(&change.modes).for_each(|(mode, change)| *mode += change);
        }
        next
    }
}

/// Earlier rounds' proposals and errors, newest first.
#[derive(Default)]
struct History(VecDeque<(Spectrum, Vec<f64>)>);

impl History {
    /// The affine mix of the proposals whose errors mix to the least (Anderson 1965).
    fn mix(&mut self, proposal: Spectrum, errors: Vec<f64>) -> Spectrum {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let changes: Vec<Vec<f64>> = self
            .0
            .iter()
            .map(|(_, old)| errors.iter().zip(old).map(|(new, old)| new - old).collect())
            .collect();
        // Gauss-Seidel on the normal equations. Stopping early keeps near-singular ones tame.
        let (mut shares, mut left) = (vec![0.0; changes.len()], errors.clone());
        for (index, change) in changes.iter().enumerate().cycle().take(40 * changes.len()) {
            let more = dot(&left, change) / (dot(change, change) + 1e-30);
            shares[index] += more;
            left.iter_mut().zip(change).for_each(|(left, change)| *left -= more * change);
        }
        let mut mixed = proposal.clone();
        if shares.iter().all(|share| share.abs() < 5.0) {
            for ((old, _), &share) in self.0.iter().zip(&shares) {
                let parts = mixed.modes.iter_mut().zip(&old.modes).zip(&proposal.modes);
                wide!(parts.for_each(|((mixed, old), new)| *mixed += (old - new) * share as f32));
            }
        }
        self.0.truncate(MEMORY - 1);
        self.0.push_front((proposal, errors));
        mixed
    }
}
