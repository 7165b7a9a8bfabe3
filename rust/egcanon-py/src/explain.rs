//! Explanations as plain arrays, which Python reads and checks with no help from the engine.

use egcanon::explain::{self, Explanation, Inference, Reason, TermId};
use egcanon::memory;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::columns;
use crate::errors::OrRaise;
use crate::image::Image;
use crate::signals::interruptible_if_large;

const NONE: u32 = u32::MAX;

/// The value of Python's `Kind`, and what the inference refers to.
fn encoded(inference: Inference) -> [u32; 2] {
    match inference {
        Inference::Chain => [0, 0],
        Inference::Congruence => [1, 0],
        Inference::Rewrite(Reason::Commute) => [2, 0],
        Inference::Rewrite(Reason::Fold) => [3, 0],
        Inference::Rewrite(Reason::Rule(index)) => [4, index],
        Inference::Rewrite(Reason::Union(index)) => [5, index],
        Inference::Rewrite(Reason::Given(reason)) => [5, reason.unwrap_or(NONE)],
        Inference::Rewrite(Reason::Image(class)) => [6, class],
    }
}

fn column<'py>(
    py: Python<'py>,
    items: impl Iterator<Item = u32>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let mut column = Vec::new();
    for item in items {
        memory::push(&mut column, item).or_raise()?;
    }
    Ok(PyArray1::from_vec(py, column))
}

fn offsets(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = u32> {
    [0].into_iter().chain(lengths).scan(0, |end, length| {
        *end += length as u32;
        Some(*end)
    })
}

/// The fields of Python's `Proof`.
pub fn to_arrays<'py>(py: Python<'py>, why: &Explanation) -> PyResult<Bound<'py, PyDict>> {
    let terms = || (0..why.num_terms() as u32).map(TermId);
    let children = || terms().map(|term| why.children(term));
    let parts = || (0..why.lemmas().len() as u32).map(|lemma| why.parts(lemma));
    let lemmas = || why.lemmas().iter();
    let members = why.members().iter().flat_map(|m| [m.term.0, m.class, m.row.unwrap_or(NONE)]);
    let packed_parts = parts().flatten().map(|part| 2 * part.lemma + u32::from(part.forward));
    let reasons = why.reasons().into_iter().map(Inference::Rewrite).flat_map(encoded);
    let fields = PyDict::new(py);
    for (name, array) in [
        ("ops", column(py, terms().map(|term| why.op(term).unwrap_or(NONE)))?),
        ("child_offsets", column(py, offsets(children().map(<[_]>::len)))?),
        ("children", column(py, children().flatten().map(|child| child.0))?),
        ("members", column(py, members)?),
        ("lefts", column(py, lemmas().map(|lemma| lemma.sides[0].0))?),
        ("rights", column(py, lemmas().map(|lemma| lemma.sides[1].0))?),
        ("kinds", column(py, lemmas().map(|lemma| encoded(lemma.inference)[0]))?),
        ("sources", column(py, lemmas().map(|lemma| encoded(lemma.inference)[1]))?),
        ("part_offsets", column(py, offsets(parts().map(<[_]>::len)))?),
        ("parts", column(py, packed_parts)?),
        ("reasons", column(py, reasons)?),
    ] {
        fields.set_item(name, array)?;
    }
    fields.set_item("num_steps", why.num_steps())?;
    Ok(fields)
}

/// None if the two classes aren't equal.
#[pyfunction]
pub fn explain_classes<'py>(
    image: &Image,
    unions: &Bound<'py, PyAny>,
    a: u32,
    b: u32,
) -> PyResult<Option<Bound<'py, PyDict>>> {
    let (py, ids) = (unions.py(), columns::pairs("unions", Some(unions))?);
    let size = image.0.num_rows() + image.0.children().len() + ids.len();
    let why = interruptible_if_large(py, size, |stop| {
        explain::explain(&image.0, ids.as_chunks().0, [a, b], stop)
    })?;
    why.map(|why| to_arrays(py, &why)).transpose()
}
