//! A search for broken maps across the hypercube, with its corners first.

use super::record::{Extremes, extremes};
use super::table::{Entry, Table};
use super::{Family, TestBoxes};
use crate::dataset::HYPERCUBE;
use crate::nn::Labels;
use crate::{Cosmology, Emulator, Result, Seed, Verdict};
use rand::RngExt;

/// The cubic spline gives a point's neighbours at least a quarter of what its own pixel gets.
const SHARPEST: f32 = 4.0;

/// A map's highest pixel is set beside those of this many N-body slabs.
const ALIKE: usize = 500;

/// The 32 corners at z = 0, 3 and 1, and then points at random.
fn labels(index: usize, seed: Seed) -> Labels {
    let mut rng = seed.stream("corners", index);
    let corner = [0.0, 3.0, 1.0].get(index / 32);
    let cosmology = Cosmology::from_array(std::array::from_fn(|at| {
        let [low, high] = HYPERCUBE[at];
        if corner.is_some() { [low, high][index >> at & 1] } else { rng.random_range(low..high) }
    }));
    Labels { cosmology, redshift: corner.copied().unwrap_or_else(|| rng.random_range(0.0..3.0)) }
}

/// Generates `each` maps at each of the first `points` that the model serves. A map that is not finite is an error.
pub(super) fn table(
    emulator: &Emulator,
    boxes: &TestBoxes,
    [points, each]: [usize; 2],
    seed: Seed,
) -> Result<Table> {
    let mut found: Vec<Extremes> = Vec::new();
    for (index, labels) in (0..points).map(|index| (index, labels(index, seed))) {
        if emulator.card().predictor.is_some() && emulator.check_labels(&labels).is_ok() {
            let own = Seed(seed.stream("search", index).random());
            let maps =
                emulator.generate_sized(&labels.cosmology, labels.redshift, Family::TILE, each, own)?;
            found.extend(maps.collect("searching", |map| Ok(extremes(&map)))?);
        }
    }
    let stacks =
        boxes.families.iter().filter(|family| family.side == Family::TILE).flat_map(|family| &family.stacks);
    let mut truth: Vec<Extremes> =
        stacks.flat_map(|stack| stack.record.each().map(|slab| slab.extremes())).collect();
    truth.sort_by(|a, b| a.rms.total_cmp(&b.rms));
    let beside_its_like = |map: &Extremes| {
        let first = truth
            .partition_point(|slab| slab.rms < map.rms)
            .saturating_sub(ALIKE / 2)
            .min(truth.len().saturating_sub(ALIKE));
        map.height
            / map.rms
            / truth[first..].iter().take(ALIKE).map(|slab| slab.height / slab.rms).fold(0.0, f32::max)
    };
    let row = |title: &str, value: &dyn Fn(&Extremes) -> f32, limit: f32| {
        let [ours, theirs] = [&found, &truth].map(|maps| maps.iter().map(value).fold(0.0, f32::max));
        let over = found.iter().filter(|map| value(map) >= limit).count();
        let verdict = if over == 0 { Verdict::Pass } else { Verdict::Fail };
        vec![
            title.into(),
            format!("{ours:.2}").into(),
            format!("{theirs:.2}").into(),
            limit.into(),
            Entry(over.to_string(), Some(verdict)),
        ]
    };
    let rows = [
        row("the mean density over the lowest pixel's", &|map| map.lowest.recip(), 1000.0),
        row("a pixel's density over its four neighbours' mean", &|map| map.sharpness, SHARPEST),
        row("the highest pixel over that of like N-body slabs", &beside_its_like, 1.5),
    ];
    let note = format!(
        "The maps are of 128² pixels, and all are finite. They are at {points} points, of which the first {} are corners of the hypercube, and {} were \
         skipped as outside the model's range. The cubic spline keeps any N-body map under the second limit. The first two rows are bounded by design, a little beyond the training maps'. In the last row heights are in units of \
         the map's rms, against the highest in the {ALIKE} N-body slabs that are nearest to it in rms.",
        points.min(96),
        points - found.len() / each.max(1)
    );
    let rows = rows.into_iter().filter(|_| !found.is_empty() && !truth.is_empty()).collect();
    let headings = ["quantity", "largest", "largest in N-body slabs", "limit", "maps at or over it"];
    Ok(Table::new(&format!("Extremes of {} generated maps", found.len()), &note, headings, rows))
}
