//! Posterior samples for simulations whose parameters are known.

use crate::Result;
use crate::error::{At, bail, ensure};
use ndarray::{Array2, Array3, ArrayD, Axis};
use std::path::Path;

/// Samples from each simulation's posterior, and the parameters that it was run with.
#[derive(Clone, Debug)]
pub struct Posteriors {
    /// `[simulations, samples, parameters]`.
    pub(super) samples: Array3<f32>,
    /// `[simulations, parameters]`, as is `references`.
    pub(super) truth: Array2<f32>,
    pub(super) references: Option<Array2<f32>>,
    pub(super) names: Vec<String>,
}

/// `[simulations, parameters]`, where one parameter needs no axis.
fn table(array: ArrayD<f32>, what: &str) -> Result<Array2<f32>> {
    let shape = array.shape().to_vec();
    finite(&array, what)?;
    match if shape.len() == 1 { array.insert_axis(Axis(1)) } else { array }.into_dimensionality() {
        Ok(table) => Ok(table),
        Err(_) => bail!("the {what} have shape {shape:?}, but [simulations, parameters] is needed"),
    }
}

fn finite(array: &ArrayD<f32>, what: &str) -> Result<()> {
    let Some(at) = array.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    let (place, value) = array.indexed_iter().nth(at).expect("it was found");
    bail!(
        "the {what} hold {value} at {:?}, but each must be finite and within ±3e38", ndarray::Dimension::slice(&place);
        "draw those again, or take logarithms; leaving out failed simulations would flatter the coverage"
    );
}

impl Posteriors {
    /// The most values in an array.
    pub const MAX_VALUES: usize = 1 << 28;
    /// The most parameters.
    pub const MAX_PARAMETERS: usize = 200;

    /// Reads the array called `dataset`, or else the only one, from a .npy, .npz, HDF5 or FITS file.
    ///
    /// # Errors
    /// If there is no such array, or it is empty or has over [`Self::MAX_VALUES`].
    pub fn read_array(path: impl AsRef<Path>, dataset: Option<&str>) -> Result<ArrayD<f32>> {
        let read = || {
            let (array, _) = crate::io::open_array(path.as_ref(), dataset)?;
            let shape = array.shape();
            let size = shape.iter().fold(1, |size: usize, &side| size.saturating_mul(side));
            ensure!(
                !shape.is_empty() && (1..=Self::MAX_VALUES).contains(&size),
                "the array has shape {shape:?}, but it needs an axis and 1 to {} values", Self::MAX_VALUES;
                "a thousand samples for each simulation are plenty"
            );
            ArrayD::from_shape_vec(shape, array.read(0..shape[0])?).map_err(crate::Error::new)
        };
        read().at(path.as_ref().display())
    }

    /// `truth` is `[simulations, parameters]`. `samples` is `[samples, simulations, parameters]` or
    /// `[simulations, samples, parameters]`: the simulations are along `axis`, or else along the one
    /// that is as long as `truth`. One parameter needs no last axis.
    ///
    /// # Errors
    /// If the shapes do not fit or could be read both ways, or a value is not finite.
    pub fn new(samples: ArrayD<f32>, truth: ArrayD<f32>, axis: Option<usize>) -> Result<Self> {
        let (truth, shape) = (table(truth, "true parameters")?, samples.shape().to_vec());
        let (simulations, parameters) = truth.dim();
        finite(&samples, "samples")?;
        let samples = if shape.len() == 2 { samples.insert_axis(Axis(2)) } else { samples };
        let fits = |&at: &usize| {
            samples.ndim() == 3
                && samples.shape()[2] == parameters
                && shape[at] == simulations
                && axis.is_none_or(|axis| axis == at)
        };
        let axis = match (0..2).filter(fits).collect::<Vec<_>>()[..] {
            [axis] => axis,
            [] => bail!(
                "the samples have shape {shape:?}, but the true parameters have [{simulations}, {parameters}]";
                "save the truth as [simulations, parameters] and the samples as [samples, simulations, parameters], and check any --simulation-axis"
            ),
            _ => {
                bail!("the samples have shape {shape:?}, so either of the first two axes could be the simulations"; "pass --simulation-axis 0 or 1")
            }
        };
        let mut samples: Array3<f32> = samples.into_dimensionality().map_err(crate::Error::new)?;
        samples.swap_axes(0, axis);
        ensure!(
            simulations >= 10 && samples.dim().1 >= 20,
            "there are {simulations} simulations of {} samples, but at least 10 of 20 are needed",
            samples.dim().1
        );
        ensure!(
            (1..=Self::MAX_PARAMETERS).contains(&parameters),
            "there are {parameters} parameters, but there may be 1 to {}",
            Self::MAX_PARAMETERS
        );
        Ok(Self {
            samples,
            truth,
            references: None,
            names: (0..parameters).map(|at| format!("parameter {at}")).collect(),
        })
    }

    /// Names the parameters.
    ///
    /// # Errors
    /// Unless there is one name for each.
    pub fn named(self, names: Vec<String>) -> Result<Self> {
        ensure!(
            names.len() == self.names.len(),
            "there are {} names, but {} parameters",
            names.len(),
            self.names.len()
        );
        Ok(Self { names: names.iter().map(|name| super::printable(name.trim())).collect(), ..self })
    }

    /// Gives TARP a reference point for each simulation, in the parameters' own units. Points that
    /// depend on the data let it catch a posterior that ignores them. They must not depend on the truth otherwise.
    ///
    /// # Errors
    /// Unless they are finite, and have the true parameters' shape.
    pub fn with_references(self, references: ArrayD<f32>) -> Result<Self> {
        let references = table(references, "reference points")?;
        ensure!(
            references.dim() == self.truth.dim(),
            "the reference points have shape {:?}, but the true parameters have {:?}",
            references.shape(),
            self.truth.shape()
        );
        Ok(Self { references: Some(references), ..self })
    }
}
