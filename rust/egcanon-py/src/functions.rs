//! Python's folds, functions and analyses, as the engine calls them.

use std::sync::Arc;

use egcanon::{Cached, Function, NoValue, Operation, PythonOperator, Value};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;

use crate::errors::{InputError, calling, with_note};
use crate::values::{result_of, to_operator, to_python, to_tuple, to_value};

/// A Python callable as a function of values.
pub struct PyFunction {
    pub callable: Py<PyAny>,
    /// The operator that it folds, or the name by which expressions call it.
    name: Value,
    is_fold: bool,
}

impl PyFunction {
    /// The function that expressions call by `name`.
    pub fn named(name: &str, callable: &Bound<'_, PyAny>) -> Self {
        Self { callable: callable.clone().unbind(), name: name.into(), is_fold: false }
    }

    #[cold]
    fn note(&self, py: Python<'_>, arguments: &[Value]) -> PyResult<String> {
        let (name, arguments) =
            (to_python(py, &self.name)?.repr()?, to_tuple(py, arguments)?.repr()?);
        Ok(match self.is_fold {
            true => format!("while folding {name} over {arguments}"),
            false => format!("while calling {name} with {arguments}"),
        })
    }
}

impl Function for PyFunction {
    fn call(&self, arguments: &[Value]) -> egcanon::Result<Option<Value>> {
        calling(|py| {
            let call = self.callable.bind(py).call1(to_tuple(py, arguments)?);
            let convert = if self.is_fold { to_operator } else { to_value };
            let result =
                result_of(py, call).and_then(|result| result.as_ref().map(convert).transpose());
            result.map_err(|error| match self.note(py, arguments) {
                Ok(note) => with_note(py, error, note),
                Err(_) => error,
            })
        })
    }
}

/// The cache around a Python function, which is called once for each distinct list of arguments.
pub fn cached(function: PyFunction) -> Arc<Cached> {
    Arc::new(Cached::new(Arc::new(function)))
}

/// How `op` folds by `how`, which is an expression operator's name or a callable. Any cache that
/// this needs is added to `caches`, so that its owner can show it to the garbage collector.
pub fn fold(
    op: Value,
    how: &Bound<'_, PyAny>,
    caches: &mut Vec<Arc<Cached>>,
) -> PyResult<Arc<dyn Function>> {
    if let Ok(name) = how.cast::<PyString>() {
        return Ok(operation(name)?.exact_fold());
    }
    let in_python = cached(PyFunction { callable: how.clone().unbind(), name: op, is_fold: true });
    caches.push(Arc::clone(&in_python));
    let Some(native) = python_operator(how)? else { return Ok(in_python) };
    Ok(Arc::new(move |operands: &[Value]| match native.apply(operands) {
        Ok(value) => Ok(Some(value)),
        Err(NoValue::Undefined) => Ok(None),
        Err(NoValue::Unsupported) => in_python.call(operands),
    }))
}

pub fn operation(name: &Bound<'_, PyString>) -> PyResult<Operation> {
    Operation::from_name(&name.to_string_lossy()).ok_or_else(|| {
        let known = Operation::BY_NAME.map(|(name, _)| name).join(" ");
        InputError::new_err(format!(
            "fold names {name:?}, but the operators that fold by name are {known}; \
             list each on its own, and map any other to a function"
        ))
    })
}

/// What the engine can compute in place of `function`, if that is one of the `operator` module's.
fn python_operator(function: &Bound<'_, PyAny>) -> PyResult<Option<PythonOperator>> {
    static KNOWN: PyOnceLock<Vec<(Py<PyAny>, PythonOperator)>> = PyOnceLock::new();
    let known = KNOWN.get_or_try_init(function.py(), || {
        let module = function.py().import("operator")?;
        let pair = |each: PythonOperator| Ok((module.getattr(each.name)?.unbind(), each));
        PythonOperator::ALL.into_iter().map(pair).collect::<PyResult<_>>()
    })?;
    Ok(known.iter().find(|(known, _)| function.is(known)).map(|&(_, native)| native))
}
