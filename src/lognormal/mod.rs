//! Lognormal maps with a given spectrum (Coles & Jones 1991).

mod ensemble;
mod matched;
mod partner;
mod shifted;
mod solver;

pub use ensemble::Ensemble;
pub use matched::Matched;
pub use partner::{Phases, partner, partners, rough_partner};
pub use shifted::ShiftedLognormal;
pub use solver::{Reached, TOLERANCE, Target};

use crate::field::{Fft, Geometry, Spectrum};
use rustfft::FftNum;
use rustfft::num_traits::Float;

/// The spectrum whose correlation function is `change` of the given spectrum's.
fn through_correlation<T: FftNum + Float>(
    fft: &Fft<T>,
    geometry: Geometry,
    power: Spectrum<T>,
    mut change: impl FnMut(T) -> T,
) -> Spectrum<T> {
    let cell = T::from_f64(geometry.pixel().powi(2)).expect("a float holds any area");
    let mut correlation = fft.inverse(power);
    correlation.iter_mut().for_each(|xi| *xi = change(*xi / cell) * cell);
    fft.forward(&correlation)
}
