use crate::common::*;
use psigan::Cosmology;
use psigan::cosmology::{LinearPower, PowerTable};

#[derive(serde::Deserialize)]
struct Camb {
    k: Vec<f64>,
    runs: Vec<CambRun>,
}

#[derive(serde::Deserialize)]
struct CambRun {
    cosmology: [f64; 5],
    power: Vec<f64>,
}

#[test]
fn linear_power_is_within_half_a_percent_of_camb_outside_the_fit() {
    let camb: Camb = serde_json::from_str(include_str!("../../fixtures/camb_power.json")).unwrap();
    assert_eq!(camb.runs.len(), 24);
    for run in camb.runs {
        let ours = LinearPower::new(&Cosmology::from_array(run.cosmology)).unwrap().at_redshift(0.0);
        let mut worst = 0.0;
        for (index, (&k, &power)) in camb.k.iter().zip(&run.power).enumerate() {
            let nearby = run.power[index.saturating_sub(10)..]
                .iter()
                .take(21)
                .fold(0.0, |most, power| power.max(most));
            let miss = (ours.at(k) - power).abs();
            // With 70% baryons and h = 0.5, P(k) touches zero, where no ratio is defined.
            if power < 1e-4 * nearby {
                assert!(
                    run.cosmology[..3] == [0.1, 0.07, 0.5] && miss < 1e-6 * nearby,
                    "{:?} at k = {k}",
                    run.cosmology
                );
                println!(
                    "{:?}, k = {k}: {:.2}% at {:.1e} of the nearby power",
                    run.cosmology,
                    100.0 * miss / power,
                    power / nearby
                );
            } else {
                assert!(miss < 5e-3 * power, "{:?} at k = {k}: {}", run.cosmology, miss / power);
            }
            worst = f64::max(worst, if power < 1e-4 * nearby { 0.0 } else { miss / power });
        }
        println!("{:?}: {:.3}%", run.cosmology, 100.0 * worst);
    }
}

#[test]
fn power_writes_the_spectrum_grown_to_its_redshift() {
    let desk = Desk::new();
    let [today, earlier] = [0, 3].map(|z| {
        desk.run(0, &format!("power --omega-m 1 --omega-b 0.07 --redshift {z} -o pk.txt"));
        PowerTable::read(desk.path("pk.txt"), 2).unwrap()
    });
    // With matter alone, D is the scale factor.
    assert!((today.at(0.2) / earlier.at(0.2) - 16.0).abs() < 1e-5);
}

#[test]
fn an_unphysical_cosmology_is_refused() {
    let desk = Desk::new();
    for (options, word) in [
        ("--omega-m -0.1", "omega_m"),
        ("--omega-b 0.4", "omega_b"),
        ("--hubble 67", "hubble"),
        ("--sigma-8 nan", "sigma_8"),
        ("--redshift -1", "redshift"),
        ("--omega-b 0.001", "--linear-power"),
    ] {
        desk.refuses(&format!("power {options} -o pk.txt"), &[word]);
        desk.refuses(&format!("simulate {options} -o box"), &[word]);
    }
}
