//! The modes within a band of |k|.

use super::{Geometry, Spectrum};
use rustfft::FftNum;
use rustfft::num_complex::Complex;
use std::ops::Range;

/// The modes with |k| in a range, less the mean. They keep their indices on any grid that holds them.
#[derive(Clone, Debug)]
pub struct Shell {
    /// (signed row, column) of each mode whose column is not negative.
    modes: Vec<(i16, u16)>,
}

impl Shell {
    /// The shell of a geometry with |k| in `band`, in h/Mpc, leaving out the Nyquist row and column.
    pub fn new(geometry: Geometry, band: Range<f64>) -> Self {
        let ([rows, cols], step) = (geometry.shape(), geometry.wavevector(1, 1));
        // Round k's are often exactly on a mode. The nudge puts such a mode on the same side everywhere.
        let [low, high] = [band.start.max(1e-3 * geometry.fundamental()), band.end].map(|k| k * (1.0 - 1e-9));
        let mut modes = Vec::new();
        for col in 0..cols.div_ceil(2) {
            let first_row_at =
                |k: f64| ((k * k - (col as f64 * step[1]).powi(2)).max(0.0).sqrt() / step[0]).ceil() as usize;
            for row in first_row_at(low)..first_row_at(high).min(rows.div_ceil(2)) {
                modes.push((row as i16, col as u16));
                if row > 0 {
                    modes.push((-(row as i16), col as u16));
                }
            }
        }
        Self { modes }
    }

    /// The highest |row| and column index.
    pub fn reach(&self) -> [usize; 2] {
        self.modes().fold([0, 0], |[rows, cols], (row, col)| [rows.max(row.unsigned_abs()), cols.max(col)])
    }

    /// The signed row and the column of each stored mode.
    pub fn modes(&self) -> impl Iterator<Item = (isize, usize)> + '_ {
        self.modes.iter().map(|&(row, col)| (isize::from(row), usize::from(col)))
    }

    /// The sum over the whole plane of a value that is the same for a mode and its conjugate.
    #[inline(always)]
    pub fn sum(&self, value: impl Fn(isize, usize) -> f64) -> f64 {
        self.modes().map(|(row, col)| if col == 0 { 1.0 } else { 2.0 } * value(row, col)).sum()
    }

    /// Adds `value(row, col)` to each of this shell's modes in `spectrum`.
    #[inline(always)]
    pub fn add_to<T: FftNum>(&self, spectrum: &mut Spectrum<T>, value: impl Fn(isize, usize) -> Complex<T>) {
        for (row, col) in self.modes() {
            let at = spectrum.index(row, col);
            spectrum.modes[at] = spectrum.modes[at] + value(row, col);
        }
    }
}
