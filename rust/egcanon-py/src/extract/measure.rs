//! Extraction by a Python function whose values Python compares.

use std::cell::RefCell;
use std::cmp::Ordering;

use egcanon::extract::{Extracted, Extractor, Node};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::growing::operator_objects;
use crate::class_ids::{class_id, class_tuple};
use crate::errors::{InputError, OrRaise, calling, catching_panics};

/// A measure's value. A comparison that raises keeps the exception in `failure`, and is a tie.
#[derive(Clone)]
struct Measured<'a, 'py> {
    value: Bound<'py, PyAny>,
    failure: &'a RefCell<Option<PyErr>>,
}

impl Measured<'_, '_> {
    fn is_less(&self, other: &Self) -> bool {
        self.value.lt(&other.value).unwrap_or_else(|error| {
            self.failure.borrow_mut().get_or_insert(error);
            false
        })
    }
}

impl Ord for Measured<'_, '_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.is_less(other) {
            Ordering::Less
        } else if other.is_less(self) {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }
}

impl PartialOrd for Measured<'_, '_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Measured<'_, '_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Measured<'_, '_> {}

pub fn least<'py>(
    extractor: &Extractor,
    function: &Bound<'py, PyAny>,
    make_node: &Bound<'py, PyAny>,
) -> PyResult<Extracted> {
    let (py, failure) = (function.py(), RefCell::new(None));
    let objects = operator_objects(py, extractor.part())?;
    let measure = |node: Node<Measured<'_, 'py>>| {
        failure.take().map_or(Ok(()), Err)?;
        let (op, class) = (&objects[&node.op], class_id(py, node.class)?);
        let values = PyTuple::new(py, node.values.iter().map(|child| &child.value))?;
        let node = make_node.call1((op, class, class_tuple(py, node.children)?, values))?;
        let value = function.call1((node,))?;
        if value.is_none() || value.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan()) {
            return Err(InputError::new_err(format!(
                "the measure of {op:?} is {value}, but must be a value that can be ordered"
            )));
        }
        Ok(Measured { value, failure: &failure })
    };
    // The function is Python's own code, which is where Ctrl-C is noticed.
    let terms =
        catching_panics(|| extractor.measure(|node| calling(|_| measure(node)), &mut || false))?;
    let terms = terms.or_raise();
    failure.take().map_or(terms, Err)
}
