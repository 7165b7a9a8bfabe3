//! Rust's columns as NumPy arrays, without a copy.

use numpy::ndarray::{ArrayView, Dimension};
use numpy::{Element, PyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::PyClass;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;

pub type Column<'py, T> = PyResult<Option<Bound<'py, PyArray1<T>>>>;
pub type Table<'py, T> = PyResult<Option<Bound<'py, PyArray2<T>>>>;

/// A read-only array over part of a frozen object, which the array keeps alive.
fn borrow<'a, 'py, O, T: Element, D: Dimension>(
    owner: &'a Bound<'py, O>,
    items: ArrayView<'a, T, D>,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    // SAFETY: the callers take `items` from the owner's shared, never-changing contents.
    let array = unsafe { PyArray::borrow_from_array(&items, owner.clone().into_any()) };
    // NumPy refuses to turn this back on, because the owner lends no writable buffer.
    array.call_method1(pyo3::intern!(owner.py(), "setflags"), (false,))?;
    Ok(array)
}

/// A column of `owner`, if `select` finds one. The owner must never change or move it.
pub fn column<'py, O: PyClass<Frozen = True> + Sync, T: Element>(
    owner: &Bound<'py, O>,
    select: impl FnOnce(&O) -> Option<&[T]>,
) -> Column<'py, T> {
    select(owner.get()).map(|items| borrow(owner, items.into())).transpose()
}

/// As [`column`], for a column of `N` values a row.
pub fn table<'py, O: PyClass<Frozen = True> + Sync, T: Element, const N: usize>(
    owner: &Bound<'py, O>,
    select: impl FnOnce(&O) -> Option<&[[T; N]]>,
) -> Table<'py, T> {
    select(owner.get()).map(|rows| borrow(owner, numpy::ndarray::aview2(rows))).transpose()
}

/// Hands pairs over to a k x 2 array.
pub fn pairs(py: Python<'_>, pairs: Vec<[u32; 2]>) -> PyResult<Bound<'_, PyArray2<u32>>> {
    let len = pairs.len();
    PyArray1::from_vec(py, pairs.into_flattened()).reshape([len, 2])
}
