//! Measuring every statistic of every map.

use super::{Binning, Estimator, Series, estimators};
use crate::error::ensure;
use crate::field::{Fft, Geometry, Map, Quantity};
use crate::{Maps, Result};
use ndarray::{Array2, ArrayView2};

/// All the estimators for one geometry and binning. Plan once, and measure many maps.
pub struct Plan {
    geometry: Geometry,
    binning: Binning,
    fft: Fft,
    estimators: Vec<Box<dyn Estimator>>,
}

impl Plan {
    /// # Errors
    /// If the bins do not suit the geometry.
    pub fn new(geometry: Geometry, binning: &Binning) -> Result<Self> {
        Ok(Self {
            geometry,
            binning: binning.clone(),
            fft: Fft::new(geometry.shape()),
            estimators: estimators(geometry, binning)?,
        })
    }

    /// What is measured.
    pub fn series(&self) -> Vec<Series> {
        self.estimators.iter().flat_map(|estimator| estimator.series()).collect()
    }

    fn measure_map(&self, map: &Map) -> Vec<f32> {
        let mut spectrum = self.fft.forward(map.values());
        if let Some(spline) = self.binning.window {
            let [rows, cols] = self.geometry.shape().map(|side| -> Vec<f32> {
                (0..=side / 2)
                    .map(|index| spline.window(std::f64::consts::TAU * index as f64 / side as f64) as f32)
                    .collect()
            });
            spectrum.update(|row, col, mode| mode / (rows[row.unsigned_abs()] * cols[col.unsigned_abs()]));
        }
        self.estimators
            .iter()
            .flat_map(|estimator| estimator.measure(map, &spectrum))
            .map(|value| value as f32)
            .collect()
    }

    /// Measures each map of a stack, holding only a few at a time.
    ///
    /// # Errors
    /// If the geometry is not the planned one, or a map cannot be read.
    pub fn measure(&self, maps: &Maps) -> Result<Statistics> {
        ensure!(
            maps.geometry().matches(&self.geometry),
            "{}: map 0 is {}, but the reference's maps are {}", maps.name(), maps.geometry(), self.geometry;
            "give both the same shape and --box-size"
        );
        let series = self.series();
        let width = series.iter().map(|series| series.x.len()).sum();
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
            series,
            values: Array2::from_shape_vec((maps.count(), width), values)
                .expect("each estimator fills its series"),
        })
    }
}

/// Every statistic of every map of a stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// The stack's name.
    pub name: String,
    /// The maps' shape and size.
    pub geometry: Geometry,
    /// What their values are.
    pub quantity: Quantity,
    /// The bins.
    pub binning: Binning,
    /// The index and lowest value of each map with δ < −1.
    pub negative_densities: Vec<(usize, f32)>,
    pub(super) groups: Option<Vec<String>>,
    pub(super) origins: Vec<u64>,
    pub(super) series: Vec<Series>,
    /// A row for each map, holding each series' bins in turn.
    pub(super) values: Array2<f32>,
}

impl Statistics {
    /// Measures a stack in the given bins.
    ///
    /// # Errors
    /// As [`Plan::new`] and [`Plan::measure`].
    pub fn measure(maps: &Maps, binning: &Binning) -> Result<Self> {
        Plan::new(maps.geometry(), binning)?.measure(maps)
    }

    /// The number of maps.
    pub fn count(&self) -> usize {
        self.origins.len()
    }

    /// Each map's [`Map::origin`].
    pub fn origins(&self) -> &[u64] {
        &self.origins
    }

    /// Each map's group, if known.
    pub fn groups(&self) -> Option<&[String]> {
        self.groups.as_deref()
    }

    /// Sets the groups.
    ///
    /// # Errors
    /// Unless there is one label for each map.
    pub fn grouped(self, labels: Vec<String>) -> Result<Self> {
        crate::maps::check_labels(&labels, &self.name, self.count())?;
        Ok(Self { groups: Some(labels), ..self })
    }

    /// Each statistic.
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        self.series.iter().scan(0, |start, series| {
            *start += series.x.len();
            Some(Column {
                series,
                values: self.values.slice(ndarray::s![.., *start - series.x.len()..*start]),
                groups: self.groups(),
            })
        })
    }

    /// The statistic with this [`Series::key`].
    pub fn column(&self, key: &str) -> Option<Column<'_>> {
        self.columns().find(|column| column.series.key == key)
    }
}

/// One statistic of every map.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// Its bins.
    pub series: &'a Series,
    /// A row for each map. Empty bins hold zero.
    pub values: ArrayView2<'a, f32>,
    groups: Option<&'a [String]>,
}

impl Column<'_> {
    /// Each bin's mean over maps; `None` for an empty bin.
    pub fn mean(&self) -> Vec<Option<f64>> {
        self.filled(super::Units::new(self.values.nrows(), None).scatter(self.values.mapv(f64::from)).mean)
    }

    /// The standard error of each mean, from the scatter between groups; `None` for an empty bin
    /// or a single map.
    pub fn error(&self) -> Vec<Option<f64>> {
        self.filled(
            super::Units::new(self.values.nrows(), self.groups)
                .scatter(self.values.mapv(f64::from))
                .standard_errors(),
        )
    }

    fn filled(&self, values: ndarray::Array1<f64>) -> Vec<Option<f64>> {
        values
            .iter()
            .enumerate()
            .map(|(bin, &value)| (value.is_finite() && !self.series.empty.contains(&bin)).then_some(value))
            .collect()
    }
}
