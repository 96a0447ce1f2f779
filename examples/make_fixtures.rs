//! Remakes fixtures/slabs.h5: `cargo run --example make_fixtures`.

use psigan::cosmology::LinearPower;
use psigan::field::{Slabs, Spline};
use psigan::maps::About;
use psigan::nbody::{Run, Simulation};
use psigan::{Cosmology, Maps, Result, Seed};

fn main() -> Result<()> {
    let (mut slabs, mut groups) = (Vec::new(), Vec::new());
    for seed in 0..12 {
        // The paper's pixel and depth, in the smallest box that holds two such slabs.
        let run = Run {
            particles: 64,
            box_size: 125.0,
            ..Run::new(LinearPower::new(&Cosmology::FIDUCIAL)?, Seed(seed))
        };
        let mut simulation = Simulation::new(&run, &run.linear_field());
        simulation.advance(0.0, |_, _| Ok(()))?;
        let cube = simulation.overdensity(0.0, 64, Spline::Pcs);
        for axis in 0..3 {
            slabs.extend(cube.slabs(Slabs { axis, cells: 32 }, run.box_size)?);
        }
        groups.resize(slabs.len(), format!("box-{seed}"));
    }
    let mut maps = Maps::new("slabs", slabs)?.grouped(groups)?;
    maps.about = About {
        cosmology: Some(Cosmology::FIDUCIAL),
        redshift: Some(0.0),
        depth: Some(62.5),
        ..About::default()
    };
    maps.write("fixtures/slabs.h5")
}
