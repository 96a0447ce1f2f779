//! Fourier modes grouped by |k|.

use super::math::wide;
use super::{Fft, Geometry, Spectrum};
use rustfft::FftNum;

/// Ring `i` holds the modes with `i <= |k| / k_F < i + 1`, as in Pylians. Ring 0 is the mean.
///
/// A mode and its conjugate count as one mode, and so does a mode that is its own conjugate.
pub struct Rings {
    geometry: Geometry,
    fft: Fft,
    /// The ring of each mode with both indices not negative, column by column.
    ring: Vec<u16>,
    counts: Vec<f64>,
    wavenumbers: Vec<f64>,
}

impl Rings {
    /// The rings of a geometry, out to the corner of the Fourier plane.
    pub fn new(geometry: Geometry) -> Self {
        let [rows, cols] = geometry.shape();
        // In integers, so that a mode on a ring's edge falls the same way on every machine.
        let (mut ring, shorter) =
            (Vec::with_capacity((cols / 2 + 1) * (rows / 2 + 1)), rows.min(cols) as u64);
        for col in 0..=cols / 2 {
            let mut reached = (col * rows) as u64 / shorter;
            ring.extend((0..=rows / 2).map(|row| {
                let squared = ((row * cols) as u64).pow(2) + ((col * rows) as u64).pow(2);
                while ((reached + 1) * shorter).pow(2) <= squared {
                    reached += 1;
                }
                reached as u16
            }));
        }
        let counts = vec![0.0; usize::from(ring[ring.len() - 1]) + 1];
        let mut rings = Self { geometry, fft: Fft::new([rows, cols]), ring, counts, wavenumbers: Vec::new() };
        rings.counts = rings.sum(1.0, |_| 1.0);
        let sums = rings.sum_columns(1.0, |start, line| {
            let (positive, negative) = line.split_at_mut(rows / 2 + 1);
            positive
                .iter_mut()
                .zip(0..)
                .for_each(|(k, row)| *k = geometry.wavenumber(row, (start / rows) as isize));
            negative.iter_mut().rev().zip(&positive[1..]).for_each(|(k, mirrored)| *k = *mirrored);
        });
        rings.wavenumbers = sums.iter().zip(&rings.counts).map(|(sum, count)| sum / count.max(1.0)).collect();
        rings
    }

    /// The maps' shape and size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The transform for that shape.
    pub fn fft(&self) -> &Fft {
        &self.fft
    }

    /// The number of modes in each ring.
    pub fn counts(&self) -> &[f64] {
        &self.counts
    }

    /// The mean |k| of each ring, in h/Mpc.
    pub fn wavenumbers(&self) -> &[f64] {
        &self.wavenumbers
    }

    /// Each ring's sum of `value(position in Spectrum::modes)`, with a weight for the modes that
    /// are their own conjugate. A weight of a half gives half the sum over the whole plane.
    #[inline(always)]
    pub fn sum(&self, self_conjugate: f64, value: impl Fn(usize) -> f64) -> Vec<f64> {
        self.sum_columns(self_conjugate, |start, line| {
            line.iter_mut().zip(start..).for_each(|(to, at)| *to = value(at))
        })
    }

    /// As [`Self::sum`], where `fill` gives a column's values from its first position.
    #[inline(always)]
    fn sum_columns(&self, self_conjugate: f64, fill: impl Fn(usize, &mut [f64])) -> Vec<f64> {
        let [rows, cols] = self.geometry.shape();
        // Neighbours are often of one ring. With a sum for each of four, an addition need not wait for the last.
        let (mut sums, mut line) = (vec![[0.0; 4]; self.counts.len()], vec![0.0; rows]);
        for (col, rings) in self.ring.chunks_exact(rows / 2 + 1).enumerate() {
            fill(col * rows, &mut line);
            let (folded, negative) = line.split_at_mut(rows / 2 + 1);
            wide!(folded[1..].iter_mut().zip(negative.iter().rev()).for_each(|(sum, value)| *sum += value));
            // The first and Nyquist columns store both members of each conjugate pair.
            if col == 0 || 2 * col == cols {
                let weight = |row: usize| if (2 * row).is_multiple_of(rows) { self_conjugate } else { 0.5 };
                folded.iter_mut().enumerate().for_each(|(row, value)| *value *= weight(row));
            }
            for (row, (&ring, value)) in rings.iter().zip(&*folded).enumerate() {
                sums[usize::from(ring)][row % 4] += value;
            }
        }
        sums.iter().map(|lanes| lanes.iter().sum()).collect()
    }

    /// Each ring's sum of Re(a b*).
    fn products(&self, self_conjugate: f64, a: &Spectrum, b: &Spectrum) -> Vec<f64> {
        self.sum_columns(self_conjugate, |start, line| {
            let pairs = a.modes[start..][..line.len()].iter().zip(&b.modes[start..]);
            wide!(
                line.iter_mut()
                    .zip(pairs)
                    .for_each(|(to, (a, b))| *to = f64::from(a.re * b.re + a.im * b.im))
            );
        })
    }

    /// Each ring's mean of `value(position in Spectrum::modes)`; zero for a ring with no modes.
    #[inline(always)]
    pub fn average(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        self.sum(1.0, value).iter().zip(&self.counts).map(|(sum, count)| sum / count.max(1.0)).collect()
    }

    /// What turns a squared mode into P(k): area / pixels².
    pub fn power_unit(&self) -> f64 {
        self.geometry.area() / (self.geometry.pixels() as f64).powi(2)
    }

    /// Power in each ring, in (Mpc/h)².
    pub fn power(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.cross_power(spectrum, spectrum)
    }

    /// The real part of the cross spectrum in each ring, in (Mpc/h)².
    pub fn cross_power(&self, a: &Spectrum, b: &Spectrum) -> Vec<f64> {
        let unit = self.power_unit();
        self.products(1.0, a, b)
            .iter()
            .zip(&self.counts)
            .map(|(sum, count)| sum / count.max(1.0) * unit)
            .collect()
    }

    /// The gradient of Σ weight·power with respect to the pixels of the map with this spectrum.
    pub fn power_adjoint(&self, mut spectrum: Spectrum, weights: &[f32]) -> Vec<f32> {
        let [rows, cols] = self.geometry.shape();
        let unit = self.power_unit() * self.geometry.pixels() as f64;
        let gains: Vec<f32> = weights
            .iter()
            .zip(&self.counts)
            .map(|(weight, count)| weight * (unit / count.max(1.0)) as f32)
            .collect();
        self.scale(&mut spectrum, &gains);
        let own_conjugates = |side: usize| [0, side / 2].into_iter().take(2 - side % 2);
        for (row, col) in own_conjugates(rows).flat_map(|row| own_conjugates(cols).map(move |col| (row, col)))
        {
            spectrum.modes[col * rows + row] *= 2.0;
        }
        self.fft.inverse(spectrum)
    }

    /// Multiplies each mode by its ring's gain. This is its own adjoint.
    pub fn scale<T: FftNum>(&self, spectrum: &mut Spectrum<T>, gains: &[T]) {
        let rows = self.geometry.shape()[0];
        for (column, rings) in spectrum.modes.chunks_exact_mut(rows).zip(self.ring.chunks_exact(rows / 2 + 1))
        {
            let (positive, negative) = column.split_at_mut(rows / 2 + 1);
            let apply = |(mode, &ring): (&mut rustfft::num_complex::Complex<T>, &u16)| {
                *mode = mode.scale(gains[usize::from(ring)])
            };
            positive.iter_mut().zip(rings).for_each(apply);
            negative.iter_mut().rev().zip(&rings[1..]).for_each(apply);
        }
    }

    /// The gradient of `inverse(scale(input, gains))` with respect to the gains, given the
    /// spectrum of the gradient with respect to its output.
    pub fn scale_adjoint(&self, input: &Spectrum, gradient: &Spectrum) -> Vec<f32> {
        let unit = 2.0 / self.geometry.pixels() as f64;
        self.products(0.5, input, gradient).iter().map(|sum| (sum * unit) as f32).collect()
    }
}

impl std::fmt::Debug for Rings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Rings({})", self.geometry)
    }
}
