//! P3M gravity in a periodic box (Hockney & Eastwood 1988).

use super::Particles;
use super::mesh::{Gradient, Mesh};
use super::pairs::{Neighbours, RANGE, THINNER};
use crate::field::{Cells, reordered};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

/// Finds −∇φ, where ∇²φ = δ.
pub struct Gravity {
    side: usize,
    mesh: Mesh,
    softening: f32,
}

impl Gravity {
    /// For a mesh of `side` cells, with a softening length in cells, beyond which the force is Newton's.
    ///
    /// # Panics
    /// If the mesh has fewer than 8 cells a side, or the softening is not positive.
    pub fn new(side: usize, softening: f32) -> Self {
        assert!(
            side >= 8 && softening > 0.0,
            "a mesh of {side} cells with softening {softening} is too small"
        );
        Self { side, mesh: Mesh::new(side), softening }
    }

    /// Sorts the particles, which lie in [0, side)³, by place, and gives the force on each in
    /// that order. The result does not depend on the threads.
    pub fn forces(&self, particles: &mut Particles) -> Vec<[f32; 3]> {
        let across = (self.side as f32 / RANGE) as usize;
        let (cells, order) = Cells::sort(&particles.positions, self.side, [across, across, THINNER * across]);
        particles.positions = reordered(&particles.positions, &order);
        particles.momenta = reordered(&particles.momenta, &order);
        particles.ids = reordered(&particles.ids, &order);
        drop(order);

        let positions = &particles.positions;
        let mass = (self.side as f32).powi(3) / positions.len() as f32;
        let potential = self.mesh.potential(&cells, positions, mass);
        let layer_of: Vec<u16> =
            positions.par_iter().map(|position| cells.along(2, position[2]) as u16).collect();
        let mut forces = vec![[0.0; 3]; positions.len()];
        let mut rest = forces.as_mut_slice();
        let sheets: Vec<&mut [[f32; 3]]> = (0..across)
            .map(|x| rest.split_off_mut(..cells.sheet(x).len()).expect("the sheets fill the list"))
            .collect();
        let buffers = || (Gradient::new(&potential), Neighbours::default());
        sheets.into_par_iter().enumerate().with_min_len(4).for_each_init(buffers, |(gradient, neighbours), (x, forces)| {
            let (layers, mut forces) = (cells.shape[2], forces.iter_mut());
            dispatch!(Level::new(), simd => for y in 0..across {
                neighbours.gather(&cells, positions, &layer_of, self.side as f32, [x, y]);
                let column = (x * across + y) * layers;
                for (&position, force) in positions[cells.starts[column] as usize..cells.starts[column + layers] as usize].iter().zip(&mut forces) {
                    let (near, far) = (neighbours.pull(simd, position, cells.along(2, position[2]), self.softening), gradient.at(simd, position));
                    for axis in 0..3 {
                        force[axis] = far[axis] + near[axis] * (mass / (4.0 * std::f32::consts::PI));
                    }
                }
            });
        });
        forces
    }
}
