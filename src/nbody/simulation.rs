//! Time stepping: kick-drift-kick, with factors that make linear growth exact (Feng et al. 2016).
//!
//! The steps are the same whichever redshifts are wanted. A snapshot is a part of one step's drift.

use super::initial::{displaced_lattice, linear_field};
use super::{Amplitudes, Gravity, Particles};
use crate::cosmology::{LinearPower, check_redshift};
use crate::error::ensure;
use crate::field::{Cube, Masses, Spline, wrap};
use crate::{Cosmology, Result, Seed};
use rayon::prelude::*;
use std::f64::consts::{PI, TAU};

/// Mesh cells for each cell of the starting lattice, along an axis.
const REFINEMENT: usize = 2;

/// The simulator's three constants. The defaults are calibrated on Quijote's fiducial spectra.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// The starting redshift. A lattice grows its shortest waves too slowly, so an earlier start loses power.
    pub start: f64,
    /// The steps from there to z = 0, equal in the scale factor.
    pub steps: usize,
    /// The softening length, as a fraction of the particles' spacing. One that is too short for the
    /// steps heats the haloes, which loses more power than softening does.
    pub softening: f64,
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { start: 30.0, steps: 72, softening: 0.11 }
    }
}

impl Accuracy {
    /// The scale factor after a number of steps.
    pub(super) fn time(&self, steps: f64) -> f64 {
        let done = steps.max(0.0) / self.steps as f64;
        done + (1.0 - done) / (1.0 + self.start)
    }
}

/// What to simulate.
#[derive(Clone, Debug)]
pub struct Run {
    /// The cosmology and its linear spectrum.
    pub power: LinearPower,
    /// Particles along a side.
    pub particles: usize,
    /// The box's side, in Mpc/h.
    pub box_size: f64,
    /// The seed of the initial field.
    pub seed: Seed,
    /// How that field's amplitudes are drawn.
    pub amplitudes: Amplitudes,
    /// The start, the steps and the softening.
    pub accuracy: Accuracy,
}

impl Run {
    /// 128³ particles in 250 Mpc/h, which is Quijote's particle spacing.
    pub fn new(power: LinearPower, seed: Seed) -> Self {
        Self {
            power,
            particles: 128,
            box_size: 250.0,
            seed,
            amplitudes: Amplitudes::Gaussian,
            accuracy: Accuracy::default(),
        }
    }

    /// # Errors
    /// If the run is outside the limits, its spectrum does not cover its box, or a redshift is
    /// before its start.
    pub fn check(&self, redshifts: &[f64]) -> Result<()> {
        let Accuracy { start, steps, softening } = self.accuracy;
        ensure!((8..=1024).contains(&self.particles), "there are {} particles a side, but the limits are 8 and 1024", self.particles; "--particles is the number along one side");
        let spacing = self.box_size / self.particles as f64;
        ensure!((0.1..=100.0).contains(&spacing), "the particles are {spacing} Mpc/h apart, but the simulator serves 0.1 to 100"; "give --box-size in Mpc/h");
        ensure!(
            (1.0..=1000.0).contains(&start)
                && (1..=10_000).contains(&steps)
                && (1e-3..=0.3).contains(&softening),
            "the start must be at z = 1 to 1000, the steps 1 to 10000 and the softening 0.001 to 0.3, but they are {start}, {steps} and {softening}"
        );
        ensure!(
            (1..=1000).contains(&redshifts.len()),
            "there are {} redshifts, but 1 to 1000 are needed",
            redshifts.len()
        );
        for &redshift in redshifts {
            check_redshift(redshift)?;
            ensure!(redshift <= start, "the redshift {redshift} is before the start, at z = {start}"; "pass a higher --start");
        }
        self.power.at_redshift(0.0).check_covers(TAU / self.box_size, 3_f64.sqrt() * PI / spacing)
    }

    /// Everything that the result depends on, as text.
    pub fn describe(&self) -> String {
        let spectrum = [0.003, 0.03, 0.1, 0.3, 1.0, 3.0]
            .map(|k| format!("{:.5e}", self.power.at_redshift(0.0).at(k)))
            .join(" ");
        format!(
            "{:?}, P(k) {spectrum}, {}^3 particles in {} Mpc/h, {:?}, {:?}, {:?}",
            self.power.cosmology(),
            self.particles,
            self.box_size,
            self.seed,
            self.amplitudes,
            self.accuracy
        )
    }

    /// The seed in what [`Self::describe`] gave.
    pub fn seed_of(description: &str) -> Option<Seed> {
        description.split_once("Seed(")?.1.split_once(')')?.0.parse().ok().map(Seed)
    }

    /// The linear δ, grown to today, at the nodes of the starting lattice.
    pub fn linear_field(&self) -> Cube {
        linear_field(&self.power.at_redshift(0.0), self.particles, self.box_size, self.seed, self.amplitudes)
    }

    /// A mesh cell, in Mpc/h.
    pub fn cell(&self) -> f64 {
        self.box_size / (REFINEMENT * self.particles) as f64
    }
}

/// A box on its way to z = 0.
pub struct Simulation {
    cosmology: Cosmology,
    accuracy: Accuracy,
    side: usize,
    gravity: Gravity,
    /// Positions at the start of step `step`, and momenta at the middle of the one before. Once
    /// `forces` is filled, the momenta are at this step's middle.
    particles: Particles,
    forces: Vec<[f32; 3]>,
    step: usize,
}

impl Simulation {
    /// Starts from a linear field, such as [`Run::linear_field`].
    pub fn new(run: &Run, linear: &Cube) -> Self {
        Self::resume(
            run,
            displaced_lattice(linear, run.power.cosmology(), 1.0 / (1.0 + run.accuracy.start), REFINEMENT),
            0,
        )
    }

    /// Goes on from what [`Self::advance`] handed over.
    pub fn resume(run: &Run, particles: Particles, step: usize) -> Self {
        let side = REFINEMENT * run.particles;
        let gravity = Gravity::new(side, (run.accuracy.softening * REFINEMENT as f64) as f32);
        Self {
            cosmology: *run.power.cosmology(),
            accuracy: run.accuracy,
            side,
            gravity,
            particles,
            forces: Vec::new(),
            step,
        }
    }

    /// A linear mode's momentum for each unit of its displacement today.
    fn momentum(&self, a: f64) -> f64 {
        a * a * self.cosmology.expansion_rate(a) * self.cosmology.growth_rate(a) * self.cosmology.growth(a)
    }

    fn kick(&self, from: f64, to: f64) -> f32 {
        ((self.momentum(to) - self.momentum(from))
            / self.cosmology.growth(self.accuracy.time(self.step as f64))) as f32
    }

    /// Steps on until the current step holds `redshift`; call it with falling redshifts. Between
    /// steps, `checkpoint` is given what [`Self::resume`] needs.
    ///
    /// # Errors
    /// Those of `checkpoint`.
    pub fn advance(
        &mut self,
        redshift: f64,
        mut checkpoint: impl FnMut(&Particles, usize) -> Result<()>,
    ) -> Result<()> {
        loop {
            let now = self.step as f64;
            if self.forces.is_empty() {
                self.forces = self.gravity.forces(&mut self.particles);
                self.particles.momenta = moved(
                    &self.particles.momenta,
                    &self.forces,
                    self.kick(self.accuracy.time(now - 0.5), self.accuracy.time(now + 0.5)),
                    |p| p,
                );
            }
            if 1.0 / (1.0 + redshift) <= self.accuracy.time(now + 1.0) {
                return Ok(());
            }
            self.forces = Vec::new();
            self.particles.positions = self.positions(1.0 / self.accuracy.time(now + 1.0) - 1.0);
            self.step += 1;
            checkpoint(&self.particles, self.step)?;
        }
    }

    /// Positions in mesh cells, at a redshift within the current step.
    pub fn positions(&self, redshift: f64) -> Vec<[f32; 3]> {
        let now = self.step as f64;
        let drift = (self.cosmology.growth(1.0 / (1.0 + redshift))
            - self.cosmology.growth(self.accuracy.time(now)))
            / self.momentum(self.accuracy.time(now + 0.5));
        moved(&self.particles.positions, &self.particles.momenta, drift as f32, |x| wrap(x, self.side as f32))
    }

    /// The particles at a redshift within the current step.
    pub fn particles(&self, redshift: f64) -> Particles {
        let kick = self.kick(self.accuracy.time(self.step as f64 + 0.5), 1.0 / (1.0 + redshift));
        Particles {
            positions: self.positions(redshift),
            momenta: moved(&self.particles.momenta, &self.forces, kick, |p| p),
            ids: self.particles.ids.clone(),
        }
    }

    /// δ on a grid of `side`³, at a redshift within the current step.
    pub fn overdensity(&self, redshift: f64, side: usize, spline: Spline) -> Cube {
        let (mut cube, scale) = (Cube::zeros(side), side as f32 / self.side as f32);
        for positions in self.positions(redshift).chunks(1 << 22) {
            cube.paint(
                spline,
                positions.iter().map(|position| position.map(|x| x * scale)).collect(),
                Masses::Equal(1.0),
            );
        }
        cube.into_overdensity()
    }
}

/// `then(value + factor · rate)` for each component.
fn moved(
    values: &[[f32; 3]],
    rates: &[[f32; 3]],
    factor: f32,
    then: impl Fn(f32) -> f32 + Sync,
) -> Vec<[f32; 3]> {
    values
        .par_iter()
        .zip(rates)
        .with_min_len(1 << 14)
        .map(|(value, rate)| [0, 1, 2].map(|axis| then(value[axis] + factor * rate[axis])))
        .collect()
}
