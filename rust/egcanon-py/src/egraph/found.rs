//! The match that a rule's functions are given.

use egcanon::{ClassId, saturate};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::rule::Rule;
use super::state::EGraph;
use super::term::variable_name;
use crate::class_ids::class_id;

/// One match of a rule, as a guard or a right side that is a function gets it.
///
/// `match["a"]` is the `ClassId` that `?a` stands for. Here and in the methods, a variable is
/// written `"a"`, `"?a"` or `Var("a")`.
#[pyclass(frozen, mapping, module = "egcanon")]
pub struct Match {
    /// The graph, which the function may read and change, but not saturate.
    #[pyo3(get)]
    graph: Py<EGraph>,
    rule: Py<Rule>,
    bindings: Box<[ClassId]>,
    root: ClassId,
}

impl Match {
    pub fn new(graph: Py<EGraph>, rule: Py<Rule>, found: &saturate::Match) -> Self {
        Self { graph, rule, bindings: found.bindings.into(), root: found.root }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.rule.get().compiled.variables().iter().map(|name| &**name)
    }

    fn class(&self, variable: &Bound<'_, PyAny>) -> PyResult<ClassId> {
        let name = variable_name(variable)?;
        let place = self.names().position(|known| known == name).ok_or_else(|| {
            let known = self.names().collect::<Vec<_>>().join(", ");
            PyKeyError::new_err(format!("the rule has no variable {name}, only [{known}]"))
        })?;
        Ok(self.bindings[place])
    }
}

#[pymethods]
impl Match {
    /// The class that holds the left side.
    #[getter]
    fn root<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        class_id(py, self.root)
    }

    fn __getitem__<'py>(&self, variable: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        class_id(variable.py(), self.class(variable)?)
    }

    fn __contains__(&self, variable: &Bound<'_, PyAny>) -> PyResult<bool> {
        let name = variable_name(variable)?;
        Ok(self.names().any(|known| known == name))
    }

    /// The number that a variable's class holds, or None.
    fn constant<'py>(&self, variable: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let class = self.class(variable)?;
        self.graph.get().for_match(|state| state.constant(variable.py(), class))
    }

    /// The analysis's value for a variable's class, or None.
    fn data<'py>(&self, variable: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let class = self.class(variable)?;
        self.graph.get().for_match(|state| state.data(variable.py(), class))
    }

    fn __repr__(&self) -> String {
        let pairs = self.names().zip(&self.bindings);
        let bindings: String =
            pairs.map(|(name, class)| format!(", ?{name} = {}", class.0)).collect();
        format!("<egcanon.Match: class {}{bindings}>", self.root.0)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.graph).and_then(|()| visit.call(&self.rule))
    }
}
