//! A convergence flow's report: its maps beside N-body ones, and what they do to inference.

mod inference;
mod outcome;
mod posterior;
mod slabs;

use super::Findings;
use super::table::{Entry, Table};
use crate::dataset::HYPERCUBE;
use crate::emulator::Flow;
use crate::error::ensure;
use crate::field::math::{deviation, dot};
use crate::field::{Footprint, Map};
use crate::nn::Labels;
use crate::plot::{Cell, Exhibit, Figure, Page, colour_range, write_index};
use crate::seed::white_noise;
use crate::stats::Units;
use crate::validate::{Comparison, Outcome, Reference, Rules, Set};
use crate::{Cosmology, Emulator, Maps, Result, Seed};
use maud::html;
use rand::RngExt;
use std::path::Path;

const KINDS: [&str; 3] = ["N-body", "lognormal", "emulated"];
/// The draws from the prior that posteriors are resampled from.
const PRIOR_DRAWS: usize = 20_000;

/// Maps, and the cosmology of each.
struct Sample {
    maps: Maps,
    cosmologies: Vec<Cosmology>,
}

/// What to report on.
pub struct Lensing {
    /// A flow from the built-in shifted lognormal.
    pub emulator: Emulator,
    /// The lognormal and the emulated maps that inference is trained on.
    pub maps: usize,
    /// The steps that each compressor is trained for.
    pub steps: usize,
    /// The seed of everything.
    pub seed: Seed,
}

impl Lensing {
    /// The N-body maps in a folder that `convergence` wrote, their sources' redshift, and how many are outside the model's range.
    fn read(&self, folder: &Path) -> Result<(Sample, f64, usize)> {
        let (maps, labels) =
            (Maps::read(folder.join("truth.h5"))?, Labels::read_table(folder.join("labels.csv"))?);
        let (name, redshift) = (folder.display(), labels[0].redshift);
        ensure!(labels.len() == maps.count() && labels.iter().all(|own| own.redshift == redshift), "{name}: labels.csv must have a row for each map, all at one redshift"; "give a folder that psigan convergence wrote");
        ensure!(!maps.about.observed, "{name}: the maps have shape noise or a mask, and the report adds its own noise"; "make them without");
        let kept: Vec<usize> =
            (0..labels.len()).filter(|&at| self.emulator.check_labels(&labels[at]).is_ok()).collect();
        ensure!(kept.len() > 1, "{name}: the maps' cosmologies or redshift are outside the model's range");
        let (maps, left_out) =
            (maps.select(kept.clone())?.load()?.named(KINDS[0]), labels.len() - kept.len());
        ensure!(
            maps.geometry().shape().iter().all(|&side| side >= 32),
            "{name}: the maps are {}, but at least 32 a side are needed",
            maps.geometry()
        );
        Ok((
            Sample { maps, cosmologies: kept.iter().map(|&at| labels[at].cosmology).collect() },
            redshift,
            left_out,
        ))
    }

    /// A lognormal map at each cosmology, and what the flow makes of it.
    fn made(
        &self,
        flow: &Flow,
        like: &Maps,
        cosmologies: &[Cosmology],
        redshift: f64,
        purpose: &'static str,
    ) -> Result<[Sample; 2]> {
        let labels: Vec<Labels> =
            cosmologies.iter().map(|&cosmology| Labels { cosmology, redshift }).collect();
        let (flow, own, seed, sky) = (flow.clone(), labels.clone(), self.seed, like.geometry());
        let source = move |index: usize| {
            flow.source(&own[index])?.map(&white_noise(&mut seed.stream(purpose, index), sky.pixels()))
        };
        let mut lognormal = Maps::from_fn(KINDS[1], sky, like.quantity(), labels.len(), source)?.load()?;
        lognormal.footprint = Footprint::Bounded;
        let emulated = self.emulator.emulate_each(&lognormal, &labels, seed)?.maps.load()?;
        Ok([lognormal, emulated].map(|maps| Sample { maps, cosmologies: cosmologies.into() }))
    }

    /// Writes `index.html`, its figures and `maps/` in a folder, given two that `psigan convergence` wrote
    /// with no noise: one to train inference on, and one of held-out simulations.
    ///
    /// # Errors
    /// If the folders share a simulation or do not suit the model, or writing fails.
    pub fn run(&self, training: &Path, held_out: &Path, folder: &Path) -> Result<Findings> {
        let ((known, redshift, _), (test, other, left_out)) = (self.read(training)?, self.read(held_out)?);
        ensure!(
            redshift == other && known.maps.geometry().matches(&test.maps.geometry()),
            "the two folders' maps differ in geometry or in their sources' redshift"
        );
        ensure!(!test.cosmologies.iter().any(|own| known.cosmologies.contains(own)), "the held-out maps share a cosmology with the training maps"; "give the folder of another split");
        ensure!(
            (50..=PRIOR_DRAWS).contains(&self.maps) && self.steps > 0,
            "inference is trained on 50 to {PRIOR_DRAWS} maps, for at least one step"
        );
        drop(crate::io::atomic::Draft::new(&folder.join("index.html"))?);
        let (flow, prior) =
            (self.emulator.flow(test.maps.geometry())?, prior(&self.emulator, redshift, self.seed)?);

        let made =
            self.made(&flow, &test.maps, &test.cosmologies, redshift, "judged")?.map(|sample| sample.maps);
        // Pairing takes out what the cosmology does to both maps.
        let judge = |maps: &Maps| {
            let set =
                Set { label: None, candidate: maps.clone(), reference: Reference::Maps(test.maps.clone()) };
            Ok::<_, crate::Error>(
                Outcome::new(&[set], &Rules { paired: true, ..Rules::default() })?.sets.remove(0),
            )
        };
        let (verdicts, reference) = ([judge(&made[0])?, judge(&made[1])?], Exhibit::reference(&test.maps)?);
        let exhibits = made
            .iter()
            .map(|maps| Exhibit::new(maps, &reference.statistics.binning))
            .collect::<Result<Vec<_>>>()?;
        Page {
            title: "Convergence maps".into(),
            introduction: Vec::new(),
            reference,
            candidates: exhibits.into_iter().zip(&verdicts).collect(),
        }
        .write(&folder.join("maps"))?;
        let pair = |index: usize| Ok(correlation(&made[0].get(index)?, &made[1].get(index)?));
        let correlations =
            ndarray::Array1::from((0..test.maps.count()).map(pair).collect::<Result<Vec<f64>>>()?);

        let [trained, tested] =
            [&known, &test].map(|sample| Units::new(sample.maps.count(), sample.maps.groups()).count());
        let [lognormal, emulated] =
            self.made(&flow, &test.maps, &prior[..self.maps], redshift, "inferred")?;
        let outcomes = inference::run(&[known, lognormal, emulated], &test, &prior, self.steps, self.seed)?;
        let mut accuracy = accuracy(&verdicts);
        let lowest = correlations.fold(1.0, |a: f64, &b| a.min(b));
        accuracy.rows.push(vec![
            format!(
                "Each emulated map correlates with its input at {:.3} on average, and {lowest:.3} at least.",
                correlations.sum() / correlations.len() as f64
            )
            .into(),
        ]);
        let (tables, figures) = (
            vec![
                accuracy,
                outcome::table(
                    ["Inference on held-out N-body maps", "Each posterior is from one noisy map."],
                    &outcomes,
                    &prior,
                    posterior::Amplitude::S8,
                ),
                slabs::experiment(self.maps, self.seed)?,
            ],
            [pictures([&test.maps, &made[0], &made[1]])?, outcome::figure(&outcomes)],
        );
        figures.iter().try_for_each(|figure| figure.write(folder).map(drop))?;
        let body = html! {
            p.lead {
                "A flow is judged on " (test.maps.count()) " maps of " (test.maps.geometry()) " from " (tested) " held-out simulations, with sources at z = " (redshift) ". "
                @if left_out > 0 { (left_out) " more are outside its range, and are left out. " }
                "Inference is trained on N-body maps from " (trained) " other simulations, or on " (self.maps) " lognormal or emulated maps drawn from the prior. "
                "Its maps have the shape noise of " (inference::NOISE.galaxies) " galaxies in a square arcminute. The seed is " (self.seed.0) ". "
                a href="maps/index.html" { "Every statistic has its plot" } "."
            }
            @for table in &tables { (table.html()) }
            @for figure in &figures { figure { img src={ (figure.name) ".png" } alt=(figure.name); figcaption { (figure.caption) } } }
        };
        write_index("Convergence maps, and inference with them", &body, folder)?;
        Ok(Findings(tables))
    }
}

/// Uniform draws from the part of the hypercube that the model serves.
fn prior(emulator: &Emulator, redshift: f64, seed: Seed) -> Result<Vec<Cosmology>> {
    let mut rng = seed.stream("prior", 0);
    let draws = (0..20 * PRIOR_DRAWS)
        .map(|_| Cosmology::from_array(HYPERCUBE.map(|[low, high]| rng.random_range(low..high))));
    let prior: Vec<_> = draws
        .filter(|&cosmology| emulator.check_labels(&Labels { cosmology, redshift }).is_ok())
        .take(PRIOR_DRAWS)
        .collect();
    ensure!(prior.len() == PRIOR_DRAWS, "the model serves under a twentieth of the hypercube, which is the prior"; "train it on more cosmologies");
    Ok(prior)
}

fn correlation(a: &Map, b: &Map) -> f64 {
    (dot([a.values(), b.values()]) / a.values().len() as f64 - a.mean() * b.mean())
        / (deviation(a.values()) * deviation(b.values()))
}

fn accuracy([lognormal, emulated]: &[Comparison; 2]) -> Table {
    let means = emulated.statistics.iter().filter(|judgement| judgement.required).map(|row| {
        let entry = |comparison: &Comparison| {
            comparison.statistics.iter().find(|own| own.key == row.key).map_or("".into(), |own| {
                Entry(
                    format!(
                        "{:.1} ({:.1}) {}",
                        100.0 * own.estimate.error,
                        100.0 * own.estimate.noise,
                        own.verdict
                    ),
                    Some(own.verdict),
                )
            })
        };
        vec![row.title.as_str().into(), entry(lognormal), entry(emulated)]
    });
    let tests = lognormal.checks.iter().zip(&emulated.checks).filter_map(|(first, second)| {
        let entries = [first, second].map(|check| {
            check.pqmass.map(|found| {
                Entry(format!("p = {:.3}, separation {:.2}", found.p_value, found.separation), check.verdict)
            })
        });
        [Some(first.title.into())].into_iter().chain(entries).collect()
    });
    Table::new(
        "Maps against N-body maps",
        "Errors in percent, with their noise in brackets, and verdicts at 5%. Each simulation is one independent unit.",
        ["statistic", KINDS[1], KINDS[2]],
        means.chain(tests).collect(),
    )
}

fn pictures(stacks: [&Maps; 3]) -> Result<Figure> {
    let range = colour_range(&stacks[0].get(0)?);
    Ok(Figure {
        name: "samples".into(),
        caption: "κ at one held-out cosmology, on one colour scale. The emulated map is made from the lognormal one; the N-body map has other phases.".into(),
        legend: Vec::new(),
        columns: 3,
        cell_size: [400, 430],
        cells: [1, 2, 0].iter().map(|&kind| Ok(Cell::Map(KINDS[kind].into(), stacks[kind].get(0)?, range))).collect::<Result<_>>()?,
    })
}
