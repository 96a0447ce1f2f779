//! Two marks that networks leave on maps. Each lives in so few pixels or modes that other
//! statistics average it away.

use super::{Estimator, Panel, Scoring, Series};
use crate::field::math::{sum_of, wide};
use crate::field::{Footprint, Geometry, Map, Spectrum};

/// The mean step in value across a periodic map's edge, over the mean step along that axis.
/// Padding with zeros or reflections makes it large.
pub struct Seam {
    periodic: bool,
}

impl Seam {
    /// A map that is not periodic has no bins.
    pub fn new(footprint: &Footprint) -> Self {
        Self { periodic: *footprint == Footprint::Periodic }
    }
}

impl Estimator for Seam {
    fn series(&self) -> Vec<Series> {
        let series =
            Series::new("seam", "Seam", ("axis", "axis"), vec![0.0, 1.0], Panel::None, Scoring::Relative);
        self.periodic.then_some(Series { alarm: Some(0.1), ..series }).into_iter().collect()
    }

    fn measure(&self, map: &Map, _: &Spectrum) -> Vec<f64> {
        if !self.periodic {
            return Vec::new();
        }
        let ([rows, cols], values) = (map.geometry().shape(), map.values());
        let (mut steps, mut inside, mut edge) = (vec![0.0; cols], [0.0; 2], [0.0; 2]);
        wide!(for (row, line) in values.chunks_exact(cols).enumerate() {
            for (axis, next) in
                [&values[(row + 1) % rows * cols..][..cols], &line[1..]].into_iter().enumerate()
            {
                steps.iter_mut().zip(line.iter().zip(next)).for_each(|(step, (a, b))| *step = (a - b).abs());
                let sums = if axis == 0 && row + 1 == rows { &mut edge } else { &mut inside };
                sums[axis] += sum_of(&steps[..next.len()], |step| step);
            }
            edge[1] += f64::from((line[0] - line[cols - 1]).abs());
        });
        let ratio = |axis: usize| {
            edge[axis] * [rows, cols][axis] as f64 / (edge[axis] + inside[axis]).max(f64::MIN_POSITIVE)
        };
        vec![ratio(0), ratio(1)]
    }
}

/// The amplitude of the modes that repeat every two or four pixels, over that of the modes around
/// them. Upsampling by transposed convolutions makes it large (Odena et al. 2016). The bins are
/// the checkerboard, stripes along each axis, and the mean of the patterns of period four.
pub struct Checkerboard {
    resolved: bool,
}

impl Checkerboard {
    /// Each bin's modes, in quarters of the sampling frequency.
    const MODES: [&[[usize; 2]]; 4] =
        [&[[2, 2]], &[[2, 0]], &[[0, 2]], &[[1, 0], [0, 1], [1, 1], [3, 1], [2, 1], [1, 2]]];

    /// A map of under 16 pixels a side has only empty bins.
    pub fn new(geometry: Geometry) -> Self {
        Self { resolved: geometry.shape().iter().all(|&side| side >= 16) }
    }
}

impl Estimator for Checkerboard {
    fn series(&self) -> Vec<Series> {
        let series = Series::new(
            "checkerboard",
            "Checkerboard",
            ("bin", "pattern"),
            vec![0.0, 1.0, 2.0, 3.0],
            Panel::None,
            Scoring::Relative,
        );
        vec![Series { alarm: Some(0.5), empty: (0..4).filter(|_| !self.resolved).collect(), ..series }]
    }

    fn measure(&self, _: &Map, spectrum: &Spectrum) -> Vec<f64> {
        let [rows, cols] = spectrum.shape();
        let contrast = |&[down, across]: &[usize; 2]| {
            let size = |a: isize, b: isize| {
                f64::from(
                    spectrum
                        .at(((down * rows + 2) / 4) as isize + a, ((across * cols + 2) / 4) as isize + b)
                        .norm(),
                )
            };
            // The square three modes away, which a taper's leakage hardly reaches.
            let around = (-3..3)
                .map(|step| size(step, -3) + size(3, step) + size(-step, 3) + size(-3, -step))
                .sum::<f64>()
                / 24.0;
            let own = size(0, 0);
            // A pattern on an otherwise smooth map must not overflow.
            if self.resolved && own > 0.0 { own / around.max(1e-3 * own) } else { 0.0 }
        };
        Self::MODES.iter().map(|modes| modes.iter().map(contrast).sum::<f64>() / modes.len() as f64).collect()
    }
}
