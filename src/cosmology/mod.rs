//! Cosmological parameters and matter power spectra. Lengths are in Mpc/h.

mod growth;
mod linear;
mod parameters;
mod slab;
mod table;

pub use linear::{LinearPower, sigma_8};
pub use parameters::{Cosmology, check_redshift};
pub use slab::slab_power;
pub use table::PowerTable;
