//! The Python side of one graph, which the bindings share with the engine's callbacks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use egcanon::Error;
use egcanon::arithmetic::Operation;
use hashbrown::HashMap;
use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use super::numbers;
use super::operators::Operators;
use crate::errors::{ContradictionError, InputError, to_python};

/// How one operator folds.
pub struct Fold {
    pub function: Py<PyAny>,
    /// The same without Python, for machine numbers.
    pub operation: Option<Operation>,
}

/// Only the call that is using the graph comes here, so the locks are never waited for.
pub struct Context {
    operators: Mutex<Operators>,
    /// A file may have millions of operators, so the table takes them in on first use.
    awaits_start: AtomicBool,
    /// Python's `Start`, or None.
    pub start: Py<PyAny>,
    pub folds: HashMap<u32, Fold>,
    /// The user's analysis, or None.
    pub analysis: Py<PyAny>,
    /// Python's `Explainer`, or None if no proofs are kept.
    pub explainer: Py<PyAny>,
    /// What a callback raised, on its way through the engine.
    raised: Mutex<Option<PyErr>>,
    has_raised: AtomicBool,
}

impl Context {
    pub fn new(
        key_function: &Bound<'_, PyAny>,
        start: Py<PyAny>,
        analysis: Py<PyAny>,
        explainer: Py<PyAny>,
    ) -> Self {
        Self {
            operators: Mutex::new(Operators::new(key_function)),
            awaits_start: AtomicBool::new(!start.is_none(key_function.py())),
            start,
            folds: HashMap::new(),
            analysis,
            explainer,
            raised: Mutex::new(None),
            has_raised: AtomicBool::new(false),
        }
    }

    /// Takes in `(operator, function)` pairs.
    pub fn set_folds(&mut self, pairs: &Bound<'_, PyAny>) -> PyResult<()> {
        for pair in pairs.try_iter()? {
            let (op, function): (Bound<'_, PyAny>, Bound<'_, PyAny>) = pair?.extract()?;
            let op = self.operators(op.py())?.intern(&op)?;
            let operation = numbers::operation(&function)?;
            self.folds.insert(op, Fold { function: function.unbind(), operation });
        }
        Ok(())
    }

    #[inline]
    pub fn operators(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, Operators>> {
        let mut operators = self.loaded_operators();
        if self.awaits_start.load(Relaxed) {
            *operators = operators.with_start(self.start.bind(py)).map_err(|error| {
                let is_memory = error.is_instance_of::<PyMemoryError>(py);
                if is_memory { to_python(Error::OutOfMemory) } else { error }
            })?;
            self.awaits_start.store(false, Relaxed);
        }
        Ok(operators)
    }

    /// The table as it stands, which may lack the starting image's operators.
    #[inline]
    pub fn loaded_operators(&self) -> MutexGuard<'_, Operators> {
        self.operators.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps a callback's exception for [`Self::exception`]. The engine may give up on a callback
    /// that keeps failing, but never ignores an interrupt.
    pub fn catch<T>(&self, result: PyResult<T>) -> egcanon::Result<T> {
        result.map_err(|raised| {
            let is_failure = Python::attach(|py| raised.is_instance_of::<PyException>(py));
            *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(raised);
            self.has_raised.store(true, Relaxed);
            if is_failure { Error::Callback } else { Error::Interrupted }
        })
    }

    #[inline]
    pub fn take_raised(&self) -> Option<PyErr> {
        self.has_raised.load(Relaxed).then(|| {
            self.has_raised.store(false, Relaxed);
            self.raised.lock().unwrap_or_else(PoisonError::into_inner).take()
        })?
    }

    /// What to raise for an error of the engine. `rules` are the names of those that were running.
    #[cold]
    pub fn exception(&self, py: Python<'_>, error: Error, rules: &[&Py<PyString>]) -> PyErr {
        match (error, self.take_raised()) {
            (Error::Callback | Error::Interrupted, Some(raised)) => raised,
            (Error::Contradiction { constants, rule }, _) => {
                let [a, b] = constants.map(|op| self.loaded_operators().constant(py, op));
                let rule = rule.and_then(|index| rules.get(index)).map(|name| name.bind(py));
                let [x, y] = [&a, &b].map(|number| numbers::shown(number.repr()));
                let message = match rule {
                    Some(name) => {
                        format!("rule {name:?} would make the constants {x} and {y} equal")
                    }
                    None => format!("the unequal constants {x} and {y} met in one class"),
                };
                let rule = rule.map(|name| name.clone().unbind());
                ContradictionError::new_err((message, (a.unbind(), b.unbind()), rule))
            }
            (Error::TypeMismatch { classes, by_rule, place }, _) => {
                let rule = rules.get(place).filter(|_| by_rule).map(|name| name.bind(py));
                let who = rule.map_or(format!("unions[{place}]"), |name| format!("rule {name:?}"));
                let message = self.start.call_method1(py, "mismatch", (who, classes));
                message.map_or_else(|failure| failure, InputError::new_err)
            }
            (other, _) => to_python(other),
        }
    }

    pub fn try_clone(&self, py: Python<'_>) -> PyResult<Self> {
        let folds = self.folds.iter().map(|(&op, fold)| {
            (op, Fold { function: fold.function.clone_ref(py), operation: fold.operation })
        });
        Ok(Self {
            operators: Mutex::new(self.loaded_operators().try_clone(py)?),
            awaits_start: AtomicBool::new(self.awaits_start.load(Relaxed)),
            start: self.start.clone_ref(py),
            folds: folds.collect(),
            analysis: self.analysis.clone_ref(py),
            explainer: self.explainer.clone_ref(py),
            raised: Mutex::new(None),
            has_raised: AtomicBool::new(false),
        })
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.start)?;
        visit.call(&self.analysis)?;
        visit.call(&self.explainer)?;
        self.folds.values().try_for_each(|fold| visit.call(&fold.function))?;
        self.loaded_operators().traverse(visit)
    }
}
