//! The training loop.

use super::checkpoint::Checkpoint;
use super::objective::{Objective, Outcome};
use super::{Card, Model, Preset};
use crate::error::{At, ensure};
use crate::field::Quantity;
use crate::io::atomic;
use crate::nn::Labels;
use crate::{Maps, Result, Seed, progress};
use burn::optim::GradientsAccumulator;
use std::path::Path;
use std::time::{Duration, Instant};

const LEARNING_RATE: f64 = 2e-3;

/// When to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// Before this much wall-clock time is up. The result depends on the machine's speed.
    Minutes(f64),
    /// After this many steps.
    Steps(usize),
    /// After as many examples as this many passes over the maps.
    Epochs(usize),
}

/// How to train.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The kind of generator.
    pub preset: Preset,
    /// The maps' cosmology and redshift.
    pub labels: Labels,
    /// When to stop.
    pub budget: Budget,
    /// The seed; with none, an interrupted run's, or else a fresh one.
    pub seed: Option<Seed>,
    /// The time between checkpoints.
    pub checkpoint_every: Duration,
}

impl Settings {
    /// The compact preset, with a checkpoint every 15 seconds.
    pub fn compact(labels: Labels, budget: Budget, seed: Option<Seed>) -> Self {
        Self { preset: Preset::Compact, labels, budget, seed, checkpoint_every: Duration::from_secs(15) }
    }

    /// Identifies a run on these maps, apart from its seed.
    ///
    /// # Errors
    /// If a map cannot be read.
    pub fn describe(&self, maps: &Maps) -> Result<String> {
        let origins = maps.collect("checking", |map| Ok(map.origin()))?;
        let data = origins.iter().fold(0_u64, |hash, origin| hash.rotate_left(7) ^ origin);
        Ok(format!(
            "{:?} on maps {data:016x} of {}, {:?}, for {:?}",
            self.preset,
            maps.geometry(),
            self.labels,
            self.budget
        ))
    }

    fn check(&self, maps: &Maps) -> Result<()> {
        self.labels.check()?;
        let positive = match self.budget {
            Budget::Minutes(minutes) => minutes > 0.0 && minutes.is_finite(),
            Budget::Steps(count) | Budget::Epochs(count) => count > 0,
        };
        ensure!(positive, "the budget is {:?}, but it must be positive", self.budget);
        ensure!(
            maps.quantity() == Quantity::Overdensity,
            "{}: the compact generator is for overdensities, but these maps are convergences",
            maps.name()
        );
        let [rows, cols] = maps.geometry().shape();
        ensure!(
            rows.min(cols) >= 32 && rows * cols <= 1 << 22,
            "{}: training takes maps from 32×32 to 2048×2048 pixels, but these are {rows}×{cols}",
            maps.name()
        );
        Ok(())
    }
}

/// Trains on a stack of N-body maps, and writes the model and `training.csv` in `folder`.
///
/// An interrupted run leaves a checkpoint there. The same call goes on from it and, with a budget
/// of steps or epochs, ends with the same weights as an unbroken run. A finished one is kept.
///
/// # Errors
/// If the maps or settings are unfit, the folder holds another run's model or checkpoint, or the loss stops
/// being finite. The last checkpoint is then kept.
pub fn train(maps: &Maps, settings: &Settings, folder: &Path) -> Result<Model> {
    let started = Instant::now();
    settings.check(maps)?;
    let run = settings.describe(maps)?;
    if folder.join(Model::FILE).exists() {
        let done = Model::load(folder)?;
        ensure!(
            done.card.run == run && settings.seed.is_none_or(|seed| seed == done.card.seed),
            "{}: this holds a model with other data or settings ({}, with seed {})", folder.display(), done.card.run, done.card.seed.0;
            "choose another folder, or delete this one"
        );
        return Ok(done);
    }
    let objective = Objective::new(maps, settings.labels)?;
    let (layout, path) = (objective.network.layout(), folder.join("checkpoint.safetensors"));
    let mut state = if path.exists() {
        Checkpoint::load(layout, &path)?
    } else {
        Checkpoint::start(
            layout,
            run.clone(),
            settings.seed.unwrap_or_else(Seed::fresh),
            objective.loss.summaries(),
        )
    };
    ensure!(
        state.progress.run == run && settings.seed.is_none_or(|seed| seed == state.progress.seed) && state.progress.running.len() == objective.loss.summaries(),
        "{}: this is an unfinished run with other data or settings ({}, with seed {})", path.display(), state.progress.run, state.progress.seed.0;
        "repeat that run's command to finish it, or delete this file"
    );
    // Find out now if the folder cannot be written.
    drop(atomic::Draft::new(&path)?);

    let batch = ((1 << 17) / maps.geometry().pixels()).clamp(2, 8);
    let (bar, earlier) = (progress::bar("training", 1000), state.progress.seconds);
    let (mut saved, mut slowest) = (Instant::now(), 0.0_f64);
    loop {
        let step = state.progress.losses.len();
        state.progress.seconds = earlier + started.elapsed().as_secs_f64();
        let done = match settings.budget {
            Budget::Minutes(minutes) => (state.progress.seconds + 2.0 * slowest) / (60.0 * minutes),
            Budget::Steps(steps) => step as f64 / steps as f64,
            Budget::Epochs(epochs) => (step * batch) as f64 / (epochs as f64 * maps.count() as f64),
        };
        if done >= 1.0 && step > 0 {
            break;
        }
        let stepped = Instant::now();
        state = take_step(&objective, state, batch, done.min(1.0))?;
        slowest = slowest.max(stepped.elapsed().as_secs_f64());
        bar.set_position((1000.0 * done) as u64);
        bar.set_message(format!("step {}, loss {:.5}", step + 1, state.progress.losses[step]));
        if saved.elapsed() >= settings.checkpoint_every {
            state.save(layout, &path)?;
            saved = Instant::now();
        }
    }

    let progress = state.progress;
    let card = Card {
        format_version: Model::FORMAT_VERSION,
        psigan_version: env!("CARGO_PKG_VERSION").into(),
        preset: settings.preset,
        pixel: maps.geometry().pixel(),
        depth: maps.about.depth,
        labels: settings.labels,
        contrast: progress.contrast,
        maps: maps.count(),
        steps: progress.losses.len(),
        seed: progress.seed,
        run,
    };
    let model = Model { card, weights: state.averaged };
    atomic::write_csv(&folder.join("training.csv"), &["step", "loss"], (1..).zip(&progress.losses))?;
    model.save(folder)?;
    if path.exists() {
        std::fs::remove_file(&path).at(path.display())?;
    }
    Ok(model)
}

/// One step of Adam, when the share `done` of the budget is spent.
fn take_step(objective: &Objective, mut state: Checkpoint, batch: usize, done: f64) -> Result<Checkpoint> {
    let progress = &mut state.progress;
    let step = progress.losses.len();
    let outcomes = on_own_threads(batch, |example| {
        objective.example(&state.weights, &progress.running, progress.seed, step * batch + example)
    });
    let (mut gradients, mut loss) = (GradientsAccumulator::new(), 0.0);
    for outcome in outcomes {
        let outcome = outcome?;
        ensure!(outcome.loss.is_finite() && outcome.differences.iter().all(|value| value.is_finite()), "the loss is not finite at step {}", step + 1; "delete the checkpoint and try another --seed");
        gradients.accumulate(&state.weights, outcome.gradients);
        loss += outcome.loss / batch as f64;
        progress
            .running
            .iter_mut()
            .zip(outcome.differences)
            .for_each(|(mean, value)| *mean += (value - *mean) * 0.15 / batch as f64);
        progress.contrast =
            [progress.contrast[0].min(outcome.contrast), progress.contrast[1].max(outcome.contrast)];
    }
    progress.losses.push(loss as f32);
    let warm_up = ((step + 1) as f64 / 10.0).min(1.0);
    state.weights =
        state.optimiser.step(LEARNING_RATE * warm_up * (1.0 - 0.97 * done), state.weights, gradients.grads());
    // An average over about the last twentieth of the steps so far.
    state.averaged = state.averaged.toward(&state.weights, 20.0 / (step as f32 + 20.0));
    Ok(state)
}

/// `work(0..count)`, in order. burn locks a graph while it differentiates it, so a thread that
/// waits inside one example must not pick up another, as rayon's would.
fn on_own_threads(count: usize, work: impl Fn(usize) -> Result<Outcome> + Sync) -> Vec<Result<Outcome>> {
    let each = count.div_ceil(rayon::current_num_threads());
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count)
            .step_by(each)
            .map(|first| scope.spawn(move || (first..count.min(first + each)).map(work).collect::<Vec<_>>()))
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("an example does not panic")).collect()
    })
}
