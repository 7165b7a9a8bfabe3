//! The engine's errors as Python exceptions.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::prelude::*;

pyo3::import_exception!(egcanon, ContradictionError);
pyo3::import_exception!(egcanon, Error);
pyo3::import_exception!(egcanon, InputError);
pyo3::import_exception!(egcanon, OutOfMemoryError);
pyo3::import_exception!(egcanon, StateError);

thread_local! {
    /// What Python code raised, while the engine's error for it is on its way out.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python code for the engine. [`to_python`] turns the error back into the same exception.
pub fn calling<T>(code: impl FnOnce(Python<'_>) -> PyResult<T>) -> egcanon::Result<T> {
    Python::attach(|py| {
        // The code may use another graph, which must not find an earlier call's exception.
        let earlier = take_raised();
        match code(py) {
            Ok(result) => {
                RAISED.set(earlier);
                Ok(result)
            }
            Err(raised) => {
                // The engine may give up on a function that keeps failing, but not on an interrupt.
                let is_failure = raised.is_instance_of::<PyException>(py);
                RAISED.set(Some(raised));
                Err(if is_failure { egcanon::Error::Callback } else { egcanon::Error::Interrupted })
            }
        }
    })
}

/// The exception that [`calling`] last kept on this thread, if nothing has raised it yet.
#[inline]
pub fn take_raised() -> Option<PyErr> {
    RAISED.take()
}

/// Says where an exception came from, under its message.
#[cold]
pub fn with_note(py: Python<'_>, error: PyErr, note: String) -> PyErr {
    // This is `add_note`, which Python 3.10 lacks.
    let notes = error.value(py).getattr("__notes__").and_then(|notes| notes.extract());
    let mut notes: Vec<String> = notes.unwrap_or_default();
    if !notes.contains(&note) {
        notes.push(note);
        _ = error.value(py).setattr("__notes__", notes);
    }
    error
}

pub fn to_python(error: egcanon::Error) -> PyErr {
    match error {
        egcanon::Error::OutOfMemory => OutOfMemoryError::new_err(
            "out of memory: free some, raise this process's limit, or use a smaller e-graph",
        ),
        egcanon::Error::Interrupted => {
            take_raised().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
        }
        egcanon::Error::Callback => {
            take_raised().unwrap_or_else(|| Error::new_err("a function failed on another thread"))
        }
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
