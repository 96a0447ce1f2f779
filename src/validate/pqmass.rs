//! PQMass (Lemos et al. 2024): cut space into the Voronoi cells of some of the samples, count each
//! side's other samples in them, and apply Pearson's χ² to that table.
//!
//! χ² is averaged over many tessellations. Those are not independent, so its p-value comes from
//! shuffling the sides' labels. A tessellation counts one map of each independent unit.

use crate::Seed;
use ndarray::{Array2, ArrayView2, Axis};
use rand::seq::{IndexedRandom, SliceRandom, index};
use rand::{Rng, RngExt};
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

pub(super) const PIXELS: &str = "pqmass_pixels";
pub(super) const SUMMARIES: &str = "pqmass_summaries";

/// A smaller p-value would take too many shuffles to show.
pub(super) const LEAST_LEVEL: f64 = 3e-5;

const TESSELLATIONS: usize = 32;
const MAX_CELLS: usize = 100;
/// The samples from which each tessellation draws its centres.
const POOL: usize = 400;
/// The cell of a unit that gave a centre.
const LEFT_OUT: u8 = MAX_CELLS as u8;

/// The outcome of the test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PqMass {
    /// The cells in a tessellation.
    pub cells: usize,
    /// χ², averaged over tessellations.
    pub chi_squared: f64,
    /// Its mean when the labels are shuffled.
    pub expected: f64,
    /// The chance of so large a χ² if both sides are from one distribution.
    pub p_value: f64,
    /// Cramér's V, less its noise: 0 if the sides mix, and 1 if no cell holds both.
    pub separation: f64,
}

/// Pearson's χ² of a table with two rows. Empty columns count for nothing.
fn chi_squared(first: &[u32], second: &[u32]) -> f64 {
    let [a, b] = [first, second].map(|row| f64::from(row.iter().sum::<u32>()));
    let term =
        |(&x, &y): (&u32, &u32)| (f64::from(x) * b - f64::from(y) * a).powi(2) / f64::from(x + y).max(1.0);
    first.iter().zip(second).map(term).sum::<f64>() / (a * b).max(1.0)
}

/// The squared distance from each sample to each centre, less the sample's own squared length.
fn distances(samples: &Array2<f32>, centres: &[usize]) -> Vec<Vec<f32>> {
    let centres = samples.select(Axis(0), centres);
    let lengths = centres.pow2().sum_axis(Axis(1));
    let blocks: Vec<ArrayView2<f32>> = samples.axis_chunks_iter(Axis(0), 256).collect();
    let rows = |block: &ArrayView2<f32>| {
        (&lengths - 2.0 * block.dot(&centres.t()))
            .rows()
            .into_iter()
            .map(|row| row.to_vec())
            .collect::<Vec<_>>()
    };
    blocks.par_iter().flat_map_iter(rows).collect()
}

impl PqMass {
    /// Tests two sets of samples, a row each, given each row's independent unit. Paired sides have
    /// the same units. Shuffling goes on until the p-value is clearly over `level`, or can be under it.
    ///
    /// # Panics
    /// If a side is empty, or the sides' rows differ in length.
    pub fn new(sides: [ArrayView2<f32>; 2], units: [&[usize]; 2], paired: bool, level: f64) -> Self {
        let mut rng = Seed(0).stream("pqmass", 0);
        let mut samples = ndarray::concatenate(Axis(0), &sides).expect("the rows are of one length");
        samples -= &samples.mean_axis(Axis(0)).expect("there are samples");
        let owners: Vec<(usize, usize)> =
            (0..2).flat_map(|side| units[side].iter().map(move |&unit| (side, unit))).collect();
        let mut members: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
        owners.iter().enumerate().for_each(|(row, owner)| members.entry(*owner).or_default().push(row));

        let pool = index::sample(&mut rng, owners.len(), POOL.min(owners.len())).into_vec();
        let (distances, cells) = (distances(&samples, &pool), (members.len() / 6).clamp(2, MAX_CELLS));
        let tessellate = |_| {
            let centres = index::sample(&mut rng, pool.len(), cells).into_vec();
            let givers: Vec<_> = centres.iter().map(|&centre| owners[pool[centre]]).collect();
            let cell_of = |(owner, rows): (&(usize, usize), &Vec<usize>)| {
                let distances = &distances[*rows.choose(&mut rng).expect("a unit has a map")];
                let nearest =
                    (0..cells).min_by(|&a, &b| distances[centres[a]].total_cmp(&distances[centres[b]]));
                nearest.filter(|_| !givers.contains(owner)).map_or(LEFT_OUT, |cell| cell as u8)
            };
            members.iter().map(cell_of).collect::<Vec<u8>>()
        };
        let tessellations: Vec<Vec<u8>> = (0..TESSELLATIONS).map(tessellate).collect();
        let statistic = |labels: &[usize]| {
            let of = |tessellation: &Vec<u8>| {
                let mut counts = [[0; MAX_CELLS + 1]; 2];
                labels
                    .iter()
                    .zip(tessellation)
                    .for_each(|(&side, &cell)| counts[side][usize::from(cell)] += 1);
                chi_squared(&counts[0][..cells], &counts[1][..cells])
            };
            tessellations.iter().map(of).sum::<f64>() / TESSELLATIONS as f64
        };

        let mut labels: Vec<usize> = members.keys().map(|&(side, _)| side).collect();
        let chi_squared = statistic(&labels);
        // Stopping at so many exceedances keeps the p-value exact (Besag & Clifford 1991).
        let (mut shuffles, mut larger, mut total) = (0.0, 0.0, 0.0);
        while larger < 20.0 && shuffles < 3.0 / level.max(LEAST_LEVEL) {
            shuffle(&mut labels, paired, &mut rng);
            let shuffled = statistic(&labels);
            (shuffles, total) = (shuffles + 1.0, total + shuffled);
            larger += f64::from(shuffled >= chi_squared * (1.0 - 1e-12));
        }
        let expected = total / shuffles;
        Self {
            cells,
            chi_squared,
            expected,
            p_value: if larger < 20.0 { (larger + 1.0) / (shuffles + 1.0) } else { larger / shuffles },
            separation: ((chi_squared - expected) / ((members.len() - cells) as f64 - expected).max(1.0))
                .clamp(0.0, 1.0)
                .sqrt(),
        }
    }
}

fn shuffle(labels: &mut [usize], paired: bool, rng: &mut impl Rng) {
    if paired {
        let (first, second) = labels.split_at_mut(labels.len() / 2);
        first.iter_mut().zip(second).filter(|_| rng.random()).for_each(|(a, b)| std::mem::swap(a, b));
    } else {
        labels.shuffle(rng);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn pearsons_statistic_of_a_known_table_is_sixteen_thirds() {
        assert!((super::chi_squared(&[10, 20, 30, 0], &[20, 20, 20, 0]) - 16.0 / 3.0).abs() < 1e-12);
    }
}
