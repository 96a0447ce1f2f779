//! Where the critic looks: SmoothGrad² (Hooker et al. 2019), as in section 4.4 of Bhambra et al. 2024.

use super::{AnyCritic, Model};
use crate::error::ensure;
use crate::field::{Map, Quantity, Rings};
use crate::io::atomic;
use crate::nn::{Device, Input, Labels, Weights, tensor, values};
use crate::plot::{Cell, Chart, Curve, Figure};
use crate::seed::white_noise;
use crate::stats::{Binning, Statistics};
use crate::{Maps, Result, Seed};
use burn::tensor::Tensor;
use std::path::Path;
use std::sync::Arc;

/// The most redshifts that the figure shows.
const SHOWN: usize = 5;

type Row = (f64, f64, f64, Option<f64>);

/// A trained critic, and how its gradient is smoothed.
#[derive(Clone, Debug)]
pub struct Saliency {
    critic: AnyCritic,
    weights: Weights,
    shape: [usize; 2],
    /// The noisy copies of each map. The paper has 256.
    pub samples: usize,
    /// Their noise in ln(1+δ). The paper has 0.2.
    pub noise: f32,
}

impl Saliency {
    /// The critic of the model at `path`, with the paper's smoothing.
    ///
    /// # Errors
    /// As [`Model::load_critic`].
    pub fn load(model: &Model, path: &Path, device: &Device) -> Result<Self> {
        Self::of(model, Some(path), device)
    }

    /// The same, or with no path the shipped model's.
    ///
    /// # Errors
    /// As [`Model::load_critic`] and [`Model::shipped_critic`].
    pub fn of(model: &Model, path: Option<&Path>, device: &Device) -> Result<Self> {
        let (critic, parameters) =
            path.map_or_else(|| model.shipped_critic(), |path| model.load_critic(path))?;
        let weights = critic.layout().weights(&parameters.on(device));
        Ok(Self { critic, weights, shape: model.card.shape, samples: 256, noise: 0.2 })
    }

    /// For each emulated map, the mean square of the score's gradient with respect to ln(1+δ).
    ///
    /// # Errors
    /// If Psi-GAN's critic is given another shape than it was trained on, or the smoothing is out of range.
    pub fn maps(&self, emulated: &Maps, lognormal: &Maps, labels: &[Labels], seed: Seed) -> Result<Maps> {
        let (geometry, [rows, cols]) = (emulated.geometry(), self.shape);
        ensure!(
            geometry.shape() == self.shape || matches!(self.critic, AnyCritic::Compact(_)),
            "{}: the maps are {geometry}, but this critic takes only {rows}×{cols}",
            lognormal.name()
        );
        ensure!(
            lognormal.geometry().matches(&geometry) && labels.len() == emulated.count(),
            "each emulated map needs its lognormal map and its labels"
        );
        ensure!(
            (1..=100_000).contains(&self.samples),
            "there are {} samples, but there must be 1 to 100000",
            self.samples
        );
        ensure!(
            (0.0..=10.0).contains(&self.noise),
            "the noise is {}, but it must be from 0 to 10",
            self.noise
        );
        let (own, source, lognormal, labels) =
            (self.clone(), emulated.clone(), lognormal.clone(), labels.to_vec());
        let ([rows, cols], rings) = (geometry.shape(), Arc::new(Rings::new(geometry)));
        let at_once = ((1 << 20) / geometry.pixels()).clamp(1, 32);
        let saliency = move |index: usize| {
            let (device, log, mut rng) =
                (own.weights.device(), source.get(index)?.log_density(), seed.stream("saliency", index));
            let partner = lognormal.get(index)?;
            let gradient = |maps: Tensor<4>| match &own.critic {
                AnyCritic::Compact(critic) => critic.gradient(
                    &own.weights,
                    maps,
                    &Input::new(&partner, rings.clone(), labels[index], Vec::new()),
                    |scores| scores,
                ),
                AnyCritic::Paper(critic) => {
                    let context = critic.context(
                        tensor(partner.log_density(), [1, rows, cols, 1], &device),
                        &labels[index..=index],
                    );
                    critic.gradient(&own.weights, maps.clone(), &context.repeated(maps.dims()[0]))
                }
            };
            let mut mean = vec![0.0; log.len()];
            for first in (0..own.samples).step_by(at_once) {
                let count = at_once.min(own.samples - first);
                let noisy = white_noise(&mut rng, count * log.len())
                    .into_iter()
                    .zip(log.iter().cycle())
                    .map(|(noise, log)| log + own.noise * noise);
                let gradient = gradient(tensor(noisy.collect(), [count, rows, cols, 1], &device));
                mean.iter_mut()
                    .zip(values(gradient.square().sum_dim(0)))
                    .for_each(|(mean, sum)| *mean += sum / own.samples as f32);
            }
            Map::new(geometry, Quantity::Convergence, mean)
        };
        let mut maps =
            Maps::from_fn("saliency", geometry, Quantity::Convergence, emulated.count(), saliency)?
                .one_at_a_time();
        maps.about = crate::maps::About { seed: Some(seed), ..emulated.about.clone() };
        emulated.groups().map_or(Ok(maps.clone()), |groups| maps.grouped(groups.into()))
    }

    /// Each redshift's mean P(k) of the saliency maps over its highest value: as a figure of up to
    /// five redshifts, and as rows of the redshift, k, that power and its error.
    pub(crate) fn spectra(saliency: &Maps, labels: &[Labels]) -> Result<(Figure, Vec<Row>)> {
        let geometry = saliency.geometry();
        let all = Statistics::measure(
            saliency,
            &Binning { statistics: vec!["power".into()], ..Binning::paper(geometry, 0.0) },
        )?;
        let mut redshifts: Vec<f64> = labels.iter().map(|labels| labels.redshift).collect();
        redshifts.sort_by(f64::total_cmp);
        redshifts.dedup();
        let (mut rows, mut legend, mut curves) = (Vec::new(), Vec::new(), Vec::new());
        let shown: Vec<usize> = crate::maps::spread_evenly(redshifts.len(), SHOWN).collect();
        for (place, &redshift) in redshifts.iter().enumerate() {
            let set = all.select(
                &(0..labels.len()).filter(|&map| labels[map].redshift == redshift).collect::<Vec<_>>(),
            )?;
            let power = set.column("power").expect("it was measured");
            let rings = power.series.x.iter().zip(power.mean()).zip(power.error());
            let rings: Vec<_> = rings.filter_map(|((&k, mean), error)| Some((k, mean?, error))).collect();
            let highest = rings.iter().map(|ring| ring.1).fold(f64::MIN_POSITIVE, f64::max);
            let scaled = rings
                .iter()
                .map(|&(k, mean, error)| (redshift, k, mean / highest, error.map(|error| error / highest)));
            rows.extend(scaled.clone());
            if shown.contains(&place) {
                curves.push(Curve {
                    colour: legend.len(),
                    points: scaled.map(|(_, k, mean, error)| [k, mean, error.unwrap_or(0.0)]).collect(),
                });
                legend.push(format!("z = {redshift}"));
            }
        }

        let spectra = Chart {
            title: "Spectrum of the saliency".into(),
            labels: [geometry.wavenumber_label().into(), "P(k) / its highest".into()],
            logarithmic: [true; 2],
            curves,
            ..Chart::default()
        };

        let cells = vec![Cell::Chart(spectra)];
        Ok((
            Figure {
                name: "saliency".into(),
                caption: String::new(),
                legend,
                columns: 1,
                cell_size: [800, 440],
                cells,
            },
            rows,
        ))
    }

    /// Writes `spectra.csv`, with each redshift's mean P(k) of the saliency maps over its highest
    /// value, and a figure of those beside the first emulated map and its saliency.
    ///
    /// # Errors
    /// If a map cannot be read, or a file written.
    pub fn write_spectra(saliency: &Maps, emulated: &Maps, labels: &[Labels], folder: &Path) -> Result<()> {
        let (spectra, rows) = Self::spectra(saliency, labels)?;
        atomic::write_csv(&folder.join("spectra.csv"), &["redshift", "k", "power", "error"], rows)?;
        let maps = [
            Cell::of_map(&format!("emulated, z = {}", labels[0].redshift), emulated.get(0)?),
            Cell::of_map("saliency", saliency.get(0)?),
        ];
        let cells = maps.into_iter().chain(spectra.cells).collect();
        Figure { columns: 3, cell_size: [530, 560], cells, ..spectra }.write(folder).map(drop)
    }
}
