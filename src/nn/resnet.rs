//! A ResNet of bottleneck blocks (He et al. 2016), with frozen batch statistics and timm's names.

use super::layers::{Linear, USUAL_GAIN, product};
use super::norm::Frozen;
use super::operation::Operation;
use super::resample::{Resample, Window};
use super::weights::{Slot, Start};
use super::{CriticSettings, Layout, Weights};
use crate::Result;
use crate::io::safetensors::Tensors;
use burn::tensor::Tensor;
use ndarray::Array3;

/// A convolution and its normalisation.
#[derive(Clone, Debug)]
struct Unit {
    window: Window,
    weight: Slot,
    norm: Slot,
    relu: bool,
}

impl Unit {
    fn of(
        &self,
        weights: &Weights,
        maps: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        tangents: usize,
    ) -> Tensor<4> {
        let pointwise = self.window.side == 1 && self.window.stride == 1;
        let patches = if pointwise { maps } else { Resample::patches(maps.dims(), self.window).of(maps) };
        let maps = product(patches, weights.get(self.weight));
        let norm = Frozen { shape: maps.dims(), tangents, shortcut: shortcut.is_some(), relu: self.relu };
        norm.of_three(maps.clone(), weights.get(self.norm), shortcut.unwrap_or(maps))
    }
}

#[derive(Clone, Debug)]
struct Bottleneck {
    units: [Unit; 3],
    shortcut: Option<Unit>,
}

/// The layers. Their weights are passed in.
#[derive(Clone, Debug)]
pub struct ResNet {
    stem: Unit,
    blocks: Vec<Bottleneck>,
    last: Linear,
}

impl ResNet {
    const PREFIX: &str = "resnet.";

    pub(super) fn new(layout: &mut Layout, settings: &CriticSettings) -> Self {
        let mut unit = |[convolution, norm]: [String; 2],
                        [side, stride]: [usize; 2],
                        [inputs, outputs]: [usize; 2],
                        scale: f32| {
            let taps = side * side * inputs;
            Unit {
                window: Window { side, stride, periodic: settings.periodic },
                weight: layout.add(
                    format!("{}{convolution}.weight", Self::PREFIX),
                    [taps, outputs],
                    Start::Normal((2.0 / taps as f32).sqrt()),
                ),
                norm: layout.add(format!("{}{norm}", Self::PREFIX), [4, outputs], Start::Frozen(scale)),
                relu: true,
            }
        };
        let stem = unit(["conv1".into(), "bn1".into()], [7, 2], [3, settings.width], 1.0);
        let (mut blocks, mut inputs) = (Vec::new(), settings.width);
        for (stage, &depth) in settings.depths.iter().enumerate() {
            for block in 0..depth {
                let names = |parts: [&str; 2]| parts.map(|part| format!("layer{}.{block}.{part}", stage + 1));
                let (width, stride) = (settings.width << stage, if stage > 0 && block == 0 { 2 } else { 1 });
                // Frozen statistics normalise nothing in a new network, so its branches start small.
                let units = [
                    unit(names(["conv1", "bn1"]), [1, 1], [inputs, width], 1.0),
                    unit(names(["conv2", "bn2"]), [3, stride], [width, width], 1.0),
                    unit(names(["conv3", "bn3"]), [1, 1], [width, 4 * width], 0.25),
                ];
                let shortcut = (block == 0).then(|| Unit {
                    relu: false,
                    ..unit(names(["downsample.0", "downsample.1"]), [1, stride], [inputs, 4 * width], 1.0)
                });
                blocks.push(Bottleneck { units, shortcut });
                inputs = 4 * width;
            }
        }
        Self {
            stem,
            blocks,
            last: Linear::new(
                layout,
                &format!("{}fc", Self::PREFIX),
                [inputs, settings.features],
                USUAL_GAIN,
            ),
        }
    }

    /// # Errors
    /// If a file of timm's has more blocks than the settings, so that only a part of it would be used.
    pub fn check_depths(file: &Tensors, settings: &CriticSettings) -> Result<()> {
        for (stage, depth) in (1..).zip(settings.depths.iter().chain(&[0])) {
            let deeper = file.shape(&format!("layer{stage}.{depth}.conv1.weight")).is_ok();
            crate::error::ensure!(
                !deeper,
                "stage {stage} of this ResNet has more than the {depth} blocks of critic.depths"
            );
        }
        Ok(())
    }

    /// The matrix of this name and shape in a file of timm's, or none if it is not the ResNet's.
    ///
    /// # Errors
    /// If the file lacks it, or has it in another size.
    pub fn pretrained(file: &Tensors, name: &str, [rows, outputs]: [usize; 2]) -> Result<Option<Vec<f32>>> {
        let Some(name) = name.strip_prefix(Self::PREFIX) else { return Ok(None) };
        let matrix = if name.ends_with(".bias") {
            file.floats(name, &[outputs])?
        } else if name.ends_with(".weight") {
            let kernel = file.shape(name)?.get(2..).unwrap_or_default();
            let taps = kernel.iter().product::<usize>().max(1);
            let values = file.floats(name, &[&[outputs, rows.div_ceil(taps)], kernel].concat())?;
            let values =
                Array3::from_shape_vec((outputs, rows / taps, taps), values).map_err(crate::Error::new)?;
            values.reversed_axes().iter().copied().collect()
        } else {
            let rows = ["weight", "bias", "running_mean", "running_var"]
                .map(|row| file.floats(&format!("{name}.{row}"), &[outputs]));
            rows.into_iter().collect::<Result<Vec<_>>>()?.concat()
        };
        Ok(Some(matrix))
    }

    /// The highest of each 3×3 patch, at every other pixel.
    fn pool(&self, maps: Tensor<4>, tangents: usize) -> Tensor<4> {
        let shape @ [count, rows, cols, channels] = maps.dims();
        let [rows, cols] = [rows, cols].map(|side| side.div_ceil(2));
        // After a ReLU, zeros beyond the edge never win.
        let patches: Tensor<4> = Resample::patches(shape, Window { side: 3, ..self.stem.window }).of(maps);
        let patches = patches.reshape([count, rows * cols, 9, channels]);
        let mut highest = patches.clone().detach().narrow(0, 0, count - tangents).argmax(2);
        if tangents > 0 {
            highest =
                Tensor::cat(vec![highest.clone(), highest.narrow(0, count - 2 * tangents, tangents)], 0);
        }
        patches.gather(2, highest).reshape([count, rows, cols, channels])
    }

    /// A row of features for each of `[maps, rows, cols, 3]`. The last `tangents` maps are
    /// directions at as many before them, and their rows are the features' derivatives along those.
    pub fn of(&self, weights: &Weights, maps: Tensor<4>, tangents: usize) -> Tensor<2> {
        let mut maps = self.pool(self.stem.of(weights, maps, None, tangents), tangents);
        for Bottleneck { units: [narrow, mix, widen], shortcut } in &self.blocks {
            let inner = mix.of(weights, narrow.of(weights, maps.clone(), None, tangents), None, tangents);
            if let Some(shortcut) = shortcut {
                maps = shortcut.of(weights, maps, None, tangents);
            }
            maps = widen.of(weights, inner, Some(maps), tangents);
        }
        let [count, rows, cols, channels] = maps.dims();
        let means = maps.reshape([count, rows * cols, channels]).mean_dim(1).reshape([count, channels]);
        let biased = super::tensor(
            (0..count).map(|map| f32::from(map < count - tangents)).collect(),
            [count, 1],
            &weights.device(),
        );
        product(means, weights.get(self.last.weight)) + biased * weights.get(self.last.bias)
    }
}
