//! The B-splines that assign mass to a grid (Hockney & Eastwood 1988). Nodes sit at whole coordinates.

use super::math::sinc;
use serde::{Deserialize, Serialize};

/// A mass-assignment scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Spline {
    /// Nearest grid point
    Ngp = 1,
    /// Cloud in cell
    Cic = 2,
    /// Triangular-shaped cloud
    Tsc = 3,
    /// Piecewise cubic spline
    Pcs = 4,
}

impl Spline {
    /// The factor on a mode's amplitude along one axis, at `phase` = k × pixel.
    pub fn window(self, phase: f64) -> f64 {
        sinc(phase / 2.0).powi(self as i32)
    }
}

/// The first of the `N` nodes that a point at `x` reaches, and the point's place `t` in [0, 1]
/// within the stretch over which that stays so.
#[inline(always)]
pub(crate) fn locate<const N: usize>(x: f32) -> (i32, f32) {
    let below = x.floor();
    let past = x - below + if N % 2 == 1 { 0.5 } else { 0.0 };
    let next = N % 2 == 1 && past >= 1.0;
    // Adding 1.5·2²³ leaves a whole number in the low bits, at less cost than a checked cast.
    let whole = ((below + 12_582_912.0).to_bits() as i32).wrapping_sub(0x4B40_0000);
    (whole.wrapping_add(i32::from(next) - (N as i32 - 1) / 2), if next { past - 1.0 } else { past })
}

/// The shares of those `N` nodes.
#[inline(always)]
pub(crate) fn weights<const N: usize>(t: f32) -> [f32; N] {
    let s = 1.0 - t;
    let outer = |t: f32| t * t * t * (1.0 / 6.0);
    let inner = |t: f32| 2.0 / 3.0 + t * t * (0.5 * t - 1.0);
    let all = match N {
        1 => [1.0, 0.0, 0.0, 0.0],
        2 => [s, t, 0.0, 0.0],
        3 => [0.5 * s * s, 0.5 + s * t, 0.5 * t * t, 0.0],
        _ => [outer(s), inner(t), inner(s), outer(t)],
    };
    std::array::from_fn(|node| all[node])
}

/// The derivatives of the quadratic spline's shares with respect to the point's position.
#[inline(always)]
pub(crate) fn quadratic_slopes(t: f32) -> [f32; 3] {
    [t - 1.0, 1.0 - 2.0 * t, t]
}

/// `N` consecutive nodes from `first`, on a periodic axis.
#[inline(always)]
pub(crate) fn wrapped<const N: usize>(first: i32, side: usize) -> [usize; N] {
    if first >= 0 && first as usize + N <= side {
        std::array::from_fn(|node| first as usize + node)
    } else {
        std::array::from_fn(|node| (i64::from(first) + node as i64).rem_euclid(side as i64) as usize)
    }
}
