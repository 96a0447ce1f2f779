//! Pairs of lognormal and N-body slabs, as in section 3.1 of Bhambra et al. 2024.

mod build;
mod convergence;
mod export;
mod quijote;
mod shard;
mod simulated;
mod split;

pub use build::{Built, Recipe, Share};
pub use convergence::{Lensed, Patches};
pub use export::Dataset;
pub use quijote::Quijote;
pub use shard::{Shard, Stack};
pub use simulated::{HYPERCUBE, Simulated};
pub use split::{Holdout, Role, Split, Splitting};

use crate::cosmology::LinearPower;
use crate::field::{Cube, Map, Slabs, Spline};
use crate::{Cosmology, Result, Seed};

/// The redshifts of Quijote's snapshots 0 to 4.
pub const REDSHIFTS: [f64; 5] = [3.0, 2.0, 1.0, 0.5, 0.0];
/// The redshifts that only run 663 has, to test interpolation.
pub const BETWEEN: [f64; 2] = [0.75, 0.25];

/// One simulation of a dataset.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its shard's name, and its maps' group label.
    pub name: String,
    /// A number that no other member has, for its random streams and its split.
    pub number: usize,
    /// What it is for.
    pub role: Role,
    /// Its cosmology.
    pub cosmology: Cosmology,
}

/// Where N-body slabs come from.
pub trait Source {
    /// All that its data depend on, apart from which members are chosen.
    fn describe(&self) -> String;

    /// Its simulations.
    ///
    /// # Errors
    /// If one is unfit, or cannot be had at these redshifts.
    fn members(&self, recipe: &Recipe) -> Result<Vec<Member>>;

    /// One simulation's slabs at falling redshifts.
    ///
    /// # Errors
    /// If it cannot be read or run.
    fn load(
        &self,
        member: &Member,
        power: &LinearPower,
        redshifts: &[f64],
        cut: &Cut,
        seed: Seed,
    ) -> Result<Loaded>;
}

/// One simulation's slabs.
pub struct Loaded {
    /// Where they are from.
    pub provenance: String,
    /// The slabs' depth, in Mpc/h.
    pub depth: f64,
    /// Those of the initial conditions, if there are any.
    pub initial: Option<Vec<Map>>,
    /// Those at each redshift.
    pub truth: Vec<(f64, Truth)>,
}

/// What is known of the N-body slabs at a redshift.
pub enum Truth {
    /// The slabs.
    Slabs(Vec<Map>),
    /// Only those at two redshifts that this one is midway between.
    Between([Vec<Map>; 2]),
}

/// How boxes become slabs.
#[derive(Clone, Debug)]
pub struct Cut {
    /// The assignment scheme.
    pub spline: Spline,
    /// The slabs along each axis; with none, as many of 62.5 Mpc/h as fit.
    pub slabs: Option<usize>,
    /// The axes that are cut along.
    pub axes: Vec<usize>,
}

impl Cut {
    /// The slabs' depth in cells, on a grid of `side` cells and `box_size` Mpc/h.
    ///
    /// # Errors
    /// If the slabs do not divide the grid, or an axis is not 0, 1 or 2.
    pub fn cells(&self, side: usize, box_size: f64) -> Result<usize> {
        crate::error::ensure!(
            !self.axes.is_empty()
                && self
                    .axes
                    .iter()
                    .enumerate()
                    .all(|(at, axis)| *axis < 3 && !self.axes[..at].contains(axis)),
            "the axes are {:?}, but each must be 0, 1 or 2, and given once",
            self.axes
        );
        self.slabs
            .map_or(Ok(((62.5 / box_size * side as f64).round() as usize).clamp(1, side.max(1))), |count| {
                Slabs::depth_of(count, side)
            })
    }

    /// The slabs along each axis in turn, and their depth in Mpc/h.
    pub(crate) fn apply(&self, cube: &Cube, box_size: f64) -> Result<(Vec<Map>, f64)> {
        let cells = self.cells(cube.side(), box_size)?;
        let slabs = self
            .axes
            .iter()
            .map(|&axis| cube.slabs(Slabs { axis, cells }, box_size))
            .collect::<Result<Vec<_>>>()?;
        Ok((slabs.concat(), box_size * cells as f64 / cube.side() as f64))
    }
}
