//! The statistics beyond the paper's eight, against closed forms and direct sums.

use crate::common::*;
use psigan::Maps;
use psigan::field::{Fft, Footprint, Map, Mask, Quantity};
use psigan::stats::{Binning, Bins, Statistics};
use rustfft::num_complex::Complex64;
use statrs::function::erf::erfc;
use std::f64::consts::{FRAC_PI_2, PI, SQRT_2, TAU};

/// Gaussian maps with this spectrum of the wavevector in radians a pixel, and the variance of each mode.
fn gaussians(shape: [usize; 2], count: u64, power: impl Fn([f64; 2]) -> f64) -> (Maps, Vec<([f64; 2], f64)>) {
    let wave =
        |row: isize, col: isize| [TAU * row as f64 / shape[0] as f64, TAU * col as f64 / shape[1] as f64];
    let (fft, pixels) = (Fft::new(shape), shape[0] * shape[1]);
    let maps = (0..count).map(|seed| {
        let mut modes = fft.forward(&noise(seed, pixels));
        modes.update(|row, col, mode| mode * power(wave(row, col)).sqrt() as f32);
        Map::new(geometry(shape), Quantity::Convergence, fft.inverse(modes)).unwrap()
    });
    let signed = |at: usize, axis: usize| psigan::field::frequency(at, shape[axis]);
    let modes = (0..pixels).map(|at| wave(signed(at / shape[1], 0), signed(at % shape[1], 1)));
    (Maps::new("gaussian", maps.collect()).unwrap(), modes.map(|k| (k, power(k) / pixels as f64)).collect())
}

fn measured(maps: &Maps) -> Statistics {
    Statistics::measure(maps, &Binning::new(Bins::Gate, maps).unwrap()).unwrap()
}

/// Within four standard errors, and a share of the largest value for the pixels' own bias.
#[track_caller]
fn assert_mean(statistics: &Statistics, key: &str, bias: f64, expected: impl Fn(usize, f64) -> f64) {
    let column = statistics.column(key).unwrap();
    let expected: Vec<f64> = column.series.x.iter().enumerate().map(|(bin, &x)| expected(bin, x)).collect();
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    for ((mean, error), expected) in column.mean().into_iter().zip(column.error()).zip(expected) {
        let (mean, error) = (mean.unwrap(), error.unwrap());
        assert!(
            (mean - expected).abs() < 4.0 * error + bias * size
                && error < 0.02 * size.max(0.5 * f64::from(size == 0.0)),
            "{key}: {mean} ± {error}, not {expected}"
        );
    }
}

fn holes(shape: [usize; 2]) -> Footprint {
    let kept = (0..shape[0] * shape[1]).map(|at| {
        (at / shape[1]).abs_diff(40).pow(2) + (at % shape[1]).abs_diff(60).pow(2) > 400 && at % shape[1] > 9
    });
    Footprint::Masked(Mask::new(shape, kept.collect()).unwrap())
}

#[test]
fn minkowski_functionals_of_a_gaussian_field_are_tomitas_whatever_the_footprint() {
    let shape = [160, 200];
    let (mut maps, modes) = gaussians(shape, 200, |[a, b]| (-9.0 * (a * a + b * b)).exp());
    let moment =
        |order: i32| modes.iter().map(|([a, b], power)| power * (a * a + b * b).powi(order)).sum::<f64>();
    let (sigma, tau) = (moment(0).sqrt(), (moment(1) / moment(0) / 2.0).sqrt() / geometry(shape).pixel());
    for footprint in [Footprint::Periodic, Footprint::Bounded, holes(shape)] {
        maps.footprint = footprint;
        let (statistics, bell) = (measured(&maps), |t: f64| (-(t / sigma).powi(2) / 2.0).exp());
        assert_mean(&statistics, "minkowski_0", 0.0, |_, t| erfc(t / sigma / SQRT_2) / 2.0);
        // Pixels miss about (k·pixel)²/12 of the structure, which is 1% here.
        assert_mean(&statistics, "minkowski_1", 0.01, |_, t| tau / 8.0 * bell(t));
        assert_mean(&statistics, "minkowski_2", 0.02, |_, t| tau * tau / TAU.powf(1.5) * t / sigma * bell(t));
    }
}

#[test]
fn one_in_nine_pixels_of_white_noise_is_a_minimum_with_the_law_of_the_least_of_nine() {
    let shape = [90, 111];
    let (mut maps, _) = gaussians(shape, 100, |_| 1.0);
    for footprint in [Footprint::Periodic, Footprint::Bounded, holes(shape)] {
        let inner = footprint
            .depths(shape)
            .map_or(90 * 111, |depths| depths.iter().filter(|&&depth| depth > 1).count());
        maps.footprint = footprint;
        let statistics = measured(&maps);
        let edges = [&[f32::NEG_INFINITY], &statistics.binning.minima.edges[..], &[f32::INFINITY]].concat();
        let above = |edge: usize| (erfc(f64::from(edges[edge]) / SQRT_2) / 2.0).powi(9);
        assert_mean(&statistics, "minima_counts", 0.0, |bin, _| {
            inner as f64 / 9.0 * (above(bin) - above(bin + 1))
        });
    }
}

#[test]
fn the_first_scattering_coefficient_of_a_gaussian_field_is_a_rayleigh_mean() {
    for shape in [[128, 128], [135, 170]] {
        let (maps, modes) = gaussians(shape, 100, |[a, b]| 1.0 / (0.01 + a * a + b * b));
        let wavelet = |[a, b]: [f64; 2], j: usize, angle: f64| {
            let octaves = (a.hypot(b) / (FRAC_PI_2 / f64::from(1 << j))).log2();
            if octaves.abs() < 1.0 {
                2.0 * (FRAC_PI_2 * octaves).cos() * (b.atan2(a) - angle).cos().max(0.0).powi(3)
            } else {
                0.0
            }
        };
        let mean = |j: usize, angle: f64| {
            (PI / 4.0 * modes.iter().map(|&(k, power)| power * wavelet(k, j, angle).powi(2)).sum::<f64>())
                .sqrt()
        };
        assert_mean(&measured(&maps), "scattering_1", 0.0, |j, _| {
            (0..4).map(|l| mean(j, f64::from(l) * PI / 4.0)).sum::<f64>() / 4.0
        });
    }
}

#[test]
fn a_quadrupole_and_a_hexadecapole_each_show_in_their_own_anisotropy() {
    for (order, own, other) in
        [(2.0, "anisotropy_xy", "anisotropy_diagonal"), (4.0, "anisotropy_diagonal", "anisotropy_xy")]
    {
        let statistics =
            measured(&gaussians([192, 256], 100, |[y, x]| 1.0 + 0.3 * (order * y.atan2(x)).cos()).0);
        // The cosine averages to ±2/π over each set of directions, less a little on a lattice.
        assert_mean(&statistics, own, 0.015, |_, _| 0.3 * 4.0 / PI);
        assert_mean(&statistics, other, 0.0, |_, _| 0.0);
    }
}

#[test]
fn the_bispectrum_of_all_triangles_equals_a_direct_sum() {
    let shape @ [rows, cols] = [50, 27];
    let (map, geometry) = (skewed(shape, 0.8, -1.0, 3), geometry(shape));
    let statistics = measured(&Maps::new("one", vec![map.clone()]).unwrap());
    let edges = [0.0, 1.0, 2.0, 4.0, 8.0, 12.0, 16.0].map(|edge: f64| edge * geometry.nyquist() / 24.0);
    let shell_of = |k: f64| {
        edges.windows(2).position(|shell| k > 0.0 && (shell[0]..shell[1]).contains(&(k * (1.0 + 1e-9))))
    };
    let mut modes = std::collections::BTreeMap::new();
    for (a, b) in (-20..=20).flat_map(|a| (-12..=12).map(move |b| (a, b))) {
        let turns = |at: usize| {
            (at / cols) as f64 * a as f64 / rows as f64 + (at % cols) as f64 * b as f64 / cols as f64
        };
        let mode: Complex64 = map
            .values()
            .iter()
            .enumerate()
            .map(|(at, &value)| Complex64::from_polar(value.into(), -TAU * turns(at)))
            .sum();
        modes.extend(
            shell_of(geometry.wavenumber(a, b))
                .map(|shell| ((a, b), (shell, mode / geometry.pixels() as f64))),
        );
    }
    let mut sums = std::collections::BTreeMap::new();
    for ((a, (i, first)), (b, (j, second))) in modes.iter().flat_map(|a| modes.iter().map(move |b| (a, b))) {
        if let Some((k, third)) = modes.get(&(-a.0 - b.0, -a.1 - b.1)).filter(|(k, _)| i <= j && j <= k) {
            let (sum, count) = sums.entry([*i, *j, *k]).or_insert((0.0, 0.0));
            (*sum, *count) = (*sum + (first * second * third).re, *count + 1.0);
        }
    }
    let [bispectrum, bicoherence] =
        ["bispectrum_all", "bicoherence"].map(|key| statistics.column(key).unwrap());
    assert_eq!(bispectrum.mean().iter().flatten().count(), sums.len());
    for (bin, (b, coherence)) in bispectrum.mean().into_iter().zip(bicoherence.mean()).enumerate() {
        let triple = [0, 1, 2].map(|side| shell_of(bispectrum.series.coordinates[side].1[bin]).unwrap());
        let Some((sum, count)) = sums.get(&triple) else { continue };
        let rms = |shell: &usize| {
            modes.values().filter(|mode| mode.0 == *shell).map(|mode| mode.1.norm_sqr()).sum::<f64>().sqrt()
        };
        let norm: f64 = triple.iter().map(rms).product();
        assert!((coherence.unwrap() - sum / norm).abs() < 1e-5, "{triple:?}");
        assert!((b.unwrap() * count / geometry.area().powi(2) - sum).abs() < 1e-5 * norm, "{triple:?}");
    }
}

#[test]
fn a_gaussian_field_has_no_seam_and_no_checkerboard() {
    let statistics = measured(&gaussians([64, 96], 2000, |_| 1.0).0);
    assert_mean(&statistics, "seam", 0.0, |_, _| 1.0);
    // A mode of period two is real, so its size is half-normal where its neighbours' are Rayleigh's.
    // They are 12 or 24 independent ones, and the inverse of their mean is high by 0.27 over that.
    assert_mean(
        &statistics,
        "checkerboard",
        0.01,
        |bin, _| if bin < 3 { 8_f64.sqrt() / PI * 1.023 } else { 1.011 },
    );
}

#[test]
fn white_noise_keeps_its_spectrum_and_its_skewness_through_a_mask() {
    let shape = [90, 111];
    let squared =
        (0..400).map(|seed| map(shape, noise(seed, 90 * 111).iter().map(|g| 0.1 * (g * g - 1.0)).collect()));
    let (mut maps, area) = (Maps::new("white", squared.collect()).unwrap(), geometry(shape).pixel().powi(2));
    maps.footprint = holes(shape);
    let statistics = measured(&maps);
    for (key, expected) in [("power", 2e-2 * area), ("bispectrum_1", 8e-3 * area * area)] {
        let by_map: Vec<f64> = statistics
            .column(key)
            .unwrap()
            .banded()
            .1
            .rows()
            .into_iter()
            .map(|row| row.mean().unwrap())
            .collect();
        let (mean, error) = mean_and_error(&by_map);
        assert!(
            (mean - expected).abs() < 4.0 * error && error < 0.05 * expected,
            "{key}: {mean} ± {error}, not {expected}"
        );
    }
}
