//! The engine's image, with its columns as read-only arrays.

use egcanon::{Columns, Dense, Error, Workers, memory};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::signals::interruptible_if_large;
use crate::{columns, views};

type Ids<'py> = views::Column<'py, u32>;

#[pyclass(frozen, eq, module = "egcanon._native")]
#[derive(PartialEq)]
pub struct Image(pub egcanon::Image);

fn dense_column<'py>(
    image: &Bound<'py, Image>,
    select: impl FnOnce(Dense<'_>) -> Option<&[u32]>,
) -> Ids<'py> {
    image.get().0.dense().or_raise()?;
    views::column(image, |image| image.0.dense().ok().and_then(select))
}

#[pymethods]
impl Image {
    #[new]
    #[pyo3(signature = (ops, child_offsets, children, eclasses=None, commutative=None, costs=None, roots=None))]
    fn new<'py>(
        ops: &Bound<'py, PyAny>,
        child_offsets: &Bound<'py, PyAny>,
        children: &Bound<'py, PyAny>,
        eclasses: Option<&Bound<'py, PyAny>>,
        commutative: Option<&Bound<'py, PyAny>>,
        costs: Option<&Bound<'py, PyAny>>,
        roots: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let optional =
            |name, source: Option<_>| source.map(|ids| columns::ids(name, ids)).transpose();
        let columns = Columns {
            ops: columns::ids("ops", ops)?,
            child_offsets: columns::ids("child_offsets", child_offsets)?,
            children: columns::ids("children", children)?,
            eclasses: optional("eclasses", eclasses)?,
            costs: costs.map(columns::costs).transpose()?,
            commutative: optional("commutative", commutative)?.unwrap_or_default(),
            roots: optional("roots", roots)?.unwrap_or_default(),
        };
        let size = columns.ops.len() + columns.children.len();
        let check = |_: egcanon::Stop| egcanon::Image::new(columns, &Workers::for_size(size));
        interruptible_if_large(ops.py(), size, check).map(Self)
    }

    #[getter]
    fn ops<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.ops()))
    }

    #[getter]
    fn child_offsets<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.child_offsets()))
    }

    #[getter]
    fn children<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.children()))
    }

    #[getter]
    fn eclasses<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.eclasses()))
    }

    #[getter]
    fn commutative<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.commutative()))
    }

    #[getter]
    fn roots<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        views::column(this, |image| Some(image.0.roots()))
    }

    /// None where every row costs 1.
    #[getter]
    fn costs<'py>(this: &Bound<'py, Self>) -> views::Column<'py, f64> {
        views::column(this, |image| image.0.costs())
    }

    #[getter]
    fn num_rows(&self) -> usize {
        self.0.num_rows()
    }

    #[getter]
    fn num_classes(&self) -> usize {
        self.0.num_classes()
    }

    #[getter]
    fn dense_children<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        dense_column(this, |dense| Some(dense.children))
    }

    #[getter]
    fn dense_eclasses<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        dense_column(this, |dense| Some(dense.eclasses))
    }

    /// The public id of each dense id, or None where the two are the same.
    #[getter]
    fn dense_ids<'py>(this: &Bound<'py, Self>) -> Ids<'py> {
        dense_column(this, |dense| dense.ids)
    }

    #[getter]
    fn is_numbered_by_row(&self) -> bool {
        self.0.is_numbered_by_row()
    }

    #[getter]
    fn dense_bound(&self) -> PyResult<usize> {
        Ok(self.0.dense().or_raise()?.bound)
    }

    fn dense_unions<'py>(
        &self,
        py: Python<'py>,
        unions: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let ids = columns::pairs("unions", unions)?;
        views::pairs(py, self.0.dense_unions(ids.as_chunks().0).or_raise()?)
    }
}

/// A checked k x 2 copy of `unions`, whose ids must be classes of `image` if that is given.
#[pyfunction]
#[pyo3(signature = (unions, image=None))]
pub fn union_pairs<'py>(
    py: Python<'py>,
    unions: Option<&Bound<'py, PyAny>>,
    image: Option<&Image>,
) -> PyResult<Bound<'py, PyArray2<u32>>> {
    let ids = columns::pairs("unions", unions)?;
    if let Some(Image(image)) = image {
        let dense = image.dense().or_raise()?;
        let has_every_id = dense.ids.is_none() && dense.bound == image.num_classes();
        if !has_every_id || ids.iter().fold(0, |a, &b| a.max(b)) as usize >= dense.bound {
            image.dense_unions(ids.as_chunks().0).or_raise()?;
        }
    }
    let rows = ids.len() / 2;
    PyArray1::from_vec(py, ids).reshape([rows, 2])
}

/// The first union that would join two types, and a typed class from each of its sides. Both
/// arguments are flat pairs, the second of a class and the number of its type.
#[pyfunction]
pub fn first_type_mismatch(
    unions: PyReadonlyArray1<'_, u32>,
    typed: PyReadonlyArray1<'_, u32>,
) -> PyResult<Option<(usize, [u32; 2])>> {
    match egcanon::check_types(unions.as_slice()?.as_chunks().0, typed.as_slice()?.as_chunks().0) {
        Err(Error::TypeMismatch { classes, place, .. }) => Ok(Some((place, classes))),
        other => other.map(|()| None).or_raise(),
    }
}

/// A copy to change, and make another image of.
pub fn columns_of(image: &egcanon::Image) -> egcanon::Result<Columns> {
    Ok(Columns {
        ops: memory::copied(image.ops())?,
        child_offsets: memory::copied(image.child_offsets())?,
        children: memory::copied(image.children())?,
        eclasses: Some(memory::copied(image.eclasses())?),
        costs: image.costs().map(memory::copied).transpose()?,
        commutative: memory::copied(image.commutative())?,
        roots: memory::copied(image.roots())?,
    })
}
