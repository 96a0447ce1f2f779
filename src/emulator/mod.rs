//! Trained models, as users see them.

mod batch;
mod design;
mod flow;
mod generate;
mod likelihood;

pub use batch::{Batch, Origin};
pub use design::Row;
pub use flow::{Flow, Gradient};
pub use likelihood::{LogValue, Trace};

#[cfg(doctest)]
#[doc = include_str!("../../docs/emulator.md")]
#[doc = include_str!("../../docs/flows.md")]
struct Manual;

use crate::error::{At, bail, ensure};
use crate::field::math::deviation;
use crate::field::{Geometry, Map, Quantity};
use crate::lognormal::Matched;
use crate::nn::{BAND_TOLERANCE, Compact, Device, Generator, Input, Labels, Projected, project, values};
use crate::seed::white_noise;
use crate::train::flow::{Source, Space};
use crate::train::{Card, Model, Recipe};
use crate::{Cosmology, Maps, Result, Seed};
use std::path::Path;

const CURE: &str = "train a model on maps like these";

fn near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 0.01 * b.abs()
}

/// A flow's large maps take gigabytes each, so they are made one after another.
fn sparing(maps: Maps) -> Maps {
    if maps.geometry().pixels() > 1 << 20 { maps.one_at_a_time() } else { maps }
}

/// The maps, knowing whatever their labels share.
fn labelled(mut maps: Maps, labels: &[Labels]) -> Maps {
    let ([first, last], about) = (Labels::range(labels), &mut maps.about);
    about.cosmology = Some(first.cosmology).filter(|&lowest| lowest == last.cosmology);
    about.redshift = Some(first.redshift).filter(|&lowest| lowest == last.redshift);
    about.mixed = first != last;
    maps
}

/// Turns lognormal maps into N-body-like ones.
#[derive(Clone, Debug)]
pub struct Emulator(Model);

impl From<Model> for Emulator {
    fn from(model: Model) -> Self {
        Self(model)
    }
}

impl Emulator {
    /// The most pixels in a map that is emulated.
    pub const MAX_PIXELS: usize = 4096 * 4096;

    /// The model that ships with psigan, for Quijote's hypercube from z = 0 to 3.
    pub fn shipped() -> Self {
        Self(Model::shipped())
    }

    /// The shipped flow, for weak-lensing maps of sources at z = 1.
    pub fn convergence() -> Self {
        Self(Model::convergence())
    }

    /// Loads the folder that training wrote.
    ///
    /// # Errors
    /// If it holds no model, or a damaged one.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Model::load(model.as_ref()).map(Self)
    }

    /// The same model, run on another device.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        Self(Model { parameters: self.0.parameters.on(device), ..self.0 })
    }

    /// What the model was trained on.
    pub fn card(&self) -> &Card {
        &self.0.card
    }

    fn check_quantity(&self, quantity: Quantity) -> Result<()> {
        let known = self.card().space.as_ref().map_or(Quantity::Overdensity, |space| space.quantity);
        let plural =
            |quantity| if quantity == Quantity::Overdensity { "overdensities" } else { "convergences" };
        ensure!(
            quantity == known,
            "the model is for {}, but these maps are {}",
            plural(known),
            plural(quantity)
        );
        Ok(())
    }

    fn check_geometry(&self, geometry: Geometry) -> Result<()> {
        let (pixel, angular) =
            (self.card().pixel, self.card().space.as_ref().is_some_and(|space| space.geometry.is_angular()));
        ensure!(
            geometry.pixels() <= Self::MAX_PIXELS,
            "the maps are {geometry}, but at most 4096×4096 can be emulated"
        );
        let known = if angular {
            format!("{:.4} arcmin", 60.0 * pixel.to_degrees())
        } else {
            format!("{pixel:.4} Mpc/h")
        };
        ensure!(near(geometry.pixel(), pixel) && geometry.is_angular() == angular, "the maps are {geometry}, but the model knows only pixels of {known}"; "check --box-size, or {CURE}");
        Ok(())
    }

    /// Refuses maps, or labels for them, that the model does not serve.
    ///
    /// # Errors
    /// If the quantity, pixel, depth, redshift or cosmology is outside what it was trained on.
    pub fn check(&self, maps: &Maps, labels: &[Labels]) -> Result<()> {
        let name = maps.name();
        ensure!(
            labels.len() == maps.count(),
            "there are {} rows of labels, but {name} has {} maps",
            labels.len(),
            maps.count()
        );
        self.check_quantity(maps.quantity()).and_then(|()| self.check_geometry(maps.geometry())).at(name)?;
        if let Some(Space { source: Source::Lognormal(cell), .. }) = self.card().space {
            ensure!(!maps.about.observed, "{name}: the maps have shape noise or a mask, and this flow is for maps with neither"; "give those options to emulate or generate, which add them afterwards");
            if let Some((own, known)) = maps.about.cell.zip(cell) {
                ensure!(near(own, known), "{name}: the maps are from cells of {own} Mpc/h, but the model knows only cells of {known}"; "{CURE}");
            }
        }
        if let Some((depth, known)) = maps.about.depth.zip(self.card().depth) {
            ensure!(near(depth, known), "{name}: the maps are {depth} Mpc/h deep, but the model knows only a depth of {known}"; "{CURE}");
        }
        labels
            .iter()
            .enumerate()
            .try_for_each(|(index, labels)| self.check_labels(labels).at(format_args!("{name}: map {index}")))
    }

    /// A flow's source map for each of its targets.
    ///
    /// # Errors
    /// As [`Self::flow`] and [`Self::check`].
    pub fn invert_each(&self, targets: &Maps, labels: &[Labels]) -> Result<Maps> {
        let inverted = self.through_flow(targets, labels, Flow::inverse)?.named("inverted");
        self.check(targets, labels).map(|()| labelled(inverted, labels))
    }

    fn through_flow(
        &self,
        maps: &Maps,
        labels: &[Labels],
        solve: fn(&Flow, &Map, &Labels) -> Result<Map>,
    ) -> Result<Maps> {
        let (flow, name, labels) = (self.flow(maps.geometry())?, maps.name().to_owned(), labels.to_vec());
        let mut solved = maps.derive(move |index, map| {
            solve(&flow, map, &labels[index]).at(format_args!("{name}: map {index}"))
        });
        solved.about.seed = None;
        Ok(sparing(solved))
    }

    /// # Errors
    /// If the redshift or the cosmology is outside what the model was trained on.
    pub fn check_labels(&self, labels: &Labels) -> Result<()> {
        let [lowest, highest] = self.card().labels.map(|end| end.to_array());
        for (at, (name, asked)) in Labels::names().zip(labels.to_array()).enumerate() {
            let (low, high) = (lowest[at], highest[at]);
            // 1% of the value, or of 1 + z; or for a cosmology, whose training points never reach the edges, 5% of the range.
            let margin = if at == 0 { 0.01 * (1.0 + asked) } else { (0.01 * asked).max(0.05 * (high - low)) };
            if !(low - margin..=high + margin).contains(&asked) {
                let known = if low == high { low.to_string() } else { format!("{low} to {high}") };
                bail!("{name} is {asked}, but the model knows only {name} = {known}"; "check {name}, or {CURE}");
            }
        }
        Ok(())
    }

    /// [`Self::emulate_each`] for maps of one cosmology and redshift.
    ///
    /// # Errors
    /// As [`Self::emulate_each`].
    pub fn emulate(
        &self,
        lognormal: &Maps,
        cosmology: &Cosmology,
        redshift: f64,
        seed: Seed,
    ) -> Result<Matched> {
        self.emulate_each(
            lognormal,
            &vec![Labels { cosmology: *cosmology, redshift }; lognormal.count()],
            seed,
        )
    }

    /// An N-body-like map for each lognormal one. Map `i` depends only on its input, its labels, the seed and `i`.
    ///
    /// A compact model's maps have their inputs' mean and, in smooth bands of k, their spectrum. The paper's
    /// generator and a flow draw no noise, and their maps are left as they are made.
    ///
    /// # Errors
    /// If the pixel, depth, redshift or cosmology is outside what the model was trained on.
    /// A map whose contrast is far from any in training is refused when it is made.
    pub fn emulate_each(&self, lognormal: &Maps, labels: &[Labels], seed: Seed) -> Result<Matched> {
        let (name, Model { card, parameters }) = (lognormal.name().to_owned(), &self.0);
        self.check(lognormal, labels)?;
        let ([lowest, highest], each) = (card.contrast, labels.to_vec());
        let check = move |map: &Map| {
            let contrast = deviation(&map.log_density()) as f32;
            ensure!(
                (lowest / 2.0..=highest * 2.0).contains(&contrast),
                "ln(1+δ) has an rms of {contrast:.3}, but the model was trained on {lowest:.3} to {highest:.3}";
                "check --field, and that the maps have the model's redshift and depth"
            );
            Ok(())
        };
        let mut emulated = match &card.run.recipe {
            Recipe::Compact => {
                let network = Compact::default();
                let weights = network.layout().weights(parameters);
                // Models of format version 1 were trained to be solved ring by ring.
                let by_rings = card.format_version == 1;
                let matched =
                    Matched::new("emulated", lognormal, Some(seed), move |index, map, target, rings| {
                        check(map)?;
                        let noise = white_noise(&mut seed.stream("emulate", index), map.values().len());
                        let input = Input::new(map, rings.clone(), each[index], noise);
                        let log = network.log_field(&weights, &input);
                        if by_rings {
                            return target.reach(rings, rings.fft().forward(&values(log)));
                        }
                        let Projected { density, reached, .. } = project(log, &input, target, 100);
                        // Single precision cannot tell a density under 6e-8 from none.
                        let delta = values(density)
                            .iter()
                            .map(|value| value.clamp(f32::EPSILON, f32::INFINITY) - 1.0)
                            .collect();
                        Ok((Map::new(map.geometry(), Quantity::Overdensity, delta)?, reached))
                    });
                if by_rings { matched } else { matched.in_bands(BAND_TOLERANCE) }
            }
            Recipe::Flow(_) => {
                Matched::unsolved(self.through_flow(lognormal, labels, Flow::forward)?.named("emulated"))
            }
            Recipe::Paper(settings) => {
                let network = Generator::new(&settings.generator)?;
                network.check(lognormal.geometry()).at(&name)?;
                let weights = network.layout().weights(parameters);
                let mut maps = lognormal.derive(move |index, map| {
                    let emulate = || {
    let emulated = check(map).and_then(|()| network.emulate(&weights, map, each[index]))?;
    let mass = (1.0 + emulated.mean()) / (1.0 + map.mean());
    ensure!((0.5..=2.0).contains(&mass), "the model gives this map {mass:.3e} times its mass, so its training has diverged"; "train it again, with a lower learning rate");
    Ok(emulated)
};
emulate().at(format_args!("{name}: map {index}"))
});
                maps.about.seed = None;
                Matched::unsolved(maps.named("emulated").one_at_a_time())
            }
        };
        emulated.maps = labelled(emulated.maps, labels);
        Ok(emulated)
    }
}
