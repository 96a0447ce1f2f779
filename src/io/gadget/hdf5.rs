//! Gadget's HDF5 format, as Gadget-2, 3 and 4, Arepo and SWIFT write it.

use super::{Header, Part};
use crate::error::ensure;
use crate::io::ArrayFile;
use crate::io::hdf5::{Dataset, Hdf5};
use crate::{Error, Result};
use std::ops::Range;
use std::path::Path;

const CM_IN_MPC: f64 = 3.085_678e24;
/// Where psigan keeps Ωm, Ωb, h, ns and σ8.
const COSMOLOGY: [&str; 5] =
    ["Header/Omega0", "Header/OmegaBaryon", "Header/HubbleParam", "Header/SpectralIndex", "Header/Sigma8"];

pub(super) struct Hdf5Part {
    file: Hdf5,
    header: Header,
}

impl Hdf5Part {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Hdf5::open(path)?;
        let needed = |name: &str| {
            file.numbers(&format!("Header/{name}")).filter(|values| !values.is_empty()).ok_or_else(|| {
                Error::new(format!("Header/{name} is missing, so this is not a Gadget snapshot"))
            })
        };
        let counts: Vec<u64> = needed("NumPart_ThisFile")?.iter().map(|&count| count as u64).collect();
        let totals = file.numbers("Header/NumPart_Total").unwrap_or_default();
        let high_words = file.numbers("Header/NumPart_Total_HighWord").unwrap_or_default();
        let claimed = totals
            .iter()
            .sum::<f64>()
            .max(high_words.iter().sum::<f64>() * 2_f64.powi(32))
            .max(counts.iter().map(|&count| count as f64).sum());
        ensure!(claimed <= super::MAX_PARTICLES as f64, "the header claims {claimed} particles, but the limit is 4096³"; "the header is damaged; copy the file again");
        // No compression puts a particle in less than a hundredth of a byte.
        ensure!(
            counts.iter().sum::<u64>() / 100 <= std::fs::metadata(path)?.len(),
            "the header claims {counts:?} particles by type, which is more than a file of this size holds"
        );
        let sides = needed("BoxSize")?;
        ensure!(sides.iter().all(|side| *side == sides[0]), "the box is {sides:?}, but a cube is needed");
        let mut masses = file.numbers("Header/MassTable").unwrap_or_default();
        masses.resize(counts.len(), 0.0);
        // SWIFT's lengths have no h.
        let swift = file
            .number("Units/Unit length in cgs (U_L)")
            .zip(file.number("Cosmology/h"))
            .map(|(cm, h)| cm * h);
        let cm =
            swift.or(file.number("Parameters/UnitLength_in_cm")).or(file.number("Header/UnitLength_in_cm"));
        let cosmology: Option<Vec<f64>> = COSMOLOGY.iter().map(|name| file.number(name)).collect();
        let header = Header {
            box_size: sides[0],
            // Codes round the megaparsec differently, which six digits hide.
            length_unit: cm.and_then(|cm| format!("{:.5e}", cm / CM_IN_MPC).parse().ok()),
            redshift: needed("Redshift")?[0],
            cosmology: cosmology.and_then(|values| values.try_into().ok()),
            background: [COSMOLOGY[0], COSMOLOGY[2]].map(|name| file.number(name).unwrap_or(0.0)),
            totals: totals.iter().map(|&total| total as u64 as u32).collect(),
            files: file.number("Header/NumFilesPerSnapshot").unwrap_or(1.0) as usize,
            counts,
            masses,
        };
        let part = Self { file, header };
        (0..part.header.counts.len())
            .filter(|&kind| part.header.counts[kind] > 0)
            .try_for_each(|kind| part.block(kind, "Coordinates", &[3]).map(drop))?;
        Ok(part)
    }

    /// A dataset with an entry of the given shape for each particle of a type.
    fn block(&self, kind: usize, name: &str, entry: &[usize]) -> Result<Dataset> {
        let (name, count) = (format!("PartType{kind}/{name}"), self.header.counts[kind] as usize);
        let dataset = self.file.dataset(&name).map_err(|error| error.at(&name))?;
        ensure!(dataset.shape() == [&[count], entry].concat(), "the header claims {count} particles, but {name} has shape {:?}", dataset.shape(); "the file is damaged; copy it again");
        Ok(dataset)
    }
}

impl Part for Hdf5Part {
    fn header(&self) -> &Header {
        &self.header
    }

    fn positions(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f32>> {
        self.block(kind, "Coordinates", &[3])?.read(range)
    }

    fn masses(&mut self, kind: usize, range: Range<usize>) -> Result<Vec<f64>> {
        self.block(kind, "Masses", &[])
            .or_else(|error| self.block(kind, "DynamicalMasses", &[]).or(Err(error)))?
            .read_doubles(range)
    }
}

/// Dark matter to be written, in Gadget's units.
pub struct Output<'a> {
    /// In kpc/h.
    pub box_size: f64,
    /// The redshift.
    pub redshift: f64,
    /// Each particle's, in 10¹⁰ M☉/h.
    pub mass: f64,
    /// Ωm, Ωb, h, ns and σ8.
    pub cosmology: [f64; 5],
    /// How it was made.
    pub description: &'a str,
    /// In kpc/h.
    pub positions: &'a [[f32; 3]],
    /// In km/s, over √a.
    pub velocities: &'a [[f32; 3]],
    /// Counted from 1.
    pub ids: &'a [u32],
}

/// Writes a snapshot as one file, with the particles as type 1.
///
/// # Errors
/// If writing fails.
pub fn write_snapshot(path: &Path, output: &Output) -> Result<()> {
    let count = output.ids.len();
    Hdf5::write_whole(path, |file| {
        file.set_versions(1)?;
        file.set_text("run", output.description)?;
        for (name, count) in
            [("NumPart_ThisFile", count), ("NumPart_Total", count), ("NumPart_Total_HighWord", 0)]
        {
            file.set_numbers(&format!("Header/{name}"), &[0, count as u32, 0, 0, 0, 0])?;
        }
        file.set_numbers("Header/MassTable", &[0.0, output.mass, 0.0, 0.0, 0.0, 0.0])?;
        for (name, value) in [
            ("NumFilesPerSnapshot", 1_i32),
            ("Flag_Cooling", 0),
            ("Flag_Sfr", 0),
            ("Flag_Feedback", 0),
            ("Flag_DoublePrecision", 0),
        ] {
            file.set_number(&format!("Header/{name}"), value)?;
        }
        let (redshift, lambda) = (output.redshift, 1.0 - output.cosmology[0]);
        for (name, value) in [
            ("BoxSize", output.box_size),
            ("Redshift", redshift),
            ("Time", 1.0 / (1.0 + redshift)),
            ("OmegaLambda", lambda),
            ("UnitLength_in_cm", CM_IN_MPC / 1e3),
        ] {
            file.set_number(&format!("Header/{name}"), value)?;
        }
        COSMOLOGY.iter().zip(output.cosmology).try_for_each(|(name, value)| file.set_number(name, value))?;
        file.write("PartType1/Coordinates", &[count, 3], output.positions.as_flattened())?;
        file.write("PartType1/Velocities", &[count, 3], output.velocities.as_flattened())?;
        file.write("PartType1/ParticleIDs", &[count], output.ids)
    })
}
