//! The rms error over bins, with the noise taken out, and its interval.
//!
//! Scale the difference d so that |d| is its rms. It is about normal, with mean μ and covariance Σ,
//! and the error is E = |μ|. Then |d|² has mean E² + tr Σ and variance 4E²λ + 2 tr Σ², where λ is
//! the variance along μ. So |d| is taken to have variance s² = (2E²λ + tr Σ²) / (2E² + tr Σ), mean
//! √(E² + tr Σ − s²), and Student's tails. For one bin that is the usual t interval. The limits are
//! the values of E at which the measured |d| is just too unlikely.
//!
//! The direction of μ is unknown. The upper limit takes the noisiest one, since noise that hides an
//! error hides its direction too. The lower limit takes that of d.

use super::Difference;
use ndarray::Array2;
use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};

/// The chance that the true error is outside each end of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Levels {
    /// Below the lower limit.
    pub below: f64,
    /// Above the upper limit.
    pub above: f64,
}

impl Levels {
    /// An error at the tolerance passes 2.5% of the time. The `chance` of a false fail is shared
    /// among `count` statistics, half for their whole and half for their quarters.
    pub fn sharing(chance: f64, count: usize) -> Self {
        Self { below: chance / (2 * count.max(1)) as f64, above: 0.025 }
    }
}

/// An rms relative error. With one unit on a side, the noise and the upper limit are infinite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The rms over bins, less the noise in quadrature; zero if the noise is the larger.
    pub error: f64,
    /// The rms over bins of the standard error.
    pub noise: f64,
    /// The lower and upper limits on the true error.
    pub interval: [f64; 2],
    /// An upper limit that is as sure as the lower one, against which a later error is tested.
    pub ceiling: f64,
}

/// What the distribution of |d| depends on.
pub(super) struct Spread {
    length: f64,
    trace: f64,
    trace_of_square: f64,
    along_difference: f64,
    along_noisiest: f64,
    freedom: f64,
}

impl Spread {
    pub(super) fn of(difference: &Difference, covariance: &Array2<f64>) -> Self {
        let bins = difference.value.len() as f64;
        let (d, covariance) = (&difference.value / bins.sqrt(), covariance / bins);
        let squared = d.dot(&d);
        Self {
            length: squared.sqrt(),
            trace: covariance.diag().sum(),
            trace_of_square: covariance.pow2().sum(),
            along_difference: d.dot(&covariance.dot(&d)) / squared.max(1e-200),
            along_noisiest: largest_eigenvalue(covariance),
            freedom: difference.freedom,
        }
    }

    fn is_known(&self) -> bool {
        self.trace.is_finite() && self.freedom > 0.0
    }

    /// The |d| that is `sigmas` standard deviations above its mean, if the error is `error` and
    /// the covariance is `shrink` times the measured one.
    fn length_at(&self, error: f64, along: f64, sigmas: f64, shrink: f64) -> f64 {
        let (squared, trace) = (error * error, self.trace * shrink);
        let variance = (2.0 * squared * along * shrink + self.trace_of_square * shrink * shrink)
            / (2.0 * squared + trace).max(1e-200);
        (squared + trace - variance).max(0.0).sqrt() + sigmas * variance.sqrt()
    }

    fn error(&self) -> f64 {
        (self.length.powi(2) - self.trace).max(0.0).sqrt()
    }

    /// The noise of a ratio grows with the ratio, so each error is tested with its own (Fieller 1954):
    /// that of `self` at zero, that of `measured` at |d|, and standard deviations in proportion between.
    fn lower_limit(&self, measured: &Self, chance: f64) -> f64 {
        let sigmas = student(self.freedom, chance);
        first_true(self.error(), |error| {
            let share = error / self.length.max(1e-200);
            let between = |from: f64, to: f64| {
                (from.max(0.0).sqrt() * (1.0 - share) + to.max(0.0).sqrt() * share).powi(2)
            };
            let spread = Self {
                trace: between(self.trace, measured.trace),
                trace_of_square: between(self.trace_of_square.sqrt(), measured.trace_of_square.sqrt())
                    .powi(2),
                ..*self
            };
            spread.length_at(error, between(self.along_difference, measured.along_difference), sigmas, 1.0)
                >= self.length
        })
    }

    fn upper_limit(&self, chance: f64) -> f64 {
        let sigmas = student(self.freedom, chance);
        // A difference smaller than its own noise is luck, and earns no tighter limit than none at all would on average.
        let length = self.length.max(self.length_at(0.0, 0.0, 0.0, 1.0));
        first_true(length + (sigmas + 1.0) * self.trace.sqrt(), |error| {
            self.length_at(error, self.along_noisiest, -sigmas, 1.0) > length
        })
    }

    /// How many times the maps would let a statistic with this true `error` pass at `tolerance`
    /// with 99% chance, allowing for the measured noise being too low. At most a million.
    pub(super) fn growth_to_pass(&self, error: f64, tolerance: f64, levels: Levels) -> Option<f64> {
        let chi_squared = ChiSquared::new(self.freedom).ok().filter(|_| self.is_known())?;
        let caution = self.freedom / chi_squared.inverse_cdf(0.1);
        let passes = |ln_growth: f64| {
            let (shrink, freedom) = (caution / ln_growth.exp(), self.freedom * ln_growth.exp());
            self.length_at(error, self.along_noisiest, student(freedom, 0.01), shrink)
                < self.length_at(tolerance, self.along_noisiest, -student(freedom, levels.above), shrink)
        };
        Some(first_true(1e6_f64.ln(), passes).exp())
    }
}

/// The value that Student's t exceeds with this chance.
fn student(freedom: f64, chance: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.clamp(0.5, 1e4))
        .expect("the freedom is positive")
        .inverse_cdf(1.0 - chance)
}

/// Where in [0, `end`] a test turns true, by bisection.
fn first_true(end: f64, test: impl Fn(f64) -> bool) -> f64 {
    if test(0.0) {
        return 0.0;
    }
    let halve = |(low, high): (f64, f64), _| {
        if test((low + high) / 2.0) { (low, (low + high) / 2.0) } else { ((low + high) / 2.0, high) }
    };
    (0..30).fold((0.0, end), halve).1
}

/// An upper bound that is within 1.2% for up to 400 bins: the 256th root of the norm of Σ²⁵⁶.
fn largest_eigenvalue(mut matrix: Array2<f64>) -> f64 {
    let mut value = 1.0;
    for squarings in 0..=8 {
        let norm = matrix.pow2().sum().sqrt();
        if norm == 0.0 {
            return 0.0;
        }
        value *= norm.powf(0.5_f64.powi(squarings));
        matrix /= norm;
        matrix = matrix.dot(&matrix);
    }
    value
}

impl Difference {
    /// The rms error over these bins, with its noise and interval.
    pub fn estimate(&self, levels: Levels) -> Estimate {
        let [spread, if_right, if_wrong] = [&self.covariance, &self.cautious[0], &self.cautious[1]]
            .map(|covariance| Spread::of(self, covariance));
        if !spread.is_known() {
            return Estimate {
                error: spread.length,
                noise: f64::INFINITY,
                interval: [0.0, f64::INFINITY],
                ceiling: f64::INFINITY,
            };
        }
        let error = spread.error();
        Estimate {
            error,
            noise: spread.trace.sqrt(),
            interval: [
                if_right.lower_limit(&if_wrong, levels.below).min(error),
                spread.upper_limit(levels.above).max(error),
            ],
            ceiling: spread.upper_limit(levels.below).max(error),
        }
    }
}
