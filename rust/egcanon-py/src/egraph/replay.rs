//! Computes expressions and folds again for `Explanation.check`, with no graph and no cache.

use std::sync::Arc;

use egcanon::{Function, saturate};
use hashbrown::HashMap;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::term;
use crate::errors::OrRaise;
use crate::functions::{self, PyFunction};
use crate::values::{to_optional, to_value};

/// An expression's value, or None. `constants` has those of the variables that have one, and
/// `same(a, b)` says whether two variables are one class.
#[pyfunction]
pub fn evaluate<'py>(
    expression: &Bound<'py, PyAny>,
    constants: &Bound<'py, PyDict>,
    same: &Bound<'py, PyAny>,
    functions: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    let term = term::read(expression)?;
    let constant =
        |name: &Arc<str>| constants.get_item(&**name)?.as_ref().map(to_value).transpose();
    let constants = term.variables.iter().map(constant).collect::<PyResult<Vec<_>>>()?;
    let mut named = HashMap::<String, Arc<dyn Function>>::new();
    for (name, callable) in functions {
        named.insert(name.extract()?, Arc::new(PyFunction::named(name.extract()?, &callable)));
    }
    let same = |a: usize, b: usize| {
        let answer = same.call1((&*term.variables[a], &*term.variables[b]));
        answer.and_then(|answer| answer.is_truthy()).unwrap_or(false)
    };
    let value = saturate::evaluate(&term, &constants, &same, &|name| named.get(name).cloned());
    to_optional(expression.py(), value.or_raise()?.as_ref())
}

/// What the fold by this expression operator gives, or None.
#[pyfunction]
pub fn fold_by_name<'py>(
    name: &Bound<'py, PyString>,
    operands: Vec<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let operands = operands.iter().map(to_value).collect::<PyResult<Vec<_>>>()?;
    let value = functions::operation(name)?.exact_fold().call(&operands).or_raise()?;
    to_optional(name.py(), value.as_ref())
}
