//! Prints the table of docs/calibration.md: `cargo run --example calibration -- [TRIALS]`.

#[path = "../tests/suite/calibration/monte_carlo.rs"]
mod monte_carlo;

use monte_carlo::{KINDS, Planted, Pool};
use std::collections::BTreeMap;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Recommendations are rounded down to a power of two, and to at most this, which makes passing harder.
const MOST_MAPS: usize = 1 << 15;

fn main() {
    let trials: usize =
        std::env::args().nth(1).map_or(1000, |trials| trials.parse().expect("a number of trials"));
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let cells = |Planted { passed, covered }: Planted| {
        format!(
            "{} ({}) | {} ({})",
            percent(passed.mean),
            percent(passed.worst),
            percent(covered.mean),
            percent(covered.worst)
        )
    };
    println!(
        "| Field | Group | Maps | Fail | Recommended | Pass there | Means pass | Means covered | Scatters pass | Scatters covered |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for kind in KINDS {
        let (pool, mut pass_rates) = (Pool::new(kind, 16_384), BTreeMap::new());
        for maps in [8, 32, 256] {
            let mut perfect = pool.perfect(maps, trials);
            perfect.recommended.sort_unstable();
            let sizes = perfect.recommended.iter().map(|needed| MOST_MAPS.min(1 << needed.ilog2()));
            let passed: f64 = sizes
                .map(|size| *pass_rates.entry(size).or_insert_with(|| pool.passes(size, trials.div_ceil(20))))
                .sum();
            println!(
                "| {} | {} | {maps} | {} | {} | {} | {} | {} |",
                if kind.heavy { "Heavy-tailed" } else { "Gaussian" },
                kind.group,
                percent(perfect.failed),
                perfect.recommended[perfect.recommended.len() / 2],
                percent(passed / perfect.recommended.len() as f64),
                cells(pool.at_tolerance(maps, trials)),
                cells(pool.scatter_at_tolerance(maps, trials / 2)),
            );
        }
        eprintln!("pass rates by size: {pass_rates:?}");
    }
}
