//! `cargo bench --profile dev` shares the everyday build, which is fully optimised.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use psigan::cosmology::{LinearPower, slab_power};
use psigan::field::{Cube, Fft, Geometry, Masses, Rings, Spline};
use psigan::lognormal::{Ensemble, Target, partner};
use psigan::seed::white_noise;
use psigan::stats::{
    AllTriangles, Anisotropy, Binning, Bins, Bispectrum, Estimator, Extremum, Minkowski, PeakCounts,
    PhaseDifferences, PixelCounts, Plan, Power, Scattering, Seam,
};
use psigan::{Cosmology, Maps, Seed};
use rand::RngExt;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Lognormal maps at the paper's pixel and depth, in memory.
fn maps(side: usize, count: usize) -> Maps {
    let linear = LinearPower::new(&Cosmology::FIDUCIAL).unwrap().at_redshift(0.0);
    let rows =
        (0..100).map(|node| 1e-4 * 1.12_f64.powi(node)).map(|k| (k, slab_power(|k| linear.at(k), k, 62.5)));
    let geometry = Geometry::new(side, side, side as f64 * Geometry::PAPER_PIXEL).unwrap();
    Ensemble::of_plane(&psigan::cosmology::PowerTable::new(rows).unwrap(), geometry)
        .unwrap()
        .draw(count, Seed(1))
        .unwrap()
        .load()
        .unwrap()
}

fn statistics(criterion: &mut Criterion) {
    for side in [128, 500, 512, 2048] {
        let stack = maps(side, 1);
        let (map, geometry) = (stack.get(0).unwrap(), stack.geometry());
        let (binning, fft) = (Binning::paper(geometry, 0.0), Fft::new(geometry.shape()));
        let spectrum = fft.forward(map.values());
        let mut time = |name: &str, work: &dyn Fn() -> usize| {
            criterion.bench_with_input(BenchmarkId::new(name, side), &(), |bencher, ()| bencher.iter(work));
        };

        let (gate, edges) = (Binning::new(Bins::Gate, &stack).unwrap(), &binning.footprint);

        // These share one transform of the map, which is timed with P(k).
        let estimators: [(&str, Box<dyn Estimator>); 10] = [
            ("pixels", Box::new(PixelCounts::new(&binning.pixels, edges).unwrap())),
            ("peaks", Box::new(PeakCounts::new(Extremum::Peak, geometry, edges, &binning.peaks).unwrap())),
            ("phases", Box::new(PhaseDifferences)),
            ("bispectra_1", Box::new(Bispectrum::new("1", geometry, &binning.triangles[0]).unwrap())),
            ("bispectra_2", Box::new(Bispectrum::new("2", geometry, &binning.triangles[1]).unwrap())),
            ("minkowski", Box::new(Minkowski::new(geometry, edges, &gate.pixels).unwrap())),
            ("scattering", Box::new(Scattering::new(geometry))),
            ("all_triangles", Box::new(AllTriangles::new(geometry))),
            ("anisotropy", Box::new(Anisotropy::new(geometry))),
            ("seam", Box::new(Seam::new(edges))),
        ];
        estimators
            .iter()
            .for_each(|(name, estimator)| time(name, &|| estimator.measure(&map, &spectrum).len()));
        let (power, plan, rings) = (
            Power::new(geometry, &gate.settings),
            Plan::new(geometry, &binning).unwrap(),
            Rings::new(geometry),
        );
        time("power", &|| power.measure(&map, &fft.forward(map.values())).len());
        time("all", &|| plan.measure(&stack).unwrap().count());
        let (target, phases) =
            (Target::of(&map, &rings).unwrap(), white_noise(&mut Seed(2).stream("", 0), geometry.pixels()));
        time("lognormal", &|| partner(&target, &rings, &phases).unwrap().1.rounds);
    }
}

fn assignment(criterion: &mut Criterion) {
    let mut rng = Seed(1).stream("", 0);
    let positions: Vec<[f32; 3]> =
        (0..1 << 24).map(|_| rng.random::<[f32; 3]>().map(|x| 256.0 * x)).collect();
    criterion.bench_with_input(BenchmarkId::new("pcs", 256), &(), |bencher, ()| {
        bencher.iter(|| {
            let mut cube = Cube::zeros(256);
            positions
                .chunks(1 << 21)
                .for_each(|chunk| cube.paint(Spline::Pcs, chunk.to_vec(), Masses::Equal(1.0)));
            cube
        })
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(700));
    targets = statistics, assignment
}
criterion_main!(benches);
