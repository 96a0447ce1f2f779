//! Moving each pixel's mass, and painting it back with a quadratic spline.

use super::math::wide;
use super::spline::{locate, quadratic_slopes, weights, wrapped};

/// A mass and a displacement for each pixel of a periodic map.
pub struct Warp<'a> {
    /// `[rows, cols]`.
    pub shape: [usize; 2],
    /// The displacement along each axis, in pixels.
    pub displacement: [&'a [f32]; 2],
    /// The mass that each pixel carries.
    pub mass: &'a [f32],
}

impl Warp<'_> {
    /// Calls `visit(pixel, nodes reached along each axis, place within them)`.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, [[usize; 3]; 2], [f32; 2])) {
        let [rows, cols] = self.shape;
        for row in 0..rows {
            for col in 0..cols {
                let at = row * cols + col;
                // The whole part is added as an integer, so that a shifted map rounds the same way.
                let ((down, t), (across, u)) =
                    (locate::<3>(self.displacement[0][at]), locate::<3>(self.displacement[1][at]));
                visit(
                    at,
                    [
                        wrapped(down.wrapping_add(row as i32), rows),
                        wrapped(across.wrapping_add(col as i32), cols),
                    ],
                    [t, u],
                );
            }
        }
    }

    /// The mass in each pixel afterwards.
    pub fn paint(&self) -> Vec<f32> {
        let mut painted = vec![0.0; self.mass.len()];
        wide!(self.each(
            #[inline(always)]
            |at, [rows, cols], [t, u]| {
                for (row, down) in rows.into_iter().zip(weights::<3>(t)) {
                    for (col, across) in cols.into_iter().zip(weights::<3>(u)) {
                        painted[row * self.shape[1] + col] += self.mass[at] * down * across;
                    }
                }
            }
        ));
        painted
    }

    /// The gradients with respect to the two displacements and the mass, one after the other,
    /// given that with respect to [`Self::paint`].
    pub fn paint_adjoint(&self, gradient: &[f32]) -> Vec<f32> {
        let pixels = self.mass.len();
        let mut out = vec![0.0; 3 * pixels];
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        wide!(self.each(
            #[inline(always)]
            |at, [rows, cols], [t, u]| {
                let patch = rows.map(|row| cols.map(|col| gradient[row * self.shape[1] + col]));
                let (level, sloped) = (
                    patch.map(|line| dot(line, weights(u))),
                    patch.map(|line| dot(line, quadratic_slopes(u))),
                );
                out[at] = self.mass[at] * dot(level, quadratic_slopes(t));
                out[pixels + at] = self.mass[at] * dot(sloped, weights(t));
                out[2 * pixels + at] = dot(level, weights(t));
            }
        ));
        out
    }
}
