//! egraph-serialize JSON, streamed from and to Python with the GIL released in between.

use egcanon::{Error, Stop, Workers, memory};
use egcanon_json::{Collisions, Document, Labels, Source, find_collisions};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyIterator};

use crate::errors::OrRaise;
use crate::image::Image;
use crate::signals::interruptible;
use crate::strings::Strings;

/// Calls into Python from detached work, and keeps what Python raised.
#[derive(Default)]
struct Callback(Option<PyErr>);

impl Callback {
    fn call<T>(&mut self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Error> {
        match Python::try_attach(|py| py.check_signals().and_then(|()| call(py))) {
            Some(Ok(value)) => return Ok(value),
            Some(Err(raised)) => self.0 = Some(raised),
            None => {}
        }
        Err(Error::Interrupted)
    }

    fn finish<T>(self, outcome: PyResult<T>) -> PyResult<T> {
        self.0.map_or(outcome, Err)
    }
}

struct Chunks {
    iterator: Py<PyIterator>,
    current: Option<PyBackedBytes>,
    callback: Callback,
}

impl Source for Chunks {
    fn next_chunk(&mut self) -> Result<&[u8], Error> {
        self.callback.call(|py| {
            self.current = None;
            if let Some(chunk) = self.iterator.bind(py).clone().next() {
                self.current = Some(chunk?.cast_into::<PyBytes>()?.into());
            }
            Ok(())
        })?;
        Ok(self.current.as_deref().unwrap_or_default())
    }
}

/// The fields of `egcanon_json::Document`.
#[pyclass(frozen, get_all, module = "egcanon._native")]
pub struct JsonFile {
    image: Py<Image>,
    op_names: Py<Strings>,
    is_spelling: Py<PyArray1<bool>>,
    class_names: Py<Strings>,
    node_names: Py<Strings>,
    subsumed: Py<PyArray1<bool>>,
    entries: Py<Strings>,
    entry_of_class: Py<PyArray1<u32>>,
    unused_class_data: String,
    dropped_roots: Py<Strings>,
    /// Their count, and the rows of one pair.
    collisions: Option<(usize, u32, u32)>,
}

impl JsonFile {
    pub fn new(py: Python<'_>, file: Document) -> PyResult<Self> {
        let strings = |list| Py::new(py, Strings::from(list));
        Ok(Self {
            image: Py::new(py, Image(file.image))?,
            op_names: strings(file.op_names)?,
            is_spelling: PyArray1::from_vec(py, file.is_spelling).unbind(),
            class_names: strings(file.class_names)?,
            node_names: strings(file.node_names)?,
            subsumed: PyArray1::from_vec(py, file.subsumed).unbind(),
            entries: strings(file.entries)?,
            entry_of_class: PyArray1::from_vec(py, file.entry_of_class).unbind(),
            unused_class_data: file.unused_class_data,
            dropped_roots: strings(file.dropped_roots)?,
            collisions: file.collided.map(|found| (found.count, found.example.0, found.example.1)),
        })
    }
}

/// Reads chunks of UTF-8, none of which may be empty.
#[pyfunction]
pub fn read_json(chunks: &Bound<'_, PyAny>, collisions: &str) -> PyResult<JsonFile> {
    let py = chunks.py();
    let collisions = match collisions {
        "merge" => Collisions::Ignore,
        "separate" => Collisions::Separate,
        _ => Collisions::Report,
    };
    let iterator = chunks.try_iter()?.unbind();
    let mut source = Chunks { iterator, current: None, callback: Callback::default() };
    let read = |stop: Stop| egcanon_json::read(&mut source, collisions, &Workers::default(), stop);
    let outcome = interruptible(py, read);
    JsonFile::new(py, source.callback.finish(outcome)?)
}

/// `egcanon_json::Labels`, from an object with the same attributes.
#[derive(FromPyObject)]
pub struct JsonLabels<'py> {
    op_names: Bound<'py, Strings>,
    is_spelling: PyReadonlyArray1<'py, bool>,
    class_names: Bound<'py, Strings>,
    node_names: Option<Bound<'py, Strings>>,
    subsumed: PyReadonlyArray1<'py, bool>,
    entries: Bound<'py, Strings>,
    entry_of_class: PyReadonlyArray1<'py, u32>,
    unused_class_data: String,
}

/// Calls `write` with each chunk of the image's JSON.
#[pyfunction]
pub fn write_json(image: &Image, labels: JsonLabels<'_>, write: &Bound<'_, PyAny>) -> PyResult<()> {
    let entry_of_class = memory::copied(labels.entry_of_class.as_slice()?).or_raise()?;
    let labels = Labels {
        op_names: &labels.op_names.get().list,
        is_spelling: labels.is_spelling.as_slice()?,
        class_names: &labels.class_names.get().list,
        node_names: labels.node_names.as_ref().map(|names| &names.get().list),
        subsumed: labels.subsumed.as_slice()?,
        entries: &labels.entries.get().list,
        entry_of_class: &entry_of_class,
        unused_class_data: &labels.unused_class_data,
    };
    let (py, write, mut callback) = (write.py(), write.as_unbound(), Callback::default());
    let mut sink = |chunk: &[u8]| {
        callback.call(|py| {
            let copy = PyBytes::new_with(py, chunk.len(), |bytes| {
                bytes.copy_from_slice(chunk);
                Ok(())
            })?;
            write.call1(py, (copy,)).map(drop)
        })
    };
    let outcome = interruptible(py, |_| egcanon_json::write(&image.0, &labels, &mut sink));
    callback.finish(outcome)
}

/// For each row, whether it equals a row of another class. None if no row does.
#[pyfunction]
pub fn colliding_rows<'py>(
    py: Python<'py>,
    image: &Image,
) -> PyResult<Option<Bound<'py, PyArray1<bool>>>> {
    let collided = interruptible(py, |stop| find_collisions(&image.0, &Workers::default(), stop))?;
    Ok(collided.map(|collided| PyArray1::from_vec(py, collided.involved)))
}
