//! A lognormal map with the spectrum and mean of a given one.

use super::{Matched, Reached, Target, through_correlation};
use crate::error::ensure;
use crate::field::math::deviation;
use crate::field::{Map, Quantity, Rings, Spectrum};
use crate::seed::white_noise;
use crate::{Maps, Result, Seed};
use rustfft::num_complex::Complex32;

/// The lognormal map that has `target`'s spectrum and mean, and whose logarithm has the Fourier
/// phases of the row-major field `phases`.
///
/// # Errors
/// If `phases` is blank.
pub fn partner(target: &Target, rings: &Rings, phases: &[f32]) -> Result<(Map, Reached)> {
    target.reach(rings, first_guess(target, rings, phases)?)
}

/// As [`partner`], but with the spectrum only on average. It serves a spectrum that no lognormal map has.
///
/// # Errors
/// If `phases` is blank.
pub fn rough_partner(target: &Target, rings: &Rings, phases: &[f32]) -> Result<Map> {
    Map::new(
        rings.geometry(),
        Quantity::Overdensity,
        target.exponential(rings, first_guess(target, rings, phases)?),
    )
}

/// The modes of the logarithm.
fn first_guess(target: &Target, rings: &Rings, phases: &[f32]) -> Result<Spectrum> {
    ensure!(phases.iter().any(|&value| value != phases[0]), "the field that gives the phases is blank"; "use another, or random phases");
    let mut log = rings.fft().forward(phases);
    // Initial conditions often leave out their shortest waves. Those get arbitrary phases.
    if log.modes[1..].contains(&Complex32::ZERO) {
        let noise = rings.fft().forward(&white_noise(&mut Seed(0).stream("phases", 0), phases.len()));
        let faint = 1e-7 * deviation(phases) as f32;
        log.modes.iter_mut().zip(noise.modes).for_each(|(mode, noise)| *mode += noise * faint);
    }
    let given = rings.power(&log);

    // The first guess is ξ_G = ln(1 + ξ), kept positive where this one map's noise makes it not.
    let contrast: Vec<f32> =
        target.power.iter().map(|power| (power / (1.0 + target.mean).powi(2)) as f32).collect();
    let mut power = Spectrum::from_fn(log.shape(), |row, col| f32::from((row, col) != (0, 0)).into());
    rings.scale(&mut power, &contrast);
    let gaussian = through_correlation(rings.fft(), rings.geometry(), power, |xi| xi.max(-0.9).ln_1p());
    let guess = rings.average(|at| f64::from(gaussian.modes[at].re));
    let gain = |ring: usize| {
        if ring == 0 || given[ring] == 0.0 {
            0.0
        } else {
            (guess[ring].max(0.03 * f64::from(contrast[ring])) / given[ring]).sqrt() as f32
        }
    };
    rings.scale(&mut log, &(0..given.len()).map(gain).collect::<Vec<_>>());
    Ok(log)
}

/// Where partners get their Fourier phases.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is one for a whole stack")]
pub enum Phases {
    /// New ones for each map.
    Random(Seed),
    /// Those of one field for each map, such as its slab of the initial conditions.
    Of(Maps),
}

/// A lognormal partner for each map of a stack.
///
/// # Errors
/// If the phases' maps differ from `like` in number or geometry.
pub fn partners(like: &Maps, phases: Phases) -> Result<Matched> {
    let seed = match &phases {
        Phases::Random(seed) => Some(*seed),
        Phases::Of(fields) => {
            ensure!(
                fields.count() == like.count() && fields.geometry().matches(&like.geometry()),
                "{} has {} maps of {}, but {} has {} of {}", fields.name(), fields.count(), fields.geometry(), like.name(), like.count(), like.geometry();
                "give one field of phases for each map, on the same grid"
            );
            None
        }
    };
    Ok(Matched::new("lognormal", like, seed, move |index, map, target, rings| match &phases {
        Phases::Random(seed) => {
            partner(target, rings, &white_noise(&mut seed.stream("partner", index), map.values().len()))
        }
        Phases::Of(fields) => partner(target, rings, fields.get(index)?.values()),
    }))
}
