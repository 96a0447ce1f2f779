//! Gadget snapshots: formats 1 and 2 and HDF5, in one file or many.

mod binary;
mod hdf5;
mod names;

pub use hdf5::{Output, write_snapshot};
pub(crate) use names::any_part;

use crate::Result;
use crate::error::{At, ensure};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The most particles in a snapshot: 4096³.
const MAX_PARTICLES: u64 = 1 << 36;
/// Particles read at a time.
const CHUNK: usize = 1 << 21;
/// The most threads that take turns to read them.
const READERS: usize = 4;

/// What one file's header says.
#[derive(Clone, Debug)]
pub struct Header {
    /// The box's side, in the file's unit.
    pub box_size: f64,
    /// That unit in Mpc/h, if the file says.
    pub length_unit: Option<f64>,
    /// The redshift.
    pub redshift: f64,
    /// Ωm, Ωb, h, ns and σ8, if the file has them all.
    pub cosmology: Option<[f64; 5]>,
    /// Ωm and h, which most files have; zero if not.
    pub background: [f64; 2],
    /// The particles of each type in this file.
    counts: Vec<u64>,
    /// The low 32 bits of those in all files.
    totals: Vec<u32>,
    /// Each type's mass, or zero if each particle has its own.
    masses: Vec<f64>,
    files: usize,
}

/// One open file.
trait Part {
    fn header(&self) -> &Header;
    fn positions(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f32>>;
    fn masses(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f64>>;
}

/// Opens a file, and checks that it holds what its header claims.
fn open_part(path: &Path) -> Result<Box<dyn Part>> {
    let open = || -> Result<Box<dyn Part>> {
        let part: Box<dyn Part> = if super::start_of(path)? == super::hdf5::MAGIC {
            Box::new(hdf5::Hdf5Part::open(path)?)
        } else {
            Box::new(binary::BinaryPart::open(path)?)
        };
        let Header { box_size, masses, .. } = part.header();
        ensure!(
            (1e-20..1e30).contains(box_size),
            "the header's box size is {box_size}, but a periodic box is needed"
        );
        ensure!(
            masses.iter().all(|mass| mass.is_finite() && *mass >= 0.0),
            "the header's masses are {masses:?}"
        );
        Ok(part)
    };
    open().at(path.display())
}

/// Some particles of one type.
pub struct Chunk {
    /// In the file's unit. All are finite.
    pub positions: Vec<[f32; 3]>,
    /// One for each, or one for all.
    pub masses: Vec<f64>,
}

/// A snapshot whose files are all there and whole.
pub struct Snapshot {
    /// The first file's header.
    pub header: Header,
    paths: Vec<PathBuf>,
    counts: Vec<u64>,
}

impl Snapshot {
    /// Opens a snapshot by its base name, any one of its files, or the folder that holds only it.
    ///
    /// # Errors
    /// If a file is missing, is truncated, or disagrees with its header or with the others.
    pub fn open(name: impl AsRef<Path>) -> Result<Self> {
        let found = names::any_part(name.as_ref()).at(name.as_ref().display())?;
        let header = open_part(&found)?.header().clone();
        let paths = names::all_parts(&found, header.files).at(found.display())?;
        let mut counts = vec![0; header.counts.len()];
        for path in &paths {
            let own = open_part(path)?.header().clone();
            ensure!(
                (own.box_size, own.redshift.to_bits(), own.files, own.counts.len()) == (header.box_size, header.redshift.to_bits(), header.files, counts.len()),
                "{}: its box, redshift or number of files is not that of {}", path.display(), found.display();
                "these files are from different snapshots"
            );
            counts.iter_mut().zip(own.counts).for_each(|(total, count)| *total += count);
        }
        ensure!(
            counts.iter().sum::<u64>() <= MAX_PARTICLES,
            "{}: there are {counts:?} particles by type, but the limit is 4096³ in all",
            found.display()
        );
        ensure!(
            header.totals.iter().zip(&counts).all(|(&claimed, &count)| claimed == 0 || claimed == count as u32),
            "{}: the header claims {:?} particles by type, but the {} files hold {counts:?}", found.display(), header.totals, paths.len();
            "a file is missing or the header is damaged; copy the snapshot again"
        );
        Ok(Self { header, paths, counts })
    }

    /// Its first file's name.
    pub fn name(&self) -> String {
        self.paths[0].display().to_string()
    }

    /// A name for the simulation that it is from, judged by its path.
    pub fn simulation(&self) -> String {
        names::simulation(&self.paths[0])
    }

    /// Its files.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// The particles of each type.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// The box's side in Mpc/h. The unit is kpc/h unless the file says otherwise.
    pub fn box_size(&self) -> f64 {
        self.header.box_size * self.header.length_unit.unwrap_or(1e-3)
    }

    /// Hands over the particles of the given types in order, a chunk at a time. The next chunks are read meanwhile.
    ///
    /// # Errors
    /// If a file cannot be read, or holds a position or mass that is not finite.
    pub fn stream(&self, types: &[usize], mut take: impl FnMut(Chunk)) -> Result<()> {
        let readers = rayon::current_num_threads().min(READERS);
        std::thread::scope(|scope| {
            let start = |reader: usize| {
                let (sender, receiver) = std::sync::mpsc::sync_channel(0);
                scope.spawn(move || {
                    let mut turns = (0..readers).map(|turn| turn == reader).cycle();
                    let send = |chunk| sender.send(Ok(chunk)).map_err(crate::Error::new);
                    let read = |path: &PathBuf| {
                        read_part(open_part(path)?, types, &mut turns, send).at(path.display())
                    };
                    self.paths.iter().try_for_each(read).or_else(|error| sender.send(Err(error))).is_ok()
                });
                receiver
            };
            let receivers: Vec<_> = (0..readers).map(start).collect();
            let mut chunks = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
            chunks.try_for_each(|chunk| crate::workers::check().and(chunk).map(&mut take))
        })
    }
}

/// Reads the chunks of one file for which it is this reader's turn.
fn read_part(
    mut part: Box<dyn Part>,
    types: &[usize],
    mut turns: impl Iterator<Item = bool>,
    send: impl Fn(Chunk) -> Result<()>,
) -> Result<()> {
    let header = part.header().clone();
    for (kind, &count) in header.counts.iter().enumerate().filter(|(kind, _)| types.contains(kind)) {
        for first in (0..count as usize).step_by(CHUNK).filter(|_| turns.next() == Some(true)) {
            let range = first..(count as usize).min(first + CHUNK);
            let positions: Vec<[f32; 3]> =
                bytemuck::allocation::cast_vec(part.positions(kind, range.clone())?);
            let masses =
                if header.masses[kind] > 0.0 { vec![header.masses[kind]] } else { part.masses(kind, range)? };
            check_positions(&positions, header.box_size, kind, first)?;
            ensure!(
                masses.iter().all(|mass| mass.is_finite() && *mass >= 0.0),
                "a particle of type {kind} has a mass that is negative or not finite"
            );
            send(Chunk { positions, masses })?;
        }
    }
    Ok(())
}

/// Refuses particles that are far outside the box, or many at its very corner. `first` is the first one's number.
fn check_positions(positions: &[[f32; 3]], box_size: f64, kind: usize, first: usize) -> Result<()> {
    let near = |x: &f32| x.abs() <= 1e3 * box_size as f32;
    let coordinates = positions.as_flattened().iter();
    if fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => coordinates.map(|x| u32::from(*x == 0.0) + 64 * u32::from(!near(x))).sum::<u32>())
        < 64
    {
        return Ok(());
    }
    if let Some(index) = positions.iter().position(|position| !position.iter().all(near)) {
        crate::error::bail!("particle {} of type {kind} is at {:?}, in a box of {box_size}", first + index, positions[index]; "the file is damaged; copy it again");
    }
    let blank = positions.iter().filter(|position| **position == [0.0; 3]).count();
    ensure!(blank < 64, "{blank} particles of type {kind} are at exactly (0, 0, 0), as in a file that was not fully written"; "copy it again");
    Ok(())
}
