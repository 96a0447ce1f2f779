//! `psigan compare`.

use super::options::{MapOptions, keep_inputs, labelled};
use crate::maps::{Field, Reading};
use crate::plot::{Exhibit, Page};
use crate::stats::{Binning, Bins, Plan, Statistics};
use crate::validate::{Comparison, Rules};
use crate::{Maps, Result, Tolerance, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The maps to judge: a .npy or HDF5 file of shape [count, n, m] or [n, m]
    maps: PathBuf,
    /// N-body maps, or the .json that measure wrote for them
    #[arg(long, value_name = "MAPS|STATS.json")]
    reference: PathBuf,
    #[command(flatten)]
    options: MapOptions,
    /// What the reference's values are, if not as --field says
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    reference_field: Option<Field>,
    /// Map i was made from reference map i; psigan's own .h5 files say so themselves
    #[arg(long)]
    paired: bool,
    /// A file with each map's simulation, for both stacks; maps of one simulation are not independent
    #[arg(long, value_name = "LABELS")]
    groups: Option<PathBuf>,
    /// The reference's labels, if not those of --groups
    #[arg(long, value_name = "LABELS")]
    reference_groups: Option<PathBuf>,
    /// The acceptable rms error, as a fraction
    #[arg(long, default_value_t = 0.05, allow_negative_numbers = true)]
    tolerance: f64,
    /// Write the verdicts and each bin's difference
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write index.html, and each figure as SVG and PNG
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        keep_inputs(
            [&self.maps, &self.reference].into_iter().chain(&self.groups).chain(&self.reference_groups),
            &self.json,
        )?;
        let rules = Rules { tolerance: Tolerance::fraction(self.tolerance), paired: self.paired };
        rules.tolerance.check()?;
        let candidate =
            Maps::read_with(&self.maps, &Reading { allow_negative_density: true, ..self.options.reading() })?;
        let candidate = labelled(candidate, self.groups.as_deref(), Maps::grouped)?;
        let (truth, reference) =
            if self.reference.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
                (None, Statistics::read_json(&self.reference)?)
            } else {
                let truth = Maps::read_with(
                    &self.reference,
                    &Reading { field: self.reference_field.or(self.options.field), ..self.options.reading() },
                )?;
                let statistics = Statistics::measure(&truth, &Binning::new(Bins::Gate, &truth)?)?;
                (Some(truth), statistics)
            };
        // A reference that carries its own labels keeps them, unless it is given others by name.
        let labels = self
            .reference_groups
            .as_deref()
            .or(self.groups.as_deref().filter(|_| reference.groups().is_none()));
        let reference = labelled(reference, labels, Statistics::grouped)?;
        let measured = Plan::new(reference.geometry, &reference.binning)?.measure(&candidate)?;
        let comparison = Comparison::new(&measured, &reference, rules)?;
        say!("{comparison}");

        self.json.iter().try_for_each(|path| comparison.write_json(path))?;
        if let Some(folder) = &self.report {
            let reference = truth
                .as_ref()
                .map_or(Ok(Exhibit { statistics: reference, sample: None }), Exhibit::reference)?;
            let candidates = vec![(Exhibit::new(&candidate, &reference.statistics.binning)?, &comparison)];
            Page { title: "psigan compare".into(), introduction: Vec::new(), reference, candidates }
                .write(folder)?;
            say!("report: {}", folder.join("index.html").display());
        }
        Ok(comparison.verdict)
    }
}
