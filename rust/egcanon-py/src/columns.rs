//! Copies Python's lists and arrays into columns, refusing what isn't an id or a cost.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use egcanon::{MAX_ID, Workers, memory};
use numpy::{
    Element, PyArray1, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::errors::{InputError, OrRaise};

/// The kinds of DLPack device whose memory the host can read: CPU, CUDA pinned and ROCm pinned.
const HOST_DEVICES: [i32; 3] = [1, 3, 11];

/// A column's name, the values in each of its rows (0 for a lone value), and the range of a value.
#[derive(Clone, Copy)]
pub struct Spec<'a> {
    name: &'a str,
    width: usize,
    least: i64,
}

impl<'a> Spec<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, width: 1, least: 0 }
    }

    /// A column that may also hold `!row` for a row of a batch.
    pub fn signed(name: &'a str) -> Self {
        Self { least: -(egcanon::MAX_ROWS as i64), ..Self::new(name) }
    }

    fn refuse(&self, index: usize, value: &Bound<'_, PyAny>, cause: &str) -> PyErr {
        let shown = if value.is_instance_of::<PyString>() { value.repr() } else { value.str() };
        let shown = shown.map_or_else(|_| "too large to show".into(), |text| text.to_string());
        let shown: String = shown.chars().take(80).collect();
        let row = index.checked_div(self.width).map(|row| format!("[{row}]")).unwrap_or_default();
        let side = if self.width > 1 { format!("[{}]", index % self.width) } else { String::new() };
        InputError::new_err(format!("{}{row}{side} is {shown}, but {cause}", self.name))
    }

    #[inline]
    fn admits(&self, value: i64) -> bool {
        (value >= self.least) & (value <= MAX_ID.into())
    }

    /// One item of a list, which may be any kind of integer but a bool.
    #[inline]
    pub fn integer(&self, index: usize, item: &Bound<'_, PyAny>) -> PyResult<i64> {
        match item.extract::<i64>() {
            Ok(value) if self.admits(value) && (value > 1 || !is_bool(item)) => Ok(value),
            other => Err(self.explain(index, item, other.is_ok())),
        }
    }

    #[cold]
    fn explain(&self, index: usize, item: &Bound<'_, PyAny>, is_integer: bool) -> PyErr {
        let is_integer = is_integer || item.is_instance_of::<PyInt>();
        if is_integer && !is_bool(item) {
            return self.refuse(index, item, &format!("must be from {} to {MAX_ID}", self.least));
        }
        let kind = item.get_type().name().map_or_else(|_| "?".into(), |name| name.to_string());
        self.refuse(index, item, &format!("must be an integer, not a {kind}"))
    }
}

/// Before version 2, NumPy's bools convert to integers too.
#[inline]
fn is_bool(item: &Bound<'_, PyAny>) -> bool {
    !item.is_exact_instance_of::<PyInt>()
        && (item.is_instance_of::<PyBool>()
            || item.get_type().is(numpy::dtype::<bool>(item.py()).typeobj()))
}

/// What a checked integer is stored as.
pub trait Stored: bytemuck::Pod + Send {
    fn from_checked(value: i64) -> Self;
}

impl Stored for u32 {
    #[inline]
    fn from_checked(value: i64) -> Self {
        value as u32
    }
}

impl Stored for i64 {
    #[inline]
    fn from_checked(value: i64) -> Self {
        value
    }
}

/// One id, which is the argument `name`.
pub fn id(name: &str, item: &Bound<'_, PyAny>) -> PyResult<u32> {
    Ok(Spec { width: 0, ..Spec::new(name) }.integer(0, item)? as u32)
}

/// A column of ids, from an array of any integer type or from any iterable.
pub fn ids(name: &str, source: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    integers(Spec::new(name), source)
}

pub fn integers<T: Stored>(spec: Spec, source: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    if let Ok(list) = source.cast_exact::<PyList>() {
        let mut column = memory::with_capacity(list.len()).or_raise()?;
        for (index, item) in list.iter().enumerate() {
            column.push(T::from_checked(spec.integer(index, &item)?));
        }
        return Ok(column);
    }
    if let Some(array) = as_array(spec, source)? {
        if array.ndim() != 1 {
            return Err(wrong_shape(spec, &array, "must have one dimension"));
        }
        return from_array(spec, &array);
    }
    let mut column = Vec::new();
    for (index, item) in iterate(spec, source)?.enumerate() {
        memory::push(&mut column, T::from_checked(spec.integer(index, &item?)?)).or_raise()?;
    }
    Ok(column)
}

/// Pairs of ids, from a k x 2 array or any iterable of pairs.
pub fn pairs(name: &str, source: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<u32>> {
    let spec = Spec { width: 2, ..Spec::new(name) };
    let Some(source) = source else { return Ok(Vec::new()) };
    if let Some(array) = as_array(spec, source)? {
        return match array.shape() {
            [0] | [_, 2] => from_array(spec, &array),
            _ => Err(wrong_shape(spec, &array, "must be k x 2")),
        };
    }
    let mut ids = Vec::new();
    for (row, pair) in iterate(spec, source)?.enumerate() {
        let pair = pair?;
        let not_a_pair = || Spec::new(name).refuse(row, &pair, "must be a pair of class ids");
        if pair.len().ok() != Some(2) || is_text(&pair) {
            return Err(not_a_pair());
        }
        for item in pair.try_iter()?.take(2) {
            let id = spec.integer(ids.len(), &item?)?;
            memory::push(&mut ids, id as u32).or_raise()?;
        }
        if ids.len() != 2 * row + 2 {
            return Err(not_a_pair());
        }
    }
    Ok(ids)
}

/// A column of costs, from an array of real numbers or any iterable of them.
pub fn costs(source: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    let spec = Spec::new("costs");
    if let Some(array) = as_array(spec, source)? {
        if array.ndim() != 1 {
            return Err(wrong_shape(spec, &array, "must have one dimension"));
        }
        if matches!(array.dtype().kind(), b'f' | b'i' | b'u') {
            let array = contiguous(&array, "float64")?.cast_into::<PyArray1<f64>>()?;
            return memory::copied(array.try_readonly()?.as_slice()?).or_raise();
        }
    }
    let mut column = Vec::new();
    for (index, item) in iterate(spec, source)?.enumerate() {
        memory::push(&mut column, cost(index, &item?)?).or_raise()?;
    }
    Ok(column)
}

fn cost(index: usize, item: &Bound<'_, PyAny>) -> PyResult<f64> {
    // NumPy's complex numbers would convert, and lose their imaginary part.
    let is_real = item.is_instance_of::<PyFloat>()
        || item.getattr("imag").and_then(|part| part.is_truthy()).is_ok_and(|has| !has)
        || !item.hasattr("imag")?;
    let cost = is_real.then(|| item.extract::<f64>().ok()).flatten();
    cost.ok_or_else(|| Spec::new("costs").refuse(index, item, "must be a real number"))
}

fn is_text(source: &Bound<'_, PyAny>) -> bool {
    source.is_instance_of::<PyString>() || source.is_instance_of::<PyBytes>()
}

fn iterate<'py>(
    spec: Spec,
    source: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, pyo3::types::PyIterator>> {
    match source.try_iter() {
        Ok(items) if !is_text(source) && !source.is_instance_of::<PyDict>() => Ok(items),
        _ => Err(PyTypeError::new_err(format!(
            "{} must be a list or an array, not {}",
            spec.name,
            source.get_type().name()?
        ))),
    }
}

/// The source as a NumPy array, if it is one or lends one, as Arrow, pandas and torch do.
fn as_array<'py>(
    spec: Spec,
    source: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
    let py = source.py();
    if source.is_instance_of::<PyList>() || source.is_instance_of::<PyTuple>() {
        return Ok(None);
    }
    if let Ok(array) = source.cast_exact::<PyUntypedArray>() {
        return Ok(Some(array.clone()));
    }
    let source = &on_host(source)?;
    if !source.hasattr(intern!(py, "__array__"))? {
        return Ok(None);
    }
    if source.hasattr("_mask")?
        && py.import("numpy.ma")?.call_method1("is_masked", (source,))?.is_truthy()?
    {
        return Err(InputError::new_err(format!("{} has masked entries", spec.name)));
    }
    Ok(Some(py.import("numpy")?.call_method1("asarray", (source,))?.cast_into()?))
}

fn wrong_shape(spec: Spec, array: &Bound<'_, PyUntypedArray>, cause: &str) -> PyErr {
    InputError::new_err(format!("{} has shape {:?}, but {cause}", spec.name, array.shape()))
}

fn contiguous<'py>(array: &Bound<'py, PyUntypedArray>, dtype: &str) -> PyResult<Bound<'py, PyAny>> {
    array.py().import("numpy")?.call_method1("require", (array, dtype, "CA"))
}

fn from_array<T: Stored>(spec: Spec, array: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<T>> {
    if array.is_c_contiguous() && array.is_aligned() {
        if let Ok(array) = array.cast::<PyArrayDyn<u32>>() {
            return narrow(spec, array, i64::from);
        } else if let Ok(array) = array.cast::<PyArrayDyn<i64>>() {
            return narrow(spec, array, i64::from);
        } else if let Ok(array) = array.cast::<PyArrayDyn<i32>>() {
            return narrow(spec, array, i64::from);
        }
    }
    match array.dtype().kind() {
        b'i' => narrow::<i64, T>(spec, contiguous(array, "int64")?.cast()?, i64::from),
        b'u' => {
            let saturate = |value: u64| value.min(i64::MAX as u64) as i64;
            narrow(spec, contiguous(array, "uint64")?.cast()?, saturate)
        }
        // Objects may be integers. Anything else is refused at its first item, by value.
        _ => {
            let items = array.getattr("flat")?.try_iter()?.enumerate();
            let mut column = Vec::new();
            for (index, item) in items {
                let value = spec.integer(index, &item?)?;
                memory::push(&mut column, T::from_checked(value)).or_raise()?;
            }
            Ok(column)
        }
    }
}

/// Each value is read once, so another thread that writes to the array can't slip one past.
fn narrow<S: Element + Copy + Sync, T: Stored>(
    spec: Spec,
    array: &Bound<'_, PyArrayDyn<S>>,
    widen: impl Fn(S) -> i64 + Sync,
) -> PyResult<Vec<T>> {
    let borrowed = array.try_readonly()?;
    let source = borrowed.as_slice()?;
    let all_good = AtomicBool::new(true);
    let column = Workers::for_size(source.len()).column(source.len(), |start, chunk| {
        let mut good = true;
        for (stored, &value) in chunk.iter_mut().zip(&source[start..]) {
            good &= spec.admits(widen(value));
            *stored = T::from_checked(widen(value));
        }
        if !good {
            all_good.store(false, Relaxed);
        }
    });
    if all_good.into_inner() {
        return column.or_raise();
    }
    let index = source.iter().position(|&value| !spec.admits(widen(value))).unwrap_or(0);
    Err(spec.explain(index, &array.call_method1("item", (index,))?, true))
}

/// A checked copy of a column of ids.
#[pyfunction]
pub fn id_column<'py>(
    name: &str,
    source: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    Ok(PyArray1::from_vec(source.py(), ids(name, source)?))
}

/// A host copy of an array that lies on a device, or else `source` itself.
fn on_host<'py>(source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = source.py();
    let device = source.call_method0(intern!(py, "__dlpack_device__"));
    let device = device.and_then(|device| device.extract::<(i32, Bound<'_, PyAny>)>());
    if !device.is_ok_and(|(kind, _)| !HOST_DEVICES.contains(&kind)) {
        return Ok(source.clone());
    }
    // PyTorch and CuPy refuse `__array__`, and NumPy's `device=` is as new as version 2.1.
    for method in ["cpu", "get", "__array__"] {
        if source.hasattr(method)? {
            return source.call_method0(method);
        }
    }
    let options = PyDict::new(py);
    options.set_item("device", "cpu")?;
    py.import("numpy")?.call_method("from_dlpack", (source,), Some(&options))
}
