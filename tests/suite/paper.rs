use crate::common::*;
use psigan::io::safetensors::Tensors;
use psigan::nn::{Device, Labels, Parameters, tensor, values};
use psigan::train::paper::{Example, Gan, Settings};
use psigan::train::{Model, Saliency};
use psigan::{Cosmology, Maps, Seed};

const LABELS: Labels = Labels { cosmology: Cosmology::FIDUCIAL, redshift: 0.5 };
const TINY: &str = "[generator]\nwidths = [4, 6, 8]\ndepth = 1\nkernel = 3\n\
    [critic]\nwidth = 2\ndepths = [1, 2]\nfeatures = 4\nhidden = 8\npretrained = ''\n\
    [training]\nbatch = 2\nepoch_steps = 4\n";
const TRAIN: &str = "train slabs.h5 --preset paper --config tiny.toml --seed 1";

fn desk(more: &str) -> Desk {
    let desk = Desk::new();
    desk.write("tiny.toml", format!("{TINY}{more}"));
    desk
}

fn tiny(more: &str) -> Gan {
    Gan::new(&Settings::read(desk(more).path("tiny.toml")).unwrap(), geometry([32, 40])).unwrap()
}

fn examples(count: u64) -> Vec<Example> {
    let map = |seed| gaussian([32, 40], 0.5, -1.5, seed);
    (0..count)
        .map(|at| Example { lognormal: map(at), truth: map(at + 9), labels: LABELS, paired: true, mix: 0.7 })
        .collect()
}

fn entry(desk: &Desk, model: &str) -> Vec<f32> {
    Tensors::read(&desk.path(model).join("generator.safetensors"))
        .unwrap()
        .floats("entry.weight", &[81, 4])
        .unwrap()
}

fn stored(gan: &Gan, critic: &Parameters) -> Tensors {
    let mut file = Tensors::default();
    gan.critic.layout().store(critic, "", &mut file);
    file
}

#[test]
fn the_full_size_networks_have_the_papers_parameter_counts() {
    let settings = Settings::read(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/paper.toml")).unwrap();
    assert_eq!(settings, Settings::default());
    let gan = Gan::new(&settings, geometry([512, 512])).unwrap();
    assert_eq!([gan.generator.layout().count(), gan.critic.layout().count()], [20_612_477, 25_883_451]);
}

#[test]
fn the_penaltys_gradient_matches_finite_differences_through_each_path() {
    let (gan, examples) = (tiny(""), examples(2));
    let [generator, critic] = gan.start(Seed(1)).unwrap();
    let start = stored(&gan, &critic);
    // Rows 0 to 3 of the head take the ResNet's features, and the next 20 take the spectrum.
    for (silenced, names) in [
        (
            4..24,
            &["resnet.conv1.weight", "resnet.layer2.0.conv2.weight", "resnet.layer1.0.bn3", "head.0.weight"]
                [..],
        ),
        (0..4, &["head.0.weight", "head.0.bias", "head.1.weight", "conditioning.1.second.bias"]),
    ] {
        let moved = |along: &str, direction: &[f32], step: f32| {
            let matrix = |name: &str, shape: [usize; 2]| {
                let mut matrix = start.floats(name, &shape)?;
                if name == "head.0.weight" {
                    matrix.iter_mut().for_each(|weight| *weight *= 6.0);
                    matrix[8 * silenced.start..8 * silenced.end].fill(0.0);
                }
                if name == along {
                    matrix
                        .iter_mut()
                        .zip(direction)
                        .for_each(|(weight, direction)| *weight += step * direction);
                }
                Ok(Some(matrix))
            };
            [generator.clone(), gan.critic.layout().start(Seed(0), matrix).unwrap()]
        };
        let [with, without] = [&gan, &tiny("penalty = 0")]
            .map(|gan| stored(gan, &gan.loss(&moved("", &[], 0.0), &examples, 2).gradients[1]));
        for name in names {
            let [with, without] =
                [&with, &without].map(|file| file.floats(name, file.shape(name).unwrap()).unwrap());
            let mut gradient: Vec<f32> =
                with.iter().zip(without).map(|(with, without)| with - without).collect();
            if *name == "head.0.weight" {
                gradient[8 * silenced.start..8 * silenced.end].fill(0.0);
            }
            let size = gradient.iter().map(|value| value * value).sum::<f32>().sqrt();
            assert!(size > 0.02, "{name} has no gradient");
            // A ReLU that switches makes the penalty jump, so take the median over steps that cross different ones.
            let mut slopes = [1e-4, 2e-4, 3e-4, 5e-4, 1e-3].map(|step| {
                let penalty =
                    |step: f32| gan.loss(&moved(name, &gradient, step / size), &examples, 2).terms[2];
                (penalty(step) - penalty(-step)) / (2.0 * step)
            });
            slopes.sort_by(f32::total_cmp);
            // The second term is the penalty's rounding over the step.
            assert!((slopes[2] - size).abs() < 0.01 * size + 2e-3, "{name}: {size} against {slopes:?}");
        }
    }
}

#[test]
fn a_batch_in_parts_has_the_same_loss_and_unpaired_maps_have_no_pixel_term() {
    let (gan, mut examples) = (tiny(""), examples(3));
    let start = gan.start(Seed(1)).unwrap();
    let whole = gan.loss(&start, &examples, 3);
    let parts = gan.loss(&start, &examples[..1], 3).plus(gan.loss(&start, &examples[1..], 3));
    assert!(whole.terms.iter().zip(parts.terms).all(|(a, b)| (a / b - 1.0).abs() < 1e-4));
    for (whole, parts) in whole.gradients.iter().zip(&parts.gradients) {
        // Going this far along the line between them magnifies any difference.
        assert!((whole.toward(parts, 1000.0).norm() / whole.norm() - 1.0).abs() < 1e-2);
    }
    examples.iter_mut().for_each(|example| example.paired = false);
    assert!(whole.terms[3] > 1.0 && gan.loss(&start, &examples, 3).terms[3] == 0.0);
}

#[test]
fn shifting_the_input_by_the_coarsest_pixel_shifts_the_output() {
    let (gan, map) = (tiny(""), skewed([32, 40], 0.5, -1.5, 1));
    let weights = gan.generator.layout().weights(&gan.start(Seed(1)).unwrap()[0]);
    let (shift, emulate) = (
        |map: &psigan::field::Map| map.moved([4, 12], [false; 2], false),
        |map| gan.generator.emulate(&weights, map, LABELS).unwrap(),
    );
    let moved = shift(&map);
    assert!(
        emulate(&moved)
            .values()
            .iter()
            .zip(shift(&emulate(&map)).values())
            .all(|(a, b)| (a - b).abs() < 1e-5)
    );
}

#[test]
fn a_killed_run_ends_with_the_same_networks_and_keeps_the_best_epoch() {
    let desk = desk("learning_rate = 0.03");
    desk.run(0, &format!("{TRAIN} --epochs 6 -o unbroken"));
    desk.kill_after(&format!("{TRAIN} --epochs 6 --checkpoint-seconds 0 -o broken"), "broken/validation.csv");
    assert!(
        desk.path("broken/checkpoint.safetensors").exists()
            && !desk.path("broken/generator.safetensors").exists()
    );
    desk.refuses("train slabs.h5 --epochs 6 -o broken", &["unfinished run", "another preset"]);
    desk.write("other.toml", TINY);
    desk.refuses(
        "train slabs.h5 --preset paper --config other.toml -o broken",
        &["training.learning_rate = 0.03"],
    );
    desk.refuses("emulate slabs.h5 --model broken -o out.h5", &["--steps 1"]);
    desk.write("cut/checkpoint.safetensors", desk.read("broken/checkpoint.safetensors"));
    desk.run(0, &format!("{TRAIN} --steps 1 -o cut"));
    assert!(Model::load(&desk.path("cut")).unwrap().card.steps >= 4);
    assert!(
        desk.command(&format!("{TRAIN} --epochs 6 -o broken"))
            .env("RAYON_NUM_THREADS", "3")
            .output()
            .unwrap()
            .status
            .success()
    );
    for file in ["generator.safetensors", "critic.safetensors", "validation.csv"] {
        assert!(desk.read(&format!("broken/{file}")) == desk.read(&format!("unbroken/{file}")), "{file}");
    }
    let table = desk.text("broken/validation.csv");
    let epochs: Vec<Vec<f64>> = table
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect();
    let (best, model) = (
        epochs.iter().min_by(|a, b| a[2].total_cmp(&b[2])).unwrap()[0],
        Model::load(&desk.path("broken")).unwrap(),
    );
    assert_eq!((epochs.len(), model.card.steps, model.card.selected as f64), (6, 24, best));
    desk.run(0, &format!("{TRAIN} --steps {best} -o stopped"));
    assert_eq!(entry(&desk, "broken"), entry(&desk, "stopped"));
    assert!(
        desk.text("broken/training.csv").lines().count() == 25 && desk.path("broken/training.png").exists()
    );
}

#[test]
fn two_devices_take_the_steps_of_one_that_works_in_halves() {
    let desk = desk("maps_at_once = 1");
    desk.run(0, &format!("{TRAIN} --steps 3 -o one"));
    desk.write("tiny.toml", TINY);
    desk.run(0, &format!("{TRAIN} --steps 3 --device cpu,cpu -o two"));
    desk.run(0, &format!("{TRAIN} --steps 3 -o whole"));
    let [one, two, whole] = ["one", "two", "whole"].map(|folder| entry(&desk, folder));
    assert!(one == two && two != whole);
}

#[test]
fn a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint() {
    let desk = desk("learning_rate = 1e6");
    let line = format!("{TRAIN} --steps 9 --checkpoint-seconds 0 -o model");
    let first = desk.run(2, &line);
    let checkpoint = desk.read("model/checkpoint.safetensors");
    assert!(first.contains("not finite") && first == desk.run(2, &line), "{first}");
    assert!(
        checkpoint == desk.read("model/checkpoint.safetensors")
            && !desk.path("model/generator.safetensors").exists()
    );
}

#[test]
fn a_generator_that_has_blown_up_makes_no_maps() {
    let desk = desk("learning_rate = 0.5");
    desk.run(0, &format!("{TRAIN} --steps 1 -o model"));
    desk.refuses("emulate slabs.h5 --model model -o out.h5", &["diverged"]);
}

#[test]
fn a_cut_download_is_not_kept() {
    use std::io::{BufRead, BufReader, Write};
    let (desk, server) = (desk(""), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    desk.write("tiny.toml", TINY.replace("''", "'owner/model'"));
    let mut command = desk.command(&format!("{TRAIN} -o model"));
    command
        .env("HF_ENDPOINT", format!("http://{}", server.local_addr().unwrap()))
        .env("XDG_CACHE_HOME", desk.path("cache"))
        .env("NO_PROXY", "127.0.0.1");
    let asked = std::thread::spawn(move || {
        let mut stream = server.accept().unwrap().0;
        let request: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nhalf").unwrap();
        request[0].clone()
    });
    assert_eq!(command.output().unwrap().status.code(), Some(2));
    assert_eq!(asked.join().unwrap(), "GET /owner/model/resolve/main/model.safetensors HTTP/1.1");
    assert!(!desk.path("cache").exists());
}

#[test]
fn unfit_settings_devices_and_models_are_refused() {
    let desk = desk("");
    for (text, word) in [
        ("[training]\nlearning_rat = 1", "learning_rat"),
        ("[critics]", "critics"),
        ("[training]\nbatch = 0", "training.batch"),
        ("[training]\nlearning_rate = nan", "training.learning_rate"),
        ("[generator]\nkernel = 4", "odd"),
        ("[generator]\nwidths = []", "generator.widths"),
        ("[generator]\nwidths = [2048, 2048]\ndepth = 16", "at most"),
        ("[critic]\npretrained = '../up'", "neither"),
        ("[critic]\npretrained = 'absent.safetensors'", "absent.safetensors"),
    ] {
        desk.write("bad.toml", text);
        desk.refuses("train slabs.h5 --preset paper --config bad.toml -o model", &[word]);
    }
    desk.refuses("train slabs.h5 --config tiny.toml -o model", &["--preset paper"]);
    desk.refuses(&format!("{TRAIN} --device cuda:99 -o model"), &["GPU", "--device cpu"]);
    desk.refuses(&format!("{TRAIN} --device tpu -o model"), &["tpu"]);

    desk.run(0, &format!("{TRAIN} --steps 1 -o model"));
    desk.run(0, &format!("{TRAIN} --steps 2 -o other"));

    desk.write("odd.npy", npy_f32(&[62, 62], skewed([62, 62], 0.5, -1.0, 1).values()));
    desk.refuses("emulate odd.npy --model model --box-size 121 --redshift 0 -o out.npy", &["multiples of 4"]);
    desk.refuses("emulate slabs.h5 --model model/critic.safetensors -o out.npy", &["critic.safetensors"]);

    desk.write("model/critic.safetensors", desk.read("other/critic.safetensors"));
    desk.refuses("saliency slabs.h5 --model model -o out", &["another run"]);
}

#[test]
fn a_model_trained_on_a_dataset_emulates_its_test_split_and_shows_its_saliency() {
    let desk = desk("");
    desk.write("two.txt", "0.3 0.05 0.7 1 0.7\n0.3 0.05 0.7 1 0.9\n".repeat(3));
    desk.run(0, "dataset --simulate 6 --cosmologies two.txt --particles 32 --box-size 62.5 --steps 4 --redshift 0,1 --reserved-boxes 0 --test-fraction 0.3 --validation-fraction 0.3 -o pairs");
    desk.run(0, "train pairs --preset paper --config tiny.toml --steps 24 --seed 1 -o model");

    desk.run(0, "export pairs --split test --format h5 -o test");
    desk.refuses("emulate test/lognormal.h5 --model model -o out.h5", &["--labels"]);
    desk.run(0, "emulate test/lognormal.h5 --model model --labels test/labels.csv -o out.h5");
    desk.write("late.csv", desk.text("test/labels.csv").replace(",1.0,0.3,", ",2.0,0.3,"));
    desk.refuses("emulate test/lognormal.h5 --model model --labels late.csv -o late.h5", &["z = 0 to 1"]);
    desk.run(
        0,
        "saliency test/lognormal.h5 --model model --labels test/labels.csv --samples 3 --seed 1 -o looks",
    );
    assert_eq!(
        desk.text("looks/spectra.csv").lines().filter(|line| line.split(',').nth(2) == Some("1.0")).count(),
        2
    );

    // With no noise, a pixel's saliency is the square of the score's finite difference there.
    let (model, device) = (Model::load(&desk.path("model")).unwrap(), Device::flex());
    let labels = Labels::read_table(desk.path("test/labels.csv")).unwrap();
    let [emulated, lognormal] =
        ["out.h5", "test/lognormal.h5"].map(|name| Maps::read(desk.path(name)).unwrap());
    let mut saliency = Saliency::load(&model, &desk.path("model"), &device).unwrap();
    (saliency.samples, saliency.noise) = (40, 0.0);
    let found = saliency.maps(&emulated, &lognormal, &labels, Seed(1)).unwrap().get(1).unwrap();
    let (pixel, &highest) = found.values().iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    let (psigan::train::AnyCritic::Paper(critic), parameters) =
        model.load_critic(&desk.path("model")).unwrap()
    else {
        panic!("it is Psi-GAN")
    };
    let context = critic
        .context(tensor(lognormal.get(1).unwrap().log_density(), [1, 32, 32, 1], &device), &labels[1..2]);
    let score = |step: f32| {
        let mut log = emulated.get(1).unwrap().log_density();
        log[pixel] += step;
        values(
            critic
                .of(
                    &critic.layout().weights(&parameters),
                    tensor(log, [1, 32, 32, 1], &device),
                    &context,
                    None,
                )
                .0,
        )[0]
    };
    let expected = ((score(3e-4) - score(-3e-4)) / 6e-4).powi(2);
    assert!((highest / expected - 1.0).abs() < 0.02, "{highest} against {expected}");

    // With noise it is a mean of squares. The square of a mean would fall as the samples grow.
    let mut level = |samples: usize| {
        (saliency.samples, saliency.noise) = (samples, 0.5);
        saliency.maps(&emulated, &lognormal, &labels, Seed(1)).unwrap().get(1).unwrap().mean()
    };
    assert!((level(16) / level(256) - 1.0).abs() < 0.3);
}
