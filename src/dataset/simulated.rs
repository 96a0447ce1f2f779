//! Slabs from the built-in simulator.

use super::{Cut, Loaded, Member, Recipe, Role, Source, Split, Truth};
use crate::cosmology::LinearPower;
use crate::error::ensure;
use crate::nbody::{Accuracy, Run, Simulation};
use crate::{Cosmology, Result, Seed};
use rand::RngExt;

/// The limits of Quijote's Latin hypercube.
pub const HYPERCUBE: [[f64; 2]; 5] = [[0.1, 0.5], [0.03, 0.07], [0.5, 0.9], [0.8, 1.2], [0.6, 1.0]];
/// The cosmologies of its three runs that the paper sets apart (Villaescusa-Navarro et al. 2020).
const SET_APART: [(usize, [f64; 5]); 3] = [
    (1586, [0.2211, 0.05751, 0.6859, 0.9995, 0.7829]),
    (815, [0.1945, 0.04283, 0.7057, 1.1303, 0.8481]),
    (663, [0.3223, 0.04625, 0.7015, 0.9607, 0.8311]),
];
/// The paper's Table 3: low and high Ωm, each with low and high σ8.
const EXTREMES: [[f64; 5]; 4] = [
    [0.1663, 0.04783, 0.6173, 1.1467, 0.6461],
    [0.1289, 0.06325, 0.7293, 1.1537, 0.9489],
    [0.4599, 0.04055, 0.7287, 0.8505, 0.7011],
    [0.4423, 0.03533, 0.8267, 1.0009, 0.9151],
];
/// The most ordinary runs. The numbers of those set apart start here.
const MAX_RUNS: usize = 1_000_000;

/// Boxes across the hypercube, and those that the paper sets apart.
#[derive(Clone, Debug)]
pub struct Simulated {
    /// The numbers of the ordinary runs.
    pub runs: Vec<usize>,
    /// Run `i` has cosmology `i` of these; with none, point `i` of an even sequence through the hypercube.
    pub cosmologies: Option<Vec<Cosmology>>,
    /// The boxes of each of Quijote's cosmologies 1586, 815 and 663.
    pub reserved_boxes: usize,
    /// The boxes of each of the four extreme cosmologies.
    pub extreme_boxes: usize,
    /// Further redshifts for each ordinary run, at random from 1 to 3.
    pub random_redshifts: usize,
    /// Particles, and pixels, along a side.
    pub particles: usize,
    /// The box's side, in Mpc/h.
    pub box_size: f64,
    /// The simulator's constants.
    pub accuracy: Accuracy,
}

/// Point `run` of a Kronecker sequence, which fills the hypercube evenly however many are taken.
fn spread(run: usize) -> Cosmology {
    // The real root of x⁶ = x + 1, whose powers serve five dimensions as the golden ratio serves one.
    const ROOT: f64 = 1.134_724_138_401_519_4;
    let mut step = 1.0;
    Cosmology::from_array(HYPERCUBE.map(|[low, high]| {
        step /= ROOT;
        ((low + (high - low) * (0.5 + step * (run + 1) as f64).fract()) * 1e5).round() / 1e5
    }))
}

impl Simulated {
    fn run(&self, power: LinearPower, seed: Seed) -> Run {
        Run {
            particles: self.particles,
            box_size: self.box_size,
            accuracy: self.accuracy,
            ..Run::new(power, seed)
        }
    }
}

impl Source for Simulated {
    fn describe(&self) -> String {
        format!(
            "simulated: {}^3 particles in {} Mpc/h, {:?}, {} random redshifts",
            self.particles, self.box_size, self.accuracy, self.random_redshifts
        )
    }

    fn members(&self, recipe: &Recipe) -> Result<Vec<Member>> {
        let available = self.cosmologies.as_ref().map_or(MAX_RUNS, |list| list.len().min(MAX_RUNS));
        ensure!(
            self.runs.iter().all(|&run| run < available),
            "there are cosmologies only for runs below {available}"
        );
        ensure!(
            self.reserved_boxes.max(self.extreme_boxes) <= 10_000 && self.random_redshifts <= 100,
            "the limits are 10000 boxes of a cosmology and 100 random redshifts"
        );
        let cosmology = |run: usize| self.cosmologies.as_ref().map_or_else(|| spread(run), |list| list[run]);
        let mut members: Vec<Member> = self
            .runs
            .iter()
            .map(|&run| Member {
                name: format!("run-{run:04}"),
                number: run,
                role: Role::Ordinary,
                cosmology: cosmology(run),
            })
            .collect();
        let reserved = SET_APART.map(|(run, values)| {
            (format!("quijote-{run}"), Role::of_quijote(run), values, self.reserved_boxes)
        });
        let extremes = (0..4).map(|index| {
            (format!("extreme-{index}"), Role::Reserved(Split::Extremes), EXTREMES[index], self.extreme_boxes)
        });
        for (kind, (name, role, values, boxes)) in reserved.into_iter().chain(extremes).enumerate() {
            members.extend((0..boxes).map(|index| Member {
                name: format!("{name}-{index:02}"),
                number: MAX_RUNS * (kind + 1) + index,
                role,
                cosmology: Cosmology::from_array(values),
            }));
        }
        // With Quijote's own table, its runs that are set apart must not be trained on under another name.
        for member in members.iter_mut().filter(|member| member.role == Role::Ordinary) {
            let same = |values: &[f64; 5]| {
                values.iter().zip(member.cosmology.to_array()).all(|(a, b)| (a - b).abs() < 1e-9)
            };
            member.role = SET_APART
                .iter()
                .find(|(_, values)| same(values))
                .map_or(Role::Ordinary, |&(run, _)| Role::of_quijote(run));
        }
        recipe.cut.cells(self.particles, self.box_size)?;
        let checked = if self.cosmologies.is_some() { members.len() } else { 1 };
        members.iter().take(checked).try_for_each(|member| {
            self.run(recipe.power_of(member)?, recipe.seed).check(&recipe.redshifts_of(member.role))
        })?;
        Ok(members)
    }

    fn load(
        &self,
        member: &Member,
        power: &LinearPower,
        redshifts: &[f64],
        cut: &Cut,
        seed: Seed,
    ) -> Result<Loaded> {
        let (run, mut rng, mut redshifts) =
            (self.run(power.clone(), seed), seed.stream("redshifts", 0), redshifts.to_vec());
        redshifts.extend(
            (0..self.random_redshifts)
                .filter(|_| member.role == Role::Ordinary)
                .map(|_| f64::from(rng.random_range(1001..3000_u32)) / 1e3),
        );
        redshifts.sort_by(|a, b| b.total_cmp(a));
        redshifts.dedup();
        run.check(&redshifts)?;
        let linear = run.linear_field();
        let (initial, depth) = cut.apply(&linear, self.box_size)?;
        let (mut simulation, mut truth) = (Simulation::new(&run, &linear), Vec::new());
        for redshift in redshifts {
            simulation.advance(redshift, |_, _| Ok(()))?;
            truth.push((
                redshift,
                Truth::Slabs(
                    cut.apply(&simulation.overdensity(redshift, self.particles, cut.spline), self.box_size)?
                        .0,
                ),
            ));
        }
        Ok(Loaded { provenance: run.describe(), depth, initial: Some(initial), truth })
    }
}
