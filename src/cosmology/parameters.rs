//! The five parameters of the Quijote Latin hypercube.

use crate::Result;
use crate::error::ensure;
use serde::{Deserialize, Serialize};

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
