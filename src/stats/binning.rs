//! The choice of bins.

use super::histogram::quantile;
use super::{Histogram, Triangles, peaks};
use crate::field::math::log_density;
use crate::field::{Geometry, Quantity, Spline};
use crate::{Maps, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A rule for choosing bins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Bins {
    /// Quantiles of the reference with open tails, and shells wide enough to hold signal
    #[default]
    Gate,
    /// 64 equal bins over the paper's ranges, and narrow shells
    Paper,
}

/// All the bins. Two stacks can be compared only in the same ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binning {
    /// Bins of pixel value.
    pub pixels: Histogram,
    /// Bins of peak height.
    pub peaks: Histogram,
    /// The two families of triangles.
    pub triangles: [Triangles; 2],
    /// The assignment window to divide out of the Fourier modes, if any.
    pub window: Option<Spline>,
}

/// Redshift, half the pixel range in ln(1+δ), and the peak range in δ, in Bhambra et al. 2024.
const PAPER_RANGES: [[f64; 4]; 5] = [
    [0.0, 1.4, -0.6, 2.0],
    [0.5, 1.1, -0.5, 1.75],
    [1.0, 0.8, -0.4, 1.5],
    [2.0, 0.6, -0.3, 1.25],
    [3.0, 0.5, -0.2, 1.0],
];

impl Binning {
    /// Bins that suit `reference`. Quantiles come from an even sample of its maps. So do the
    /// ranges of [`Bins::Paper`], unless the maps are overdensities at a known redshift.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn new(bins: Bins, reference: &Maps) -> Result<Self> {
        let (geometry, logarithmic) = (reference.geometry(), reference.quantity() == Quantity::Overdensity);
        if let (Bins::Paper, true, Some(redshift)) = (bins, logarithmic, reference.about.redshift) {
            return Ok(Self::paper(geometry, redshift));
        }
        let sample = reference.sample(256, 1 << 22);
        // An odd stride does not keep to a few columns of the usual maps.
        let stride = (sample.count() * geometry.pixels() >> 19) | 1;
        let values = sample.collect("choosing bins", |map| {
            Ok([map.values().iter().step_by(stride).copied().collect(), peaks::heights(&map)])
        })?;
        let [pixels, peaks] = [0, 1].map(|kind| {
            let mut all: Vec<f32> = values.iter().flat_map(|map| &map[kind]).copied().collect();
            all.par_sort_unstable_by(f32::total_cmp);
            all
        });
        let equal = |count: u32| (1..count).map(move |edge| f64::from(edge) / f64::from(count));
        let range =
            |sorted: &[f32], fractions: [f64; 2]| fractions.map(|fraction| quantile(sorted, fraction));
        Ok(match bins {
            Bins::Gate => Self {
                pixels: Histogram::quantiles(&pixels, equal(20), logarithmic),
                peaks: Histogram::quantiles(&peaks, equal(10).chain([0.99]), false),
                triangles: triangles(geometry, 0.08, 10),
                window: None,
            },
            Bins::Paper => Self {
                pixels: Histogram::uniform(
                    range(&pixels, [0.002, 0.998])
                        .map(|x| if logarithmic { log_density(x) } else { x })
                        .map(f64::from),
                    logarithmic,
                ),
                peaks: Histogram::uniform(range(&peaks, [0.005, 0.9]).map(f64::from), false),
                ..Self::paper(geometry, 0.0)
            },
        })
    }

    /// The paper's bins, interpolated between its redshifts.
    pub fn paper(geometry: Geometry, redshift: f64) -> Self {
        let upper = PAPER_RANGES.partition_point(|row| row[0] < redshift).clamp(1, 4);
        let (a, b) = (PAPER_RANGES[upper - 1], PAPER_RANGES[upper]);
        let t = ((redshift - a[0]) / (b[0] - a[0])).clamp(0.0, 1.0);
        let [half, low, high] = [1, 2, 3].map(|column| a[column] + t * (b[column] - a[column]));
        Self {
            pixels: Histogram::uniform([-half, half], true),
            peaks: Histogram::uniform([low, high], false),
            triangles: triangles(geometry, 0.02, 24),
            window: None,
        }
    }
}

/// The paper's two shapes, scaled with the Nyquist frequency.
fn triangles(geometry: Geometry, width: f64, angles: usize) -> [Triangles; 2] {
    let scale = Geometry::PAPER_PIXEL / geometry.pixel();
    [[0.4, 0.6], [0.4, 0.4]].map(|sides| Triangles {
        sides: sides.map(|k| k * scale),
        width: width * scale,
        angles,
    })
}
