//! What is kept of N-body slabs, and measured in the same way on an emulator's.

use crate::Result;
use crate::field::math::deviation;
use crate::field::{Geometry, Map, Reach, Rings};
use crate::lognormal::Target;
use crate::stats::{Binning, Plan};
use ndarray::{Array2, ArrayView1, Axis, concatenate};
use rayon::prelude::*;

/// Measurements of the slabs of some boxes, at one redshift.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    /// Each independent unit's mean statistics, in the gate's bins and in the paper's.
    pub units: [Array2<f32>; 2],
    /// A row for each slab, which [`Slab`] reads.
    pub slabs: Array2<f32>,
}

/// One slab's own numbers.
#[derive(Clone, Copy)]
pub(super) struct Slab<'a>(pub ArrayView1<'a, f32>);

impl Slab<'_> {
    /// The number of peaks.
    pub fn peaks(self) -> f32 {
        self.0[0]
    }

    /// The first bispectrum's mean over angles.
    pub fn bispectrum(self) -> f32 {
        self.0[1]
    }

    /// Its most extreme pixels.
    pub fn extremes(self) -> Extremes {
        Extremes { sharpness: self.0[2], height: self.0[3], rms: self.0[4], lowest: self.0[5] }
    }

    /// Its mean and spectrum.
    pub fn target(self) -> Target {
        let power = [0.0].into_iter().chain(self.0.iter().skip(7).map(|&power| f64::from(power)));
        Target { power: power.collect(), mean: f64::from(self.0[6]) }
    }
}

/// A map's most extreme pixels.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    /// As in [`Reach`].
    pub sharpness: f32,
    /// The highest pixel's height above the mean.
    pub height: f32,
    /// The map's rms.
    pub rms: f32,
    /// The lowest density.
    pub lowest: f32,
}

pub(super) fn extremes(map: &Map) -> Extremes {
    let Reach { sharpness, lowest } = Reach::of(map);
    let height = map.values().iter().copied().fold(f32::MIN, f32::max) - map.mean() as f32;
    Extremes { sharpness, height, rms: deviation(map.values()) as f32, lowest }
}

/// Makes records.
pub(super) struct Recorder {
    pub plans: [Plan; 2],
    pub rings: Rings,
}

impl Recorder {
    pub fn new(geometry: Geometry, [gate, paper]: &[Binning; 2]) -> Result<Self> {
        Ok(Self {
            plans: [Plan::new(geometry, gate)?, Plan::new(geometry, paper)?],
            rings: Rings::new(geometry),
        })
    }

    /// Of one box's slabs, where each run of `in_unit` is a unit.
    pub fn record(&self, slabs: &[Map], in_unit: usize) -> Record {
        let table = |rows: Vec<Vec<f32>>| {
            Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat())
                .expect("the rows are of one length")
        };
        let statistics = self
            .plans
            .each_ref()
            .map(|plan| table(slabs.par_iter().map(|slab| plan.measure_map(slab)).collect()));
        let own = |(slab, row): (&Map, ArrayView1<f32>)| {
            let keys = self.plans[0].series().iter().flat_map(|series| series.x.iter().map(|_| &series.key));
            let values = |key: &'static str| {
                keys.clone().zip(&row).filter(move |(own, _)| *own == key).map(|(_, &value)| value)
            };
            let bispectrum = values("bispectrum_1").sum::<f32>() / values("bispectrum_1").count() as f32;
            let Extremes { sharpness, height, rms, lowest } = extremes(slab);
            let first =
                [values("peak_counts").sum(), bispectrum, sharpness, height, rms, lowest, slab.mean() as f32];
            first.into_iter().chain(values("power")).collect()
        };
        Record {
            slabs: table(slabs.iter().zip(statistics[0].rows()).map(own).collect()),
            units: statistics.map(|rows| {
                table(
                    rows.axis_chunks_iter(Axis(0), in_unit)
                        .map(|unit| (unit.sum_axis(Axis(0)) / in_unit as f32).to_vec())
                        .collect(),
                )
            }),
        }
    }
}

impl Record {
    /// At least one record, one after another.
    pub fn joined(parts: &[Self]) -> Self {
        let join = |table: &dyn Fn(&Self) -> &Array2<f32>| {
            concatenate(Axis(0), &parts.iter().map(|part| table(part).view()).collect::<Vec<_>>())
                .expect("the records have the same bins")
        };
        Self { units: [0, 1].map(|bins| join(&|part| &part.units[bins])), slabs: join(&|part| &part.slabs) }
    }

    /// That of one box, among `boxes`.
    pub fn of_box(&self, index: usize, boxes: usize) -> Self {
        let part = |table: &Array2<f32>| {
            table
                .axis_chunks_iter(Axis(0), table.nrows() / boxes)
                .nth(index)
                .expect("there is such a box")
                .to_owned()
        };
        Self { units: self.units.each_ref().map(part), slabs: part(&self.slabs) }
    }

    /// Each slab's own numbers.
    pub fn each(&self) -> impl Iterator<Item = Slab<'_>> {
        self.slabs.rows().into_iter().map(Slab)
    }
}
