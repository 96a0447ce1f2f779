//! The library's side of `benches/run.py`: `timed WORK INPUT SIDE COUNT` does the work once for each
//! line that it reads, and answers with the seconds that it took.

use psigan::cosmology::{LinearPower, PowerTable};
use psigan::field::{Cube, Geometry, Map, Masses, Quantity, Spline};
use psigan::io::gadget::Snapshot;
use psigan::lognormal::Ensemble;
use psigan::maps::Reading;
use psigan::nbody::{Run, Simulation};
use psigan::nn::Labels;
use psigan::seed::white_noise;
use psigan::stats::Statistics;
use psigan::train::paper::{self, Gan};
use psigan::validate::Rules;
use psigan::{Cosmology, Emulator, Maps, Result, Seed, Tolerance, compare};
use std::hint::black_box;
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn time<T>(work: impl Fn() -> Result<T>) -> Result<()> {
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        black_box(work()?);
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

fn made(maps: &Maps) -> Result<()> {
    maps.stream("", |map| Ok(black_box(map.values()[0])), |_| Ok(()))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [work, input, side, count] = &arguments[..] else { panic!("usage: WORK INPUT SIDE COUNT") };
    let [side, count] = [side, count].map(|number| number.parse::<usize>().expect("a whole number"));
    let (box_size, fiducial) = (side as f64 * Geometry::PAPER_PIXEL, Cosmology::FIDUCIAL);
    let open = |path: &str| {
        Maps::read_with(path, &Reading { box_size: Some(box_size), ..Reading::default() })?.load()
    };
    match work.as_str() {
        "power" | "bispectra" => {
            let (maps, rules) = (open(input)?, Rules::read(format!("{work}.toml"))?);
            time(|| Statistics::measure(&maps, &rules.binning(&maps)?))
        }
        "compare" => {
            let (maps, reference) = (open(input)?, open(&format!("other-{input}"))?);
            time(|| compare(&maps, &reference, Tolerance::default()))
        }
        "lognormal" => {
            let (table, geometry) = (PowerTable::read(input, 2)?, Geometry::new(side, side, box_size)?);
            time(|| made(&Ensemble::of_slabs(&table, 62.5, geometry)?.draw(count, Seed(1))?))
        }
        "read" => time(|| Snapshot::open(input)?.stream(&[1], |chunk| drop(black_box(chunk)))),
        "assign" => {
            let (snapshot, mut positions) = (Snapshot::open(input)?, Vec::new());
            let scale = (side as f64 / snapshot.header.box_size) as f32;
            snapshot.stream(&[1], |chunk| {
                positions.extend(chunk.positions.iter().map(|at| at.map(|x| x * scale)))
            })?;
            time(|| {
                let mut cube = Cube::zeros(side);
                positions
                    .chunks(1 << 21)
                    .for_each(|chunk| cube.paint(Spline::Pcs, chunk.to_vec(), Masses::Equal(1.0)));
                Ok(cube)
            })
        }
        "grid" => time(|| psigan::nbody::grid(&Snapshot::open(input)?, &[1], side, Spline::Pcs)),
        "simulate" => time(|| {
            let run = Run { particles: side, box_size, ..Run::new(LinearPower::new(&fiducial)?, Seed(1)) };
            let mut simulation = Simulation::new(&run, &run.linear_field());
            simulation.advance(0.0, |_, _| Ok(())).map(|()| simulation.particles(0.0))
        }),
        "generate" => {
            time(|| made(&Emulator::shipped().generate_sized(&fiducial, 0.0, side, count, Seed(1))?))
        }
        "emulate" => {
            let maps = open(input)?;
            time(|| made(&Emulator::shipped().emulate(&maps, &fiducial, 0.0, Seed(1))?.maps))
        }
        "flow" => {
            let sky = Reading { box_size: Some(6.0 * side as f64), arcmin: true, ..Reading::default() };
            let maps = Maps::read_with(input, &sky)?.load()?;
            time(|| made(&Emulator::convergence().emulate(&maps, &fiducial, 1.0, Seed(1))?.maps))
        }
        "paper" => {
            let geometry = Geometry::new(side, side, box_size)?;
            let gan = Gan::new(&paper::Settings::read("paper.toml")?, geometry)?;
            let weights = gan.generator.layout().weights(&gan.start(Seed(1))?[0]);
            let map = Map::new(
                geometry,
                Quantity::Overdensity,
                white_noise(&mut Seed(1).stream("", 0), side * side),
            )?;
            time(|| gan.generator.emulate(&weights, &map, Labels { cosmology: fiducial, redshift: 0.0 }))
        }
        other => panic!("there is no work called {other}"),
    }
}
