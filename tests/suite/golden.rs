//! Golden files show change, not truth. Values are rounded far above what differs between CPUs.

use crate::common::*;
use psigan::lognormal::{Phases, partners};
use psigan::stats::{Binning, Bins, Statistics};
use psigan::{Seed, Tolerance, compare};

fn assert_golden(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../golden", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// Three digits, and no value so near a rounding edge that another CPU could round it the other way.
fn rounded(value: f64) -> String {
    let at = |digits: usize, nudge: f64| format!("{:.digits$e}", value * (1.0 + nudge));
    let digits = if at(2, -1e-5) == at(2, 1e-5) { 2 } else { 3 };
    at(digits, 0.0)
}

#[test]
fn the_fixtures_statistics_are_unchanged() {
    for (name, bins) in [("slabs_gate_bins", Bins::Gate), ("slabs_paper_bins", Bins::Paper)] {
        let statistics = Statistics::measure(&slabs(), &Binning::new(bins, &slabs()).unwrap()).unwrap();
        let lines = statistics.columns().map(|column| {
            let means: Vec<String> =
                column.mean().into_iter().map(|mean| mean.map_or("empty".into(), rounded)).collect();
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
            .map(|row| format!("{}: {}\n", row.key, row.verdict))
            .collect::<String>(),
    );
}
