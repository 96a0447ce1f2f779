//! Summary statistics of maps. Each is one file, and one entry in `ESTIMATORS`.

mod all_triangles;
mod anisotropy;
mod artefacts;
mod binning;
mod bispectrum;
mod histogram;
mod measured;
mod minkowski;
mod peaks;
mod phases;
mod pixels;
mod plan;
mod power;
mod scattering;
mod series;
mod store;
mod tail;
mod units;
mod volume;
mod von_mises;

pub use all_triangles::AllTriangles;
pub use anisotropy::Anisotropy;
pub use artefacts::{Checkerboard, Seam};
pub use binning::{BinSettings, Binning, Bins};
pub use bispectrum::{Bispectrum, Triangles};
pub use histogram::Histogram;
pub use measured::{Column, Statistics};
pub use minkowski::Minkowski;
pub use peaks::{Extremum, PeakCounts, highest_neighbours};
pub use phases::PhaseDifferences;
pub use pixels::PixelCounts;
pub use plan::Plan;
pub use power::Power;
pub use scattering::Scattering;
pub use series::{Panel, Scoring, Series};
pub use tail::PeakTail;
pub use units::{Scatter, Units};
pub use volume::volume_power;
pub use von_mises::VonMises;

use crate::Result;
use crate::field::{Geometry, Map, Spectrum};

/// Measures one or more statistics that share their work. It is planned once for a geometry.
pub trait Estimator: Send + Sync {
    /// What it measures.
    fn series(&self) -> Vec<Series>;

    /// Every bin of every series in turn, given a map and all its Fourier modes.
    fn measure(&self, map: &Map, spectrum: &Spectrum) -> Vec<f64>;
}

type Planner = fn(Geometry, &Binning) -> Result<Box<dyn Estimator>>;

/// Each estimator's keys, and how to plan it. The gate, the files and the plots follow this list.
const ESTIMATORS: [(&[&str], Planner); 14] = [
    (&["pixel_counts"], |_, bins| Ok(Box::new(PixelCounts::new(&bins.pixels, &bins.footprint)?))),
    (&["peak_counts"], |geometry, bins| {
        Ok(Box::new(PeakCounts::new(Extremum::Peak, geometry, &bins.footprint, &bins.peaks)?))
    }),
    (&["phase_differences", "von_mises_mu", "von_mises_kappa", "phase_kappa"], |_, _| {
        Ok(Box::new(PhaseDifferences))
    }),
    (&["power"], |geometry, bins| Ok(Box::new(Power::new(geometry, &bins.settings)))),
    (&["bispectrum_1", "reduced_bispectrum_1"], |geometry, bins| {
        Ok(Box::new(Bispectrum::new("1", geometry, &bins.triangles[0])?))
    }),
    (&["bispectrum_2", "reduced_bispectrum_2"], |geometry, bins| {
        Ok(Box::new(Bispectrum::new("2", geometry, &bins.triangles[1])?))
    }),
    (&["minima_counts"], |geometry, bins| {
        Ok(Box::new(PeakCounts::new(Extremum::Minimum, geometry, &bins.footprint, &bins.minima)?))
    }),
    (&["minkowski_0", "minkowski_1", "minkowski_2"], |geometry, bins| {
        Ok(Box::new(Minkowski::new(geometry, &bins.footprint, &bins.pixels)?))
    }),
    (&["scattering_1", "scattering_2"], |geometry, _| Ok(Box::new(Scattering::new(geometry)))),
    (&["bispectrum_all", "bicoherence"], |geometry, _| Ok(Box::new(AllTriangles::new(geometry)))),
    (&["anisotropy_xy", "anisotropy_diagonal"], |geometry, _| Ok(Box::new(Anisotropy::new(geometry)))),
    (&["peak_tail"], |geometry, bins| Ok(Box::new(PeakTail::new(geometry, &bins.footprint)))),
    (&["seam"], |_, bins| Ok(Box::new(Seam::new(&bins.footprint)))),
    (&["checkerboard"], |geometry, _| Ok(Box::new(Checkerboard::new(geometry)))),
];

/// How many of `ESTIMATORS` give the eight statistics of Bhambra et al. 2024.
const PAPER_ESTIMATORS: usize = 6;

/// The key of every statistic.
pub fn keys() -> impl Iterator<Item = &'static str> {
    ESTIMATORS.iter().flat_map(|(keys, _)| keys.iter().copied())
}
