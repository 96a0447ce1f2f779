//! N-body truth: a P3M simulator, and particles on grids.
//!
//! Inside the simulator, lengths are in cells of the force mesh and time is in units of 1/H₀.

mod born;
mod gravity;
mod grid;
mod initial;
mod mesh;
mod output;
mod pairs;
mod simulation;

pub use born::LightCone;
pub use gravity::Gravity;
pub use grid::{Gridded, grid, slabs_of, write_cube};
pub use initial::Amplitudes;
pub use output::{seed_in, simulate};
pub use simulation::{Accuracy, Run, Simulation};

/// Particles of equal mass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Particles {
    /// Comoving positions, in mesh cells.
    pub positions: Vec<[f32; 3]>,
    /// a² dx/dt.
    pub momenta: Vec<[f32; 3]>,
    /// Each one's place in the starting lattice, counted from 1.
    pub ids: Vec<u32>,
}
