//! Many names in one buffer, which become Python strings only on demand.

use std::sync::OnceLock;

use egcanon::{Value, memory};
use egcanon_json::Index;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::errors::OrRaise;
use crate::views;

type Parts<'py> = (Option<Bound<'py, PyArray1<u8>>>, Option<Bound<'py, PyArray1<u64>>>);

#[pyclass(frozen, eq, module = "egcanon._native")]
pub struct Strings {
    pub list: egcanon_json::Strings,
    /// Built by the first search.
    index: OnceLock<Index>,
}

impl From<egcanon_json::Strings> for Strings {
    fn from(list: egcanon_json::Strings) -> Self {
        Self { list, index: OnceLock::new() }
    }
}

impl PartialEq for Strings {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Strings {
    fn index(&self) -> PyResult<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = Index::new(&self.list).or_raise()?;
        Ok(self.index.get_or_init(|| index))
    }
}

#[pymethods]
impl Strings {
    #[new]
    fn new(strings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut list = egcanon_json::Strings::default();
        for string in strings.try_iter()? {
            list.push(string?.cast::<PyString>()?.to_str()?).or_raise()?;
        }
        Ok(list.into())
    }

    #[staticmethod]
    fn from_parts(text: PyReadonlyArray1<u8>, ends: PyReadonlyArray1<u64>) -> PyResult<Self> {
        let text = memory::copied(text.as_slice()?).or_raise()?;
        let ends = memory::copied(ends.as_slice()?).or_raise()?;
        Ok(egcanon_json::Strings::from_parts(text, ends).or_raise()?.into())
    }

    fn parts<'py>(this: &Bound<'py, Self>) -> PyResult<Parts<'py>> {
        let text = views::column(this, |strings| Some(strings.list.parts().0.as_bytes()))?;
        Ok((text, views::column(this, |strings| Some(strings.list.parts().1))?))
    }

    fn __len__(&self) -> usize {
        self.list.len()
    }

    fn get<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyString>> {
        if index >= self.list.len() {
            return Err(PyIndexError::new_err(index));
        }
        // Unlike the usual conversion, this one reports a failed allocation.
        PyString::from_bytes(py, self.list.get(index).as_bytes())
    }

    fn slice<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let strings = PyList::empty(py);
        for index in start..stop.min(self.list.len()) {
            strings.append(self.get(py, index)?)?;
        }
        Ok(strings)
    }

    fn take(&self, indices: PyReadonlyArray1<u32>) -> PyResult<Self> {
        Ok(self.list.take(indices.as_slice()?).or_raise()?.into())
    }

    fn find(&self, string: &str) -> PyResult<Option<u32>> {
        Ok(self.index()?.find(&self.list, string))
    }

    /// Whether each, as an operator in a file, would stand for something other than itself.
    fn spellings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let is_spelling = |index| Value::from_spelling(self.list.get(index)).is_some();
        let flags = memory::collected((0..self.list.len()).map(is_spelling)).or_raise()?;
        Ok(PyArray1::from_vec(py, flags))
    }

    /// The place of the first string that repeats an earlier one.
    fn first_repeat(&self) -> PyResult<Option<u32>> {
        Ok(self.index()?.repeat)
    }
}
