//! Whether posteriors hold the truth as often as they claim: TARP (Lemos et al. 2023) and ranks (Talts et al. 2018).
//!
//! Each test gives every simulation a credibility, which is uniform from 0 to 1 if the posteriors are right.

use super::{Tolerance, Verdict, percent};
use crate::io::atomic;
use crate::{Result, Seed};
use serde::Serialize;
use std::fmt;
use std::path::Path;

/// The gap, times √simulations, that noise exceeds on one side with this chance.
fn gap(chance: f64) -> f64 {
    (-chance.ln() / 2.0).sqrt()
}

/// One test of coverage.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CoverageTest {
    /// What it tests.
    pub title: String,
    /// The largest gap between a region's credibility and how often it holds the truth, noise included.
    pub error: f64,
    /// The limits of that gap with infinitely many simulations.
    pub interval: [f64; 2],
    /// Whether those are under or over the tolerance.
    pub verdict: Verdict,
    /// For each simulation, the credibility of the smallest region that holds the truth.
    pub credibility: Vec<f64>,
}

impl CoverageTest {
    pub(super) fn new(title: String, credibility: Vec<f64>, tests: usize, tolerance: Tolerance) -> Self {
        let (mut sorted, count) = (credibility.clone(), credibility.len() as f64);
        sorted.sort_by(f64::total_cmp);
        let gap =
            |(at, &level): (usize, &f64)| (level - at as f64 / count).max((at + 1) as f64 / count - level);
        let error = sorted.iter().enumerate().map(gap).fold(0.0, f64::max);
        let [below, above] = Self::reach(tests).map(|reach| reach / count.sqrt());
        let interval = [(error - below).max(0.0), (error + above).min(1.0)];
        let verdict = match interval {
            [low, _] if low > tolerance.value() => Verdict::Fail,
            [_, high] if high < tolerance.value() => Verdict::Pass,
            _ => Verdict::Inconclusive,
        };
        Self { title, error, interval, verdict, credibility }
    }

    /// How far the interval reaches down and up, times √simulations. Noise can raise the gap at any
    /// level (Dvoretzky, Kiefer and Wolfowitz), but must lower it at the one worst level (Hoeffding).
    fn reach(tests: usize) -> [f64; 2] {
        let super::Levels { below, above } = super::Levels::sharing(0.01, tests);
        [below, above].map(gap)
    }

    /// How often the region of this credibility holds the truth, and the standard error of that.
    pub fn coverage(&self, level: f64) -> [f64; 2] {
        let count = self.credibility.len() as f64;
        let share = self.credibility.iter().filter(|&&own| own <= level).count() as f64 / count;
        [share, (share * (1.0 - share) / count).sqrt()]
    }
}

/// One parameter's posteriors. Each pair of numbers is a value and its standard error.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Marginal {
    /// Its name.
    pub name: String,
    /// The test of regions that reach up from −∞, which is the truth's rank among the samples. It finds bias.
    pub ranks: CoverageTest,
    /// The test of central intervals. It finds a wrong width.
    pub intervals: CoverageTest,
    /// The posterior's median less the truth, over its deviation. Both are medians over simulations.
    pub bias: [f64; 2],
    /// That deviation over the true values' deviation. The prior itself has 1.
    pub width: [f64; 2],
}

/// The verdict on a set of posteriors.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Coverage {
    pub(super) format_version: u64,
    /// The worst of all tests'.
    pub verdict: Verdict,
    /// The largest acceptable gap.
    pub tolerance: Tolerance,
    /// The number of simulations.
    pub simulations: usize,
    /// The samples of each.
    pub samples: usize,
    /// The seed of the reference points, and of the order of ties.
    pub seed: Seed,
    /// The joint test, of spheres about reference points.
    pub tarp: CoverageTest,
    /// The joint test, of ellipsoids with the posterior's covariance. It needs two parameters, and twice as many samples.
    pub ellipsoids: Option<CoverageTest>,
    /// Each parameter alone.
    pub parameters: Vec<Marginal>,
}

impl Coverage {
    /// The tests of the joint posterior.
    pub fn joint(&self) -> impl Iterator<Item = &CoverageTest> {
        [&self.tarp].into_iter().chain(&self.ellipsoids)
    }

    /// Those, and then each parameter's two tests.
    pub fn tests(&self) -> impl Iterator<Item = &CoverageTest> {
        self.joint().chain(self.parameters.iter().flat_map(|marginal| [&marginal.ranks, &marginal.intervals]))
    }

    /// The simulations with which perfect posteriors pass nine times in ten, or more often.
    pub fn simulations_needed(&self) -> usize {
        let tests = self.tests().count();
        let noise = gap(0.1 / (2 * tests) as f64);
        ((noise + CoverageTest::reach(tests)[1]) / self.tolerance.value()).powi(2).ceil() as usize
    }

    /// # Errors
    /// If the file cannot be written.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), serde_json::to_string(self)?)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} simulations, taken as independent, of {} samples each, with seed {}\n",
            self.simulations, self.samples, self.seed.0
        )?;
        let room = self.tests().map(|test| test.title.chars().count()).fold(0, usize::max);
        writeln!(f, "{:room$}  {:>6}  {:>16}  verdict", "test", "gap", "interval")?;
        for CoverageTest { title, error, interval, verdict, .. } in self.tests() {
            writeln!(
                f,
                "{title:room$}  {:>6}  {:>16}  {verdict}",
                percent(*error),
                interval.map(percent).join(" to ")
            )?;
        }
        writeln!(
            f,
            "\n{:room$}  {:>14}  {:>13}  {:>13}  {:>15}",
            "parameter", "bias [σ]", "68% holds", "95% holds", "width / prior's"
        )?;
        for Marginal { name, intervals, bias, width, .. } in &self.parameters {
            let [bias, width] = [bias, width].map(|[value, error]| format!("{value:.3} ± {error:.3}"));
            let [inner, outer] = [0.68, 0.95].map(|level| intervals.coverage(level).map(percent).join(" ± "));
            writeln!(f, "{name:room$}  {bias:>14}  {inner:>13}  {outer:>13}  {width:>15}")?;
        }
        for Marginal { name, .. } in self.parameters.iter().filter(|marginal| marginal.width[0] > 0.9) {
            writeln!(f, "{name} is about as wide as the prior, or wider. The prior itself can pass.")?;
        }
        if self.ellipsoids.is_none() && self.parameters.len() > 1 {
            writeln!(f, "Ellipsoids were not tested: that needs twice as many samples as parameters.")?;
        }
        write!(f, "\nverdict: {} at a tolerance of {}", self.verdict, percent(self.tolerance.value()))?;
        match (self.verdict, self.simulations_needed()) {
            (Verdict::Inconclusive, needed) if needed > self.simulations => {
                write!(f, "; perfect posteriors would pass with {needed} simulations")
            }
            (Verdict::Inconclusive, _) => {
                write!(f, "; the gap may be near the tolerance, and more simulations would tell")
            }
            _ => Ok(()),
        }
    }
}
