//! Convergence maps, from simulations and from the shipped flow.

use crate::common::*;
use psigan::Maps;
use psigan::field::math::deviation;
use psigan::field::{Geometry, Rings};
use psigan::report::Lensing;
use psigan::{Cosmology, Emulator, Seed};

#[test]
fn shifted_lognormal_maps_have_their_spectrum() {
    let sky = Geometry::new(64, 64, 256.0).unwrap().in_arcminutes();
    let theory =
        psigan::cosmology::Convergence::new(&Cosmology::FIDUCIAL, 1.0, Some(2.0), sky.pixel()).unwrap();
    let (source, rings) = (psigan::lognormal::ShiftedLognormal::new(&theory, sky), Rings::new(sky));
    let ratio = |seed: u64| {
        let power = rings.power(&rings.fft().forward(source.map(&noise(seed, 4096)).unwrap().values()));
        (3..12).map(|ring| power[ring] / theory.spectrum.at(rings.wavenumbers()[ring])).sum::<f64>() / 9.0
    };
    let (mean, error) = mean_and_error(&(0..400).map(ratio).collect::<Vec<_>>());
    // The spectrum also curves within a ring, by under 1%.
    assert!((mean - 1.0).abs() < 4.0 * error + 0.01, "{mean} ± {error}");
}

#[test]
fn the_shipped_flow_generates_observed_maps_and_prefers_their_own_cosmology() {
    let (desk, line) =
        (Desk::new(), "generate --model convergence --redshift 1 --pixels 64 --count 2 --seed 1");
    desk.write("mask.npy", npy_f32(&[64, 64], &Vec::from_iter((0..4096).map(|at| f32::from(at >= 640)))));
    desk.run(0, &format!("{line} -o clean.h5"));
    desk.run(0, &format!("{line} --shape-noise 0.3 --galaxies 25 --mask mask.npy -o seen.h5"));
    let [clean, seen] =
        ["clean.h5", "seen.h5"].map(|name| Maps::read(desk.path(name)).unwrap().get(1).unwrap());
    assert_eq!((clean.geometry().box_size(), clean.geometry().is_angular()), (384.0, true));
    assert!(seen.values()[..640].iter().all(|&kappa| kappa == 0.0));
    let added: Vec<f32> =
        seen.values().iter().zip(clean.values()).skip(640).map(|(seen, clean)| seen - clean).collect();
    // 0.3 / √(25 × 36), to four standard errors.
    assert!((deviation(&added) / 0.01 - 1.0).abs() < 0.05);

    desk.run(0, &format!("{line} -o bare.npy"));
    let log_density = |sigma_8: f64| -> f64 {
        desk.run(0, &format!("log-density bare.npy --arcmin --box-size 384 --redshift 1 --sigma-8 {sigma_8} --model convergence --probes 2 -o p.csv"));
        desk.text("p.csv")
            .lines()
            .skip(1)
            .map(|row| row.split(',').nth(1).unwrap().parse::<f64>().unwrap())
            .sum()
    };
    let found = [0.72, 0.834, 0.95].map(log_density);
    assert!(found[1] > found[0].max(found[2]) + 20.0, "{found:?}");

    desk.refuses("log-density seen.h5 --model convergence -o x.csv", &["shape noise or a mask"]);
    desk.refuses("train seen.h5 --preset flow --steps 1 -o x", &["shape noise or a mask"]);
    desk.refuses("generate --model convergence --redshift 2 -o x.h5", &["z is 2", "z = 1"]);
    desk.refuses("generate --redshift 1 --shape-noise 0.3 -o x.h5", &["patches of sky"]);
    desk.refuses("generate --model convergence --redshift 1 --mask mask.npy -o x.h5", &["mask", "64"]);
    desk.refuses("emulate slabs.h5 --model convergence -o x.h5", &["for convergences"]);
    desk.refuses("emulate clean.h5 -o x.h5", &["for overdensities"]);
}

/// This shows change, not truth: the flow's figures in the docs hold while it passes.
#[test]
fn the_shipped_flows_maps_are_unchanged() {
    for (sigma_8, known) in
        [(0.65, [0.0059725, -0.014647, 0.040028]), (0.95, [0.009488, -0.021315, 0.092809])]
    {
        let cosmology = Cosmology { sigma_8, ..Cosmology::FIDUCIAL };
        let map = pixels(&Emulator::convergence().generate_sized(&cosmology, 1.0, 64, 1, Seed(1)).unwrap());
        let [lowest, highest] = [f32::min, f32::max].map(|end| f64::from(map.iter().copied().fold(0.0, end)));
        let found = [deviation(&map), lowest, highest];
        assert!(
            found.iter().zip(known).all(|(found, known)| (found / known - 1.0).abs() < 2e-3),
            "{found:?}"
        );
    }
}

#[test]
fn a_dataset_gives_convergence_maps_and_their_report() {
    let desk = Desk::new();
    let simulate =
        "dataset --simulate 20 --particles 16 --box-size 31.25 --steps 12 --slabs 2 --validation-fraction 0";
    desk.run(0, &format!("{simulate} --runs 0-7 --redshift 0,0.5,1 --test-fraction 0 -o a"));
    desk.run(0, &format!("{simulate} --runs 8-12 --redshift 0,0.5,1 --test-fraction 1 -o b"));
    desk.refuses("convergence a --split train --redshift 2 -o x", &["no N-body slabs near z = 1.4"]);
    desk.refuses("convergence a --split test --redshift 1 -o x", &["no whole simulation"]);
    desk.run(0, "convergence a --split train --redshift 1 --pixels 32 --count 4 --seed 1 -o known");
    desk.run(0, "convergence b --split test --redshift 1 --pixels 32 --count 2 --seed 2 -o held");
    assert_eq!(desk.text("known/labels.csv").lines().count(), 33);

    let lensing = Lensing { emulator: Emulator::convergence(), maps: 50, steps: 2, seed: Seed(1) };
    let tables =
        lensing.run(&desk.path("known"), &desk.path("held"), &desk.path("page")).unwrap().to_string();
    assert_eq!(
        ["Summaries  ", "Field level  "].map(|method| tables.matches(method).count()),
        [6, 3],
        "{tables}"
    );
    assert!(!tables.contains("NaN") && desk.text("page/index.html").contains("coverage.png"), "{tables}");
    let leaked = lensing.run(&desk.path("known"), &desk.path("known"), &desk.path("page"));
    assert!(leaked.err().unwrap().to_string().contains("share a cosmology"));
}
