//! The library's results as Python objects.

use crate::arrays::filled;
use numpy::{IntoPyArray, ToPyArray};
use psigan::cli::Made;
use psigan::stats::Statistics;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// What `compare` found.
#[pyclass(frozen, module = "psigan._native")]
pub struct Outcome(psigan::validate::Outcome);

#[pymethods]
impl Outcome {
    fn json(&self) -> String {
        self.0.to_json()
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn html(&self) -> PyResult<String> {
        psigan::plot::fragment(&self.0).map_err(crate::raise)
    }
}

fn statistics<'py>(py: Python<'py>, statistics: &Statistics) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for column in statistics.columns() {
        let (series, entry) = (column.series, PyDict::new(py));
        for (name, values) in series.coordinates.iter().chain([&(series.axis.0, series.x.clone())]) {
            entry.set_item(name, values.to_pyarray(py))?;
        }
        for (name, values) in [("mean", column.mean()), ("error", column.error())] {
            entry.set_item(
                name,
                Vec::from_iter(values.iter().map(|value| value.unwrap_or(f64::NAN))).into_pyarray(py),
            )?;
        }
        let mut maps = column.values.to_owned();
        series.empty.iter().for_each(|&bin| maps.column_mut(bin).fill(f32::NAN));
        entry.set_item("maps", maps.into_pyarray(py))?;
        all.set_item(&series.key, entry)?;
    }
    Ok(all)
}

/// A result, and a list of warnings.
pub fn convert(py: Python<'_>, made: Made) -> PyResult<Bound<'_, PyAny>> {
    let mut warnings = Vec::new();
    let result = match made {
        Made::Maps(matched) => {
            let (maps, [rows, cols]) = (&matched.maps, matched.maps.geometry().shape());
            let array = filled(py, [maps.count(), rows, cols], |values| maps.fill(values))?;
            warnings.extend(matched.check().err().map(|error| error.to_string()));
            array
        }
        Made::Cube(cube) => filled(py, [cube.side(); 3], |values| {
            // Each plane is freed once it is copied.
            values
                .chunks_exact_mut(cube.side().pow(2))
                .zip(cube.planes)
                .for_each(|(to, plane)| to.copy_from_slice(&plane));
            Ok(())
        })?,
        Made::Statistics(found) => statistics(py, &found)?.into_any(),
        Made::Outcome(outcome, notes) => {
            warnings = notes;
            Outcome(outcome).into_bound_py_any(py)?
        }
        Made::Paths(paths) => paths.into_bound_py_any(py)?,
        Made::Densities(found) => {
            let (values, errors): (Vec<f64>, Vec<f64>) =
                found.iter().map(|log| (log.value, log.error)).unzip();
            (values.into_pyarray(py), errors.into_pyarray(py)).into_bound_py_any(py)?
        }
        Made::Gradients(found) => {
            let labels = Vec::from_iter(found.iter().flat_map(|gradient| gradient.labels));
            let inputs = Vec::from_iter(found.into_iter().flat_map(|gradient| gradient.input));
            (inputs.into_pyarray(py), labels.into_pyarray(py)).into_bound_py_any(py)?
        }
    };
    (result, warnings).into_bound_py_any(py)
}
