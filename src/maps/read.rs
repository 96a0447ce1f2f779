//! Opening files of maps.

use super::stored::{Blocks, Stored};
use super::{Maps, files, plausible};
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::field::math::{exp, wide};
use crate::field::{Footprint, Geometry, Map, Mask, Quantity};
use clap::ValueEnum;
use std::path::Path;

/// What the numbers in a file are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Field {
    /// δ = ρ/ρ̄ − 1
    #[value(alias = "delta")]
    Overdensity,
    /// ln(1+δ)
    Log,
    /// ρ, in units of --mean-density
    Density,
    /// The lensing convergence κ, or any field with no lower bound
    Convergence,
}

/// What a bare array does not say about itself.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The longer side of a map, in Mpc/h.
    pub box_size: Option<f64>,
    /// What the numbers are; δ if neither this nor the file says. The file's word comes first.
    pub field: Option<Field>,
    /// The cosmic mean ρ̄ in the units of a [`Field::Density`]; 1 if not given.
    pub mean_density: Option<f64>,
    /// The box size is in arcminutes. The field is then by default a convergence.
    pub arcmin: bool,
    /// Where the maps end. Pixels outside a mask may hold anything, or be left out of the array.
    pub footprint: Footprint,
    /// The array's name, if the file has several.
    pub dataset: Option<String>,
    /// Lets δ < −1 through, for maps that are being judged.
    pub allow_negative_density: bool,
}

impl Maps {
    /// Opens a file that carries its own geometry, as psigan's HDF5 files do.
    ///
    /// # Errors
    /// As [`Self::read_all`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path, &Reading::default())
    }

    /// Opens one file, folder or list.
    ///
    /// # Errors
    /// As [`Self::read_all`].
    pub fn read_with(path: impl AsRef<Path>, reading: &Reading) -> Result<Self> {
        Self::read_all(&[path], reading)
    }

    /// Opens .npy, .npz, HDF5 or FITS files of shape `[count, n, m]` or `[n, m]` as one stack. A
    /// folder or a list stands for its [`files`](super::files). Maps are read when wanted.
    ///
    /// # Errors
    /// If a file is damaged, its scale is unknown, the files differ in geometry, or a sample of
    /// their maps is not what `reading` says.
    pub fn read_all(paths: &[impl AsRef<Path>], reading: &Reading) -> Result<Self> {
        let (files, own) = (files(paths)?, reading.clone());
        let (maps, field) = open(&files[0], reading)?;
        let mut maps = super::joined::join(maps, files, move |path| Ok(open(path, &own)?.0))?;
        let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        maps.name = format!("{}{more}", paths[0].as_ref().display());
        plausible::check_axes(&maps)?;
        plausible::check_stack(&maps, field)?;
        if reading.allow_negative_density {
            return Ok(maps);
        }
        let (source, name) = (maps.source.clone(), maps.name.clone());
        let checked = move |index| {
            source(index).and_then(|map| plausible::check_map(&map, index).at(&name).map(|()| map))
        };
        Ok(Self { source: std::sync::Arc::new(checked), ..maps })
    }
}

impl Mask {
    /// Reads an array that is 1 or true where the maps count, and 0 elsewhere.
    ///
    /// # Errors
    /// If the file cannot be read, or holds anything else.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let read = || {
            let array = Stored::open(path.as_ref(), None)?.array;
            let Ok((1, shape)) = stack_shape(array.shape()) else {
                bail!("the array has shape {:?}, but a mask is [n, m]", array.shape(); "give one mask for all the maps");
            };
            Geometry::new(shape[0], shape[1], 1.0)?;
            let values = array.read(0..array.shape()[0])?;
            if let Some(value) = values.iter().find(|&&value| value != 0.0 && value != 1.0) {
                bail!("the mask holds {value}, but only 0 and 1 are allowed"; "save mask > 0; psigan tapers the edges itself");
            }
            Self::new(shape, values.iter().map(|&value| value == 1.0).collect())
        };
        read().at(path.as_ref().display())
    }
}

/// The number of maps in an array, and their shape.
fn stack_shape(shape: &[usize]) -> Result<(usize, [usize; 2])> {
    match *shape {
        [rows, cols] | [rows, cols, 1] => Ok((1, [rows, cols])),
        [count, rows, cols] | [count, 1, rows, cols] | [count, rows, cols, 1] => Ok((count, [rows, cols])),
        _ => bail!("the array has shape {shape:?}, but maps are [count, n, m] or [n, m]"; "reshape it"),
    }
}

/// One file's maps, and what they were said to be.
fn open(path: &Path, reading: &Reading) -> Result<(Maps, Option<Field>)> {
    let name = path.display().to_string();
    let stored = Stored::open(path, reading.dataset.as_deref()).at(&name)?;
    let field = stored.field.or(reading.field).or(reading.arcmin.then_some(Field::Convergence));
    Ok((to_maps(stored, &name, field.unwrap_or(Field::Overdensity), reading).at(&name)?, field))
}

fn geometry_of(stored: &Stored, [rows, cols]: [usize; 2], reading: &Reading) -> Result<Geometry> {
    let Some(box_size) = stored.box_size.or(reading.box_size) else {
        bail!("the file does not say how large its maps are"; "pass --box-size, the longer side in Mpc/h");
    };
    let asked = reading.box_size.unwrap_or(box_size);
    ensure!((asked / box_size - 1.0).abs() < 1e-6 || asked == box_size, "the file's maps are {box_size} wide, but --box-size is {asked}"; "leave out --box-size, or correct it");
    ensure!(!reading.arcmin || stored.arcmin != Some(false), "the file's box is in Mpc/h"; "leave out --arcmin");
    reading.footprint.check([rows, cols])?;
    let geometry = Geometry::new(rows, cols, box_size).map_err(|error| match stored.array.shape() {
        [_, (1000..)] => error.help("if each row holds a map's unmasked pixels, pass --mask"),
        _ => error,
    })?;
    Ok(if stored.arcmin.unwrap_or(reading.arcmin) { geometry.in_arcminutes() } else { geometry })
}

/// A whole map, with zeros outside the mask, from the values of all pixels or of the kept ones.
fn masked(values: Vec<f32>, mask: &Mask) -> Result<Vec<f32>> {
    let kept = mask.kept();
    if values.len() < kept.len() {
        let mut values = values.into_iter();
        return Ok(kept.iter().map(|&kept| if kept { values.next().unwrap_or(0.0) } else { 0.0 }).collect());
    }
    let varies = |side: bool| {
        let mut finite = values
            .iter()
            .zip(kept)
            .filter(|(value, kept)| **kept == side && value.is_finite())
            .map(|(value, _)| value);
        finite.next().is_some_and(|first| finite.any(|value| value != first))
    };
    ensure!(varies(true) || !varies(false), "the map is blank where the mask is 1, and not where it is 0"; "invert the mask: it is 1 where the map counts");
    Ok(values.iter().zip(kept).map(|(&value, &kept)| if kept { value } else { 0.0 }).collect())
}

fn to_maps(stored: Stored, name: &str, field: Field, reading: &Reading) -> Result<Maps> {
    let mask = reading.footprint.mask().cloned();
    let (count, shape, length) = match (stored.array.shape(), &mask) {
        (&[length], Some(mask)) if length == mask.count() => (1, mask.shape(), length),
        (&[count, length], Some(mask)) if length == mask.count() => (count, mask.shape(), length),
        (shape, _) => stack_shape(shape)
            .map(|(count, [rows, cols])| (count, [rows, cols], rows.saturating_mul(cols)))?,
    };
    let geometry = geometry_of(&stored, shape, reading)?;
    let mean_density = reading.mean_density.unwrap_or(1.0) as f32;
    ensure!(
        mean_density.is_normal() && mean_density > 0.0,
        "--mean-density is {mean_density}, but it must be positive and fit in single precision"
    );
    let quantity = if field == Field::Convergence { Quantity::Convergence } else { Quantity::Overdensity };
    let origins = stored.origins.filter(|origins| origins.len() == count);
    let (blocks, file) = (Blocks::new(stored.array, length, count), name.to_owned());
    let source = move |index: usize| {
        let read = || -> Result<Map> {
            let mut values = blocks.read(index)?;
            match field {
                Field::Log => wide!(values.iter_mut().for_each(|value| *value = exp(*value) - 1.0)),
                Field::Density => values.iter_mut().for_each(|value| *value = *value / mean_density - 1.0),
                Field::Overdensity | Field::Convergence => {}
            }
            let map = Map::new(geometry, quantity, mask.iter().try_fold(values, masked)?)?;
            Ok(if let Some(origins) = &origins { map.with_origin(origins[index]) } else { map })
        };
        read().at(format_args!("{file}: map {index}"))
    };
    let footprint = match &reading.footprint {
        Footprint::Periodic if geometry.is_angular() => Footprint::Bounded,
        footprint => footprint.clone(),
    };
    let maps =
        Maps { about: stored.about, footprint, ..Maps::from_fn(name, geometry, quantity, count, source)? };
    stored.groups.into_iter().try_fold(maps, Maps::grouped)
}
