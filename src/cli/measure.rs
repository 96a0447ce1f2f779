//! `psigan measure`.

use super::options::{MapOptions, SkyOptions, keep_inputs, labelled};
use crate::cosmology::check_redshift;
use crate::field::Spline;
use crate::stats::{Binning, Bins, Statistics};
use crate::validate::Rules;
use crate::{Maps, Result, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// .npy, .npz, HDF5 or FITS files of shape [count, n, m] or [n, m], folders of them, or a .txt list
    #[arg(required = true)]
    maps: Vec<PathBuf>,
    #[command(flatten)]
    options: MapOptions,
    #[command(flatten)]
    sky: SkyOptions,
    /// The TOML file that compare takes, for its statistics and bins
    #[arg(long, value_name = "FILE", conflicts_with = "bins")]
    config: Option<PathBuf>,
    /// Write the means, their errors and each map's values; compare takes this as a --reference
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the means and their errors as a table
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// A file with each map's simulation; maps of one simulation are not independent
    #[arg(long, value_name = "LABELS")]
    groups: Option<PathBuf>,
    /// How to choose the bins
    #[arg(long, default_value = "gate", ignore_case = true)]
    bins: Bins,
    /// The redshift, which sets the ranges of --bins paper
    #[arg(long, value_name = "Z")]
    redshift: Option<f64>,
    /// Divide this assignment window out of the Fourier modes
    #[arg(long, value_name = "SCHEME", ignore_case = true)]
    window: Option<Spline>,
    /// The two fixed sides of each of the two triangle shapes, in h/Mpc
    #[arg(long, num_args = 4, value_names = ["K1", "K2", "K1", "K2"])]
    triangles: Option<Vec<f64>>,
}

impl Args {
    /// Measures the maps, and writes any files that are asked for.
    pub fn statistics(self) -> Result<Statistics> {
        keep_inputs(
            self.maps.iter().chain([&self.groups, &self.config, &self.sky.mask].into_iter().flatten()),
            self.json.iter().chain(&self.csv),
        )?;
        self.redshift.into_iter().try_for_each(check_redshift)?;
        let rules = self.config.as_ref().map(Rules::read).transpose()?;
        let mut maps = labelled(
            self.sky.open(&self.maps, &self.sky.reading(&self.options)?)?,
            self.groups.as_deref(),
            Maps::grouped,
        )?;
        maps.about.redshift = self.redshift.or(maps.about.redshift);
        let mut binning =
            rules.map_or_else(|| Binning::new(self.bins, &maps), |rules| rules.binning(&maps))?;
        binning.window = self.window;
        for (triangles, &sides) in
            binning.triangles.iter_mut().zip(self.triangles.unwrap_or_default().as_chunks().0)
        {
            triangles.sides = sides;
        }
        let statistics = Statistics::measure(&maps, &binning)?;
        self.json.iter().try_for_each(|path| statistics.write_json(path))?;
        self.csv.iter().try_for_each(|path| statistics.write_csv(path))?;

        Ok(statistics)
    }

    pub fn run(self) -> Result<Verdict> {
        let statistics = self.statistics()?;
        say!(
            "{}: {} maps of {}, {}\n\n{:<22}{:<21}{:>5}{:>12}{:>12}{:>15}",
            statistics.name,
            statistics.count(),
            statistics.geometry,
            statistics.binning.footprint,
            "key",
            "statistic",
            "bins",
            "lowest",
            "highest",
            "median error"
        );
        for column in statistics.columns() {
            let [means, errors] = [column.mean(), column.error()].map(|values| {
                let mut values: Vec<f64> = values.into_iter().flatten().collect();
                values.sort_by(f64::total_cmp);
                values
            });
            let [lowest, highest, error] = [means.first(), means.last(), errors.get(errors.len() / 2)]
                .map(|value| value.map_or("-".into(), |value| format!("{value:.3e}")));
            say!(
                "{:<22}{:<21}{:>5}{lowest:>12}{highest:>12}{error:>15}",
                column.series.key,
                column.series.title,
                means.len()
            );
        }
        Ok(Verdict::Pass)
    }
}
