//! Simulated boxes that no model was trained on, kept as their statistics, spectra and seeds.

use super::record::{Record, Recorder};
use crate::dataset::{BETWEEN, Dataset, REDSHIFTS, Shard, Split};
use crate::error::{At, bail, ensure};
use crate::field::{Geometry, Map};
use crate::io::safetensors::Tensors;
use crate::nbody::Run;
use crate::stats::{Binning, Bins, Plan, Statistics};
use crate::{Cosmology, Maps, Result, Seed, progress};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use std::path::Path;

const FORMAT_VERSION: u64 = 1;
const SIDES: std::ops::RangeInclusive<usize> = 64..=1024;

/// One simulation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestBox {
    /// Its shard's name.
    pub name: String,
    /// Its cosmology.
    pub cosmology: Cosmology,
    /// The seed of its initial conditions.
    pub seed: Seed,
}

/// A family's slabs at one redshift.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stack {
    pub redshift: f64,
    /// The gate's and the paper's. Boxes that are added later keep them.
    pub bins: [Binning; 2],
    #[serde(skip)]
    pub record: Record,
    /// The density of the first slab, in the families that the paper pictures.
    #[serde(skip)]
    pub picture: Option<Array2<f32>>,
}

/// Boxes of one size, either across the hypercube or of one cosmology that the paper sets apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Family {
    /// What its shards' names start with, such as `run` or `quijote-1586`.
    pub name: String,
    /// Particles, and pixels, along a side.
    pub side: usize,
    /// The slabs of each box.
    pub slabs: usize,
    /// The boxes, in the order in which they were added.
    pub boxes: Vec<TestBox>,
    pub(super) stacks: Vec<Stack>,
}

impl Family {
    /// The name of those across the hypercube.
    pub const HYPERCUBE: &str = "run";
    /// That of the paper's "fiducial" cosmology.
    pub const FIDUCIAL: &str = "quijote-663";
    /// What those of its four extreme ones start with.
    pub const EXTREME: &str = "extreme";
    /// The side of the training maps.
    pub const TILE: usize = 128;

    /// The slabs' shape and size.
    pub fn geometry(&self) -> Geometry {
        Geometry::new(self.side, self.side, self.side as f64 * Geometry::PAPER_PIXEL)
            .expect("the side was checked")
    }

    /// The slabs in an independent unit. The largest boxes are so few that their slabs must serve.
    pub(super) fn in_unit(&self) -> usize {
        if self.side >= 512 { 1 } else { self.slabs }
    }

    /// Every other box's statistics at a redshift, and the rest's, if there are several.
    pub(super) fn halves(&self, redshift: f64) -> Result<Option<[Statistics; 2]>> {
        let Some(stack) = self.stacks.iter().find(|stack| stack.redshift == redshift && self.boxes.len() > 1)
        else {
            return Ok(None);
        };
        let (units, plan) = (&stack.record.units[0], Plan::new(self.geometry(), &stack.bins[0])?);
        let all = plan.statistics("N-body", units.clone())?;
        let [even, odd] = [0, 1].map(|first| all.select(&Vec::from_iter((first..all.count()).step_by(2))));
        Ok(Some([even?, odd?]))
    }

    fn is_pictured(&self) -> bool {
        self.name == Self::FIDUCIAL || self.name.starts_with(Self::EXTREME)
    }

    fn key(&self, redshift: f64) -> String {
        format!("{}/{}/z={redshift}", self.name, self.side)
    }

    /// An empty one, in bins that suit these shards.
    fn new(name: &str, shards: &[&Shard]) -> Result<Self> {
        let (geometry, first) = (shards[0].geometry, &shards[0].stacks);
        let slabs = first[0].splits.len();
        let stack = |redshift: f64| {
            let owned: Vec<Shard> = shards.iter().map(|&shard| shard.clone()).collect();
            let truth = Maps::from_fn(
                "",
                geometry,
                crate::field::Quantity::Overdensity,
                slabs * shards.len(),
                move |at| owned[at / slabs].map("truth", redshift, at % slabs),
            )?;
            let bins = [Binning::new(Bins::Gate, &truth)?, Binning::paper(geometry, redshift)];
            Ok(Stack { redshift, bins, record: Record::default(), picture: None })
        };
        let redshifts = first
            .iter()
            .rev()
            .map(|stack| stack.redshift)
            .filter(|z| REDSHIFTS.contains(z) || BETWEEN.contains(z));
        Ok(Self {
            name: name.into(),
            side: geometry.shape()[0],
            slabs,
            boxes: Vec::new(),
            stacks: redshifts.map(stack).collect::<Result<_>>()?,
        })
    }

    fn add(&mut self, shard: &Shard) -> Result<()> {
        let Some(seed) = Run::seed_of(&shard.provenance) else {
            bail!("this is not from the built-in simulator")
        };
        if self.boxes.iter().any(|known| known.seed == seed) {
            return Ok(());
        }
        let (geometry, in_unit, pictured) = (self.geometry(), self.in_unit(), self.is_pictured());
        let new = TestBox { name: shard.name.clone(), cosmology: shard.cosmology, seed };
        ensure!(
            shard.stacks[0].splits.len() == self.slabs,
            "it does not have the {} slabs of the other boxes",
            self.slabs
        );
        // The report must be able to make the same phases again.
        let (initial, earliest) = (self.initial(&new)?, shard.stacks[0].redshift);
        let stored = shard.map("lognormal", earliest, self.slabs - 1)?.log_density();
        let level = crate::field::math::mean(&stored) as f32;
        let centred: Vec<f32> = stored.iter().map(|log| log - level).collect();
        let dot = |a: &[f32], b: &[f32]| crate::field::math::dot([a, b]);
        let last = initial.linear[self.slabs - 1].values();
        ensure!(dot(&centred, last) > 0.4 * (dot(&centred, &centred) * dot(last, last)).sqrt(), "its phases do not come back from its seed"; "make it with dataset's default scheme, slabs and spectrum");
        for stack in &mut self.stacks {
            let slabs = (0..self.slabs)
                .map(|slab| shard.map("truth", stack.redshift, slab))
                .collect::<Result<Vec<Map>>>()?;
            let record = Recorder::new(geometry, &stack.bins)?.record(&slabs, in_unit);
            if self.boxes.is_empty() {
                (stack.record, stack.picture) = (record, pictured.then(|| &slabs[0].view() + 1.0));
            } else {
                stack.record = Record::joined(&[stack.record.clone(), record]);
            }
        }
        self.boxes.push(new);
        Ok(())
    }
}

/// Families of test boxes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestBoxes {
    format_version: u64,
    /// The families, in the order in which they were added.
    pub families: Vec<Family>,
}

impl Default for TestBoxes {
    fn default() -> Self {
        Self { format_version: FORMAT_VERSION, families: Vec::new() }
    }
}

impl TestBoxes {
    /// Those in `fixtures/`, which the shipped model never saw.
    pub fn shipped() -> Self {
        Tensors::parse(include_bytes!("../../fixtures/test_boxes.safetensors"))
            .and_then(|file| Self::of(&file))
            .expect("the shipped boxes are whole")
    }

    /// # Errors
    /// If the file is damaged, or is not what [`Self::write`] wrote.
    pub fn read(path: &Path) -> Result<Self> {
        Tensors::read(path).and_then(|file| Self::of(&file)).at(path.display())
    }

    fn of(file: &Tensors) -> Result<Self> {
        let mut all: Self =
            crate::io::json::parse(&file.settings, FORMAT_VERSION, "make it with the example test_boxes")?;
        for family in &mut all.families {
            let slabs = family.boxes.len() * family.slabs;
            ensure!(slabs > 0 && SIDES.contains(&family.side), "the family {} is damaged", family.name);
            for at in 0..family.stacks.len() {
                let key = family.key(family.stacks[at].redshift);
                let table = |part: &str, rows: usize| file.table(&format!("{key}/{part}"), rows);
                let [gate, paper] = ["gate", "paper"].map(|bins| table(bins, slabs / family.in_unit()));
                family.stacks[at].record = Record { units: [gate?, paper?], slabs: table("slabs", slabs)? };
                family.stacks[at].picture =
                    family.is_pictured().then(|| table("picture", family.side)).transpose()?;
            }
        }
        Ok(all)
    }

    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut file = Tensors::default();
        file.settings = serde_json::to_string(self)?;
        for family in &self.families {
            for Stack { redshift, record: Record { units: [gate, paper], slabs }, picture, .. } in
                &family.stacks
            {
                let tables = [("gate", gate), ("paper", paper), ("slabs", slabs)]
                    .into_iter()
                    .chain(picture.iter().map(|picture| ("picture", picture)));
                tables.for_each(|(part, table)| {
                    file.set_table(&format!("{}/{part}", family.key(*redshift)), table)
                });
            }
        }
        file.write(path)
    }

    /// Adds the simulations of a dataset whose slabs are all in `splits`, unless they are here already.
    ///
    /// # Errors
    /// If they are not the built-in simulator's at the paper's pixel and depth, or lack a redshift
    /// that their family has.
    pub fn add(&mut self, dataset: &Dataset, splits: &[Split]) -> Result<()> {
        let chosen = |shard: &&Shard| {
            shard.stacks.iter().flat_map(|stack| &stack.splits).all(|split| splits.contains(split))
        };
        let shards: Vec<&Shard> = dataset.shards().iter().filter(chosen).collect();
        let family_of =
            |shard: &Shard| shard.name.rsplit_once('-').map_or(String::new(), |(start, _)| start.into());
        let bar = progress::bar("adding", shards.len());
        for same in shards.chunk_by(|a, b| family_of(a) == family_of(b)) {
            let (name, geometry) = (family_of(same[0]), same[0].geometry);
            ensure!(
                Geometry::is_papers(geometry.pixel(), Some(same[0].depth))
                    && SIDES.contains(&geometry.shape()[0]),
                "{}: the slabs do not have the paper's pixel and depth, and 64 to 1024 pixels a side",
                dataset.name()
            );
            let known = self
                .families
                .iter()
                .position(|family| family.name == name && family.side == geometry.shape()[0]);
            let at = known.unwrap_or(self.families.len());
            if known.is_none() {
                self.families.push(Family::new(&name, same)?);
            }
            for shard in same {
                self.families[at].add(shard).at(shard.path.display())?;
                bar.inc(1);
            }
        }
        Ok(())
    }
}
