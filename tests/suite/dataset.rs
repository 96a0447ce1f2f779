use crate::common::*;
use crate::gadget::{Style, part, scattered};
use psigan::Cosmology;
use psigan::cosmology::{LinearPower, slab_power};
use psigan::dataset::{Dataset, Holdout, Member, Role, Split, Splitting};
use psigan::field::{Map, Rings};

const SMALL: &str = "dataset --simulate 5 --particles 16 --box-size 125 --steps 6 --test-fraction 0.2 --validation-fraction 0.3";

fn power(map: &Map) -> Vec<f64> {
    let rings = Rings::new(map.geometry());
    rings.power(&rings.fft().forward(map.values()))
}

fn correlation(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn shards_and_kills_do_not_change_a_dataset() {
    let desk = Desk::new();
    desk.run(0, &format!("{SMALL} -o whole"));
    desk.kill_after(&format!("{SMALL} --shard 0/3 -o parts"), "parts/run-0000.h5");
    for shard in ["2/3", "0/3", "1/3"] {
        desk.run(0, &format!("{SMALL} --shard {shard} -o parts"));
    }
    let shards = files_in(&desk.path("whole"));
    assert_eq!(shards.len(), 5 + 3 + 1);
    for name in shards.iter().map(|path| path.file_name().unwrap().to_str().unwrap()) {
        assert!(desk.read(&format!("whole/{name}")) == desk.read(&format!("parts/{name}")), "{name}");
    }
    desk.refuses(&format!("{SMALL} --seed 2 -o parts"), &["other work"]);
    desk.refuses(&format!("{SMALL} --shard 3/3 -o parts"), &["0 to N-1"]);
}

#[test]
fn a_simulated_dataset_has_six_splits_of_correlated_pairs_that_export() {
    let desk = Desk::new();
    desk.run(0, &format!("{SMALL} -o data"));
    let dataset = Dataset::open(desk.path("data")).unwrap();
    let mut seen = Vec::new();
    for split in [
        Split::Train,
        Split::Validation,
        Split::Test,
        Split::Cosmology1586,
        Split::Cosmology815,
        Split::Redshift,
    ] {
        let (lognormal, truth) = dataset.stacks(split, None).unwrap();
        let truth = truth.unwrap();
        assert!(correlation(&pixels(&lognormal), &pixels(&truth)) > 0.5, "{split}");
        assert!(
            power(&lognormal.get(0).unwrap())
                .iter()
                .zip(power(&truth.get(0).unwrap()))
                .skip(1)
                .all(|(ours, theirs)| (ours / theirs - 1.0).abs() < 1e-3)
        );
        // Only run 663 is in two splits, both for testing.
        assert!(
            split == Split::Redshift || truth.groups().unwrap().iter().all(|group| !seen.contains(group)),
            "{split}"
        );
        seen.extend(truth.groups().unwrap().iter().cloned());
    }
    desk.run(0, "export data --split redshift --redshift 0.25 -o plain");
    assert!(desk.text("plain/labels.csv").starts_with(
        "group,redshift,omega_m,omega_b,hubble,n_s,sigma_8,slab,paired,residual\nquijote-663-00,0.25,0.3223,"
    ));
    desk.run(0, "measure plain/truth.npy --box-size 125 --groups plain/labels.csv");
    desk.run(0, "export data --split train --format h5 -o kept");
    assert!(desk.run(3, "compare kept/lognormal.h5 --reference kept/truth.h5").contains("paired map by map"));
}

#[test]
fn splits_have_the_asked_shares_by_simulation_and_by_slice() {
    for holdout in [Holdout::Simulation, Holdout::Slice] {
        let splitting = Splitting { holdout, test: 0.016, validation: 0.1 };
        let boxes = (0..2000).map(|number| Member {
            name: String::new(),
            number,
            role: Role::Ordinary,
            cosmology: Cosmology::FIDUCIAL,
        });
        let splits: Vec<Vec<Split>> =
            boxes.map(|member| (0..16).map(|slab| splitting.of(&member, 0.5, slab)).collect()).collect();
        let count = |split| splits.concat().iter().filter(|&&found| found == split).count() as f64;
        // Four standard errors of a count.
        assert!(
            (count(Split::Test) - 512.0).abs() < 90.0 && (count(Split::Validation) - 3149.0).abs() < 220.0,
            "{holdout:?}"
        );
        assert_eq!(
            splits.iter().all(|slabs| slabs.iter().all(|split| *split == slabs[0])),
            holdout == Holdout::Simulation
        );
    }
}

#[test]
fn quijote_snapshots_give_pairs_with_their_initial_phases_and_interpolated_redshifts() {
    let (desk, positions) = (Desk::new(), scattered(1, 20_000));
    for run in [7, 663] {
        let folder = format!("Quijote/Snapshots/latin_hypercube/{run}");
        desk.write(&format!("{folder}/Cosmo_params.dat"), "0.3 0.05 0.7 0.96 0.8\n");
        for (name, redshift) in [
            ("ICs/ics", 127.0),
            ("snapdir_002/snap_002", 1.0),
            ("snapdir_003/snap_003", 0.5),
            ("snapdir_004/snap_004", 0.0),
        ] {
            // Fewer of the same particles today, so that the contrast grows and the phases stay.
            let count = if redshift == 0.0 { 12_000 } else { 20_000 };
            desk.write(
                &format!("{folder}/{name}.0"),
                part(Style::default(), &positions[..count], 0, 1, redshift),
            );
        }
    }
    desk.refuses("dataset --quijote Quijote --pixels 16 -o data", &["z = 3", "--redshift"]);
    desk.run(0, "dataset --quijote Quijote --pixels 16 --slabs 4 --redshift 0,0.25,0.5 -o data");
    let dataset = Dataset::open(desk.path("data")).unwrap();
    let (lognormal, truth) = dataset.stacks(Split::Train, Some(0.5)).unwrap();
    assert!(
        dataset.shards().iter().all(|shard| shard.paired && shard.depth == 20.0)
            && correlation(&pixels(&lognormal), &pixels(&truth.unwrap())) > 0.8
    );
    let (between, truth) = dataset.stacks(Split::Redshift, None).unwrap();
    let [before, after] =
        [0.5, 0.0].map(|z| power(&dataset.stacks(Split::Test, Some(z)).unwrap().1.unwrap().get(2).unwrap()));
    assert!(
        truth.is_none()
            && power(&between.get(2).unwrap()).iter().enumerate().skip(1).all(|(ring, power)| (2.0 * power
                / (before[ring] + after[ring])
                - 1.0)
                .abs()
                < 1e-3)
    );
}

#[test]
fn ready_made_grids_are_unpaired_and_follow_linear_theory_on_large_scales() {
    let desk = Desk::new();
    desk.write("cubes/1/df_m_32_PCS_z=0.npy", npy_f32(&[32; 3], &gaussian([32, 1024], 0.2, 0.0, 1)));
    let line = "dataset --quijote cubes --pixels 32 --redshift 0 --validation-fraction 0 -o data";
    desk.refuses(line, &["--cosmologies"]);
    desk.write(
        "latin_hypercube_params.txt",
        "#Omega_m Omega_b h n_s sigma_8\n0.2 0.04 0.6 0.9 0.7\n0.3175 0.049 0.6711 0.9624 0.834\n",
    );
    assert!(desk.run(0, line).contains("marked as unpaired"));
    let (lognormal, truth) = Dataset::open(desk.path("data")).unwrap().stacks(Split::Train, None).unwrap();
    let (ours, theirs, linear) = (
        power(&lognormal.get(0).unwrap()),
        power(&truth.unwrap().get(0).unwrap()),
        LinearPower::new(&Cosmology::FIDUCIAL).unwrap().at_redshift(0.0),
    );
    for (ring, &k) in Rings::new(lognormal.geometry()).wavenumbers().iter().enumerate().skip(1) {
        let expected = if ring <= 3 { slab_power(|k| linear.at(k), k, 62.5) } else { theirs[ring] };
        assert!((ours[ring] / expected - 1.0).abs() < 1e-3, "ring {ring}");
    }
}

#[test]
fn labels_that_would_be_wrong_are_refused() {
    let (desk, small) =
        (Desk::new(), "--particles 32 --box-size 125 --steps 1 --redshift 0 --reserved-boxes 0");
    desk.run(0, "power -o pk.txt");
    desk.refuses(
        &format!("dataset --simulate 2 {small} --linear-power pk.txt -o data"),
        &["one --linear-power table"],
    );
    desk.run(0, &format!("dataset --simulate 2 {small} --test-fraction 0 --validation-fraction 0 -o data"));
    assert!(desk.run(0, "export data --split train --format h5 -o plain").contains("12 maps"));
    desk.refuses("export data --split train -o plain", &["lognormal.h5", "another folder"]);
    if cfg!(feature = "nn") {
        desk.refuses("train plain/truth.h5 --steps 1 -o model", &["several cosmologies"]);
    }

    desk.run(0, "simulate --particles 8 --steps 1 --seed 1 -o box");
    desk.write("Quijote/0/snapdir_004/snap_004.hdf5", desk.read("box/snapshot_z0.hdf5"));
    desk.write("Quijote/0/ICs/2LPT.param", "");
    desk.write("Quijote/latin_hypercube_params.txt", "0.2 0.04 0.6 0.9 0.7\n");
    let line = "dataset --quijote Quijote --pixels 8 --redshift 0 -o pairs";
    assert!(desk.run(2, line).contains("its header has Ωm = 0.3175"));
    desk.write("Quijote/0/Cosmo_params.dat", "0.3175 0.049 0.6711 0.9624 0.834\n");
    assert!(desk.run(0, line).contains("marked as unpaired"));
}

#[test]
fn slabs_are_grouped_by_their_simulation_and_a_run_keeps_the_seed_that_it_drew() {
    let desk = Desk::new();
    for (run, redshift) in [("a", "0"), ("a", "0.5"), ("b", "0.5")] {
        desk.run(0, &format!("simulate --particles 8 --steps 1 --redshift {redshift} -o {run}"));
        let snapshot = if run == "a" { format!("a/snapshot_z{redshift}.hdf5") } else { run.into() };
        desk.run(0, &format!("grid {snapshot} --pixels 8 --slabs 2 -o slabs/{run}{redshift}.h5"));
    }
    let maps = psigan::Maps::read(desk.path("slabs")).unwrap();
    assert_eq!(psigan::stats::Units::new(6, maps.groups()).of_each_map(), [0, 0, 0, 0, 1, 1]);
    assert!(maps.about.mixed);
}
