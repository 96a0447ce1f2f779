use crate::common::*;
use psigan::field::Rings;
use psigan::field::math::dot;
use psigan::nn::Labels;
use psigan::report::Family;
use psigan::{Cosmology, Emulator, Maps, Seed};

const TODAY: Labels = Labels { cosmology: Cosmology::FIDUCIAL, redshift: 0.0 };

fn generate(cosmology: Cosmology, side: usize, count: usize, seed: u64) -> Vec<f32> {
    pixels(&Emulator::shipped().generate_sized(&cosmology, 0.0, side, count, Seed(seed)).unwrap())
}

#[test]
fn one_seed_gives_the_same_maps_on_any_threads_and_nearby_ones_at_a_nearby_cosmology() {
    let maps = with_threads(1, || generate(Cosmology::FIDUCIAL, 101, 3, 7));
    assert!(maps[..101 * 101] == with_threads(3, || generate(Cosmology::FIDUCIAL, 101, 1, 7)));
    let correlation =
        |other: &[f32]| dot([&maps, other]) / (dot([&maps, &maps]) * dot([other, other])).sqrt();
    let nearby = generate(Cosmology { omega_m: 0.32, sigma_8: 0.84, ..Cosmology::FIDUCIAL }, 101, 3, 7);
    assert!(nearby != maps && correlation(&nearby) > 0.995, "{}", correlation(&nearby));
    assert!(correlation(&generate(Cosmology::FIDUCIAL, 101, 3, 8)).abs() < 0.1);
}

#[test]
fn drawn_spectra_average_to_the_prediction_and_scatter_less_in_larger_maps() {
    let scatters = [(64, 4000), (Family::TILE, 1000), (256, 400)].map(|(side, count)| {
        let rings = Rings::new(geometry([side; 2]));
        let spectra = Emulator::shipped().spectra(&TODAY, &rings).unwrap();
        let drawn: Vec<_> = (0..count)
            .map(|seed| spectra.draw(&rings.fft().forward(&noise(seed, side * side)), &rings))
            .collect();
        let (mean, error) = mean_and_error(&drawn.iter().map(|target| target.mean).collect::<Vec<_>>());
        assert!(mean.abs() < 4.5 * error, "{side}: the mean is {mean} ± {error}");
        for (ring, expected) in spectra.mean().iter().enumerate().skip(1) {
            let (ratio, error) =
                mean_and_error(&drawn.iter().map(|target| target.power[ring] / expected).collect::<Vec<_>>());
            assert!((ratio - 1.0).abs() < 4.5 * error, "{side}, ring {ring}: {ratio} ± {error}");
        }
        let broad: Vec<f64> =
            drawn.iter().map(|target| target.power[side / 8..side / 2].iter().sum::<f64>().ln()).collect();
        mean_and_error(&broad).1 * (count as f64).sqrt() * side as f64
    });
    // Nearly as 1/side. Larger cubes also hold longer waves along the line of sight.
    assert!(scatters.iter().all(|scatter| (scatter / scatters[1] - 1.0).abs() < 0.2), "{scatters:?}");
}

#[test]
fn generate_writes_what_the_library_makes_and_refuses_what_the_model_does_not_know() {
    let desk = Desk::new();
    desk.run(0, "generate --sigma-8 0.7 --redshift 0 --count 2 --pixels 64 --seed 3 -o maps.h5");
    let (maps, cosmology) =
        (Maps::read(desk.path("maps.h5")).unwrap(), Cosmology { sigma_8: 0.7, ..Cosmology::FIDUCIAL });
    assert!(pixels(&maps) == generate(cosmology, 64, 2, 3) && maps.geometry().box_size() == 125.0);
    assert_eq!(
        (maps.about.cosmology, maps.about.redshift, maps.about.depth, maps.about.seed),
        (Some(cosmology), Some(0.0), Some(62.5), Some(Seed(3)))
    );

    slabs().write(desk.path("bare.npy")).unwrap();
    desk.run(0, "train bare.npy --box-size 250 --redshift 0 --steps 1 -o coarse");
    for (options, words) in [
        ("--redshift 3.2", "z = 0 to 3"),
        ("--redshift -1", "redshift"),
        ("--redshift nan", "redshift"),
        ("--redshift 0 --sigma-8 1.1", "sigma_8 = 0.6"),
        ("--redshift 0 --pixels 63", "64 to 4096"),
        ("--redshift 0 --pixels 4097", "64 to 4096"),
        ("--redshift 0 --count 0", "0 maps"),
        ("--redshift 0 --model coarse", "pixel is 3.9062"),
    ] {
        desk.refuses(&format!("generate {options} -o other.npy"), &[words]);
    }
}

#[test]
fn a_users_model_generates_maps_with_the_power_and_scatter_of_its_own() {
    // These slabs have a quarter of the power that theory expects.
    let (desk, faint) = (
        Desk::new(),
        slabs().derive(|_, slab| Ok(map([64, 64], slab.values().iter().map(|delta| delta / 2.0).collect()))),
    );
    faint.write(desk.path("faint.npy")).unwrap();
    desk.run(0, "train faint.npy --box-size 125 --redshift 0 --steps 1 -o model");
    desk.run(0, "generate --model model --redshift 0 --pixels 64 --count 300 --seed 1 -o maps.h5");
    desk.refuses("generate --model model --redshift 1 -o other.h5", &["only z = 0"]);
    let [ours, theirs] = [Maps::read(desk.path("maps.h5")).unwrap(), faint].map(|maps| {
        let variances =
            maps.collect("", |map| Ok(psigan::field::math::deviation(map.values()).powi(2))).unwrap();
        let logs: Vec<f64> = variances.iter().map(|variance| variance.ln()).collect();
        (mean_and_error(&variances), mean_and_error(&logs).1 * (logs.len() as f64).sqrt())
    });
    // The fit knows this sample's mean, so only the new maps' noise counts. The scatter of 300 is good to 4%.
    assert!(
        (ours.0.0 - theirs.0.0).abs() < 4.0 * ours.0.1 && (ours.1 / theirs.1 - 1.0).abs() < 0.2,
        "{ours:?} against {theirs:?}"
    );
}
