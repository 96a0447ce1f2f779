//! Convergence maps from a simulation's slabs, in the Born approximation.

use crate::cosmology::Lens;
use crate::error::ensure;
use crate::field::spline::{locate, weights, wrapped};
use crate::field::{Fft, Geometry, Map, Quantity};
use crate::{Cosmology, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use std::f32::consts::TAU;

/// How far, in ln a, a lens may be from its snapshot. Quijote's are at most 0.203 from any z up to 3.
const REACH: f64 = 0.21;

/// A periodic plane of δ, as the coefficients of the cubic spline that passes through its pixels.
struct Plane(Vec<f32>);

impl Plane {
    fn new(map: &Map, fft: &Fft) -> Self {
        let [rows, cols] = fft.shape();
        let sampled = |index: isize, side: usize| (2.0 + (TAU * index as f32 / side as f32).cos()) / 3.0;
        let mut spectrum = fft.forward(map.values());
        spectrum.update(|row, col, mode| mode / (sampled(row, rows) * sampled(col, cols)));
        Self(fft.inverse(spectrum))
    }

    /// Its value at a place in pixels.
    fn at(&self, place: [f32; 2], [rows, cols]: [usize; 2]) -> f32 {
        let [(row, down), (col, across)] = place.map(locate::<4>);
        let (cols_at, shares) = (wrapped::<4>(col, cols), weights::<4>(across));
        let line = |row: usize| {
            cols_at.iter().zip(shares).map(|(col, share)| self.0[row * cols + col] * share).sum::<f32>()
        };
        wrapped::<4>(row, rows)
            .into_iter()
            .zip(weights::<4>(down))
            .map(|(row, share)| line(row) * share)
            .sum()
    }
}

/// One simulation's planes along the line of sight.
pub struct LightCone {
    geometry: Geometry,
    /// Each lens, with linear growth from its snapshot in its weight, and that snapshot.
    lenses: Vec<(Lens, usize)>,
    planes: Vec<Vec<Plane>>,
}

impl LightCone {
    /// `planes(z)` gives at least one periodic map of δ through `depth` Mpc/h, for each of the `snapshots` that is used.
    ///
    /// # Errors
    /// If a lens has no snapshot near it, or as `planes` and [`Lens::all`].
    pub fn new(
        cosmology: &Cosmology,
        sources: f64,
        snapshots: &[f64],
        (geometry, depth): (Geometry, f64),
        planes: impl Fn(f64) -> Result<Vec<Map>>,
    ) -> Result<Self> {
        let (fft, growth) = (Fft::new(geometry.shape()), |z: f64| cosmology.growth(1.0 / (1.0 + z)));
        let mut cone =
            Self { geometry, lenses: Vec::new(), planes: snapshots.iter().map(|_| Vec::new()).collect() };
        for lens in Lens::all(cosmology, sources, depth)? {
            let gap = |at: usize| ((1.0 + snapshots[at]) / (1.0 + lens.redshift)).ln().abs();
            let nearest = (0..snapshots.len())
                .min_by(|&a, &b| gap(a).total_cmp(&gap(b)))
                .filter(|&at| gap(at) <= REACH);
            let Some(at) = nearest else {
                crate::error::bail!("there are no N-body slabs near z = {:.2}", lens.redshift; "make the dataset with a --redshift about every 0.2, from 0 to the sources'");
            };
            if cone.planes[at].is_empty() {
                cone.planes[at] = planes(snapshots[at])?.iter().map(|map| Plane::new(map, &fft)).collect();
            }
            ensure!(!cone.planes[at].is_empty(), "there are no slabs at z = {}", snapshots[at]);
            cone.lenses.push((
                Lens { weight: lens.weight * growth(lens.redshift) / growth(snapshots[at]), ..lens },
                at,
            ));
        }
        Ok(cone)
    }

    /// κ at the centres of a patch's pixels. Each lens takes a random plane, shifted, turned and
    /// mirrored at random. The patch is not periodic.
    ///
    /// # Errors
    /// If the planes' values are so large that it overflows.
    pub fn map(&self, sky: Geometry, rng: &mut ChaCha8Rng) -> Result<Map> {
        let (shape, cols) = (self.geometry.shape(), sky.shape()[1]);
        let (mut kappa, sides) = (vec![0.0; sky.pixels()], shape.map(|side| side as f32));
        for (lens, snapshot) in &self.lenses {
            let plane = &self.planes[*snapshot][rng.random_range(0..self.planes[*snapshot].len())];
            let (origin, (sin, cos)) =
                (sides.map(|side| rng.random_range(0.0..side)), rng.random_range(0.0..TAU).sin_cos());
            let step = (lens.distance * sky.pixel() / self.geometry.pixel()) as f32;
            let mirror = if rng.random() { step } else { -step };
            for (at, kappa) in kappa.iter_mut().enumerate() {
                let (a, b) = ((at / cols) as f32 * step, (at % cols) as f32 * mirror);
                let place = [origin[0] + a * cos - b * sin, origin[1] + a * sin + b * cos];
                *kappa += lens.weight as f32
                    * plane.at(
                        [0, 1].map(|axis| place[axis] - sides[axis] * (place[axis] / sides[axis]).floor()),
                        shape,
                    );
            }
        }
        Map::new(sky, Quantity::Convergence, kappa)
    }
}
