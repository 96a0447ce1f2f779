//! Differentiable steps that bring a field toward a given spectrum.

use super::fourier::{Density, Filter, Kernel, RingPower};
use super::operation::Operation;
use super::unet::Unpattern;
use super::{Input, tensor, values};
use crate::field::Rings;
use crate::lognormal::{Reached, Target};
use burn::tensor::{Device, Tensor};
use std::sync::Arc;

/// A row with a value for each ring.
fn row(rings: &Rings, device: &Device, value: impl Fn(usize) -> f64) -> Tensor<2> {
    let count = rings.counts().len();
    tensor((0..count).map(|ring| value(ring) as f32).collect(), [1, count], device)
}

/// A density over its mean.
fn unit(density: Tensor<3>) -> Tensor<3> {
    density.clone() / density.mean().reshape([1, 1, 1])
}

/// Smooth, overlapping bands of k.
struct Bands {
    /// Each band's weight in each ring. A ring's weights sum to one.
    hats: Tensor<2>,
    /// Each ring's modes in each band, over a smooth version of the target's power.
    modes: Tensor<2>,
    /// The target's power, summed over those.
    wanted: Tensor<2>,
    floor: f64,
}

impl Bands {
    fn new(rings: &Rings, target: &Target, device: &Device) -> Self {
        // Knots are a thirty-second of the Nyquist frequency apart, then 15% of k, and at most a twelfth.
        const BANDS: usize = 24;
        let place = |ring: usize| match 32.0 * rings.wavenumbers()[ring] / rings.geometry().nyquist() {
            k if k < 7.0 => k,
            k => (7.0 + (k.min(18.0) / 7.0).ln() / 0.15 + (k - 18.0).max(0.0) / 2.7).min((BANDS - 1) as f64),
        };
        let count = rings.counts().len();
        let hat = |at: usize| (1.0 - (place(at % count) - (at / count) as f64).abs()).max(0.0) as f32;
        let hats = tensor((0..BANDS * count).map(hat).collect(), [BANDS, count], device);
        let modes =
            hats.clone() * row(rings, device, |ring| if ring == 0 { 0.0 } else { rings.counts()[ring] });
        let floor = 1e-9 * rings.geometry().pixel().powi(2);
        let power = row(rings, device, |ring| target.power[ring] / (1.0 + target.mean).powi(2) + floor);
        // A spectrum falls steeply, so a band's first rings would outweigh the rest.
        let levels = ((modes.clone() * power.clone()).sum_dim(1) + floor) / (modes.clone().sum_dim(1) + 1e-6);
        let modes = (modes / levels.log().transpose().matmul(hats.clone()).exp()).transpose();
        Self { wanted: power.matmul(modes.clone()) + 1e-9, hats, modes, floor }
    }

    /// ln(reached / target), found in each band and given for each ring, for a density whose mean is one.
    fn misses(&self, density: Tensor<3>, rings: &Arc<Rings>) -> Tensor<2> {
        let power: Tensor<2> = RingPower(rings.clone(), 1).of(density);
        (((power + self.floor).matmul(self.modes.clone()) + 1e-9) / self.wanted.clone())
            .log()
            .matmul(self.hats.clone())
    }
}

/// The largest relative error in any band's power that counts as converged. Most maps end far under it.
pub const BAND_TOLERANCE: f64 = 0.05;
/// The rounds of filtering that every map gets.
pub const USUAL_ROUNDS: usize = 3;

/// What [`project`] gives.
pub struct Projected {
    /// 1+δ.
    pub density: Tensor<3>,
    /// The mean square over modes of ln(reached / target), before any change.
    pub first_miss: Tensor<1>,
    /// How close it came, in bands.
    pub reached: Reached,
}

/// The density for a log field, with the target's mean and, in smooth bands of k, its spectrum.
/// Its modes of period 2 and 4 are the input's. A field that is unlike those of training can need
/// more than [`USUAL_ROUNDS`], and gets up to `most`.
///
/// Matching each ring would take a rough filter, which smears every cluster into ripples across
/// the map, and more so the smaller the map is.
pub fn project(mut log: Tensor<3>, input: &Input, target: &Target, most: usize) -> Projected {
    let (rings, [_, rows, cols]) = (&input.rings, log.dims());
    let pattern = |density: Tensor<3>| {
        let rest: Tensor<4> = Unpattern { shape: [1, rows, cols, 1], period: 4 }.of(density.clone());
        density - rest.reshape([1, rows, cols])
    };
    let bands = Bands::new(rings, target, &log.device());
    let rescaled = |field: Tensor<3>, misses: Tensor<2>, power: f64| -> Tensor<3> {
        Filter(rings.clone(), &[(0, Kernel::Same)]).of_two(field, (misses.clamp(-2.0, 2.0) * -power).exp())
    };
    let density_of = |log: Tensor<3>| -> Tensor<3> { Density(rings.geometry().shape()).of(log) };
    let mut density = density_of(log.clone());
    let mut misses = bands.misses(density.clone(), rings);
    let first_miss = (misses.clone().square()
        * row(rings, &misses.device(), |ring| {
            if ring == 0 { 0.0 } else { 2.0 * rings.counts()[ring] / rings.geometry().pixels() as f64 }
        }))
    .sum();
    for round in 0..2 {
        if round > 0 {
            misses = bands.misses(density, rings);
        }
        // Less than the square root, since the peaks answer a gain more than linearly.
        log = rescaled(log, misses.clone(), 0.3);
        density = density_of(log.clone());
    }
    // Any pattern that the U-Net leaves is coherent, so it would stand out more the larger the map.
    let partner = density_of(tensor(input.log.clone(), [1, rows, cols], &density.device()));
    density = density.clone() * pattern(partner) / pattern(density);
    // Filtering the density itself finishes at once, but must leave each pixel some of its mass.
    let mut rounds = 0;
    loop {
        let misses = bands.misses(density.clone(), rings);
        let residual =
            values(misses.clone()).iter().map(|&miss| f64::from(miss).exp_m1().abs()).fold(0.0, f64::max);
        if rounds >= USUAL_ROUNDS && (residual <= BAND_TOLERANCE || rounds >= most) {
            let reached = Reached { residual, rounds, moved_rings: 0 };
            return Projected { density: density * (1.0 + target.mean), first_miss, reached };
        }
        density = unit(rescaled(density.clone() - 1.0, misses, 0.5).add_scalar(1.0).max_pair(density * 0.6));
        rounds += 1;
    }
}
