//! A periodic blur of ¼, ½ and ¼ along each axis, which leaves nothing that repeats every two pixels.

use super::operation::{Inputs, Operation};
use crate::field::math::wide;

/// Takes `[maps, rows, cols]`. This is its own adjoint.
#[derive(Debug)]
pub(super) struct Blur(pub [usize; 3]);

impl Operation for Blur {
    fn shape(&self) -> Vec<usize> {
        self.0.into()
    }

    fn forward(&self, [maps, ..]: Inputs) -> Vec<f32> {
        let [_, rows, cols] = self.0;
        let (mut blurred, mut line) = (vec![0.0; maps.len()], vec![0.0; cols + 2]);
        let mix = |out: &mut [f32], [before, here, after]: [&[f32]; 3]| {
            wide!(
                for ((out, here), (before, after)) in out.iter_mut().zip(here).zip(before.iter().zip(after)) {
                    *out = 0.5 * here + 0.25 * (before + after);
                }
            )
        };
        for (at, out) in blurred.chunks_exact_mut(cols).enumerate() {
            let row = |step: usize| &maps[(at / rows * rows + (at + step) % rows) * cols..][..cols];
            mix(&mut line[1..], [rows - 1, 0, 1].map(row));
            (line[0], line[cols + 1]) = (line[cols], line[1]);
            mix(out, [0, 1, 2].map(|start| &line[start..]));
        }
        blurred
    }

    fn needs_inputs(&self) -> bool {
        false
    }

    fn backward(&self, _: Inputs, gradient: &[f32], _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.forward([gradient; 3])]
    }
}

#[cfg(test)]
mod tests {
    use super::super::operation::assert_adjoint;
    use super::*;

    #[test]
    fn a_point_spreads_around_the_edges_of_its_own_map() {
        let mut maps = [0.0; 24];
        maps[12] = 16.0;
        let spread = [4.0, 2.0, 0.0, 2.0, 2.0, 1.0, 0.0, 1.0, 2.0, 1.0, 0.0, 1.0];
        assert_eq!(Blur([2, 3, 4]).forward([&maps; 3]), [[0.0; 12], spread].concat());
        assert_adjoint(&Blur([2, 5, 7]), &[70]);
    }
}
