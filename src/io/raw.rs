//! Arrays that a file holds as plain bytes, as .npy and FITS do.

use super::ArrayFile;
use crate::Result;
use crate::error::bail;
use half::f16;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Signed,
    Unsigned,
}

/// What a header says about the bytes that follow it.
pub(super) struct Layout {
    pub shape: Vec<usize>,
    pub fortran: bool,
    pub big_endian: bool,
    pub kind: Kind,
    /// The bytes in a value.
    pub size: usize,
}

impl Layout {
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.size as u64, |bytes, &side| bytes.saturating_mul(side as u64))
    }
}

/// An array of real numbers of any type, byte order and memory order.
pub struct RawArray {
    file: File,
    turn: Mutex<()>,
    start: u64,
    layout: Layout,
}

/// NumPy's float128. On x86 it is 80 bits and padding; on Arm it is IEEE's quadruple precision.
fn long_double(raw: [u8; 16]) -> f64 {
    let bits = u128::from_le_bytes(raw);
    let (head, digits) = if cfg!(target_arch = "x86_64") {
        ((bits >> 64) as u16, bits as u64)
    } else {
        ((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63)
    };
    let size = digits as f64 * 2_f64.powi(-63) * 2_f64.powi(i32::from(head & 0x7FFF) - 16_383);
    if head >> 15 == 1 { -size } else { size }
}

impl RawArray {
    /// The array in the `held` bytes from `start` on.
    pub(super) fn new(file: File, start: u64, held: u64, layout: Layout) -> Result<Self> {
        let (needed, shape) = (layout.bytes(), &layout.shape);
        if held < needed {
            let entry = held / (needed / *shape.first().unwrap_or(&1) as u64);
            let place =
                if shape.len() > 2 && !layout.fortran { format!(" in map {entry}") } else { String::new() };
            bail!("the file is truncated{place}: shape {shape:?} needs {needed} bytes, but {held} are there"; "copy or save the file again");
        }
        Ok(Self { file, turn: Mutex::default(), start, layout })
    }

    /// Every value in double precision, in the stored order.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn read_all(&self) -> Result<Vec<f64>> {
        self.read_through(0..*self.layout.shape.first().unwrap_or(&1), |value| value)
    }

    /// A range of the first axis of a row-major array, with each value passed through `convert`.
    pub(super) fn read_through<T>(&self, range: Range<usize>, convert: impl Fn(f64) -> T) -> Result<Vec<T>> {
        let entry: usize = self.layout.shape.iter().skip(1).product();
        let mut bytes = vec![0; range.len() * entry * self.layout.size];
        self.fill(&mut bytes, range.start * entry, 1, 0)?;
        Ok(self.decode(bytes, convert))
    }

    /// Reads `runs` equal runs of values, from value `first` on, skipping `gap` values after each.
    fn fill(&self, bytes: &mut [u8], first: usize, runs: usize, gap: usize) -> Result<()> {
        let start = self.start + (first * self.layout.size) as u64;
        #[cfg(unix)]
        if gap == 0 {
            return Ok(std::os::unix::fs::FileExt::read_exact_at(&self.file, bytes, start)?);
        }
        // Other reads move the file's position, so they take turns.
        let _turn = self.turn.lock().expect("reading does not panic");
        let mut file = BufReader::new(&self.file);
        file.seek(SeekFrom::Start(start))?;
        for run in bytes.chunks_mut((bytes.len() / runs).max(1)) {
            file.read_exact(run)?;
            file.seek_relative((gap * self.layout.size) as i64)?;
        }
        Ok(())
    }

    fn decode<T>(&self, mut bytes: Vec<u8>, narrow: impl Fn(f64) -> T) -> Vec<T> {
        if self.layout.big_endian {
            bytes.chunks_exact_mut(self.layout.size).for_each(<[u8]>::reverse);
        }
        macro_rules! as_type {
            ($stored:ty) => {
                bytes.as_chunks().0.iter().map(|&raw| narrow(<$stored>::from_le_bytes(raw) as f64)).collect()
            };
        }
        match (self.layout.kind, self.layout.size) {
            (Kind::Float, 2) => {
                bytes.as_chunks().0.iter().map(|&raw| narrow(f16::from_le_bytes(raw).to_f64())).collect()
            }
            (Kind::Float, 4) => as_type!(f32),
            (Kind::Float, 8) => as_type!(f64),
            (Kind::Float, _) => bytes.as_chunks().0.iter().map(|&raw| narrow(long_double(raw))).collect(),
            (Kind::Signed, 1) => as_type!(i8),
            (Kind::Signed, 2) => as_type!(i16),
            (Kind::Signed, 4) => as_type!(i32),
            (Kind::Signed, _) => as_type!(i64),
            (_, 1) => as_type!(u8),
            (_, 2) => as_type!(u16),
            (_, 4) => as_type!(u32),
            _ => as_type!(u64),
        }
    }
}

impl ArrayFile for RawArray {
    fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    fn stride(&self) -> usize {
        if self.layout.fortran { self.layout.shape[0] } else { 1 }
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let entry: usize = self.layout.shape[1..].iter().product();
        let (first, runs, gap) = if self.layout.fortran {
            (range.start, entry, self.layout.shape[0] - range.len())
        } else {
            (range.start * entry, 1, 0)
        };
        let values = if (self.layout.kind, self.layout.size) == (Kind::Float, 4)
            && self.layout.big_endian == cfg!(target_endian = "big")
        {
            let mut values = vec![0.0_f32; range.len() * entry];
            self.fill(bytemuck::cast_slice_mut(&mut values), first, runs, gap)?;
            values
        } else {
            let mut bytes = vec![0; range.len() * entry * self.layout.size];
            self.fill(&mut bytes, first, runs, gap)?;
            self.decode(bytes, |value| value as f32)
        };
        if !self.layout.fortran {
            return Ok(values);
        }
        let reversed: Vec<usize> =
            self.layout.shape[1..].iter().rev().copied().chain([range.len()]).collect();
        let stored = ndarray::ArrayViewD::from_shape(reversed, &values).expect("the values fill the shape");
        Ok(stored.t().as_standard_layout().into_owned().into_raw_vec_and_offset().0)
    }
}
