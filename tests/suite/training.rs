use crate::common::*;
use psigan::lognormal::{Phases, partners};
use psigan::nn::Labels;
use psigan::train::{Budget, Data, Model, Recipe, Settings};
use psigan::{Cosmology, Emulator, Maps, Seed, Tolerance, compare};
use std::time::Duration;

const LABELS: Labels = Labels { cosmology: Cosmology::FIDUCIAL, redshift: 0.0 };

fn settings(steps: usize) -> Settings {
    Settings::new(Recipe::Compact, Budget::Steps(steps), Some(Seed(1)))
}

fn train(maps: &Maps, settings: &Settings, folder: &std::path::Path) -> psigan::Result<Model> {
    psigan::train::train(&Data::of_maps(maps, LABELS)?, settings, folder)
}

fn emulate(emulator: &Emulator, maps: &Maps, seed: u64) -> Maps {
    emulator.emulate(maps, &Cosmology::FIDUCIAL, 0.0, Seed(seed)).unwrap().maps
}

#[test]
fn a_short_training_beats_the_lognormal_on_boxes_that_it_never_saw() {
    let (desk, held_out) = (Desk::new(), slabs().select(36..72).unwrap());
    let emulator = train(&slabs().select(0..36).unwrap(), &settings(80), &desk.path("model")).unwrap().into();
    let lognormal = partners(&held_out, Phases::Random(Seed(2))).unwrap().maps.load().unwrap();
    let [before, after] = [&lognormal, &emulate(&emulator, &lognormal, 3)]
        .map(|maps| compare(maps, &held_out, Tolerance::default()).unwrap());
    let error =
        |comparison: &psigan::validate::Comparison, key| comparison.statistic(key).unwrap().estimate.error;
    assert!(
        error(&after, "pixel_counts") < error(&before, "pixel_counts") / 3.0
            && error(&after, "peak_counts") < error(&before, "peak_counts") / 2.0
            && error(&after, "power") < 0.01,
        "{before}\n{after}"
    );
}

#[test]
fn an_interrupted_run_ends_with_the_same_weights_on_any_threads() {
    let desk = Desk::new();
    with_threads(1, || train(&slabs(), &settings(6), &desk.path("unbroken")).unwrap());
    // A stack that stops being readable partway: after the checks, the bins, the spectra and three steps of eight maps.
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let failing = slabs().derive(move |_, map| {
        if reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 3 * 72 + 24 {
            Ok(map.clone())
        } else {
            Err(psigan::Error::new("unplugged"))
        }
    });
    let often = Settings { checkpoint_every: Some(Duration::ZERO), ..settings(6) };
    assert!(
        train(&failing, &often, &desk.path("broken")).is_err()
            && desk.path("broken/checkpoint.safetensors").exists()
    );
    desk.refuses("train slabs.h5 --steps 7 -o broken", &["unfinished run", "delete this file"]);
    desk.run(0, "train slabs.h5 --preset compact --steps 6 -o broken");
    assert!(
        desk.read("broken/generator.safetensors") == desk.read("unbroken/generator.safetensors")
            && !desk.path("broken/checkpoint.safetensors").exists()
    );
}

#[test]
fn emulation_keeps_the_spectrum_at_any_size_and_repeats_bit_for_bit() {
    // These maps have no pixel window, so they are unlike any in training.
    let emulator = Emulator::shipped();
    for shape in [[65, 65], [64, 96], [127, 50], [200, 200]] {
        let lognormal = Maps::new("", (0..4).map(|seed| skewed(shape, 0.45, -2.0, seed)).collect()).unwrap();
        let matched = emulator.emulate(&lognormal, &Cosmology::FIDUCIAL, 0.0, Seed(1)).unwrap();
        let emulated = matched.maps.clone();
        let values = with_threads(1, || pixels(&emulated));
        assert!(
            values == with_threads(3, || pixels(&emulated))
                && values != pixels(&emulate(&emulator, &lognormal, 2))
                && values.iter().all(|&delta| delta > -1.0)
        );
        matched.check().unwrap();
        let rings = psigan::field::Rings::new(lognormal.geometry());
        for index in 0..4 {
            let pair = [&emulated, &lognormal].map(|maps| maps.get(index).unwrap());
            assert!((pair[0].mean() - pair[1].mean()).abs() < 1e-5);
            let [own, wanted] = pair.each_ref().map(|map| psigan::field::math::deviation(map.values()));
            assert!((own / wanted - 1.0).abs() < 0.02, "{shape:?}: {own} against {wanted}");
            let powers = pair.map(|map| rings.power(&rings.fft().forward(map.values())));
            // Each smooth band is within 5%, so any wide range of them is too.
            for quarter in 0..4 {
                let range =
                    (quarter * rings.counts().len() / 4).max(1)..(quarter + 1) * rings.counts().len() / 4;
                let [own, wanted] = powers
                    .each_ref()
                    .map(|power| range.clone().map(|ring| power[ring] * rings.counts()[ring]).sum::<f64>());
                assert!(
                    (own / wanted - 1.0).abs() < 0.05,
                    "{shape:?}, rings {range:?}: {own} against {wanted}"
                );
            }
        }
    }
}

#[test]
fn emulate_refuses_what_its_model_does_not_know() {
    let desk = Desk::new();
    desk.run(0, "train slabs.h5 --steps 1 --seed 1 -o model");
    desk.run(0, "lognormal --like slabs.h5 --seed 1 -o in.npy");
    desk.run(0, "emulate in.npy --model model --redshift 0 --box-size 125 --seed 1 -o out.npy");
    desk.write("faint.npy", npy_f32(&[64, 64], skewed([64, 64], 0.02, -1.0, 1).values()));
    let weights = desk.read("model/generator.safetensors");
    desk.write("cut/generator.safetensors", &weights[..weights.len() - 9]);
    desk.write(
        "nan/generator.safetensors",
        [&weights[..weights.len() - 4], &f32::NAN.to_le_bytes()].concat(),
    );
    for (options, word) in [
        ("in.npy --redshift 4 --box-size 125", "z = 0 to 3"),
        ("in.npy --model model --box-size 125", "--redshift"),
        ("in.npy --model model --redshift 1 --box-size 125", "only z = 0"),
        ("in.npy --model model --redshift 0 --box-size 250", "pixels of 1.9531"),
        ("in.npy --model model --redshift 0 --box-size 125 --sigma-8 0.7", "0.834"),
        ("faint.npy --model model --redshift 0 --box-size 125", "trained on"),
        ("in.npy --model absent --redshift 0 --box-size 125", "no model"),
        ("in.npy --model cut --redshift 0 --box-size 125", "not a whole"),
        ("in.npy --model nan --redshift 0 --box-size 125", "not finite"),
    ] {
        desk.refuses(&format!("emulate {options} -o other.npy"), &[word]);
    }
}

#[test]
fn report_runs_the_chain_on_the_fixture_and_holds_out_whole_boxes() {
    let desk = Desk::new();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_report"))
        .args([SLABS, "--steps", "2", "-o"])
        .arg(desk.path("report"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(
        desk.text("report/index.html").contains("emulated against N-body")
            && desk.text("report/splits.csv").matches(",power,").count() == 3 * 2
    );
    assert_eq!(
        desk.json("report/emulated.json")["candidate"],
        serde_json::json!({"name": "emulated", "maps": 72, "groups": 12})
    );
    let trained_on = Data::of_maps(&slabs().select(24..72).unwrap(), LABELS).unwrap().describe().unwrap();
    assert_eq!(
        Emulator::load(desk.path("report/models/without-part-0")).unwrap().card().run.data,
        trained_on
    );
}

#[test]
fn a_finished_model_is_kept() {
    let desk = Desk::new();
    desk.run(0, "train slabs.h5 --steps 1 --seed 1 -o model");
    let weights = desk.read("model/generator.safetensors");
    desk.run(0, "train slabs.h5 --steps 1 --seed 1 -o model");
    desk.run(0, "train slabs.h5 --steps 1 -o model");
    desk.refuses("train slabs.h5 --steps 2 -o model", &["another folder"]);
    assert_eq!(desk.read("model/generator.safetensors"), weights);
}

#[test]
fn a_model_of_format_version_1_gives_the_maps_that_it_did() {
    use psigan::io::safetensors::Tensors;
    let (desk, shipped) = (Desk::new(), std::fs::read("models/generator.safetensors").unwrap());
    let labels = serde_json::to_string(&LABELS).unwrap();
    let mut old = Tensors::default();
    old.settings = format!(
        r#"{{"format_version":1,"psigan_version":"0.1.0","run":{{"data":"","recipe":"compact","budget":{{"steps":12}},"seed":1}},"shape":[64,64],
        "pixel":1.953125,"depth":62.5,"labels":[{labels},{labels}],"contrast":[0.6,0.9],"maps":72,"steps":12,"selected":12,"validation_error":null}}"#
    );
    for (name, tensor) in
        safetensors::SafeTensors::deserialize(&shipped).unwrap().iter().filter(|(name, _)| *name != "shares")
    {
        let shape = [
            tensor.shape()[0],
            if ["exit.weight", "exit.bias"].contains(&name) { 4 } else { tensor.shape()[1] },
        ];
        let weight =
            |at: usize| (0.03 * (0.7 * (at as f64).powi(2) % 1000.0 + name.len() as f64).sin()) as f32;
        old.set_floats(name, &shape, &(0..shape[0] * shape[1]).map(weight).collect::<Vec<_>>());
    }
    old.write(&desk.path("old/generator.safetensors")).unwrap();
    // What psigan 0.1.0 makes of these weights. The solver stops anywhere within 0.1% of the spectrum.
    let expected = [1.6987, 2.5269, 0.3518, -0.2620, -0.1038, -0.0679];
    let found = emulate(&Emulator::load(desk.path("old")).unwrap(), &slabs(), 1).get(0).unwrap();
    assert!(
        found.values().iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 3e-3),
        "{:?}",
        &found.values()[..6]
    );
    desk.refuses("generate --model old --redshift 0 -o out.npy", &["no spectrum predictor"]);
}

#[test]
fn training_from_a_model_starts_with_its_skill() {
    let desk = Desk::new();
    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/models");
    let tuned = train(&slabs(), &Settings { from: Some(shipped.into()), ..settings(1) }, &desk.path("tuned"))
        .unwrap();
    train(&slabs(), &settings(1), &desk.path("fresh")).unwrap();
    let [tuned_loss, fresh_loss] = ["tuned", "fresh"].map(|name| -> f64 {
        desk.text(&format!("{name}/training.csv"))
            .lines()
            .nth(1)
            .unwrap()
            .split(',')
            .nth(2)
            .unwrap()
            .parse()
            .unwrap()
    });
    assert!(
        tuned_loss < fresh_loss / 3.0 && tuned.card.run.start.is_some(),
        "{tuned_loss} against {fresh_loss}"
    );
    let more = Settings { from: Some(shipped.into()), extend: true, ..settings(1) };
    let (extended, known) =
        (train(&slabs(), &more, &desk.path("more")).unwrap().card, psigan::train::Model::shipped().card);
    assert!(
        extended.labels == known.labels
            && extended.predictor == known.predictor
            && tuned.card.labels != known.labels
    );
    desk.refuses("train slabs.h5 --steps 1 --from tuned -o fresh", &["another start"]);
    desk.refuses("train slabs.h5 --steps 1 --from absent -o new", &["no model"]);
}
