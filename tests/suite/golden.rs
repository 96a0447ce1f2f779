//! Golden files show change, not truth. Values are rounded far above what differs between CPUs.

use crate::common::*;
use psigan::lognormal::{Phases, partners};
use psigan::stats::{Binning, Bins, Statistics};
use psigan::{Seed, Tolerance, compare};

pub fn assert_golden(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../golden", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// Three digits. Another CPU may tip a value over a rounding edge, so digits that are already stored
/// are kept while they are within 0.7 of their last place.
fn rounded(value: f64, stored: Option<&str>) -> String {
    let fits = |stored: &&str| {
        let last_place = stored
            .split_once('e')
            .and_then(|(_, power)| power.parse().ok())
            .map_or(0.0, |power: i32| 10_f64.powi(power - 2));
        stored.parse().is_ok_and(|old: f64| (old - value).abs() <= 0.7 * last_place)
    };
    stored.filter(fits).map_or(format!("{value:.2e}"), String::from)
}

#[test]
fn the_fixtures_statistics_are_unchanged() {
    for (name, bins) in [("slabs_gate_bins", Bins::Gate), ("slabs_paper_bins", Bins::Paper)] {
        let statistics = Statistics::measure(&slabs(), &Binning::new(bins, &slabs()).unwrap()).unwrap();
        let golden = std::fs::read_to_string(format!("golden/{name}.snap")).unwrap_or_default();
        let lines = statistics.columns().map(|column| {
            let mut stored = golden.split_whitespace().skip_while(|word| *word != column.series.key).skip(1);
            let means: Vec<String> = column
                .mean()
                .into_iter()
                .map(|mean| (mean, stored.next()))
                .map(|(mean, stored)| mean.map_or("empty".into(), |mean| rounded(mean, stored)))
                .collect();
            format!(
                "{}\n{}",
                column.series.key,
                means.chunks(8).map(|line| format!("  {}\n", line.join(" "))).collect::<String>()
            )
        });
        assert_golden(name, &lines.collect::<String>());
    }
}

#[test]
fn the_lognormal_verdict_is_unchanged() {
    let comparison =
        compare(&partners(&slabs(), Phases::Random(Seed(1))).unwrap().maps, &slabs(), Tolerance::default())
            .unwrap();
    // The solver stops anywhere within 0.1% of the spectrum, so only the verdicts are the same on every CPU.
    assert_golden(
        "lognormal_verdicts",
        &comparison
            .statistics
            .iter()
            .filter(|row| row.required)
            .map(|row| format!("{}: {}\n", row.key, row.verdict))
            .collect::<String>(),
    );
}
