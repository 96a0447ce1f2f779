//! Cosmological parameters and matter power spectra. Lengths are in Mpc/h.

mod growth;
mod halofit;
mod lensing;
mod linear;
mod parameters;
mod slab;
mod table;

pub use halofit::{Halofit, gaussian_variance};
pub use lensing::{Convergence, Lens};
pub use linear::{LinearPower, sigma_8};
pub use parameters::{Cosmology, check_redshift};
pub use slab::slab_power;
pub use table::PowerTable;
