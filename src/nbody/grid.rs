//! A snapshot's particles on a grid.

use crate::error::{At, ensure};
use crate::field::{Cube, Masses, Slabs, Spline};
use crate::io::atomic;
use crate::io::gadget::Snapshot;
use crate::io::hdf5::Hdf5;
use crate::io::{Format, npy};
use crate::maps::About;
use crate::{Cosmology, Maps, Result};
use std::path::Path;

/// A snapshot's overdensity.
pub struct Gridded {
    /// δ, weighted by mass.
    pub overdensity: Cube,
    /// The particles that went into it.
    pub particles: u64,
}

/// Assigns the particles of the given Gadget types to a grid of `side`³, a few million at a time.
///
/// # Errors
/// If the side is outside 4 to 2048, there are no such particles, or the snapshot cannot be read.
pub fn grid(snapshot: &Snapshot, types: &[usize], side: usize, spline: Spline) -> Result<Gridded> {
    ensure!((4..=2048).contains(&side), "the grid has {side} cells a side, but the limits are 4 and 2048");
    let counts = snapshot.counts();
    let total: u64 =
        counts.iter().enumerate().filter(|(kind, _)| types.contains(kind)).map(|(_, count)| count).sum();
    ensure!(total > 0, "{}: there are no particles of types {types:?}; the counts by type are {counts:?}", snapshot.name(); "choose others with --types");
    let (mut cube, scale) = (Cube::zeros(side), (side as f64 / snapshot.header.box_size) as f32);
    let bar = crate::progress::bar("gridding", total as usize);
    // Masses are taken relative to the first, which keeps any unit within single precision.
    let mut unit = None;
    snapshot.stream(types, |mut chunk| {
        bar.inc(chunk.positions.len() as u64);
        chunk.positions.as_flattened_mut().iter_mut().for_each(|x| *x *= scale);
        let unit = *unit.get_or_insert(chunk.masses.iter().copied().fold(f64::MIN_POSITIVE, f64::max));
        let masses: Vec<f32> = chunk.masses.iter().map(|mass| (mass / unit) as f32).collect();
        cube.paint(
            spline,
            chunk.positions,
            if let [mass] = masses[..] { Masses::Equal(mass) } else { Masses::Each(&masses) },
        );
    })?;
    ensure!(cube.total().is_normal(), "{}: the particles' masses add up to {}", snapshot.name(), cube.total(); "choose others with --types");
    Ok(Gridded { overdensity: cube.into_overdensity(), particles: total })
}

/// The slabs of a snapshot's grid, labelled as being of one simulation and with what its header says.
///
/// # Errors
/// As [`Cube::slabs`].
pub fn slabs_of(snapshot: &Snapshot, cube: &Cube, slabs: Slabs) -> Result<Maps> {
    let mut maps = Maps::new(snapshot.name(), cube.slabs(slabs, snapshot.box_size())?)?;
    let (header, depth) = (&snapshot.header, slabs.cells as f64 * maps.geometry().pixel());
    // Headers give z = 0 as a rounding error of either sign.
    maps.about = About {
        cosmology: header.cosmology.map(Cosmology::from_array),
        redshift: Some(header.redshift.max(0.0)),
        depth: Some(depth),
        ..About::default()
    };
    let labels = vec![snapshot.simulation(); maps.count()];
    maps.grouped(labels)
}

/// Writes a cube as float32 `[n, n, n]`: a .npy, or the dataset `cube` of an HDF5 file with its `box_size`.
///
/// # Errors
/// If the name has another ending, or writing fails.
pub fn write_cube(cube: &Cube, path: &Path, box_size: f64) -> Result<()> {
    let shape = [cube.side(); 3];
    match Format::of(path).at(path.display())? {
        Format::Npy => atomic::write_with(path, |file| {
            npy::write_header(file, &shape)?;
            cube.planes.iter().try_for_each(|plane| npy::write_values(file, plane))
        }),
        Format::Hdf5 => Hdf5::write_whole(path, |file| {
            file.set_versions(1)?;
            file.set_number("box_size", box_size)?;
            let dataset = file.create_dataset::<f32>("cube", &shape)?;
            cube.planes.iter().enumerate().try_for_each(|(index, plane)| dataset.write(index, plane))
        }),
    }
}
