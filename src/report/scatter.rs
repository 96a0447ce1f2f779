//! Whether generated maps of one cosmology differ from each other as N-body slabs do.

use super::record::{Record, Slab};
use super::table::{Entry, Table};
use super::{Family, Trial};
use crate::Tolerance;
use crate::dataset::REDSHIFTS;
use crate::field::Rings;
use crate::stats::{Panel, Scoring, Series, Units};
use crate::validate::spread::{correlation_effects, normal_scores, scatter};
use crate::validate::{Judgement, Levels, Pair, Sampling, Scale};
use ndarray::{Array1, Array2, Axis, concatenate, stack};

/// In h/Mpc. The broad band is all three.
const EDGES: [f64; 4] = [0.05, 0.25, 0.7, 1.6];
const NAMES: [&str; 6] = ["low-k P", "mid-k P", "high-k P", "mean", "peaks", "B"];

/// A row for each slab, of what [`NAMES`] lists and then the broadband power.
fn variables(record: &Record, rings: &Rings) -> Array2<f64> {
    let row = |slab: Slab| {
        let target = slab.target();
        let band = |band: usize| {
            let rings = target.power.iter().zip(rings.wavenumbers().iter().zip(rings.counts()));
            rings
                .filter(|(_, (k, _))| (EDGES[band]..EDGES[band + 1]).contains(*k))
                .map(|(power, (_, modes))| power * modes)
                .sum::<f64>()
        };
        [
            band(0),
            band(1),
            band(2),
            target.mean,
            slab.peaks().into(),
            slab.bispectrum().into(),
            (0..3).map(band).sum(),
        ]
    };
    Array2::from(record.each().map(row).collect::<Vec<_>>())
}

fn pairs() -> impl Iterator<Item = (usize, usize)> {
    (0..NAMES.len()).flat_map(|a| (0..a).map(move |b| (b, a)))
}

/// Each slab's effect on the scatter of the broadband power, over the N-body slabs' scatter, and on
/// each correlation. They are the generated slabs', and then the N-body ones'.
fn effects(trial: &Trial, series: &Series) -> [[Array2<f64>; 2]; 2] {
    let rings = Rings::new(trial.statistics[0][0].geometry);
    let values = [3, 0].map(|kind| variables(&trial.records[kind], &rings));
    let broad = Pair {
        x: vec![0.0],
        values: values.each_ref().map(|values| values.select(Axis(1), &[NAMES.len()])),
        scale: Scale::EachBin,
    };
    let distances = scatter(series, &broad).1.values;
    let usual = distances[1].mean().unwrap_or(1.0);
    let correlations = values.map(|values| {
        let scores: Vec<Array1<f64>> = values.columns().into_iter().map(normal_scores).collect();
        let columns: Vec<Array1<f64>> =
            pairs().map(|(a, b)| correlation_effects(&scores[a], &scores[b])).collect();
        stack(Axis(1), &columns.iter().map(|column| column.view()).collect::<Vec<_>>())
            .expect("the columns are of one length")
    });
    [distances.map(|distances| distances / usual), correlations]
}

fn row(trials: &[&Trial]) -> Vec<Entry> {
    let series = Series::new("", "", ("", ""), Vec::new(), Panel::None, Scoring::Absolute);
    let groups: Vec<String> = trials
        .iter()
        .flat_map(|trial| trial.groups(trial.records[0].slabs.nrows() / trial.boxes.len()))
        .collect();
    let (sampling, each) = (
        Sampling::Paired(Units::new(groups.len(), Some(&groups))),
        trials.iter().map(|trial| effects(trial, &series)).collect::<Vec<_>>(),
    );
    let [spread, correlations] = [(0, Scale::EachBin), (1, Scale::Fixed(1.0))].map(|(what, scale)| {
        let values = [0, 1].map(|side| {
            concatenate(Axis(0), &each.iter().map(|effects| effects[what][side].view()).collect::<Vec<_>>())
                .expect("the columns are the same")
        });
        Pair { x: vec![0.0; values[0].ncols()], values, scale }.difference(&sampling)
    });
    let judge = |difference: &_, limit: f64, among: usize| {
        Judgement::new(
            &series,
            difference,
            &sampling,
            Tolerance::fraction(limit),
            Levels::sharing(0.01, among),
        )
    };
    let spread = judge(&spread, 0.2, 1);
    let by_pair: Vec<Judgement> =
        (0..pairs().count()).map(|at| judge(&correlations.part(at..at + 1), 0.1, pairs().count())).collect();
    let (worst, (a, b)) = by_pair
        .iter()
        .zip(pairs())
        .max_by(|a, b| {
            a.0.verdict.cmp(&b.0.verdict).then(a.0.difference[0].abs().total_cmp(&b.0.difference[0].abs()))
        })
        .expect("there are pairs");
    let (verdict, whole) = (worst.verdict, judge(&correlations, 0.1, 1).estimate);
    vec![
        trials[0].redshift.into(),
        sampling.fewest_units().into(),
        Entry(
            format!(
                "{:+.0}% ({:.0}), {}",
                100.0 * spread.difference[0],
                100.0 * spread.bin_noise[0],
                spread.verdict
            ),
            Some(spread.verdict),
        ),
        format!("{:.2} ({:.2})", whole.error, whole.noise).into(),
        Entry(
            format!(
                "{} with {}: {:+.2} ({:.2}), {verdict}",
                NAMES[a], NAMES[b], worst.difference[0], worst.bin_noise[0]
            ),
            Some(verdict),
        ),
    ]
}

/// A row for each redshift, over the families that have one cosmology and several boxes.
pub(super) fn table(trials: &[Trial]) -> Table {
    let fits = |trial: &&Trial| {
        let first = trial.boxes[0].cosmology;
        trial.records.len() > 3
            && trial.side() == Family::TILE
            && trial.boxes.len() > 1
            && trial.boxes.iter().all(|own| own.cosmology == first)
    };
    let at = |z: &f64| trials.iter().filter(fits).filter(|trial| trial.redshift == *z).collect::<Vec<_>>();
    let rows = REDSHIFTS.iter().rev().map(at).filter(|trials| !trials.is_empty()).map(|trials| row(&trials));
    let note = "Generated maps against N-body slabs, within each cosmology that has several boxes, with the noise in brackets. The scatter of the power from \
        k = 0.05 to 1.6 h/Mpc is its mean distance from the median, and is judged at 20%. Correlations are by rank, among three bands of P(k), the slab's mean, \
        its number of peaks and B(0.4, 0.6). Each of those 15 is judged at 0.1.";
    Table::new(
        "Scatter between maps",
        note,
        ["z", "boxes", "scatter of power", "rms error in correlations", "the worst of them"],
        rows.collect(),
    )
}
