//! A simulation that writes its snapshots to a folder, and goes on from there if interrupted.

use super::{Particles, Run, Simulation, write_cube};
use crate::error::{At, ensure};
use crate::field::wrap;
use crate::io::ArrayFile;
use crate::io::atomic::claim;
use crate::io::gadget::{Output, write_snapshot};
use crate::io::hdf5::Hdf5;
use crate::{Result, progress};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The seed of the run that has begun in a folder, if one has.
pub fn seed_in(folder: &Path) -> Option<crate::Seed> {
    Run::seed_of(&std::fs::read_to_string(folder.join(crate::io::atomic::SETTINGS)).ok()?)
}

/// Runs a simulation. Writes `snapshot_z<redshift>.hdf5` for each redshift and `linear_field.npy`,
/// and gives the snapshots' paths. Snapshots that this same run has already written are kept.
///
/// It saves its state every `checkpoint_every`. The same call goes on from there, to the same bits.
///
/// # Errors
/// As [`Run::check`]; if the folder holds another run's files; or if writing fails.
pub fn simulate(
    run: &Run,
    redshifts: &[f64],
    folder: &Path,
    checkpoint_every: Duration,
) -> Result<Vec<PathBuf>> {
    run.check(redshifts)?;
    let mut redshifts: Vec<f64> = redshifts.iter().map(|z| z.abs()).collect();
    redshifts.sort_by(|a, b| b.total_cmp(a));
    redshifts.dedup();
    let (description, checkpoint) = (run.describe(), folder.join("checkpoint.hdf5"));
    claim(folder, &description)?;
    let path_of = |redshift: f64| folder.join(format!("snapshot_z{redshift}.hdf5"));
    let wanted: Vec<f64> =
        redshifts.iter().copied().filter(|&redshift| !path_of(redshift).exists()).collect();

    if let Some(&first) = wanted.first() {
        let mut simulation = match read_checkpoint(&checkpoint, run).at(checkpoint.display())? {
            Some((particles, step, reached)) if first < reached => Simulation::resume(run, particles, step),
            _ => {
                let linear = run.linear_field();
                write_cube(&linear, &folder.join("linear_field.npy"), run.box_size)?;
                Simulation::new(run, &linear)
            }
        };
        let (bar, mut saved) = (progress::bar("simulating", run.accuracy.steps), Instant::now());
        for redshift in wanted {
            simulation.advance(redshift, |particles, step| {
                bar.set_position(step as u64);
                if saved.elapsed() >= checkpoint_every {
                    write_checkpoint(
                        &checkpoint,
                        particles,
                        step,
                        1.0 / run.accuracy.time(step as f64) - 1.0,
                    )?;
                    saved = Instant::now();
                }
                crate::workers::check()
            })?;
            write(run, simulation.particles(redshift), redshift, &description, &path_of(redshift))?;
        }
    }
    if checkpoint.exists() {
        std::fs::remove_file(&checkpoint).at(checkpoint.display())?;
    }
    Ok(redshifts.into_iter().map(path_of).collect())
}

fn write(run: &Run, mut particles: Particles, redshift: f64, description: &str, path: &Path) -> Result<()> {
    let (cosmology, box_size) = (run.power.cosmology(), 1000.0 * run.box_size);
    // Gadget keeps the peculiar velocity in km/s, over √a.
    let (to_kpc, to_velocity) =
        ((1000.0 * run.cell()) as f32, (100.0 * run.cell() * (1.0 + redshift).powf(1.5)) as f32);
    particles.positions.as_flattened_mut().iter_mut().for_each(|x| *x = wrap(*x * to_kpc, box_size as f32));
    particles.momenta.as_flattened_mut().iter_mut().for_each(|p| *p *= to_velocity);
    // The critical density is 27.7537 in 10¹⁰ M☉/h for each (Mpc/h)³.
    let mass = 27.753_66 * cosmology.omega_m * (run.box_size / run.particles as f64).powi(3);
    let (positions, velocities, ids) = (&particles.positions, &particles.momenta, &particles.ids);
    write_snapshot(
        path,
        &Output {
            box_size,
            redshift,
            mass,
            cosmology: cosmology.to_array(),
            description,
            positions,
            velocities,
            ids,
        },
    )
}

fn write_checkpoint(path: &Path, particles: &Particles, step: usize, redshift: f64) -> Result<()> {
    Hdf5::write_whole(path, |file| {
        file.set_number("step", step as u64)?;
        file.set_number("redshift", redshift)?;
        file.write("positions", &[particles.ids.len(), 3], particles.positions.as_flattened())?;
        file.write("momenta", &[particles.ids.len(), 3], particles.momenta.as_flattened())?;
        file.write("ids", &[particles.ids.len()], &particles.ids)
    })
}

/// The particles, the step and its redshift, if there is a checkpoint.
fn read_checkpoint(path: &Path, run: &Run) -> Result<Option<(Particles, usize, f64)>> {
    if !path.exists() {
        return Ok(None);
    }
    let (file, count) = (Hdf5::open(path)?, run.particles.pow(3));
    let vectors = |name: &str| -> Result<Vec<[f32; 3]>> {
        Ok(file.dataset(name)?.read(0..count)?.as_chunks().0.to_vec())
    };
    let ids: Vec<u32> = file.dataset("ids")?.whole_numbers()?.iter().map(|&id| id as u32).collect();
    let particles = Particles { positions: vectors("positions")?, momenta: vectors("momenta")?, ids };
    ensure!([particles.positions.len(), particles.momenta.len(), particles.ids.len()] == [count; 3], "this is not a checkpoint of {count} particles"; "delete it");
    Ok(file
        .whole_number("step")
        .zip(file.number("redshift"))
        .map(|(step, redshift)| (particles, step as usize, redshift)))
}
