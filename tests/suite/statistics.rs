use crate::common::*;
use proptest::prelude::*;
use psigan::field::{Fft, Geometry, Map, Quantity, Rings, Spline, frequency};
use psigan::stats::{Binning, Bins, Bispectrum, Statistics, Triangles, VonMises};
use psigan::{Maps, Seed};
use rand::RngExt;
use rustfft::num_complex::Complex64;
use std::f64::consts::{PI, TAU};

fn values(statistics: &Statistics, key: &str) -> Vec<f64> {
    statistics.column(key).unwrap().values.iter().map(|&value| f64::from(value)).collect()
}

/// Every mode of the whole plane, by the definition, with its signed indices.
fn direct_modes(map: &Map) -> Vec<([isize; 2], Complex64)> {
    let [rows, cols] = map.geometry().shape();
    let mode = |[a, b]: [isize; 2]| -> Complex64 {
        let turns = |at: usize| {
            ((at / cols) as isize * a) as f64 / rows as f64 + ((at % cols) as isize * b) as f64 / cols as f64
        };
        map.values()
            .iter()
            .enumerate()
            .map(|(at, &value)| Complex64::from_polar(value.into(), -TAU * turns(at)))
            .sum()
    };
    (0..rows * cols)
        .map(|at| [frequency(at / cols, rows), frequency(at % cols, cols)])
        .map(|index| (index, mode(index)))
        .collect()
}

fn von_mises_sample(mu: f64, kappa: f64, count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Seed(seed).stream("angles", 0);
    let tries = std::iter::repeat_with(|| (rng.random_range(-PI..PI), rng.random::<f64>()));
    tries
        .filter(|(angle, chance)| *chance < (kappa * ((angle - mu).cos() - 1.0)).exp())
        .map(|(angle, _)| angle)
        .take(count)
        .collect()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn parseval_holds(rows in 4..70_usize, cols in 4..70_usize, seed: u64) {
        let map = skewed([rows, cols], 0.8, -1.0, seed);
        let rings = Rings::new(map.geometry());
        let spectrum = rings.fft().forward(map.values());
        let in_modes = 2.0 * rings.sum(0.5, |at| spectrum.modes[at].norm_sqr().into()).iter().sum::<f64>() / (rows * cols) as f64;
        let in_pixels: f64 = map.values().iter().map(|&value| f64::from(value * value)).sum();
        prop_assert!((in_modes / in_pixels - 1.0).abs() < 1e-5, "{in_modes} against {in_pixels}");
    }

    #[test]
    fn statistics_ignore_shifts_flips_and_rotations(rows in 24..80_usize, cols in 24..80_usize, shift: [u8; 2], flip: [bool; 2], transpose: bool, seed: u64) {
        let map = skewed([rows, cols], 0.7, -1.2, seed);
        let binning = Binning::new(Bins::Gate, &Maps::new("", vec![map.clone()]).unwrap()).unwrap();
        let (before, after) = (measure(&map, &binning), measure(&map.moved(shift.map(usize::from), flip, transpose), &binning));
        // These say where the origin is, or which axis is which. Scattering samples a coarse grid, so only its mean is invariant.
        let placed = ["von_mises", "seam", "checkerboard", "scattering"];
        for column in before.columns().filter(|column| !placed.iter().any(|key| column.series.key.starts_with(key))) {
            let (key, size) = (&column.series.key, column.values.iter().fold(0.0, |size, value| value.abs().max(size)));
            // Rounding, which can also tip a few pairs of modes into the next bin of angle.
            let allowed = match key.as_str() {
                "pixel_counts" | "peak_counts" | "minima_counts" => 0.0,
                "phase_differences" => 2.1 * 16.0 / PI / (rows * cols) as f64,
                "phase_kappa" => 1e-4,
                _ => 1e-4 * f64::from(size),
            };
            for (a, b) in values(&before, key).into_iter().zip(values(&after, key)) {
                let sign = if transpose && key == "anisotropy_xy" { -1.0 } else { 1.0 };
                prop_assert!((a - sign * b).abs() <= allowed, "{key}: {a} became {b}");
            }
        }
    }

    #[test]
    fn von_mises_fits_recover_their_parameters(mu in -PI..PI, kappa in prop_oneof![Just(0.0), Just(50.0), 0.0..1.0, 0.0..50.0], seed: u64) {
        let fit = VonMises::fit(&von_mises_sample(mu, kappa, 4000, seed));
        let [mu_error, kappa_error] = VonMises { mu, kappa }.standard_errors(4000);
        prop_assert!((fit.kappa - kappa).abs() < 4.0 * kappa_error, "κ = {} ± {kappa_error}", fit.kappa);
        prop_assert!(Complex64::cis(fit.mu - mu).arg().abs() < 4.0 * mu_error, "μ = {} ± {mu_error}", fit.mu);
    }
}

#[test]
fn von_mises_standard_errors_are_the_fits_scatter() {
    for kappa in [0.5, 3.0, 50.0] {
        let fits: Vec<VonMises> =
            (0..400).map(|seed| VonMises::fit(&von_mises_sample(0.3, kappa, 500, seed))).collect();
        let scatter =
            [fits.iter().map(|fit| fit.mu).collect::<Vec<_>>(), fits.iter().map(|fit| fit.kappa).collect()]
                .map(|fitted| 20.0 * mean_and_error(&fitted).1);
        for (scatter, error) in scatter.into_iter().zip(VonMises { mu: 0.3, kappa }.standard_errors(500)) {
            // 400 fits give their scatter to 3.5%.
            assert!((scatter / error - 1.0).abs() < 0.14, "κ = {kappa}: {scatter} against {error}");
        }
    }
}

#[test]
fn a_cosine_has_a_power_of_25_in_its_one_mode() {
    let geometry = Geometry::new(8, 8, 100.0).unwrap();
    let wave: Vec<f32> = (0..64).map(|at| 0.1 * (TAU * f64::from(at % 8) / 8.0).cos() as f32).collect();
    let rings = Rings::new(geometry);
    let power = rings.power(&rings.fft().forward(&wave));
    assert_eq!(rings.counts()[1], 4.0);
    assert!(
        (power[1] * 4.0 - 25.0).abs() < 1e-4 && power[2..].iter().all(|&power| power < 1e-10),
        "{power:?}"
    );
}

#[test]
fn rings_of_a_rectangular_map_are_in_physical_k() {
    let rings = Rings::new(Geometry::new(64, 96, 96.0).unwrap());
    // Both waves are 16 pixels long, which is 6 to the longer side.
    for coordinate in [|at: usize| at / 96, |at: usize| at % 96] {
        let wave: Vec<f32> =
            (0..64 * 96).map(|at| (TAU * coordinate(at) as f64 / 16.0).cos() as f32).collect();
        let power = rings.power(&rings.fft().forward(&wave));
        assert_eq!((0..power.len()).filter(|&ring| power[ring] > 1e-6).collect::<Vec<_>>(), [6]);
    }
}

#[test]
fn a_window_is_divided_out_only_when_asked() {
    let wave =
        map([16, 16], (0..256).map(|at| 0.1 * (TAU * f64::from(at % 16) / 4.0).cos() as f32).collect());
    let plain = Binning::paper(wave.geometry(), 0.0);
    let [raw, corrected] = [None, Some(Spline::Cic)]
        .map(|window| values(&measure(&wave, &Binning { window, ..plain.clone() }), "power")[3]);
    assert!((raw / corrected - ((PI / 4.0).sin() / (PI / 4.0)).powi(4)).abs() < 1e-6);
}

#[test]
fn the_bispectrum_equals_a_direct_sum_over_triangles() {
    for (shape, sides, width) in [
        ([24, 24], [0.4, 0.6], 0.2),
        ([21, 30], [0.45, 0.45], 0.17),
        ([32, 17], [0.3, 0.9], 0.25),
        ([28, 28], [0.4, 0.6], 0.04),
    ] {
        let (map, triangles) = (skewed(shape, 0.8, -1.0, 3), Triangles { sides, width, angles: 7 });
        let (geometry, modes) = (map.geometry(), direct_modes(&map));
        let shell = |k: f64| {
            modes
                .iter()
                .filter(move |([a, b], _)| {
                    [*a, *b] != [0, 0]
                        && (k - width / 2.0..k + width / 2.0).contains(&geometry.wavenumber(*a, *b))
                })
                .collect::<Vec<_>>()
        };
        let power = |k: f64| {
            shell(k).iter().map(|(_, mode)| mode.norm_sqr()).sum::<f64>() / shell(k).len() as f64
                * geometry.area()
                / (geometry.pixels() as f64).powi(2)
        };
        let statistics = measure(
            &map,
            &Binning { triangles: [triangles.clone(), triangles.clone()], ..Binning::paper(geometry, 0.0) },
        );
        let [b, q] =
            ["bispectrum_1", "reduced_bispectrum_1"].map(|key| statistics.column(key).unwrap().mean());
        for (bin, theta) in triangles.thetas().into_iter().enumerate() {
            let third = (sides[0] - sides[1] * theta.cos()).hypot(sides[1] * theta.sin());
            let (seconds, thirds, mut products) = (shell(sides[1]), shell(third), Vec::new());
            for ((i, x), (j, y)) in shell(sides[0])
                .into_iter()
                .flat_map(|first| seconds.iter().map(move |second| (first, *second)))
            {
                products.extend(
                    thirds.iter().filter(|(k, _)| *k == [-i[0] - j[0], -i[1] - j[1]]).map(|(_, z)| x * y * z),
                );
            }
            assert_eq!(b[bin].is_none(), products.is_empty(), "{shape:?}, bin {bin}");
            if let Some((b, q)) = b[bin].zip(q[bin]) {
                let unit =
                    geometry.area().powi(2) / (geometry.pixels() as f64).powi(3) / products.len() as f64;
                let (direct, size) = (
                    unit * products.iter().sum::<Complex64>().re,
                    unit * products.iter().map(|product| product.norm()).sum::<f64>(),
                );
                let pairs =
                    power(sides[0]) * power(sides[1]) + (power(sides[0]) + power(sides[1])) * power(third);
                assert!(
                    (b - direct).abs() < 1e-5 * size && (q * pairs - direct).abs() < 1e-5 * size,
                    "{shape:?}, bin {bin}: {b} and {} against {direct}",
                    q * pairs
                );
            }
        }
    }
}

#[test]
fn a_quadratic_field_has_its_closed_form_bispectrum() {
    // For white g of unit variance, g + εg² has the third moment 6ε + 8ε³ in each pixel, and B is that times the pixel's area squared.
    let (geometry, epsilon) = (geometry([128, 128]), 0.3_f64);
    let (fft, plan) = (
        Fft::new([128, 128]),
        Bispectrum::new("", geometry, &Triangles { sides: [0.4, 0.6], width: 0.2, angles: 5 }).unwrap(),
    );
    let field =
        |seed: u64| noise(seed, 128 * 128).iter().map(|g| g + epsilon as f32 * g * g).collect::<Vec<_>>();
    let measured: Vec<Vec<f64>> = (0..400).map(|seed| plan.bispectrum(&fft.forward(&field(seed)))).collect();
    let exact = (6.0 * epsilon + 8.0 * epsilon.powi(3)) * geometry.pixel().powi(4);
    for bin in 0..5 {
        let (mean, error) = mean_and_error(&measured.iter().map(|b| b[bin]).collect::<Vec<_>>());
        assert!(
            (mean - exact).abs() < 4.0 * error && error < 0.02 * exact,
            "bin {bin}: {mean} ± {error} against {exact}"
        );
    }
}

#[test]
fn a_red_quadratic_field_has_q_of_twice_epsilon() {
    // B = 2ε (P₁P₂ + P₂P₃ + P₃P₁). The difference between ε and −ε has no term of order ε⁰, which is pure noise.
    let shape = [128, 128];
    let (fft, plan) = (
        Fft::new(shape),
        Bispectrum::new("", geometry(shape), &Triangles { sides: [0.4, 0.6], width: 0.08, angles: 6 })
            .unwrap(),
    );
    let ratios: Vec<Vec<f64>> = (0..3000)
        .map(|seed| {
            let g = gaussian(shape, 1.0, -1.5, seed);
            let [plus, minus] = [0.01, -0.01].map(|epsilon| {
                plan.bispectrum(&fft.forward(&g.iter().map(|g| g + epsilon * g * g).collect::<Vec<_>>()))
            });
            plan.denominators(&fft.forward(&g))
                .iter()
                .enumerate()
                .map(|(bin, pairs)| (plus[bin] - minus[bin]) / pairs / 0.04)
                .collect()
        })
        .collect();
    for bin in 0..6 {
        let (mean, error) = mean_and_error(&ratios.iter().map(|ratio| ratio[bin]).collect::<Vec<_>>());
        // P changes across a shell, which biases the ratio by up to 2%.
        assert!((mean - 1.0).abs() < 0.02 + 4.0 * error && error < 0.01, "bin {bin}: {mean} ± {error}");
    }
}

#[test]
fn phase_differences_equal_a_direct_count() {
    let (map, shape) = (skewed([20, 26], 1.2, -0.5, 8), [20, 26]);
    let (modes, statistics) = (direct_modes(&map), measure(&map, &Binning::paper(map.geometry(), 0.0)));
    let mut counts = [0.0; 64];
    for axis in 0..2 {
        let next = |at: usize| {
            if axis == 0 {
                (at + shape[1]) % modes.len()
            } else {
                at / shape[1] * shape[1] + (at + 1) % shape[1]
            }
        };
        let angles: Vec<f64> = (1..modes.len())
            .filter(|&at| next(at) != 0)
            .map(|at| modes[next(at)].1.arg() - modes[at].1.arg())
            .collect();
        let fit = VonMises::fit(&angles);
        assert!(
            (values(&statistics, "von_mises_mu")[axis] - fit.mu).abs() < 1e-4
                && (values(&statistics, "von_mises_kappa")[axis] - fit.kappa).abs() < 1e-4
        );
        for offset in angles.iter().flat_map(|angle| [angle - fit.mu, fit.mu - angle]) {
            counts[((Complex64::cis(offset).arg() + PI) / TAU * 64.0) as usize] += 1.0;
        }
    }
    for (density, count) in values(&statistics, "phase_differences").into_iter().zip(counts) {
        assert!((density - count / counts.iter().sum::<f64>() * 64.0 / TAU).abs() < 1e-6);
    }
}

#[test]
fn the_scored_kappa_of_gaussian_maps_has_lost_its_noise_bias() {
    let maps = (0..300)
        .map(|seed| Map::new(geometry([32, 32]), Quantity::Convergence, noise(seed, 1024)).unwrap())
        .collect();
    let statistics =
        Statistics::measure(&Maps::new("", maps).unwrap(), &Binning::paper(geometry([32, 32]), 0.0)).unwrap();
    let [raw, scored] =
        ["von_mises_kappa", "phase_kappa"].map(|key| mean_and_error(&values(&statistics, key)).0);
    assert!(raw > 0.07 && scored.abs() < 0.25 * raw, "{scored} against {raw}");
}
