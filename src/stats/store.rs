//! Statistics as JSON, which serves as a reference, and as CSV.

use super::{Binning, Plan, Statistics};
use crate::error::{At, bail, ensure};
use crate::field::{Geometry, Quantity};
use crate::io::atomic;
use crate::{Error, Result};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    format_version: u64,
    psigan_version: String,
    name: String,
    geometry: Geometry,
    field: Quantity,
    bins: Binning,
    groups: Option<Vec<String>>,
    /// In hexadecimal, since many readers keep only 53 bits of a number.
    origins: Vec<String>,
    negative_densities: Vec<(usize, f32)>,
    #[serde(flatten)]
    statistics: BTreeMap<String, Stored>,
}

/// Empty bins are null.
#[derive(Serialize, Deserialize)]
struct Stored {
    title: String,
    #[serde(flatten, skip_deserializing)]
    axis: BTreeMap<&'static str, Vec<f64>>,
    mean: Vec<Option<f64>>,
    error: Vec<Option<f64>>,
    maps: Vec<Vec<Option<f32>>>,
}

impl Statistics {
    /// Writes the bins, each statistic's mean and error, and each map's values.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        let statistics = self.columns().map(|column| {
            let (series, mean) = (column.series, column.mean());
            let maps = column
                .values
                .rows()
                .into_iter()
                .map(|row| row.iter().zip(&mean).map(|(&value, mean)| mean.and(Some(value))).collect())
                .collect();
            (
                series.key.clone(),
                Stored {
                    title: series.title.clone(),
                    axis: series
                        .coordinates
                        .iter()
                        .cloned()
                        .chain([(series.axis.0, series.x.clone())])
                        .collect(),
                    mean,
                    error: column.error(),
                    maps,
                },
            )
        });
        let file = File {
            format_version: FORMAT_VERSION,
            psigan_version: env!("CARGO_PKG_VERSION").into(),
            name: self.name.clone(),
            geometry: self.geometry,
            field: self.quantity,
            bins: self.binning.clone(),
            groups: self.groups.clone(),
            origins: self.origins.iter().map(|origin| format!("{origin:016x}")).collect(),
            negative_densities: self.negative_densities.clone(),
            statistics: statistics.collect(),
        };
        atomic::write_with(path.as_ref(), |out| Ok(serde_json::to_writer(out, &file)?))
    }

    /// Writes the columns `statistic,bin,x,mean,error`. Empty bins have empty cells.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        let rows = self.columns().flat_map(|column| {
            let bins = column.mean().into_iter().zip(column.error()).enumerate();
            bins.map(move |(bin, (mean, error))| (&column.series.key, bin, column.series.x[bin], mean, error))
        });
        atomic::write_csv(path.as_ref(), &["statistic", "bin", "x", "mean", "error"], rows)
    }

    /// Reads what [`Self::write_json`] wrote.
    ///
    /// # Errors
    /// If the file is damaged, is something else, or is from a later psigan.
    pub fn read_json(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let read = || {
            Self::from_file(
                crate::io::json::parse(
                    &std::fs::read_to_string(&path)?,
                    FORMAT_VERSION,
                    "write it again with psigan measure --json",
                )?,
                &name,
            )
        };
        read().at(&name)
    }

    fn from_file(file: File, name: &str) -> Result<Self> {
        let series = Plan::new(file.geometry, &file.bins)?.series().to_vec();
        let origins = file.origins.iter().map(|origin| {
            u64::from_str_radix(origin, 16)
                .map_err(|_| Error::new(format!("the origin {origin:?} is not hexadecimal")))
        });
        let origins = origins.collect::<Result<Vec<u64>>>()?;
        ensure!(!origins.is_empty(), "the file holds no maps");
        let mut rows = vec![Vec::new(); origins.len()];
        for series in &series {
            let Some(stored) =
                file.statistics.get(&series.key).filter(|stored| stored.maps.len() == rows.len())
            else {
                bail!("{} is not there for all {} maps", series.key, rows.len(); "write the file again with psigan measure --json");
            };
            for (index, (row, values)) in rows.iter_mut().zip(&stored.maps).enumerate() {
                let whole = values.len() == series.x.len()
                    && values
                        .iter()
                        .enumerate()
                        .all(|(bin, value)| value.is_some_and(f32::is_finite) || series.empty.contains(&bin));
                ensure!(whole, "{} of map {index} does not fill its {} bins", series.key, series.x.len());
                row.extend(values.iter().map(|value| value.unwrap_or(0.0)));
            }
        }
        let values = Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat())
            .expect("the rows are of one length");
        let statistics = Self {
            name: name.into(),
            geometry: file.geometry,
            quantity: file.field,
            binning: file.bins,
            negative_densities: file.negative_densities,
            groups: None,
            origins,
            series,
            values,
        };
        file.groups.into_iter().try_fold(statistics, Self::grouped)
    }
}
