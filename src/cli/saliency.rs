//! `psigan saliency`.

use super::emulate::{ModelOptions, Opened};
use crate::train::Saliency;
use crate::{Emulator, Maps, Result, Seed, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "The maps are emulated, and the saliency is that of the model's critic on the results."
)]
pub struct Args {
    /// The noisy copies of each map
    #[arg(long, value_name = "N", default_value_t = 256)]
    samples: usize,
    /// Their noise in ln(1+δ)
    #[arg(long, value_name = "SIGMA", default_value_t = 0.2)]
    noise: f32,
    /// The seed; with none, a fresh one is drawn and printed
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The folder for saliency.h5, spectra.csv and the figure
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    input: ModelOptions,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let outputs = ["saliency.h5", "spectra.csv"].map(|name| self.output.join(name));
        let Opened { path, model, device, maps, labels } = self.input.open(&outputs)?;
        let (mut saliency, seed) =
            (Saliency::of(&model, path, &device)?, self.seed.map_or_else(Seed::fresh, Seed));
        (saliency.samples, saliency.noise) = (self.samples, self.noise);
        let emulated = Emulator::from(model).on(&device).emulate_each(&maps, &labels, seed)?.maps;
        saliency.maps(&emulated, &maps, &labels, seed)?.write(&outputs[0])?;
        Saliency::write_spectra(&Maps::read(&outputs[0])?, &emulated, &labels, &self.output)?;
        say!(
            "wrote {} saliency maps and their spectra in {}, with seed {}",
            maps.count(),
            self.output.display(),
            seed.0
        );
        Ok(Verdict::Pass)
    }
}
