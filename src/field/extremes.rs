//! The sharpest spike and the deepest hole in a map of δ.

use super::Map;
use serde::{Deserialize, Serialize};

/// How far a map goes, or may go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// The largest ratio of a pixel's density to the mean of its four neighbours'.
    pub sharpness: f32,
    /// The lowest density.
    pub lowest: f32,
}

/// Calls `visit(pixel, its four neighbours)` for each pixel of a periodic map.
fn each([rows, cols]: [usize; 2], mut visit: impl FnMut(usize, [usize; 4])) {
    for row in 0..rows {
        let [above, here, below] = [row + rows - 1, row, row + 1].map(|row| row % rows * cols);
        for col in 0..cols {
            let (left, right) =
                (if col == 0 { cols } else { col } - 1, if col + 1 == cols { 0 } else { col + 1 });
            visit(here + col, [above + col, below + col, here + left, here + right]);
        }
    }
}

fn mean_density(values: &[f32], around: [usize; 4]) -> f32 {
    (1.0 + around.iter().map(|&at| values[at]).sum::<f32>() / 4.0).max(1e-6)
}

impl Reach {
    /// A map's.
    pub fn of(map: &Map) -> Self {
        let (values, mut reach) = (map.values(), Self { sharpness: 0.0, lowest: f32::MAX });
        each(map.geometry().shape(), |at, around| {
            reach = reach.or(Self {
                sharpness: (1.0 + values[at]) / mean_density(values, around),
                lowest: 1.0 + values[at],
            });
        });
        reach
    }

    /// The further of each.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { sharpness: self.sharpness.max(other.sharpness), lowest: self.lowest.min(other.lowest) }
    }

    /// The values of a map with deeper holes filled, and with a sharper spike's excess given to its neighbours.
    pub fn restrain(self, map: &Map) -> Vec<f32> {
        let mut values: Vec<f32> = map.values().iter().map(|delta| delta.max(self.lowest - 1.0)).collect();
        each(map.geometry().shape(), |at, around| {
            let excess = (1.0 + values[at] - self.sharpness * mean_density(&values, around))
                / (1.0 + self.sharpness / 4.0);
            if excess > 0.0 {
                values[at] -= excess;
                around.iter().for_each(|&neighbour| values[neighbour] += excess / 4.0);
            }
        });
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_at_the_edge_keeps_its_mass_and_a_hole_is_filled() {
        let mut values = ndarray::Array2::zeros((5, 6));
        (values[[0, 5]], values[[2, 2]]) = (9.0, -0.75);
        let (map, limits) = (Map::overdensity(&values, 10.0).unwrap(), Reach { sharpness: 4.0, lowest: 0.5 });
        assert_eq!(Reach::of(&map), Reach { sharpness: 10.0, lowest: 0.25 });
        let kept = Map::new(map.geometry(), map.quantity(), limits.restrain(&map)).unwrap();
        assert_eq!((Reach::of(&kept), kept.values().iter().sum::<f32>()), (limits, 8.5));
    }
}
