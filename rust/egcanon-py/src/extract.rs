//! The steps of extraction, which Python puts together with a solver.

use std::time::{Duration, Instant};

use egcanon::extract::{self, Extraction, Request};
use egcanon::memory;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::image::Image;
use crate::signals::interruptible;
use crate::{columns, views};

type Ids<'py> = Bound<'py, PyArray1<u32>>;

/// The rows, the tree cost and the DAG cost.
type Found<'py> = (Ids<'py>, f64, f64);

fn found(py: Python<'_>, extraction: Extraction) -> Found<'_> {
    (PyArray1::from_vec(py, extraction.rows), extraction.tree_cost, extraction.dag_cost)
}

fn deadline(seconds: Option<f64>) -> Option<Instant> {
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds?).ok()?)
}

#[pyclass(frozen, module = "egcanon._native")]
pub struct Extractor(extract::Extractor);

#[pymethods]
impl Extractor {
    #[new]
    fn new(
        image: &Image,
        roots: &Bound<'_, PyAny>,
        costs: Option<&Bound<'_, PyAny>>,
        subsumed: Option<PyReadonlyArray1<'_, bool>>,
    ) -> PyResult<Self> {
        let py = roots.py();
        let roots = columns::ids("roots", roots)?;
        let costs = costs.map(columns::costs).transpose()?;
        let subsumed = subsumed.map(|flags| memory::collected(flags.as_array().iter().copied()));
        let subsumed = subsumed.transpose().or_raise()?;
        let request =
            Request { roots: &roots, costs: costs.as_deref(), subsumed: subsumed.as_deref() };
        interruptible(py, |_| extract::Extractor::new(&image.0, &request)).map(Self)
    }

    #[getter]
    fn root_without_term(&self) -> Option<u32> {
        self.0.root_without_term()
    }

    fn is_tree_optimal(&self, py: Python<'_>) -> PyResult<bool> {
        interruptible(py, |_| self.0.is_tree_optimal())
    }

    fn tree<'py>(&self, py: Python<'py>) -> PyResult<Found<'py>> {
        Ok(found(py, interruptible(py, |_| self.0.tree())?))
    }

    fn reduce(&self, py: Python<'_>, seconds: Option<f64>) -> PyResult<Reduced> {
        let deadline = deadline(seconds);
        interruptible(py, |stop| self.0.reduce(deadline, stop)).map(Reduced)
    }

    fn expand<'py>(&self, reduced: &Reduced, rows: &Bound<'py, PyAny>) -> PyResult<Found<'py>> {
        let (py, rows) = (rows.py(), columns::ids("rows", rows)?);
        Ok(found(py, interruptible(py, |_| self.0.expand(&reduced.0, &rows))?))
    }
}

#[pyclass(frozen, module = "egcanon._native")]
pub struct Reduced(extract::Reduced);

#[pymethods]
impl Reduced {
    #[getter]
    fn is_solved(&self) -> bool {
        self.0.is_solved()
    }

    fn is_term(&self, rows: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.0.is_term(&columns::ids("rows", rows)?).or_raise()
    }

    fn search<'py>(&self, py: Python<'py>, seconds: Option<f64>) -> PyResult<Ids<'py>> {
        let deadline = deadline(seconds);
        Ok(PyArray1::from_vec(py, interruptible(py, |stop| self.0.search(deadline, stop))?))
    }

    /// The number of roots, then classes, costs, child offsets, children and components.
    fn columns<'py>(this: &Bound<'py, Self>) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
        let graph = this.get().0.graph();
        Ok((
            graph.roots().len(),
            views::column(this, |reduced| Some(reduced.0.graph().classes()))?,
            views::column(this, |reduced| Some(reduced.0.graph().costs()))?,
            views::column(this, |reduced| Some(reduced.0.graph().child_lists().0))?,
            views::column(this, |reduced| Some(reduced.0.graph().child_lists().1))?,
            PyArray1::from_vec(this.py(), graph.components().or_raise()?),
        ))
    }
}
