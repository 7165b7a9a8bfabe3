//! The engine's errors as Python exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

pyo3::import_exception!(egcanon, ContradictionError);
pyo3::import_exception!(egcanon, Error);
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

/// Runs `work`, and turns a panic into an `egcanon.Error`, which `except Exception` can catch.
#[inline]
pub fn catching_panics<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    // What `work` has borrowed may be left inconsistent but never unsafe, and the message says so.
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Error::new_err(format!(
            "internal error ({text}): please report it, and don't use the object that raised it again"
        ))
    })
}

/// `?` for the engine's results.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl OrRaise<()> for Result<(), hashbrown::TryReserveError> {
    #[inline]
    fn or_raise(self) -> PyResult<()> {
        self.map_err(|_| to_python(egcanon::Error::OutOfMemory))
    }
}

impl<T> OrRaise<T> for egcanon::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}
