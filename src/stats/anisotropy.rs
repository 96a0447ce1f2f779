//! Anisotropy: 2(P₁ − P₂)/(P₁ + P₂) between two sets of directions, in four equal bands up to the
//! Nyquist frequency. The sets are the modes nearer to x (the last axis) against those nearer to y,
//! and those nearer to an axis against those nearer to a diagonal. Modes are weighted by k, so that
//! a band's few lowest do not make all its noise.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::{Geometry, Map, Spectrum, frequency};
use std::ops::Range;

const BANDS: usize = 4;
/// Each band's sums: x, y, axes and diagonals.
type Sums = [[f64; 4]; BANDS];

/// Measures both kinds of anisotropy.
pub struct Anisotropy {
    geometry: Geometry,
    weights: Vec<f32>,
    /// Neighbouring modes that go to the same sums.
    runs: Vec<(Range<usize>, Sector)>,
    norms: Sums,
}

#[derive(Clone, Copy, PartialEq)]
struct Sector {
    band: usize,
    /// A mode on a diagonal is nearer to neither axis.
    near_y: Option<bool>,
    near_diagonal: bool,
}

impl Anisotropy {
    /// For maps of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        let [rows, cols] = geometry.shape();
        let (mut weights, mut runs) = (Vec::new(), Vec::<(Range<usize>, Sector)>::new());
        for at in 0..rows * (cols / 2 + 1) {
            // In integers, so that a mode on an edge falls the same way along either axis.
            let [y, x] =
                [frequency(at % rows, rows).unsigned_abs() * cols, at / rows * rows].map(|k| k as u64);
            let band =
                (4 * (BANDS * BANDS) as u128 * u128::from(x * x + y * y)).isqrt() as usize / (rows * cols);
            let near_diagonal = (x + y).pow(2) > 2 * x.max(y).pow(2);
            let sector = Sector { band, near_y: (x != y).then_some(y > x), near_diagonal };
            weights.push(
                ((x * x + y * y) as f32).sqrt() / (rows * cols) as f32 * if x == 0 { 0.5 } else { 1.0 },
            );
            match runs.last_mut() {
                Some((run, latest)) if *latest == sector && run.end == at => run.end += 1,
                _ if band < BANDS => runs.push((at..at + 1, sector)),
                _ => {}
            }
        }
        let mut plan = Self { geometry, weights, runs, norms: Sums::default() };
        plan.norms = plan.sums(|_| 1.0);
        plan
    }

    fn sums(&self, value: impl Fn(usize) -> f32) -> Sums {
        let mut sums = Sums::default();
        for (run, Sector { band, near_y, near_diagonal }) in &self.runs {
            let sum = f64::from(run.clone().map(|at| self.weights[at] * value(at)).sum::<f32>());
            near_y.iter().for_each(|&near_y| sums[*band][usize::from(near_y)] += sum);
            sums[*band][2 + usize::from(*near_diagonal)] += sum;
        }
        sums
    }

    fn is_empty(&self, band: usize, first: usize) -> bool {
        self.norms[band][first..first + 2].contains(&0.0)
    }
}

impl Estimator for Anisotropy {
    fn series(&self) -> Vec<Series> {
        let k: Vec<f64> =
            (0..BANDS).map(|band| self.geometry.nyquist() * (band as f64 + 0.5) / BANDS as f64).collect();
        let series = |(key, title, first): (&str, &str, usize)| Series {
            empty: (0..BANDS).filter(|&band| self.is_empty(band, first)).collect(),
            ..Series::new(
                key,
                title,
                ("k", self.geometry.wavenumber_label()),
                k.clone(),
                Panel::Linear,
                Scoring::Absolute,
            )
        };
        [("anisotropy_xy", "Anisotropy x/y", 0), ("anisotropy_diagonal", "Anisotropy diagonal", 2)]
            .map(series)
            .into()
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let sums = self.sums(|at| spectrum.modes[at].norm_sqr());
        let contrast = |band: usize, first: usize| {
            let [a, b] = [first, first + 1].map(|set| sums[band][set] / self.norms[band][set]);
            if !self.is_empty(band, first) && a + b > 0.0 { 2.0 * (a - b) / (a + b) } else { 0.0 }
        };
        [0, 2]
            .iter()
            .flat_map(|&first| (0..BANDS).map(move |band| (band, first)))
            .map(|(band, first)| contrast(band, first))
            .collect()
    }
}
