//! The long-range force: quadratic-spline assignment, Hockney & Eastwood's (1988) optimal Green's
//! function, and four-point differences. Assignment and interpolation match, which conserves momentum.

use super::pairs::softened_mass_transform;
use crate::field::math::wide;
use crate::field::spline::{locate, weights, wrapped};
use crate::field::{Cells, Cube, Masses, Spline};
use fearless_simd::{f32x4, prelude::*};
use rayon::prelude::*;
use std::f64::consts::TAU;

/// Solves for the potential on one size of mesh.
pub(super) struct Mesh {
    side: usize,
    /// The Green's function for indices that are not negative, the first axis fastest.
    green: Vec<f32>,
}

impl Mesh {
    pub fn new(side: usize) -> Self {
        let (half, unit) = (side / 2 + 1, TAU / side as f64);
        let reach = 3 * side / 2 + 1;
        let wanted: Vec<f64> = (0..=3 * reach * reach)
            .into_par_iter()
            .map(|squared| squared as f64 * unit * unit)
            .map(
                |squared| if squared > 0.0 { softened_mass_transform(squared.sqrt()) / squared } else { 0.0 },
            )
            .collect();
        // For each index: the difference operator, and each alias's index and squared window.
        let axis: Vec<(f64, [(isize, f64); 3])> = (0..half as isize)
            .map(|index| {
                let k = unit * index as f64;
                let aliases = [-1, 0, 1]
                    .map(|turns| index + turns * side as isize)
                    .map(|alias| (alias, Spline::Tsc.window(unit * alias as f64).powi(2)));
                ((8.0 * k.sin() - (2.0 * k).sin()) / 6.0, aliases)
            })
            .collect();
        let green = (0..half * half * half).into_par_iter().map(|at| {
            let [x, y, z] = [at % half, at / half % half, at / (half * half)].map(|index| &axis[index]);
            let (mut along_difference, mut windows) = (0.0, 0.0);
            for (a, u) in x.1 {
                for (b, v) in y.1 {
                    for (c, w) in z.1 {
                        along_difference += u
                            * v
                            * w
                            * wanted[(a * a + b * b + c * c) as usize]
                            * (x.0 * a as f64 + y.0 * b as f64 + z.0 * c as f64);
                        windows += u * v * w;
                    }
                }
            }
            let difference = x.0 * x.0 + y.0 * y.0 + z.0 * z.0;
            if difference > 1e-20 {
                (along_difference * unit / (difference * windows * windows)) as f32
            } else {
                0.0
            }
        });
        Self { side, green: green.collect() }
    }

    /// The field whose gradient is the force, for particles that each add `mass` to the density.
    pub fn potential(&self, cells: &Cells, positions: &[[f32; 3]], mass: f32) -> Cube {
        let half = self.side / 2 + 1;
        let mut density = Cube::zeros(self.side);
        density.paint_sorted(Spline::Tsc, cells, positions, Masses::Equal(mass));
        density.filter(|[y, z], modes| {
            let green = &self.green[(z.unsigned_abs() * half + y.unsigned_abs()) * half..][..half];
            let (positive, negative) = modes.split_at_mut(half);
            positive.iter_mut().zip(green).for_each(|(mode, green)| *mode *= green);
            negative.iter_mut().rev().zip(&green[1..]).for_each(|(mode, green)| *mode *= green);
        })
    }
}

/// The potential's gradient on the few planes that one thread is working near.
pub(super) struct Gradient<'a> {
    potential: &'a Cube,
    /// The plane that each slot holds, and its vectors, padded to four lanes.
    slots: [(i32, Vec<[f32; 4]>); 8],
}

impl<'a> Gradient<'a> {
    pub fn new(potential: &'a Cube) -> Self {
        Self { potential, slots: std::array::from_fn(|_| (i32::MIN, Vec::new())) }
    }

    #[cold]
    fn fill(&mut self, plane: i32) {
        let side = self.potential.side();
        let (held, vectors) = &mut self.slots[plane as usize % 8];
        *held = plane;
        vectors.resize(side * side, [0.0; 4]);
        let planes = wrapped::<5>(plane - 2, side).map(|x| &self.potential.planes[x]);
        let (mut line, mut slopes) = (vec![0.0; side + 4], [(); 3].map(|()| vec![0.0; side]));
        wide!(for (y, vectors) in vectors.chunks_exact_mut(side).enumerate() {
            let here = &planes[2][y * side..][..side];
            line[2..side + 2].copy_from_slice(here);
            line[..2].copy_from_slice(&here[side - 2..]);
            line[side + 2..].copy_from_slice(&here[..2]);
            let stencils = [
                planes.map(|plane| &plane[y * side..]),
                wrapped::<5>(y as i32 - 2, side).map(|y| &planes[2][y * side..]),
                [0, 1, 2, 3, 4].map(|z| &line[z..]),
            ];
            for (slopes, [a, b, _, c, d]) in slopes.iter_mut().zip(stencils) {
                for (slope, ((a, b), (c, d))) in slopes.iter_mut().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
                    *slope = (c - b) * (2.0 / 3.0) - (d - a) * (1.0 / 12.0);
                }
            }
            for ((vector, &x), (&y, &z)) in
                vectors.iter_mut().zip(&slopes[0]).zip(slopes[1].iter().zip(&slopes[2]))
            {
                *vector = [x, y, z, 0.0];
            }
        });
    }

    /// The force at a position. Calls should go through the box in order of the first axis.
    #[inline(always)]
    pub fn at<S: Simd>(&mut self, simd: S, position: [f32; 3]) -> [f32; 3] {
        let side = self.potential.side();
        let [(x, s), (y, t), (z, u)] =
            [locate::<3>(position[0]), locate::<3>(position[1]), locate::<3>(position[2])];
        let (rows, cols, across, along) =
            (wrapped::<3>(y, side), wrapped::<3>(z, side), weights::<3>(t), weights::<3>(u));
        let mut sums = [f32x4::splat(simd, 0.0); 3];
        for (plane, share) in (x..).zip(weights::<3>(s)) {
            if self.slots[plane as usize % 8].0 != plane {
                self.fill(plane);
            }
            let vectors = &self.slots[plane as usize % 8].1;
            for (row, across) in rows.into_iter().zip(across) {
                for (sum, col) in sums.iter_mut().zip(cols) {
                    *sum = f32x4::from_slice(simd, &vectors[row * side + col]).mul_add(share * across, *sum);
                }
            }
        }
        let force = sums[0] * along[0] + sums[1] * along[1] + sums[2] * along[2];
        [force[0], force[1], force[2]]
    }
}
