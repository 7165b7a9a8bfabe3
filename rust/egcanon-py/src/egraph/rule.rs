//! Rewrite rules, which belong to no graph until they run.

use std::sync::Arc;

use egcanon::Pattern;
use egcanon::saturate::{self, MAX_PATTERN_ROWS};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::operators::Operators;
use super::term::{self, Var, Variables};
use crate::errors::{InputError, OrRaise};

/// A rewrite rule: each class that holds the pattern `lhs` is made equal to `rhs`.
///
/// `rhs` is a pattern, or a function from a `Match` to a pattern or None. `when` is a function from
/// a `Match` to a bool. `where` lists more `(variable, pattern)` premises: that variable's class
/// must hold that pattern.
#[pyclass(frozen, module = "egcanon")]
pub struct Rule {
    /// The left side, as it was given.
    #[pyo3(get)]
    lhs: Py<PyAny>,
    /// The right side, as it was given.
    #[pyo3(get)]
    pub rhs: Py<PyAny>,
    /// What reports call the rule. By default it is the rule's text.
    #[pyo3(get)]
    pub name: Py<PyString>,
    /// The guard, or None.
    #[pyo3(get)]
    pub when: Option<Py<PyAny>>,
    /// The `(variable, pattern)` premises, as a tuple.
    #[pyo3(get, name = "where")]
    premises: Py<PyTuple>,
    pub variables: Arc<Variables>,
    has_function: bool,
}

#[pymethods]
impl Rule {
    #[new]
    #[pyo3(
        signature = (lhs, rhs, *, name=None, when=None, r#where=None),
        text_signature = "(lhs, rhs, *, name=None, when=None, where=())"
    )]
    fn new<'py>(
        lhs: Bound<'py, PyAny>,
        rhs: Bound<'py, PyAny>,
        name: Option<Bound<'py, PyString>>,
        when: Option<Bound<'py, PyAny>>,
        r#where: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let py = lhs.py();
        if let Some(when) = when.as_ref().filter(|when| !when.is_callable()) {
            let kind = when.get_type().name()?;
            return Err(PyTypeError::new_err(format!("when must be callable, not {kind}")));
        }
        let premises = r#where.map_or(Ok(PyTuple::empty(py)), |given| pairs(&given))?;
        let is_named = name.is_some();
        let mut rule = Self {
            has_function: rhs.is_callable(),
            lhs: lhs.unbind(),
            rhs: rhs.unbind(),
            name: name.unwrap_or_else(|| intern!(py, "").clone()).unbind(),
            when: when.map(Bound::unbind),
            premises: premises.unbind(),
            variables: Arc::default(),
        };
        rule.variables = Arc::new(rule.check(py).map_err(|error| rule.blame(py, error))?);
        if !is_named {
            rule.name = PyString::new(py, &rule.text(py)?).unbind();
        }
        Ok(rule)
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let keywords = [("name", self.name.as_any()), ("where", self.premises.as_any())];
        let keywords = keywords.into_py_dict(py)?;
        keywords.set_item("when", &self.when)?;
        Ok((PyTuple::new(py, [&self.lhs, &self.rhs])?, keywords))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (name, text) = (self.name.bind(py), self.text(py)?);
        let label =
            if *name == *text.as_str() { String::new() } else { format!(" {}", name.repr()?) };
        Ok(format!("<egcanon.Rule{label}: {text}>"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.when)?;
        let always = [&self.lhs, &self.rhs, self.name.as_any(), self.premises.as_any()];
        always.into_iter().try_for_each(|part| visit.call(part))
    }
}

impl Rule {
    /// The variables, unless no graph could run the rule.
    fn check(&self, py: Python<'_>) -> PyResult<Variables> {
        let mut variables = Variables::default();
        let mut rows = term::check(self.lhs.bind(py), |name| Ok(variables.number(name)))?;
        for premise in self.premises.bind(py) {
            variables.number(variable_name(&premise.get_item(0)?)?);
            rows += term::check(&premise.get_item(1)?, |name| Ok(variables.number(name)))?;
        }
        if rows > MAX_PATTERN_ROWS {
            return Err(InputError::new_err(format!(
                "the left side has {rows} operators, but the limit is {MAX_PATTERN_ROWS}"
            )));
        }
        if !self.has_function {
            term::check(self.rhs.bind(py), |name| bound(&variables, name))?;
        }
        Ok(variables)
    }

    /// The engine's rule, in a graph's operators.
    pub fn compile(&self, py: Python<'_>, operators: &mut Operators) -> PyResult<saturate::Rule> {
        let lhs = self.read(self.lhs.bind(py), operators)?;
        let mut premises = Vec::new();
        for premise in self.premises.bind(py) {
            let variable = bound(&self.variables, variable_name(&premise.get_item(0)?)?)?;
            premises.push((variable, self.read(&premise.get_item(1)?, operators)?));
        }
        let rhs = (!self.has_function).then(|| self.read(self.rhs.bind(py), operators));
        let rule = saturate::Rule::new(lhs, rhs.transpose()?, premises, self.when.is_some());
        Ok(rule.or_raise()?.named(&self.name.to_string_lossy(py)))
    }

    /// A pattern over the rule's variables, in a graph's operators.
    pub fn read(&self, pattern: &Bound<'_, PyAny>, operators: &mut Operators) -> PyResult<Pattern> {
        term::read(pattern, operators, |name| bound(&self.variables, name))
            .map_err(|error| self.blame(pattern.py(), error))
    }

    /// Puts the rule's name, once it has one, before the message of an `InputError`.
    fn blame(&self, py: Python<'_>, error: PyErr) -> PyErr {
        match self.name.bind(py).repr() {
            Ok(name) if name != "''" && error.is_instance_of::<InputError>(py) => {
                InputError::new_err(format!("rule {name}: {}", error.value(py)))
            }
            _ => error,
        }
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = String::new();
        term::show(self.lhs.bind(py), &mut text)?;
        text.push_str(" => ");
        if self.has_function {
            text.push_str(&function_name(self.rhs.bind(py))?);
        } else {
            term::show(self.rhs.bind(py), &mut text)?;
        }
        for (place, premise) in self.premises.bind(py).iter().enumerate() {
            let word = if place == 0 { " where ?" } else { ", ?" };
            text.extend([word, variable_name(&premise.get_item(0)?)?, " = "]);
            term::show(&premise.get_item(1)?, &mut text)?;
        }
        Ok(text)
    }
}

fn bound(variables: &Variables, name: &str) -> PyResult<u32> {
    variables.get(name).ok_or_else(|| {
        InputError::new_err(format!("the right side has ?{name}, which nothing on the left binds"))
    })
}

/// Not its `repr`, which has an address that differs from run to run.
fn function_name(function: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(match function.getattr_opt(intern!(function.py(), "__name__"))? {
        Some(name) => name.to_string(),
        None => function.get_type().name()?.to_string(),
    })
}

/// A variable may be written `"a"`, `"?a"` or `Var("a")`.
pub fn variable_name<'a>(variable: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    if let Ok(text) = variable.cast::<PyString>() {
        let text = text.to_str()?;
        Ok(text.strip_prefix('?').unwrap_or(text))
    } else if let Ok(var) = variable.cast_exact::<Var>() {
        Ok(&var.get().name)
    } else {
        let kind = variable.get_type().name()?;
        Err(PyTypeError::new_err(format!("a variable must be a name or a Var, not {kind}")))
    }
}

/// `where` as a tuple of pairs, which can't change once the rule is checked.
fn pairs<'py>(premises: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    let mut pairs = Vec::new();
    for (place, premise) in premises.try_iter()?.enumerate() {
        let premise = premise?;
        let pair = premise.extract::<[Bound<'py, PyAny>; 2]>().ok();
        let Some(pair) = pair.filter(|_| !premise.is_instance_of::<PyString>()) else {
            return Err(InputError::new_err(format!(
                "where[{place}] must be a (variable, pattern) pair: `where` is a list of them"
            )));
        };
        pairs.push(PyTuple::new(premises.py(), pair)?);
    }
    PyTuple::new(premises.py(), pairs)
}
