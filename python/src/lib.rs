//! `psigan._native`: runs the library's commands on NumPy arrays, with the GIL released.

mod arrays;
mod results;

use psigan::io::lent::Lent;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

// Maps are large, short-lived buffers. This allocator reuses them, where the system's maps fresh pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(
    psigan,
    Error,
    PyValueError,
    "Input that psigan cannot use. The message gives the cause and the cure."
);

fn raise(error: psigan::Error) -> PyErr {
    Error::new_err(error.to_string())
}

/// Does `work` while other Python threads run, and stops it if a signal's handler raises.
fn patiently<T: Send>(py: Python, work: impl FnOnce() -> psigan::Result<T> + Send) -> PyResult<T> {
    py.detach(|| psigan::interruptible(work, || Python::attach(|py| py.check_signals()), raise))
}

/// Runs a command line, in which the names of `arrays` and `texts` stand for files.
#[pyfunction]
fn call<'py>(
    py: Python<'py>,
    arguments: Vec<OsString>,
    arrays: BTreeMap<PathBuf, Bound<'py, PyAny>>,
    texts: BTreeMap<PathBuf, String>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: `arrays` keeps each alive until this returns, and no result holds on to one.
    let lent = arrays.iter().map(|(name, array)| Ok((name.clone(), unsafe { arrays::lend(array) }?)));
    let lent = Lent { arrays: lent.collect::<PyResult<_>>()?, texts };
    results::convert(py, patiently(py, || lent.during(|| psigan::cli::call(arguments)))?)
}

/// Runs the `psigan` command, or with `report` the other one, and gives its exit code.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, report: bool) -> u8 {
    py.detach(
        || if report { psigan::cli::report_with(arguments) } else { psigan::cli::psigan_with(arguments) },
    )
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<results::Outcome>()?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
