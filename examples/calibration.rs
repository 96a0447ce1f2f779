//! Prints the table of docs/calibration.md: `cargo run --example calibration -- [TRIALS]`.

#[path = "../tests/suite/calibration/monte_carlo.rs"]
mod monte_carlo;

use monte_carlo::{KINDS, Planted, Pool};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A larger recommendation is tried at this size, which makes passing harder.
const MOST_MAPS: usize = 40_000;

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
        let pool = Pool::new(kind, 16_384);
        for maps in [8, 32, 256] {
            let mut perfect = pool.perfect([maps; 2], trials);
            let tried = &perfect.recommended[..trials / 25];
            let passed = tried
                .par_iter()
                .enumerate()
                .filter(|&(trial, &size)| pool.passes(size.min(MOST_MAPS), trial))
                .count();
            let passed = format!("{passed} of {}", tried.len());
            perfect.recommended.sort_unstable();
            println!(
                "| {} | {} | {maps} | {} | {} | {} | {} | {} |",
                if kind.heavy { "Heavy-tailed" } else { "Gaussian" },
                kind.group,
                percent(perfect.failed),
                perfect.recommended[perfect.recommended.len() / 2],
                passed,
                cells(pool.at_tolerance(maps, trials)),
                cells(pool.scatter_at_tolerance(maps, trials / 2)),
            );
        }
        let failed = [[8, 256], [256, 8], [32, 256], [256, 32]]
            .map(|maps| format!("{maps:?}: {}", percent(pool.perfect(maps, trials / 2).failed)));
        eprintln!("{kind:?} fails with unequal sides at {}", failed.join(", "));
    }
}
