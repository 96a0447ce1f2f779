//! Finds candidates that repeat each other or copy the reference, also after a periodic shift, a
//! flip, a quarter turn, a change of scale or a little noise.
//!
//! The sizes of a map's lowest Fourier modes, pooled over those that flips and turns exchange, are
//! a fingerprint that none of these changes. Maps with like fingerprints are then laid over each
//! other in every way, since different maps can share their amplitudes.

use crate::field::{Fft, Geometry, Map, Spectrum, tapered};
use crate::{Maps, Result};
use ndarray::{Array2, Axis, s};
use rayon::prelude::*;
use serde::Serialize;

pub(super) const KEY: &str = "copies";

/// The shortest side at which two maps cannot match by chance.
pub(super) const MIN_SIDE: usize = 16;
/// The most candidates that are looked up, each among all maps, which keeps the time linear.
const MAX_QUERIES: usize = 4096;
/// The most pairs that are laid over each other.
const MAX_SUSPECTS: usize = 64;
const ORBITS: usize = 193;
/// Independent maps' fingerprints correlate at 0 ± 0.09.
const SUSPECT: f32 = 0.7;
/// The correlation of pixels that makes a copy.
const ALIKE: f32 = 0.9;
/// The same for kin, and for maps so smooth or so small that they can be alike by chance.
const EQUAL: f32 = 0.9999;
/// The fewest modes that rule out that chance.
const MIN_MODES: f64 = 100.0;

/// A candidate that matches another map.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Duplicate {
    /// The candidate's index.
    pub candidate: usize,
    /// The other map's index.
    pub original: usize,
    /// Whether that is in the reference, or is an earlier candidate.
    pub of_reference: bool,
    /// The correlation of their pixels, at the best shift, flip and turn.
    pub correlation: f32,
}

struct Matcher {
    geometry: Geometry,
    fft: Fft,
    taper: Option<Vec<f32>>,
    /// The indices of the lowest modes, by rising k.
    orbits: Vec<[isize; 2]>,
}

impl Matcher {
    fn new(maps: &Maps) -> Self {
        let geometry = maps.geometry();
        let shape @ [rows, cols] = geometry.shape();
        let reach = |side: usize| 0..side.div_ceil(2).min(ORBITS + 1) as isize;
        let all = reach(rows).flat_map(|row| reach(cols).map(move |col| [row, col]));
        let mut orbits: Vec<[isize; 2]> =
            all.skip(1).filter(|[row, col]| rows != cols || row >= col).collect();
        orbits.sort_by_key(|[row, col]| (row * cols as isize).pow(2) + (col * rows as isize).pow(2));
        orbits.truncate(ORBITS);
        Self { geometry, fft: Fft::new(shape), taper: maps.footprint.taper(shape), orbits }
    }

    /// The steps in ln(power) from each orbit to the next, scaled to unit length, and then the mean ln(power).
    fn fingerprint(&self, map: &Map) -> Vec<f32> {
        let square = self.geometry == self.geometry.transposed();
        let columns =
            self.orbits.iter().map(|&[row, col]| if square { row } else { col }).max().unwrap_or(0) + 1;
        let spectrum =
            self.fft.forward_columns(&tapered(map.values(), self.taper.as_deref()), columns as usize);
        let power = |row: isize, col: isize| {
            [row, -row].map(|row| f64::from(spectrum.at(row, col).norm()).powi(2)).iter().sum::<f64>()
        };
        let level = |&[row, col]: &[isize; 2]| {
            (power(row, col) + if square { power(col, row) } else { 0.0 } + 1e-60).ln() as f32
        };
        let levels: Vec<f32> = self.orbits.iter().map(level).collect();
        let steps = levels.windows(2).map(|pair| pair[1] - pair[0]);
        let length = steps.clone().map(|step| step * step).sum::<f32>().sqrt().max(1e-3);
        steps.map(|step| step / length).chain([levels.iter().sum::<f32>() / levels.len() as f32]).collect()
    }

    /// Modes weighted by √k, so that a few large waves cannot make two maps alike.
    fn sharpened(&self, map: &Map) -> Spectrum {
        let mut spectrum = self.fft.forward(&tapered(map.values(), self.taper.as_deref()));
        spectrum.update(|row, col, mode| {
            mode * (self.geometry.wavenumber(row, col) / self.geometry.nyquist()).sqrt() as f32
        });
        let rms = crate::field::math::deviation(&self.fft.inverse(spectrum.clone())).max(1e-30);
        spectrum.update(|_, _, mode| mode / (rms * (self.geometry.pixels() as f64).sqrt()) as f32);
        spectrum
    }

    /// How many independent modes of equal size these are worth.
    fn effective_modes(&self, sharpened: &Spectrum) -> f64 {
        let worth = |weights: &mut dyn Iterator<Item = f32>| {
            let [sum, squares] = weights
                .map(f64::from)
                .fold([0.0; 2], |[sum, squares], weight| [sum + weight, squares + weight * weight]);
            sum * sum / squares.max(1e-200)
        };
        let area = self
            .taper
            .as_ref()
            .map_or(1.0, |taper| worth(&mut taper.iter().map(|weight| weight * weight)) / taper.len() as f64);
        2.0 * area * worth(&mut sharpened.modes.iter().map(|mode| mode.norm_sqr()))
    }

    /// The correlation at which one map is a copy of the other, if it is.
    fn copy(&self, first: &Map, second: &Map, kin: bool) -> Option<f32> {
        let fixed = self.sharpened(first);
        let needed = if kin || self.effective_modes(&fixed) < MIN_MODES { EQUAL } else { ALIKE };
        let ways = if self.geometry == self.geometry.transposed() { 8 } else { 4 };
        let best = |way: u8| {
            let mut product = self.sharpened(&second.moved([0, 0], [way & 1 > 0, way & 2 > 0], way & 4 > 0));
            product.modes.iter_mut().zip(&fixed.modes).for_each(|(mode, fixed)| *mode *= fixed.conj());
            self.fft.inverse(product).into_iter().fold(0.0, f32::max).min(1.0)
        };
        (0..ways).map(best).find(|&correlation| correlation > needed)
    }
}

/// The copies among the likeliest suspects, by rising index. Kin may be alike, and are copies only
/// if they are equal. `is_kin` is given a candidate and a map, the reference's being counted last.
pub(super) fn find(
    candidate: &Maps,
    reference: Option<&Maps>,
    is_kin: impl Fn(usize, usize) -> bool + Sync,
) -> Result<Vec<Duplicate>> {
    let (matcher, count) = (Matcher::new(candidate), candidate.count());
    let (mut prints, width) = (Vec::new(), matcher.orbits.len());
    for maps in [candidate].into_iter().chain(reference) {
        maps.stream(
            "looking for copies",
            |map| Ok(matcher.fingerprint(&map)),
            |print| {
                prints.extend(print);
                Ok(())
            },
        )?;
    }
    let all = Array2::from_shape_vec((prints.len() / width, width), prints)
        .expect("fingerprints are of one length");
    let (prints, levels) = (all.slice(s![.., ..width - 1]), all.column(width - 1));

    let queries: Vec<usize> = crate::maps::spread_evenly(count, MAX_QUERIES).collect();
    let look_up = |queries: &[usize]| {
        let mut best = vec![(SUSPECT, None); queries.len()];
        let asked = prints.select(Axis(0), queries);
        for (first, block) in (0..).step_by(4096).zip(prints.axis_chunks_iter(Axis(0), 4096)) {
            for ((&index, row), best) in queries.iter().zip(asked.dot(&block.t()).rows()).zip(&mut best) {
                for (other, &likeness) in (first..).zip(row).filter(|(other, _)| *other != index) {
                    if likeness > best.0
                        && (!is_kin(index, other)
                            || likeness > EQUAL && (levels[index] - levels[other]).abs() < 2e-3)
                    {
                        *best = (likeness, Some(other));
                    }
                }
            }
        }
        queries
            .iter()
            .zip(best)
            .filter_map(|(&index, (likeness, other))| Some((likeness, index, other?)))
            .collect::<Vec<_>>()
    };
    let mut suspects: Vec<(f32, usize, usize)> = queries.par_chunks(64).flat_map_iter(look_up).collect();
    suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
    suspects.truncate(MAX_SUSPECTS);

    let confirm = |&(_, index, other): &(f32, usize, usize)| {
        let (of_reference, source, kin) =
            (other >= count, reference.filter(|_| other >= count), is_kin(index, other));
        let (index, original) =
            if of_reference { (index, other - count) } else { (index.max(other), index.min(other)) };
        let correlation =
            matcher.copy(&candidate.get(index)?, &source.unwrap_or(candidate).get(original)?, kin);
        Ok(correlation.map(|correlation| Duplicate { candidate: index, original, of_reference, correlation }))
    };
    let mut copies: Vec<Duplicate> =
        suspects.par_iter().map(confirm).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    copies.sort_by_key(|copy| copy.candidate);
    copies.dedup_by_key(|copy| copy.candidate);
    Ok(copies)
}
