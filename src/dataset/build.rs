//! Making a dataset, one simulation at a time.

use super::{BETWEEN, Cut, Holdout, Member, REDSHIFTS, Role, Shard, Source, Splitting, Stack, Truth};
use crate::cosmology::{LinearPower, PowerTable, slab_power};
use crate::error::{At, ensure};
use crate::field::{Map, Rings, Spline};
use crate::io::atomic::claim;
use crate::lognormal::{Target, partner};
use crate::seed::white_noise;
use crate::{Result, Seed, progress};
use rand::RngExt;
use rayon::prelude::*;
use std::path::Path;

/// How a dataset is made.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The redshifts; with none, Quijote's five, and 0.25 and 0.75 for run 663.
    pub redshifts: Option<Vec<f64>>,
    /// How boxes become slabs.
    pub cut: Cut,
    /// How slabs are shared out.
    pub splitting: Splitting,
    /// Lognormal slabs follow linear theory in the rings below this k, in h/Mpc.
    pub linear_below: f64,
    /// The shape of the linear spectrum, in place of the built-in one.
    pub linear_power: Option<PowerTable>,
    /// The seed of the simulations, and of phases where there are no initial conditions.
    pub seed: Seed,
}

impl Default for Recipe {
    /// The paper's, but holding out whole simulations. Its 512 test slices of 32,000 are 1.6%.
    fn default() -> Self {
        Self {
            redshifts: None,
            cut: Cut { spline: Spline::Pcs, slabs: None, axes: vec![0] },
            splitting: Splitting { holdout: Holdout::Simulation, test: 0.016, validation: 0.1 },
            linear_below: 0.025,
            linear_power: None,
            seed: Seed(1),
        }
    }
}

/// One worker's part of the work. Of a dataset's simulations, it is every `of`th from number `index`.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// From 0 to `of` − 1.
    pub index: usize,
    /// The number of workers.
    pub of: usize,
}

impl Share {
    pub(crate) fn check(self) -> Result<()> {
        ensure!(self.index < self.of, "there is no shard {}/{}", self.index, self.of; "with N workers, I runs from 0 to N-1");
        Ok(())
    }
}

/// What one call made.
#[derive(Clone, Debug)]
pub struct Built {
    /// The shards of this share.
    pub shards: Vec<Shard>,
    /// How many of them were there already.
    pub kept: usize,
}

impl Recipe {
    /// A simulation's redshifts, falling.
    pub fn redshifts_of(&self, role: Role) -> Vec<f64> {
        let usual = || {
            REDSHIFTS.into_iter().chain(BETWEEN.into_iter().filter(|_| role == Role::Interpolation)).collect()
        };
        let mut redshifts: Vec<f64> =
            self.redshifts.clone().unwrap_or_else(usual).iter().map(|z| z + 0.0).collect();
        redshifts.sort_by(|a, b| b.total_cmp(a));
        redshifts.dedup();
        redshifts
    }

    pub(super) fn power_of(&self, member: &Member) -> Result<LinearPower> {
        self.linear_power
            .as_ref()
            .map_or_else(
                || LinearPower::new(&member.cosmology),
                |table| LinearPower::from_table(&member.cosmology, table),
            )
            .at(&member.name)
    }

    /// Writes a shard for each simulation in `share` that `folder` does not have yet. A shard's
    /// contents do not depend on the share, or on interruptions.
    ///
    /// # Errors
    /// If the settings are unfit, the folder holds a dataset with other ones, or reading or
    /// writing fails. Finished shards are kept.
    pub fn build(&self, source: &dyn Source, share: Share, folder: &Path) -> Result<Built> {
        share.check()?;
        ensure!(
            (0.0..=1e3).contains(&self.linear_below),
            "--linear-below is {}, but it is a wavenumber in h/Mpc",
            self.linear_below
        );
        self.splitting.check()?;
        let members = source.members(self)?;
        ensure!(!members.is_empty(), "no simulation is asked for");
        let shape = |member: &Member| crate::Cosmology { sigma_8: 0.0, ..member.cosmology };
        ensure!(
            self.linear_power.is_none() || members.iter().all(|member| shape(member) == shape(&members[0])),
            "one --linear-power table cannot serve runs that differ in more than σ8";
            "give them one cosmology with --cosmologies and --reserved-boxes 0, or make each run with --runs in a folder of its own"
        );
        let members: Vec<Member> = members.into_iter().skip(share.index).step_by(share.of).collect();
        let table =
            self.linear_power.as_ref().map(|table| [0.01, 0.1, 1.0].map(|k| format!("{:.5e}", table.at(k))));
        let description = format!(
            "{}; redshifts {:?}, {:?}, {:?}, linear theory below {}, linear table {table:?}, {:?}",
            source.describe(),
            self.redshifts
                .as_ref()
                .map(|_| Vec::from_iter(self.redshifts_of(Role::Ordinary).into_iter().rev())),
            self.cut,
            self.splitting,
            self.linear_below,
            self.seed
        );
        claim(folder, &description)?;

        let (bar, mut built) =
            (progress::bar("building", members.len()), Built { shards: Vec::new(), kept: 0 });
        for member in &members {
            let path = folder.join(format!("{}.h5", member.name));
            if path.exists() {
                built.kept += 1;
            } else {
                self.write_shard(source, member, &description, &path).at(&member.name)?;
            }
            let shard = Shard::open(&path)?;
            ensure!(shard.cosmology == member.cosmology, "{}: this shard is of {}, but that run is now {}", path.display(), shard.cosmology, member.cosmology; "choose another folder");
            built.shards.push(shard);
            bar.inc(1);
        }
        Ok(built)
    }

    fn write_shard(
        &self,
        source: &dyn Source,
        member: &Member,
        description: &str,
        path: &Path,
    ) -> Result<()> {
        let (power, seed) =
            (self.power_of(member)?, Seed(self.seed.stream("member", member.number).random::<u64>() >> 11));
        let loaded = source.load(member, &power, &self.redshifts_of(member.role), &self.cut, seed)?;
        let (Truth::Slabs(first) | Truth::Between([first, _])) = &loaded.truth[0].1;
        let rings = Rings::new(first[0].geometry());
        let (mut stacks, mut maps) = (Vec::new(), Vec::new());
        for (redshift, truth) in loaded.truth {
            let linear = power.at_redshift(redshift);
            let large_scales = rings.wavenumbers().iter().take_while(|&&k| k < self.linear_below);
            let theory: Vec<f64> =
                large_scales.map(|&k| slab_power(|k| linear.at(k), k, loaded.depth)).collect();
            let sources: &[Vec<Map>] = match &truth {
                Truth::Slabs(slabs) => std::slice::from_ref(slabs),
                Truth::Between(pair) => pair,
            };
            let solve = |slab: usize| {
                let mut target = mean_target(sources.iter().map(|slabs| &slabs[slab]), &rings)?;
                target.power[..theory.len()].copy_from_slice(&theory);
                // A slab keeps its phases from one redshift to the next, as it does with initial conditions.
                let phases = loaded.initial.as_ref().map_or_else(
                    || white_noise(&mut seed.stream("phases", slab), rings.geometry().pixels()),
                    |initial| initial[slab].values().to_vec(),
                );
                partner(&target, &rings, &phases).map(|(map, reached)| (map, reached.residual))
            };
            let solved: Result<Vec<_>> = (0..sources[0].len())
                .into_par_iter()
                .map(|slab| solve(slab).at(format_args!("slab {slab} at z = {redshift}")))
                .collect();
            let (lognormal, residuals): (Vec<Map>, Vec<f64>) = solved?.into_iter().unzip();
            let splits = (0..lognormal.len()).map(|slab| self.splitting.of(member, redshift, slab)).collect();
            let truth = if let Truth::Slabs(slabs) = truth { slabs } else { Vec::new() };
            stacks.push(Stack { redshift, has_truth: !truth.is_empty(), splits, residuals });
            maps.push([lognormal, truth]);
        }
        let provenance = format!("{}\n{description}", loaded.provenance);
        Shard {
            path: path.to_owned(),
            name: member.name.clone(),
            cosmology: member.cosmology,
            geometry: rings.geometry(),
            depth: loaded.depth,
            paired: loaded.initial.is_some(),
            provenance,
            stacks,
        }
        .write(&maps)
    }
}

/// The mean of some maps' spectra and means.
fn mean_target<'a>(maps: impl ExactSizeIterator<Item = &'a Map>, rings: &Rings) -> Result<Target> {
    let (share, mut sum) =
        (1.0 / maps.len() as f64, Target { power: vec![0.0; rings.counts().len()], mean: 0.0 });
    for map in maps {
        let target = Target::of(map, rings)?;
        sum.mean += share * target.mean;
        sum.power.iter_mut().zip(target.power).for_each(|(sum, power)| *sum += share * power);
    }
    Ok(sum)
}
