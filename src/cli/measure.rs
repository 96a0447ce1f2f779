//! `psigan measure`.

use super::options::{MapOptions, keep_inputs};
use crate::cosmology::check_redshift;
use crate::field::Spline;
use crate::stats::{Binning, Bins, Statistics};
use crate::{Result, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A .npy or HDF5 file of shape [count, n, m] or [n, m]
    maps: PathBuf,
    #[command(flatten)]
    options: MapOptions,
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
    pub fn run(self) -> Result<Verdict> {
        keep_inputs([&self.maps].into_iter().chain(&self.groups), self.json.iter().chain(&self.csv))?;
        self.redshift.into_iter().try_for_each(check_redshift)?;
        let mut maps = self.options.open(&self.maps, self.groups.as_deref())?;
        maps.about.redshift = self.redshift.or(maps.about.redshift);
        let mut binning = Binning { window: self.window, ..Binning::new(self.bins, &maps)? };
        for (triangles, &sides) in
            binning.triangles.iter_mut().zip(self.triangles.unwrap_or_default().as_chunks().0)
        {
            triangles.sides = sides;
        }
        let statistics = Statistics::measure(&maps, &binning)?;
        self.json.iter().try_for_each(|path| statistics.write_json(path))?;
        self.csv.iter().try_for_each(|path| statistics.write_csv(path))?;

        say!(
            "{}: {} maps of {}\n\n{:<22}{:<19}{:>5}{:>12}{:>12}{:>15}",
            maps.name(),
            maps.count(),
            maps.geometry(),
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
                "{:<22}{:<19}{:>5}{lowest:>12}{highest:>12}{error:>15}",
                column.series.key,
                column.series.title,
                means.len()
            );
        }
        Ok(Verdict::Pass)
    }
}
