//! Gives any bytes, as a file, to the reader that `READER` names. An error is fine, and a panic is not.

#![no_main]

use psigan::cosmology::PowerTable;
use psigan::io::gadget::Snapshot;
use psigan::maps::{Field, Reading, Strata, read_labels};
use psigan::{Cosmology, Maps};
use std::path::Path;
use std::sync::LazyLock;

static READER: LazyLock<String> = LazyLock::new(|| std::env::var("READER").expect("READER names a reader"));
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("there is a temporary folder"));

fn snapshot(path: &Path) {
    drop(Snapshot::open(path).and_then(|snapshot| snapshot.stream(&[0, 1, 2, 3, 4, 5], drop)));
}

fn array(path: &Path) {
    let reading = Reading { box_size: Some(100.0), field: Some(Field::Convergence), ..Reading::default() };
    drop(Maps::read_with(path, &reading).and_then(|maps| maps.get(maps.count() - 1)));
    drop(psigan::field::Mask::read(path));
}

fn table(path: &Path) {
    drop(PowerTable::read(path, 2).map(|table| table.at(0.1)));
    drop(Cosmology::read_table(path));
    drop(Strata::read(path, read_labels(path).map_or(3, |labels| labels.len()), &[]));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = FOLDER.path().join("input");
    std::fs::write(&path, bytes).expect("the file can be written");
    match READER.as_str() {
        "snapshot" => snapshot(&path),
        "array" => array(&path),
        "table" => table(&path),
        other => panic!("there is no reader called {other}"),
    }
});
