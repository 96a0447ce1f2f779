//! Flows against closed forms, finite differences and exact traces.

use crate::common::*;
use crate::golden::assert_golden;
use ndarray::Array2;
use proptest::prelude::*;
use psigan::emulator::{Flow, Trace};
use psigan::field::math::{deviation, dot};
use psigan::field::{Fft, Geometry, Map, Quantity};
use psigan::nn::Labels;
use psigan::train::flow::{self, Coupling, assign};
use psigan::train::{Budget, Data, Recipe, Settings, train};
use psigan::{Cosmology, Emulator, Maps, Seed};
use std::f64::consts::TAU;

fn labels(sigma_8: f64) -> Labels {
    Labels { cosmology: Cosmology { sigma_8, ..Cosmology::FIDUCIAL }, redshift: 1.0 }
}

fn rms_difference(a: &[f32], b: &[f32]) -> f64 {
    (a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>() / a.len() as f64).sqrt()
}

fn least_total(costs: &Array2<f64>, row: usize, free: &[usize]) -> f64 {
    let with = |&col: &usize| {
        costs[[row, col]]
            + least_total(
                costs,
                row + 1,
                &free.iter().copied().filter(|&other| other != col).collect::<Vec<_>>(),
            )
    };
    free.iter().map(with).reduce(f64::min).unwrap_or(0.0)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn assignment_is_the_cheapest_of_all_permutations(count in 0..8_usize, seed in 0..1000_u64, ties: bool) {
        let values = noise(seed, count * count).iter().map(|&cost| f64::from(if ties { cost.round() } else { cost })).collect();
        let costs = Array2::from_shape_vec((count, count), values).unwrap();
        let (mut cols, all) = (assign(costs.view()), Vec::from_iter(0..count));
        let total: f64 = cols.iter().enumerate().map(|(row, &col)| costs[[row, col]]).sum();
        prop_assert!((total - least_total(&costs, 0, &all)).abs() < 1e-9);
        cols.sort();
        prop_assert_eq!(cols, all);
    }
}

/// tests/peers/test_flow.py holds this file's pairing to the cost that POT finds.
#[test]
fn the_pairing_that_pot_checks_is_unchanged() {
    let points = [1, 2]
        .map(|seed| noise(seed, 900).iter().map(|&x| (1000.0 * f64::from(x)).round()).collect::<Vec<_>>());
    let costs = Array2::from_shape_fn((300, 300), |(a, b)| {
        (0..3).map(|axis| (points[0][3 * a + axis] - points[1][3 * b + axis]).powi(2)).sum::<f64>()
    });
    assert_golden(
        "assignment",
        &serde_json::json!({"points": points, "pairing": assign(costs.view())}).to_string(),
    );
}

const SIDE: usize = 8;

/// Gaussian fields whose amplitude rises with σ8. The target's mean and tilt depend on it too. The
/// covariances commute, so the optimal map takes each noise's source to its target.
struct Gaussians(Fft);

impl Gaussians {
    fn gain(target: bool, sigma_8: f64, row: isize, col: isize) -> f64 {
        let k = (row as f64).hypot(col as f64) / 4.0;
        sigma_8.powi(2) * if target { 1.5 - sigma_8 * k * 0.6 } else { 1.0 }
    }

    fn map(&self, target: bool, sigma_8: f64, noise: &[f32]) -> Map {
        let mut modes = self.0.forward(noise);
        modes.update(|row, col, mode| mode * Self::gain(target, sigma_8, row, col) as f32);
        let level = if target { 0.5 * sigma_8 as f32 } else { 0.0 };
        Map::new(
            geometry([SIDE; 2]),
            Quantity::Convergence,
            self.0.inverse(modes).iter().map(|value| value + level).collect(),
        )
        .unwrap()
    }

    fn log_density(target: bool, sigma_8: f64, noise: &[f32]) -> f64 {
        let gains = (0..64).map(|at| Self::gain(target, sigma_8, at / 8 - 4, at % 8 - 4).ln());
        -dot([noise, noise]) / 2.0 - 32.0 * TAU.ln() - gains.sum::<f64>()
    }

    /// Trained on two sets that share neither their noise nor their labels.
    fn flow(&self, coupling: Coupling, steps: usize) -> Flow {
        let set = |target: bool, count: usize| {
            let own: Vec<Labels> =
                (0..count).map(|at| labels(0.6 + 0.4 * (at as f64 + 0.5) / count as f64)).collect();
            let maps = own.iter().zip(count as u64..).map(|(own, seed)| {
                self.map(target, own.cosmology.sigma_8, &noise(2 * seed + u64::from(target), 64))
            });
            (Maps::new("set", maps.collect()).unwrap(), own)
        };
        let ((sources, from), (targets, to)) = (set(false, 3001), set(true, 4000));
        let data = Data::of_labelled(&targets, &to).unwrap().with_source(&sources, &from).unwrap();
        let recipe = flow::Settings {
            coupling,
            channels: 2,
            blocks: 0,
            batch: 16,
            learning_rate: 6e-3,
            ..Default::default()
        };
        let settings = Settings::new(Recipe::Flow(recipe), Budget::Steps(steps), Some(Seed(1)));
        Emulator::from(train(&data, &settings, &Desk::new().path("model")).unwrap())
            .flow(targets.geometry())
            .unwrap()
    }

    /// The rms distance from the optimal map's output, over how far that moves its input.
    fn miss(&self, flow: &Flow, sigma_8: f64) -> f64 {
        let one = |seed: u64| {
            let [source, target] = [false, true].map(|target| self.map(target, sigma_8, &noise(seed, 64)));
            rms_difference(flow.forward(&source, &labels(sigma_8)).unwrap().values(), target.values())
                / rms_difference(source.values(), target.values())
        };
        (0..20).map(one).sum::<f64>() / 20.0
    }
}

#[test]
fn a_flow_between_conditional_gaussians_finds_their_optimal_map_and_density() {
    let gaussians = Gaussians(Fft::new([SIDE; 2]));
    let flow = gaussians.flow(Coupling::Conditional, 1000);
    for sigma_8 in [0.65, 0.8, 0.95] {
        let miss = gaussians.miss(&flow, sigma_8);
        let [mut found, mut exact] = [0.0; 2];
        for seed in 0..3 {
            let (noise, scale) = (noise(seed, 64), sigma_8.powi(2) as f32);
            let (source, volume) = flow
                .inverse_with_volume(&gaussians.map(true, sigma_8, &noise), &labels(sigma_8), Trace::Exact)
                .unwrap();
            found += Gaussians::log_density(
                false,
                sigma_8,
                &source.values().iter().map(|value| value / scale).collect::<Vec<_>>(),
            ) + volume.value;
            exact += Gaussians::log_density(true, sigma_8, &noise);
        }
        println!(
            "σ8 = {sigma_8}: the map misses by {miss:.3}; ln p is {:.2} against {:.2}",
            found / 3.0,
            exact / 3.0
        );
        // What 16,000 examples leave. The source's own density is 0.2 to 1 lower in each pixel.
        assert!(miss < 0.1 && (found - exact).abs() / (3.0 * 64.0) < 0.015);
    }
}

#[test]
fn couplings_that_ignore_the_labels_change_the_cosmology() {
    let gaussians = Gaussians(Fft::new([SIDE; 2]));
    // The amplitude at σ8 = 0.95 over that at 0.65, against the targets'.
    let response = |coupling: Coupling| {
        let flow = gaussians.flow(coupling, 200);
        let ratio = |sigma_8: f64| {
            let [source, target] = [false, true].map(|target| gaussians.map(target, sigma_8, &noise(1, 64)));
            deviation(flow.forward(&source, &labels(sigma_8)).unwrap().values()) / deviation(target.values())
        };
        ratio(0.95) / ratio(0.65)
    };
    let found = [Coupling::Conditional, Coupling::Unconditional, Coupling::Independent].map(response);
    println!("{found:?}");
    assert!((found[0] - 1.0).abs() < 0.07 && found[1] > 1.2 && found[2] > 1.2, "{found:?}");
}

fn shipped([rows, cols]: [usize; 2]) -> Flow {
    Emulator::convergence()
        .flow(Geometry::new(rows, cols, 6.0 * rows.max(cols) as f64).unwrap().in_arcminutes())
        .unwrap()
}

#[test]
fn the_inverse_undoes_the_flow_to_the_solvers_own_error() {
    let (flow, labels) = (shipped([48, 40]), labels(0.9));
    let source = flow.source(&labels).unwrap().map(&noise(1, 1920)).unwrap();
    let (exact, rms) =
        (flow.clone().with_steps(16).forward(&source, &labels).unwrap(), deviation(source.values()));
    assert!(rms_difference(exact.values(), source.values()) > 0.05 * rms);
    for (flow, most) in [(flow.clone(), 1e-2), (flow.with_steps(8), 1e-4)] {
        let there = flow.forward(&source, &labels).unwrap();
        let [solver, back] = [(&there, &exact), (&flow.inverse(&there, &labels).unwrap(), &source)]
            .map(|(a, b)| rms_difference(a.values(), b.values()) / rms);
        println!("the solver is {solver:.1e} off, and the round trip {back:.1e}");
        assert!(solver < most && back < 2.0 * solver + 2e-6);
    }
}

#[test]
fn gradients_through_the_lognormal_and_the_flow_match_finite_differences() {
    let (flow, labels, [start, direction, weights]) =
        (shipped([32, 36]), labels(0.8), [1, 2, 3].map(|seed| noise(seed, 1152)));
    // Part of the weights follows the map, as a likelihood's would.
    let weights: Vec<f32> = flow
        .generate(&start, &labels)
        .unwrap()
        .values()
        .iter()
        .zip(weights)
        .map(|(kappa, noise)| 100.0 * kappa + noise)
        .collect();
    let total =
        |noise: &[f32], labels: &Labels| dot([flow.generate(noise, labels).unwrap().values(), &weights]);
    let gradient = flow.gradient(&start, &labels, &weights).unwrap();
    let along = |step: f32| {
        total(&start.iter().zip(&direction).map(|(x, d)| x + step * d).collect::<Vec<_>>(), &labels)
    };
    let (found, expected) = (dot([&gradient.input, &direction]), (along(0.01) - along(-0.01)) / 0.02);
    assert!(
        (found - expected).abs() < 2e-3 * dot([&gradient.input, &gradient.input]).sqrt(),
        "{found} against {expected}"
    );
    for at in 1..Labels::COUNT {
        let step = 0.005 * labels.to_array()[at];
        let moved = |by: f64| {
            total(
                &start,
                &Labels::from_array(std::array::from_fn(|own| {
                    labels.to_array()[own] + if own == at { by } else { 0.0 }
                })),
            )
        };
        let expected = (moved(step) - moved(-step)) / (2.0 * step);
        // The second part is rounding in the total, over the step.
        assert!(
            (gradient.labels[at] - expected).abs() < 5e-3 * expected.abs() + 1e-5 / step,
            "label {at}: {} against {expected}",
            gradient.labels[at]
        );
    }
}

/// ln |det| by elimination.
fn log_determinant(mut rows: Vec<Vec<f64>>) -> f64 {
    let step = |col: usize| {
        let best =
            (0..rows.len()).max_by(|&a, &b| rows[a][col].abs().total_cmp(&rows[b][col].abs())).unwrap();
        let pivot = rows.swap_remove(best);
        for row in &mut rows {
            let share = row[col] / pivot[col];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= share * pivot);
        }
        pivot[col].abs().ln()
    };
    (0..30).map(step).sum()
}

#[test]
fn the_density_is_the_noises_over_the_jacobian_and_probes_agree_with_the_trace() {
    for shape in [[5, 6], [6, 5]] {
        let (flow, labels, start) = (shipped(shape).with_steps(4), labels(0.8), noise(4, 30));
        let column = |pixel: usize| {
            let [up, down] = [0.02, -0.02].map(|step| {
                flow.generate(
                    &Vec::from_iter((0..30).map(|at| start[at] + if at == pixel { step } else { 0.0 })),
                    &labels,
                )
                .unwrap()
            });
            up.values().iter().zip(down.values()).map(|(up, down)| f64::from(up - down) / 0.04).collect()
        };
        let expected =
            -dot([&start, &start]) / 2.0 - 15.0 * TAU.ln() - log_determinant((0..30).map(column).collect());
        let map = flow.generate(&start, &labels).unwrap();
        let exact = flow.log_density(&map, &labels, Trace::Exact).unwrap();
        assert!((exact.value - expected).abs() < 0.02, "{exact:?} against {expected}");
        let probed =
            flow.log_density(&map, &labels, Trace::Probes { count: 64, seed: Seed(1), index: 0 }).unwrap();
        assert!(
            (probed.value - exact.value).abs() < 4.0 * probed.error && probed.error < 0.5,
            "{probed:?} against {exact:?}"
        );
    }
}

#[test]
fn a_margin_keeps_a_patchs_seam_from_biasing_its_likelihood() {
    let (large, small) = (shipped([80, 80]), shipped([40, 40]));
    let patches = (0..12).map(|seed| {
        let whole = large.generate(&noise(seed, 6400), &labels(0.8)).unwrap();
        let crop = whole.values().chunks(80).take(40).flat_map(|row| &row[..40]).copied().collect();
        Map::new(Geometry::new(40, 40, 240.0).unwrap().in_arcminutes(), Quantity::Convergence, crop).unwrap()
    });
    // The slope of ln p at the truth averages to zero.
    let slopes: Vec<[f64; 2]> = patches
        .map(|patch| {
            [0, 8].map(|margin| {
                let trace = Trace::Probes { count: 2, seed: Seed(1), index: 0 };
                let [up, down] = [0.81, 0.79].map(|sigma_8| {
                    small
                        .clone()
                        .with_margin(margin)
                        .log_density(&patch, &labels(sigma_8), trace)
                        .unwrap()
                        .value
                });
                up - down
            })
        })
        .collect();
    let [whole, inner] =
        [0, 1].map(|at| mean_and_error(&slopes.iter().map(|both| both[at]).collect::<Vec<_>>()));
    assert!(whole.0 > 4.0 * whole.1 && inner.0.abs() < 3.5 * inner.1, "{whole:?} and {inner:?}");
}

#[test]
fn a_density_flow_resumes_inverts_and_has_gradients_but_no_density() {
    let desk = Desk::new();
    desk.write("small.toml", "channels = 4\nblocks = 1\npairs = 6\nbatch = 2\n");
    let line =
        "train slabs.h5 --preset flow --config small.toml --steps 30 --seed 1 --checkpoint-seconds 0 -o";
    desk.run(0, &format!("{line} whole"));
    desk.kill_after(&format!("{line} broken"), "broken/checkpoint.safetensors");
    desk.run(0, &format!("{line} broken"));
    assert!(desk.read("whole/generator.safetensors") == desk.read("broken/generator.safetensors"));

    desk.run(0, "lognormal --like slabs.h5 --seed 1 -o in.h5");
    desk.run(0, "emulate in.h5 --model whole -o out.h5");
    desk.run(0, "emulate out.h5 --model whole --inverse -o back.h5");
    let [source, there, back] = ["in", "out", "back"]
        .map(|name| Maps::read(desk.path(&format!("{name}.h5"))).unwrap().get(0).unwrap());
    assert!(
        rms_difference(source.values(), back.values())
            < 0.01 * rms_difference(source.values(), there.values())
    );
    desk.refuses("log-density out.h5 --model whole -o p.csv", &["density is not known"]);
    desk.refuses("emulate in.h5 --inverse -o x.h5", &["not a flow"]);
    desk.refuses("saliency in.h5 --model whole -o x", &["critic"]);

    let emulator = Emulator::load(desk.path("whole")).unwrap();
    let (flow, labels, weights) = (
        emulator.flow(source.geometry()).unwrap(),
        emulator.card().labels[0],
        noise(1, source.values().len()),
    );
    let direction: Vec<f32> =
        source.values().iter().zip(&weights).map(|(delta, weight)| (1.0 + delta) * weight).collect();
    let total = |step: f32| {
        let moved = Map::new(
            source.geometry(),
            source.quantity(),
            source.values().iter().zip(&direction).map(|(x, d)| x + step * d).collect(),
        );
        dot([flow.forward(&moved.unwrap(), &labels).unwrap().values(), &weights])
    };
    let found = dot([&flow.pull_back(&source, &labels, &weights).unwrap().input, &direction]);
    assert!((found * 0.01 / (total(0.005) - total(-0.005)) - 1.0).abs() < 2e-3);
}

#[test]
fn sets_that_no_flow_can_join_are_refused() {
    let desk = Desk::new();
    let table = |sigma_8: f64, rows: usize| {
        (0..rows).fold("z,omega_m,omega_b,h,ns,sigma8\n".to_owned(), |text, row| {
            format!("{text}1,0.3,0.05,0.7,1,{}\n", sigma_8 + 0.01 * row as f64)
        })
    };
    for (name, side) in [("a", 16), ("b", 16), ("wide", 20)] {
        desk.write(&format!("{name}.npy"), npy_f32(&[8, side, side], &noise(1, 8 * side * side)));
    }
    for (name, text) in [
        ("low", table(0.6, 8)),
        ("high", table(0.9, 8)),
        ("short", table(0.6, 7)),
        ("two", "omega_m,sigma8\n0.3,0.8\n".into()),
    ] {
        desk.write(&format!("{name}.csv"), text);
    }
    for (options, words) in [
        ("--labels low.csv --source wide.npy --source-labels low.csv", "one shape and size"),
        ("--labels low.csv --source b.npy --source-labels high.csv", "overlap"),
        ("--labels low.csv --source b.npy", "source maps' labels are missing"),
        ("--source b.npy --source-labels low.csv --redshift 1", "target maps' labels are missing"),
        ("--labels short.csv", "7 rows of labels"),
        ("--labels two.csv", "every label"),
        ("", "redshift"),
    ] {
        desk.refuses(
            &format!("train a.npy --preset flow --arcmin --box-size 96 --steps 1 -o m {options}"),
            &[words],
        );
    }
    desk.run(0, "train a.npy --preset flow --arcmin --box-size 96 --steps 1 -o m --labels low.csv --source b.npy --source-labels low.csv");
    desk.refuses("generate --model m --redshift 1 --omega-m 0.3 --omega-b 0.05 --hubble 0.7 --n-s 1 --sigma-8 0.62 -o x.h5", &["density is not known"]);
}
