//! Tests on Quijote's own files, in the folder that PSIGAN_DATA names. See docs/testing.md.

use crate::common::*;
use psigan::cosmology::{LinearPower, PowerTable};
use psigan::field::Spline;
use psigan::lognormal::{Phases, partners};
use psigan::maps::{Field, Reading};
use psigan::nbody::{Amplitudes, Run, Simulation};
use psigan::{Cosmology, Maps, Seed, Tolerance, Verdict, compare};
use std::path::PathBuf;

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PSIGAN_DATA").expect("PSIGAN_DATA names the folder of real data"))
        .join(name)
}

fn slices() -> Maps {
    Maps::read_with(
        data("quijote/fiducial_slices_z0.npy"),
        &Reading { box_size: Some(1000.0), field: Some(Field::Log), ..Reading::default() },
    )
    .unwrap()
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
fn no_half_of_the_real_slices_fails_against_the_other() {
    for turn in 0..40 {
        let (keys, mut order) = (noise(turn, 15), Vec::from_iter(0..15));
        order.sort_by(|&a, &b| if turn == 0 { a.cmp(&b) } else { keys[a].total_cmp(&keys[b]) });
        let comparison = compare(
            &slices().select(order[..8].to_vec()).unwrap(),
            &slices().select(order[8..].to_vec()).unwrap(),
            Tolerance::default(),
        )
        .unwrap();
        assert_ne!(comparison.verdict, Verdict::Fail, "{order:?}\n{comparison}");
    }
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
fn lognormal_maps_fail_against_the_real_slices() {
    let lognormal = partners(&slices(), Phases::Random(Seed(1))).unwrap();
    let comparison = compare(&lognormal.maps, &slices(), Tolerance::default()).unwrap();
    lognormal.check().unwrap();
    assert_eq!(
        ["pixel_counts", "peak_counts", "power"].map(|key| comparison.statistic(key).unwrap().verdict),
        [Verdict::Fail, Verdict::Fail, Verdict::Pass],
        "{comparison}"
    );
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
#[cfg(feature = "nn")]
fn trained_on_ten_real_slices_the_generator_has_a_third_of_the_lognormals_error_on_the_other_five() {
    use psigan::{nn::Labels, report::Study, train::Budget};
    let study = Study {
        labels: Labels { cosmology: Cosmology::FIDUCIAL, redshift: 0.0 },
        budget: Budget::Steps(150),
        seed: Seed(1),
        tolerance: Tolerance::default(),
    };
    let report = study.run(&slices(), &Desk::new().path("report")).unwrap();
    println!("{report}");
    for [[emulated, _], [lognormal, _]] in
        ["pixel_counts", "peak_counts"].map(|key| report.mean_over_splits(key))
    {
        assert!(emulated < lognormal / 3.0, "{report}");
    }
    assert!(report.mean_over_splits("power")[0][0] < 0.01, "{report}");
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
fn a_simulated_box_has_quijotes_power_at_high_redshift() {
    // One box can tell only at z = 3, where its noise is 1%. The example simulator_accuracy does the rest.
    let run = Run {
        amplitudes: Amplitudes::Fixed,
        ..Run::new(LinearPower::new(&Cosmology::FIDUCIAL).unwrap(), Seed(1))
    };
    let (mut simulation, quijote) = (
        Simulation::new(&run, &run.linear_field()),
        PowerTable::read(data("quijote/fiducial_power.txt"), 4).unwrap(),
    );
    simulation.advance(3.0, |_, _| Ok(())).unwrap();
    let shells =
        psigan::stats::volume_power(simulation.overdensity(3.0, 192, Spline::Pcs), 250.0, Spline::Pcs);
    for band in shells[7..39].chunks(4) {
        let ratio = band.iter().map(|[k, power]| power / quijote.at(*k)).sum::<f64>() / 4.0;
        assert!(
            (ratio - 1.0).abs() < if band[3][0] < 0.5 { 0.03 } else { 0.06 },
            "k = {}: {ratio}",
            band[0][0]
        );
    }
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
fn a_class_table_makes_maps_and_replaces_the_built_in_spectrum() {
    let desk = Desk::new();
    desk.write("class.dat", std::fs::read(data("linear/explanatory00_pk.dat")).unwrap());
    desk.run(0, "lognormal --power class.dat --depth 62.5 --pixels 512 --count 2 --box-size 1000 --seed 1 -o maps.npy");
    desk.run(0, "power --linear-power class.dat --sigma-8 0.7 -o scaled.txt");
    let [class, scaled] =
        ["class.dat", "scaled.txt"].map(|name| PowerTable::read(desk.path(name), 2).unwrap());
    assert!(
        (psigan::cosmology::sigma_8(&scaled) - 0.7).abs() < 1e-6
            && (scaled.at(0.01) / class.at(0.01) * class.at(1.0) / scaled.at(1.0) - 1.0).abs() < 1e-6
    );
}

#[test]
#[ignore = "needs PSIGAN_DATA"]
#[cfg(feature = "nn")]
fn generated_maps_have_quijotes_power_through_the_slab() {
    use psigan::cosmology::slab_power;
    use psigan::field::{Rings, Spectrum};
    use psigan::nn::Labels;
    let (emulator, rings) = (psigan::Emulator::shipped(), Rings::new(geometry([512; 2])));
    let geometry = rings.geometry();
    // The maps carry the cubic spline's window, and Quijote's table does not.
    let windows = Spectrum::<f64>::from_fn([512; 2], |row, col| {
        geometry
            .wavevector(row, col)
            .map(|k| Spline::Pcs.window(k * geometry.pixel()).powi(2))
            .iter()
            .product::<f64>()
            .into()
    });
    let windows = rings.average(|at| windows.modes[at].re);
    for (redshift, column) in [(0.0, 2), (1.0, 3), (3.0, 4)] {
        let quijote = PowerTable::read(data("quijote/fiducial_power.txt"), column).unwrap();
        let expected =
            emulator.spectra(&Labels { cosmology: Cosmology::FIDUCIAL, redshift }, &rings).unwrap().mean();
        let maps = emulator.generate(&Cosmology::FIDUCIAL, redshift, 24, Seed(1)).unwrap();
        let powers = maps.collect("", |map| Ok(rings.power(&rings.fft().forward(map.values())))).unwrap();
        let mut worst = [0.0_f64; 2];
        for (ring, &k) in rings.wavenumbers().iter().enumerate().skip(1).filter(|(_, k)| **k <= 1.0) {
            let miss = expected[ring] / (slab_power(|k| quijote.at(k), k, 62.5) * windows[ring]) - 1.0;
            worst[usize::from(k > 0.5)] = worst[usize::from(k > 0.5)].max(miss.abs());
        }
        println!("z = {redshift}: {worst:.3?}");
        // The aim is 7% to k = 1. The shipped model misses it at z = 3, with 7.9%, and must not get worse there.
        let limit = if redshift == 3.0 { 0.08 } else { 0.07 };
        assert!(worst[0] < 0.04 && worst[1] < limit, "z = {redshift}: {worst:?}");
        // The maps themselves average to what is expected, within their noise.
        for band in [8..24, 24..80, 80..160] {
            let ratio = |power: &Vec<f64>| {
                band.clone().map(|ring| power[ring] / expected[ring]).sum::<f64>() / band.len() as f64
            };
            let (mean, error) = mean_and_error(&powers.iter().map(ratio).collect::<Vec<_>>());
            assert!((mean - 1.0).abs() < 4.0 * error, "z = {redshift}, rings {band:?}: {mean} ± {error}");
        }
    }
}
