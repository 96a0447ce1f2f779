use crate::common::*;
use proptest::prelude::*;
use psigan::cosmology::LinearPower;
use psigan::field::{Cube, Spline};
use psigan::io::ArrayFile;
use psigan::io::hdf5::Hdf5;
use psigan::nbody::{Accuracy, Amplitudes, Particles, Run, Simulation};
use psigan::{Cosmology, Seed};
use std::f64::consts::TAU;

fn run(omega_m: f64, particles: usize, steps: usize) -> Run {
    let power = LinearPower::new(&Cosmology { omega_m, ..Cosmology::FIDUCIAL }).unwrap();
    Run { particles, accuracy: Accuracy { steps, ..Accuracy::default() }, ..Run::new(power, Seed(1)) }
}

fn field(side: usize, value: impl Fn([f64; 3]) -> f64) -> Cube {
    Cube {
        planes: (0..side)
            .map(|x| {
                (0..side * side)
                    .map(|at| {
                        value([x, at / side, at % side].map(|index| TAU * index as f64 / side as f64)) as f32
                    })
                    .collect()
            })
            .collect(),
    }
}

/// The amplitude of `shape` in the displacements along an axis, in units of L/2π.
fn displacement(particles: &Particles, side: usize, axis: usize, shape: impl Fn([f64; 3]) -> f64) -> f64 {
    let (mut along, mut norm) = (0.0, 0.0);
    for (position, id) in particles.positions.iter().zip(&particles.ids) {
        let at = *id as usize - 1;
        let start =
            [at / (side * side), at / side % side, at % side].map(|index| TAU * index as f64 / side as f64);
        along += ((f64::from(position[axis]) * TAU / (2 * side) as f64 - start[axis] + 1.5 * TAU) % TAU
            - TAU / 2.0)
            * shape(start);
        norm += shape(start).powi(2);
    }
    along / norm
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn a_small_wave_grows_as_linear_theory_says(omega_m in 0.1..0.5, axis in 0..3_usize, redshift in 0.0..3.0) {
        let run = run(omega_m, 48, 12);
        let mut simulation = Simulation::new(&run, &field(48, |q| 0.02 * q[axis].cos()));
        simulation.advance(redshift, |_, _| Ok(())).unwrap();
        let grown = displacement(&simulation.particles(redshift), 48, axis, |q| -0.02 * q[axis].sin());
        // A lattice of 48 departs from a fluid by some tenths of a percent at this wavelength.
        prop_assert!((grown / run.power.cosmology().growth(1.0 / (1.0 + redshift)) - 1.0).abs() < 5e-3, "{grown}");
    }
}

#[test]
fn crossed_waves_start_with_their_second_order_displacement_and_gravity_keeps_it() {
    // δ = A (cos x + cos y) has the second-order displacement −(3/14) D² A² sin x cos y along x.
    let run = run(0.5, 48, 24);
    let mut simulation = Simulation::new(&run, &field(48, |q| 0.2 * (q[0].cos() + q[1].cos())));
    for redshift in [run.accuracy.start, 0.0] {
        simulation.advance(redshift, |_, _| Ok(())).unwrap();
        let exact = -3.0 / 14.0 * (0.2 * run.power.cosmology().growth(1.0 / (1.0 + redshift))).powi(2);
        let found = displacement(&simulation.particles(redshift), 48, 0, |q| q[0].sin() * q[1].cos());
        // Fourth order is 2% of it today.
        assert!((found / exact - 1.0).abs() < 0.05, "z = {redshift}: {found} against {exact}");
    }
}

#[test]
fn the_initial_field_has_the_linear_spectrum_and_the_particles_follow_it() {
    let run = Run { box_size: 2000.0, amplitudes: Amplitudes::Fixed, ..run(0.3, 32, 8) };
    let linear = run.linear_field();
    for (index, mode) in
        linear.clone().forward().iter().filter(|(index, _)| *index != [0; 3] && !index.contains(&16))
    {
        let k = TAU / 2000.0 * (index.iter().map(|index| index * index).sum::<isize>() as f64).sqrt();
        assert!(
            (f64::from(mode.norm_sqr()) * (2000.0_f64 / 1024.0).powi(3) / run.power.at_redshift(0.0).at(k)
                - 1.0)
                .abs()
                < 1e-4
        );
    }
    let mut simulation = Simulation::new(&run, &linear);
    simulation.advance(0.0, |_, _| Ok(())).unwrap();
    let evolved = simulation.overdensity(0.0, 32, Spline::Pcs).forward();
    for ((index, start), (_, end)) in linear
        .forward()
        .iter()
        .zip(evolved.iter())
        .filter(|((index, _), _)| index.iter().map(|index| index.abs()).sum::<isize>() == 1)
    {
        assert!((end / start - 1.0).norm() < 0.08, "{index:?}: {start} became {end}");
    }
}

#[test]
fn snapshot_velocities_are_in_gadgets_units() {
    let desk = Desk::new();
    desk.run(0, "simulate --particles 16 --box-size 1000 --redshift 1,0.999 --seed 1 -o box");
    let read = |z: &str, name: &str| {
        Hdf5::open(&desk.path(&format!("box/snapshot_z{z}.hdf5")))
            .unwrap()
            .dataset(&format!("PartType1/{name}"))
            .unwrap()
            .read(0..4096)
            .unwrap()
    };
    let (before, after, velocities) =
        (read("1", "Coordinates"), read("0.999", "Coordinates"), read("1", "Velocities"));
    // dx/da = v √a / (a² H), with H₀ = 0.1 km/s for each kpc/h.
    let factor = (1.0 / 1.999 - 0.5) * 0.5_f64.powf(-1.5) / (0.1 * Cosmology::FIDUCIAL.expansion_rate(0.5));
    let moves = (0..3 * 4096)
        .map(|at| (f64::from(after[at] - before[at]), factor * f64::from(velocities[at])))
        .filter(|(moved, _)| moved.abs() < 1e3);
    let (along, norm) = moves.fold((0.0, 0.0), |(along, norm), (moved, expected)| {
        (along + moved * expected, norm + expected * expected)
    });
    assert!((along / norm - 1.0).abs() < 0.01, "{}", along / norm);
}

#[test]
fn a_killed_simulation_resumes_to_the_same_bytes_whatever_the_threads_and_redshifts() {
    let (desk, line) = (Desk::new(), "simulate --particles 24 --box-size 48 --seed 3 --checkpoint-every 0");
    assert!(
        desk.command(&format!("{line} --redshift 0,1 -o unbroken"))
            .env("RAYON_NUM_THREADS", "1")
            .output()
            .unwrap()
            .status
            .success()
    );
    let broken = format!("{line} --redshift 0,1,3 -o broken");
    for name in ["settings.txt", "checkpoint.hdf5", "snapshot_z3.hdf5", "snapshot_z1.hdf5"] {
        desk.kill_after(&broken, &format!("broken/{name}"));
    }
    assert!(desk.path("broken/checkpoint.hdf5").exists() && !desk.path("broken/snapshot_z0.hdf5").exists());
    desk.refuses(&broken.replace("seed 3", "seed 4"), &["other work"]);
    desk.run(0, &broken);
    for name in ["snapshot_z0.hdf5", "snapshot_z1.hdf5", "linear_field.npy"] {
        assert!(desk.read(&format!("broken/{name}")) == desk.read(&format!("unbroken/{name}")), "{name}");
    }
}

#[test]
fn a_run_outside_the_limits_is_refused() {
    let desk = Desk::new();
    for (options, word) in [
        ("--particles 2097152", "along one side"),
        ("--box-size 250000", "Mpc/h"),
        ("--redshift 127", "--start"),
        ("--steps 0", "steps"),
    ] {
        desk.refuses(&format!("simulate {options} -o box"), &[word]);
    }
}

#[test]
#[cfg(unix)]
fn a_full_disk_gives_an_error_and_leaves_no_partial_file() {
    let desk = Desk::new();
    for (line, output) in [
        ("simulate --particles 16 --box-size 64 --seed 1 -o box", "box/snapshot_z0.hdf5"),
        ("lognormal --like slabs.h5 -o out.npy", "out.npy"),
        ("lognormal --like slabs.h5 -o out.h5", "out.h5"),
    ] {
        // A limit on file size makes writes fail as a full disk does.
        let script = format!("trap '' XFSZ; ulimit -f 64; exec '{}' {line}", env!("CARGO_BIN_EXE_psigan"));
        let result = std::process::Command::new("sh")
            .args(["-c", &script])
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        assert!(
            result.status.code() == Some(2) && String::from_utf8_lossy(&result.stderr).contains(output),
            "{result:?}"
        );
        assert!(
            files_in(&desk.path(""))
                .iter()
                .all(|path| *path != desk.path(output) && !path.to_string_lossy().contains(".psigan-"))
        );
        desk.run(0, line);
    }
}
