//! Statistics that have been measured.

use super::{Binning, Plan, Series, Units};
use crate::error::ensure;
use crate::field::{Geometry, Quantity};
use crate::{Maps, Result};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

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

    /// Those of the maps with these indices, in that order.
    ///
    /// # Errors
    /// If there are none, or one is past the end.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        ensure!(
            !indices.is_empty() && indices.iter().all(|&index| index < self.count()),
            "{} has {} maps, and at least one of those must be chosen",
            self.name,
            self.count()
        );
        let lowest = |index: &usize| {
            self.negative_densities
                .binary_search_by_key(index, |found| found.0)
                .ok()
                .map(|at| self.negative_densities[at].1)
        };
        Ok(Self {
            name: self.name.clone(),
            binning: self.binning.clone(),
            series: self.series.clone(),
            negative_densities: indices
                .iter()
                .enumerate()
                .filter_map(|(at, index)| Some((at, lowest(index)?)))
                .collect(),
            groups: self
                .groups
                .as_ref()
                .map(|groups| indices.iter().map(|&index| groups[index].clone()).collect()),
            origins: indices.iter().map(|&index| self.origins[index]).collect(),
            values: self.values.select(Axis(0), indices),
            ..*self
        })
    }

    /// Changes each statistic's values, which have a row for each map: to plant an error of known size, say.
    pub fn adjust(&mut self, mut change: impl FnMut(&Series, ArrayViewMut2<f32>)) {
        let mut start = 0;
        for series in &self.series {
            change(series, self.values.slice_mut(s![.., start..start + series.x.len()]));
            start += series.x.len();
        }
    }

    /// Each statistic.
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        self.series.iter().scan(0, |start, series| {
            *start += series.x.len();
            Some(Column {
                series,
                values: self.values.slice(s![.., *start - series.x.len()..*start]),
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
        self.filled(Units::new(self.values.nrows(), None).scatter(self.values.mapv(f64::from)).mean)
    }

    /// The standard error of each mean, from the scatter between groups; `None` for an empty bin
    /// or a single map.
    pub fn error(&self) -> Vec<Option<f64>> {
        self.filled(
            Units::new(self.values.nrows(), self.groups)
                .scatter(self.values.mapv(f64::from))
                .standard_errors(),
        )
    }

    /// Where each of [`Series::bands`] is, and a row of their values for each map.
    pub fn banded(&self) -> (Vec<f64>, Array2<f64>) {
        let bands = self.series.bands();
        let x = bands
            .iter()
            .map(|band| band.iter().map(|&(bin, weight)| weight * self.series.x[bin]).sum())
            .collect();
        let value = |(map, band): (usize, usize)| {
            bands[band].iter().map(|&(bin, weight)| weight * f64::from(self.values[[map, bin]])).sum()
        };
        (x, Array2::from_shape_fn((self.values.nrows(), bands.len()), value))
    }

    fn filled(&self, values: ndarray::Array1<f64>) -> Vec<Option<f64>> {
        values
            .iter()
            .enumerate()
            .map(|(bin, &value)| (value.is_finite() && !self.series.empty.contains(&bin)).then_some(value))
            .collect()
    }
}
