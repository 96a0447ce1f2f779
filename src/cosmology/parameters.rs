//! The five parameters of the Quijote Latin hypercube.

use crate::Result;
use crate::error::{At, ensure};
use crate::io::hdf5::Hdf5;
use crate::io::text::{Table, plain_name};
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

    /// What tables call each parameter.
    pub(crate) const HEADINGS: [&[&str]; 5] =
        [&["omegam", "om"], &["omegab", "ob"], &["h", "hubble"], &["ns"], &["sigma8"]];

    /// Refuses to take columns by their place if a line above them, though no fit header, says otherwise.
    pub(crate) fn check_usual_order(table: &Table) -> Result<()> {
        for line in table.headings().map(|cells| cells.join(" ")) {
            let words: Vec<String> =
                line.split([' ', ',', ';']).map(plain_name).filter(|word| word != "h").collect();
            let places = words
                .iter()
                .filter_map(|word| Self::HEADINGS.iter().position(|names| names.contains(&word.as_str())));
            ensure!(
                places.is_sorted() && !line.contains('ω'),
                "the line {line:?} does not head each column, and does not name Ωm, Ωb, h, ns and σ8 in that order";
                "give each column a heading, from {}", Self::NAMES.join(", ")
            );
        }
        Ok(())
    }

    /// Reads a text table whose rows start with Ωm, Ωb, h, ns and σ8, as Quijote's do.
    ///
    /// # Errors
    /// If it is not such a table, or a row is unphysical.
    pub fn read_table(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let row = |(line, values): &(usize, Vec<f64>)| {
            let cosmology = Self::from_array(std::array::from_fn(|parameter| values[parameter]));
            cosmology.check().map(|()| cosmology).at(format_args!("line {line}"))
        };
        let read = || {
            let table = Table::read(path.as_ref())?;
            let named = Self::HEADINGS.map(|names| table.column_named(names));
            // Columns in another order could still be physical, so a header must not contradict the order.
            ensure!(
                !named.contains(&None) || (0..5).all(|place| named[place].is_none_or(|found| found == place)),
                "the header names only some of the columns, and not in their usual order";
                "head them {}, or put them first in that order", Self::NAMES.join(", ")
            );
            if named.contains(&None) {
                Self::check_usual_order(&table)?;
            }
            let columns: Vec<usize> = (0..5).map(|place| named[place].unwrap_or(place)).collect();
            table
                .numbers(&columns, "Ωm, Ωb, h, ns and σ8 are needed")?
                .iter()
                .map(row)
                .collect::<Result<Vec<_>>>()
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
