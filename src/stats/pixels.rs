//! Pixel counts: the number of a map's pixels in each bin of value (Bhambra et al. 2024, §3.4.1).

use super::histogram::Counter;
use super::{Estimator, Histogram, Panel, Scoring, Series};
use crate::Result;
use crate::field::{Footprint, Map, Spectrum};

/// Counts pixels.
pub struct PixelCounts(Counter, Series, Footprint);

impl PixelCounts {
    /// # Errors
    /// If the edges do not rise.
    pub fn new(bins: &Histogram, footprint: &Footprint) -> Result<Self> {
        let axis = ("value", if bins.logarithmic { "ln(1+δ)" } else { "pixel value" });
        let series = Series::new(
            "pixel_counts",
            "Pixel counts",
            axis,
            bins.centres.clone(),
            Panel::Linear,
            Scoring::Relative,
        );
        Ok(Self(Counter::new(bins)?, Series { unit: "pixels a map", ..series }, footprint.clone()))
    }
}

impl Estimator for PixelCounts {
    fn series(&self) -> Vec<Series> {
        vec![self.1.clone()]
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        self.0.count(&self.2.select(map.values()))
    }
}
