//! The shape and physical size of a map.

use crate::Result;
use crate::error::ensure;
use serde::{Deserialize, Serialize};
use std::f64::consts::{PI, TAU};
use std::fmt;

/// A grid of square pixels. On an angular one, read radians for Mpc/h, and ℓ for k.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Geometry {
    rows: usize,
    cols: usize,
    box_size: f64,
    angular: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    shape: [usize; 2],
    box_size: f64,
    arcmin: bool,
}

impl TryFrom<Stored> for Geometry {
    type Error = crate::Error;
    fn try_from(Stored { shape, box_size, arcmin }: Stored) -> Result<Self> {
        Ok(Self { angular: arcmin, ..Self::new(shape[0], shape[1], box_size)? })
    }
}

impl From<Geometry> for Stored {
    fn from(Geometry { rows, cols, box_size, angular }: Geometry) -> Self {
        Self { shape: [rows, cols], box_size, arcmin: angular }
    }
}

impl Geometry {
    /// The paper's pixel, in Mpc/h.
    pub const PAPER_PIXEL: f64 = 1000.0 / 512.0;
    /// The depth of its slabs.
    pub const PAPER_DEPTH: f64 = 62.5;
    /// The most pixels along a side.
    pub const MAX_SIDE: usize = 16_384;

    /// Whether a pixel, and a depth if that is known, are within 1% of the paper's.
    pub fn is_papers(pixel: f64, depth: Option<f64>) -> bool {
        [pixel / Self::PAPER_PIXEL, depth.map_or(1.0, |depth| depth / Self::PAPER_DEPTH)]
            .iter()
            .all(|ratio| (ratio - 1.0).abs() <= 0.01)
    }

    /// A grid whose longer side is `box_size` Mpc/h.
    ///
    /// # Errors
    /// If a side is outside 4 to [`Self::MAX_SIDE`] pixels, or the box outside 10⁻³ to 10⁷ Mpc/h.
    pub fn new(rows: usize, cols: usize, box_size: f64) -> Result<Self> {
        ensure!(
            rows.min(cols) >= 4 && rows.max(cols) <= Self::MAX_SIDE,
            "maps of {rows}×{cols} pixels are outside the limits of 4 to {} a side",
            Self::MAX_SIDE
        );
        ensure!(
            (1e-3..=1e7).contains(&box_size),
            "the box size is {box_size}, but it must be between 0.001 and 1e7 Mpc/h"
        );
        Ok(Self { rows, cols, box_size, angular: false })
    }

    /// The same grid as a flat patch of sky, whose box size is in arcminutes.
    #[must_use]
    pub fn in_arcminutes(self) -> Self {
        Self { angular: true, ..self }
    }

    /// Another number of the same pixels.
    ///
    /// # Errors
    /// As [`Self::new`].
    pub fn resized(self, [rows, cols]: [usize; 2]) -> Result<Self> {
        let box_size = self.box_size * rows.max(cols) as f64 / self.rows.max(self.cols) as f64;
        Ok(Self { angular: self.angular, ..Self::new(rows, cols, box_size)? })
    }

    /// Whether it is a patch of sky.
    pub fn is_angular(&self) -> bool {
        self.angular
    }

    /// With rows and columns swapped.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }

    /// The name of the unit of area, or of its square.
    pub fn unit_of_area(&self, power: usize) -> &'static str {
        [["(Mpc/h)²", "(Mpc/h)⁴"], ["sr", "sr²"]][usize::from(self.angular)][power - 1]
    }

    /// The label of an axis of wavenumbers.
    pub fn wavenumber_label(&self) -> &'static str {
        if self.angular { "ℓ" } else { "k [h/Mpc]" }
    }

    fn longer_side(&self) -> f64 {
        if self.angular { (self.box_size / 60.0).to_radians() } else { self.box_size }
    }

    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    /// The number of pixels.
    pub fn pixels(&self) -> usize {
        self.rows * self.cols
    }

    /// The longer side, in Mpc/h or arcminutes.
    pub fn box_size(&self) -> f64 {
        self.box_size
    }

    /// The side of a pixel, in Mpc/h.
    pub fn pixel(&self) -> f64 {
        self.longer_side() / self.rows.max(self.cols) as f64
    }

    /// The area, in (Mpc/h)².
    pub fn area(&self) -> f64 {
        self.pixels() as f64 * self.pixel().powi(2)
    }

    /// k_F, the lowest wavenumber, in h/Mpc.
    pub fn fundamental(&self) -> f64 {
        TAU / self.longer_side()
    }

    /// π/pixel, in h/Mpc.
    pub fn nyquist(&self) -> f64 {
        PI / self.pixel()
    }

    /// The wavevector in h/Mpc of the mode with these signed indices along rows and columns.
    pub fn wavevector(&self, row: isize, col: isize) -> [f64; 2] {
        let unit = TAU / self.pixel();
        [unit * row as f64 / self.rows as f64, unit * col as f64 / self.cols as f64]
    }

    /// |k| in h/Mpc of the mode with these signed indices.
    pub fn wavenumber(&self, row: isize, col: isize) -> f64 {
        let [a, b] = self.wavevector(row, col);
        (a * a + b * b).sqrt()
    }

    /// Whether the shapes are equal, and the sizes too as far as single precision tells.
    pub fn matches(&self, other: &Self) -> bool {
        self.shape() == other.shape()
            && self.angular == other.angular
            && (self.box_size / other.box_size - 1.0).abs() < 1e-6
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pixel, unit) =
            (self.box_size / self.rows.max(self.cols) as f64, if self.angular { "arcmin" } else { "Mpc/h" });
        write!(f, "{}×{} pixels of {pixel:.4} {unit}", self.rows, self.cols)
    }
}
