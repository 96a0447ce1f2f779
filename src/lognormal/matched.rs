//! Stacks whose maps are solved to match those of another.

use super::{Reached, TOLERANCE, Target};
use crate::error::{At, bail};
use crate::field::{Map, Rings};
use crate::{Maps, Result, Seed};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Maps that each have the spectrum and mean of another map, and the record of how nearly.
pub struct Matched {
    /// The maps, solved for as they are read or written.
    pub maps: Maps,
    reached: Arc<Mutex<BTreeMap<usize, Reached>>>,
    /// The largest error that is accepted, and what it is in.
    limit: (f64, &'static str),
}

impl Matched {
    /// Map `i` is `solve(i, map i of like, its target, the rings)`.
    pub(crate) fn new(
        name: &str,
        like: &Maps,
        seed: Option<Seed>,
        solve: impl Fn(usize, &Map, &Target, &Arc<Rings>) -> Result<(Map, Reached)> + Send + Sync + 'static,
    ) -> Self {
        let reached = Arc::new(Mutex::new(BTreeMap::new()));
        let (rings, record, source) =
            (Arc::new(Rings::new(like.geometry())), reached.clone(), like.name().to_owned());
        let mut maps = like.derive(move |index, map| {
            let solved = Target::of(map, &rings).and_then(|target| solve(index, map, &target, &rings));
            let (map, reached) = solved.at(format_args!("{source}: map {index}"))?;
            record.lock().expect("recording does not panic").insert(index, reached);
            Ok(map)
        });
        maps.about.seed = seed;
        Self { reached, ..Self::unsolved(maps.named(name)) }
    }

    /// Maps that are taken as they come, and so have no record.
    pub fn unsolved(maps: Maps) -> Self {
        Self { maps, reached: Arc::default(), limit: (TOLERANCE, "ring") }
    }

    /// The same maps, for a solver whose record is of bands of k, with this tolerance.
    #[must_use]
    pub fn in_bands(self, tolerance: f64) -> Self {
        Self { limit: (tolerance, "band"), ..self }
    }

    /// What the record is of: "ring" or "band".
    pub fn matched_in(&self) -> &'static str {
        self.limit.1
    }

    /// How close each map made so far came, by index.
    pub fn reached(&self) -> BTreeMap<usize, Reached> {
        self.reached.lock().expect("recording does not panic").clone()
    }

    /// # Errors
    /// If a map made so far did not converge. It is in the stack all the same.
    pub fn check(&self) -> Result<()> {
        let missed: Vec<String> = self
            .reached()
            .iter()
            .filter(|(_, reached)| reached.residual > self.limit.0)
            .map(|(index, reached)| format!("map {index} by {:.2}%", 100.0 * reached.residual))
            .collect();
        if !missed.is_empty() {
            bail!(
                "{} maps miss their spectrum by over {}% in some {}: {}", missed.len(), 100.0 * self.limit.0, self.limit.1, missed[..missed.len().min(20)].join(", ");
                "they are kept as the closest that was found; if it is one of a few, another --seed may converge"
            );
        }
        Ok(())
    }
}
