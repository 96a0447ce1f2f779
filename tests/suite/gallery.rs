//! Planted faults. At the default settings each must fail, and be named by the right statistic.
//!
//! The truth is the fixture's N-body slabs where a fault is large or pairing shows it. Otherwise it is
//! a skewed field that is cheap to draw, and the candidate is independent of the reference.

use crate::common::*;
use psigan::field::{Fft, Map, Quantity, Rings};
use psigan::lognormal::{Phases, partners};
use psigan::seed::white_noise;
use psigan::validate::Comparison;
use psigan::{Maps, Seed, Tolerance, Verdict, compare};
use rand::seq::SliceRandom;

const SHAPE: [usize; 2] = [64, 64];

/// A field with no lower bound, so that no fault is caught merely for a negative density.
fn unbounded(values: Vec<f32>) -> Map {
    Map::new(geometry(SHAPE), Quantity::Convergence, values).unwrap()
}

fn stack(maps: impl IntoIterator<Item = Vec<f32>>) -> Maps {
    Maps::new("maps", maps.into_iter().map(unbounded).collect()).unwrap()
}

fn drawn(first: u64, count: u64) -> Vec<Vec<f32>> {
    (first..first + count).map(|seed| skewed(SHAPE, 0.4, -1.0, seed).values().to_vec()).collect()
}

fn simulated() -> Vec<Vec<f32>> {
    slabs().collect("", |map| Ok(map.values().to_vec())).unwrap()
}

fn with_gain(values: &[f32], gain: impl Fn(f64) -> f64) -> Vec<f32> {
    let (fft, geometry) = (Fft::new(SHAPE), geometry(SHAPE));
    let mut modes = fft.forward(values);
    modes.update(|row, col, mode| mode * gain(geometry.wavenumber(row, col) / geometry.nyquist()) as f32);
    fft.inverse(modes)
}

/// The amplitudes of one map with the phases of another.
fn with_phases(values: &[f32], phases: &[f32]) -> Vec<f32> {
    let fft = Fft::new(SHAPE);
    let mut modes = fft.forward(values);
    for (mode, phase) in modes.modes.iter_mut().zip(fft.forward(phases).modes).skip(1) {
        *mode = phase * (mode.norm() / phase.norm());
    }
    fft.inverse(modes)
}

#[track_caller]
fn caught(
    candidate: impl IntoIterator<Item = Vec<f32>>,
    reference: &[Vec<f32>],
    named: &[&str],
    innocent: &[&str],
) -> Comparison {
    let comparison = compare(&stack(candidate), &stack(reference.to_vec()), Tolerance::default()).unwrap();
    let failures = comparison.failures();
    println!("{}: {failures:?}", std::thread::current().name().unwrap());
    assert_eq!(comparison.verdict, Verdict::Fail, "{comparison}");
    assert!(
        named.iter().all(|key| failures.contains(key)) && !innocent.iter().any(|key| failures.contains(key)),
        "{comparison}"
    );
    comparison
}

#[test]
fn with_no_fault_nothing_is_named() {
    let comparison = compare(&stack(drawn(1000, 256)), &stack(drawn(0, 256)), Tolerance::default()).unwrap();
    assert!(
        comparison.failures().is_empty() && comparison.statistic("power").unwrap().verdict == Verdict::Pass,
        "{comparison}"
    );
}

#[test]
fn eight_percent_more_power_in_the_top_third_of_k() {
    // The range of k may be taken to end at the Nyquist frequency, or in the corners beyond it.
    for top in [1.0, 2_f64.sqrt()] {
        let boosted = drawn(1000, 256)
            .into_iter()
            .map(|map| with_gain(&map, |k| if k > top * 2.0 / 3.0 { 1.08_f64.sqrt() } else { 1.0 }));
        let comparison = caught(boosted, &drawn(0, 256), &["power"], &["anisotropy_xy", "copies"]);
        assert!(comparison.statistic("power").unwrap().failed_quarter >= Some(3));
    }
}

#[test]
fn a_lognormal_remapped_to_the_right_histogram_and_spectrum() {
    let lognormal = partners(&slabs(), Phases::Random(Seed(1))).unwrap().maps;
    let remapped = simulated().into_iter().enumerate().map(|(index, truth)| {
        let (mut values, mut sorted) = (lognormal.get(index).unwrap().values().to_vec(), truth.clone());
        sorted.sort_by(f32::total_cmp);
        for _ in 0..30 {
            values = with_phases(&truth, &values);
            let mut order = Vec::from_iter(0..values.len());
            order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
            order.iter().zip(&sorted).for_each(|(&at, &value)| values[at] = value);
        }
        values
    });
    caught(remapped, &simulated(), &["minkowski_2"], &["pixel_counts", "minkowski_0", "power", "copies"]);
}

#[test]
fn shuffled_phases() {
    let shuffled = (0..).zip(simulated()).map(|(seed, map)| with_phases(&map, &noise(seed, map.len())));
    caught(shuffled, &simulated(), &["bicoherence", "phase_kappa"], &["power", "copies"]);
}

#[test]
fn clipped_peaks() {
    // One pixel in 2,000 is this high, which is within the histograms' last, open bins.
    let clipped = drawn(1000, 256).into_iter().map(|map| map.iter().map(|value| value.min(2.4)).collect());
    caught(clipped, &drawn(0, 256), &["peak_tail"], &["pixel_counts", "minima_counts"]);
    let clipped = drawn(1000, 256).into_iter().map(|map| map.iter().map(|value| value.min(1.5)).collect());
    caught(clipped, &drawn(0, 256), &["peak_tail", "peak_counts"], &["minima_counts"]);
}

#[test]
fn a_faint_checkerboard() {
    // Its amplitude is 1% of the maps' rms.
    let pattern =
        |(at, value): (usize, &f32)| value + if (at / 64 + at % 64) % 2 == 0 { 0.005 } else { -0.005 };
    let truth = simulated();
    let marked = truth[..36].iter().map(|map| map.iter().enumerate().map(pattern).collect());
    caught(marked, &truth[36..], &["checkerboard"], &["pixel_counts", "seam"]);
}

#[test]
fn a_seam_at_the_edge_of_periodic_maps() {
    // A light smoothing that pads with reflections, as a convolution might, against one that wraps.
    let smoothed = |first: u64, wraps: bool| -> Vec<Vec<f32>> {
        let near = |at: usize, step: isize| if wraps { (at as isize + step).rem_euclid(64) } else { (at as isize + step).clamp(0, 63) } as usize;
        let pixel = |map: &[f32], at: usize| {
            (-1..=1).map(|step| map[at / 64 * 64 + near(at % 64, step)]).sum::<f32>() / 3.0
        };
        drawn(first, 32).iter().map(|map| (0..4096).map(|at| pixel(map, at)).collect()).collect()
    };
    caught(smoothed(1000, false), &smoothed(0, true), &["seam"], &["checkerboard", "pixel_counts"]);
}

#[test]
fn one_map_repeated_with_shifts() {
    let one = slabs().get(0).unwrap();
    caught(
        (0..36).map(|step| one.moved([5 * step, 11 * step], [false; 2], false).values().to_vec()),
        &simulated()[36..],
        &["repeats", "scatter_power"],
        &["copies"],
    );
}

#[test]
fn spectra_with_the_right_mean_and_scatter_but_uncorrelated_bins() {
    // Each ring takes its power from another slab, so every ring keeps exactly its set of values.
    let (rings, truth) = (Rings::new(geometry(SHAPE)), simulated());
    let power: Vec<Vec<f64>> = truth.iter().map(|map| rings.power(&rings.fft().forward(map))).collect();
    let donors = |band: usize| {
        let mut order = Vec::from_iter(0..truth.len());
        order.shuffle(&mut Seed(1).stream("", band));
        order
    };
    // Rings that share one of the gate's bands share their donor, so the bands' scatter is kept too.
    let band_of = |ring: usize| {
        (16.0 * (rings.wavenumbers()[ring] / geometry(SHAPE).nyquist()).powf(2.0 / 3.0)) as usize
    };
    let donors: Vec<Vec<usize>> = (0..power[0].len()).map(|ring| donors(band_of(ring))).collect();
    let mixed = (0..truth.len()).map(|index| {
        let mut modes = rings.fft().forward(&noise(index as u64, 4096));
        let gains: Vec<f32> = rings
            .power(&modes)
            .iter()
            .enumerate()
            .map(|(ring, own)| (power[donors[ring][index]][ring] / own).sqrt() as f32)
            .collect();
        rings.scale(&mut modes, &gains);
        rings.fft().inverse(modes)
    });
    caught(mixed, &truth, &["band_correlation"], &["power", "scatter_power"]);
}

#[test]
fn copies_of_the_reference() {
    let truth = simulated();
    caught(truth.clone(), &truth, &["copies"], &["repeats"]);
    // One copy among honest maps: turned, flipped, shifted, rescaled, and with noise of a tenth of its rms.
    for way in 0..8 {
        let copy = slabs().get(40 + way).unwrap().moved([way, 17], [way & 1 > 0, way & 2 > 0], way & 4 > 0);
        let (mut maps, rms) = (truth[..36].to_vec(), psigan::field::math::deviation(copy.values()) as f32);
        maps[7] = copy
            .values()
            .iter()
            .zip(white_noise(&mut Seed(2).stream("", way), 4096))
            .map(|(value, noise)| 1.1 * value + 0.1 * rms * noise)
            .collect();
        let comparison = caught(maps, &truth[36..], &["copies"], &["repeats"]);
        let found = &comparison.checks.iter().find(|check| check.key == "copies").unwrap().copies;
        assert_eq!(
            found.iter().map(|copy| (copy.candidate, copy.original)).collect::<Vec<_>>(),
            [(7, 4 + way)]
        );
    }
}

#[test]
fn a_quarter_too_little_covariance() {
    // The amplitude scatters from map to map, as a slab's does with its mean density.
    let scaled = |first: u64, width: f32| -> Vec<Vec<f32>> {
        let gains = noise(first, 8000).into_iter().map(|g| (1.0 + width * g.clamp(-3.0, 3.0)).sqrt());
        drawn(first, 8000)
            .into_iter()
            .zip(gains)
            .map(|(map, gain)| map.iter().map(|value| value * gain).collect())
            .collect()
    };
    caught(scaled(10_000, 0.3 * 0.7_f32.sqrt()), &scaled(0, 0.3), &["scatter_power"], &["power"]);
}

#[test]
fn stretched_maps() {
    let fft = Fft::new(SHAPE);
    let stretch = |map: Vec<f32>| {
        let mut modes = fft.forward(&map);
        modes.update(|row, col, mode| {
            mode * (1.0 + 0.05 * (col * col - row * row) as f32 / (col * col + row * row).max(1) as f32)
        });
        fft.inverse(modes)
    };
    caught(
        drawn(1000, 64).into_iter().map(stretch),
        &drawn(0, 64),
        &["anisotropy_xy"],
        &["power", "anisotropy_diagonal"],
    );
}

#[test]
fn a_few_maps_that_blow_up() {
    for (spikes, height) in [(1, 1e6), (8, 50.0)] {
        let mut maps = drawn(1000, 100);
        maps.iter_mut().take(spikes).for_each(|map| map[77] = height);
        caught(maps, &drawn(0, 100), &["outliers"], &["pixel_counts"]);
    }
}

#[test]
fn a_strong_checkerboard_on_a_few_maps() {
    let marked = |map: Vec<f32>| {
        (0..4096).map(|at| map[at] + if (at / 64 + at % 64) % 2 == 0 { 0.05 } else { -0.05 }).collect()
    };
    caught(drawn(1000, 8).into_iter().map(marked), &drawn(0, 8), &["checkerboard"], &[]);
}

#[test]
fn maps_that_are_alike_for_an_honest_reason_are_no_copies() {
    // A partner that keeps its original's large scales, as a super-resolution emulator does.
    let (truth, fresh) = (stack(drawn(0, 32)), drawn(1000, 32));
    let partners = truth.derive(move |index, map| {
        let [large, small] = [
            with_gain(map.values(), |k| f64::from(k < 1.0)),
            with_gain(&fresh[index], |k| f64::from(k >= 1.0) / 2.0),
        ];
        Ok(unbounded(large.iter().zip(small).map(|(a, b)| a + b).collect()))
    });
    // Small patches of a smooth field, which have few modes.
    let patches = |first: u64| {
        let patch = |map: &Vec<f32>| {
            let smooth = with_gain(map, |k| (-200.0 * k * k).exp());
            Map::new(
                geometry([32, 32]),
                Quantity::Convergence,
                (0..1024).map(|at| smooth[at / 32 * 64 + at % 32]).collect(),
            )
            .unwrap()
        };
        let mut maps = Maps::new("patches", drawn(first, 200).iter().map(patch).collect()).unwrap();
        maps.footprint = psigan::field::Footprint::Bounded;
        maps
    };
    for (candidate, reference) in [(partners, truth), (patches(1000), patches(0))] {
        let comparison = compare(&candidate, &reference, Tolerance::default()).unwrap();
        assert!(!comparison.failures().iter().any(|key| ["copies", "repeats"].contains(key)), "{comparison}");
    }
}
