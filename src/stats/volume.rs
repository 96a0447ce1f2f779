//! The power spectrum of a cube, in (Mpc/h)³.

use crate::field::{Cube, Spline};
use std::f64::consts::TAU;

/// The mean k and P(k) in each shell `i <= |k| / k_F < i + 1` below the Nyquist frequency, from
/// `i` = 1, with the assignment window divided out. Shot noise is left in.
pub fn volume_power(cube: Cube, box_size: f64, spline: Spline) -> Vec<[f64; 2]> {
    let side = cube.side();
    let windows: Vec<f64> =
        (0..=side / 2).map(|index| spline.window(TAU * index as f64 / side as f64).powi(2)).collect();
    let mut sums = vec![[0.0; 3]; side / 2];
    for (index, mode) in cube.forward().iter() {
        let [x, y, z] = index.map(isize::unsigned_abs);
        let radius = ((x * x + y * y + z * z) as f64).sqrt();
        if let Some([count, k, power]) = sums.get_mut(radius as usize) {
            let weight = if z == 0 { 0.5 } else { 1.0 };
            *count += weight;
            *k += weight * radius;
            *power += weight * f64::from(mode.norm_sqr()) / (windows[x] * windows[y] * windows[z]);
        }
    }
    let unit = (box_size / (side * side) as f64).powi(3);
    sums[1..].iter().map(|[count, k, power]| [TAU / box_size * k / count, unit * power / count]).collect()
}
