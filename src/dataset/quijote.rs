//! Slabs from a copy of Quijote's Latin hypercube: its snapshots, or its ready-made grids.

use super::{BETWEEN, Cut, Loaded, Member, REDSHIFTS, Recipe, Role, Source, Truth};
use crate::cosmology::LinearPower;
use crate::error::{At, bail, ensure};
use crate::field::{Cube, Map, Spline};
use crate::io::ArrayFile;
use crate::io::gadget::Snapshot;
use crate::io::npy;
use crate::{Cosmology, Result, Seed, nbody};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The redshift of the initial conditions.
const START: f64 = 127.0;

/// A folder of runs.
#[derive(Clone, Debug)]
pub struct Quijote {
    /// The folder of numbered runs, or the one that holds `Snapshots/latin_hypercube` or `3D_cubes/latin_hypercube`.
    pub folder: PathBuf,
    /// The runs to take; with none, all that are there.
    pub runs: Option<Vec<usize>>,
    /// Run `i` has cosmology `i` of these; with none, that in its `Cosmo_params.dat` or in `latin_hypercube_params.txt`.
    pub cosmologies: Option<Vec<Cosmology>>,
    /// The grid's side.
    pub pixels: usize,
    /// The side in Mpc/h of ready-made grids, which do not say.
    pub box_size: f64,
}

/// Where one run has its matter at one redshift.
enum Stored {
    Grid(PathBuf),
    Snapshot(PathBuf),
}

impl Quijote {
    /// The places where runs may be. Snapshots and grids can be in different ones.
    fn roots(&self) -> [PathBuf; 4] {
        ["", "latin_hypercube", "Snapshots/latin_hypercube", "3D_cubes/latin_hypercube"]
            .map(|inner| self.folder.join(inner))
    }

    /// The folders of one run.
    fn folders(&self, number: usize) -> Vec<PathBuf> {
        self.roots().iter().map(|root| root.join(number.to_string())).filter(|run| run.is_dir()).collect()
    }

    /// The numbers of the runs that are there.
    fn find_runs(&self) -> Result<Vec<usize>> {
        let entries = self
            .roots()
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        let runs: BTreeSet<usize> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        ensure!(!runs.is_empty(), "{}: there are no numbered runs here, nor under Snapshots/latin_hypercube or 3D_cubes/latin_hypercube", self.folder.display(); "give the folder that holds 0, 1, 2 and so on");
        Ok(runs.into_iter().collect())
    }

    fn grid_name(&self, redshift: f64, spline: Spline) -> String {
        format!("df_m_{}_{}_z={redshift}.npy", self.pixels, format!("{spline:?}").to_uppercase())
    }

    fn stored(&self, run: usize, redshift: f64, spline: Spline) -> Option<Stored> {
        let within = |name: &str| {
            self.folders(run).iter().map(|folder| folder.join(name)).collect::<Vec<_>>().into_iter()
        };
        let snapshot = match REDSHIFTS.iter().position(|&z| z == redshift) {
            Some(number) => within(&format!("snapdir_00{number}/snap_00{number}"))
                .find(|path| path.parent().is_some_and(Path::is_dir)),
            // ICs often holds only parameter files. With any part of the particles there, all must be.
            None => within("ICs/ics").find(|path| {
                let mut files = path.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
                files.any(|file| file.file_name().to_string_lossy().split('.').next() == Some("ics"))
            }),
        };
        within(&self.grid_name(redshift, spline))
            .find(|path| path.is_file())
            .map(Stored::Grid)
            .or(snapshot.map(Stored::Snapshot))
    }

    /// The slabs, their depth and their file, if the run has this redshift.
    fn slabs(&self, member: &Member, redshift: f64, cut: &Cut) -> Result<Option<(Vec<Map>, f64, PathBuf)>> {
        let (cube, box_size, path) = match self.stored(member.number, redshift, cut.spline) {
            None => return Ok(None),
            Some(Stored::Grid(path)) => (self.read_grid(&path).at(path.display())?, self.box_size, path),
            Some(Stored::Snapshot(path)) => {
                let snapshot = Snapshot::open(&path)?;
                let (found, [omega_m, hubble]) = (snapshot.header.redshift, snapshot.header.background);
                ensure!(
                    (found - redshift).abs() < 0.01 || redshift == START && found > REDSHIFTS[0] + 1.0,
                    "{}: it is at z = {found}, but z = {redshift} is expected there",
                    snapshot.name()
                );
                ensure!(
                    [(omega_m, member.cosmology.omega_m), (hubble, member.cosmology.hubble)].iter().all(|&(own, listed)| own == 0.0 || (own / listed - 1.0).abs() < 0.01),
                    "{}: its header has Ωm = {omega_m} and h = {hubble}, but the run is listed as {}", snapshot.name(), member.cosmology;
                    "pass the right table with --cosmologies"
                );
                (
                    nbody::grid(&snapshot, &[1], self.pixels, cut.spline)?.overdensity,
                    snapshot.box_size(),
                    path,
                )
            }
        };
        let (slabs, depth) = cut.apply(&cube, box_size).at(path.display())?;
        Ok(Some((slabs, depth, path)))
    }

    fn read_grid(&self, path: &Path) -> Result<Cube> {
        let (array, side) = (npy::open(path)?, self.pixels);
        ensure!(
            array.shape() == [side; 3],
            "the array has shape {:?}, but its name says {side}³",
            array.shape()
        );
        let mut planes = Vec::new();
        for first in (0..side).step_by(array.stride()) {
            planes.extend(
                array.read(first..first + array.stride())?.chunks_exact(side * side).map(<[f32]>::to_vec),
            );
        }
        let cube = Cube { planes };
        let mean = cube.total() / (side as f64).powi(3);
        ensure!(mean.abs() < 0.01, "its mean is {mean}, but a whole box's overdensity averages to 0"; "Quijote's grids hold δ; convert this one");
        Ok(cube)
    }

    /// The redshifts that are read for a wanted one: itself, or for run 663 the two around it.
    fn needed(role: Role, redshift: f64) -> Vec<f64> {
        match BETWEEN.contains(&redshift) {
            false => vec![redshift],
            true if role == Role::Interpolation => vec![redshift - 0.25, redshift + 0.25],
            true => Vec::new(),
        }
    }
}

impl Source for Quijote {
    fn describe(&self) -> String {
        format!("Quijote: {} pixels, grids of {} Mpc/h", self.pixels, self.box_size)
    }

    fn members(&self, recipe: &Recipe) -> Result<Vec<Member>> {
        let present = self.find_runs()?;
        let nearby = self.folders(present[0]).into_iter().flat_map(|run| run.canonicalize());
        let tables = nearby.flat_map(|run| {
            run.ancestors()
                .take(5)
                .map(|folder| folder.join("latin_hypercube_params.txt"))
                .collect::<Vec<_>>()
        });
        let listed = tables
            .into_iter()
            .find(|path| path.is_file() && self.cosmologies.is_none())
            .map(Cosmology::read_table)
            .transpose()?;
        let mut members = Vec::new();
        for &number in self.runs.as_ref().unwrap_or(&present) {
            let (folders, role) = (self.folders(number), Role::of_quijote(number));
            let Some(run) = folders.first() else {
                bail!("{}: there is no run {number}", self.folder.display(); "choose others with --runs");
            };
            let needed: Vec<f64> =
                recipe.redshifts_of(role).iter().flat_map(|&redshift| Self::needed(role, redshift)).collect();
            for &redshift in &needed {
                ensure!(REDSHIFTS.contains(&redshift), "Quijote has no z = {redshift}"; "choose from {REDSHIFTS:?}, or {BETWEEN:?} for run 663");
                match self.stored(number, redshift, recipe.cut.spline) {
                    Some(Stored::Snapshot(path)) => {
                        drop(crate::io::gadget::any_part(&path).at(path.display())?)
                    }
                    Some(Stored::Grid(_)) => {}
                    None => {
                        bail!("{}: it has neither a snapshot at z = {redshift} nor {}", run.display(), self.grid_name(redshift, recipe.cut.spline); "choose what is there with --redshift, --pixels and --scheme, or other --runs")
                    }
                }
            }
            let own = folders
                .iter()
                .map(|run| run.join("Cosmo_params.dat"))
                .find(|path| path.is_file() && self.cosmologies.is_none())
                .map(Cosmology::read_table)
                .transpose()?;
            let Some(&cosmology) = own.as_ref().map_or_else(
                || self.cosmologies.as_ref().or(listed.as_ref())?.get(number),
                |own| own.first(),
            ) else {
                bail!("{}: its cosmology is in no Cosmo_params.dat or latin_hypercube_params.txt", run.display(); "pass Quijote's latin_hypercube_params.txt with --cosmologies");
            };
            members.extend((!needed.is_empty()).then(|| Member {
                name: format!("run-{number:04}"),
                number,
                role,
                cosmology,
            }));
        }
        ensure!(!members.is_empty(), "none of these runs has these redshifts"; "only run 663 has {BETWEEN:?}");
        recipe.cut.cells(self.pixels, self.box_size)?;
        Ok(members)
    }

    fn load(
        &self,
        member: &Member,
        _: &LinearPower,
        redshifts: &[f64],
        cut: &Cut,
        _: Seed,
    ) -> Result<Loaded> {
        let mut loaded = Loaded {
            provenance: format!("Quijote run {}, from", member.number),
            depth: 0.0,
            initial: None,
            truth: Vec::new(),
        };
        let mut geometry = None;
        let mut read = |redshift: f64| -> Result<Option<Vec<Map>>> {
            let Some((slabs, depth, path)) = self.slabs(member, redshift, cut)? else { return Ok(None) };
            ensure!(geometry.get_or_insert(slabs[0].geometry()).matches(&slabs[0].geometry()), "{}: its box is {} Mpc/h, unlike the run's other files", path.display(), slabs[0].geometry().box_size(); "check --box-size");
            loaded.provenance += &format!(" {}", path.strip_prefix(&self.folder).unwrap_or(&path).display());
            loaded.depth = depth;
            Ok(Some(slabs))
        };
        loaded.initial = read(START)?;
        for &redshift in redshifts {
            let slabs = Self::needed(member.role, redshift)
                .into_iter()
                .map(|z| read(z)?.ok_or_else(|| crate::Error::new(format!("z = {z} is missing"))));
            match <[_; 2]>::try_from(slabs.collect::<Result<Vec<_>>>()?) {
                Ok(pair) => loaded.truth.push((redshift, Truth::Between(pair))),
                Err(mut own) => loaded.truth.extend(own.pop().map(|slabs| (redshift, Truth::Slabs(slabs)))),
            }
        }
        Ok(loaded)
    }
}
