//! NumPy arrays that the library reads, or fills, where they lie.

use numpy::ndarray::{Axis, IxDyn, RawArrayView, Slice};
use numpy::{Element, PyArrayDyn, PyArrayMethods};
use psigan::io::ArrayFile;
use pyo3::prelude::*;
use std::ops::Range;
use std::sync::Arc;

struct Borrowed<T>(RawArrayView<T, IxDyn>);

// SAFETY: the values are plain numbers, and are only read.
unsafe impl<T> Send for Borrowed<T> {}
unsafe impl<T> Sync for Borrowed<T> {}

impl<T: Copy + Into<f64>> ArrayFile for Borrowed<T> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn stride(&self) -> usize {
        1
    }

    fn read(&self, range: Range<usize>) -> psigan::Result<Vec<f32>> {
        // SAFETY: the caller of `lend` keeps the array alive.
        let whole = unsafe { self.0.clone().deref_into_view() };
        let (part, narrow) =
            (whole.slice_axis(Axis(0), Slice::from(range)), |&value: &T| value.into() as f32);
        Ok(part
            .as_slice()
            .map_or_else(|| part.iter().map(narrow).collect(), |values| values.iter().map(narrow).collect()))
    }
}

/// An aligned array of float32 or float64, with any strides, as a file that is read a map at a time.
///
/// # Safety
/// The array must outlive every read.
pub unsafe fn lend(array: &Bound<PyAny>) -> PyResult<Arc<dyn ArrayFile>> {
    fn of<T: Element + Copy + Into<f64> + 'static>(array: &Bound<PyAny>) -> PyResult<Arc<dyn ArrayFile>> {
        Ok(Arc::new(Borrowed(array.cast::<PyArrayDyn<T>>()?.as_raw_array())))
    }
    of::<f32>(array).or_else(|_| of::<f64>(array))
}

/// A new float32 array, whose values `fill` writes with the GIL released.
pub fn filled<'py>(
    py: Python<'py>,
    shape: [usize; 3],
    fill: impl FnOnce(&mut [f32]) -> psigan::Result<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    // NumPy raises MemoryError where Rust would abort.
    let array = py.import("numpy")?.call_method1("zeros", (shape, "float32"))?;
    let mut writable = array.cast::<PyArrayDyn<f32>>()?.readwrite();
    let values = writable.as_slice_mut()?;
    crate::patiently(py, || fill(values))?;
    Ok(array)
}
