//! Coverage curves and rank histograms.

use super::{Cell, Chart, Curve, Figure, short};
use crate::validate::{Coverage, CoverageTest, Marginal};

/// The coverage at each credibility, over its gap from that.
fn curve(test: &CoverageTest, tolerance: f64) -> Cell {
    let points = |gap: bool| {
        let point = |level: f64| {
            let [share, error] = test.coverage(level);
            [level, share - if gap { level } else { 0.0 }, error].map(|value| 100.0 * value)
        };
        Curve { colour: 1, points: (0..=50).map(|step| point(f64::from(step) / 50.0)).collect() }
    };
    let perfect = Curve { colour: 0, points: vec![[0.0; 3], [100.0, 100.0, 0.0]] };
    Cell::Stacked(Box::new([
        Chart {
            title: format!("{}: {}", short(&test.title), test.verdict),
            labels: [String::new(), "coverage [%]".into()],
            curves: vec![perfect, points(false)],
            ..Chart::default()
        },
        Chart {
            labels: ["credibility [%]".into(), "gap [%]".into()],
            tolerance: Some(100.0 * tolerance),
            curves: vec![points(true)],
            ..Chart::default()
        },
    ]))
}

/// The histogram of ranks, beside a flat one with the band that holds 99% of its bins.
fn histogram(Marginal { name, ranks: test, width, .. }: &Marginal) -> Cell {
    let bins = (test.credibility.len() / 20).clamp(4, 20);
    let (mut counts, expected) = (vec![0.0; bins], test.credibility.len() as f64 / bins as f64);
    test.credibility.iter().for_each(|rank| counts[((rank * bins as f64) as usize).min(bins - 1)] += 1.0);
    let steps = counts
        .iter()
        .enumerate()
        .flat_map(|(bin, &count)| [bin, bin + 1].map(|edge| [edge as f64 / bins as f64, count, 0.0]));
    let flat = [0.0, 1.0].map(|rank| [rank, expected, 2.576 * (expected * (1.0 - 1.0 / bins as f64)).sqrt()]);
    Cell::Chart(Chart {
        title: format!("{}: {:.2} of the prior's width", short(name), width[0]),
        labels: ["rank: share of samples below the truth".into(), "simulations".into()],
        curves: vec![
            Curve { colour: 0, points: flat.into() },
            Curve {
                colour: 1,
                points: [[0.0; 3]].into_iter().chain(steps).chain([[1.0, 0.0, 0.0]]).collect(),
            },
        ],
        ..Chart::default()
    })
}

impl Figure {
    /// The joint tests' curves, and each parameter's coverage of central intervals and its ranks.
    pub fn of_coverage(coverage: &Coverage) -> Self {
        let tolerance = coverage.tolerance.value();
        let intervals = coverage.parameters.iter().map(|marginal| &marginal.intervals);
        let curves = coverage.joint().chain(intervals).map(|test| curve(test, tolerance));
        let cells = curves.chain(coverage.parameters.iter().map(histogram)).collect();
        Self {
            name: "coverage".into(),
            caption: "Curves have one standard error, and their gaps the tolerance in grey. A histogram's band holds 99% of perfect bins.".into(),
            legend: vec!["perfect".into(), "posteriors".into()],
            columns: if coverage.parameters.len() <= 2 { 3 } else { 4 },
            cell_size: [400, 420],
            cells,
        }
    }
}
