//! FITS images. Their axes come in the order that astropy gives them.

use super::raw::{Kind, Layout, RawArray};
use super::{ArrayFile, choose};
use crate::error::ensure;
use crate::{Error, Result};
use fitsrs::{Fits, HDU};
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::Path;

/// How every FITS file starts.
pub const MAGIC: &[u8] = b"SIMPLE  ";

struct Image {
    stored: RawArray,
    /// BSCALE and BZERO.
    scaling: [f64; 2],
    /// The integer that stands for a missing pixel.
    blank: Option<f64>,
}

/// The image whose EXTNAME or number is `asked`, or else the only one with two or more axes.
///
/// # Errors
/// If the file is damaged or tile-compressed, or there is no such image.
pub fn open(path: &Path, asked: Option<&str>) -> Result<Box<dyn ArrayFile>> {
    let (mut images, length) = (Vec::new(), std::fs::metadata(path)?.len());
    let asked = asked.map(str::to_uppercase);
    for (number, unit) in Fits::from_reader(BufReader::new(File::open(path)?)).enumerate() {
        let unit = match unit.map_err(|error| {
            Error::new(format!("the FITS file is truncated or damaged ({error})"))
                .help("copy or save the file again")
        })? {
            HDU::Primary(unit) | HDU::XImage(unit) => unit,
            HDU::XBinaryTable(table) => {
                ensure!(table.get_header().get("ZIMAGE").is_none(), "the image is tile-compressed"; "unpack it with funpack");
                continue;
            }
            HDU::XASCIITable(_) => continue,
        };
        let (header, start) = (unit.get_header(), unit.get_data_unit_byte_offset());
        let number_at = |key: &str| {
            header
                .get_parsed::<f64>(key)
                .ok()
                .or(header.get_parsed::<i64>(key).ok().map(|whole| whole as f64))
        };
        let (bitpix, axes) = (header.get_xtension().get_bitpix(), header.get_xtension().get_naxis());
        if axes.len() < 2 {
            continue;
        }
        let kind = match bitpix as i8 {
            8 => Kind::Unsigned,
            0.. => Kind::Signed,
            _ => Kind::Float,
        };
        let shape = axes.iter().rev().map(|&side| side as usize).collect();
        let layout = Layout { shape, fortran: false, big_endian: true, kind, size: bitpix.byte_size() };
        let named = header.get_parsed::<String>("EXTNAME").ok().filter(|_| asked != Some(number.to_string()));
        let name = named.map_or(number.to_string(), |name| name.trim().to_uppercase());
        let scaling = [number_at("BSCALE").unwrap_or(1.0), number_at("BZERO").unwrap_or(0.0)];
        images.push((name, (layout, start, scaling, number_at("BLANK").filter(|_| kind != Kind::Float))));
    }
    let (layout, start, scaling, blank) = choose(images, asked.as_deref())?;
    Ok(Box::new(Image {
        stored: RawArray::new(File::open(path)?, start, length.saturating_sub(start), layout)?,
        scaling,
        blank,
    }))
}

impl ArrayFile for Image {
    fn shape(&self) -> &[usize] {
        self.stored.shape()
    }

    fn stride(&self) -> usize {
        1
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let [scale, zero] = self.scaling;
        self.stored.read_through(range, |value| {
            if Some(value) == self.blank { f32::NAN } else { (zero + scale * value) as f32 }
        })
    }
}
