use crate::common::*;
use proptest::prelude::*;
use psigan::cosmology::PowerTable;
use psigan::field::{Geometry, Map, Rings};
use psigan::lognormal::{Ensemble, Phases, Target, partner, partners};
use psigan::{Maps, Seed};

/// The largest relative difference in any ring's power.
fn miss(a: &Map, b: &Map) -> f64 {
    let rings = Rings::new(a.geometry());
    let [a, b] = [a, b].map(|map| rings.power(&rings.fft().forward(map.values())));
    a.iter().zip(&b).skip(1).filter(|(_, b)| **b > 0.0).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f64::max)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_partner_has_its_maps_spectrum_in_every_ring_and_its_mean(
        shape in prop_oneof![[8..90_usize, 8..90_usize], Just([65, 65]), Just([127, 127]), Just([64, 96])],
        rms in 0.02..1.2_f32, slope in -3.0..0.5, seed: u64,
    ) {
        let like = skewed(shape, rms, slope, seed);
        let rings = Rings::new(like.geometry());
        let (map, reached) = partner(&Target::of(&like, &rings).unwrap(), &rings, &noise(!seed, like.values().len())).unwrap();
        prop_assert!(miss(&map, &like) < 1e-3 && reached.converged(), "{reached:?}");
        prop_assert!((map.mean() - like.mean()).abs() < 1e-6 && map.values().iter().all(|&delta| delta > -1.0));
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn an_ensemble_converges_or_says_what_it_reached(rows in 8..90_usize, cols in 8..90_usize, amplitude in 0.01..3.0, slope in -2.0..0.0) {
        match Ensemble::new(|k: f64| amplitude * k.hypot(0.05).powf(slope), geometry([rows, cols])) {
            Ok(ensemble) => prop_assert!(ensemble.residual() <= 1e-3),
            Err(error) => prop_assert!(amplitude > 1.0 && error.to_string().contains("residual reached"), "{error}"),
        }
    }
}

#[test]
fn every_simulated_slab_gets_a_converged_partner() {
    let truth = slabs().select((0..1440).map(|index| index % 72)).unwrap();
    let partners = partners(&truth, Phases::Random(Seed(1))).unwrap();
    for index in 0..truth.count() {
        assert!(miss(&partners.maps.get(index).unwrap(), &truth.get(index).unwrap()) < 1e-3, "map {index}");
    }
    partners.check().unwrap();
    let mut rounds: Vec<_> =
        partners.reached().values().map(|reached| (reached.rounds, reached.moved_rings)).collect();
    rounds.sort_unstable();
    println!(
        "(rounds, moved rings): median {:?}, 90% {:?}, most {:?}; mean moved {}",
        rounds[720],
        rounds[1296],
        rounds[1439],
        rounds.iter().map(|each| each.1).sum::<usize>() as f64 / 1440.0
    );
}

#[test]
fn a_partners_logarithm_is_gaussian_with_the_given_phases() {
    let (like, phases) = (skewed([256, 256], 0.6, -1.2, 1), gaussian([256, 256], 1e-3, -2.0, 2));
    let rings = Rings::new(like.geometry());
    let (map, reached) = partner(&Target::of(&like, &rings).unwrap(), &rings, &phases).unwrap();
    let log = map.log_density();
    let [ours, given] = [&log, &phases].map(|field| rings.fft().forward(field));
    let (cross, a, b) = (rings.cross_power(&ours, &given), rings.power(&ours), rings.power(&given));
    let changed = (1..cross.len()).filter(|&ring| cross[ring] / (a[ring] * b[ring]).sqrt() < 0.9999).count();
    assert!(
        changed <= reached.moved_rings && reached.moved_rings <= 3,
        "{changed} rings changed; {reached:?}"
    );
    let (mean, rms) = (psigan::field::math::mean(&log), psigan::field::math::deviation(&log));
    let skewness =
        log.iter().map(|&value| ((f64::from(value) - mean) / rms).powi(3)).sum::<f64>() / log.len() as f64;
    assert!(skewness.abs() < 0.05, "{skewness}");
}

#[test]
fn an_ensembles_maps_average_to_its_spectrum_at_odd_even_and_rectangular_sizes() {
    let power = |k: f64| 0.3 / k.hypot(0.1);
    for shape @ [rows, _] in [[65, 65], [16, 16], [16, 24]] {
        let (geometry, rings) = (geometry(shape), Rings::new(geometry(shape)));
        let maps = Ensemble::new(power, geometry).unwrap().draw(3000, Seed(4)).unwrap();
        let spectra = maps.collect("", |map| Ok(rings.power(&rings.fft().forward(map.values())))).unwrap();
        let expected = rings.average(|at| {
            power(geometry.wavenumber(psigan::field::frequency(at % rows, rows), (at / rows) as isize))
        });
        // Ring 0 is the mean, and the last ring of an even square is the one Nyquist mode: both are their own conjugates.
        for (ring, expected) in expected.iter().enumerate() {
            let (mean, error) = mean_and_error(&spectra.iter().map(|power| power[ring]).collect::<Vec<_>>());
            assert!(
                (mean - expected).abs() < 4.0 * error,
                "{shape:?}, ring {ring}: {mean} ± {error} against {expected}"
            );
        }
    }
}

#[test]
fn a_3d_table_is_projected_through_the_slab() {
    let (table, geometry) =
        (PowerTable::new([(1e-4, 20.0), (1e3, 20.0)]).unwrap(), Geometry::new(64, 64, 128.0).unwrap());
    let variances = Ensemble::of_slabs(&table, 50.0, geometry)
        .unwrap()
        .draw(100, Seed(1))
        .unwrap()
        .collect("", |map| Ok(psigan::field::math::deviation(map.values()).powi(2)))
        .unwrap();
    let (mean, error) = mean_and_error(&variances);
    // White noise averaged over a column of 2×2×50 (Mpc/h)³.
    assert!((mean - 20.0 / 200.0).abs() < 4.0 * error, "{mean} ± {error}");
}

#[test]
fn an_impossible_spectrum_is_refused_with_its_residual() {
    let spike = Ensemble::new(|k| if (0.3..0.4).contains(&k) { 500.0 } else { 1e-3 }, geometry([64, 64]));
    let cliff = Ensemble::new(|k| 30.0 * (-(k / 0.4).powi(4)).exp() + 1e-6, geometry([64, 64]));
    for (ensemble, cause) in [(spike, "correlation function falls to"), (cliff, "negative Gaussian power")] {
        let message = ensemble.err().unwrap().to_string();
        assert!(message.contains(cause) && message.contains("residual reached is"), "{message}");
    }
}

#[test]
fn one_seed_gives_the_same_bits_on_any_threads_and_in_any_batch() {
    let ensemble = Ensemble::new(|k| 0.3 / k.hypot(0.1), geometry([48, 48])).unwrap();
    let large = Maps::new("", vec![skewed([600, 512], 0.5, -1.0, 1)]).unwrap();
    for maps in [
        ensemble.draw(64, Seed(9)).unwrap(),
        partners(&slabs(), Phases::Random(Seed(9))).unwrap().maps,
        partners(&large, Phases::Random(Seed(9))).unwrap().maps,
    ] {
        let one_by_one: Vec<f32> = with_threads(1, || {
            (0..maps.count()).flat_map(|index| maps.get(index).unwrap().values().to_vec()).collect()
        });
        assert!(
            one_by_one == with_threads(2, || pixels(&maps))
                && one_by_one == with_threads(5, || pixels(&maps))
        );
    }
    let [one, many] = [1, 64].map(|count| ensemble.draw(count, Seed(9)).unwrap());
    assert!(one.get(0) == many.get(0) && many.get(0) != many.get(1));
}

#[test]
fn phases_with_empty_rings_still_give_a_partner() {
    let like = skewed([32, 32], 0.5, -1.0, 1);
    let (rings, stripes) = (Rings::new(like.geometry()), noise(1, 32).repeat(32));
    assert!(miss(&partner(&Target::of(&like, &rings).unwrap(), &rings, &stripes).unwrap().0, &like) < 1e-3);
}
