//! The sets of Table 2 in Bhambra et al. 2024. A map's set depends on no other map.

use super::{BETWEEN, Member};
use crate::error::ensure;
use crate::{Result, Seed};
use clap::ValueEnum;
use rand::RngExt;
use std::fmt;

/// A set of maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Split {
    /// For training
    Train,
    /// For model selection
    Validation,
    /// Held out, from across the hypercube
    Test,
    /// The cosmology of Quijote's run 1586, never trained on
    #[value(name = "cosmology-1586")]
    Cosmology1586,
    /// The cosmology of run 815, never trained on
    #[value(name = "cosmology-815")]
    Cosmology815,
    /// The cosmology of run 663 at z = 0.25 and 0.75
    Redshift,
    /// The four extreme cosmologies of the paper's Table 3
    Extremes,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no split is hidden").get_name())
    }
}

/// What a simulation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is shared out between training, validation and testing.
    Ordinary,
    /// All its maps are in one set.
    Reserved(Split),
    /// It has maps between the usual redshifts.
    Interpolation,
}

impl Role {
    /// The role of a run of Quijote's Latin hypercube.
    pub fn of_quijote(run: usize) -> Self {
        match run {
            1586 => Self::Reserved(Split::Cosmology1586),
            815 => Self::Reserved(Split::Cosmology815),
            663 => Self::Interpolation,
            _ => Self::Ordinary,
        }
    }
}

/// What is held out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Holdout {
    /// Whole simulations, since the slabs of one box are correlated
    #[default]
    Simulation,
    /// Single slices, as in the paper
    Slice,
}

/// How ordinary maps are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Splitting {
    /// What is held out.
    pub holdout: Holdout,
    /// The share for testing.
    pub test: f64,
    /// The share of the rest for validation.
    pub validation: f64,
}

impl Splitting {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            [self.test, self.validation].iter().all(|share| (0.0..=1.0).contains(share)),
            "the test and validation fractions are {} and {}, but each must be from 0 to 1",
            self.test,
            self.validation
        );
        Ok(())
    }

    /// The set of one slab of a simulation at a redshift.
    pub fn of(&self, member: &Member, redshift: f64, slab: usize) -> Split {
        let place = match (member.role, self.holdout) {
            (Role::Reserved(split), _) => return split,
            (Role::Interpolation, _) if BETWEEN.contains(&redshift) => return Split::Redshift,
            // Its other redshifts show the same structures.
            (Role::Interpolation, Holdout::Simulation) => return Split::Test,
            // Steps of the golden ratio give nearly the asked shares in any run of consecutive numbers.
            (_, Holdout::Simulation) => (0.5 + member.number as f64 * 0.618_033_988_749_895).fract(),
            (_, Holdout::Slice) => {
                Seed(redshift.to_bits()).stream("split", member.number << 16 | slab).random()
            }
        };
        match place {
            _ if place < self.test => Split::Test,
            _ if place < self.test + (1.0 - self.test) * self.validation => Split::Validation,
            _ => Split::Train,
        }
    }
}
