//! One map, with its geometry and the meaning of its values.

use super::Geometry;
use super::math::{log_density, mean, wide};
use crate::Result;
use crate::error::{bail, ensure};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

/// What a map's values are. Logarithms and densities become overdensities as they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quantity {
    /// δ = ρ/ρ̄ − 1.
    Overdensity,
    /// The lensing convergence κ, or any other field with no lower bound.
    Convergence,
}

/// A map of finite values.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    geometry: Geometry,
    quantity: Quantity,
    values: Vec<f32>,
    origin: Option<u64>,
}

impl Map {
    /// A map from values in row-major order.
    ///
    /// # Errors
    /// If the values do not fill the geometry, or one is not finite or is beyond ±10¹².
    pub fn new(geometry: Geometry, quantity: Quantity, values: Vec<f32>) -> Result<Self> {
        ensure!(values.len() == geometry.pixels(), "{} values do not fill {geometry}", values.len());
        let usable = |value: f32| value.abs() <= 1e12;
        if !wide!(values.iter().fold(true, |all, &value| all & usable(value))) {
            let (at, cols) =
                (values.iter().position(|&value| !usable(value)).unwrap_or(0), geometry.shape()[1]);
            bail!(
                "pixel [{}, {}] is {:e}, but every value must be finite and within ±1e12", at / cols, at % cols, values[at];
                "fill in the missing pixels, leave them out with --mask or leave this map out, and check --field"
            );
        }
        Ok(Self { geometry, quantity, values, origin: None })
    }

    /// A map of δ whose longer side is `box_size` Mpc/h, from an array in any memory order.
    ///
    /// # Errors
    /// As [`Geometry::new`] and [`Self::new`].
    pub fn overdensity(values: &Array2<f32>, box_size: f64) -> Result<Self> {
        let geometry = Geometry::new(values.nrows(), values.ncols(), box_size)?;
        Self::new(geometry, Quantity::Overdensity, values.iter().copied().collect())
    }

    /// The shape and size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// What the values are.
    pub fn quantity(&self) -> Quantity {
        self.quantity
    }

    /// The values, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values as an array.
    pub fn view(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.geometry.shape(), &self.values).expect("the values fill the geometry")
    }

    /// The mean, which is the k = 0 mode. A slab's is not zero.
    pub fn mean(&self) -> f64 {
        mean(&self.values)
    }

    /// ln(1+δ) of each pixel, with the density kept above a thousandth of the mean.
    pub fn log_density(&self) -> Vec<f32> {
        self.values.iter().map(|&delta| log_density(delta)).collect()
    }

    /// The lowest value, if it is an overdensity below −1 by more than rounding.
    pub fn negative_density(&self) -> Option<f32> {
        let found = self.quantity == Quantity::Overdensity
            && wide!(self.values.iter().fold(false, |any, &value| any | (value < -1.000_01)));
        found.then(|| self.values.iter().copied().fold(0.0, f32::min))
    }

    /// Identifies the map that this one was made from, or else this one. Equal origins make a pair.
    pub fn origin(&self) -> u64 {
        self.origin.unwrap_or_else(|| {
            // A polynomial hash in 32 lanes, which vectorises. Files store it, so it must not change.
            let mut lanes = [0_u32; 32];
            wide!(for chunk in self.values.chunks(32) {
                for (lane, value) in lanes.iter_mut().zip(chunk) {
                    *lane = (*lane ^ (*lane >> 15) ^ value.to_bits()).wrapping_mul(0x9E37_79B1);
                }
            });
            lanes.iter().fold(0, |hash: u64, &lane| (hash ^ u64::from(lane)).wrapping_mul(0x0100_0000_01B3))
        })
    }

    /// Marks this map as made from the one with that [`Self::origin`].
    #[must_use]
    pub fn with_origin(self, origin: u64) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// The map shifted periodically, then flipped along each axis, then transposed, as asked.
    #[must_use]
    pub fn moved(&self, shift: [usize; 2], flip: [bool; 2], transpose: bool) -> Self {
        let shape = self.geometry.shape();
        let [rows, cols] = [0, 1].map(|axis| -> Vec<usize> {
            let side = shape[axis];
            let source =
                |i: usize| (if flip[axis] { side - 1 - i } else { i } + side - shift[axis] % side) % side;
            (0..side).map(source).map(|i| if axis == 0 { i * shape[1] } else { i }).collect()
        });
        let (outer, inner) = if transpose { (cols, rows) } else { (rows, cols) };
        let values = outer.iter().flat_map(|a| inner.iter().map(move |b| self.values[a + b])).collect();
        Self { geometry: if transpose { self.geometry.transposed() } else { self.geometry }, values, ..*self }
    }
}
