//! A model's report: its accuracy on the test boxes, and the paper's figures.

use super::accuracy::{self, Set};
use super::table::Table;
use super::{Family, TestBoxes, Trial, corners, figures, scatter};
use crate::error::ensure;
use crate::nn::Device;
use crate::plot::write_index;
use crate::train::{Model, Saliency};
use crate::{Emulator, Result, Seed};
use maud::html;
use std::fmt;
use std::path::{Path, PathBuf};

/// How much is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The most boxes across the hypercube.
    pub hypercube: usize,
    /// The most of each cosmology that is set apart.
    pub apart: usize,
    /// The most of each size beyond the training tile.
    pub large: usize,
    /// The cosmologies in the search for broken maps, and the maps of each.
    pub search: [usize; 2],
    /// The saliency maps at each redshift, and the noisy copies of each.
    pub saliency: [usize; 2],
}

impl Scope {
    /// The first few boxes, in under a minute on two cores.
    pub const QUICK: Self = Self { hypercube: 7, apart: 2, large: 0, search: [32, 2], saliency: [2, 32] };
    /// Every box.
    pub const FULL: Self = Self {
        hypercube: usize::MAX,
        apart: usize::MAX,
        large: usize::MAX,
        search: [200, 50],
        saliency: [24, 64],
    };

    fn boxes(&self, family: &Family) -> usize {
        match family.name.as_str() {
            _ if family.side > Family::TILE => self.large,
            Family::HYPERCUBE => self.hypercube,
            _ => self.apart,
        }
    }
}

/// What to report on.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The folder that training wrote; with none, the shipped model.
    pub model: Option<PathBuf>,
    /// How much is run.
    pub scope: Scope,
    /// The seed of the model's noise.
    pub seed: Seed,
}

/// The report's tables.
pub struct Findings(pub(super) Vec<Table>);

impl Survey {
    /// Writes `index.html`, its figures and `accuracy.csv` in a folder.
    ///
    /// # Errors
    /// If the model is damaged, is for another pixel or depth, or serves none of the boxes; or if writing fails.
    pub fn run(&self, boxes: &TestBoxes, folder: &Path) -> Result<Findings> {
        let model = self.model.as_deref().map_or_else(|| Ok(Model::shipped()), Model::load)?;
        let (emulator, mut trials, mut offered) = (Emulator::from(model.clone()), Vec::new(), 0);
        // Find out now if the folder cannot be written.
        drop(crate::io::atomic::Draft::new(&folder.join("index.html"))?);
        for family in &boxes.families {
            trials.extend(Trial::run(&emulator, family, self.scope.boxes(family), |_| true, self.seed)?);
            offered += self.scope.boxes(family).min(family.boxes.len()) * family.stacks.len();
        }
        ensure!(!trials.is_empty(), "none of the test boxes is within this model's cosmologies and redshifts"; "train on a dataset across the hypercube, or give report some N-body maps");
        let sets: Vec<Set> =
            trials.iter().map(Set::of).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let mut tables = accuracy::tables(&sets, boxes)?;
        tables.extend([
            scatter::table(&trials),
            corners::table(&emulator, boxes, self.scope.search, self.seed)?,
        ]);
        tables.retain(|table| !table.rows.is_empty());

        let [most, samples] = self.scope.saliency;
        let salient =
            Saliency::of(&model, self.model.as_deref(), &Device::flex()).and_then(|mut saliency| {
                saliency.samples = samples;
                figures::of_saliency(&trials, &saliency, most, self.seed)
            });
        let (salient, lack) =
            salient.map_or_else(|error| (Vec::new(), Some(error)), |figures| (figures, None));
        let figures: Vec<_> = figures::of_statistics(&trials, &sets).into_iter().chain(salient).collect();
        figures.iter().try_for_each(|figure| figure.write(folder).map(drop))?;
        accuracy::write_csv(&sets, &folder.join("accuracy.csv"))?;

        let (card, run) = (&model.card, trials.iter().map(|trial| trial.boxes.len()).sum::<usize>());
        let body = html! {
                    p.lead {
                        "This model was trained for " (card.steps) " steps on " (card.maps) " slabs" @if let Some(start) = &card.run.start { ", after " (start) } ". It is judged on simulated boxes whose slabs are  "
                        "62.5 Mpc/h deep with pixels of 1.95 Mpc/h. A box of 128³ particles gives 12 slabs, and counts as one independent unit. "
                        @if self.model.is_none() { "Its training had none of the shipped test boxes, none of the cosmologies that are set apart, and neither z = 0.25 nor 0.75. " }
                        @if self.scope == Scope::FULL { "Every test box is used. " } @else { "Only the first few test boxes are used, so the noise is large; --full uses them all. " }
                        @if run < offered { (offered - run) " of " (offered) " snapshots are outside the model's range, and are left out. " }
                        "Every slab of the others is scored. The seed is " (self.seed.0) ", and " a href="accuracy.csv" { "accuracy.csv" } " has each error and its interval."
        @if folder.join("lensing/index.html").exists() { " Convergence maps, and inference with them, have " a href="lensing/index.html" { "their own section" } "." }
                    }
                    @for table in &tables { (table.html()) }
                    h2 { "Figures" }
                    p { "They have the numbers of those in Bhambra et al. 2024." @if let Some(error) = lack { " There are none of saliency: " (error) } }
                    @for figure in &figures { figure { img src={ (figure.name) ".png" } alt=(figure.name); figcaption { (figure.caption) } } }
                };
        let name =
            self.model.as_ref().map_or("psigan's shipped emulator".into(), |path| path.display().to_string());
        write_index(&format!("The accuracy of {name}"), &body, folder)?;
        Ok(Findings(tables))
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().filter(|table| !table.folded).try_for_each(|table| writeln!(f, "{table}"))
    }
}
