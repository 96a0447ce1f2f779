//! The verdicts' error rates, on made-up statistics whose true error is known.

use crate::common::*;
use ndarray::Array2;
use psigan::stats::{Binning, Series, Units};
use psigan::validate::{Judgement, Levels, Pair, Sampling, Scale};
use psigan::{Tolerance, Verdict};
use rayon::prelude::*;

const BINS: usize = 12;

#[derive(Clone, Copy, Debug)]
struct Case {
    maps: usize,
    /// The scatter that all bins share, and each one's own.
    scatter: [f32; 2],
    /// Maps in a simulation, which share the first of those.
    group: usize,
    paired: bool,
    /// The true relative difference in each bin.
    shift: fn(usize) -> f64,
}

const PLAIN: Case = Case { maps: 32, scatter: [0.05, 0.1], group: 1, paired: false, shift: |_| 0.0 };

fn judge(case: Case, trials: u64) -> Vec<Judgement> {
    let map = skewed([16, 16], 0.5, -1.0, 0);
    let series: Series =
        measure(&map, &Binning::paper(map.geometry(), 0.0)).columns().next().unwrap().series.clone();
    let labels: Vec<String> = (0..case.maps).map(|map| (map / case.group).to_string()).collect();
    let units = Units::new(case.maps, Some(&labels));
    let sampling =
        if case.paired { Sampling::Paired(units) } else { Sampling::Independent([units.clone(), units]) };
    let trial = |trial: u64| {
        let [candidate, reference] = [0, 1].map(|side| {
            let (shared, own) = (
                noise(4 * trial + if case.paired { 0 } else { side }, case.maps),
                noise(4 * trial + 2 + side, case.maps * BINS),
            );
            let mean = |bin: usize| (bin + 1) as f64 * if side == 0 { 1.0 + (case.shift)(bin) } else { 1.0 };
            // Lognormal scatter, whose tail is heavy when it is wide.
            let factor = |g: f32, width: f32| f64::from((width * g - width * width / 2.0).exp());
            Array2::from_shape_fn((case.maps, BINS), |(map, bin)| {
                mean(bin)
                    * factor(shared[map / case.group], case.scatter[0])
                    * factor(own[map * BINS + bin], case.scatter[1])
            })
        });
        let difference = Pair { x: vec![0.0; BINS], values: [candidate, reference], scale: Scale::EachBin }
            .difference(&sampling);
        Judgement::new(&series, &difference, &sampling, Tolerance::percent(5.0), Levels::sharing(0.01, 8))
    };
    (0..trials).into_par_iter().map(trial).collect()
}

fn share(judgements: &[Judgement], test: impl Fn(&Judgement) -> bool) -> f64 {
    judgements.iter().filter(|judgement| test(judgement)).count() as f64 / judgements.len() as f64
}

fn variety() -> impl Iterator<Item = Case> {
    let kinds = [
        PLAIN,
        Case { scatter: [0.0, 0.3], ..PLAIN },
        Case { scatter: [0.7, 0.3], ..PLAIN },
        Case { group: 2, scatter: [0.1, 0.02], ..PLAIN },
        Case { paired: true, scatter: [0.5, 0.05], ..PLAIN },
    ];
    kinds.into_iter().flat_map(|case| [8, 32, 256].map(|maps| Case { maps, ..case }))
}

#[test]
fn two_samples_of_one_distribution_hardly_ever_fail() {
    for case in variety() {
        // Each of eight statistics may take an eighth of 1%. Four in 800 is past that by 3σ.
        let failed = share(&judge(case, 800), |judgement| judgement.verdict == Verdict::Fail);
        assert!(failed <= 0.005, "{case:?}: {failed}");
    }
}

#[test]
fn an_error_at_the_tolerance_rarely_passes_and_is_inside_its_interval() {
    for shift in [|_| 0.05, |_| -0.05, |bin| if bin % 2 == 0 { 0.05 } else { -0.05 }] {
        for case in variety().map(|case| Case { shift, ..case }) {
            let judgements = judge(case, 400);
            let passed = share(&judgements, |judgement| judgement.verdict == Verdict::Pass);
            let covered = share(&judgements, |judgement| {
                (judgement.estimate.interval[0]..=judgement.estimate.interval[1]).contains(&0.05)
            });
            // The claims are 2.5% and 97.4%, and 400 trials give each to 0.8%.
            assert!(passed <= 0.05 && covered >= 0.95, "{case:?}: {passed} passed, {covered} covered");
        }
    }
}

#[test]
fn the_error_has_the_noise_taken_out() {
    let judgements = judge(Case { scatter: [0.0, 0.3], shift: |_| 0.2, ..PLAIN }, 1000);
    let (error, uncertainty) =
        mean_and_error(&judgements.iter().map(|judgement| judgement.estimate.error).collect::<Vec<_>>());
    let noise =
        mean_and_error(&judgements.iter().map(|judgement| judgement.estimate.noise).collect::<Vec<_>>()).0;
    // Left in, the noise would make it 0.22. The ratio of two means is itself biased by a variance, 0.003.
    assert!((error - 0.2).abs() < 0.004 + 4.0 * uncertainty, "{error}");
    assert!((noise / (1.2 * (2.0 * 0.09_f64.exp_m1() / 32.0).sqrt()) - 1.0).abs() < 0.02, "{noise}");
}

#[test]
fn the_recommended_number_of_maps_passes() {
    let mut needed: Vec<usize> =
        judge(Case { maps: 8, ..PLAIN }, 200).iter().filter_map(|judgement| judgement.maps_needed).collect();
    needed.sort_unstable();
    assert!(needed.len() > 190 && needed[needed.len() / 2] < 500, "{needed:?}");
    assert!(
        share(&judge(Case { maps: needed[needed.len() / 10], ..PLAIN }, 200), |judgement| judgement.verdict
            == Verdict::Pass)
            >= 0.9
    );
}

#[test]
fn a_local_fault_fails_by_its_quarter() {
    let judgements = judge(
        Case { maps: 256, scatter: [0.0, 0.05], shift: |bin| if bin >= 9 { 0.08 } else { 0.0 }, ..PLAIN },
        50,
    );
    assert!(judgements.iter().all(|judgement| judgement.estimate.interval[1] < 0.05
        && judgement.verdict == Verdict::Fail
        && judgement.failed_quarter == Some(4)
        && judgement.worst_bin >= 9));
}

#[test]
fn too_few_maps_are_inconclusive_however_alike() {
    for maps in 1..4 {
        assert!(
            judge(Case { maps, scatter: [0.0, 1e-6], ..PLAIN }, 5)
                .iter()
                .all(|judgement| judgement.verdict == Verdict::Inconclusive
                    && judgement.maps_needed >= Some(4))
        );
    }
}
