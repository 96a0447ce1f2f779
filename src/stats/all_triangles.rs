//! The bispectrum of every triple of six shells that closes, the most squeezed first.
//!
//! With Iₙ the map filtered to shell n, B is ⟨I₁I₂I₃⟩ over the number of triangles (Scoccimarro 2000).
//! B spans decades and its noise does too, so what is judged is the bicoherence
//! ⟨I₁I₂I₃⟩ / √(⟨I₁²⟩⟨I₂²⟩⟨I₃²⟩), which gives a triple of few triangles little weight.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::math::dot;
use crate::field::{Fft, Geometry, Map, Shell, Spectrum};
use rustfft::num_complex::Complex32;

/// The shells' edges, in 24ths of the Nyquist frequency. Triangles within two thirds of it do not alias.
const EDGES: [u8; 7] = [0, 1, 2, 4, 8, 12, 16];
/// Pixels multiplied at a time, so that all six fields stay in the cache.
const BLOCK: usize = 1024;

/// Measures B and the bicoherence.
pub struct AllTriangles {
    geometry: Geometry,
    fft: Fft,
    shells: Vec<Shell>,
    /// Rising shell numbers.
    triples: Vec<[usize; 3]>,
    /// The number of triangles in each.
    counts: Vec<f64>,
}

impl AllTriangles {
    /// For maps of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        let k = EDGES.map(|edge| geometry.nyquist() * f64::from(edge) / 24.0);
        let shells: Vec<Shell> = k.windows(2).map(|edges| Shell::new(geometry, edges[0]..edges[1])).collect();
        let all = (0..6).flat_map(|a| (a..6).flat_map(move |b| (b..6).map(move |c| [a, b, c])));
        let mut triples: Vec<[usize; 3]> =
            all.filter(|&[a, b, c]| EDGES[c] < EDGES[a + 1] + EDGES[b + 1]).collect();
        triples.sort_by_key(|&[a, _, c]| {
            1000 * u32::from(EDGES[a] + EDGES[a + 1]) / u32::from(EDGES[c] + EDGES[c + 1])
        });
        let mut plan =
            Self { geometry, fft: Fft::new(geometry.shape()), shells, triples, counts: Vec::new() };
        let cubed = (geometry.pixels() as f64).powi(3);
        plan.counts =
            plan.moments(|_, _| Complex32::ONE).0.iter().map(|mean| (mean * cubed).round()).collect();
        plan
    }

    /// ⟨I₁I₂I₃⟩ of each triple, and ⟨I²⟩ of each shell.
    fn moments(&self, mode: impl Fn(isize, usize) -> Complex32) -> (Vec<f64>, Vec<f64>) {
        let filtered = |shell: &Shell| {
            let mut kept = Spectrum::zeros(self.fft.shape(), shell.reach()[1] + 1);
            shell.add_to(&mut kept, &mode);
            self.fft.inverse(kept)
        };
        let (fields, pixels) = (self.shells.iter().map(filtered).collect::<Vec<_>>(), self.geometry.pixels());
        let (mut cubes, mut squares) = (vec![0.0; self.triples.len()], vec![0.0; fields.len()]);
        for start in (0..pixels).step_by(BLOCK) {
            let part = |shell: usize| &fields[shell][start..pixels.min(start + BLOCK)];
            for (sum, &[a, b, c]) in cubes.iter_mut().zip(&self.triples) {
                *sum += dot([part(a), part(b), part(c)]) / pixels as f64;
            }
            for (shell, sum) in squares.iter_mut().enumerate() {
                *sum += dot([part(shell); 2]) / pixels as f64;
            }
        }
        (cubes, squares)
    }
}

impl Estimator for AllTriangles {
    fn series(&self) -> Vec<Series> {
        let middle =
            |shell: usize| self.geometry.nyquist() * f64::from(EDGES[shell] + EDGES[shell + 1]) / 48.0;
        let sides = |side: usize| self.triples.iter().map(|triple| middle(triple[side])).collect();
        let series = |key: &str, title: &str, unit, panel, scoring| Series {
            unit,
            taper_power: 3,
            coordinates: vec![("k1", sides(0)), ("k2", sides(1)), ("k3", sides(2))],
            empty: (0..self.counts.len()).filter(|&bin| self.counts[bin] < 1.0).collect(),
            ..Series::new(
                key,
                title,
                ("bin", "triple of shells, squeezed first"),
                (0..self.counts.len()).map(|bin| bin as f64).collect(),
                panel,
                scoring,
            )
        };
        vec![
            series(
                "bispectrum_all",
                "B, all triangles",
                self.geometry.unit_of_area(2),
                Panel::None,
                Scoring::None,
            ),
            series("bicoherence", "Bicoherence", "", Panel::Linear, Scoring::NonGaussian),
        ]
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let (cubes, squares) = self.moments(|row, col| spectrum.modes[spectrum.index(row, col)]);
        let over = |bin: usize, norm: f64| {
            if self.counts[bin] >= 1.0 && norm > 0.0 { cubes[bin] / norm } else { 0.0 }
        };
        let bispectrum =
            (0..cubes.len()).map(|bin| over(bin, self.counts[bin] / self.geometry.area().powi(2)));
        let norm = |bin: usize| self.triples[bin].iter().map(|&shell| squares[shell].sqrt()).product();
        bispectrum.chain((0..cubes.len()).map(|bin| over(bin, norm(bin)))).collect()
    }
}
