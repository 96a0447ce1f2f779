use crate::common::*;
use ndarray::{Array2, Array3, Axis};
use psigan::validate::{Coverage, Posteriors};
use psigan::{Seed, Tolerance, Verdict};
use statrs::distribution::{ContinuousCDF, Normal};

/// Two parameters with unit normal priors, measured with noise of 0.5. The exact posterior has a
/// deviation of 1/√5. `change` is given each sample's mean, and its two offsets in deviations.
fn problem(
    simulations: usize,
    seed: u64,
    change: impl Fn([f32; 2], [f32; 2]) -> [f32; 2],
) -> (Array3<f32>, Array2<f32>) {
    let draw = |stream: u64, count: usize| noise(3 * seed + stream, 2 * count);
    let truth = Array2::from_shape_vec((simulations, 2), draw(0, simulations)).unwrap();
    let means =
        (&truth + Array2::from_shape_vec((simulations, 2), draw(1, simulations)).unwrap() * 0.5) * 0.8;
    let offsets = draw(2, 40 * simulations);
    let samples = offsets
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .flat_map(|(at, &offset)| change([means[[at / 40, 0]], means[[at / 40, 1]]], offset));
    (Array3::from_shape_vec((simulations, 40, 2), samples.collect()).unwrap(), truth)
}

/// Posteriors moved by `bias` deviations, and `width` times as wide.
fn off(bias: f32, width: f32) -> impl Fn([f32; 2], [f32; 2]) -> [f32; 2] {
    move |mean, offset| [0, 1].map(|at| mean[at] + (bias + width * offset[at]) / 5_f32.sqrt())
}

fn posteriors((samples, truth): (Array3<f32>, Array2<f32>)) -> Posteriors {
    Posteriors::new(samples.into_dyn(), truth.into_dyn(), None).unwrap()
}

fn judged(problem: (Array3<f32>, Array2<f32>)) -> Coverage {
    posteriors(problem).coverage(Tolerance::default(), Seed(1)).unwrap()
}

#[test]
fn exact_posteriors_pass_at_the_recommended_number_and_are_inconclusive_with_few() {
    let few: Vec<Coverage> = (0..100).map(|seed| judged(problem(50, seed, off(0.0, 1.0)))).collect();
    assert!(few.iter().all(|coverage| coverage.verdict == Verdict::Inconclusive));
    assert_eq!(few[0].simulations_needed(), 3377);
    let many: Vec<Coverage> =
        (0..10).map(|seed| judged(problem(few[0].simulations_needed(), seed, off(0.0, 1.0)))).collect();
    assert!(many.iter().filter(|coverage| coverage.verdict == Verdict::Pass).count() >= 9);
    // The errors that are quoted are the scatter between repeats, to three times their own 7%.
    for (part, expected) in [(0, 0.0), (1, 5_f64.sqrt().recip())] {
        let found = |coverage: &Coverage| [coverage.parameters[0].bias, coverage.parameters[0].width][part];
        let scatter =
            10.0 * mean_and_error(&few.iter().map(|coverage| found(coverage)[0]).collect::<Vec<_>>()).1;
        let quoted = few.iter().map(|coverage| found(coverage)[1]).sum::<f64>() / 100.0;
        assert!((quoted / scatter - 1.0).abs() < 0.21, "{quoted} against {scatter}");
        assert!((found(&many[0])[0] - expected).abs() < 4.0 * found(&many[0])[1], "{}", many[0]);
    }
}

#[test]
fn biased_narrow_and_wide_posteriors_fail_by_the_gap_that_a_gaussian_has() {
    let normal = Normal::standard();
    for (bias, width) in [(1.0, 1.0), (0.0, 0.5), (0.0, 2.0)] {
        let coverage = judged(problem(3000, 1, off(bias as f32, width as f32)));
        // The truth is below the posterior's quantile z when its offset is below bias + width·z.
        let gaps = (-300..300)
            .map(|z| f64::from(z) / 100.0)
            .map(|z| (normal.cdf(bias + width * z) - normal.cdf(z)).abs());
        let (expected, marginal) = (gaps.fold(0.0, f64::max), &coverage.parameters[0]);
        assert!(
            (marginal.ranks.interval[0]..marginal.ranks.interval[1]).contains(&expected),
            "{expected}\n{coverage}"
        );
        let (holds, [found, error]) = (
            normal.cdf(bias + 0.9945 * width) - normal.cdf(bias - 0.9945 * width),
            marginal.intervals.coverage(0.68),
        );
        // The 1% is for the blur of 40 samples.
        assert!((found - holds).abs() < 4.0 * error + 0.01, "{holds}\n{coverage}");
        assert!((marginal.bias[0] - bias / width).abs() < 4.0 * marginal.bias[1], "{coverage}");
        assert!(
            coverage.verdict == Verdict::Fail && marginal.intervals.verdict == Verdict::Fail,
            "{coverage}"
        );
        assert_eq!(coverage.tarp.verdict, Verdict::Fail, "{coverage}");
    }
}

#[test]
fn a_wrong_correlation_fails_though_each_parameter_alone_is_right() {
    let tied = |mean: [f32; 2], [a, b]: [f32; 2]| off(0.0, 1.0)(mean, [a, 0.96 * a + 0.28 * b]);
    let coverage = judged(problem(4000, 1, tied));
    assert_eq!(coverage.ellipsoids.as_ref().unwrap().verdict, Verdict::Fail, "{coverage}");
    assert!(coverage.tests().skip(2).all(|test| test.verdict == Verdict::Pass), "{coverage}");
}

#[test]
fn a_derived_parameter_and_a_stray_sample_do_no_harm() {
    let (mut samples, mut truth) = problem(4000, 1, off(0.0, 1.0));
    samples[[7, 7, 0]] = 1e6;
    samples.append(Axis(2), samples.sum_axis(Axis(2)).insert_axis(Axis(2)).view()).unwrap();
    truth.append(Axis(1), truth.sum_axis(Axis(1)).insert_axis(Axis(1)).view()).unwrap();
    let coverage = judged((samples, truth));
    assert_eq!(coverage.verdict, Verdict::Pass, "{coverage}");
    assert!(
        coverage.parameters.iter().all(|own| own.bias[0].abs() < 0.1 && own.width[0] < 0.5),
        "{coverage}"
    );
}

#[test]
fn a_gap_at_the_tolerance_rarely_passes_or_fails() {
    // A bias of 0.1282σ moves the median's rank by 5%, once 40 samples have blurred it.
    let verdicts: Vec<Verdict> = (0..40)
        .map(|seed| judged(problem(2000, seed, off(0.1282, 1.0))).parameters[0].ranks.verdict)
        .collect();
    assert!(
        verdicts.iter().filter(|&&verdict| verdict != Verdict::Inconclusive).count() <= 1,
        "{verdicts:?}"
    );
}

#[test]
fn the_prior_passes_with_a_warning_unless_the_references_know_the_data() {
    let prior = posteriors(problem(4000, 1, |_, offset| offset));
    let blind = prior.coverage(Tolerance::default(), Seed(1)).unwrap();
    assert!(blind.verdict == Verdict::Pass && blind.to_string().contains("as wide as the prior"), "{blind}");
    let means = problem(4000, 1, |mean, _| mean).0.index_axis_move(Axis(1), 0);
    let told =
        prior.with_references(means.into_dyn()).unwrap().coverage(Tolerance::default(), Seed(1)).unwrap();
    assert!(
        told.tarp.verdict == Verdict::Fail && told.parameters[0].ranks.verdict == Verdict::Pass,
        "{told}"
    );
}

#[test]
fn units_the_order_of_axes_and_threads_change_nothing_and_ties_do_no_harm() {
    let (samples, truth) = problem(4000, 2, off(0.0, 1.0));
    let (plain, units) =
        (judged((samples.clone(), truth.clone())), ndarray::arr1(&[2_f32.powi(-30), 2_f32.powi(40)]));
    let scaled = with_threads(3, || judged(((&samples * &units).permuted_axes([1, 0, 2]), &truth * &units)));
    assert!(plain.tests().eq(scaled.tests()));
    assert_eq!(judged((samples.mapv(f32::round), truth.mapv(f32::round))).verdict, Verdict::Pass);
}

#[test]
fn the_command_gives_a_verdict_and_keeps_names_as_text() {
    let (desk, (samples, truth)) = (Desk::new(), problem(400, 1, off(1.0, 1.0)));
    desk.write("samples.npy", npy_f32(samples.shape(), samples.as_slice().unwrap()));
    desk.write(
        "truth.npy",
        npy(">f8", true, truth.shape(), truth.t().iter().flat_map(|&x| f64::from(x).to_be_bytes())),
    );
    let printed = desk
        .run(1, "coverage samples.npy --truth truth.npy --names <b>&\",S8 --json out.json --report plots");
    assert!(printed.contains("S8, ranks") && desk.text("plots/coverage.svg").contains("&lt;b&gt;&amp;"));
    assert_eq!(desk.json("out.json")["tarp"]["error"], judged((samples, truth)).tarp.error);
    desk.run(0, "coverage samples.npy --truth truth.npy --tolerance 0.9");
    desk.run(3, "coverage samples.npy --truth truth.npy --tolerance 0.4");
}

#[test]
fn unfit_posteriors_are_refused() {
    let desk = Desk::new();
    let save = |name: &str, shape: &[usize], change: fn(usize, f32) -> f32| {
        let values = noise(shape.len() as u64, shape.iter().product()).into_iter().enumerate();
        desk.write(name, npy_f32(shape, &values.map(|(at, x)| change(at, x)).collect::<Vec<_>>()));
    };
    for (name, shape) in [
        ("truth", &[30, 2][..]),
        ("good", &[50, 30, 2]),
        ("square", &[30, 30, 2]),
        ("three", &[50, 30, 3]),
        ("few", &[5, 30, 2]),
        ("none", &[0, 30, 2]),
        ("one", &[30]),
        ("flat", &[50, 30]),
    ] {
        save(&format!("{name}.npy"), shape, |_, x| x);
    }
    save("nan.npy", &[50, 30, 2], |at, x| if at == 63 { f32::NAN } else { x });
    save("stuck.npy", &[50, 30, 2], |at, _| (at % 60) as f32);
    save("fixed.npy", &[30, 2], |at, x| if at % 2 == 1 { 0.3 } else { x });
    for (line, word) in [
        ("square.npy --truth truth.npy", "--simulation-axis"),
        ("good.npy --truth truth.npy --simulation-axis 0", "[50, 30, 2]"),
        ("three.npy --truth truth.npy", "[50, 30, 3]"),
        ("few.npy --truth truth.npy", "of 20"),
        ("none.npy --truth truth.npy", "none.npy"),
        ("truth.npy --truth good.npy", "[simulations, parameters]"),
        ("nan.npy --truth truth.npy", "[1, 1, 1]"),
        ("stuck.npy --truth truth.npy", "all the same"),
        ("good.npy --truth fixed.npy --names a,b", "b is the same"),
        ("good.npy --truth truth.npy --names a", "1 names"),
        ("good.npy --truth truth.npy --references one.npy", "reference points"),
        ("good.npy --truth truth.npy --tolerance 5", "0.05"),
        ("good.npy --truth truth.npy --json truth.npy", "input too"),
    ] {
        desk.refuses(&format!("coverage {line}"), &[word]);
    }
    desk.run(3, "coverage square.npy --truth truth.npy --simulation-axis 1");
    desk.run(3, "coverage flat.npy --truth one.npy");
}
