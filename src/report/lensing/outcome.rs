//! How posteriors fare on held-out N-body maps.

use super::posterior::Amplitude;
use crate::plot::{Cell, Chart, Curve, Figure};
use crate::report::table::{Entry, Table};
use crate::stats::Units;
use crate::validate::Posteriors;
use crate::{Cosmology, Seed, Tolerance, Verdict};
use ndarray::{Array1, Array2, Array3, Axis, s};

const METHODS: [&str; 2] = ["Summaries", "Field level"];
const LEVELS: usize = 21;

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
    pub method: usize,
    kind: usize,
    marginals: [Marginal; 2],
    /// On the first map of each simulation, if they are enough.
    coverage: Option<Verdict>,
}

impl Outcome {
    /// From `[maps, samples, 2]`, and a row of true values for each map.
    pub fn new(
        [method, kind]: [usize; 2],
        samples: &Array3<f32>,
        truth: &Array2<f64>,
        units: &Units,
        seed: Seed,
    ) -> Self {
        let members: Vec<Vec<usize>> = (0..units.count())
            .map(|unit| (0..truth.nrows()).filter(|&map| units.of_each_map()[map] == unit).collect())
            .collect();

        let over_units = |values: Array1<f64>| {
            let means: Array1<f64> =
                members.iter().map(|maps| values.select(Axis(0), maps).sum() / maps.len() as f64).collect();
            [means.sum() / means.len() as f64, means.std(1.0) / (means.len() as f64).sqrt()]
        };
        let marginal = |parameter: usize| {
            let misses = samples.slice(s![.., .., parameter]).mapv(f64::from)
                - truth.slice(s![.., parameter..=parameter]);
            let (count, widths) = (misses.ncols() as f64, misses.std_axis(Axis(1), 1.0));
            let places = (misses.mapv(|miss| miss.signum()).sum_axis(Axis(1)) / count).abs();
            let holds = |level: usize| {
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
        let coverage = posteriors.and_then(|posteriors| posteriors.coverage(Tolerance::default(), seed));
        Self {
            method,
            kind,
            marginals: [0, 1].map(marginal),
            coverage: coverage.ok().map(|coverage| coverage.verdict),
        }
    }
}

pub(super) fn table(
    [title, note]: [&str; 2],
    outcomes: &[Outcome],
    prior: &[Cosmology],
    amplitude: Amplitude,
) -> Table {
    let spread = amplitude.logarithms(prior).column(1).exp().std(1.0);
    let row = |Outcome { method, kind, marginals: [matter, own], coverage }: &Outcome| {
        let pair = |[value, error]: [f64; 2], digits: usize| {
            Entry::from(format!("{value:.digits$} ± {error:.digits$}"))
        };
        let percent = |level: usize| pair(own.holds[level].map(|share| 100.0 * share), 0);
        let verdict =
            Entry(coverage.map_or("too few boxes".into(), |verdict| verdict.to_string()), *coverage);
        vec![
            METHODS[*method].into(),
            super::KINDS[*kind].into(),
            pair(own.bias, 2),
            pair(own.width, 4),
            pair(own.width.map(|width| width / spread), 2),
            percent(14),
            percent(19),
            pair(matter.bias, 2),
            pair(matter.width, 3),
            verdict,
        ]
    };
    Table::new(
        title,
        &format!(
            "{note} Errors are from the scatter between simulations. The last column is psigan coverage at 5%, on one map of each simulation, since the others are not independent of it."
        ),
        [
            "method",
            "trained on",
            &format!("{} bias [σ]", amplitude.0),
            &format!("{} width", amplitude.0),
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
