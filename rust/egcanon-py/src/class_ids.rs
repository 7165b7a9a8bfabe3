//! `egcanon.ClassId`, the `int` that means a class.

use std::ffi::{CStr, c_void};

use egcanon::ClassId;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyTuple, PyType};
use pyo3::{ffi, intern};

const DOCSTRING: &CStr = c"The id of one of an `EGraph`'s classes.

It is an `int`, but in a term or a pattern it means that class, where a plain `int` is a number.
Text can't tell the two apart, so write a variable there, and not the id's digits.";

struct Kind {
    class: Py<PyType>,
    /// `int.__new__`, which takes half the time of a call to the class.
    new: ffi::newfunc,
    /// The tuple of one argument that is passed to it. Only this refers to it, so it can be reused.
    arguments: Py<PyTuple>,
}

/// A `#[pyclass]` can't derive from `int`, and a class statement would have the garbage collector
/// track every id, which `EGraph.add` can't afford.
#[inline]
fn kind(py: Python<'_>) -> PyResult<&Kind> {
    static KIND: PyOnceLock<Kind> = PyOnceLock::new();
    KIND.get_or_try_init(py, || {
        let docstring =
            ffi::PyType_Slot { slot: ffi::Py_tp_doc, pfunc: DOCSTRING.as_ptr().cast_mut().cast() };
        let mut slots = [docstring, ffi::PyType_Slot::default()];
        let mut spec = ffi::PyType_Spec {
            name: c"egcanon.ClassId".as_ptr(),
            basicsize: 0,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE) as _,
            slots: slots.as_mut_ptr(),
        };
        let int = py.get_type::<PyInt>();
        // SAFETY: the spec's strings are static, its slots end with an empty one, and sizes of 0
        // are inherited. The slot `tp_new` holds a `newfunc`, and `int` has one.
        let (class, new) = unsafe {
            let class = ffi::PyType_FromSpecWithBases(&raw mut spec, int.as_ptr());
            let new = ffi::PyType_GetSlot(int.as_type_ptr(), ffi::Py_tp_new);
            (
                Bound::from_owned_ptr_or_err(py, class)?,
                std::mem::transmute::<*mut c_void, ffi::newfunc>(new),
            )
        };
        let arguments = PyTuple::new(py, [0])?;
        // SAFETY: it is a tuple, and only ever holds an int. `gc.get_objects` now can't share it.
        unsafe { ffi::PyObject_GC_UnTrack(arguments.as_ptr().cast()) };
        Ok(Kind { class: class.cast_into()?.unbind(), new, arguments: arguments.unbind() })
    })
}

pub fn class_id_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    Ok(kind(py)?.class.bind(py))
}

#[inline]
pub fn class_id(py: Python<'_>, ClassId(id): ClassId) -> PyResult<Bound<'_, PyAny>> {
    let (Kind { class, new, arguments }, number) = (kind(py)?, PyInt::new(py, id));
    // SAFETY: the tuple takes over the reference to the number, or reports that it is shared. The
    // GIL is held until `new` has read it. The class derives from `int`, and keywords may be null.
    unsafe {
        if ffi::PyTuple_SetItem(arguments.as_ptr(), 0, number.into_ptr()) != 0 {
            return Err(PyErr::fetch(py));
        }
        let made = new(class.as_ptr().cast(), arguments.as_ptr(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(py, made)
    }
}

pub fn class_tuple<'py>(py: Python<'py>, ids: &[ClassId]) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, ids.iter().map(|&id| class_id(py, id)).collect::<PyResult<Vec<_>>>()?)
}

/// A NumPy array whose items come out as `ClassId`s.
pub fn class_array(py: Python<'_>, ids: Vec<ClassId>) -> PyResult<Bound<'_, PyAny>> {
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let kind = ARRAY.import(py, "egcanon._support.ids", "ClassArray")?;
    let ids: Vec<u32> = bytemuck::cast_vec(ids);
    PyArray1::from_vec(py, ids).call_method1(intern!(py, "view"), (kind,))
}

#[inline]
pub fn is_class_id(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(item.is_instance_of::<PyInt>() && item.is_instance(class_id_type(item.py())?)?)
}

fn spelled_id_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static SPELLED: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    SPELLED.import(py, "egcanon._support.ids", "SpelledId")
}

/// An id that remembers the place in the proof log of the term that it was given for.
pub fn spelled_id(py: Python<'_>, ClassId(id): ClassId, place: u32) -> PyResult<Bound<'_, PyAny>> {
    let spelled = spelled_id_type(py)?.call1((id,))?;
    spelled.setattr(intern!(py, "_spelling"), place).map(|()| spelled)
}

/// That place, if `id` remembers one.
pub fn spelling_of(id: &Bound<'_, PyAny>) -> PyResult<Option<u32>> {
    let is_spelled = id.get_type().is(spelled_id_type(id.py())?);
    is_spelled.then(|| id.getattr(intern!(id.py(), "_spelling"))?.extract()).transpose()
}
