//! Catches logarithms and densities that were passed as overdensities, and the reverse; and arrays
//! whose axes are not those of maps.

use super::{Field, Maps};
use crate::Result;
use crate::error::{At, bail, ensure};
use crate::field::math::{exp, mean, sum_of, wide};
use crate::field::{Map, Quantity};

const IF_LOG: &str = "if these are ln(1+δ), pass --field log";

/// Refuses δ < −1.
pub(super) fn check_map(map: &Map, index: usize) -> Result<()> {
    if let Some(lowest) = map.negative_density() {
        bail!(
            "map {index} has values down to {lowest:.2}, but an overdensity cannot be below -1";
            "{IF_LOG}; for a field with no lower bound, --field convergence"
        );
    }
    Ok(())
}

/// What one map says about the meaning of its values.
struct Clues {
    mean: f64,
    /// The variance of the mean, from its scatter between sixteen patches.
    mean_variance: f64,
    mean_of_exp: f64,
    lowest: f32,
}

impl Clues {
    fn of(map: &Map) -> Self {
        let ([rows, cols], values) = (map.geometry().shape(), map.values());
        let mut patches = [0.0; 16];
        for (row, line) in values.chunks_exact(cols).enumerate() {
            for quarter in 0..4 {
                patches[row * 4 / rows * 4 + quarter] +=
                    mean(&line[quarter * cols / 4..(quarter + 1) * cols / 4]) * 4.0 / rows as f64;
            }
        }
        let mean = map.mean();
        Self {
            mean,
            mean_variance: patches.iter().map(|patch| (patch - mean).powi(2)).sum::<f64>() / (15.0 * 16.0),
            mean_of_exp: wide!(sum_of(values, |value| exp(value.min(50.0)))) / values.len() as f64,
            lowest: values.iter().copied().fold(f32::INFINITY, f32::min),
        }
    }
}

/// Maps are smooth along both their axes or along neither, and are not smooth from one to the next.
pub(super) fn check_axes(maps: &Maps) -> Result<()> {
    let (first, [rows, cols]) = (maps.get(0)?, maps.geometry().shape());
    let (values, centre) = (first.values(), first.mean() as f32);
    // Signs, since a few clusters would rule a correlation of values.
    let likeness = |a: &[f32], b: &[f32]| {
        let agree = a.iter().zip(b).take(1 << 16).filter(|(a, b)| (**a > centre) == (**b > centre)).count()
            as f64
            / a.len().min(b.len()).min(1 << 16) as f64;
        let above = a.iter().take(1 << 16).filter(|&&value| value > centre).count() as f64
            / a.len().min(1 << 16) as f64;
        1.0 - (1.0 - agree) / (2.0 * above * (1.0 - above))
    };
    if values.len() < 512 || maps.footprint.mask().is_some() {
        return Ok(());
    }
    let (across, down) = (likeness(values, &values[1..]), likeness(values, &values[cols..]));
    let is_last =
        across < 0.1 && down > 0.3 && maps.count() > 1 && likeness(values, maps.get(1)?.values()) > 0.3;
    ensure!(!is_last, "{}: neighbours are alike along the first two axes but not the last, so the maps seem to be stacked along the last", maps.name(); "save them as [count, n, m], with numpy.moveaxis(maps, -1, 0)");
    let is_flat =
        down < 0.1 && across > 0.3 && maps.count() == 1 && cols.isqrt().pow(2) == cols && rows != cols;
    ensure!(!is_flat, "{}: its {rows} rows are unrelated, so each seems to be a flattened map", maps.name(); "reshape it to [count, n, m]");
    Ok(())
}

/// Judges a sample of the maps, already turned into δ. `field` is `None` if nobody said what they are.
pub(super) fn check_stack(maps: &Maps, field: Option<Field>) -> Result<()> {
    if maps.quantity() != Quantity::Overdensity || field == Some(Field::Overdensity) {
        return Ok(());
    }
    let clues = maps.sample(32, 1 << 21).collect("checking", |map| Ok(Clues::of(&map)))?;
    let average = |clue: fn(&Clues) -> f64| clues.iter().map(clue).sum::<f64>() / clues.len() as f64;
    let mean = average(|clues| clues.mean);
    let (first, lowest) = (&clues[0], clues.iter().map(|clues| clues.lowest).fold(f32::INFINITY, f32::min));
    let judge = || {
        match field {
            Some(Field::Density) => ensure!(
                mean.abs() < 0.5,
                "map 0 has a mean of {:.4e} times the cosmic density, but near 1 is expected", first.mean + 1.0;
                "give the cosmic mean in the file's units with --mean-density; if these are δ, leave out --field"
            ),
            Some(_) => ensure!(
                mean.abs() < 0.5,
                "read as ln(1+δ), map 0 has a mean overdensity of {:.3e}, but near 0 is expected", first.mean;
                "if these are δ, leave out --field log; in compare, --reference-field sets the reference's alone"
            ),
            None => {
                ensure!(
                    mean < 0.5 && (lowest < 0.0 || mean == 0.0),
                    "map 0 has mean {:.4} and lowest value {:.4}, but an overdensity scatters about 0", first.mean, first.lowest;
                    "if these are densities, pass --field density; if they are δ, pass --field overdensity"
                );
                // It is δ that averages to zero, so a logarithm averages to less and its exponential to one.
                let noise = (average(|clues| clues.mean_variance) / clues.len() as f64).sqrt();
                let mean_if_log = average(|clues| clues.mean_of_exp).ln();
                let significant = mean < -noise * if lowest < -1.0 { 2.0 } else { 5.0 };
                let exact = mean < -1e-4 && mean_if_log.abs() < 2e-6;
                ensure!(
                    !(exact || significant && mean_if_log.abs() < -mean / 2.0),
                    "map 0 has values down to {:.2} and mean {:.3}, and its exponential has mean {:.3}: these look like logarithms, not overdensities", first.lowest, first.mean, first.mean_of_exp;
                    "{IF_LOG}; if they are δ, pass --field overdensity"
                );
            }
        }
        Ok(())
    };
    judge().at(maps.name())
}
