//! Inferring (Ωm, S8) from held-out N-body maps, after training on each kind of map.

use super::Sample;
use super::posterior::{Likelihood, Linear, inferred, logarithms};
use crate::maps::ShapeNoise;
use crate::plot::{Cell, Chart, Curve, Figure};
use crate::report::table::{Entry, Table};
use crate::stats::{Binning, Bins, Statistics, Units};
use crate::train::Compression;
use crate::validate::Posteriors;
use crate::{Cosmology, Maps, Result, Seed, Tolerance, Verdict};
use ndarray::{Array1, Array2, Array3, Axis, s};

/// About that of Rubin's ten years.
pub(super) const NOISE: ShapeNoise = ShapeNoise { ellipticity: 0.26, galaxies: 27.0 };
const METHODS: [&str; 2] = ["Summaries", "Field level"];
const LEVELS: usize = 21;

/// The logarithm of C(ℓ) in six bands, and the counts of pixels, peaks and minima.
fn summaries(maps: &Maps, binning: &Binning) -> Result<Array2<f64>> {
    let statistics = Statistics::measure(maps, binning)?;
    let columns = statistics.columns().map(|column| {
        let values = column.values.mapv(f64::from);
        if column.series.key != "power" {
            return values;
        }
        let edge = |band: usize| {
            (values.ncols() as f64 * [0.0, 0.06, 0.12, 0.22, 0.36, 0.55, 1.0][band]).ceil() as usize
        };
        Array2::from_shape_fn((values.nrows(), 6), |(map, band)| {
            (values.slice(s![map, edge(band)..edge(band + 1)]).sum() + 1e-300).ln()
        })
    });
    let columns: Vec<_> = columns.collect();
    ndarray::concatenate(Axis(1), &columns.iter().map(|column| column.view()).collect::<Vec<_>>())
        .map_err(crate::Error::new)
}

/// One parameter's posteriors. Each pair is a mean over simulations, and its standard error.
pub(super) struct Marginal {
    /// The posterior's mean less the truth, over its deviation.
    bias: [f64; 2],
    width: [f64; 2],
    /// How often the central interval holds the truth, at even steps of credibility.
    holds: Vec<[f64; 2]>,
}

/// One method, trained on one kind of map.
pub(super) struct Outcome {
    method: usize,
    kind: usize,
    marginals: [Marginal; 2],
    /// On the first map of each simulation, if they are enough.
    coverage: Option<Verdict>,
}

fn judge(samples: &Array3<f32>, test: &Sample, seed: Seed) -> ([Marginal; 2], Option<Verdict>) {
    let units = Units::new(test.maps.count(), test.maps.groups());
    let members: Vec<Vec<usize>> = (0..units.count())
        .map(|unit| (0..test.maps.count()).filter(|&map| units.of_each_map()[map] == unit).collect())
        .collect();
    let truth = logarithms(&test.cosmologies).exp();
    let over_units = |values: Array1<f64>| {
        let means: Array1<f64> =
            members.iter().map(|maps| values.select(Axis(0), maps).sum() / maps.len() as f64).collect();
        [means.sum() / means.len() as f64, means.std(1.0) / (means.len() as f64).sqrt()]
    };
    let marginal = |parameter: usize| {
        let misses =
            samples.slice(s![.., .., parameter]).mapv(f64::from) - truth.slice(s![.., parameter..=parameter]);
        let (count, widths) = (misses.ncols() as f64, misses.std_axis(Axis(1), 1.0));
        let places = (misses.mapv(|miss| miss.signum()).sum_axis(Axis(1)) / count).abs();
        let holds =
            |level: usize| {
                over_units(places.mapv(|place| {
                    f64::from(place < level as f64 / (LEVELS - 1) as f64 || level == LEVELS - 1)
                }))
            };
        Marginal {
            bias: over_units(misses.sum_axis(Axis(1)) / count / (&widths + 1e-9)),
            width: over_units(widths),
            holds: (0..LEVELS).map(holds).collect(),
        }
    };
    let first: Vec<usize> = members.iter().map(|maps| maps[0]).collect();
    let posteriors = Posteriors::new(
        samples.select(Axis(0), &first).into_dyn(),
        truth.select(Axis(0), &first).mapv(|value| value as f32).into_dyn(),
        Some(0),
    );
    (
        [0, 1].map(marginal),
        posteriors
            .and_then(|posteriors| posteriors.coverage(Tolerance::default(), seed))
            .ok()
            .map(|coverage| coverage.verdict),
    )
}

/// Both methods for each training set. The N-body set is first, and the compressors take `steps` steps.
pub(super) fn run(
    training: &[Sample; 3],
    test: &Sample,
    prior: &[Cosmology],
    steps: usize,
    seed: Seed,
) -> Result<Vec<Outcome>> {
    let noisy =
        |maps: &Maps, draw: usize| maps.with_shape_noise(NOISE, Seed(seed.0.wrapping_add(draw as u64)));
    let (observed, keys) =
        (noisy(&test.maps, 0)?.load()?, ["power", "pixel_counts", "peak_counts", "minima_counts"]);
    let binning = Binning {
        statistics: keys.map(String::from).into(),
        ..Binning::new(Bins::Gate, &noisy(&training[0].maps, 1)?)?
    };
    let (of_observed, mut outcomes) = (summaries(&observed, &binning)?, Vec::new());
    for (kind, Sample { maps, cosmologies }) in training.iter().enumerate() {
        let (wanted, own) = (logarithms(cosmologies), noisy(maps, 1)?);
        let of_own = summaries(&own, &binning)?;
        let (linear, network) = (
            Linear::fit(&of_own, &wanted),
            Compression::train(|step| noisy(maps, 2 + step), &wanted, steps, seed)?,
        );
        let estimates =
            [[linear.of(&of_own), linear.of(&of_observed)], [network.of(&own)?, network.of(&observed)?]];
        for (method, [known, observed]) in estimates.iter().enumerate() {
            let (marginals, coverage) =
                judge(&Likelihood::fit(known, cosmologies, prior).samples(observed, seed), test, seed);
            outcomes.push(Outcome { method, kind, marginals, coverage });
        }
    }
    outcomes.sort_by_key(|outcome| outcome.method);
    Ok(outcomes)
}

pub(super) fn table(outcomes: &[Outcome], prior: &[Cosmology]) -> Table {
    let spread = Array1::from_iter(prior.iter().map(|cosmology| inferred(cosmology)[1])).std(1.0);
    let row = |Outcome { method, kind, marginals: [matter, s8], coverage }: &Outcome| {
        let pair = |[value, error]: [f64; 2], digits: usize| {
            Entry::from(format!("{value:.digits$} ± {error:.digits$}"))
        };
        let percent = |level: usize| pair(s8.holds[level].map(|share| 100.0 * share), 0);
        let verdict =
            Entry(coverage.map_or("too few boxes".into(), |verdict| verdict.to_string()), *coverage);
        vec![
            METHODS[*method].into(),
            super::KINDS[*kind].into(),
            pair(s8.bias, 2),
            pair(s8.width, 4),
            pair(s8.width.map(|width| width / spread), 2),
            percent(14),
            percent(19),
            pair(matter.bias, 2),
            pair(matter.width, 3),
            verdict,
        ]
    };
    Table::new(
        "Inference on held-out N-body maps",
        "Each posterior is from one noisy map. Errors are from the scatter between simulations. The last column is psigan coverage at 5%, on one map of each simulation, since the others are not independent of it.",
        [
            "method",
            "trained on",
            "S8 bias [σ]",
            "S8 width",
            "over the prior's",
            "70% holds",
            "95% holds",
            "Ωm bias [σ]",
            "Ωm width",
            "coverage",
        ],
        outcomes.iter().map(row).collect(),
    )
}

pub(super) fn figure(outcomes: &[Outcome]) -> Figure {
    let cell = |method: usize| {
        let level = |at: usize| 100.0 * at as f64 / (LEVELS - 1) as f64;
        let curve = |outcome: &Outcome| Curve {
            colour: outcome.kind,
            points: outcome.marginals[1]
                .holds
                .iter()
                .enumerate()
                .map(|(at, [share, error])| [level(at), 100.0 * share, 100.0 * error])
                .collect(),
        };
        Cell::Chart(Chart {
            title: METHODS[method].into(),
            labels: ["credibility [%]".into(), "intervals that hold S8 [%]".into()],
            curves: outcomes.iter().filter(|outcome| outcome.method == method).map(curve).collect(),
            dashed: vec![Curve { colour: 0, points: vec![[0.0; 3], [100.0, 100.0, 0.0]] }],
            ..Chart::default()
        })
    };
    Figure {
        name: "coverage".into(),
        caption: "How often each posterior's central interval holds the true S8 of an N-body map. The dashed line is perfect.".into(),
        legend: super::KINDS.map(|kind| format!("trained on {kind}")).into(),
        columns: 2,
        cell_size: [520, 420],
        cells: (0..METHODS.len()).map(cell).collect(),
    }
}
