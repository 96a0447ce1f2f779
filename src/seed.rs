//! Reproducible random numbers.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

/// The root of all random numbers in one piece of work.
///
/// Each map has its own stream, so results do not depend on threads or on how work is batched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed(pub u64);

impl Seed {
    /// A seed from the operating system's entropy.
    pub fn fresh() -> Self {
        Self(rand::random::<u64>() >> 11)
    }

    /// The stream for item `index`. Steps that share a seed differ in `purpose`, of at most 24 bytes.
    pub fn stream(self, purpose: &str, index: usize) -> ChaCha8Rng {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.0.to_le_bytes());
        key[8..8 + purpose.len()].copy_from_slice(purpose.as_bytes());
        let mut rng = ChaCha8Rng::from_seed(key);
        rng.set_stream(index as u64);
        rng
    }
}

/// `count` independent values of zero mean and unit variance.
pub fn white_noise(rng: &mut ChaCha8Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}
