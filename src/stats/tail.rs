//! The peak tail: how far a map's highest pixel, and its 4th, 16th and 64th highest, lie above its
//! mean. Histograms end in an open bin, so they cannot see clusters that are clipped or blown up.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::math::{mean, wide};
use crate::field::{Footprint, Geometry, Map, Spectrum};

const RANKS: [usize; 4] = [1, 4, 16, 64];

/// Measures the heights at those ranks that are in the top sixteenth of the pixels.
pub struct PeakTail {
    footprint: Footprint,
    ranks: Vec<usize>,
}

impl PeakTail {
    /// For maps of this geometry and footprint.
    pub fn new(geometry: Geometry, footprint: &Footprint) -> Self {
        let pixels = footprint.mask().map_or(geometry.pixels(), |mask| mask.count());
        Self {
            footprint: footprint.clone(),
            ranks: RANKS.into_iter().filter(|rank| 16 * rank <= pixels).collect(),
        }
    }
}

impl Estimator for PeakTail {
    fn series(&self) -> Vec<Series> {
        let x = self.ranks.iter().map(|&rank| rank as f64).collect();
        vec![Series {
            alarm: Some(0.05),
            ..Series::new(
                "peak_tail",
                "Peak tail",
                ("rank", "rank of the pixel"),
                x,
                Panel::Logarithmic,
                Scoring::Relative,
            )
        }]
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        let (values, wanted) = (self.footprint.select(map.values()), RANKS[3]);
        let (mut highest, mut least) = (Vec::new(), f32::NEG_INFINITY);
        wide!(for run in values.chunks(64) {
            if run.iter().fold(false, |any, &value| any | (value > least)) {
                highest.extend(run.iter().filter(|&&value| value > least));
                if highest.len() > 2 * wanted {
                    least = *highest.select_nth_unstable_by(wanted, |a: &f32, b| b.total_cmp(a)).1;
                    highest.truncate(wanted);
                }
            }
        });
        highest.sort_unstable_by(|a, b| b.total_cmp(a));
        let mean = mean(&values);
        self.ranks.iter().map(|rank| f64::from(highest[rank - 1]) - mean).collect()
    }
}
