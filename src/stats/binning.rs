//! The choice of statistics and bins.

use super::histogram::quantile;
use super::{ESTIMATORS, Extremum, Histogram, PAPER_ESTIMATORS, Triangles};
use crate::error::ensure;
use crate::field::math::log_density;
use crate::field::{Footprint, Geometry, Quantity, Spline};
use crate::{Maps, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A rule for choosing bins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Bins {
    /// Every statistic, in quantiles of the reference with open tails and shells wide enough to hold signal
    #[default]
    Gate,
    /// The paper's eight, in 64 equal bins over its ranges and in narrow shells
    Paper,
}

/// How the gate's bins are chosen. Wavenumbers are in h/Mpc, or are ℓ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BinSettings {
    /// Equal quantiles of pixel value. Their edges are also the Minkowski functionals' thresholds.
    pub pixels: usize,
    /// Equal quantiles of peak height. The top 1% get a further bin.
    pub peaks: usize,
    /// Equal quantiles of the minima.
    pub minima: usize,
    /// Bands of P(k) up to the Nyquist frequency.
    pub power: usize,
    /// Only rings of P(k) in this range are judged.
    pub k_range: Option<[f64; 2]>,
    /// The two fixed sides of the two shapes of triangle; with none, the paper's, scaled to the pixel.
    pub triangles: Option<[[f64; 2]; 2]>,
    /// The width of their shells; with none, 0.08 scaled to the pixel.
    pub shell_width: Option<f64>,
    /// Their number of angles.
    pub angles: usize,
}

impl Default for BinSettings {
    fn default() -> Self {
        Self {
            pixels: 20,
            peaks: 10,
            minima: 10,
            power: 16,
            k_range: None,
            triangles: None,
            shell_width: None,
            angles: 10,
        }
    }
}

impl BinSettings {
    /// # Errors
    /// If a number of bins is outside 2 to 100, or the range of k is empty.
    pub fn check(&self) -> Result<()> {
        for (name, count) in [
            ("pixels", self.pixels),
            ("peaks", self.peaks),
            ("minima", self.minima),
            ("power", self.power),
            ("angles", self.angles),
        ] {
            ensure!((2..=100).contains(&count), "bins.{name} is {count}, but it must be from 2 to 100");
        }
        ensure!(
            self.k_range.is_none_or(|[low, high]| 0.0 <= low && low < high && high.is_finite()),
            "bins.k_range must be two finite, rising wavenumbers"
        );
        Ok(())
    }
}

/// What is measured, and in which bins. Two stacks can be compared only in the same ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binning {
    /// The keys of the statistics. Those that share their work with one of these are measured too.
    pub statistics: Vec<String>,
    /// How the bins were chosen.
    pub settings: BinSettings,
    /// Bins of pixel value.
    pub pixels: Histogram,
    /// Bins of peak height.
    pub peaks: Histogram,
    /// Bins of the value at minima.
    pub minima: Histogram,
    /// The two families of triangles.
    pub triangles: [Triangles; 2],
    /// The assignment window to divide out of the Fourier modes, if any.
    pub window: Option<Spline>,
    /// Where the maps end.
    pub footprint: Footprint,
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
        if bins == Bins::Gate {
            return Self::gate(reference, &BinSettings::default());
        }
        let (logarithmic, redshift) =
            (reference.quantity() == Quantity::Overdensity, reference.about.redshift);
        let paper = Self {
            footprint: reference.footprint.clone(),
            ..Self::paper(reference.geometry(), redshift.unwrap_or(0.0))
        };
        if logarithmic && redshift.is_some() {
            return Ok(paper);
        }
        let [pixels, peaks, minima] = sorted_sample(reference)?;
        let uniform = |sorted: &[f32], fractions: [f64; 2], logarithmic: bool| {
            let range = fractions.map(|fraction| quantile(sorted, fraction));
            Histogram::uniform(
                range.map(|x| if logarithmic { log_density(x) } else { x }.into()),
                logarithmic,
            )
        };
        Ok(Self {
            pixels: uniform(&pixels, [0.002, 0.998], logarithmic),
            peaks: uniform(&peaks, [0.005, 0.9], false),
            minima: uniform(&minima, [0.002, 0.99], false),
            ..paper
        })
    }

    /// Every statistic, in the gate's bins for `reference`.
    ///
    /// # Errors
    /// If a setting is out of range, or a map cannot be read.
    pub fn gate(reference: &Maps, settings: &BinSettings) -> Result<Self> {
        Self::gate_of(reference, settings, |_| true)
    }

    /// As [`Self::gate`], for the statistics whose keys are `wanted`.
    pub(crate) fn gate_of(
        reference: &Maps,
        settings: &BinSettings,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        settings.check()?;
        let statistics: Vec<String> = super::keys().filter(|key| wanted(key)).map(String::from).collect();
        let by_value = statistics.iter().any(|key| key.ends_with("_counts") || key.starts_with("minkowski"));
        let [pixels, peaks, minima] = if by_value { sorted_sample(reference)? } else { Default::default() };
        let equal = |count: usize| (1..count).map(move |edge| edge as f64 / count as f64);
        let mut triangles = triangles(reference.geometry(), 0.08, settings.angles);
        for (index, triangles) in triangles.iter_mut().enumerate() {
            triangles.sides = settings.triangles.map_or(triangles.sides, |sides| sides[index]);
            triangles.width = settings.shell_width.unwrap_or(triangles.width);
        }
        Ok(Self {
            statistics,
            settings: settings.clone(),
            pixels: Histogram::quantiles(
                &pixels,
                equal(settings.pixels),
                reference.quantity() == Quantity::Overdensity,
            ),
            peaks: Histogram::quantiles(&peaks, equal(settings.peaks).chain([0.99]), false),
            minima: Histogram::quantiles(&minima, equal(settings.minima), false),
            triangles,
            window: None,
            footprint: reference.footprint.clone(),
        })
    }

    /// The paper's eight statistics in its bins, interpolated between its redshifts.
    pub fn paper(geometry: Geometry, redshift: f64) -> Self {
        let upper = PAPER_RANGES.partition_point(|row| row[0] < redshift).clamp(1, 4);
        let (a, b) = (PAPER_RANGES[upper - 1], PAPER_RANGES[upper]);
        let t = ((redshift - a[0]) / (b[0] - a[0])).clamp(0.0, 1.0);
        let [half, low, high] = [1, 2, 3].map(|column| a[column] + t * (b[column] - a[column]));
        Self {
            statistics: ESTIMATORS[..PAPER_ESTIMATORS]
                .iter()
                .flat_map(|(keys, _)| keys.iter().map(|&key| key.into()))
                .collect(),
            settings: BinSettings::default(),
            pixels: Histogram::uniform([-half, half], true),
            peaks: Histogram::uniform([low, high], false),
            minima: Histogram::uniform([(-half).exp_m1(), half / 4.0], false),
            triangles: triangles(geometry, 0.02, 24),
            window: None,
            footprint: Footprint::Periodic,
        }
    }
}

/// The pixels, peaks and minima of an even sample of the maps.
fn sorted_sample(maps: &Maps) -> Result<[Vec<f32>; 3]> {
    let (sample, depths) = (maps.sample(256, 1 << 22), maps.footprint.depths(maps.geometry().shape()));
    // An odd stride does not keep to a few columns of the usual maps.
    let stride = ((sample.count() * maps.geometry().pixels()) >> 19) | 1;
    let values = sample.collect("choosing bins", |map| {
        let [peaks, minima] =
            [Extremum::Peak, Extremum::Minimum].map(|kind| kind.values(&map, depths.as_deref()));
        Ok([maps.footprint.select(map.values()).iter().step_by(stride).copied().collect(), peaks, minima])
    })?;
    let mut all = [0, 1, 2].map(|kind| Vec::from_iter(values.iter().flat_map(|map| &map[kind]).copied()));
    all.par_iter_mut().for_each(|values| values.sort_unstable_by(f32::total_cmp));
    Ok(all)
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
