//! The match that a rule's functions are given.

use std::sync::Arc;

use egcanon::saturate;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::rule::{Rule, variable_name};
use super::state::EGraph;
use super::term::Variables;

/// One match of a rule. `match["a"]` is the class id that `?a` stands for.
#[pyclass(frozen, mapping, module = "egcanon")]
pub struct Match {
    graph: Py<EGraph>,
    variables: Arc<Variables>,
    bindings: Box<[u32]>,
    /// The class that holds the left side.
    #[pyo3(get)]
    root: u32,
}

impl Match {
    pub fn new(graph: Py<EGraph>, rule: &Rule, found: &saturate::Match) -> Self {
        let variables = Arc::clone(&rule.variables);
        Self { graph, variables, bindings: found.bindings.into(), root: found.root }
    }
}

#[pymethods]
impl Match {
    fn __getitem__(&self, variable: &Bound<'_, PyAny>) -> PyResult<u32> {
        let name = variable_name(variable)?;
        let number = self.variables.get(name).ok_or_else(|| {
            let known = self.variables.names().join(", ");
            PyKeyError::new_err(format!("the rule has no variable {name}, only [{known}]"))
        })?;
        Ok(self.bindings[number as usize])
    }

    fn __contains__(&self, variable: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.variables.get(variable_name(variable)?).is_some())
    }

    /// The folded constant of a variable's class, or None.
    fn constant<'py>(&self, variable: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let class = self.__getitem__(variable)?;
        self.graph.get().with(|state| state.constant(variable.py(), class))
    }

    /// The analysis's value for a variable's class.
    fn data(&self, variable: &Bound<'_, PyAny>) -> PyResult<Option<Py<PyAny>>> {
        let class = self.__getitem__(variable)?;
        self.graph.get().with(|state| state.data(variable.py(), class))
    }

    fn __repr__(&self) -> String {
        let pairs = self.variables.names().into_iter().zip(&self.bindings);
        let bindings: Vec<_> = pairs.map(|(name, class)| format!(", ?{name} = {class}")).collect();
        format!("<egcanon.Match: class {}{}>", self.root, bindings.concat())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.graph)
    }
}
