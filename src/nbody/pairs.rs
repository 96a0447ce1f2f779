//! The short-range force, summed over pairs.
//!
//! The mesh gives the force of a ball of radius R whose density goes as (1 − r²/R²)². What is left
//! of Newton's force vanishes beyond R, and inside it the ball's part is a polynomial in r².

use crate::field::Cells;
use fearless_simd::{f32x8, prelude::*, u32x8};

/// R, in mesh cells.
pub(super) const RANGE: f32 = 2.66;
/// Cells are R wide along the first two axes, and this many times thinner along the last.
pub(super) const THINNER: usize = 2;

/// The ball's Fourier transform, 105 j₃(kR)/(kR)³.
pub(super) fn softened_mass_transform(k: f64) -> f64 {
    let x = k * f64::from(RANGE);
    if x < 0.3 {
        return 1.0 - x * x / 18.0 + x.powi(4) / 792.0;
    }
    105.0 * ((15.0 - 6.0 * x * x) * x.sin() - (15.0 - x * x) * x * x.cos()) / x.powi(7)
}

/// The particles of a column of cells and of the eight around it, merged in order of the last axis
/// and with periodic images in place. Any particle's neighbours are then one contiguous run.
#[derive(Default)]
pub(super) struct Neighbours {
    coordinates: [Vec<f32>; 3],
    /// Where each layer starts. [`THINNER`] layers of images come first, and as many last.
    starts: Vec<u32>,
    next: Vec<u32>,
}

impl Neighbours {
    #[inline(always)]
    pub fn gather(
        &mut self,
        cells: &Cells,
        positions: &[[f32; 3]],
        layer_of: &[u16],
        side: f32,
        [x, y]: [usize; 2],
    ) {
        let [across, _, layers] = cells.shape;
        let around = |index: usize| {
            [
                (if index == 0 { (across - 1, -side) } else { (index - 1, 0.0) }),
                (index, 0.0),
                if index + 1 == across { (0, side) } else { (index + 1, 0.0) },
            ]
        };
        let columns = around(x).map(|(x, dx)| {
            around(y).map(|(y, dy)| (&cells.starts[(x * across + y) * layers..][..=layers], dx, dy))
        });
        let columns = columns.as_flattened();

        self.next.clear();
        self.next.resize(layers + 1, 0);
        for (starts, ..) in columns {
            self.next.iter_mut().zip(*starts).for_each(|(next, start)| *next += start - starts[0]);
        }
        let (total, last_layers) = (self.next[layers], self.next[layers - THINNER]);
        let (below, above) = (total - last_layers, self.next[THINNER]);
        self.starts.clear();
        self.starts.extend(self.next[layers - THINNER..layers].iter().map(|start| start - last_layers));
        self.starts.extend(self.next[..layers].iter().map(|start| start + below));
        self.starts.extend(self.next[..=THINNER].iter().map(|start| start + below + total));

        let [below, total, above] = [below, total, above].map(|count| count as usize);
        self.coordinates.iter_mut().for_each(|values| values.resize(below + total + above + 8, 0.0));
        let [xs, ys, zs] = &mut self.coordinates;
        let (next, length) = (&mut self.next[..layers], xs.len());
        let (xs, ys, zs) = (&mut xs[..length], &mut ys[..length], &mut zs[..length]);
        for &(starts, dx, dy) in columns {
            let range = starts[0] as usize..starts[layers] as usize;
            for (position, &layer) in positions[range.clone()].iter().zip(&layer_of[range]) {
                let at = below + next[usize::from(layer)] as usize;
                (xs[at], ys[at], zs[at]) = (position[0] + dx, position[1] + dy, position[2]);
                next[usize::from(layer)] += 1;
            }
        }
        for values in [&mut *xs, &mut *ys, &mut *zs] {
            values.copy_within(total..total + below, 0);
            values.copy_within(below..below + above, below + total);
        }
        zs[..below].iter_mut().for_each(|z| *z -= side);
        zs[below + total..].iter_mut().for_each(|z| *z += side);
        // A vector may read past the end, so put what is there out of range.
        zs[below + total + above..].fill(3.0 * side);
    }

    /// Σ r/r³ over the neighbours of a particle in `layer`, less the mesh's part. Within the
    /// softening length the force is that of a uniform ball.
    #[inline(always)]
    pub fn pull<S: Simd>(&self, simd: S, position: [f32; 3], layer: usize, softening: f32) -> [f32; 3] {
        let (first, end) = (self.starts[layer] as usize, self.starts[layer + 2 * THINNER + 1] as usize);
        // Arrays are written out here, since `map` is not inlined into code for a wider SIMD.
        let ([xs, ys, zs], run) = (&self.coordinates, first..end + 7);
        let (xs, ys, zs) = (
            xs[run.clone()].as_chunks::<8>().0,
            ys[run.clone()].as_chunks::<8>().0,
            zs[run].as_chunks::<8>().0,
        );
        let splat = |value: f32| f32x8::splat(simd, value);

        let ball = [
            splat(35.0 / RANGE.powi(3) / 8.0),
            splat(-42.0 / RANGE.powi(5) / 8.0),
            splat(15.0 / RANGE.powi(7) / 8.0),
        ];
        let here = [splat(position[0]), splat(position[1]), splat(position[2])];
        let (floor, mut sums) = (splat(softening * softening), [splat(0.0); 3]);
        for ((x, y), z) in xs.iter().zip(ys).zip(zs) {
            let (dx, dy, dz) = (
                f32x8::from_slice(simd, x) - here[0],
                f32x8::from_slice(simd, y) - here[1],
                f32x8::from_slice(simd, z) - here[2],
            );
            let squared = dx.mul_add(dx, dy.mul_add(dy, dz * dz)).max(floor);
            // 1/√ to 0.07%, from the bits and one tuned Newton step, with the constants that J. Kadlec found.
            let guess: f32x8<S> =
                (u32x8::splat(simd, 0x5F1F_FFF9) - (squared.bitcast::<u32x8<S>>() >> 1)).bitcast();
            let inverse = guess * (guess * guess * squared).mul_add(-0.703_952_25, splat(1.681_914_1));
            // Beyond R the polynomial is the larger, so no mask is needed.
            let strength = (inverse * inverse)
                .mul_sub(inverse, squared.mul_add(ball[2], ball[1]).mul_add(squared, ball[0]))
                .max(splat(0.0));
            sums =
                [dx.mul_add(strength, sums[0]), dy.mul_add(strength, sums[1]), dz.mul_add(strength, sums[2])];
        }
        [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
    }
}
