//! The training loop, which all presets share.

use super::checkpoint::{Checkpoint, Progress};
use super::data::Examples;
use super::learner::Learner;
use super::model::{FORMAT_VERSION, NETWORKS};
use super::{Budget, Card, Data, Model, Predictor, Recipe, Run, Settings, compact, flow, log, paper};
use crate::error::{At, bail};
use crate::io::atomic;
use crate::nn::{Device, Labels, Layout, Parameters};
use crate::{Result, Seed, progress};
use std::path::Path;
use std::time::{Duration, Instant};

/// What a preset minimises, and how. A step depends on nothing but the checkpoint and the data.
pub(super) trait Objective {
    /// The generator, and then any critic.
    fn networks(&self) -> Vec<&Layout>;

    /// Their first parameters.
    fn start(&self, seed: Seed) -> Result<Vec<Parameters>>;

    /// What it trains on.
    fn examples(&self) -> &Examples;

    /// What a flow's maps are, and how they are scaled.
    fn space(&self) -> Option<flow::Space> {
        None
    }

    /// The names of the terms that a step logs.
    fn terms(&self) -> &'static [&'static str];

    /// The steps in an epoch.
    fn epoch(&self) -> f64;

    /// Takes a step and logs it, when the share `done` of the budget is spent.
    fn step(&self, state: &mut Checkpoint, devices: &[Device], done: f64) -> Result<()>;

    /// Settles which parameters are kept, after the last step.
    fn finish(&self, _: &mut Checkpoint) -> Result<()> {
        Ok(())
    }
}

/// Trains a generator, and writes the model, its log and its curves in `folder`.
///
/// An interrupted run leaves a checkpoint there. The same call goes on from it and, with a budget
/// of steps or epochs, ends with the same weights as an unbroken run. A finished one is kept.
///
/// # Errors
/// If the maps or settings are unfit, the folder holds another run's model or checkpoint, or the loss stops
/// being finite. The last checkpoint is then kept.
pub fn train(data: &Data, settings: &Settings, folder: &Path) -> Result<Model> {
    let started = Instant::now();
    settings.check(data)?;
    let (run, extended) = (data.describe()?, settings.extended(data)?);
    if folder.join(Model::FILE).exists() {
        let done = Model::load(folder)?;
        if let Some(difference) = settings.difference(&run, &done.card.run) {
            bail!("{}: this holds a model with {difference}", folder.display(); "choose another folder, or delete this one");
        }
        return Ok(done);
    }
    let objective: Box<dyn Objective> = match &settings.recipe {
        Recipe::Compact => Box::new(compact::Statistical::new(data)?),
        Recipe::Paper(recipe) => Box::new(paper::Adversarial::new(recipe, data)?),
        Recipe::Flow(recipe) => Box::new(flow::Matching::new(recipe, data)?),
    };
    let (networks, path, device) =
        (objective.networks(), folder.join("checkpoint.safetensors"), &settings.devices[0]);
    let mut state = if path.exists() {
        Checkpoint::load(&networks, &path, device, |found| {
            // Psi-GAN's schedule does not depend on its budget, so a run can be cut short or given longer.
            let budget =
                if matches!(settings.recipe, Recipe::Paper(_)) { settings.budget } else { found.run.budget };
            let Some(difference) = settings.difference(&run, &Run { budget, ..found.run.clone() }) else {
                return Ok(());
            };
            bail!("this is an unfinished run with {difference}"; "repeat that run's command to finish it, or delete this file");
        })?
    } else {
        let seed = settings.seed.unwrap_or_else(Seed::fresh);
        let (parameters, start) = match settings.start(data)? {
            Some((parameters, start)) => (parameters, Some(start)),
            None => (objective.start(seed)?, None),
        };
        let learners = parameters.into_iter().map(|start| Learner::new(start.on(device)));
        Checkpoint {
            learners: learners.collect(),
            progress: Progress::new(Run {
                data: run,
                recipe: settings.recipe.clone(),
                budget: settings.budget,
                seed,
                start,
                extend: settings.extend,
            }),
        }
    };
    state.progress.run.budget = settings.budget;
    // Find out now if the folder cannot be written.
    drop(atomic::Draft::new(&path)?);

    let predictor = match extended.as_ref().and_then(|card| card.predictor.clone()) {
        None => Predictor::fit(objective.examples())?,
        kept => kept,
    };
    let (bar, earlier) =
        (progress::bar("training", 1000), state.progress.seconds.last().copied().unwrap_or(0.0));
    let clock = || earlier + started.elapsed().as_secs_f64();
    let (mut saved, mut saving, mut slowest) = (Instant::now(), Duration::ZERO, 0.0_f64);
    loop {
        let step = state.progress.losses.len();

        let done = match settings.budget {
            Budget::Minutes(minutes) => (clock() + 2.0 * slowest) / (60.0 * minutes),
            Budget::Steps(steps) => step as f64 / steps as f64,
            Budget::Epochs(epochs) => step as f64 / (epochs as f64 * objective.epoch()),
        };
        if done >= 1.0 && step > 0 {
            break;
        }
        let stepped = Instant::now();
        if let Err(error) = objective.step(&mut state, &settings.devices, done.min(1.0)) {
            // The losses show what went wrong, but failing to write them must not hide the error.
            let _ = log::write(&state.progress, objective.terms(), folder);
            return Err(error.at(format_args!("step {}", step + 1)));
        }
        state.progress.seconds.push(clock());
        slowest = slowest.max(stepped.elapsed().as_secs_f64());
        bar.set_position((1000.0 * done) as u64);
        bar.set_message(format!(
            "step {}, {} {:.5}",
            step + 1,
            objective.terms()[0],
            state.progress.losses[step][0]
        ));
        if saved.elapsed() >= settings.checkpoint_every.unwrap_or(Duration::from_secs(15).max(30 * saving)) {
            let begun = Instant::now();
            state.save(&networks, &path)?;
            log::write(&state.progress, objective.terms(), folder)?;
            (saved, saving) = (Instant::now(), begun.elapsed());
        }
    }
    objective.finish(&mut state)?;
    log::write(&state.progress, objective.terms(), folder)?;

    extended.iter().flat_map(|earlier| earlier.contrast).for_each(|end| state.progress.saw_contrast(end));
    let mut card = card(state.progress, &*objective, predictor);
    if let Some(earlier) = extended {
        card.labels = Labels::range(&[card.labels, earlier.labels].concat());
    }
    // The generator goes last, since it marks the run as finished.
    for ((name, layout), learner) in NETWORKS.iter().zip(&networks).zip(&state.learners).rev() {
        card.save(name, layout, &learner.kept, folder)?;
    }
    if path.exists() {
        std::fs::remove_file(&path).at(path.display())?;
    }
    Ok(Model { card, parameters: state.learners[0].kept.on(&Device::flex()) })
}

fn card(progress: Progress, objective: &dyn Objective, predictor: Option<Predictor>) -> Card {
    let Examples { truth, labels, .. } = objective.examples();
    Card {
        format_version: FORMAT_VERSION,
        psigan_version: env!("CARGO_PKG_VERSION").into(),
        shape: truth.geometry().shape(),
        pixel: truth.geometry().pixel(),
        depth: truth.about.depth,
        labels: Labels::range(labels),
        contrast: progress.contrast,
        maps: truth.count(),
        steps: progress.losses.len(),
        selected: progress.best().map_or(progress.losses.len(), |epoch| epoch.step),
        validation_error: progress.best().map(|epoch| epoch.error),
        run: progress.run,
        predictor,
        space: objective.space(),
    }
}
