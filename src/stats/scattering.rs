//! Wavelet scattering coefficients (Bruna & Mallat 2013), averaged over directions:
//! S₁(j) = ⟨|δ ⋆ ψⱼ|⟩ and S₂(j₁, j₂) / S₁(j₁) = ⟨||δ ⋆ ψⱼ₁| ⋆ ψⱼ₂|⟩ / S₁(j₁), with the second
//! wavelet along the first and across it.
//!
//! The wavelets are steerable: ψⱼ(k) = 2 cos(π/2 · log₂(k/kⱼ)) cos³(θ − θₗ), within an octave of
//! kⱼ = Nyquist/2ʲ⁺¹ and a right angle of θₗ = lπ/4. Each scale's modulus is taken on the coarsest
//! grid that holds its modes, so a shift that is not a whole cell of that grid changes a map's
//! coefficients slightly. It does not change their mean.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::math::{mean, wide};
use crate::field::{Fft, Geometry, Map, Spectrum, fast_size, frequency};
use rustfft::num_complex::Complex32;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

const DIRECTIONS: [[f64; 2]; 4] =
    [[1.0, 0.0], [FRAC_1_SQRT_2, FRAC_1_SQRT_2], [0.0, 1.0], [-FRAC_1_SQRT_2, FRAC_1_SQRT_2]];

/// Measures S₁ and S₂/S₁ at up to four scales, the widest of which spans 8 modes or more.
pub struct Scattering(Vec<Scale>);

struct Scale {
    fft: Fft,
    /// For each direction, the odd part of ψ at each mode. The even part is its size.
    filters: [Vec<f32>; 4],
}

impl Scale {
    fn new(geometry: Geometry, j: usize) -> Self {
        let shape @ [rows, cols] = geometry.shape().map(|side| fast_size(side.div_ceil(1 << j)).min(side));
        let centre = geometry.nyquist() / f64::from(2 << j);
        let mut filters = [(); 4].map(|()| vec![0.0; rows * (cols / 2 + 1)]);
        for at in 0..rows * (cols / 2 + 1) {
            let [a, b] = geometry.wavevector(frequency(at % rows, rows), (at / rows) as isize);
            let k = (a * a + b * b).sqrt();
            if k > centre / 2.0 && k < 2.0 * centre {
                let radial = (FRAC_PI_2 * (k / centre).log2()).cos();
                for (filter, [u, v]) in filters.iter_mut().zip(DIRECTIONS) {
                    filter[at] = (radial * ((a * u + b * v) / k).powi(3)) as f32;
                }
            }
        }
        Self { fft: Fft::new(shape), filters }
    }

    /// |f ⋆ ψ| on this scale's grid, given f's modes on that grid.
    fn modulus(&self, spectrum: &Spectrum, direction: usize) -> Vec<f32> {
        let filter = &self.filters[direction];
        let [mut even, mut odd] = [(); 2].map(|()| Spectrum::zeros(spectrum.shape(), usize::MAX));
        wide!(for ((even, odd), (mode, &gain)) in
            even.modes.iter_mut().zip(&mut odd.modes).zip(spectrum.modes.iter().zip(filter))
        {
            (*even, *odd) = (mode * gain.abs(), Complex32::new(mode.im, -mode.re) * gain);
        });
        let (mut real, imaginary) = (self.fft.inverse(even), self.fft.inverse(odd));
        wide!(real.iter_mut().zip(imaginary).for_each(|(a, b)| *a = (*a * *a + b * b).sqrt()));
        real
    }
}

impl Scattering {
    /// For maps of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        let [rows, cols] = geometry.shape();
        let scales = (rows.min(cols).ilog2() as usize).saturating_sub(3).clamp(1, 4);
        Self((0..scales).map(|j| Scale::new(geometry, j)).collect())
    }

    /// j₁, j₂ and the quarter turns between the wavelets, for each bin of S₂.
    fn pairs(&self) -> impl Iterator<Item = [usize; 3]> {
        let scales = self.0.len();
        (0..scales).flat_map(move |first| {
            (first + 1..scales).flat_map(move |second| [0, 1].map(|turn| [first, second, turn]))
        })
    }
}

impl Estimator for Scattering {
    fn series(&self) -> Vec<Series> {
        let indices = |count: usize| (0..count).map(|index| index as f64).collect();
        let part = |at: usize, unit: f64| self.pairs().map(|pair| unit * pair[at] as f64).collect();
        vec![
            Series {
                taper_power: 1,
                ..Series::new(
                    "scattering_1",
                    "Scattering S1",
                    ("j", "scale j"),
                    indices(self.0.len()),
                    Panel::Linear,
                    Scoring::Relative,
                )
            },
            Series {
                coordinates: vec![("j1", part(0, 1.0)), ("j2", part(1, 1.0)), ("angle", part(2, FRAC_PI_2))],
                ..Series::new(
                    "scattering_2",
                    "Scattering S2/S1",
                    ("bin", "pair of wavelets"),
                    indices(self.pairs().count()),
                    Panel::Linear,
                    Scoring::Relative,
                )
            },
        ]
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for (j, scale) in self.0.iter().enumerate() {
            let (modes, wider) = (spectrum.on_grid(scale.fft.shape()), &self.0[j + 1..]);
            let (mut first, mut sums) = (0.0, vec![[0.0; 2]; wider.len()]);
            for direction in 0..4 {
                let modulus = scale.modulus(&modes, direction);
                first += mean(&modulus);
                let Some(next) = wider.first() else { continue };
                let envelope = scale.fft.forward_columns(&modulus, next.fft.shape()[1] / 2 + 1);
                for (scale, sums) in wider.iter().zip(&mut sums) {
                    let modes = envelope.on_grid(scale.fft.shape());
                    for (turn, sum) in sums.iter_mut().enumerate() {
                        *sum += mean(&scale.modulus(&modes, (direction + 2 * turn) % 4));
                    }
                }
            }
            firsts.push(first / 4.0);
            seconds.extend(sums.as_flattened().iter().map(|sum| sum / first.max(f64::MIN_POSITIVE)));
        }
        [firsts, seconds].concat()
    }
}
