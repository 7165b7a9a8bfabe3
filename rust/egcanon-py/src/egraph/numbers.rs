//! Between Python's numbers and the engine's.

use egcanon::arithmetic::{Number, Operation};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyType};

use crate::errors::InputError;

/// A number as an operator: 1, 1.0 and True differ, 0.0 and -0.0 differ, and a NaN equals itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bits(u8, u64);

impl From<Number> for Bits {
    fn from(number: Number) -> Self {
        match number {
            Number::Bool(value) => Self(0, value.into()),
            Number::Int(value) => Self(1, value as u64),
            Number::Float(value) => Self(2, value.to_bits()),
        }
    }
}

/// None for anything else, a longer integer or an instance of a subclass too.
#[inline]
pub fn from_python(item: &Bound<'_, PyAny>) -> Option<Number> {
    if item.is_exact_instance_of::<PyInt>() {
        item.extract().ok().map(Number::Int)
    } else if let Ok(float) = item.cast_exact::<PyFloat>() {
        Some(Number::Float(float.value()))
    } else {
        item.cast_exact::<PyBool>().ok().map(|flag| Number::Bool(flag.is_true()))
    }
}

pub fn to_python(py: Python<'_>, number: Number) -> Bound<'_, PyAny> {
    match number {
        Number::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
        Number::Int(value) => PyInt::new(py, value).into_any(),
        Number::Float(value) => PyFloat::new(py, value).into_any(),
    }
}

pub fn big_int<'py>(py: Python<'py>, digits: &str) -> PyResult<Bound<'py, PyAny>> {
    let too_long = |error: PyErr| InputError::new_err(error.value(py).to_string());
    py.get_type::<PyInt>().call1((digits,)).map_err(too_long)
}

/// Python refuses to print an integer of thousands of digits.
pub fn shown(text: PyResult<Bound<'_, PyString>>) -> String {
    text.map_or_else(|_| "…".into(), |text| text.to_string_lossy().into_owned())
}

pub fn is_number(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    static NUMBER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(!item.is_exact_instance_of::<PyString>()
        && item.is_instance(NUMBER.import(item.py(), "numbers", "Number")?)?)
}

pub fn is_numpy_integer(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    item.is_instance(INTEGER.import(item.py(), "numpy", "integer")?)
}

/// What the engine can compute in place of `function`, if that is one of the `operator` module's.
pub fn operation(function: &Bound<'_, PyAny>) -> PyResult<Option<Operation>> {
    static KNOWN: PyOnceLock<Vec<(Py<PyAny>, Operation)>> = PyOnceLock::new();
    let known = KNOWN.get_or_try_init(function.py(), || {
        let module = function.py().import("operator")?;
        let pair = |&(name, operation)| Ok((module.getattr(name)?.unbind(), operation));
        Operation::BY_NAME.iter().map(pair).collect::<PyResult<_>>()
    })?;
    Ok(known.iter().find(|(known, _)| function.is(known)).map(|&(_, operation)| operation))
}
