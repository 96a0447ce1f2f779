//! A quick version of the example `calibration`, whose results are in docs/calibration.md.

mod intervals;
mod monte_carlo;

use monte_carlo::{KINDS, Pool};

#[test]
fn the_whole_gate_keeps_its_error_rates() {
    let mut failures = 0.0;
    for kind in KINDS {
        let pool = Pool::new(kind, 1024);
        for (maps, trials) in [(8, 30), (32, 15), (256, 5)] {
            failures += pool.perfect([maps; 2], trials).failed * trials as f64;
            let planted = pool.at_tolerance(maps, trials);
            let scatters = pool.scatter_at_tolerance(maps, trials);
            assert!(
                scatters.passed.mean <= 0.05 && scatters.covered.mean >= 0.9,
                "{kind:?}, {maps} maps: {scatters:?}"
            );
            // The claims are 2.5% and 97.5%. These pool 18 statistics, whose errors are correlated.
            assert!(
                planted.passed.mean <= 0.05 && planted.covered.mean >= 0.92,
                "{kind:?}, {maps} maps: {planted:?}"
            );
        }
    }
    // At 1%, over five of 200 has a chance of 2%.
    assert!(failures <= 5.0, "{failures}");
}

#[test]
fn perfect_maps_pass_at_the_number_that_the_gate_recommends() {
    for kind in [KINDS[0], KINDS[3]] {
        let pool = Pool::new(kind, 1024);
        let needed = pool.perfect([256; 2], 1).recommended[0];
        assert!(needed > 256 && pool.passes(needed.min(40_000), 0), "{kind:?}: {needed}");
    }
}
