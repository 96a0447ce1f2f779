//! The part of a map that counts, and whether its edges join.

use super::math::{dot, mean, sum_of};
use crate::Result;
use crate::error::ensure;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::f32::consts::FRAC_PI_2;
use std::fmt;
use std::sync::Arc;

/// Where a map ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Footprint {
    /// Each edge joins the opposite one.
    #[default]
    Periodic,
    /// The map ends at its edges.
    Bounded,
    /// The map ends at its edges, and only some pixels count.
    Masked(Mask),
}

/// The pixels that count, row by row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Runs", into = "Runs")]
pub struct Mask {
    shape: [usize; 2],
    kept: Arc<[bool]>,
}

/// The lengths of runs of pixels that are left out and kept, in turn.
#[derive(Serialize, Deserialize)]
struct Runs {
    shape: [usize; 2],
    runs: Vec<u32>,
}

impl From<Mask> for Runs {
    fn from(Mask { shape, kept }: Mask) -> Self {
        let runs = kept.chunk_by(bool::eq).map(|run| run.len() as u32);
        Self { shape, runs: kept[0].then_some(0).into_iter().chain(runs).collect() }
    }
}

impl TryFrom<Runs> for Mask {
    type Error = crate::Error;
    fn try_from(Runs { shape, runs }: Runs) -> Result<Self> {
        let pixels = super::Geometry::new(shape[0], shape[1], 1.0)?.pixels();
        ensure!(
            runs.iter().map(|&run| run as usize).sum::<usize>() == pixels,
            "the mask does not fill {shape:?}"
        );
        let kept =
            runs.iter().enumerate().flat_map(|(at, &run)| std::iter::repeat_n(at % 2 == 1, run as usize));
        Self::new(shape, kept.collect())
    }
}

impl Mask {
    /// # Errors
    /// If `kept` does not fill the shape, or keeps nothing.
    pub fn new(shape: [usize; 2], kept: Vec<bool>) -> Result<Self> {
        ensure!(kept.len() == shape[0] * shape[1], "the mask does not fill {shape:?}");
        ensure!(kept.contains(&true), "the mask keeps no pixel"; "a mask is 1 where the map counts, and 0 elsewhere");
        Ok(Self { shape, kept: kept.into() })
    }

    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Whether each pixel counts.
    pub fn kept(&self) -> &[bool] {
        &self.kept
    }

    /// The number of pixels that count.
    pub fn count(&self) -> usize {
        self.kept.iter().filter(|&&kept| kept).count()
    }
}

impl Footprint {
    /// The mask, if there is one.
    pub fn mask(&self) -> Option<&Mask> {
        if let Self::Masked(mask) = self { Some(mask) } else { None }
    }

    /// # Errors
    /// If there is a mask of another shape.
    pub fn check(&self, shape: [usize; 2]) -> Result<()> {
        let own = self.mask().map_or(shape, Mask::shape);
        ensure!(own == shape, "the mask has shape {own:?}, but the maps have {shape:?}"; "give the mask the maps' shape");
        Ok(())
    }

    /// The values of the pixels that count.
    pub fn select<'a>(&self, values: &'a [f32]) -> Cow<'a, [f32]> {
        self.mask().map_or(values.into(), |mask| {
            values.iter().zip(mask.kept()).filter(|(_, kept)| **kept).map(|(&value, _)| value).collect()
        })
    }

    /// The king's moves from each pixel to the nearest one that does not count, up to 255.
    /// `None` for a periodic map.
    pub fn depths(&self, [rows, cols]: [usize; 2]) -> Option<Vec<u8>> {
        let mut depths: Vec<u8> = match self {
            Self::Periodic => return None,
            Self::Bounded => vec![255; rows * cols],
            Self::Masked(mask) => mask.kept.iter().map(|&kept| 255 * u8::from(kept)).collect(),
        };
        // One sweep from each end (Rosenfeld & Pfaltz 1966).
        for _ in 0..2 {
            for at in 0..rows * cols {
                let nearest = if at < cols || at % cols == 0 || at % cols == cols - 1 {
                    0
                } else {
                    depths[at - 1]
                        .min(depths[at - cols - 1])
                        .min(depths[at - cols])
                        .min(depths[at - cols + 1])
                };
                depths[at] = depths[at].min(nearest.saturating_add(1));
            }
            depths.reverse();
        }
        Some(depths)
    }

    /// What a map is multiplied by before its transform: a sin² taper over a sixteenth of the
    /// shorter side, at most 16 pixels, scaled to a mean square of 1. `None` for a periodic map.
    pub fn taper(&self, shape: [usize; 2]) -> Option<Vec<f32>> {
        let reach = (shape[0].min(shape[1]) / 16).clamp(1, 16) as f32 + 1.0;
        let rise = |&depth: &u8| (FRAC_PI_2 * (f32::from(depth) / reach).min(1.0)).sin().powi(2);
        let taper: Vec<f32> = self.depths(shape)?.iter().map(rise).collect();
        let rms = (sum_of(&taper, |weight| weight * weight) / taper.len() as f64).sqrt() as f32;
        Some(taper.iter().map(|weight| weight / rms).collect())
    }
}

/// A map times its [`Footprint::taper`], less its mean, which would leak into every mode.
pub fn tapered<'a>(values: &'a [f32], taper: Option<&[f32]>) -> Cow<'a, [f32]> {
    taper.map_or(values.into(), |taper| {
        let level = (dot([values, taper]) / (mean(taper) * taper.len() as f64)) as f32;
        values.iter().zip(taper).map(|(value, weight)| (value - level) * weight).collect()
    })
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Periodic => f.write_str("periodic"),
            Self::Bounded => f.write_str("not periodic"),
            Self::Masked(mask) => write!(f, "masked to {} pixels", mask.count()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, seed::white_noise};

    #[test]
    fn depths_equal_a_search_and_a_mask_comes_back_from_its_runs() {
        for seed in 0..20 {
            let kept: Vec<bool> =
                white_noise(&mut Seed(seed).stream("", 0), 300).iter().map(|&x| x < 1.8).collect();
            let footprint = Footprint::Masked(Mask::new([15, 20], kept.clone()).unwrap());
            for (at, depth) in footprint.depths([15, 20]).unwrap().into_iter().enumerate() {
                let (row, col) = (at / 20, at % 20);
                let holes = (0..300)
                    .filter(|&hole| !kept[hole])
                    .map(|hole| row.abs_diff(hole / 20).max(col.abs_diff(hole % 20)));
                assert_eq!(Some(depth.into()), holes.chain([row + 1, col + 1, 15 - row, 20 - col]).min());
            }
            assert_eq!(footprint, serde_json::from_str(&serde_json::to_string(&footprint).unwrap()).unwrap());
        }
    }
}
