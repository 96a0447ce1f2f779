//! Summary statistics of maps. Each is one file, and one line in [`estimators`].

mod binning;
mod bispectrum;
mod histogram;
mod measured;
mod peaks;
mod phases;
mod pixels;
mod power;
mod store;
mod units;
mod volume;
mod von_mises;

pub use binning::{Binning, Bins};
pub use bispectrum::{Bispectrum, Triangles};
pub use histogram::Histogram;
pub use measured::{Column, Plan, Statistics};
pub use peaks::{PeakCounts, highest_neighbours};
pub use phases::PhaseDifferences;
pub use pixels::PixelCounts;
pub use power::Power;
pub use units::{Scatter, Units};
pub use volume::volume_power;
pub use von_mises::VonMises;

use crate::Result;
use crate::field::{Geometry, Map, Spectrum};

/// Everything that `measure` measures. The gate, the files and the plots follow this list.
fn estimators(geometry: Geometry, binning: &Binning) -> Result<Vec<Box<dyn Estimator>>> {
    Ok(vec![
        Box::new(PixelCounts::new(&binning.pixels)?),
        Box::new(PeakCounts::new(&binning.peaks)?),
        Box::new(PhaseDifferences),
        Box::new(Power::new(geometry)),
        Box::new(Bispectrum::new("1", geometry, &binning.triangles[0])?),
        Box::new(Bispectrum::new("2", geometry, &binning.triangles[1])?),
    ])
}

/// Measures one or more statistics that share their work. It is planned once for a geometry.
pub trait Estimator: Send + Sync {
    /// What it measures.
    fn series(&self) -> Vec<Series>;

    /// Every bin of every series in turn, given a map and all its Fourier modes.
    fn measure(&self, map: &Map, spectrum: &Spectrum) -> Vec<f64>;
}

/// What a statistic's bins are, and how they are shown and judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Its name in JSON and CSV.
    pub key: String,
    /// Its name for people.
    pub title: String,
    /// The unit of its values.
    pub unit: &'static str,
    /// The name of [`Self::x`] in JSON, and its label on a plot.
    pub axis: (&'static str, &'static str),
    /// Where each bin is.
    pub x: Vec<f64>,
    /// The bins with no modes or triangles, which are left out of files, plots and scores.
    pub empty: Vec<usize>,
    /// How it is drawn.
    pub panel: Panel,
    /// How it is judged.
    pub scoring: Scoring,
}

/// The axes of a statistic's panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    /// It has none.
    None,
    /// Both are linear.
    Linear,
    /// Both are logarithmic.
    Logarithmic,
}

/// What a difference is relative to.
#[derive(Clone, Debug, PartialEq)]
pub enum Scoring {
    /// The statistic is not judged.
    None,
    /// The reference's value in the same bin.
    Relative,
    /// The reference's rms over all bins, for a statistic that can cross zero.
    Amplitude,
    /// The reference's value in the same band. A band is a list of (bin, weight), with weights that sum to 1.
    Bands(Vec<Vec<(usize, f64)>>),
}

impl Series {
    fn new(
        key: impl Into<String>,
        title: impl Into<String>,
        axis: (&'static str, &'static str),
        x: Vec<f64>,
        panel: Panel,
        scoring: Scoring,
    ) -> Self {
        Self { key: key.into(), title: title.into(), unit: "", axis, x, empty: Vec::new(), panel, scoring }
    }
}
