//! Constant folding and the user's analysis, as the engine calls them.

use std::sync::Arc;

use egcanon::Folder;
use egcanon::arithmetic::{NoValue, Number};
use pyo3::exceptions::PyArithmeticError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::context::{Context, Fold};
use super::numbers;
use super::operators::Operators;

#[derive(Clone)]
pub struct Folding(pub Arc<Context>);

impl Folding {
    fn fold_in_python(
        &self,
        py: Python<'_>,
        op: u32,
        fold: &Fold,
        ops: &[u32],
    ) -> PyResult<Option<u32>> {
        let operators = &mut self.0.loaded_operators();
        let operands = PyTuple::new(py, ops.iter().map(|&op| operators.constant(py, op)))?;
        match fold.function.bind(py).call1(&operands) {
            Ok(value) if value.is_none() => Ok(None),
            Ok(value) => operators.intern_in_term(&value).map(Some),
            Err(error) if error.is_instance_of::<PyArithmeticError>(py) => Ok(None),
            Err(error) => {
                let [op, operands] =
                    [operators.name(py, op).repr(), operands.repr()].map(numbers::shown);
                let note = format!("while folding {op} over {operands}");
                // Python 3.10 has no notes.
                _ = error.value(py).call_method1(intern!(py, "add_note"), (note,));
                Err(error)
            }
        }
    }
}

fn compute(fold: &Fold, ops: &[u32], operators: &Operators) -> Option<Result<Number, NoValue>> {
    Some(match *ops {
        [a] => fold.operation?.apply(&[operators.machine_number(a)?]),
        [a, b] => {
            fold.operation?.apply(&[operators.machine_number(a)?, operators.machine_number(b)?])
        }
        _ => return None,
    })
}

impl Folder for Folding {
    fn is_constant(&self, op: u32) -> bool {
        self.0.loaded_operators().is_constant(op)
    }

    fn fold(&mut self, op: u32, constants: &[u32]) -> egcanon::Result<Option<u32>> {
        let context = &*self.0;
        let Some(fold) = context.folds.get(&op) else { return Ok(None) };
        let computed = compute(fold, constants, &context.loaded_operators());
        context.catch(match computed {
            Some(Ok(number)) => context.loaded_operators().intern_number_in_term(number).map(Some),
            Some(Err(NoValue::Undefined)) => Ok(None),
            _ => Python::attach(|py| self.fold_in_python(py, op, fold, constants)),
        })
    }

    fn are_equal(&self, a: u32, b: u32) -> egcanon::Result<bool> {
        let operators = self.0.loaded_operators();
        if let Some((a, b)) = operators.machine_number(a).zip(operators.machine_number(b)) {
            return Ok(a.compare(b).is_some_and(|order| order.is_eq()));
        }
        self.0.catch(Python::attach(|py| operators.constant(py, a).eq(operators.constant(py, b))))
    }
}

/// A class's value. Each copy owns a reference, which the garbage collector counts on.
pub struct Data(pub Py<PyAny>);

impl Clone for Data {
    fn clone(&self) -> Self {
        Self(Python::attach(|py| self.0.clone_ref(py)))
    }
}

#[derive(Clone)]
pub struct Analysis(pub Arc<Context>);

impl Analysis {
    fn call(
        &self,
        method: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> egcanon::Result<Data> {
        self.0.catch(Python::attach(|py| Ok(Data(method(self.0.analysis.bind(py))?.unbind()))))
    }
}

impl egcanon::Analysis for Analysis {
    type Value = Data;

    fn make(&mut self, op: u32, children: &[&Data]) -> egcanon::Result<Data> {
        self.call(|analysis| {
            let py = analysis.py();
            let op = self.0.loaded_operators().name(py, op);
            let children = PyTuple::new(py, children.iter().map(|data| &data.0))?;
            analysis.call_method1(intern!(py, "make"), (op, children))
        })
    }

    fn merge(&mut self, a: &Data, b: &Data) -> egcanon::Result<Data> {
        self.call(|analysis| analysis.call_method1(intern!(analysis.py(), "merge"), (&a.0, &b.0)))
    }

    fn are_equal(&mut self, a: &Data, b: &Data) -> egcanon::Result<bool> {
        // A NaN differs from itself, and would go round a cycle for ever.
        let is_nan =
            |item: &Bound<'_, PyAny>| item.cast::<PyFloat>().is_ok_and(|x| x.value().is_nan());
        if a.0.is(&b.0) {
            return Ok(true);
        }
        self.0.catch(Python::attach(|py| {
            let (a, b) = (a.0.bind(py), b.0.bind(py));
            Ok(a.eq(b)? || (is_nan(a) && is_nan(b)))
        }))
    }
}
