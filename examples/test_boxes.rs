//! Adds held-out simulations to a file of test boxes, which `report` reads.
//!
//! `cargo run --example test_boxes -- test|validation FILE DATASET...`

use psigan::dataset::{Dataset, Split};
use psigan::report::TestBoxes;
use psigan::{Error, Result};
use std::path::Path;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (splits, path, datasets) = match &arguments[..] {
        [kind, path, datasets @ ..] if kind == "validation" => {
            (&[Split::Validation][..], Path::new(path), datasets)
        }
        [kind, path, datasets @ ..] if kind == "test" => (
            &[Split::Test, Split::Cosmology1586, Split::Cosmology815, Split::Redshift, Split::Extremes][..],
            Path::new(path),
            datasets,
        ),
        _ => return Err(Error::new("give test or validation, a file, and then datasets")),
    };
    let mut boxes = if path.exists() { TestBoxes::read(path)? } else { TestBoxes::default() };
    for dataset in datasets {
        boxes.add(&Dataset::open(dataset)?, splits)?;
    }
    boxes.write(path)?;
    for family in &boxes.families {
        println!("{}: {} boxes of {}³", family.name, family.boxes.len(), family.side);
    }
    Ok(())
}
