use crate::common::*;
use psigan::field::{Cube, Masses, Spline};
use psigan::io::gadget::Snapshot;
use psigan::nbody::grid;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    labelled: bool,
    big_endian: bool,
    double: bool,
}

/// One of `files` equal parts, in a box of 80,000 kpc/h. The first `gas` particles have masses 1, 2, 3 and so on, and the rest 5.
pub fn part(style: Style, positions: &[[f32; 3]], gas: usize, files: u32, redshift: f64) -> Vec<u8> {
    let ordered =
        |bytes: &[u8]| if style.big_endian { bytes.iter().rev().copied().collect() } else { bytes.to_vec() };
    let words =
        |values: &[u32]| values.iter().flat_map(|value| ordered(&value.to_le_bytes())).collect::<Vec<u8>>();
    let doubles =
        |values: &[f64]| values.iter().flat_map(|value| ordered(&value.to_le_bytes())).collect::<Vec<u8>>();
    let floats = |values: &[f32]| {
        values
            .iter()
            .flat_map(
                |&value| if style.double { doubles(&[value.into()]) } else { ordered(&value.to_le_bytes()) },
            )
            .collect::<Vec<u8>>()
    };
    let record =
        |bytes: Vec<u8>| [words(&[bytes.len() as u32]), bytes.clone(), words(&[bytes.len() as u32])].concat();
    let block = |name: &str, bytes: Vec<u8>| {
        [
            if style.labelled {
                record([name.into(), words(&[bytes.len() as u32 + 8])].concat())
            } else {
                Vec::new()
            },
            record(bytes),
        ]
        .concat()
    };
    let counts = [gas as u32, (positions.len() - gas) as u32, 0, 0, 0, 0];
    let mut header = [
        words(&counts),
        doubles(&[0.0, 5.0, 0.0, 0.0, 0.0, 0.0, 1.0 / (1.0 + redshift), redshift]),
        words(&[0, 0]),
        words(&counts.map(|count| count * files)),
        words(&[0, files]),
        doubles(&[8e4, 0.3, 0.7, 0.7]),
    ]
    .concat();
    header.resize(256, 0xAB);
    let masses: Vec<f32> = (1..=gas).map(|mass| mass as f32).collect();
    [
        block("HEAD", header),
        block("POS ", floats(positions.as_flattened())),
        block("VEL ", floats(&vec![9.0; 3 * positions.len()])),
        block("ID  ", words(&vec![1; positions.len()])),
        block("MASS", floats(&masses)),
    ]
    .concat()
}

pub fn scattered(seed: u64, count: usize) -> Vec<[f32; 3]> {
    noise(seed, 3 * count)
        .as_chunks::<3>()
        .0
        .iter()
        .map(|position| position.map(|x| 4e4 + 2.5e4 * x))
        .collect()
}

#[test]
fn every_binary_style_and_name_gives_the_same_grid() {
    let (positions, mut expected) = (scattered(1, 200), Cube::zeros(8));
    let masses: Vec<f32> =
        (0..200).map(|index| if index % 100 < 30 { (index % 100 + 1) as f32 } else { 5.0 }).collect();
    expected.paint(
        Spline::Pcs,
        positions.iter().map(|position| position.map(|x| x / 1e4)).collect(),
        Masses::Each(&masses),
    );
    let expected = expected.into_overdensity().planes.concat();
    for style in
        (0..8).map(|bits| Style { labelled: bits & 1 > 0, big_endian: bits & 2 > 0, double: bits & 4 > 0 })
    {
        let desk = Desk::new();
        for (index, half) in positions.chunks(100).enumerate() {
            desk.write(&format!("dir/snap.{index}"), part(style, half, 30, 2, 0.5));
        }
        for name in ["dir/snap", "dir/snap.0", "dir/snap.1", "dir"] {
            let snapshot = Snapshot::open(desk.path(name)).unwrap();
            assert_eq!(
                (snapshot.box_size(), snapshot.header.redshift, &snapshot.counts()[..2]),
                (80.0, 0.5, &[60, 140][..])
            );
            let found = grid(&snapshot, &[0, 1], 8, Spline::Pcs).unwrap().overdensity.planes.concat();
            assert!(
                found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
                "{style:?}, {name}"
            );
        }
    }
}

#[test]
fn grid_writes_slabs_that_know_their_geometry() {
    let desk = Desk::new();
    desk.write("snap", part(Style::default(), &scattered(1, 500), 0, 1, 2.0));
    assert!(
        desk.run(0, "grid snap --pixels 16 --slabs 4 --axis z --scheme CIC -o slabs.hdf5")
            .contains("a box of 80 Mpc/h")
    );
    let maps = psigan::Maps::read(desk.path("slabs.hdf5")).unwrap();
    assert_eq!(
        (maps.count(), maps.geometry().box_size(), maps.about.depth, maps.about.redshift),
        (4, 80.0, Some(20.0), Some(2.0))
    );
    assert!(
        desk.run(0, "grid snap --pixels 16 --length-unit mpc -o cube.npy").contains("a box of 80000 Mpc/h")
    );
    assert_eq!(desk.read("cube.npy").len(), 128 + 4 * 4096);
    desk.refuses("grid snap --pixels 16 --slabs 5 -o out.npy", &["5 equal slabs"]);
    desk.refuses("grid snap --pixels 16 --types 0 -o out.npy", &["no particles"]);
    desk.refuses("grid snap --pixels 1000000 -o out.npy", &["2048"]);
}

#[test]
fn a_damaged_snapshot_is_refused() {
    let (desk, whole) = (Desk::new(), part(Style::default(), &scattered(1, 100), 10, 2, 0.0));
    let refuses = |words: &[&str]| desk.refuses("grid snap --pixels 8 -o out.npy", words);
    desk.write("snap.0", &whole);
    refuses(&["snap.1 is missing"]);
    for length in [0, 3, 100, 270, 1000, whole.len() - 1] {
        desk.write("snap.1", &whole[..length]);
        refuses(&["snap.1"]);
    }
    let changed = |offset: usize, bytes: &[u8]| {
        desk.write("snap.1", [&whole[..offset], bytes, &whole[offset + bytes.len()..]].concat())
    };
    changed(8, &u32::MAX.to_le_bytes());
    refuses(&["snap.1", "header claims"]);
    changed(268, &f32::NAN.to_le_bytes());
    refuses(&["snap.1", "particle 0 of type 0"]);
    changed(84, &1_f64.to_le_bytes());
    refuses(&["different snapshots"]);
}
