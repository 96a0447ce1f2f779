//! Safetensors files, with one JSON document of settings under the key `psigan`.

use super::atomic;
use crate::error::ensure;
use crate::{Error, Result};
use half::f16;
use ndarray::{Array2, Axis};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use std::collections::BTreeMap;
use std::path::Path;

/// The contents of a file.
#[derive(Default)]
pub struct Tensors {
    /// The JSON document.
    pub settings: String,
    arrays: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
}

fn damaged(error: SafeTensorError) -> Error {
    Error::new(format!("this is not a whole safetensors file ({error})"))
}

impl Tensors {
    /// # Errors
    /// If the file is damaged or psigan did not write it.
    pub fn read(path: &Path) -> Result<Self> {
        let file = Self::read_any(path)?;
        ensure!(!file.settings.is_empty(), "psigan did not write this file");
        Ok(file)
    }

    /// Reads anyone's file.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn read_any(path: &Path) -> Result<Self> {
        Self::parse(&std::fs::read(path)?)
    }

    /// Reads a file's bytes.
    ///
    /// # Errors
    /// If they are damaged.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let settings = header.metadata().as_ref().and_then(|metadata| metadata.get("psigan"));
        let views = SafeTensors::deserialize(bytes).map_err(damaged)?.tensors();
        let arrays = views
            .into_iter()
            .map(|(name, view)| (name, (view.dtype(), view.shape().to_vec(), view.data().to_vec())))
            .collect();
        Ok(Self { settings: settings.cloned().unwrap_or_default(), arrays })
    }

    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<()> {
        let views = self
            .arrays
            .iter()
            .map(|(name, (dtype, shape, bytes))| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
        let metadata = Some([("psigan".into(), self.settings.clone())].into());
        let bytes = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, metadata));
        atomic::write(path, bytes.map_err(Error::new)?)
    }

    /// Adds an array of float32.
    pub fn set_floats(&mut self, name: &str, shape: &[usize], values: &[f32]) {
        self.arrays.insert(
            name.into(),
            (Dtype::F32, shape.into(), values.iter().flat_map(|value| value.to_le_bytes()).collect()),
        );
    }

    /// Adds a table in float16, with each column over its largest size, and those sizes as `<name>.scale`.
    pub fn set_table(&mut self, name: &str, table: &Array2<f32>) {
        let scale = table.fold_axis(Axis(0), 1e-30_f32, |largest, value| largest.max(value.abs()));
        let bytes = (table / &scale).iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
        self.arrays.insert(name.into(), (Dtype::F16, table.shape().into(), bytes));
        self.set_floats(&format!("{name}.scale"), &[scale.len()], &scale.to_vec());
    }

    /// The reverse of [`Self::set_table`].
    ///
    /// # Errors
    /// Unless there is such a table, with this many rows.
    pub fn table(&self, name: &str, rows: usize) -> Result<Array2<f32>> {
        let (dtype, shape, bytes) = self.array(name)?;
        ensure!(
            *dtype == Dtype::F16 && shape.len() == 2 && shape[0] == rows,
            "the tensor {name} is not a table of {rows} rows"
        );
        let (scale, halves) = (self.floats(&format!("{name}.scale"), &shape[1..])?, bytes.as_chunks().0);
        Ok(Array2::from_shape_fn((rows, shape[1]), |(row, col)| {
            f16::from_le_bytes(halves[row * shape[1] + col]).to_f32() * scale[col]
        }))
    }

    fn array(&self, name: &str) -> Result<&(Dtype, Vec<usize>, Vec<u8>)> {
        self.arrays.get(name).ok_or_else(|| Error::new(format!("the tensor {name} is missing")))
    }

    /// # Errors
    /// If there is no array of that name.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.array(name)?.1)
    }

    /// # Errors
    /// Unless there is an array of that name and shape, of finite float32.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (dtype, found, bytes) = self.array(name)?;
        let values: Vec<f32> = bytes.as_chunks().0.iter().map(|&raw| f32::from_le_bytes(raw)).collect();
        ensure!(
            *dtype == Dtype::F32 && found == shape,
            "the tensor {name} is {dtype:?} {found:?}, but F32 {shape:?} is expected"
        );
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "the tensor {name} holds values that are not finite"
        );
        Ok(values)
    }
}
