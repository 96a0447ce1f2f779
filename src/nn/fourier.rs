//! The operations of [`crate::field`] as burn operations.

use super::operation::{Inputs, Operation};
use crate::field::math::{dot, exp, mean, wide};
use crate::field::{Rings, Spectrum, Warp};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use std::f32::consts::TAU;
use std::sync::Arc;

/// A function of the wavevector, in radians a pixel, that multiplies a field's modes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    /// 1.
    Same,
    /// i k along an axis.
    Gradient(usize),
    /// i k / k² along an axis: the Zel'dovich displacement.
    Displacement(usize),
    /// (k₀² − k₁²) / k².
    ShearPlus,
    /// 2 k₀ k₁ / k².
    ShearCross,
}

impl Kernel {
    /// Multiplies by the kernel, or with `sign` −1 by its conjugate, which is its adjoint.
    fn apply(self, spectrum: &mut Spectrum, sign: f32) {
        let [rows, cols] = spectrum.shape();
        let axis = |side: usize| -> Vec<[f32; 2]> {
            let k = |index: usize| TAU * crate::field::frequency(index, side) as f32 / side as f32;
            // The Nyquist mode has no sign, so a kernel that is odd in it must vanish there.
            (0..side)
                .map(|index| [k(index).powi(2), if 2 * index == side { 0.0 } else { k(index) }])
                .collect()
        };
        let (down, across) = (axis(rows), axis(cols));
        macro_rules! multiply {
            (|$mode:ident, $squares:ident, $k:ident| $new:expr) => {
                wide!(for (column, b) in spectrum.modes.chunks_exact_mut(rows).zip(&across) {
                    for ($mode, a) in column.iter_mut().zip(&down) {
                        let ($squares, $k) = ([a[0], b[0], (a[0] + b[0]).max(1e-12)], [a[1], b[1]]);
                        *$mode = $new;
                    }
                })
            };
        }
        let times_i = |mode: &Complex32, by: f32| Complex32::new(-mode.im, mode.re) * (sign * by);
        let pick = |k: [f32; 2], axis: usize| if axis == 0 { k[0] } else { k[1] };
        match self {
            Self::Same => {}
            Self::Gradient(axis) => multiply!(|mode, _squares, k| times_i(mode, pick(k, axis))),
            Self::Displacement(axis) => {
                multiply!(|mode, squares, k| times_i(mode, pick(k, axis) / squares[2]))
            }
            Self::ShearPlus => {
                multiply!(|mode, squares, _k| *mode * ((squares[0] - squares[1]) / squares[2]))
            }
            Self::ShearCross => multiply!(|mode, squares, k| *mode * (2.0 * k[0] * k[1] / squares[2])),
        }
    }
}

/// Takes a map, and rows of one gain for each ring. Gives a map for each (row of gains, kernel).
#[derive(Debug)]
pub(super) struct Filter(pub Arc<Rings>, pub &'static [(usize, Kernel)]);

impl Filter {
    fn gains<'a>(&self, gains: &'a [f32], row: usize) -> &'a [f32] {
        let count = self.0.counts().len();
        &gains[row * count..][..count]
    }
}

impl Operation for Filter {
    fn shape(&self) -> Vec<usize> {
        [&[self.1.len()][..], &self.0.geometry().shape()].concat()
    }

    fn forward(&self, [map, gains, _]: Inputs) -> Vec<f32> {
        let spectrum = self.0.fft().forward(map);
        let filtered = self.1.par_iter().map(|&(row, kernel)| {
            let mut spectrum = spectrum.clone();
            kernel.apply(&mut spectrum, 1.0);
            self.0.scale(&mut spectrum, self.gains(gains, row));
            self.0.fft().inverse(spectrum)
        });
        filtered.collect::<Vec<_>>().concat()
    }

    fn backward(&self, [map, gains, _]: Inputs, gradient: &[f32], wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let (rings, spectrum) = (&self.0, self.0.fft().forward(map));
        let (mut of_map, mut of_gains) =
            (Spectrum::zeros(spectrum.shape(), usize::MAX), vec![0.0; gains.len()]);
        for (&(row, kernel), gradient) in self.1.iter().zip(gradient.chunks_exact(map.len())) {
            let mut modes = rings.fft().forward(gradient);
            kernel.apply(&mut modes, -1.0);
            of_gains[row * rings.counts().len()..]
                .iter_mut()
                .zip(rings.scale_adjoint(&spectrum, &modes))
                .for_each(|(sum, more)| *sum += more);
            rings.scale(&mut modes, self.gains(gains, row));
            of_map.modes.iter_mut().zip(&modes.modes).for_each(|(sum, more)| *sum += more);
        }
        vec![if wanted[0] { rings.fft().inverse(of_map) } else { Vec::new() }, of_gains]
    }
}

/// Takes this many maps. Gives a row for each, with the power in each ring.
#[derive(Debug)]
pub(super) struct RingPower(pub Arc<Rings>, pub usize);

impl RingPower {
    /// The rows of cross power between two lists of maps.
    pub fn cross(&self, a: &[f32], b: &[f32]) -> Vec<f32> {
        let (rings, pixels) = (&self.0, self.0.geometry().pixels());
        let rows = a.par_chunks(pixels).zip(b.par_chunks(pixels)).flat_map_iter(|(a, b)| {
            let spectrum = rings.fft().forward(a);
            if std::ptr::eq(a, b) {
                rings.power(&spectrum)
            } else {
                rings.cross_power(&spectrum, &rings.fft().forward(b))
            }
        });
        rows.map(|power| power as f32).collect()
    }
}

impl Operation for RingPower {
    fn shape(&self) -> Vec<usize> {
        vec![self.1, self.0.counts().len()]
    }

    fn forward(&self, [maps, ..]: Inputs) -> Vec<f32> {
        self.cross(maps, maps)
    }

    fn backward(&self, [maps, ..]: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let rings = &self.0;
        let each = maps.par_chunks(rings.geometry().pixels()).zip(gradient.par_chunks(rings.counts().len()));
        vec![
            each.map(|(map, gradient)| rings.power_adjoint(rings.fft().forward(map), gradient))
                .collect::<Vec<_>>()
                .concat(),
        ]
    }
}

/// Takes the two displacements of each pixel, as two maps, and its mass. Gives the moved mass.
#[derive(Debug)]
pub(super) struct Paint(pub [usize; 2]);

impl Paint {
    fn warp<'a>(&self, [displacement, mass, _]: Inputs<'a>) -> Warp<'a> {
        Warp { shape: self.0, displacement: displacement.split_at(mass.len()).into(), mass }
    }
}

impl Operation for Paint {
    fn shape(&self) -> Vec<usize> {
        vec![1, self.0[0], self.0[1]]
    }

    fn forward(&self, inputs: Inputs) -> Vec<f32> {
        self.warp(inputs).paint()
    }

    fn backward(&self, inputs: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let mut of_displacement = self.warp(inputs).paint_adjoint(gradient);
        let of_mass = of_displacement.split_off(2 * gradient.len());
        vec![of_displacement, of_mass]
    }
}

/// Takes a log field. Gives its exponential, over the mean of that.
#[derive(Debug)]
pub(super) struct Density(pub [usize; 2]);

impl Operation for Density {
    fn shape(&self) -> Vec<usize> {
        vec![1, self.0[0], self.0[1]]
    }

    fn forward(&self, [log, ..]: Inputs) -> Vec<f32> {
        let mut density = log.to_vec();
        wide!(density.iter_mut().for_each(|value| *value = exp(value.clamp(-25.0, 25.0))));
        let scale = mean(&density).recip() as f32;
        wide!(density.iter_mut().for_each(|value| *value *= scale));
        density
    }

    fn backward(&self, inputs: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        let density = self.forward(inputs);
        let along = (dot([&density, gradient]) / density.len() as f64) as f32;
        vec![density.iter().zip(gradient).map(|(density, gradient)| density * (gradient - along)).collect()]
    }
}

#[cfg(test)]
mod tests {
    use super::super::operation::assert_adjoint;
    use super::Kernel::*;
    use super::*;
    use crate::field::Geometry;

    #[test]
    fn each_operation_has_its_adjoint_at_even_and_odd_sizes() {
        for [rows, cols] in [[4, 4], [8, 12], [9, 7], [6, 5]] {
            let rings = Arc::new(Rings::new(Geometry::new(rows, cols, 10.0).unwrap()));
            let kernels =
                &[(0, Same), (1, Gradient(0)), (0, Displacement(1)), (1, ShearPlus), (1, ShearCross)];
            assert_adjoint(&Filter(rings.clone(), kernels), &[rows * cols, 2 * rings.counts().len()]);
            assert_adjoint(&RingPower(rings, 2), &[2 * rows * cols]);
            assert_adjoint(&Paint([rows, cols]), &[2 * rows * cols, rows * cols]);
            assert_adjoint(&Density([rows, cols]), &[rows * cols]);
        }
    }

    #[test]
    fn mass_moved_by_a_small_waves_displacement_becomes_that_wave() {
        let rings = Arc::new(Rings::new(Geometry::new(8, 64, 10.0).unwrap()));
        let wave: Vec<f32> = (0..512).map(|at| 0.01 * (TAU * (at % 64) as f32 / 64.0).cos()).collect();
        let displacement =
            Filter(rings, &[(0, Displacement(0)), (0, Displacement(1))]).forward([&wave, &[1.0; 64], &[]]);
        for (density, wave) in Paint([8, 64]).forward([&displacement, &[1.0; 512], &[]]).iter().zip(&wave) {
            // Second order in the amplitude.
            assert!((density - 1.0 - wave).abs() < 2e-4, "{density} against 1 + {wave}");
        }
    }
}
