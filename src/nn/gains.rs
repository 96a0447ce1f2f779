//! Learned radial filters, which serve maps of any size.

use super::tensor;
use crate::field::Rings;
use burn::tensor::Tensor;

/// Each radial gain is piecewise linear in √k between this many knots.
pub(super) const KNOTS: usize = 12;

/// A row of ring gains for each filter: its `first` gain, against k over the Nyquist frequency, plus its knots'.
pub(super) fn radial_gains(
    knots: Tensor<2>,
    first: &[fn(f64) -> f64],
    rings: &Rings,
    pass_mean: bool,
) -> Tensor<2> {
    let k: Vec<f64> = rings.wavenumbers().iter().map(|k| k / rings.geometry().nyquist()).collect();
    let device = knots.device();
    let table = |rows: usize, value: &dyn Fn(usize, f64) -> f64| {
        let values = (0..rows).flat_map(|row| {
            k.iter().map(move |&k| if k > 0.0 || pass_mean { value(row, k) as f32 } else { 0.0 })
        });
        tensor(values.collect(), [rows, k.len()], &device)
    };
    let hats = table(KNOTS, &|knot, k| {
        (1.0 - ((k / 2_f64.sqrt()).sqrt() * (KNOTS - 1) as f64 - knot as f64).abs()).max(0.0)
    });
    knots.reshape([first.len(), KNOTS]).matmul(hats) + table(first.len(), &|row, k| first[row](k))
}
