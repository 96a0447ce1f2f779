//! The five parameters of the Quijote Latin hypercube.

use crate::Result;
use crate::error::{At, bail, ensure};
use crate::io::hdf5::Hdf5;
use crate::io::text::Table;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::Path;

/// A flat ΛCDM cosmology with massless neutrinos.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cosmology {
    /// Ωm, the density of baryons and dark matter together.
    pub omega_m: f64,
    /// Ωb.
    pub omega_b: f64,
    /// h = H₀ / (100 km/s/Mpc).
    pub hubble: f64,
    /// The slope of the primordial spectrum.
    pub n_s: f64,
    /// The linear rms of δ today, in spheres of 8 Mpc/h.
    pub sigma_8: f64,
}

impl Cosmology {
    /// Quijote's fiducial cosmology (Villaescusa-Navarro et al. 2020).
    pub const FIDUCIAL: Self = Self::from_array([0.3175, 0.049, 0.6711, 0.9624, 0.834]);

    /// The parameters' names, in the order of [`Self::to_array`].
    pub const NAMES: [&str; 5] = ["omega_m", "omega_b", "hubble", "n_s", "sigma_8"];

    /// From Ωm, Ωb, h, ns, σ8.
    pub const fn from_array([omega_m, omega_b, hubble, n_s, sigma_8]: [f64; 5]) -> Self {
        Self { omega_m, omega_b, hubble, n_s, sigma_8 }
    }

    /// Ωm, Ωb, h, ns, σ8.
    pub const fn to_array(self) -> [f64; 5] {
        [self.omega_m, self.omega_b, self.hubble, self.n_s, self.sigma_8]
    }

    /// Reads a text table whose rows start with Ωm, Ωb, h, ns and σ8, as Quijote's do.
    ///
    /// # Errors
    /// If it is not such a table, or a row is unphysical.
    pub fn read_table(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let row = |(line, values): &(usize, Vec<f64>)| {
            let Some(&values) = values.first_chunk() else {
                bail!("line {line} has {} columns, but Ωm, Ωb, h, ns and σ8 are needed", values.len())
            };
            Self::from_array(values)
                .check()
                .map(|()| Self::from_array(values))
                .at(format_args!("line {line}"))
        };
        let read = || {
            let table = Table::read(path.as_ref())?;
            // Columns in another order could still be physical, so a header must not contradict the order.
            let letters = |cell: &String| {
                cell.to_lowercase().replace('ω', "omega").replace('σ', "sigma").replace(['_', ' ', '-'], "")
            };
            for cells in
                table.rows.iter().take(5).map(|(_, cells)| cells.iter().map(letters).collect::<Vec<_>>())
            {
                let misplaced =
                    [("omegam", 0), ("omegab", 1), ("h", 2), ("hubble", 2), ("ns", 3), ("sigma8", 4)]
                        .iter()
                        .any(|(name, place)| {
                            cells.len() >= 5
                                && cells
                                    .iter()
                                    .position(|cell| cell == name)
                                    .is_some_and(|found| found != *place)
                        });
                ensure!(!misplaced, "the columns are headed {cells:?}"; "put Ωm, Ωb, h, ns and σ8 first, in that order");
            }
            table.numbers()?.iter().map(row).collect::<Result<Vec<_>>>()
        };
        read().at(path.as_ref().display())
    }

    /// Sets an attribute for each parameter.
    pub(crate) fn store(&self, file: &Hdf5) -> Result<()> {
        Self::NAMES.iter().zip(self.to_array()).try_for_each(|(name, value)| file.set_number(name, value))
    }

    /// The reverse of [`Self::store`].
    pub(crate) fn load(file: &Hdf5) -> Option<Self> {
        let values: Vec<f64> = Self::NAMES.iter().map(|name| file.number(name)).collect::<Option<_>>()?;
        values.try_into().ok().map(Self::from_array)
    }

    /// # Errors
    /// If no universe has these parameters.
    pub fn check(&self) -> Result<()> {
        let highest = [1.0, self.omega_m, 2.0, 2.0, 3.0];
        for ((name, value), highest) in Self::NAMES.iter().zip(self.to_array()).zip(highest) {
            ensure!(
                value > 0.0 && value <= highest,
                "{name} is {value}, but it must be above 0 and at most {highest}"
            );
        }
        Ok(())
    }
}

impl fmt::Display for Cosmology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named: Vec<String> =
            Self::NAMES.iter().zip(self.to_array()).map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&named.join(" "))
    }
}

impl Default for Cosmology {
    fn default() -> Self {
        Self::FIDUCIAL
    }
}

/// # Errors
/// Unless the redshift is from 0 to 1000.
pub fn check_redshift(redshift: f64) -> Result<()> {
    ensure!((0.0..=1000.0).contains(&redshift), "the redshift is {redshift}, but it must be from 0 to 1000");
    Ok(())
}
