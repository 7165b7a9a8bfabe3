//! Rewrite rules, which are compiled when they are made, and belong to no graph.

use std::sync::Arc;

use egcanon::Term;
use egcanon::saturate::{self, Rewrite};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyMapping, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::term::{self, Var, variable_name};
use crate::errors::{InputError, OrRaise};

/// A rewrite rule: each class that holds the pattern `lhs` is made equal to `rhs`.
///
/// `lhs` matches by operator and arity, in every order of a commutative operator's children. A
/// repeated variable is one class, and a bare variable matches every class. With its premises it
/// has at most 1,000 operators, and a commutative one in them at most 8 children.
///
/// `rhs` is a pattern, or a function from a `Match` to a pattern or None. Its rows are added only
/// when the rule fires.
///
/// `name` is what reports, errors and explanations call the rule. By default it is the rule's text.
///
/// `when` is an expression that must be true, or a function from a `Match` to a bool. A match that
/// is turned down is offered again when the answer may have changed.
///
/// `where` lists more `(variable, pattern)` premises: that variable's class must hold that pattern.
/// The variable may be new, which joins separate terms.
///
/// `let` maps new variables to expressions. In `rhs`, each stands for the leaf of its value.
///
/// With `subsume`, the top row of the left side never matches again, and is never extracted.
///
/// An expression is text or tuples. It runs without Python, and `Explanation.check` replays it.
///
/// | In an expression | Is |
/// | --- | --- |
/// | `?a` | The constant of its class |
/// | `+ - * // % ** << >> & \| ^ == != < <= > >= and or not min max abs` | Python's |
/// | `/` | Exact between ints and fractions, and otherwise Python's |
/// | `(constant? ?a)`, `(same? ?a ?b)` | Whether it has a constant; whether they are one class |
/// | `(data ?a)` | The analysis's value |
/// | `(name x ...)` | A function from `EGraph(functions={name: function})` |
///
/// It has no value if it needs a missing constant, meets an `ArithmeticError`, or gets None from a
/// function. The match is then turned down.
#[pyclass(frozen, module = "egcanon")]
pub struct Rule {
    /// The left side, as it was given.
    #[pyo3(get)]
    lhs: Py<PyAny>,
    /// The right side, as it was given.
    #[pyo3(get)]
    pub rhs: Py<PyAny>,
    /// What reports call the rule. Rules of one name are counted together.
    #[pyo3(get)]
    pub name: Py<PyString>,
    /// The guard as it was given, or None.
    #[pyo3(get)]
    pub when: Option<Py<PyAny>>,
    /// The `(variable, pattern)` premises, as a tuple.
    #[pyo3(get, name = "where")]
    premises: Py<PyTuple>,
    lets: Py<PyTuple>,
    /// Whether the rule subsumes the top row of what it matches.
    #[pyo3(get)]
    subsume: bool,
    pub compiled: saturate::Rule,
}

type Object<'py> = Bound<'py, PyAny>;

/// A rule's arguments.
struct Parts<'py> {
    lhs: Object<'py>,
    rhs: Object<'py>,
    when: Option<Object<'py>>,
    premises: Bound<'py, PyTuple>,
    lets: Bound<'py, PyTuple>,
}

#[pymethods]
impl Rule {
    #[new]
    #[pyo3(
        signature = (lhs, rhs, *, name=None, when=None, r#where=None, r#let=None, subsume=false),
        text_signature = "(lhs, rhs, *, name=None, when=None, where=(), let=None, subsume=False)"
    )]
    fn new<'py>(
        lhs: Object<'py>,
        rhs: Object<'py>,
        name: Option<Bound<'py, PyString>>,
        when: Option<Object<'py>>,
        r#where: Option<Object<'py>>,
        r#let: Option<Object<'py>>,
        subsume: bool,
    ) -> PyResult<Self> {
        let py = lhs.py();
        when.iter().try_for_each(check_guard)?;
        let premises = r#where.map_or(Ok(PyTuple::empty(py)), |given| pairs(&given))?;
        let lets = r#let.map_or(Ok(PyTuple::empty(py)), |given| items(&given))?;
        let parts = Parts { lhs, rhs, when, premises, lets };
        let mut rewrite = parts.read().map_err(|error| match &name {
            Some(name) => blame(name, error),
            None => error,
        })?;
        let name = name.map_or_else(|| parts.text().map(|text| PyString::new(py, &text)), Ok)?;
        (rewrite.name, rewrite.subsumes) = (name.to_string_lossy().into_owned(), subsume);
        Ok(Self {
            compiled: rewrite.compile().or_raise().map_err(|error| blame(&name, error))?,
            lhs: parts.lhs.unbind(),
            rhs: parts.rhs.unbind(),
            name: name.unbind(),
            when: parts.when.map(Bound::unbind),
            premises: parts.premises.unbind(),
            lets: parts.lets.unbind(),
            subsume,
        })
    }

    /// The expression for each new variable, as a dict.
    #[getter(r#let)]
    fn lets<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        PyDict::from_sequence(self.lets.bind(py))
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let keywords = [("name", self.name.as_any()), ("where", self.premises.as_any())];
        let keywords = keywords.into_py_dict(py)?;
        keywords.set_item("when", &self.when)?;
        keywords.set_item("let", self.lets(py)?)?;
        keywords.set_item("subsume", self.subsume)?;
        Ok((PyTuple::new(py, [&self.lhs, &self.rhs])?, keywords))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let parts = Parts {
            lhs: self.lhs.bind(py).clone(),
            rhs: self.rhs.bind(py).clone(),
            when: self.when.as_ref().map(|when| when.bind(py).clone()),
            premises: self.premises.bind(py).clone(),
            lets: self.lets.bind(py).clone(),
        };
        let (name, text) = (self.name.bind(py), parts.text()?);
        let label =
            if *name == *text.as_str() { String::new() } else { format!(" {}", name.repr()?) };
        Ok(format!("<egcanon.Rule{label}: {text}>"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.when)?;
        let tuples = [&self.premises, &self.lets].map(Py::as_any);
        let always = [&self.lhs, &self.rhs, self.name.as_any()];
        always.into_iter().chain(tuples).try_for_each(|part| visit.call(part))
    }
}

impl<'py> Parts<'py> {
    fn expression(&self) -> Option<&Object<'py>> {
        self.when.as_ref().filter(|when| !when.is_callable())
    }

    fn read(&self) -> PyResult<Rewrite> {
        let named_terms = |pairs: &Bound<'_, PyTuple>| {
            let read = |pair: Object<'_>| -> PyResult<(Arc<str>, Term)> {
                Ok((variable_name(&pair.get_item(0)?)?.into(), term::read(&pair.get_item(1)?)?))
            };
            pairs.iter().map(read).collect::<PyResult<Vec<_>>>()
        };
        Ok(Rewrite {
            lhs: term::read_left_side(&self.lhs)?,
            rhs: (!self.rhs.is_callable()).then(|| term::read(&self.rhs)).transpose()?,
            premises: named_terms(&self.premises)?,
            when: self.expression().map(term::read).transpose()?,
            lets: named_terms(&self.lets)?,
            is_guarded: self.when.as_ref().is_some_and(Bound::is_callable),
            ..Rewrite::default()
        })
    }

    fn text(&self) -> PyResult<String> {
        let rhs = if self.rhs.is_callable() { function_name } else { term::show };
        let mut text = format!("{} => {}", term::show(&self.lhs)?, rhs(&self.rhs)?);
        for (word, pairs) in [(" where ?", &self.premises), (" let ?", &self.lets)] {
            for (place, pair) in pairs.iter().enumerate() {
                let word = if place == 0 { word } else { ", ?" };
                let (variable, term) = (pair.get_item(0)?, term::show(&pair.get_item(1)?)?);
                text.extend([word, variable_name(&variable)?, " = ", &term]);
            }
        }
        if let Some(when) = self.expression() {
            text.extend([" if ", &term::show(when)?]);
        }
        Ok(text)
    }
}

/// Puts a rule's name before the message of an `InputError`.
pub fn blame(name: &Bound<'_, PyString>, error: PyErr) -> PyErr {
    match error.is_instance_of::<InputError>(name.py()) {
        true => InputError::new_err(format!("rule {name:?}: {}", error.value(name.py()))),
        false => error,
    }
}

fn check_guard(when: &Object<'_>) -> PyResult<()> {
    let is_expression = when.is_instance_of::<PyString>()
        || when.is_instance_of::<PyTuple>()
        || when.is_instance_of::<Var>();
    if is_expression || when.is_callable() {
        return Ok(());
    }
    let kind = when.get_type().name()?;
    Err(PyTypeError::new_err(format!("when must be callable or an expression, not {kind}")))
}

/// Not its `repr`, which has an address that differs from run to run.
fn function_name(function: &Object<'_>) -> PyResult<String> {
    Ok(match function.getattr_opt(intern!(function.py(), "__name__"))? {
        Some(name) => name.to_string(),
        None => function.get_type().name()?.to_string(),
    })
}

/// `where` as a tuple of pairs, which can't change once the rule is compiled.
fn pairs<'py>(premises: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
    let mut pairs = Vec::new();
    for (place, premise) in premises.try_iter()?.enumerate() {
        let premise = premise?;
        let pair = premise.extract::<[Object<'py>; 2]>().ok();
        let Some(pair) = pair.filter(|_| !premise.is_instance_of::<PyString>()) else {
            return Err(InputError::new_err(format!(
                "where[{place}] must be a (variable, pattern) pair: `where` is a list of them"
            )));
        };
        pairs.push(PyTuple::new(premises.py(), pair)?);
    }
    PyTuple::new(premises.py(), pairs)
}

/// `let` as a tuple of pairs.
fn items<'py>(lets: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
    let items = lets.cast::<PyMapping>().map_err(|_| {
        PyTypeError::new_err(
            "let must map variables to expressions, as {\"c\": \"(+ ?a ?b)\"} does",
        )
    })?;
    let items = items.items()?.to_tuple();
    for item in &items {
        if item.get_item(1)?.is_callable() {
            return Err(PyTypeError::new_err(
                "let takes expressions: give a function to `EGraph(functions={name: function})`, \
                 and call it as `(name ?a)`",
            ));
        }
    }
    Ok(items)
}
