//! NumPy's .npy files.

use super::ArrayFile;
use crate::error::{bail, ensure};
use crate::{Error, Result};
use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

/// How every .npy file starts.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// An array of real numbers of any type, byte order and memory order.
pub struct NpyArray {
    file: Mutex<BufReader<File>>,
    start: u64,
    shape: Vec<usize>,
    fortran: bool,
    big_endian: bool,
    kind: TypeChar,
    size: usize,
}

impl NpyArray {
    /// # Errors
    /// If the file is not a .npy of real numbers, or is shorter than its header says.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let header = NpyHeader::from_reader(&mut file).map_err(|error| {
            Error::new(format!("the .npy header is damaged or cut short ({error})"))
                .help("copy or save the file again")
        })?;
        let (kind, size, big_endian) = match header.dtype() {
            DType::Plain(plain) => {
                (plain.type_char(), plain.size_field() as usize, plain.endianness() == Endianness::Big)
            }
            _ => (TypeChar::RawData, 0, false),
        };
        ensure!(
            matches!((kind, size), (TypeChar::Float, 2 | 4 | 8) | (TypeChar::Int | TypeChar::Uint, 1 | 2 | 4 | 8)),
            "the array has dtype {}, but real numbers are needed", header.dtype().descr();
            "save it with .astype('float32')"
        );
        let start = file.stream_position()?;
        let held = file.get_ref().metadata()?.len() - start;
        let needed = header.shape().iter().fold(size as u64, |bytes, &side| bytes.saturating_mul(side));
        if held < needed {
            let entry = held / (needed / header.shape().first().unwrap_or(&1));
            let place = if header.shape().len() > 2 && header.order() == Order::C {
                format!(" in map {entry}")
            } else {
                String::new()
            };
            bail!(
                "the file is truncated{place}: shape {:?} needs {needed} bytes, but {held} are there", header.shape();
                "copy or save the file again"
            );
        }
        ensure!(
            held == needed, "{} bytes follow the array of shape {:?}", held - needed, header.shape();
            "if np.save was called more than once on this file, stack the arrays and save them once"
        );
        let shape = header.shape().iter().map(|&side| side as usize).collect();
        Ok(Self {
            file: Mutex::new(file),
            start,
            shape,
            fortran: header.order() == Order::Fortran,
            big_endian,
            kind,
            size,
        })
    }

    /// Every value in double precision, in the stored order.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn read_all(&self) -> Result<Vec<f64>> {
        let mut bytes = vec![0; self.shape.iter().product::<usize>() * self.size];
        self.fill(&mut bytes, 0, 1, 0)?;
        Ok(self.decode(bytes, |value| value))
    }

    /// Reads `runs` equal runs of values, from value `first` on, skipping `gap` values after each.
    fn fill(&self, bytes: &mut [u8], first: usize, runs: usize, gap: usize) -> Result<()> {
        let mut file = self.file.lock().expect("reading does not panic");
        file.seek(SeekFrom::Start(self.start + (first * self.size) as u64))?;
        for run in bytes.chunks_mut((bytes.len() / runs).max(1)) {
            file.read_exact(run)?;
            file.seek_relative((gap * self.size) as i64)?;
        }
        Ok(())
    }

    fn decode<T>(&self, mut bytes: Vec<u8>, narrow: impl Fn(f64) -> T) -> Vec<T> {
        if self.big_endian {
            bytes.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        macro_rules! as_type {
            ($stored:ty) => {
                bytes.as_chunks().0.iter().map(|&raw| narrow(<$stored>::from_le_bytes(raw) as f64)).collect()
            };
        }
        match (self.kind, self.size) {
            (TypeChar::Float, 2) => {
                bytes.as_chunks().0.iter().map(|&raw| narrow(f16::from_le_bytes(raw).to_f64())).collect()
            }
            (TypeChar::Float, 4) => as_type!(f32),
            (TypeChar::Float, _) => as_type!(f64),
            (TypeChar::Int, 1) => as_type!(i8),
            (TypeChar::Int, 2) => as_type!(i16),
            (TypeChar::Int, 4) => as_type!(i32),
            (TypeChar::Int, _) => as_type!(i64),
            (_, 1) => as_type!(u8),
            (_, 2) => as_type!(u16),
            (_, 4) => as_type!(u32),
            _ => as_type!(u64),
        }
    }
}

impl ArrayFile for NpyArray {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn stride(&self) -> usize {
        if self.fortran { self.shape[0] } else { 1 }
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let entry: usize = self.shape[1..].iter().product();
        let (first, runs, gap) = if self.fortran {
            (range.start, entry, self.shape[0] - range.len())
        } else {
            (range.start * entry, 1, 0)
        };
        let values = if (self.kind, self.size) == (TypeChar::Float, 4)
            && self.big_endian == cfg!(target_endian = "big")
        {
            let mut values = vec![0.0_f32; range.len() * entry];
            self.fill(bytemuck::cast_slice_mut(&mut values), first, runs, gap)?;
            values
        } else {
            let mut bytes = vec![0; range.len() * entry * self.size];
            self.fill(&mut bytes, first, runs, gap)?;
            self.decode(bytes, |value| value as f32)
        };
        if !self.fortran {
            return Ok(values);
        }
        let reversed: Vec<usize> = self.shape[1..].iter().rev().copied().chain([range.len()]).collect();
        let stored = ndarray::ArrayViewD::from_shape(reversed, &values).expect("the values fill the shape");
        Ok(stored.t().as_standard_layout().into_owned().into_raw_vec_and_offset().0)
    }
}

/// Starts a file of native float32 in row-major order. The values follow through [`write_values`].
///
/// # Errors
/// If writing fails.
pub fn write_header(file: &mut impl Write, shape: &[usize]) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    let dtype = <f32 as npyz::AutoSerialize>::default_dtype();
    WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(file).write_header_only()?;
    Ok(())
}

/// Appends values after [`write_header`].
///
/// # Errors
/// If writing fails.
pub fn write_values(file: &mut impl Write, values: &[f32]) -> Result<()> {
    Ok(file.write_all(bytemuck::cast_slice(values))?)
}
