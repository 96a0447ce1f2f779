//! The whole chain on one stack: train on some maps, emulate the others, judge, and plot.

use crate::error::{At, ensure};
use crate::io::atomic;
use crate::lognormal::{Phases, partners};
use crate::nn::Labels;
use crate::plot::{Exhibit, Page};
use crate::stats::Units;
use crate::train::{Budget, Data, Recipe, Settings, train};
use crate::validate::{Comparison, Outcome, percent};
use crate::{Emulator, Maps, Result, Seed, Tolerance, compare};
use std::fmt;
use std::path::Path;

/// The stack is cut into this many parts, between simulations, and each is held out in turn.
const PARTS: usize = 3;

/// How to run the chain.
#[derive(Clone, Copy, Debug)]
pub struct Study {
    /// The maps' cosmology and redshift.
    pub labels: Labels,
    /// The budget of each of the three trainings.
    pub budget: Budget,
    /// The seed of everything.
    pub seed: Seed,
    /// The acceptable error.
    pub tolerance: Tolerance,
}

/// The emulated maps' verdict, then the lognormal ones'.
pub type Verdicts = [Comparison; 2];

/// What the chain found.
pub struct Report {
    /// Over all maps, each emulated by the model that never saw it.
    pub pooled: Verdicts,
    /// Over each held-out part alone.
    pub splits: Vec<Verdicts>,
}

impl Study {
    /// Runs the chain. Writes the page, the verdicts and the models in `folder`. Run again, it
    /// keeps the models that are finished and goes on with one that is not.
    ///
    /// # Errors
    /// If there are fewer than three simulations or unlabelled maps, or any step fails.
    pub fn run(&self, truth: &Maps, folder: &Path) -> Result<Report> {
        self.tolerance.check()?;
        let units = Units::new(truth.count(), truth.groups());
        ensure!(
            units.count() >= PARTS,
            "{} has {} independent maps or groups, but at least {PARTS} are needed",
            truth.name(),
            units.count()
        );
        let part_of: Vec<usize> =
            units.of_each_map().iter().map(|unit| unit * PARTS / units.count()).collect();
        let lognormal = partners(truth, Phases::Random(self.seed))?;
        // The page and the verdicts read each map several times, so keep them on disk meanwhile.
        let scratch = tempfile::tempdir()?;
        let kept = |maps: &Maps| {
            let path = scratch.path().join(format!("{}.h5", maps.name()));
            maps.write(&path).and_then(|()| Maps::read(&path)).map(|kept| kept.named(maps.name()))
        };
        let inputs = kept(&lognormal.maps)?;

        let members = |part: usize, held_out: bool| {
            (0..truth.count()).filter(|&index| (part_of[index] == part) == held_out).collect::<Vec<_>>()
        };
        let mut by_model = Vec::new();
        for part in 0..PARTS {
            let settings = Settings::new(Recipe::Compact, self.budget, Some(self.seed));
            let data = Data::of_maps(&truth.select(members(part, false))?, self.labels)?;
            let model = folder.join(format!("models/without-part-{part}"));
            // An earlier report's models are replaced along with its page.
            let run = data.describe()?;
            if Emulator::load(&model).is_ok_and(|done| settings.difference(&run, &done.card().run).is_some())
            {
                std::fs::remove_dir_all(&model).at(model.display())?;
            }
            let emulator = Emulator::from(train(&data, &settings, &model)?);
            by_model.push(emulator.emulate(
                &inputs,
                &self.labels.cosmology,
                self.labels.redshift,
                self.seed,
            )?);
        }
        let (stacks, chosen): (Vec<Maps>, _) =
            (by_model.iter().map(|emulated| emulated.maps.clone()).collect(), part_of.clone());
        let emulated =
            kept(&inputs.derive(move |index, _| stacks[chosen[index]].get(index)).named("emulated"))?;

        let judge = |indices: Vec<usize>| -> Result<Verdicts> {
            let against = |maps: &Maps| {
                compare(&maps.select(indices.clone())?, &truth.select(indices.clone())?, self.tolerance)
            };
            Ok([against(&emulated)?, against(&inputs)?])
        };
        let report = Report {
            pooled: judge((0..truth.count()).collect())?,
            splits: (0..PARTS).map(|part| judge(members(part, true))).collect::<Result<_>>()?,
        };
        let missed = by_model.iter().chain([&lognormal]).filter_map(|maps| {
            maps.check().err().map(|error| format!("Among the {} maps, {error}", maps.maps.name()))
        });
        report.write(
            self.introduction().into_iter().chain(missed).collect(),
            truth,
            [&emulated, &inputs],
            folder,
        )?;
        Ok(report)
    }

    fn introduction(&self) -> Vec<String> {
        let budget = match self.budget {
            Budget::Minutes(minutes) => format!("{minutes} minutes"),
            Budget::Steps(steps) => format!("{steps} steps"),
            Budget::Epochs(epochs) => format!("{epochs} epochs"),
        };
        vec![format!(
            "Each N-body map, at z = {}, gets a lognormal partner with its spectrum and mean and with random phases. The stack is cut \
             into three parts. Each part's partners are emulated by a compact generator that was trained for {budget} on the other two. \
             Every map is scored. The seed is {}.",
            self.labels.redshift, self.seed.0
        )]
    }
}

impl Report {
    fn write(
        &self,
        introduction: Vec<String>,
        truth: &Maps,
        stacks: [&Maps; 2],
        folder: &Path,
    ) -> Result<()> {
        let reference = Exhibit::reference(truth)?;
        let mut candidates = Vec::new();
        for (maps, comparison) in stacks.into_iter().zip(&self.pooled) {
            Outcome::from(comparison.clone()).write_json(folder.join(format!("{}.json", maps.name())))?;
            candidates.push((Exhibit::new(maps, &reference.statistics.binning)?, comparison));
        }
        let rows = self
            .splits
            .iter()
            .enumerate()
            .flat_map(|(part, verdicts)| verdicts.iter().map(move |comparison| (part, comparison)))
            .flat_map(|(part, comparison)| {
                comparison.statistics.iter().map(move |row| {
                    (
                        part,
                        &comparison.candidate.name,
                        &row.key,
                        row.estimate.error,
                        row.estimate.noise,
                        row.verdict,
                    )
                })
            });
        atomic::write_csv(
            &folder.join("splits.csv"),
            &["held_out_part", "maps", "statistic", "error", "noise", "verdict"],
            rows,
        )?;
        Page {
            title: "Emulated and lognormal maps against N-body maps".into(),
            introduction,
            reference,
            candidates,
        }
        .write(folder)
    }

    /// A statistic's error and noise, averaged over the splits: the emulated maps', then the lognormal ones'.
    pub fn mean_over_splits(&self, key: &str) -> [[f64; 2]; 2] {
        [0, 1].map(|side| {
            let estimates: Vec<_> = self
                .splits
                .iter()
                .filter_map(|verdicts| verdicts[side].statistic(key))
                .map(|row| row.estimate)
                .collect();
            [
                estimates.iter().map(|estimate| estimate.error).sum::<f64>(),
                estimates.iter().map(|estimate| estimate.noise).sum(),
            ]
            .map(|sum| sum / estimates.len() as f64)
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}\n", self.pooled[1], self.pooled[0])?;
        write!(
            f,
            "error (noise), averaged over the three held-out parts\n{:<20}{:>18}{:>18}",
            "statistic", "lognormal", "emulated"
        )?;
        self.pooled[0].statistics.iter().filter(|row| row.required).try_for_each(|row| {
            let [emulated, lognormal] = self
                .mean_over_splits(&row.key)
                .map(|[error, noise]| format!("{} ({})", percent(error), percent(noise)));
            write!(f, "\n{:<20}{lognormal:>18}{emulated:>18}", row.title)
        })
    }
}
