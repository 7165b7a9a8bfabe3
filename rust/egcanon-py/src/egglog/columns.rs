//! A table's columns, as arrays or lists.

use egcanon::memory;
use egcanon_egglog::Column;
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::class_ids::class_array;
use crate::errors::OrRaise;
use crate::values;

/// Takes a list, or an array of int64, float64 or class ids. The copy is safe from other threads' writes.
pub fn from_python(column: &Bound<'_, PyAny>) -> PyResult<Column> {
    if let Ok(list) = column.cast::<PyList>() {
        let mut items = memory::with_capacity(list.len()).or_raise()?;
        for item in list {
            items.push(values::to_value(&item)?);
        }
        return Ok(Column::Values(items));
    }
    if let Ok(classes) = column.cast::<PyArray1<u32>>() {
        return copied(classes).map(bytemuck::cast_vec).map(Column::Classes);
    }
    match column.cast::<PyArray1<i64>>() {
        Ok(array) => copied(array).map(Column::Ints),
        Err(_) => copied(column.cast()?).map(Column::Floats),
    }
}

fn copied<T: Element + Copy>(array: &Bound<'_, PyArray1<T>>) -> PyResult<Vec<T>> {
    let array = array.try_readonly()?;
    let items = array.as_array();
    let mut copy = memory::with_capacity(items.len()).or_raise()?;
    copy.extend(items);
    Ok(copy)
}

pub fn to_python(py: Python<'_>, column: Column) -> PyResult<Bound<'_, PyAny>> {
    Ok(match column {
        Column::Ints(items) => PyArray1::from_vec(py, items).into_any(),
        Column::Floats(items) => PyArray1::from_vec(py, items).into_any(),
        Column::Classes(classes) => class_array(py, classes)?,
        Column::Values(items) => values::to_tuple(py, &items)?.to_list().into_any(),
    })
}
