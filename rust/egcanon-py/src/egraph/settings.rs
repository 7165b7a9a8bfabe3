//! The Python objects that a graph was made with, which it shares with its copies.

use std::any::Any;
use std::sync::Arc;

use egcanon::{Cached, OpId, Value};
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::errors::calling;
use crate::functions::PyFunction;
use crate::values::{to_python, to_tuple, to_value};

/// The engine shares functions among a graph's copies, so no one graph may show them to the garbage
/// collector. This does, and every graph that has them holds a reference to it.
#[pyclass(frozen, module = "egcanon._native")]
pub struct Settings {
    /// Python's `Start`, or None.
    pub start: Py<PyAny>,
    /// Python's `Explainer`, or None if no proofs are kept.
    pub explainer: Py<PyAny>,
    /// What each operator folds by, as it was given.
    pub folds: Vec<(OpId, Py<PyAny>)>,
    /// Each is around a [`PyFunction`].
    pub caches: Vec<Arc<Cached>>,
    pub analysis: Option<Arc<PyAnalysis>>,
}

#[pymethods]
impl Settings {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.start)?;
        visit.call(&self.explainer)?;
        visit.call(self.analysis.as_ref().map(|analysis| &analysis.0))?;
        self.folds.iter().try_for_each(|(_, fold)| visit.call(fold))?;
        self.caches.iter().try_for_each(|cache| {
            let function = (&**cache.function() as &dyn Any).downcast_ref::<PyFunction>();
            visit.call(function.map(|function| &function.callable))
        })
    }
}

/// An object with the methods `make` and `merge`.
pub struct PyAnalysis(pub Py<PyAny>);

impl egcanon::Analysis for PyAnalysis {
    fn make(&self, op: &Value, children: &[Value]) -> egcanon::Result<Value> {
        calling(|py| {
            let arguments = (to_python(py, op)?, to_tuple(py, children)?);
            to_value(&self.0.bind(py).call_method1(intern!(py, "make"), arguments)?)
        })
    }

    fn merge(&self, a: &Value, b: &Value) -> egcanon::Result<Value> {
        calling(|py| {
            let arguments = (to_python(py, a)?, to_python(py, b)?);
            to_value(&self.0.bind(py).call_method1(intern!(py, "merge"), arguments)?)
        })
    }

    /// Python's `==`, which also covers unhashable values. A NaN equals itself, or it would go
    /// round a cycle for ever.
    fn are_equal(&self, a: &Value, b: &Value) -> egcanon::Result<bool> {
        let is_nan =
            |item: &Bound<'_, PyAny>| item.cast::<PyFloat>().is_ok_and(|x| x.value().is_nan());
        Ok(a == b
            || calling(|py| {
                let (a, b) = (to_python(py, a)?, to_python(py, b)?);
                Ok(a.eq(&b)? || (is_nan(&a) && is_nan(&b)))
            })?)
    }
}
