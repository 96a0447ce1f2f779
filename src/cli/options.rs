//! Options and output that several commands share.

use crate::dataset::Share;
use crate::error::ensure;
use crate::field::{Footprint, Mask};
use crate::lognormal::Matched;
use crate::maps::{Field, Reading, ShapeNoise, read_labels};
#[cfg(feature = "nn")]
use crate::nn::Labels;
use crate::{Cosmology, Maps, Result, Seed, Verdict};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct MapOptions {
    /// The longer side of a map, in Mpc/h; not needed for psigan's own .h5 files
    #[arg(long, value_name = "L")]
    pub box_size: Option<f64>,
    /// What the values are, if the file does not say [default: overdensity]
    #[arg(long, ignore_case = true)]
    pub field: Option<Field>,
    /// The cosmic mean density in the file's units, for --field density [default: 1]
    #[arg(long, value_name = "RHO")]
    mean_density: Option<f64>,
    /// The array's name, in an HDF5, .npz or FITS file that has several
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
}

impl MapOptions {
    pub fn reading(&self) -> Reading {
        Reading {
            box_size: self.box_size,
            field: self.field,
            mean_density: self.mean_density,
            dataset: self.dataset.clone(),
            ..Reading::default()
        }
    }

    /// Opens a stack, with the labels in the file `groups` if there is one.
    pub fn open(&self, path: &Path, groups: Option<&Path>) -> Result<Maps> {
        labelled(Maps::read_with(path, &self.reading())?, groups, Maps::grouped)
    }
}

/// How the maps that a network is trained on or given are read.
#[cfg(feature = "nn")]
#[derive(clap::Args)]
pub struct LabelledOptions {
    #[command(flatten)]
    pub maps: MapOptions,
    /// The maps are patches of sky, for a flow: --box-size is in arcminutes, and the field is a convergence
    #[arg(long)]
    pub arcmin: bool,
}

#[cfg(feature = "nn")]
impl LabelledOptions {
    pub fn open(&self, path: &Path) -> Result<Maps> {
        Maps::read_with(path, &Reading { arcmin: self.arcmin, ..self.maps.reading() })
    }
}

#[derive(clap::Args)]
pub struct SkyOptions {
    /// The maps are patches of sky: --box-size is in arcminutes, the field is a convergence, and P(k) is C(ℓ)
    #[arg(long)]
    arcmin: bool,
    /// The maps' edges do not join; --arcmin and --mask imply this
    #[arg(long)]
    non_periodic: bool,
    /// An array that is 1 where the maps count; they may then hold only those pixels, as [count, kept]
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
}

impl SkyOptions {
    pub fn reading(&self, options: &MapOptions) -> Result<Reading> {
        let unmasked = if self.non_periodic { Footprint::Bounded } else { Footprint::Periodic };
        let footprint = self.mask.as_ref().map(Mask::read).transpose()?.map_or(unmasked, Footprint::Masked);
        Ok(Reading { arcmin: self.arcmin, footprint, ..options.reading() })
    }

    /// Opens files as one stack. A mask that lies among them is not taken for a map.
    pub fn open(&self, paths: &[PathBuf], reading: &Reading) -> Result<Maps> {
        let (mut files, mask) =
            (crate::maps::files(paths)?, self.mask.as_ref().and_then(|mask| mask.canonicalize().ok()));
        files.retain(|file| mask.is_none() || file.canonicalize().ok() != mask);
        Maps::read_all(&files, reading)
            .map(|maps| if let [path] = paths { maps.named(path.display().to_string()) } else { maps })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Convergence maps")]
pub struct ObservedOptions {
    /// Add shape noise, for this rms of one component of the galaxies' ellipticity
    #[arg(long, value_name = "SIGMA")]
    shape_noise: Option<f64>,
    /// The galaxies in a square arcminute
    #[arg(long, value_name = "N", default_value_t = 27.0, requires = "shape_noise")]
    galaxies: f64,
    /// An array that is 1 where the maps are kept; elsewhere they are 0
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
}

impl ObservedOptions {
    /// What the options do to a stack, given its seed.
    pub fn observer(&self) -> Result<impl Fn(Maps, Seed) -> Result<Maps> + Send + Sync + use<>> {
        let noise = self.shape_noise.map(|ellipticity| ShapeNoise { ellipticity, galaxies: self.galaxies });
        let mask = self.mask.as_ref().map(Mask::read).transpose()?;
        Ok(move |mut maps: Maps, seed: Seed| {
            if let Some(noise) = noise {
                maps = maps.with_shape_noise(noise, seed)?;
                maps.about.seed.get_or_insert(seed);
            }
            mask.iter().try_fold(maps, |maps, mask| maps.with_mask(mask.clone()))
        })
    }

    pub fn apply(&self, maps: Maps, seed: Seed) -> Result<Maps> {
        self.observer()?(maps, seed)
    }
}

/// Gives a stack, or its statistics, the labels in the file `groups` if there is one.
pub fn labelled<T>(
    stack: T,
    groups: Option<&Path>,
    label: impl Fn(T, Vec<String>) -> Result<T>,
) -> Result<T> {
    let Some(path) = groups else { return Ok(stack) };
    label(stack, read_labels(path)?).map_err(|error| error.at(path.display()))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cosmology (by default the file's, or else Quijote's fiducial one)")]
pub struct CosmologyOptions {
    /// Ωm [fiducial: 0.3175]
    #[arg(long, allow_negative_numbers = true)]
    omega_m: Option<f64>,
    /// Ωb [fiducial: 0.049]
    #[arg(long, allow_negative_numbers = true)]
    omega_b: Option<f64>,
    /// h [fiducial: 0.6711]
    #[arg(long, allow_negative_numbers = true)]
    hubble: Option<f64>,
    /// ns [fiducial: 0.9624]
    #[arg(long, allow_negative_numbers = true)]
    n_s: Option<f64>,
    /// σ8 [fiducial: 0.834]
    #[arg(long, allow_negative_numbers = true)]
    sigma_8: Option<f64>,
}

impl CosmologyOptions {
    pub fn given(&self) -> [Option<f64>; 5] {
        [self.omega_m, self.omega_b, self.hubble, self.n_s, self.sigma_8]
    }

    /// The options, with those not given taken from `base`.
    pub fn over(&self, base: Cosmology) -> Result<Cosmology> {
        let given = self.given();
        let cosmology = Cosmology::from_array(std::array::from_fn(|index| {
            given[index].unwrap_or(base.to_array()[index])
        }));
        cosmology.check().map(|()| cosmology)
    }

    /// Whether any is given.
    #[cfg(feature = "nn")]
    pub fn any(&self) -> bool {
        self.given().iter().any(Option::is_some)
    }

    /// Each map's labels, from a table if there is one.
    #[cfg(feature = "nn")]
    pub fn each(&self, maps: &Maps, redshift: Option<f64>, table: Option<&Path>) -> Result<Vec<Labels>> {
        let Some(table) = table else { return Ok(vec![self.labels(maps, redshift)?; maps.count()]) };
        ensure!(!self.any(), "--labels gives each map's cosmology"; "leave out the cosmology's options");
        let (labels, about) = (Labels::read_table(table)?, &maps.about);
        let agrees = |row: &Labels| {
            let own = Labels {
                cosmology: about.cosmology.unwrap_or(row.cosmology),
                redshift: about.redshift.unwrap_or(row.redshift),
            };
            own.to_array().iter().zip(row.to_array()).all(|(own, given)| (own - given).abs() < 1e-3)
        };
        ensure!(labels.iter().all(agrees), "{}: these labels contradict those in {}", table.display(), maps.name(); "give the table that goes with these maps");
        Ok(labels)
    }

    /// A stack's labels, from these options and `redshift` or from its file. The two must agree.
    #[cfg(feature = "nn")]
    pub fn labels(&self, maps: &Maps, redshift: Option<f64>) -> Result<Labels> {
        let (name, about) = (maps.name(), &maps.about);
        ensure!(!about.mixed, "{name}: the maps are of several cosmologies or redshifts, and the file does not give each one's"; "give the --labels that were written with them, or train on the dataset's folder");
        let cosmology = self.over(about.cosmology.unwrap_or_default())?;
        let Some(redshift) = redshift.or(about.redshift) else {
            crate::error::bail!("{name}: the file does not say what its redshift is"; "pass --redshift");
        };
        ensure!(about.redshift.is_none_or(|own| (own - redshift).abs() < 1e-3), "{name}: the maps are at z = {}, but --redshift is {redshift}", about.redshift.unwrap_or(0.0); "leave out --redshift, or correct it");
        ensure!(about.cosmology.is_none_or(|own| own == cosmology), "{name}: the maps are of {}, but the options give another", about.cosmology.unwrap_or_default(); "leave out the cosmology, or correct it");
        Ok(Labels { cosmology, redshift })
    }
}

#[derive(clap::Args)]
pub struct SeedOption {
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
}

impl SeedOption {
    pub fn or_fresh(&self) -> Seed {
        self.seed.map_or_else(Seed::fresh, Seed)
    }
}

#[derive(clap::Args)]
pub struct OutputOptions {
    /// Where to write the maps: .npy for a bare array, .h5 to keep what is known about them
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}

impl OutputOptions {
    pub fn write(&self, maps: &Maps) -> Result<()> {
        maps.write(&self.output).map(|()| announce(maps, &self.output))
    }

    /// Writes the maps, and fails if any missed its spectrum.
    pub fn write_matched(&self, matched: &Matched) -> Result<Verdict> {
        self.write(&matched.maps)?;
        if let Some(worst) = matched.reached().values().map(|reached| reached.residual).reduce(f64::max) {
            say!("the largest error in any {}'s power is {:.3}%", matched.matched_in(), 100.0 * worst);
        }
        Ok(matched
            .check()
            .inspect_err(|error| eprintln!("failed: {error}"))
            .map_or(Verdict::Fail, |()| Verdict::Pass))
    }
}

/// Says what was written.
pub fn announce(maps: &Maps, path: &Path) {
    let seed = maps.about.seed.map_or(String::new(), |seed| format!(", with seed {}", seed.0));
    say!("wrote {} maps of {} to {}{seed}", maps.count(), maps.geometry(), path.display());
}

pub fn share(text: &str) -> std::result::Result<Share, &'static str> {
    text.split_once('/')
        .and_then(|(index, of)| Some(Share { index: index.parse().ok()?, of: of.parse().ok()? }))
        .ok_or("a shard is I/N, as in 0/4")
}

/// Refuses to write over an input, or over a file of maps that one stands for.
pub fn keep_inputs<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let within =
        |path: &PathBuf| [vec![path.clone()], crate::maps::files(&[path]).unwrap_or_default()].concat();
    let inputs: Vec<PathBuf> =
        inputs.into_iter().flat_map(within).filter_map(|path| path.canonicalize().ok()).collect();
    for output in outputs {
        ensure!(!output.canonicalize().is_ok_and(|path| inputs.contains(&path)), "{}: this is an input too, and writing it would lose that", output.display(); "choose another name for the output");
    }
    Ok(())
}
