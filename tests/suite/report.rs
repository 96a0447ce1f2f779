//! The report on the test boxes, and the regression gate on the shipped emulator.

use crate::common::*;
use crate::golden::assert_golden;
use psigan::dataset::{Dataset, Split};
use psigan::report::{Family, Scope, Survey, TestBoxes, Trial};
use psigan::stats::{Scoring, Units};
use psigan::validate::{Pair, Sampling};
use psigan::{Emulator, Seed};
use std::collections::BTreeMap;

/// The most that a statistic may move, as an rms over its bins in percent. The seeds are fixed, so
/// this need only cover rounding on another CPU, and is far under the sampling noise.
const DRIFT: f64 = 0.5;

type Metrics = BTreeMap<String, Vec<f64>>;

/// Each judged bin's difference from the first three test boxes, in percent.
fn metrics(emulator: &Emulator) -> Metrics {
    let boxes = TestBoxes::shipped();
    let family = boxes
        .families
        .iter()
        .find(|family| family.name == Family::HYPERCUBE && family.side == Family::TILE)
        .unwrap();
    let mut metrics = Metrics::new();
    for trial in Trial::run(emulator, family, 3, |z| [0.0, 1.0, 3.0].contains(&z), Seed(1)).unwrap() {
        for [ours, _] in &trial.statistics[2..] {
            for (own, truth) in ours.columns().zip(trial.statistics[0][0].columns()) {
                if own.series.scoring != Scoring::None && own.series.alarm.is_none() {
                    let difference =
                        Pair::of(&own, &truth).difference(&Sampling::Paired(Units::new(3, None)));
                    metrics.insert(
                        format!("z = {}, {}, {}", trial.redshift, ours.name, own.series.key),
                        (100.0 * difference.value).to_vec(),
                    );
                }
            }
        }
    }
    metrics
}

fn golden() -> Metrics {
    let text = std::fs::read_to_string("golden/shipped_emulator.snap").unwrap_or_default();
    let rows = text.lines().filter(|line| line.starts_with("z = ")).filter_map(|line| line.split_once(": "));
    rows.map(|(name, bins)| (name.into(), bins.split(' ').map(|bin| bin.parse().unwrap()).collect()))
        .collect()
}

fn drifted(metrics: &Metrics, golden: &Metrics) -> Vec<String> {
    let holds = |name: &String, bins: &[f64]| {
        let squares =
            |old: &Vec<f64>| old.iter().zip(bins).map(|(old, new)| (old - new).powi(2)).sum::<f64>();
        golden
            .get(name)
            .is_some_and(|old| old.len() == bins.len() && (squares(old) / bins.len() as f64).sqrt() <= DRIFT)
    };
    metrics.iter().filter(|(name, bins)| !holds(name, bins)).map(|(name, _)| name.clone()).collect()
}

#[test]
fn the_shipped_emulator_keeps_its_golden_metrics() {
    let (metrics, golden) = (metrics(&Emulator::shipped()), golden());
    let moved = drifted(&metrics, &golden);
    let line = |(name, bins): (&String, &Vec<f64>)| {
        let bins = if moved.is_empty() { &golden[name] } else { bins };
        format!("{name}: {}\n", bins.iter().map(|bin| format!("{bin:.1}")).collect::<Vec<_>>().join(" "))
    };
    println!("moved: {moved:#?}");
    assert_golden("shipped_emulator", &metrics.iter().map(line).collect::<String>());
}

#[test]
fn weights_that_are_off_by_one_percent_trip_the_golden_metrics() {
    let (desk, mut file) = (Desk::new(), std::fs::read("models/generator.safetensors").unwrap());
    let start = 8 + u64::from_le_bytes(file[..8].try_into().unwrap()) as usize;
    let weights = file[start..].as_chunks_mut::<4>().0;
    for (error, weight) in noise(1, weights.len()).into_iter().zip(weights) {
        *weight = (f32::from_le_bytes(*weight) * (1.0 + 0.01 * error)).to_le_bytes();
    }
    let metrics = metrics(&Emulator::load(desk.write("generator.safetensors", file)).unwrap());
    let (golden, moved) = (golden(), drifted(&metrics, &golden()));
    assert!(golden.keys().eq(metrics.keys()) && moved.len() >= 3, "{moved:?}");
}

#[test]
fn the_report_has_the_papers_figures_and_finds_the_emulator_better_than_the_lognormal() {
    let (desk, scope) =
        (Desk::new(), Scope { hypercube: 2, apart: 1, large: 0, search: [2, 2], saliency: [2, 2] });
    let findings = Survey { model: None, scope, seed: Seed(1) }
        .run(&TestBoxes::shipped(), &desk.path("page"))
        .unwrap()
        .to_string();
    let (page, table) = (desk.text("page/index.html"), desk.text("page/accuracy.csv"));
    assert!(
        (3..=11)
            .map(|number| format!("figure_{number:02}.png"))
            .all(|name| page.contains(&name) && desk.path("page").join(name).exists())
    );
    assert!(
        findings.contains("Extremes of 4 generated maps") && page.contains("Only the first few"),
        "{findings}"
    );
    let error = |kind: &str| -> f64 {
        let row = table
            .lines()
            .find_map(|row| row.strip_prefix(&format!("hypercube,1.0,2,{kind},pixel_counts,")))
            .unwrap();
        row.split(',').next().unwrap().parse().unwrap()
    };
    assert!(error("lognormal") > 5.0 * error("emulated").max(error("generated")), "{findings}");
}

#[test]
fn report_judges_a_users_model_on_a_users_boxes_and_leaves_out_what_it_does_not_know() {
    let desk = Desk::new();
    desk.write("same.txt", "0.3175 0.049 0.6711 0.9624 0.834\n".repeat(3));
    desk.run(0, "dataset --simulate 3 --cosmologies same.txt --particles 64 --box-size 125 --steps 3 --redshift 0,1 --reserved-boxes 0 --test-fraction 0.6 --validation-fraction 0 -o pairs");
    let (mut boxes, pairs) = (TestBoxes::default(), Dataset::open(desk.path("pairs")).unwrap());
    (0..2).for_each(|_| boxes.add(&pairs, &[Split::Test]).unwrap());
    assert_eq!(
        boxes.families[0].boxes.iter().map(|own| own.name.as_str()).collect::<Vec<_>>(),
        ["run-0000", "run-0001"]
    );
    boxes.write(&desk.path("boxes.safetensors")).unwrap();
    desk.run(0, "train pairs --redshift 0 --steps 1 -o model");

    // The lognormal slabs that come back from seeds and stored spectra are the dataset's own.
    let (boxes, emulator) = (
        TestBoxes::read(&desk.path("boxes.safetensors")).unwrap(),
        Emulator::load(desk.path("model")).unwrap(),
    );
    let [trial] = &Trial::run(&emulator, &boxes.families[0], 2, |_| true, Seed(1)).unwrap()[..] else {
        panic!("only z = 0 is known")
    };
    let (lognormal, truth) = pairs.stacks(Split::Test, Some(0.0)).unwrap();
    for (maps, [rebuilt, _]) in [truth.unwrap(), lognormal].iter().zip(&trial.statistics) {
        let stored = psigan::stats::Statistics::measure(maps, &rebuilt.binning).unwrap();
        for key in ["pixel_counts", "power"] {
            let [rebuilt, stored] =
                [rebuilt, &stored].map(|statistics| statistics.column(key).unwrap().mean());
            assert!(
                rebuilt.iter().zip(stored).all(|(a, b)| (a.unwrap() / b.unwrap() - 1.0).abs() < 0.01),
                "{key}"
            );
        }
    }

    let report = |options: &str| {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_report"))
            .current_dir(desk.path(""))
            .args(options.split(' '))
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(report("--model model --boxes boxes.safetensors -o page"), (Some(0), String::new()));
    assert!(desk.text("page/index.html").contains("2 of 4 snapshots are outside"));
    for (options, words) in [
        ("--model model", "none of the test boxes"),
        ("--steps 2", "MAPS"),
        ("--boxes slabs.h5", "not a whole"),
    ] {
        let (code, message) = report(options);
        assert!(code == Some(2) && message.contains(words), "{message}");
    }
}
