//! Measuring every statistic of every map.

use super::{Binning, ESTIMATORS, Estimator, Series, Statistics};
use crate::error::ensure;
use crate::field::math::sum_of;
use crate::field::{Fft, Geometry, Map, Spectrum, tapered};
use crate::{Maps, Result};
use ndarray::Array2;
use rayon::prelude::*;

/// All the estimators for one geometry and binning. Plan once, and measure many maps.
pub struct Plan {
    geometry: Geometry,
    binning: Binning,
    fft: Fft,
    taper: Option<Vec<f32>>,
    estimators: Vec<Box<dyn Estimator>>,
    series: Vec<Series>,
    /// What undoes the taper's effect on the size of each value.
    gains: Vec<f64>,
}

impl Plan {
    /// # Errors
    /// If the bins do not suit the geometry.
    pub fn new(geometry: Geometry, binning: &Binning) -> Result<Self> {
        binning.footprint.check(geometry.shape())?;
        binning.settings.check()?;
        let estimators = ESTIMATORS
            .par_iter()
            .filter(|(keys, _)| binning.statistics.iter().any(|key| keys.contains(&key.as_str())))
            .map(|(_, plan)| plan(geometry, binning))
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let series: Vec<Series> = estimators.iter().flat_map(|estimator| estimator.series()).collect();
        let taper = binning.footprint.taper(geometry.shape());
        let moments = [1, 2, 3].map(|power| match &taper {
            Some(taper) if power != 2 => sum_of(taper, |weight| weight.powi(power)) / taper.len() as f64,
            _ => 1.0,
        });
        let gains = series
            .iter()
            .flat_map(|series| vec![moments[series.taper_power as usize - 1].recip(); series.x.len()])
            .collect();
        Ok(Self {
            geometry,
            binning: binning.clone(),
            fft: Fft::new(geometry.shape()),
            taper,
            estimators,
            series,
            gains,
        })
    }

    /// What is measured.
    pub fn series(&self) -> &[Series] {
        &self.series
    }

    fn spectrum(&self, values: &[f32]) -> Spectrum {
        let mut spectrum = self.fft.forward(&tapered(values, self.taper.as_deref()));
        if let Some(spline) = self.binning.window {
            let [rows, cols] = self.geometry.shape().map(|side| -> Vec<f32> {
                (0..=side / 2)
                    .map(|index| spline.window(std::f64::consts::TAU * index as f64 / side as f64) as f32)
                    .collect()
            });
            spectrum.update(|row, col, mode| mode / (rows[row.unsigned_abs()] * cols[col.unsigned_abs()]));
        }
        spectrum
    }

    /// Each series' bins in turn, for a map of the planned geometry.
    pub(crate) fn measure_map(&self, map: &Map) -> Vec<f32> {
        let spectrum = self.spectrum(map.values());
        let values = self.estimators.iter().flat_map(|estimator| estimator.measure(map, &spectrum));
        values.zip(&self.gains).map(|(value, gain)| (value * gain) as f32).collect()
    }

    /// Statistics of overdensities from a row of each series' bins for each independent unit.
    /// Two that are made so are paired row by row.
    #[cfg(feature = "nn")]
    pub(crate) fn statistics(&self, name: &str, values: Array2<f32>) -> Result<Statistics> {
        ensure!(values.ncols() == self.gains.len(), "{name}: the stored statistics do not fill their bins");
        Ok(Statistics {
            name: name.into(),
            geometry: self.geometry,
            quantity: crate::field::Quantity::Overdensity,
            binning: self.binning.clone(),
            origins: (0..values.nrows() as u64).collect(),
            groups: None,
            negative_densities: Vec::new(),
            series: self.series.clone(),
            values,
        })
    }

    /// Measures each map of a stack, holding only a few at a time.
    ///
    /// # Errors
    /// If the geometry or the footprint is not the planned one, or a map cannot be read.
    pub fn measure(&self, maps: &Maps) -> Result<Statistics> {
        ensure!(
            maps.geometry().matches(&self.geometry),
            "{}: map 0 is {}, but the reference's maps are {}", maps.name(), maps.geometry(), self.geometry;
            "give both the same shape and --box-size"
        );
        ensure!(
            maps.footprint == self.binning.footprint,
            "{}: the maps are {}, but the reference's are {} and differ from them", maps.name(), maps.footprint, self.binning.footprint;
            "give both the same --mask or --non-periodic"
        );
        let width = self.gains.len();
        let (mut values, mut origins, mut negative_densities) =
            (Vec::with_capacity(maps.count() * width), Vec::new(), Vec::new());
        maps.stream("measuring", |map| Ok((self.measure_map(&map), map.origin(), map.negative_density())), |(row, origin, lowest)| {
            ensure!(row.iter().all(|value| value.is_finite()), "{}: map {} has values so large that its statistics overflow", maps.name(), origins.len(); "check --field and --box-size");
            negative_densities.extend(lowest.map(|lowest| (origins.len(), lowest)));
            origins.push(origin);
            values.extend(row);
            Ok(())
        })?;
        Ok(Statistics {
            name: maps.name().into(),
            geometry: self.geometry,
            quantity: maps.quantity(),
            binning: self.binning.clone(),
            groups: maps.groups().map(<[String]>::to_vec),
            origins,
            negative_densities,
            series: self.series.clone(),
            values: Array2::from_shape_vec((maps.count(), width), values)
                .expect("each estimator fills its series"),
        })
    }
}
