//! A test box's initial conditions, made again from its seed.

use super::{Family, TestBox};
use crate::Result;
use crate::cosmology::LinearPower;
use crate::dataset::{Cut, Recipe};
use crate::field::{Fft, Geometry, Map};
use crate::nbody::Run;
use std::f64::consts::PI;

/// Slabs of the linear field.
pub(super) struct Initial {
    pub linear: Vec<Map>,
    /// The same, with each mode over its expected rms. Each is white noise of unit variance.
    pub white: Vec<Map>,
}

impl Family {
    pub(super) fn initial(&self, own: &TestBox) -> Result<Initial> {
        let (geometry, side) = (self.geometry(), self.side);
        let run = Run {
            particles: side,
            box_size: geometry.box_size(),
            ..Run::new(LinearPower::new(&own.cosmology)?, own.seed)
        };
        let cells = (Geometry::PAPER_DEPTH / geometry.pixel()).round() as usize;
        let cut = Cut { axes: (0..self.slabs * cells / side).collect(), ..Recipe::default().cut };
        let (linear, _) = cut.apply(&run.linear_field(), run.box_size)?;

        let (power, half) = (run.power.at_redshift(0.0), side / 2);
        let volume: Vec<f64> =
            (0..=3 * half * half)
                .map(|squared| {
                    if squared == 0 {
                        0.0
                    } else {
                        power.at(geometry.fundamental() * (squared as f64).sqrt())
                    }
                })
                .collect();
        // The share of a wave along the line of sight that a mean over the slab's cells leaves.
        let kept = |wave: usize| {
            let angle = PI * wave as f64 / side as f64;
            if wave == 0 {
                1.0
            } else {
                ((angle * cells as f64).sin() / (cells as f64 * angle.sin())).powi(2)
            }
        };
        let waves: Vec<(usize, f64)> =
            (0..side).map(|wave| (wave.min(side - wave).pow(2), kept(wave))).collect();
        let variance = |squared: usize| {
            waves.iter().map(|(along, kept)| volume[squared + along] * kept).sum::<f64>()
                / (side as f64 * geometry.pixel().powi(3))
        };
        let gains: Vec<f32> =
            (0..=2 * half * half).map(|squared| variance(squared).sqrt().recip() as f32).collect();
        let fft = Fft::new(geometry.shape());
        let whiten = |slab: &Map| {
            let mut modes = fft.forward(slab.values());
            modes.update(|row, col, mode| mode * gains[(row * row + col * col) as usize]);
            Map::new(geometry, slab.quantity(), fft.inverse(modes))
        };
        Ok(Initial { white: linear.iter().map(whiten).collect::<Result<_>>()?, linear })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Rings;
    use crate::{Cosmology, Seed};

    #[test]
    fn whitened_slabs_have_unit_power_in_every_ring_and_in_their_mean() {
        let family =
            Family { name: String::new(), side: 64, slabs: 6, boxes: Vec::new(), stacks: Vec::new() };
        let rings = Rings::new(family.geometry());
        let mut mean = vec![0.0; rings.counts().len()];
        for seed in 0..60 {
            for slab in family
                .initial(&TestBox { name: String::new(), cosmology: Cosmology::FIDUCIAL, seed: Seed(seed) })
                .unwrap()
                .white
            {
                let power = rings.power(&rings.fft().forward(slab.values()));
                mean.iter_mut()
                    .zip(power)
                    .for_each(|(mean, power)| *mean += power / Geometry::PAPER_PIXEL.powi(2) / 360.0);
            }
        }
        // Four standard errors, if only one slab along each axis were independent and every mode real.
        for (mean, modes) in mean.iter().zip(rings.counts()) {
            assert!((mean - 1.0).abs() < 4.0 * (2.0 / (180.0 * modes)).sqrt(), "{mean} in {modes} modes");
        }
    }
}
