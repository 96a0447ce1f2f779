//! `psigan generate`.

use super::emulate::ModelChoice;
use super::options::{CosmologyOptions, ObservedOptions, OutputOptions, SeedOption, keep_inputs};
use crate::dataset::Share;
use crate::emulator::{Batch, Row};
use crate::error::{At, ensure};
use crate::field::{Map, Quantity};
use crate::maps::{Field, Reading};
use crate::nn::Labels;
use crate::{Cosmology, Emulator, Maps, Result, Seed, Verdict};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Job {
    /// The redshift; for a convergence model, the sources'
    #[arg(long, value_name = "Z", allow_negative_numbers = true, required_unless_present = "cosmologies")]
    redshift: Option<f64>,
    /// The number of maps, or of each row's [default: 1]
    #[arg(long, value_name = "C")]
    count: Option<usize>,
    /// The maps' side, from 64 to 4096
    #[arg(long, value_name = "N", default_value_t = 512)]
    pixels: usize,
    /// Make a map from each of these fields of unit white noise, and not from the seed's
    #[arg(long, value_name = "MAPS", conflicts_with_all = ["count", "pixels", "cosmologies"])]
    pub noise: Option<PathBuf>,
    #[command(flatten)]
    seed: SeedOption,
    #[command(flatten)]
    pub model: ModelChoice,
    /// A table with a row for each cosmology, and any of the columns omega_m, omega_b, hubble, n_s, sigma_8, redshift and count
    #[arg(long, value_name = "TABLE", help_heading = "Many cosmologies")]
    cosmologies: Option<PathBuf>,
    /// Give every row the same noise; without this, rows are independent
    #[arg(long, requires = "cosmologies", help_heading = "Many cosmologies")]
    same_phases: bool,
    #[command(flatten, next_help_heading = "Cosmology")]
    cosmology: CosmologyOptions,
    #[command(flatten)]
    observed: ObservedOptions,
}

#[derive(clap::Args)]
#[command(
    after_help = "Pixels are 1000/512 Mpc/h wide, and slabs are 62.5 Mpc/h deep. With --model convergence, pixels are 6 arcminutes wide.\nOne seed gives nearby maps for nearby cosmologies and redshifts.\nWith --cosmologies, each map's labels go to OUT.labels.csv, and an interrupted run goes on when the command is repeated."
)]
pub struct Args {
    #[command(flatten)]
    output: OutputOptions,
    /// Make part I of N of the maps, counted from 0; for -o maps.npy it is maps.I-of-N.npy
    #[arg(long, value_name = "I/N", value_parser = super::options::share, requires_all = ["cosmologies", "seed"], help_heading = "Many cosmologies")]
    shard: Option<Share>,
    #[command(flatten)]
    job: Job,
}

/// Any values on a grid.
pub fn read_fields(path: &Path) -> Result<Maps> {
    let reading = Reading { box_size: Some(1.0), field: Some(Field::Convergence), ..Reading::default() };
    Maps::read_with(path, &reading)
}

impl Job {
    pub fn labels(&self) -> Result<Labels> {
        Ok(Labels {
            cosmology: self.cosmology.over(Cosmology::FIDUCIAL)?,
            redshift: self.redshift.unwrap_or(0.0),
        })
    }

    fn batch(&self, table: &Path, seed: Seed) -> Result<Batch> {
        let [a, b, c, d, e] = self.cosmology.given();
        let rows =
            Row::read_table(table, [self.redshift, a, b, c, d, e, self.count.map(|count| count as f64)])?;
        self.model.emulator()?.generate_each(
            &rows,
            self.pixels,
            seed,
            self.same_phases,
            self.observed.observer()?,
        )
    }

    fn of_noise(&self, emulator: &Emulator, path: &Path, seed: Seed) -> Result<Maps> {
        let fields = read_fields(path)?;
        let geometry = emulator.geometry(fields.geometry().shape())?;
        let noise = Maps::from_fn(
            path.display().to_string(),
            geometry,
            Quantity::Overdensity,
            fields.count(),
            move |index| Map::new(geometry, Quantity::Overdensity, fields.get(index)?.values().into()),
        )?;
        emulator.generate_from(&noise, &self.labels()?, seed)
    }

    pub fn maps(&self) -> Result<Maps> {
        let seed = self.seed.or_fresh();
        if let Some(table) = &self.cosmologies {
            return Ok(self.batch(table, seed)?.maps);
        }
        let (emulator, Labels { cosmology, redshift }) = (self.model.emulator()?, self.labels()?);
        let maps = match &self.noise {
            Some(path) => self.of_noise(&emulator, path, seed)?,
            None => {
                emulator.generate_sized(&cosmology, redshift, self.pixels, self.count.unwrap_or(1), seed)?
            }
        };
        self.observed.apply(maps, seed)
    }
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let Self { output, shard, job } = &self;
        let mut path = output.output.clone();
        if let Some((Share { index, of }, ending)) = shard.zip(output.output.extension()) {
            path = path.with_extension(format!("{index}-of-{of}")).with_added_extension(ending);
        }
        let inputs = [&job.observed.mask, &job.noise, &job.cosmologies].into_iter().flatten();
        keep_inputs(inputs, [&path, &Batch::table_of(&path)])?;
        let Some(table) = &job.cosmologies else {
            output.write(&job.maps()?)?;
            // That table was of the maps that have just been replaced.
            if Batch::has_table(&path) {
                std::fs::remove_file(Batch::table_of(&path)).at(path.display())?;
            }
            return Ok(Verdict::Pass);
        };
        let seed = job.seed.seed.map(Seed).or_else(|| Batch::seed_of(&path));
        ensure!(seed.is_some() || !(path.exists() && Batch::has_table(&path)), "{}: these maps are finished", path.display(); "give --seed to replace them, or choose another name");
        let seed = seed.unwrap_or_else(Seed::fresh);
        let batch = shard.iter().try_fold(job.batch(table, seed)?, |batch, &share| batch.share(share))?;
        batch.write(&path)?;
        say!(
            "{} holds {} maps of {}, with seed {}",
            path.display(),
            batch.maps.count(),
            batch.maps.geometry(),
            seed.0
        );
        say!("their labels are in {}", Batch::table_of(&path).display());
        Ok(Verdict::Pass)
    }
}
