//! Sliced Wasserstein distances between the local structure of two maps (Rabin et al. 2012).

use crate::field::math::{deviation, wide};
use crate::seed::white_noise;
use crate::stats::highest_neighbours;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// The squared distance between two equal samples over the variance of the second, and its
/// gradient with respect to the first.
pub(super) fn distance(sample: &[f32], target: &[f32]) -> (f64, Vec<f32>) {
    // Bits that sort as the floats do. Integers sort much faster.
    let flip = |bits: i32| bits ^ ((bits >> 31) as u32 >> 1) as i32;
    let key = |value: f32| flip(value.to_bits() as i32);
    let mut order: Vec<i64> =
        (0..).zip(sample).map(|(at, &value)| i64::from(key(value)) << 32 | at).collect();
    let mut wanted: Vec<i32> = target.iter().map(|&value| key(value)).collect();
    order.sort_unstable();
    wanted.sort_unstable();
    let weight = 1.0 / (sample.len() as f64 * (deviation(target).powi(2) + 1e-12));
    let (mut total, mut gradient) = (0.0, vec![0.0; sample.len()]);
    for (ranked, wanted) in order.into_iter().zip(wanted) {
        let at = ranked as u32 as usize;
        let miss = sample[at] - f32::from_bits(flip(wanted) as u32);
        total += f64::from(miss * miss);
        gradient[at] = 2.0 * weight as f32 * miss;
    }
    (total * weight, gradient)
}

/// How far each pixel is above its highest neighbour. Peaks are where that is positive.
pub struct Margins {
    pub values: Vec<f32>,
    neighbours: Vec<usize>,
}

impl Margins {
    pub fn of(map: &[f32], shape @ [rows, cols]: [usize; 2]) -> Self {
        let (mut values, mut neighbours) = (Vec::with_capacity(map.len()), Vec::with_capacity(map.len()));
        let around = |index: usize, side: usize| {
            [if index == 0 { side } else { index } - 1, index, if index + 1 == side { 0 } else { index + 1 }]
        };
        highest_neighbours(map, shape, |here, highest| {
            let lines = around(values.len() / cols, rows).map(|row| row * cols);
            for (col, (value, &highest)) in here.iter().zip(highest).enumerate() {
                let mut found = 0;
                for (place, at) in
                    lines.into_iter().flat_map(|line| around(col, cols).map(|col| line + col)).enumerate()
                {
                    found = if place != 4 && map[at] == highest { at } else { found };
                }
                values.push(value - highest);
                neighbours.push(found);
            }
        });
        Self { values, neighbours }
    }

    /// Adds a gradient with respect to the margins to one with respect to the map.
    pub fn add_adjoint(&self, of_margins: &[f32], of_map: &mut [f32]) {
        for (at, (&neighbour, gradient)) in self.neighbours.iter().zip(of_margins).enumerate() {
            of_map[at] += gradient;
            of_map[neighbour] -= gradient;
        }
    }
}

/// The 5×5 patches around every other pixel of every other row. Keeping to one such lattice at a
/// time exposes any pattern that the U-Net's coarser grid leaves.
pub(super) struct Patches {
    shape: [usize; 2],
    start: [usize; 2],
}

impl Patches {
    const TAPS: usize = 25;

    pub fn random(shape: [usize; 2], rng: &mut ChaCha8Rng) -> Self {
        Self { shape, start: [rng.random_range(0..2), rng.random_range(0..2)] }
    }

    /// The pixel under each tap of each patch, tap by tap.
    fn pixels(&self) -> Vec<usize> {
        let [rows, cols] = self.shape;
        let lattice = |axis: usize, offset: usize| -> Vec<usize> {
            (0..self.shape[axis] / 2)
                .map(|index| (2 * index + self.start[axis] + offset) % self.shape[axis])
                .collect()
        };
        let mut pixels = Vec::with_capacity(Self::TAPS * rows * cols / 4);
        for tap in 0..Self::TAPS {
            let across = lattice(1, tap % 5);
            lattice(0, tap / 5)
                .iter()
                .for_each(|row| pixels.extend(across.iter().map(|col| row * cols + col)));
        }
        pixels
    }

    /// The mean [`distance`] between two maps' responses to `count` random filters of zero sum.
    /// Adds `weight` times its gradient to `gradient`.
    pub fn distance(
        &self,
        [map, target]: [&[f32]; 2],
        count: usize,
        rng: &mut ChaCha8Rng,
        weight: f32,
        gradient: &mut [f32],
    ) -> f64 {
        let pixels = self.pixels();
        let patches = pixels.len() / Self::TAPS;
        let taps = [map, target].map(|map| pixels.iter().map(|&at| map[at]).collect::<Vec<f32>>());
        let add = |sum: &mut [f32], factor: f32, values: &[f32]| {
            wide!(sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value))
        };
        let (mut total, mut of_taps) = (0.0, vec![0.0; pixels.len()]);
        for _ in 0..count {
            // Envelopes of all widths, since a wide random filter's response is nearly Gaussian.
            let width = rng.random_range(0.6_f32..2.5);
            let envelope: Vec<f32> = (0..25_i8)
                .map(|tap| {
                    (-f32::from((tap / 5 - 2).pow(2) + (tap % 5 - 2).pow(2)) / (2.0 * width * width)).exp()
                })
                .collect();
            let noise = white_noise(rng, Self::TAPS);
            let mean = noise.iter().zip(&envelope).map(|(noise, envelope)| noise * envelope).sum::<f32>()
                / envelope.iter().sum::<f32>();
            let filter: Vec<f32> =
                noise.iter().zip(&envelope).map(|(noise, envelope)| (noise - mean) * envelope).collect();
            let [response, wanted] = taps.each_ref().map(|taps| {
                let mut response = vec![0.0; patches];
                taps.chunks_exact(patches)
                    .zip(&filter)
                    .for_each(|(tap, &factor)| add(&mut response, factor, tap));
                response
            });
            let (value, of_response) = distance(&response, &wanted);
            total += value / count as f64;
            of_taps
                .chunks_exact_mut(patches)
                .zip(&filter)
                .for_each(|(tap, factor)| add(tap, factor * weight / count as f32, &of_response));
        }
        pixels.iter().zip(of_taps).for_each(|(&at, more)| gradient[at] += more);
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;

    #[test]
    fn a_shifted_sample_is_its_shift_away_in_any_order() {
        let target = white_noise(&mut Seed(1).stream("", 0), 1000);
        let sample: Vec<f32> = target.iter().rev().map(|value| value + 0.5).collect();
        assert!((distance(&sample, &target).0 * deviation(&target).powi(2) - 0.25).abs() < 1e-6);
    }
}
