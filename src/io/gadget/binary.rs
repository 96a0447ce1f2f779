//! Gadget's binary formats: Fortran records, which format 2 labels.

use super::{Header, Part};
use crate::Result;
use crate::error::{bail, ensure};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

/// Where a record's contents start, and their length in bytes.
#[derive(Clone, Copy, Default)]
struct Record(u64, u64);

/// Where a block of floats starts, and the bytes in each.
#[derive(Clone, Copy)]
struct Floats(u64, usize);

struct Reader {
    file: File,
    big_endian: bool,
}

impl Reader {
    /// `count` numbers of `size` bytes each, as little-endian bytes.
    fn bytes(&mut self, start: u64, count: usize, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count * size];
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_exact(&mut bytes)?;
        if self.big_endian {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn words(&mut self, start: u64, count: usize) -> Result<Vec<u32>> {
        Ok(self.bytes(start, count, 4)?.as_chunks().0.iter().map(|&raw| u32::from_le_bytes(raw)).collect())
    }

    fn floats<T>(
        &mut self,
        Floats(start, size): Floats,
        range: Range<usize>,
        narrow: impl Fn(f64) -> T,
    ) -> Result<Vec<T>> {
        let bytes = self.bytes(start + (range.start * size) as u64, range.len(), size)?;
        Ok(match size {
            4 => bytes.as_chunks().0.iter().map(|&raw| narrow(f32::from_le_bytes(raw).into())).collect(),
            _ => bytes.as_chunks().0.iter().map(|&raw| narrow(f64::from_le_bytes(raw))).collect(),
        })
    }

    /// The first thousand records, each checked against its closing marker.
    fn records(&mut self) -> Result<Vec<Record>> {
        let (end, mut start, mut records) = (self.file.metadata()?.len(), 0, Vec::new());
        while start < end && records.len() < 1000 {
            let marker = if start + 4 <= end { self.words(start, 1)?[0] } else { 0 };
            // The marker of a record over 4 GB has wrapped around.
            let mut length = u64::from(marker);
            loop {
                ensure!(start + length + 8 <= end, "record {} should hold {marker} bytes, but it is truncated or its end marker is wrong", records.len(); "copy the file again");
                if self.words(start + 4 + length, 1)?[0] == marker {
                    break;
                }
                length += 1 << 32;
            }
            records.push(Record(start + 4, length));
            start += length + 8;
        }
        Ok(records)
    }
}

pub(super) struct BinaryPart {
    reader: Reader,
    header: Header,
    positions: Floats,
    masses: Option<Record>,
}

impl BinaryPart {
    pub fn open(path: &Path) -> Result<Self> {
        let (labelled, big_endian) = match crate::io::start_of(path)?[..] {
            [0, 1, 0, 0, ..] => (false, false),
            [0, 0, 1, 0, ..] => (false, true),
            [8, 0, 0, 0, ..] => (true, false),
            [0, 0, 0, 8, ..] => (true, true),
            _ => bail!("this is not a Gadget snapshot in format 1, format 2 or HDF5"),
        };
        let mut reader = Reader { file: File::open(path)?, big_endian };
        let records = reader.records()?;
        // Format 1 has the header, positions, velocities, ids and masses, in that order.
        let mut blocks = [0, 1, 4].map(|place| records.get(place).copied().filter(|_| !labelled));
        for [label, record] in records.as_chunks::<2>().0.iter().filter(|_| labelled) {
            let label = reader.bytes(label.0, 4, 1)?;
            blocks
                .iter_mut()
                .zip([b"HEAD", b"POS ", b"MASS"])
                .filter(|(_, name)| label == *name)
                .for_each(|(block, _)| *block = Some(*record));
        }
        let Some(Record(start, 256)) = blocks[0] else { bail!("there is no Gadget header of 256 bytes") };
        let mut doubles =
            |offset: u64, count: usize| reader.floats(Floats(start + offset, 8), 0..count, |value| value);
        let (masses, redshift, box_size) = (doubles(24, 6)?, doubles(80, 1)?[0], doubles(128, 1)?[0]);
        let background = [doubles(136, 1)?[0], doubles(152, 1)?[0]];
        let counts: Vec<u64> = reader.words(start, 6)?.into_iter().map(u64::from).collect();
        let positions = floats(blocks[1], 3 * counts.iter().sum::<u64>(), "coordinates")?;
        let (totals, files) = (reader.words(start + 96, 6)?, reader.words(start + 124, 1)?[0] as usize);
        Ok(Self {
            reader,
            header: Header {
                box_size,
                length_unit: None,
                redshift,
                cosmology: None,
                background,
                counts,
                totals,
                masses,
                files,
            },
            positions,
            masses: blocks[2],
        })
    }
}

/// A record that should hold `count` floats in single or double precision.
fn floats(record: Option<Record>, count: u64, what: &str) -> Result<Floats> {
    let Record(start, length) = record.unwrap_or_default();
    ensure!(length == 4 * count || length == 8 * count, "the header claims {count} {what}, but their record has {length} bytes"; "the file is truncated or damaged; copy it again");
    Ok(Floats(start, if length == 4 * count { 4 } else { 8 }))
}

impl Part for BinaryPart {
    fn header(&self) -> &Header {
        &self.header
    }

    fn positions(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let before = self.header.counts[..kind].iter().sum::<u64>() as usize;
        self.reader.floats(self.positions, 3 * (before + range.start)..3 * (before + range.end), |x| x as f32)
    }

    fn masses(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f64>> {
        let listed = |types: usize| {
            (0..types)
                .filter(|&kind| self.header.masses[kind] == 0.0)
                .map(|kind| self.header.counts[kind])
                .sum::<u64>()
        };
        let (block, before) = (floats(self.masses, listed(6), "masses")?, listed(kind) as usize);
        self.reader.floats(block, before + range.start..before + range.end, |mass| mass)
    }
}
