//! `psigan compare`.

use super::options::{MapOptions, SkyOptions, keep_inputs, labelled};
use crate::error::At;
use crate::field::Footprint;
use crate::maps::{Field, Reading, Strata};
use crate::stats::Statistics;
use crate::validate::{Baseline, Outcome, Reference, Rules, Set};
use crate::{Maps, Result, Tolerance, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The maps to judge: .npy, .npz, HDF5 or FITS files, folders of them, or a .txt list
    #[arg(required = true)]
    maps: Vec<PathBuf>,
    /// N-body maps, or the .json that measure wrote for them
    #[arg(long, required = true, num_args = 1.., value_name = "MAPS|STATS.json")]
    reference: Vec<PathBuf>,
    #[command(flatten)]
    options: MapOptions,
    #[command(flatten)]
    sky: SkyOptions,
    /// What the reference's values are, if not as --field says
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    reference_field: Option<Field>,
    /// The reference's array, if not the one that --dataset names
    #[arg(long, value_name = "NAME")]
    reference_dataset: Option<String>,
    /// Map i was made from reference map i; psigan's own .h5 files say so themselves
    #[arg(long)]
    paired: bool,
    /// A file with each map's simulation, for both stacks; maps of one simulation are not independent
    #[arg(long, value_name = "LABELS")]
    groups: Option<PathBuf>,
    /// The reference's simulations, if not those of --groups
    #[arg(long, value_name = "LABELS")]
    reference_groups: Option<PathBuf>,
    /// A table with a row for each map, for both stacks; maps with different labels are judged apart
    #[arg(long, value_name = "TABLE")]
    labels: Option<PathBuf>,
    /// The reference's table, if not that of --labels
    #[arg(long, value_name = "TABLE", requires = "labels")]
    reference_labels: Option<PathBuf>,
    /// The table's columns to judge apart by [default: all but the simulation's]
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',', requires = "labels")]
    by: Vec<String>,
    /// The acceptable rms error, as a fraction [default: 0.05]
    #[arg(long, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// A TOML file that sets the statistics, bins and tolerances
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Fail only if something is significantly worse than in this earlier --json
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the verdicts and each bin's difference
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
    /// Write the verdicts as a table
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    csv: Option<PathBuf>,
    /// Write them as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,
    /// Write them as Markdown, for a pull request
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    markdown: Option<PathBuf>,
    /// Write index.html, and each figure as SVG and PNG
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    report: Option<PathBuf>,
}

impl Args {
    fn open(&self) -> Result<Set> {
        let mut reading = self.sky.reading(&self.options)?;
        let reference = match &self.reference[..] {
            [path] if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
                let stored = Statistics::read_json(path)?;
                if reading.footprint == Footprint::Periodic {
                    reading.footprint = stored.binning.footprint.clone();
                }
                Reference::Statistics(stored)
            }
            paths => {
                let (field, dataset) = (
                    self.reference_field.or(reading.field),
                    self.reference_dataset.clone().or(reading.dataset.clone()),
                );
                Reference::Maps(self.sky.open(paths, &Reading { field, dataset, ..reading.clone() })?)
            }
        };
        let candidate = self.sky.open(&self.maps, &Reading { allow_negative_density: true, ..reading })?;
        // A reference that carries its own labels keeps them, unless it is given others by name.
        let groups = self
            .reference_groups
            .as_deref()
            .or(self.groups.as_deref().filter(|_| reference.groups().is_none()));
        Ok(Set {
            label: None,
            candidate: labelled(candidate, self.groups.as_deref(), Maps::grouped)?,
            reference: labelled(reference, groups, Reference::grouped)?,
        })
    }

    fn sets(&self, note: &mut impl FnMut(String)) -> Result<Vec<Set>> {
        let mut whole = self.open()?;
        let Some(path) = &self.labels else { return Ok(vec![whole]) };
        let ours = Strata::read(path, whole.candidate.count(), &self.by)?;
        let theirs =
            Strata::read(self.reference_labels.as_ref().unwrap_or(path), whole.reference.count(), &self.by)
                .at("as the reference's labels (see --reference-labels)")?;
        if let Some(groups) = ours.groups.clone().filter(|_| whole.candidate.groups().is_none()) {
            whole.candidate = whole.candidate.grouped(groups)?;
        }
        if let Some(groups) = theirs.groups.clone().filter(|_| whole.reference.groups().is_none()) {
            whole.reference = whole.reference.grouped(groups)?;
        }
        for (label, _) in theirs.sets.iter().filter(|(label, _)| ours.sets.iter().all(|own| own.0 != *label))
        {
            note(format!("not judged, since there is no such candidate: {label:?}"));
        }
        whole.split([&ours, &theirs])
    }

    /// Judges the maps, shows the outcome, and writes any files that are asked for.
    pub fn outcome(&self, mut note: impl FnMut(String), show: impl Fn(&Outcome)) -> Result<Outcome> {
        let tables = [
            &self.groups,
            &self.reference_groups,
            &self.labels,
            &self.reference_labels,
            &self.config,
            &self.baseline,
            &self.sky.mask,
        ];
        keep_inputs(
            self.maps.iter().chain(&self.reference).chain(tables.into_iter().flatten()),
            [&self.json, &self.csv, &self.junit, &self.markdown].into_iter().flatten(),
        )?;
        let mut rules = self.config.as_ref().map(Rules::read).transpose()?.unwrap_or_default();
        rules.tolerance = self.tolerance.map_or(rules.tolerance, Tolerance::fraction);
        rules.paired |= self.paired;
        let (baseline, sets) =
            (self.baseline.as_ref().map(Baseline::read).transpose()?, self.sets(&mut note)?);
        let mut outcome = Outcome::new(&sets, &rules)?;
        baseline.iter().try_for_each(|baseline| baseline.apply(&mut outcome, rules.regression_margin))?;
        show(&outcome);

        self.json.iter().try_for_each(|path| outcome.write_json(path))?;
        self.csv.iter().try_for_each(|path| outcome.write_csv(path))?;
        self.junit.iter().try_for_each(|path| outcome.write_junit(path))?;
        self.markdown.iter().try_for_each(|path| outcome.write_markdown(path))?;
        self.report.iter().try_for_each(|folder| crate::plot::write_pages(&sets, &outcome, folder))?;
        Ok(outcome)
    }

    pub fn run(self) -> Result<Verdict> {
        let outcome = self.outcome(|note| say!("{note}"), |outcome| say!("{outcome}"))?;
        self.report.iter().for_each(|folder| say!("report: {}", folder.join("index.html").display()));
        Ok(outcome.verdict())
    }
}
