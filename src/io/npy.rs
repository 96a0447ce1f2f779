//! NumPy's .npy files.

use super::raw::{Kind, Layout, RawArray};
use crate::error::{bail, ensure};
use crate::{Error, Result};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

/// How every .npy file starts.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// # Errors
/// If the file is not a .npy of real numbers, or is not as long as its header says.
pub fn open(path: &Path) -> Result<RawArray> {
    let file = File::open(path)?;
    let end = file.metadata()?.len();
    open_within(file, end)
}

/// How deeply brackets nest, outside strings.
fn nesting(text: &[u8]) -> usize {
    let (mut bytes, mut quote, mut depth, mut deepest) = (text.iter(), None, 0_usize, 0);
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(_), b'\\') => _ = bytes.next(),
            _ => quote = quote.filter(|&quote| quote != byte),
        }
        deepest = deepest.max(depth);
    }
    deepest
}

pub(super) fn header(file: &mut impl Read) -> Result<NpyHeader> {
    const CURE: &str = "copy or save the file again";
    // npyz allocates whatever length a header claims, and its time doubles with each level of brackets.
    let mut bytes = Vec::new();
    file.take(12).read_to_end(&mut bytes)?;
    let (start, length) = match bytes[..] {
        [_, _, _, _, _, _, 1, _, a, b, _, _] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => (12, 0),
    };
    ensure!(length < 1 << 16, "the .npy header is damaged: it claims over 64 kB"; "{CURE}");
    file.take((u64::from(length) + start as u64).saturating_sub(12)).read_to_end(&mut bytes)?;
    ensure!(nesting(bytes.get(start..).unwrap_or_default()) <= 8, "the .npy header is damaged: its brackets nest too deeply"; "{CURE}");
    NpyHeader::from_reader(&bytes[..])
        .map_err(|error| Error::new(format!("the .npy header is damaged or cut short ({error})")).help(CURE))
}

/// The .npy that lies between a file's position and `end`.
pub(super) fn open_within(mut file: File, end: u64) -> Result<RawArray> {
    let header = header(&mut file)?;
    let (kind, size, big_endian) = match header.dtype() {
        DType::Plain(plain) => {
            (plain.type_char(), plain.size_field() as usize, plain.endianness() == Endianness::Big)
        }
        _ => (TypeChar::RawData, 0, false),
    };
    let kind = match (kind, size) {
        (TypeChar::Float, 2 | 4 | 8 | 16) => Kind::Float,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Kind::Signed,
        (TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => Kind::Unsigned,
        _ => {
            bail!("the array has dtype {}, but real numbers are needed", header.dtype().descr(); "save it with .astype('float32')")
        }
    };
    let shape = header.shape().iter().map(|&side| side as usize).collect();
    let layout = Layout { shape, fortran: header.order() == Order::Fortran, big_endian, kind, size };
    let start = file.stream_position()?;
    let held = end.saturating_sub(start);
    ensure!(
        held <= layout.bytes(), "{} bytes follow the array of shape {:?}", held - layout.bytes(), header.shape();
        "if np.save was called more than once on this file, stack the arrays and save them once"
    );
    RawArray::new(file, start, held, layout)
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
