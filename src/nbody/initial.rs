//! Initial conditions: a Gaussian field, and a lattice displaced by second-order Lagrangian
//! perturbation theory (Scoccimarro 1998).

use super::Particles;
use crate::cosmology::PowerTable;
use crate::field::{Cube, CubeModes, wrap};
use crate::seed::white_noise;
use crate::{Cosmology, Seed};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use std::f64::consts::TAU;

/// How the modes' amplitudes are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Amplitudes {
    /// At random, as in the universe
    #[default]
    Gaussian,
    /// Each at its rms, which cuts the noise in means but not in the right way for scatter
    Fixed,
    /// Fixed, with the sign reversed: the second box of a pair (Angulo & Pontzen 2016)
    FixedReversed,
}

/// The linear δ with this spectrum on a lattice of `side`³. Its Nyquist modes move no
/// particle, but they give lognormal maps their phases there.
pub(super) fn linear_field(
    power: &PowerTable,
    side: usize,
    box_size: f64,
    seed: Seed,
    amplitudes: Amplitudes,
) -> Cube {
    let cell = (box_size / side as f64).powi(3);
    let gains: Vec<f32> = (0..=3 * side * side / 4)
        .map(|squared| (power.at(TAU / box_size * (squared as f64).sqrt()) / cell).sqrt() as f32)
        .collect();
    let noise = Cube {
        planes: (0..side)
            .into_par_iter()
            .map(|plane| white_noise(&mut seed.stream("initial", plane), side * side))
            .collect(),
    };
    let rms = (side as f32).powf(1.5);
    let shaped = noise.forward().map(|index, mode| {
        let squared: usize = index.iter().map(|index| index.unsigned_abs().pow(2)).sum();
        if squared == 0 {
            return Complex32::ZERO;
        }
        gains[squared]
            * mode
            * match amplitudes {
                Amplitudes::Gaussian => 1.0,
                Amplitudes::Fixed => rms / mode.norm().max(1e-20),
                Amplitudes::FixedReversed => -rms / mode.norm().max(1e-20),
            }
    });
    shaped.inverse()
}

/// The field with modes `kernel(k) / k²` times the given ones, for k in radians a lattice cell.
fn over_k_squared(modes: &CubeModes, side: usize, kernel: impl Fn([f32; 3]) -> Complex32 + Sync) -> Cube {
    let changed = modes.clone().map(|index, mode| {
        let k = index.map(|index| (TAU * index as f64 / side as f64) as f32);
        if index == [0; 3] || index.iter().any(|index| 2 * index.unsigned_abs() == side) {
            Complex32::ZERO
        } else {
            mode * kernel(k) / (k[0] * k[0] + k[1] * k[1] + k[2] * k[2])
        }
    });
    changed.inverse()
}

/// Particles at scale factor `a`, on a mesh `refinement` times finer than the lattice, given the linear δ today.
pub(super) fn displaced_lattice(
    linear: &Cube,
    cosmology: &Cosmology,
    a: f64,
    refinement: usize,
) -> Particles {
    let (side, first) = (linear.side(), linear.clone().forward());
    // The second order's source is (δ² − Σ φᵢⱼ²)/2, where ∇²φ = δ.
    let mut source = Cube::zeros(side);
    let mut add_square = |field: &Cube, weight: f32| {
        source.planes.par_iter_mut().zip(&field.planes).for_each(|(sums, plane)| {
            sums.iter_mut().zip(plane).for_each(|(sum, value)| *sum += weight * value * value)
        });
    };
    add_square(&over_k_squared(&first, side, |k| (k[0] * k[0] + k[1] * k[1] + k[2] * k[2]).into()), 0.5);
    for (i, j) in [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)] {
        add_square(&over_k_squared(&first, side, |k| (k[i] * k[j]).into()), if i == j { -0.5 } else { -1.0 });
    }
    let second = source.forward();

    // The second order's growth and its rate are the fits of Bouchet et al. 1995.
    let (growth, share) = (cosmology.growth(a), cosmology.matter_share(a));
    let sizes = [growth, 3.0 / 7.0 * growth * growth * share.powf(-1.0 / 143.0)]
        .map(|size| (size * refinement as f64) as f32);
    let rates = [cosmology.growth_rate(a), 2.0 * share.powf(6.0 / 11.0)]
        .map(|rate| (rate * a * a * cosmology.expansion_rate(a)) as f32);
    let count = side.pow(3);
    let mut particles = Particles {
        positions: vec![[0.0; 3]; count],
        momenta: vec![[0.0; 3]; count],
        ids: (1..=count as u32).collect(),
    };
    for axis in 0..3 {
        let orders =
            [&first, &second].map(|modes| over_k_squared(modes, side, |k| Complex32::new(0.0, k[axis])));
        let planes = particles
            .positions
            .par_chunks_mut(side * side)
            .zip(particles.momenta.par_chunks_mut(side * side));
        planes.enumerate().for_each(|(x, (positions, momenta))| {
            for (at, (position, momentum)) in positions.iter_mut().zip(momenta).enumerate() {
                let moves = [0, 1].map(|order| sizes[order] * orders[order].planes[x][at]);
                position[axis] = wrap(
                    ([x, at / side, at % side][axis] * refinement) as f32 + moves[0] + moves[1],
                    (side * refinement) as f32,
                );
                momentum[axis] = rates[0] * moves[0] + rates[1] * moves[1];
            }
        });
    }
    particles
}
