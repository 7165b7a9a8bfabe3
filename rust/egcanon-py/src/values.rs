//! Python's objects as the engine's values, and back.

use std::fmt;
use std::sync::Arc;

use egcanon::{BigInt, BigRational, ClassId, Object, OpId, Operation, PythonOperator, Value};
use hashbrown::HashMap;
use pyo3::exceptions::{PyArithmeticError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyFrozenSet, PyInt, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use crate::class_ids::{class_id, is_class_id};
use crate::errors::{InputError, calling};

/// A Python value that has no variant of its own.
#[derive(Debug)]
struct PyValue {
    object: Py<PyAny>,
    /// Python's `exact_key`. An unhashable object has none, and is only the same as itself.
    key: Option<Py<PyAny>>,
    hash: u64,
    is_number: bool,
}

/// Any object's value.
#[inline]
pub fn to_value(item: &Bound<'_, PyAny>) -> PyResult<Value> {
    plain_value(item).map_or_else(|| other_value(item, true), Ok)
}

/// An operator's value. It must be hashable, and no class id.
#[inline]
pub fn to_operator(item: &Bound<'_, PyAny>) -> PyResult<Value> {
    match plain_value(item).map_or_else(|| other_value(item, false), Ok)? {
        Value::Class(ClassId(id)) => Err(InputError::new_err(format!(
            "class {id} can't be an operator; for the number, write `int(id)`"
        ))),
        value => Ok(value),
    }
}

/// A string with a lone surrogate has no UTF-8, and counts among the objects.
#[inline]
pub fn plain_text<'a>(item: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    item.cast_exact::<PyString>().ok()?.to_str().ok()
}

#[inline]
fn plain_value(item: &Bound<'_, PyAny>) -> Option<Value> {
    if item.is_exact_instance_of::<PyInt>() {
        item.extract().ok().map(Value::Int)
    } else if let Some(text) = plain_text(item) {
        Some(text.into())
    } else if let Ok(float) = item.cast_exact::<PyFloat>() {
        Some(Value::Float(float.value()))
    } else {
        item.cast_exact::<PyBool>().ok().map(|flag| Value::Bool(flag.is_true()))
    }
}

/// Whether it is an item of a plain array of ids, such as `image.ops` or `image.eclasses`.
pub fn is_array_id(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    static UINT32: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(item.get_type().is(UINT32.import(item.py(), "numpy", "uint32")?))
}

pub fn is_numpy_integer(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    item.is_instance(INTEGER.import(item.py(), "numpy", "integer")?)
}

fn operator_id_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static OPERATOR_ID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    OPERATOR_ID.import(py, "egcanon._support.ids", "OperatorId")
}

/// The text of a name that a file gave to a number or to a string in quotes.
fn spelling<'a>(item: &'a Bound<'_, PyAny>) -> PyResult<Option<&'a str>> {
    static SPELLING: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let is_spelling =
        item.get_type().is(SPELLING.import(item.py(), "egcanon._labels.names", "Spelling")?);
    is_spelling.then(|| item.cast::<PyString>()?.to_str()).transpose()
}

/// What an operator with this text in a file stands for, or None if that is the text itself.
#[pyfunction]
pub fn spelled_value<'py>(text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
    to_optional(text.py(), text.to_str().ok().and_then(Value::from_spelling).as_ref())
}

fn other_value(item: &Bound<'_, PyAny>, may_be_unhashable: bool) -> PyResult<Value> {
    static FRACTION: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static NUMBER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static EXACT_KEY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, kind) = (item.py(), item.get_type());
    let object = |key: Option<Bound<'_, PyAny>>, is_number| {
        let hash = key.as_ref().map_or(Ok(item.as_ptr().addr() as isize), Bound::hash)? as u64;
        let (object, key) = (item.clone().unbind(), key.map(Bound::unbind));
        Ok(Value::Object(Arc::new(PyValue { object, key, hash, is_number })))
    };
    if is_own_key(item) {
        object(Some(item.clone()), false)
    } else if item.is_exact_instance_of::<PyInt>() {
        Ok(item.extract::<BigInt>()?.into())
    } else if is_class_id(item)? {
        Ok(Value::Class(ClassId(crate::columns::id("a class id", item)?)))
    } else if is_array_id(item)? {
        Ok(Value::Int(item.extract()?))
    } else if kind.is(FRACTION.import(py, "fractions", "Fraction")?) {
        let part = |name| item.getattr(name)?.extract::<BigInt>();
        let parts = (part(intern!(py, "numerator"))?, part(intern!(py, "denominator"))?);
        Ok(BigRational::new_raw(parts.0, parts.1).into())
    } else if let Some(value) = spelling(item)?.and_then(Value::from_spelling) {
        Ok(value)
    } else if kind.is(operator_id_type(py)?) {
        Ok(Value::Operator(OpId(item.getattr(intern!(py, "id"))?.extract()?)))
    } else {
        let key = match item.hash() {
            Ok(_) => {
                Some(EXACT_KEY.import(py, "egcanon._support.exact", "exact_key")?.call1((item,))?)
            }
            Err(error) if may_be_unhashable && error.is_instance_of::<PyTypeError>(py) => None,
            Err(error) => return Err(error),
        };
        object(key, item.is_instance(NUMBER.import(py, "numbers", "Number")?)?)
    }
}

/// Whether `==` is already exact for it, which spares the commonest objects a call to Python.
fn is_own_key(item: &Bound<'_, PyAny>) -> bool {
    let is_plain = |part: Bound<'_, PyAny>| {
        part.is_exact_instance_of::<PyString>()
            || part.is_exact_instance_of::<PyInt>()
            || part.is_none()
    };
    item.is_none()
        || item.cast_exact::<PyTuple>().is_ok_and(|parts| parts.iter().all(is_plain))
        || item.cast_exact::<PyFrozenSet>().is_ok_and(|parts| parts.iter().all(is_plain))
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Int(value) => value.into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::BigInt(value) => (&**value).into_bound_py_any(py),
        Value::Fraction(value) => (&**value).into_bound_py_any(py),
        Value::Text(text) => (&**text).into_bound_py_any(py),
        Value::Class(class) => class_id(py, *class),
        Value::Operator(OpId(id)) => operator_id_type(py)?.call1((id,)),
        Value::Object(other) => match value.as_object::<PyValue>() {
            Some(value) => Ok(value.object.bind(py).clone()),
            None => other.to_string().into_bound_py_any(py),
        },
    }
}

/// The object of a value, or None.
pub fn to_optional<'py>(py: Python<'py>, value: Option<&Value>) -> PyResult<Bound<'py, PyAny>> {
    value.map_or_else(|| Ok(py.None().into_bound(py)), |value| to_python(py, value))
}

pub fn to_tuple<'py>(py: Python<'py>, values: &[Value]) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, values.iter().map(|value| to_python(py, value)).collect::<PyResult<Vec<_>>>()?)
}

/// What a call gave, unless that was None or an `ArithmeticError`, which mean that it has no value.
pub fn result_of<'py>(
    py: Python<'py>,
    call: PyResult<Bound<'py, PyAny>>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    match call {
        Err(error) if error.is_instance_of::<PyArithmeticError>(py) => Ok(None),
        other => other.map(|result| Some(result).filter(|result| !result.is_none())),
    }
}

/// An operator as terms print it. A file's spelling is kept, since it reads back as the same value.
#[pyfunction]
pub fn atom(op: &Bound<'_, PyAny>) -> PyResult<String> {
    match spelling(op)?.filter(|text| !text.contains(egcanon::is_escaped)) {
        Some(text) => Ok(text.into()),
        None => Ok(to_value(op)?.to_string()),
    }
}

impl fmt::Display for PyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Python::attach(|py| match self.object.bind(py).str() {
            Ok(text) => f.write_str(&text.to_string_lossy()),
            Err(_) => f.write_str("…"),
        })
    }
}

impl Object for PyValue {
    fn exact_hash(&self) -> u64 {
        self.hash
    }

    fn is_same(&self, other: &dyn Object) -> bool {
        let Some(other) = (other as &dyn std::any::Any).downcast_ref::<Self>() else {
            return false;
        };
        match (&self.key, &other.key) {
            _ if self.object.is(&other.object) => true,
            (Some(ours), Some(theirs)) if self.hash == other.hash => {
                Python::attach(|py| ours.bind(py).eq(theirs).unwrap_or(false))
            }
            _ => false,
        }
    }

    fn is_number(&self) -> bool {
        self.is_number
    }

    fn truth(&self) -> egcanon::Result<bool> {
        calling(|py| self.object.is_truthy(py))
    }

    fn apply(&self, operation: Operation, operands: &[Value]) -> egcanon::Result<Option<Value>> {
        let Some(PythonOperator { name, .. }) = PythonOperator::of(operation, operands.len())
        else {
            return Ok(None);
        };
        calling(|py| {
            let function = py.import(intern!(py, "operator"))?.getattr(name)?;
            let result = result_of(py, function.call1(to_tuple(py, operands)?))?;
            result.as_ref().map(to_value).transpose()
        })
    }
}

#[inline]
pub fn reference_count<T>(object: &Py<T>) -> isize {
    // SAFETY: the pointer is that of a live object.
    unsafe { pyo3::ffi::Py_REFCNT(object.as_ptr()) }
}

/// Shows the garbage collector the objects that only these values hold. `for_each` gives every
/// value of one owner. An object that is shared with another owner is shown by neither, since the
/// one reference to it must not be counted twice.
pub fn traverse_values(
    visit: &PyVisit<'_>,
    for_each: impl FnOnce(&mut dyn FnMut(&Value)),
) -> Result<(), PyTraverseError> {
    let (mut holders, mut outcome) = (HashMap::<usize, usize>::new(), Ok(()));
    for_each(&mut |value| {
        let (Value::Object(shared), Some(own)) = (value, value.as_object::<PyValue>()) else {
            return;
        };
        let is_last = Arc::strong_count(shared) == 1 || {
            let count = holders.entry(Arc::as_ptr(shared).addr()).or_default();
            *count += 1;
            *count == Arc::strong_count(shared)
        };
        if is_last && outcome.is_ok() {
            outcome = visit.call(&own.object).and_then(|()| visit.call(&own.key));
        }
    });
    outcome
}
