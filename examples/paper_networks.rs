//! Runs the paper's networks on given tensors, so that they can be checked against PyTorch:
//! `paper_networks loss|logits DEVICE SETTINGS IN OUT`. IN and OUT are safetensors files.

use psigan::field::Geometry;
use psigan::io::safetensors::Tensors;
use psigan::nn::{Labels, devices, tensor, values};
use psigan::train::paper::{Example, Gan, Settings};
use psigan::{Cosmology, Result, Seed};
use std::path::Path;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [work, device, settings, input, output] = &arguments[..] else {
        panic!("usage: WORK DEVICE SETTINGS IN OUT")
    };
    let (device, input, mut found) =
        (&devices(device)?[0], Tensors::read_any(Path::new(input))?, Tensors::default());
    let shape: [usize; 4] = input.shape("maps")?.try_into().expect("maps are [count, rows, cols, channels]");
    let ([count, rows, cols, _], maps) = (shape, input.floats("maps", &shape)?);
    let gan = Gan::new(
        &Settings::read(settings)?,
        Geometry::new(rows, cols, rows.max(cols) as f64 * Geometry::PAPER_PIXEL)?,
    )?;
    let layouts = [("generator.", gan.generator.layout()), ("critic.", gan.critic.layout())];

    if work == "logits" {
        let weights = gan.critic.layout().weights(&gan.start(Seed(0))?[1].on(device));
        let logits = gan.critic.resnet().of(&weights, tensor(maps, shape, device), 0);
        found.set_floats("logits", &logits.dims(), &values(logits));
        return found.write(Path::new(output));
    }
    let labels = input.floats("labels", &[count, 6])?;
    let labels: Vec<Labels> = labels
        .chunks(6)
        .map(|row| Labels {
            redshift: row[0].into(),
            cosmology: Cosmology::from_array(std::array::from_fn(|at| row[at + 1].into())),
        })
        .collect();
    let [generator, critic] = layouts.map(|(prefix, layout)| layout.load(prefix, &input));
    let parameters = [generator?.on(device), critic?.on(device)];
    let weights = gan.generator.layout().weights(&parameters[0]);
    found.set_floats(
        "generated",
        &shape,
        &values(gan.generator.of(&weights, tensor(maps.clone(), shape, device), &labels)),
    );

    let (truth, mix, pixels) = (input.floats("truth", &shape)?, input.floats("mix", &[count])?, rows * cols);
    let example = |at: usize| {
        let [lognormal, truth] = [&maps, &truth].map(|maps| maps[at * pixels..][..pixels].to_vec());
        Example { lognormal, truth, labels: labels[at], paired: true, mix: mix[at] }
    };
    let loss = gan.loss(&parameters, &(0..count).map(example).collect::<Vec<_>>(), count);
    found.set_floats("terms", &[4], &loss.terms);
    for ((prefix, layout), gradient) in layouts.iter().zip(&loss.gradients) {
        layout.store(gradient, prefix, &mut found);
    }
    found.write(Path::new(output))
}
