//! Measures the simulator against Quijote, and draws the figures of docs/simulator.md.
//!
//!     cargo run --example simulator_accuracy -- QUIJOTE_DATA CACHE FIGURES
//!
//! QUIJOTE_DATA holds the files named in docs/testing.md. It takes up to an hour of one core, and
//! keeps each box in CACHE.

use ndarray::{Array2, s};
use psigan::cosmology::{LinearPower, PowerTable};
use psigan::field::{Footprint, Map, Slabs, Spline};
use psigan::io::atomic;
use psigan::maps::{Field, Reading};
use psigan::nbody::{Amplitudes, Run, Simulation};
use psigan::plot::{Cell, Chart, Curve, Exhibit, Figure, Page};
use psigan::stats::{Units, volume_power};
use psigan::{Cosmology, Maps, Result, Seed, Tolerance, compare};
use std::path::Path;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each redshift, and its column in Quijote's fiducial table.
const REDSHIFTS: [(f64, usize); 3] = [(3.0, 4), (1.0, 3), (0.0, 2)];
/// The edges of the bands of k, in units of the small box's fundamental, 0.0251 h/Mpc.
const BANDS: [usize; 11] = [1, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40];
const FIDUCIAL_BOXES: usize = 16;
const HYPERCUBE_RUNS: usize = 20;
const SMALL_BOX: f64 = 250.0;

/// The mean of `value(k)` over a box's modes in each band.
fn over_bands(box_size: f64, value: impl Fn(f64) -> f64) -> Vec<f64> {
    let finer = box_size / SMALL_BOX;
    let reach = (40.0 * finer) as i32;
    let mut sums = [[0.0; 2]; BANDS.len() - 1];
    for (x, y) in (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| (x, y))) {
        for radius in (-reach..=reach).map(|z| f64::from(x * x + y * y + z * z).sqrt() / finer) {
            if let Some(band) =
                BANDS.windows(2).position(|edges| (edges[0]..edges[1]).contains(&(radius as usize)))
            {
                sums[band] =
                    [sums[band][0] + value(radius * std::f64::consts::TAU / SMALL_BOX), sums[band][1] + 1.0];
            }
        }
    }
    sums.iter().map(|[sum, count]| sum / count).collect()
}

/// A default box with fixed amplitudes.
fn run(cosmology: &Cosmology, seed: usize, reversed: bool) -> Result<Run> {
    let amplitudes = if reversed { Amplitudes::FixedReversed } else { Amplitudes::Fixed };
    Ok(Run { amplitudes, ..Run::new(LinearPower::new(cosmology)?, Seed(seed as u64)) })
}

/// A box's power in each band at each redshift. Also leaves its z = 0 slabs, cut as the real ones are, in the cache.
fn measured(run: &Run, cache: &Path) -> Result<Vec<Vec<f64>>> {
    let path = cache.join("power.json");
    atomic::claim(cache, &run.describe())?;
    if !path.exists() {
        let (mut simulation, mut spectra) = (Simulation::new(run, &run.linear_field()), Vec::new());
        for (redshift, _) in REDSHIFTS {
            simulation.advance(redshift, |_, _| Ok(()))?;
            let side = (run.box_size * 0.768) as usize;
            spectra.push(volume_power(
                simulation.overdensity(redshift, side, Spline::Pcs),
                run.box_size,
                Spline::Pcs,
            ));
        }
        let cube = simulation.overdensity(0.0, (run.box_size * 0.256) as usize, Spline::Cic);
        let slabs = (0..3)
            .map(|axis| cube.slabs(Slabs { axis, cells: 5 }, run.box_size))
            .collect::<Result<Vec<_>>>()?;
        Maps::new("slabs", slabs.concat())?.write(cache.join("slabs.h5"))?;
        atomic::write(&path, serde_json::to_string(&spectra)?)?;
    }
    let spectra: Vec<Vec<[f64; 2]>> = serde_json::from_str(&std::fs::read_to_string(path)?)?;
    let shell = |k: f64| (k * run.box_size / std::f64::consts::TAU + 1e-9) as usize - 1;
    Ok(spectra.iter().map(|shells| over_bands(run.box_size, |k| shells[shell(k)][1])).collect())
}

/// Each band's k, mean and standard error, from a row for each box.
fn summary(rows: &[Vec<f64>], in_pairs: bool) -> Vec<[f64; 3]> {
    let pairs: Vec<String> = (0..rows.len()).map(|index| (index / 2).to_string()).collect();
    let values = Array2::from_shape_fn((rows.len(), rows[0].len()), |(row, band)| rows[row][band]);
    let scatter = Units::new(rows.len(), in_pairs.then_some(&pairs)).scatter(values);
    let errors = scatter.standard_errors();
    over_bands(SMALL_BOX, |k| k)
        .iter()
        .zip(&scatter.mean)
        .zip(errors)
        .map(|((&k, &mean), error)| [k, mean, error])
        .collect()
}

/// Prints ratios as differences in percent, and draws them.
fn panel(title: String, tolerance: f64, ratios: &[[f64; 3]]) -> Cell {
    let points: Vec<[f64; 3]> =
        ratios.iter().map(|[k, ratio, error]| [*k, 100.0 * (ratio - 1.0), 100.0 * error]).collect();
    println!(
        "{title}\n{}",
        points
            .iter()
            .map(|[k, percent, error]| format!("  {k:.2}: {percent:+.1} ± {error:.1}"))
            .collect::<String>()
    );
    let labels = ["k [h/Mpc]".into(), "difference in P(k) [%]".into()];
    Cell::Chart(Chart {
        title,
        labels,
        tolerance: Some(tolerance),
        curves: vec![Curve { colour: 1, points }],
        ..Chart::default()
    })
}

fn over(ours: &[f64], theirs: &[f64]) -> Vec<f64> {
    ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect()
}

/// Tiles of 51² pixels. The real slices' tiles are not periodic, so the simulated ones must not be either.
fn tiles(name: &str, slabs: Vec<(String, Map)>) -> Result<Maps> {
    let (mut maps, mut groups) = (Vec::new(), Vec::new());
    for (group, slab) in slabs {
        let across = slab.geometry().shape()[0] / 51;
        for [row, col] in (0..across * across).map(|tile| [tile / across * 51, tile % across * 51]) {
            maps.push(Map::overdensity(
                &slab.view().slice(s![row..row + 51, col..col + 51]).to_owned(),
                51.0 * slab.geometry().pixel(),
            )?);
            groups.push(group.clone());
        }
    }
    let mut tiles = Maps::new(name, maps)?;
    tiles.footprint = Footprint::Bounded;
    tiles.grouped(groups)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [data, cache, figures] =
        [0, 1, 2].map(|index| Path::new(arguments.get(index).expect("usage: QUIJOTE_DATA CACHE FIGURES")));
    let fiducial = |index: usize| run(&Cosmology::FIDUCIAL, 100 + index / 2, index % 2 == 1);
    let folder = |kind: &str, index: usize| cache.join(format!("{kind}-{index}"));
    let mut cells = Vec::new();

    let spectra = (0..FIDUCIAL_BOXES)
        .map(|index| measured(&fiducial(index)?, &folder("fiducial", index)))
        .collect::<Result<Vec<_>>>()?;
    for (place, (redshift, column)) in REDSHIFTS.into_iter().enumerate().rev() {
        let table = PowerTable::read(data.join("fiducial_power.txt"), column)?;
        let quijote = over_bands(SMALL_BOX, |k| table.at(k));
        let ratios: Vec<_> = spectra.iter().map(|spectra| over(&spectra[place], &quijote)).collect();
        cells.push(panel(
            format!("Fiducial, z = {redshift}, {FIDUCIAL_BOXES} boxes"),
            3.0,
            &summary(&ratios, true),
        ));
    }

    let real = Maps::read_with(
        data.join("fiducial_slices_z0.npy"),
        &Reading { box_size: Some(1000.0), field: Some(Field::Log), ..Reading::default() },
    )?;
    let real = tiles(
        "Quijote",
        real.collect("reading", Ok)?
            .into_iter()
            .enumerate()
            .map(|(index, map)| (index.to_string(), map))
            .collect(),
    )?;
    let slabs = |index: usize| {
        Maps::read(folder("fiducial", index).join("slabs.h5"))?
            .collect("reading", |map| Ok(((index / 2).to_string(), map)))
    };
    let simulated = tiles("simulator", (0..FIDUCIAL_BOXES).map(slabs).collect::<Result<Vec<_>>>()?.concat())?;
    let (comparison, reference) =
        (compare(&simulated, &real, Tolerance::default())?, Exhibit::reference(&real)?);
    println!("{comparison}");
    let candidates = vec![(Exhibit::new(&simulated, &reference.statistics.binning)?, &comparison)];
    Page { title: "The simulator against Quijote".into(), introduction: Vec::new(), reference, candidates }
        .write(&cache.join("slices"))?;
    atomic::write(&figures.join("simulator_maps.png"), std::fs::read(cache.join("slices/judged.png"))?)?;

    let mut ratios = Vec::new();
    for (index, cosmology) in Cosmology::read_table(data.join("latin_hypercube_params.txt"))?
        .into_iter()
        .enumerate()
        .take(HYPERCUBE_RUNS)
    {
        let table = PowerTable::read(data.join("latin_hypercube_power_z0.txt"), index + 2)?;
        // These tables end at k = 0.5, with the fifth band.
        ratios.push(over(
            &measured(&run(&cosmology, 1000 + index, false)?, &folder("hypercube", index))?[2][..5],
            &over_bands(SMALL_BOX, |k| table.at(k)),
        ));
    }
    cells.push(panel(format!("Hypercube, z = 0, {HYPERCUBE_RUNS} runs"), 3.0, &summary(&ratios, false)));

    // The box alone: the same volume in small boxes and in large ones, at half the resolution.
    let coarse = |kind: &str, count: usize, particles: usize| -> Result<Vec<[f64; 3]>> {
        let spectrum = |index: usize| {
            let run =
                Run { particles, box_size: SMALL_BOX * particles as f64 / 64.0, ..fiducial(1000 + index)? };
            let linear = run.power.at_redshift(0.0);
            Ok(over(&measured(&run, &folder(kind, index))?[2], &over_bands(run.box_size, |k| linear.at(k))))
        };
        Ok(summary(&(0..count).map(spectrum).collect::<Result<Vec<_>>>()?, true))
    };
    let (small, large) = (coarse("small", 32, 64)?, coarse("large", 4, 128)?);
    // Two pairs cannot give their own scatter, but they have the volume of the small boxes, and so their noise.
    let ratios: Vec<[f64; 3]> = small
        .iter()
        .zip(&large)
        .map(|(small, large)| [small[0], small[1] / large[1], 2_f64.sqrt() * small[2] / large[1]])
        .collect();
    cells.push(panel("Boxes of 250 against 500 Mpc/h, z = 0".into(), 3.0, &ratios));

    Figure {
        name: "simulator_power".into(),
        caption: String::new(),
        legend: Vec::new(),
        columns: 3,
        cell_size: [440, 320],
        cells,
    }
    .write(cache)?;
    atomic::write(&figures.join("simulator_power.png"), std::fs::read(cache.join("simulator_power.png"))?)
}
