use crate::common::*;
use proptest::prelude::*;
use psigan::field::wrap;
use psigan::nbody::{Gravity, Particles};
use statrs::function::erf::erfc;
use std::f64::consts::{PI, TAU};

const SIDE: usize = 32;

fn particles(positions: impl IntoIterator<Item = [f32; 3]>) -> Particles {
    let positions: Vec<[f32; 3]> =
        positions.into_iter().map(|position| position.map(|x| wrap(x, SIDE as f32))).collect();
    Particles {
        momenta: vec![[0.0; 3]; positions.len()],
        ids: (0..positions.len() as u32).collect(),
        positions,
    }
}

/// The pull toward a unit mass at `to` and all its images, for ∇²φ = ρ − ρ̄ (Ewald 1921).
fn ewald(to: [f64; 3]) -> [f64; 3] {
    let (side, mut force) = (SIDE as f64, [0.0; 3]);
    let alpha = 2.0 / side;
    for n in (0..729).map(|at| [at / 81, at / 9 % 9, at % 9].map(|index| f64::from(index - 4))) {
        let (r, k) = ([0, 1, 2].map(|axis| to[axis] + n[axis] * side), n.map(|n| TAU * n / side));
        let (distance, k2) = (length(r), length(k).powi(2));
        let near = (erfc(alpha * distance)
            + 2.0 * alpha * distance / PI.sqrt() * (-(alpha * distance).powi(2)).exp())
            / (4.0 * PI * distance.powi(3));
        let far = if k2 > 0.0 {
            (-k2 / (4.0 * alpha * alpha)).exp() / k2 * (k[0] * to[0] + k[1] * to[1] + k[2] * to[2]).sin()
                / side.powi(3)
        } else {
            0.0
        };
        (0..3).for_each(|axis| force[axis] += near * r[axis] + far * k[axis]);
    }
    force
}

fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// The force's error on one of two particles, over Newton's force at that distance.
fn pair_error(gravity: &Gravity, start: [f32; 3], distance: f64, seed: u64) -> f64 {
    let direction: [f64; 3] = std::array::from_fn(|axis| noise(seed, 3)[axis].into());
    let to = direction.map(|x| x * distance / length(direction));
    let mut pair = particles([start, [0, 1, 2].map(|axis| start[axis] + to[axis] as f32)]);
    let (forces, exact) = (gravity.forces(&mut pair), ewald(to));
    let force = forces[pair.ids.iter().position(|&id| id == 0).unwrap()];
    length([0, 1, 2].map(|axis| f64::from(force[axis]) * 2.0 / SIDE.pow(3) as f64 - exact[axis]))
        * 4.0
        * PI
        * distance
        * distance
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn pair_forces_match_an_ewald_sum(start in [-2.0..2.0_f32, -2.0..2.0_f32, -2.0..2.0_f32], ln_distance in -2.0..2.7_f64, seed: u64) {
        let error = pair_error(&Gravity::new(SIDE, 0.1), start, ln_distance.exp(), seed);
        // The mesh's anisotropy, which is worst near two cells.
        let allowed = if (0.7..6.0).contains(&ln_distance.exp()) { 0.1 } else { 0.01 };
        prop_assert!(error < allowed, "{error} at {} cells", ln_distance.exp());
    }

    #[test]
    fn momentum_is_conserved(count in 2..400_usize, spread in 0.3..20.0_f32, seed: u64) {
        let forces = Gravity::new(SIDE, 0.1).forces(&mut particles(noise(seed, 3 * count).as_chunks::<3>().0.iter().map(|position| position.map(|x| x * spread))));
        let total = length([0, 1, 2].map(|axis| forces.iter().map(|force| f64::from(force[axis])).sum()));
        prop_assert!(total < 1e-4 * forces.iter().map(|force| length(force.map(f64::from))).sum::<f64>(), "{total}");
    }
}

#[test]
fn the_rms_pair_error_is_small_at_every_distance() {
    let gravity = Gravity::new(SIDE, 0.1);
    for distance in [0.2, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 8.0] {
        let squares = (0..60).map(|seed| {
            pair_error(&gravity, std::array::from_fn(|axis| 9.0 * noise(seed + 99, 3)[axis]), distance, seed)
                .powi(2)
        });
        let rms = (squares.sum::<f64>() / 60.0).sqrt();
        println!("{distance} cells: {:.2}%", 100.0 * rms);
        assert!(rms < 0.04, "{rms} at {distance} cells");
    }
}
