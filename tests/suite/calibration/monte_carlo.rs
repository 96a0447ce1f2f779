//! The gate's error rates, from stacks drawn out of a pool of maps whose statistics are measured once.

use ndarray::Axis;
use psigan::field::{Fft, Geometry, Map, Quantity};
use psigan::seed::white_noise;
use psigan::stats::{Binning, Bins, Scoring, Statistics};
use psigan::validate::{Comparison, Judgement, Pair, Rules, Sample};
use psigan::{Maps, Seed, Verdict};
use rand::RngExt;
use rayon::prelude::*;

const SIDE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Lognormal with σ = 0.7, which itself scatters by 10% between groups; or else Gaussian.
    pub heavy: bool,
    /// Maps in a group, which share half of their Gaussian field's variance.
    pub group: usize,
}

pub const KINDS: [Kind; 4] = [
    Kind { heavy: false, group: 1 },
    Kind { heavy: false, group: 2 },
    Kind { heavy: true, group: 1 },
    Kind { heavy: true, group: 2 },
];

pub struct Pool {
    kind: Kind,
    maps: Maps,
    statistics: Statistics,
}

pub struct Perfect {
    pub failed: f64,
    /// The maps that each inconclusive trial asked for.
    pub recommended: Vec<usize>,
}

/// A share of trials, averaged over statistics and for the worst one.
#[derive(Debug)]
pub struct Rate {
    pub mean: f64,
    #[allow(dead_code, reason = "the quick test has too few trials to use it")]
    pub worst: f64,
}

#[derive(Debug)]
pub struct Planted {
    pub passed: Rate,
    pub covered: Rate,
}

fn rules(skip: &[&str]) -> Rules {
    Rules { skip: skip.iter().map(|&name| name.into()).collect(), ..Rules::default() }
}

impl Pool {
    pub fn new(kind: Kind, count: usize) -> Self {
        let (geometry, fft) = (Geometry::new(SIDE, SIDE, 125.0).unwrap(), Fft::new([SIDE; 2]));
        let source = move |index: usize| {
            let (mut own, mut shared) =
                (Seed(1).stream("own", index), Seed(1).stream("shared", index / kind.group));
            let width = 0.7 * (0.1 * white_noise(&mut shared, 1)[0]).exp();
            let noise =
                white_noise(&mut own, SIDE * SIDE).into_iter().zip(white_noise(&mut shared, SIDE * SIDE));
            let mut modes = fft.forward(&noise.map(|(a, b)| a + b).collect::<Vec<f32>>());
            // P ∝ 1/(k² + 16 k_F²), with a variance of about 1.
            modes.update(|row, col, mode| mode * 8.5 / ((row * row + col * col + 16) as f32).sqrt());
            let shaped = |g: f32| if kind.heavy { (width * g - width * width / 2.0).exp_m1() } else { g };
            let quantity = if kind.heavy { Quantity::Overdensity } else { Quantity::Convergence };
            Map::new(geometry, quantity, fft.inverse(modes).into_iter().map(shaped).collect())
        };
        let maps =
            Maps::new("pool", (0..count).into_par_iter().map(|index| source(index).unwrap()).collect())
                .unwrap();
        let mut statistics = Statistics::measure(&maps, &Binning::new(Bins::Gate, &maps).unwrap()).unwrap();
        // A Gaussian field has no bispectrum, but a finite pool has one by chance, which larger draws would find.
        statistics.adjust(|series, mut values| {
            if !kind.heavy && series.scoring == Scoring::NonGaussian && series.key != "phase_kappa" {
                values -= &values.mean_axis(Axis(0)).unwrap();
            }
        });
        Self { kind, maps, statistics }
    }

    /// Two stacks of whole groups. No group is drawn twice if `distinct`.
    fn draw(&self, maps: usize, trial: usize, distinct: bool) -> [Vec<usize>; 2] {
        let (size, mut rng) = (self.kind.group, Seed(maps as u64).stream("draw", trial));
        let (all, wanted) = (self.maps.count() / size, 2 * maps.div_ceil(size));
        let groups = if distinct {
            rand::seq::index::sample(&mut rng, all, wanted).into_vec()
        } else {
            (0..wanted).map(|_| rng.random_range(0..all)).collect()
        };
        [0, 1].map(|side| {
            groups.iter().skip(side).step_by(2).flat_map(|group| group * size..(group + 1) * size).collect()
        })
    }

    fn labelled(&self, statistics: &Statistics, indices: &[usize]) -> Statistics {
        let labels = (0..indices.len()).map(|index| (index / self.kind.group).to_string());
        statistics.select(indices).unwrap().grouped(labels.collect()).unwrap()
    }

    /// The whole default gate, on two stacks from one distribution.
    pub fn perfect(&self, maps: [usize; 2], trials: usize) -> Perfect {
        let trial = |trial: usize| {
            let drawn = self.draw(maps[0].max(maps[1]), trial, true);
            let sides = [0, 1].map(|side| drawn[side][..maps[side]].to_vec()).map(|indices| {
                (self.labelled(&self.statistics, &indices), self.maps.select(indices).unwrap())
            });
            let [candidate, reference] =
                sides.each_ref().map(|(statistics, maps)| Sample { statistics, maps: Some(maps) });
            let comparison = Comparison::new(candidate, reference, &Rules::default()).unwrap();
            if comparison.verdict == Verdict::Fail {
                eprintln!(
                    "{:?}, {maps:?} maps, trial {trial}: {:?} failed",
                    self.kind,
                    comparison.failures()
                );
            }
            (comparison.verdict, comparison.maps_needed())
        };
        let outcomes: Vec<_> = (0..trials).into_par_iter().map(trial).collect();
        Perfect {
            failed: outcomes.iter().filter(|(verdict, _)| *verdict == Verdict::Fail).count() as f64
                / trials as f64,
            recommended: outcomes
                .iter()
                .filter(|(verdict, _)| *verdict == Verdict::Inconclusive)
                .filter_map(|(_, maps)| *maps)
                .collect(),
        }
    }

    fn resampled(&self, candidates: &Statistics, maps: usize, trial: usize, rules: &Rules) -> Comparison {
        let [ours, theirs] = self.draw(maps, trial, false);
        Comparison::new(&self.labelled(candidates, &ours), &self.labelled(&self.statistics, &theirs), rules)
            .unwrap()
    }

    /// Whether a perfect stack passes. Drawn with replacement, its maps would be taken for copies.
    pub fn passes(&self, maps: usize, trial: usize) -> bool {
        self.resampled(&self.statistics, maps, trial, &rules(&["copies"])).verdict == Verdict::Pass
    }

    /// Every mean is off by exactly its tolerance: high in even trials, and low in odd ones.
    pub fn at_tolerance(&self, maps: usize, trials: usize) -> Planted {
        let pools = [0.05, -0.05].map(|error: f32| {
            let mut pool = self.statistics.clone();
            pool.adjust(|series, mut values| match series.scoring {
                Scoring::Absolute => values += error,
                Scoring::NonGaussian if !self.kind.heavy => {
                    let column = self.statistics.column(&series.key).unwrap();
                    values += error * Pair::of(&column, &column).scatter_of_one_map() as f32;
                }
                _ => values *= 1.0 + error,
            });
            pool
        });
        self.planted(
            &pools,
            maps,
            trials,
            &rules(&["scatter", "band_correlation", "pqmass", "copies", "outliers"]),
            |row| row.required,
        )
    }

    /// Every statistic's scatter is off by exactly its tolerance.
    pub fn scatter_at_tolerance(&self, maps: usize, trials: usize) -> Planted {
        let pools = [1.1, 0.9].map(|stretch: f32| {
            let mut pool = self.statistics.clone();
            pool.adjust(|_, mut values| {
                let mean = values.mean_axis(Axis(0)).unwrap();
                values.zip_mut_with(&mean, |value, mean| *value = mean + (*value - mean) * stretch);
            });
            pool
        });
        self.planted(
            &pools,
            maps,
            trials,
            &rules(&["band_correlation", "pqmass", "copies", "outliers"]),
            Judgement::is_scatter,
        )
    }

    fn planted(
        &self,
        pools: &[Statistics; 2],
        maps: usize,
        trials: usize,
        rules: &Rules,
        counts: fn(&Judgement) -> bool,
    ) -> Planted {
        let rows = |trial: usize| {
            self.resampled(&pools[trial % 2], maps, trial, rules).statistics.into_iter().filter(counts)
        };
        let mut rows: Vec<Judgement> = (0..trials).into_par_iter().flat_map_iter(rows).collect();
        rows.sort_by(|a, b| a.key.cmp(&b.key));
        let rate = |test: fn(&Judgement) -> bool, worse: fn(f64, f64) -> f64| {
            let share =
                |rows: &[Judgement]| rows.iter().filter(|row| test(row)).count() as f64 / rows.len() as f64;
            Rate {
                mean: share(&rows),
                worst: rows.chunk_by(|a, b| a.key == b.key).map(share).reduce(worse).unwrap(),
            }
        };
        Planted {
            passed: rate(|row| row.verdict == Verdict::Pass, f64::max),
            covered: rate(
                |row| (row.estimate.interval[0]..=row.estimate.interval[1]).contains(&row.tolerance.value()),
                f64::min,
            ),
        }
    }
}
