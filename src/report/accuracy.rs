//! The verdicts on a model's mean statistics, and their tables.

use super::table::{Entry, Table};
use super::trial::KINDS;
use super::{Family, TestBoxes, Trial};
use crate::dataset::HYPERCUBE;
use crate::io::atomic;
use crate::stats::Statistics;
use crate::validate::{Comparison, Judgement, Rules};
use crate::{Result, Tolerance, Verdict};
use std::path::Path;

/// The statistics of Bhambra et al. 2024.
pub(super) const EIGHT: [&str; 8] = [
    "pixel_counts",
    "peak_counts",
    "phase_kappa",
    "power",
    "bispectrum_1",
    "reduced_bispectrum_1",
    "bispectrum_2",
    "reduced_bispectrum_2",
];
const KEPT_OUT: [&str; 4] = ["minkowski_1", "minkowski_2", "scattering_1", "scattering_2"];
const FURTHER: [&str; 7] = [
    "minima_counts",
    "bicoherence",
    "anisotropy_xy",
    "anisotropy_diagonal",
    "peak_tail",
    "seam",
    "checkerboard",
];
const SECTIONS: [(&str, &[&str]); 3] =
    [("The paper's eight", &EIGHT), ("In no loss and no model selection", &KEPT_OUT), ("Others", &FURTHER)];

const LEGEND: &str = "Errors in percent, with the noise in brackets. ✓✓ passes at 2.5%, and ✓ at 5%. ✗ fails at 2.5%, and ✗✗ at 5%. \
    With ? the boxes are too few to tell. For P(k) the tighter limit is 1%, or 2% for generated maps. The last three statistics have one limit \
    each: 5%, 10% and 50%. A compact model copies the checkerboard's modes from its input. With † an error is relative to one box's scatter.";

/// One kind of map judged at 5%, and at the tighter limit.
pub(super) struct Judged(pub [Comparison; 2]);

impl Judged {
    fn new(candidate: &Statistics, reference: &Statistics) -> Result<Self> {
        let statistics =
            Some(SECTIONS.iter().flat_map(|(_, keys)| keys.iter().map(|&key| key.into())).collect());
        let loose = Rules { statistics, ..Rules::default() };
        let power = Tolerance::percent(if candidate.name == KINDS[3] { 2.0 } else { 1.0 });
        let alarm = [("peak_tail".into(), loose.tolerance)];
        let tight = Rules {
            tolerance: Tolerance::percent(2.5),
            tolerances: [("power".into(), power)].into_iter().chain(alarm).collect(),
            ..loose.clone()
        };
        Ok(Self([
            Comparison::new(candidate, reference, &loose)?,
            Comparison::new(candidate, reference, &tight)?,
        ]))
    }

    fn both(&self, key: &str) -> Option<[&Judgement; 2]> {
        Some([self.0[0].statistic(key)?, self.0[1].statistic(key)?])
    }

    fn entry(&self, key: &str) -> Entry {
        let Some([loose, tight]) = self.both(key) else { return "-".into() };
        let (mark, verdict) = match (loose.verdict, tight.verdict) {
            (Verdict::Fail, _) => ("✗✗", Verdict::Fail),
            (Verdict::Pass, Verdict::Fail) => ("✓ ✗", Verdict::Fail),
            (_, Verdict::Fail) => ("✗", Verdict::Fail),
            (_, Verdict::Pass) => ("✓✓", Verdict::Pass),
            (Verdict::Pass, _) if key == "power" => ("✓", Verdict::Inconclusive),
            (Verdict::Pass, _) => ("✓", Verdict::Pass),
            _ => ("?", Verdict::Inconclusive),
        };
        let scaled = if loose.by_scatter { " †" } else { "" };
        Entry(
            format!(
                "{:.1} ({:.1}) {mark}{scaled}",
                100.0 * loose.estimate.error,
                100.0 * loose.estimate.noise
            ),
            Some(verdict),
        )
    }

    /// The titles of those among `keys` that fail at 5% (0) or at the tighter limit (1).
    fn failing(&self, keys: &[&str], limit: usize) -> Vec<String> {
        let rows = keys.iter().filter_map(|key| self.0[limit].statistic(key));
        rows.filter(|row| row.verdict == Verdict::Fail).map(|row| row.title.clone()).collect()
    }
}

/// Some boxes at one redshift.
pub(super) struct Set {
    pub label: String,
    pub redshift: f64,
    boxes: usize,
    large: bool,
    /// The lognormal, the emulated and any generated maps.
    pub judged: Vec<Judged>,
}

impl Set {
    pub const MAIN: &str = "hypercube";

    pub fn label_of(trial: &Trial) -> String {
        match trial.family.strip_prefix("quijote-") {
            _ if trial.side() != Family::TILE => format!("boxes of {}³", trial.side()),
            Some(run) => format!("run {run}"),
            None if trial.family == Family::HYPERCUBE => Self::MAIN.into(),
            None => trial.family.clone(),
        }
    }

    /// A trial's whole, and if it spans the hypercube each quarter of the Ωm–σ8 plane too.
    pub fn of(trial: &Trial) -> Result<Vec<Self>> {
        let (whole, all) = (Self::label_of(trial), trial.units(|_| true));
        let chosen = |kind: usize, units: &[usize]| trial.statistics[kind][0].select(units);
        let set = |label: String, units: &[usize]| -> Result<Self> {
            Ok(Self {
                redshift: trial.redshift,
                boxes: units.len() * trial.boxes.len() / all.len(),
                large: trial.side() > Family::TILE,
                judged: (1..trial.statistics.len())
                    .map(|kind| Judged::new(&chosen(kind, units)?, &chosen(0, units)?))
                    .collect::<Result<_>>()?,
                label,
            })
        };
        let middle = |parameter: usize| HYPERCUBE[parameter].iter().sum::<f64>() / 2.0;
        let quarters = [[false, false], [false, true], [true, false], [true, true]]
            .into_iter()
            .filter(|_| whole == Self::MAIN)
            .map(|high| {
                let [matter, amplitude] = high.map(|high| if high { "high" } else { "low" });
                (
                    format!("{matter} Ωm, {amplitude} σ8"),
                    trial.units(|own| [own.omega_m >= middle(0), own.sigma_8 >= middle(4)] == high),
                )
            });
        [(whole.clone(), all.clone())]
            .into_iter()
            .chain(quarters)
            .filter(|(_, units)| !units.is_empty())
            .map(|(label, units)| set(label, &units))
            .collect()
    }

    fn failures(&self, kind: usize) -> Entry {
        let Some(judged) = self.judged.get(kind) else { return "-".into() };
        let others = if self.large { &FURTHER[..] } else { &[] };
        let failing = |judged: &Judged| {
            [
                judged.failing(&EIGHT, usize::from(!self.large)),
                judged.failing(&KEPT_OUT, 0),
                judged.failing(others, 0),
            ]
            .concat()
        };
        match (&failing(judged)[..], failing(&self.judged[0]).len()) {
            (_, control) if kind == 0 => control.into(),
            ([], 0) => Entry("too few boxes".into(), Some(Verdict::Inconclusive)),
            ([], _) => "none".into(),
            (titles, _) => Entry(titles.join("; "), Some(Verdict::Fail)),
        }
    }
}

/// A row for each statistic, under its section's subheading.
fn by_statistic(titled: &Judged, cells: impl Fn(&str) -> Vec<Entry>) -> Vec<Vec<Entry>> {
    let row = |key: &&str| Some([vec![titled.both(key)?[0].title.as_str().into()], cells(key)].concat());
    SECTIONS
        .iter()
        .flat_map(|(heading, keys)| [vec![heading.into()]].into_iter().chain(keys.iter().filter_map(row)))
        .collect()
}

/// The main set beside the alternatives at each redshift, and then each kind of map at all redshifts.
fn main_tables(main: &[&Set], boxes: &TestBoxes) -> Result<Vec<Table>> {
    let fiducial = boxes.families.iter().find(|family| family.name == Family::FIDUCIAL);
    let beside = main.iter().enumerate().map(|(at, set)| {
let halves = fiducial.map(|family| family.halves(set.redshift)).transpose()?.flatten();
let halves = halves.map(|[even, odd]| Judged::new(&even, &odd)).transpose()?;
        let cells = |key: &str| {
            let entry = |judged: Option<&Judged>| judged.map_or("-".into(), |judged| judged.entry(key));
            let worst = |kind: usize| {
    let row = set.judged.get(kind).and_then(|judged| judged.0[0].statistic(key));
    row.map_or("-".into(), |row| format!("{:+.1} ({:.1})", 100.0 * row.difference[row.worst_bin], 100.0 * row.bin_noise[row.worst_bin]).into())
};
let claim = if EIGHT.contains(&key) { "about 5" } else { "-" };
            vec![entry(set.judged.first()), claim.into(), entry(set.judged.get(1)), worst(1), entry(set.judged.get(2)), worst(2), entry(halves.as_ref())]
        };
        let note = format!(
            "{LEGEND} The paper's claim is for its best 64 maps, in its own bins, with no noise given. The last column compares \
             half of the boxes of run 663's cosmology with the other half. Those are few and are not paired, so it is far noisier than the others."
        );
        let headings = ["statistic", "lognormal", "the paper's claim", "emulated", "its worst bin", "generated", "its worst bin", "N-body against N-body"];
        let title = format!("Accuracy at z = {}, on {} boxes", set.redshift, set.boxes);
Ok(Table { folded: at > 0, ..Table::new(&title, &note, headings, by_statistic(&set.judged[0], cells)) })
});
    let across = [
        (
            1,
            "Emulated maps at each redshift",
            "Each starts from a lognormal map with its N-body slab's spectrum and initial phases, as in the paper.",
        ),
        (
            2,
            "Generated maps at each redshift",
            "Each has only a cosmology, a redshift, and the slab's whitened initial conditions as its noise.",
        ),
    ];
    let across = across
        .into_iter()
        .filter(|(kind, ..)| main.first().is_some_and(|set| set.judged.len() > *kind))
        .map(|(kind, title, note)| {
            let headings = ["statistic".into()]
                .into_iter()
                .chain(main.iter().map(|set| format!("z = {}", set.redshift)));
            Table::new(
                title,
                note,
                headings,
                by_statistic(&main[0].judged[0], |key| {
                    main.iter().map(|set| set.judged[kind].entry(key)).collect()
                }),
            )
        });
    beside.chain(across.map(Ok)).collect()
}

/// Every table of means.
pub(super) fn tables(sets: &[Set], boxes: &TestBoxes) -> Result<Vec<Table>> {
    let (main, mut others): (Vec<&Set>, Vec<&Set>) = sets.iter().partition(|set| set.label == Set::MAIN);
    others.retain(|set| set.large || set.boxes >= 4);
    others.sort_by_key(|set| (set.large, &set.label));
    let worst = |set: &Set, kind: usize| -> Entry {
        let rows = set
            .judged
            .get(kind)
            .into_iter()
            .flat_map(|judged| EIGHT.iter().filter_map(|key| judged.0[0].statistic(key)));
        let worst = rows
            .filter(|row| row.estimate.noise.is_finite())
            .max_by(|a, b| a.estimate.error.total_cmp(&b.estimate.error));
        worst.map_or("-".into(), |row| {
            format!("{} {:.1} ({:.1})", row.title, 100.0 * row.estimate.error, 100.0 * row.estimate.noise)
                .into()
        })
    };
    let rows = others.iter().map(|set| {
        vec![
            (&set.label).into(),
            set.redshift.into(),
            set.boxes.into(),
            set.failures(0),
            set.failures(1),
            worst(set, 1),
            set.failures(2),
            worst(set, 2),
        ]
    });
    let note = "Runs 1586, 815 and 663 are cosmologies of Quijote's hypercube that the paper sets apart. The eight are judged at their tighter limits, \
    and those in no loss at 5%. In boxes larger than the training tile everything is judged at 5%, and a box of 512³ has its slabs as units. With few \
    boxes only a large error can fail. So the number of statistics on which the lognormal maps fail is given as a control, and the largest error \
    among the eight with its noise.";
    let headings = [
        "set",
        "z",
        "boxes",
        "lognormal: fails",
        "emulated: fails",
        "largest error",
        "generated: fails",
        "largest error",
    ];
    let parts = Table::new("Parts of the range, and larger maps", note, headings, rows.collect());
    Ok(main_tables(&main, boxes)?.into_iter().chain([parts]).collect())
}

/// Writes a row for each set, kind of map and statistic.
pub(super) fn write_csv(sets: &[Set], path: &Path) -> Result<()> {
    let rounded = |fraction: f64| (fraction * 1e4).round() / 1e4;
    let rows = sets.iter().filter(|set| !set.label.starts_with(Family::EXTREME)).flat_map(|set| {
        KINDS[1..].iter().zip(&set.judged).flat_map(move |(kind, Judged([loose, tight]))| {
            loose.statistics.iter().zip(&tight.statistics).map(move |(loose, tight)| {
                let figures = [
                    loose.estimate.error,
                    loose.estimate.noise,
                    loose.estimate.interval[0],
                    loose.estimate.interval[1],
                    loose.difference[loose.worst_bin],
                ];
                (
                    &set.label,
                    set.redshift,
                    set.boxes,
                    kind,
                    &loose.key,
                    figures.map(rounded),
                    [loose.verdict, tight.verdict],
                    loose.maps_needed,
                )
            })
        })
    });
    atomic::write_csv(
        path,
        &[
            "set",
            "redshift",
            "boxes",
            "maps",
            "statistic",
            "error",
            "noise",
            "lower",
            "upper",
            "worst_bin",
            "verdict",
            "tighter_verdict",
            "units_needed",
        ],
        rows,
    )
}
