//! The bispectrum B in (Mpc/h)⁴, and Q = B / (P₁P₂ + P₂P₃ + P₃P₁) (Scoccimarro 2000), against the
//! interior angle θ between two sides of fixed length. θ = 0 gives k₃ = |k₂ − k₁|.
//!
//! With Iₙ the map filtered to shell n, the sum over triangles is Σₓ I₁I₂I₃. The transform of I₁I₂
//! gives that for every third shell at once, so a shape costs three transforms however many angles
//! it has, and on a grid just large enough for no triangle to alias.

use super::{Estimator, Panel, Scoring, Series};
use crate::Result;
use crate::error::ensure;
use crate::field::{Fft, Geometry, Map, Shell, Spectrum, fast_size};
use rustfft::FftNum;
use rustfft::num_complex::Complex;
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;

/// A family of triangles. Wavenumbers are in h/Mpc.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Triangles {
    /// k₁ and k₂.
    pub sides: [f64; 2],
    /// The full width of each side's shell.
    pub width: f64,
    /// The number of angles, at the middles of equal parts of [0, π].
    pub angles: usize,
}

impl Triangles {
    /// Each θ.
    pub fn thetas(&self) -> Vec<f64> {
        (0..self.angles).map(|bin| PI * (bin as f64 + 0.5) / self.angles as f64).collect()
    }

    /// k₃ at each θ.
    pub fn third_sides(&self) -> Vec<f64> {
        let [a, b] = self.sides;
        self.thetas().iter().map(|theta| (a * a + b * b - 2.0 * a * b * theta.cos()).sqrt()).collect()
    }
}

/// Measures B and Q for one family of triangles.
pub struct Bispectrum {
    label: String,
    geometry: Geometry,
    triangles: Triangles,
    sides: [Shell; 2],
    thirds: Vec<Shell>,
    /// The number of triangles at each angle.
    counts: Vec<f64>,
    fft: Fft,
    /// The columns of modes that the third shells reach.
    columns: usize,
}

impl Bispectrum {
    /// Plans the statistics `bispectrum_<label>` and `reduced_bispectrum_<label>`.
    ///
    /// # Errors
    /// If the triangles are not positive, or are so large that they alias on this geometry.
    pub fn new(label: &str, geometry: Geometry, triangles: &Triangles) -> Result<Self> {
        let Triangles { sides: [a, b], width, angles } = *triangles;
        ensure!(
            a > 0.0 && b > 0.0 && width > 0.0 && (1..=1000).contains(&angles),
            "triangles need positive sides and shells and 1 to 1000 angles, but are {triangles:?}"
        );
        let third_sides = triangles.third_sides();
        let (perimeter, longest) = (
            a + b + third_sides[angles - 1] + 1.5 * width,
            a.max(b).max(third_sides[angles - 1]) + width / 2.0,
        );
        ensure!(
            perimeter < 2.0 * geometry.nyquist() && longest < geometry.nyquist(),
            "triangles with sides {a} and {b} reach k1 + k2 + k3 = {perimeter:.3} h/Mpc, but on {geometry} aliased triangles are counted from 2π/pixel = {:.3} on, or once a side reaches half of that", 2.0 * geometry.nyquist();
            "choose shorter sides"
        );
        let shell = |k: f64| Shell::new(geometry, k - width / 2.0..k + width / 2.0);
        let (sides, thirds) = ([a, b].map(shell), third_sides.into_iter().map(shell).collect::<Vec<_>>());
        let third_reach = |axis: usize| thirds.iter().map(|shell| shell.reach()[axis]).max().unwrap_or(0);
        let shape = [0, 1].map(|axis| {
            let reach = [sides[0].reach()[axis], sides[1].reach()[axis], third_reach(axis)];
            fast_size(reach.iter().sum::<usize>().max(2 * reach.into_iter().max().unwrap_or(0)) + 1)
        });
        let columns = third_reach(1) + 1;
        let mut plan = Self {
            label: label.into(),
            geometry,
            triangles: triangles.clone(),
            sides,
            thirds,
            counts: Vec::new(),
            fft: Fft::new(shape),
            columns,
        };
        let exact = Fft::<f64>::new(shape);
        let [first, second] = [0, 1].map(|side| plan.filtered(&exact, side, |_, _| 1.0.into()));
        let pairs = exact.forward_columns(&product(&first, &second), columns);
        plan.counts = plan
            .thirds
            .iter()
            .map(|shell| {
                shell.sum(|row, col| (pairs.modes[pairs.index(row, col)].re * first.len() as f64).round())
            })
            .collect();
        Ok(plan)
    }

    /// Iₙ for one of the two fixed sides, on the small grid.
    fn filtered<T: FftNum>(
        &self,
        fft: &Fft<T>,
        side: usize,
        mode: impl Fn(isize, usize) -> Complex<T>,
    ) -> Vec<T> {
        let mut kept = Spectrum::zeros(fft.shape(), self.sides[side].reach()[1] + 1);
        self.sides[side].add_to(&mut kept, mode);
        fft.inverse(kept)
    }

    /// I₁, I₂ and the modes of their product.
    fn pairs(&self, spectrum: &Spectrum) -> ([Vec<f32>; 2], Spectrum) {
        let filtered =
            |side| self.filtered(&self.fft, side, |row, col| spectrum.modes[spectrum.index(row, col)]);
        let first = filtered(0);
        let second =
            if self.triangles.sides[0] == self.triangles.sides[1] { first.clone() } else { filtered(1) };
        let pairs = self.fft.forward_columns(&product(&first, &second), self.columns);
        ([first, second], pairs)
    }

    /// What turns a sum over the third shell into B, for each angle; zero where there are no triangles.
    fn units(&self) -> impl Iterator<Item = f64> {
        let small: usize = self.fft.shape().iter().product();
        let unit = self.geometry.area().powi(2) / (self.geometry.pixels() as f64).powi(3) * small as f64;
        self.counts.iter().map(move |&count| if count > 0.0 { unit / count } else { 0.0 })
    }

    /// B at each angle; zero where there are no triangles.
    pub fn bispectrum(&self, spectrum: &Spectrum) -> Vec<f64> {
        let (_, pairs) = self.pairs(spectrum);
        self.thirds
            .iter()
            .zip(self.units())
            .map(|(shell, unit)| unit * shell.sum(|row, col| dot(spectrum, &pairs, row, col)))
            .collect()
    }

    /// P₁P₂ + P₂P₃ + P₃P₁ at each angle, with P measured in the same shells.
    pub fn denominators(&self, spectrum: &Spectrum) -> Vec<f64> {
        let unit = self.geometry.area() / (self.geometry.pixels() as f64).powi(2);
        let power = |shell: &Shell| {
            unit * shell.sum(|row, col| dot(spectrum, spectrum, row, col)) / shell.sum(|_, _| 1.0).max(1.0)
        };
        let (first, second) = (power(&self.sides[0]), power(&self.sides[1]));
        self.thirds.iter().map(|third| first * second + (first + second) * power(third)).collect()
    }

    /// Adds to `gradient` the modes of the gradient of Σ weight·B with respect to the map's pixels.
    pub fn add_adjoint(&self, spectrum: &Spectrum, weights: &[f64], gradient: &mut Spectrum) {
        let ([first, second], pairs) = self.pairs(spectrum);
        let mut third = Spectrum::zeros(self.fft.shape(), self.columns);
        for ((shell, unit), weight) in self.thirds.iter().zip(self.units()).zip(weights) {
            let factor = (weight * unit * self.geometry.pixels() as f64) as f32;
            shell.add_to(&mut third, |row, col| spectrum.modes[spectrum.index(row, col)] * factor);
            shell.add_to(gradient, |row, col| pairs.modes[pairs.index(row, col)] * factor);
        }
        let third = self.fft.inverse(third);
        for (shell, other) in self.sides.iter().zip([&second, &first]) {
            let pairs = self.fft.forward_columns(&product(other, &third), shell.reach()[1] + 1);
            shell.add_to(gradient, |row, col| pairs.modes[pairs.index(row, col)]);
        }
    }
}

impl Estimator for Bispectrum {
    fn series(&self) -> Vec<Series> {
        let empty: Vec<usize> = (0..self.counts.len()).filter(|&bin| self.counts[bin] == 0.0).collect();
        let [a, b] = self.triangles.sides.map(|k| format!("{k:.1e}").parse().unwrap_or(k));
        let series = |(key, symbol, unit): (&str, &str, &'static str)| Series {
            unit,
            taper_power: 3,
            empty: empty.clone(),
            ..Series::new(
                format!("{key}_{}", self.label),
                format!("{symbol}({a}, {b})"),
                ("theta", "θ"),
                self.triangles.thetas(),
                Panel::Linear,
                Scoring::NonGaussian,
            )
        };
        [("bispectrum", "B", self.geometry.unit_of_area(2)), ("reduced_bispectrum", "Q", "")]
            .map(series)
            .into()
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let bispectrum = self.bispectrum(spectrum);
        let reduced = bispectrum
            .iter()
            .zip(self.denominators(spectrum))
            .map(|(b, norm)| if norm > 0.0 { b / norm } else { 0.0 });
        bispectrum.iter().copied().chain(reduced).collect()
    }
}

fn product<T: FftNum>(a: &[T], b: &[T]) -> Vec<T> {
    a.iter().zip(b).map(|(&a, &b)| a * b).collect()
}

/// Re(a b*) at one mode of two grids.
#[inline(always)]
fn dot(a: &Spectrum, b: &Spectrum, row: isize, col: usize) -> f64 {
    let (a, b) = (a.modes[a.index(row, col)], b.modes[b.index(row, col)]);
    f64::from(a.re) * f64::from(b.re) + f64::from(a.im) * f64::from(b.im)
}
