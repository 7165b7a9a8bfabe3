//! The engine's errors as Python exceptions.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

pyo3::import_exception!(egcanon, ContradictionError);
pyo3::import_exception!(egcanon, InputError);
pyo3::import_exception!(egcanon, OutOfMemoryError);
pyo3::import_exception!(egcanon, StateError);

pub fn to_python(error: egcanon::Error) -> PyErr {
    match error {
        egcanon::Error::OutOfMemory => OutOfMemoryError::new_err(
            "out of memory: free some, raise this process's limit, or use a smaller e-graph",
        ),
        egcanon::Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        other => InputError::new_err(other.to_string()),
    }
}

/// `?` for the engine's results.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for egcanon::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}
