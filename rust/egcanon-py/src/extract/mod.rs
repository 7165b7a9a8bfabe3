//! The steps of extraction, which Python puts together with a solver.

mod found;
mod growing;
mod measure;

use std::time::{Duration, Instant};

use egcanon::extract::{self, Method, Part, Request};
use egcanon::memory;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use self::found::{Found, found};
use crate::errors::{InputError, OrRaise};
use crate::image::Image;
use crate::signals::{interruptible, interruptible_if_large};
use crate::{columns, views};

type Ids<'py> = Bound<'py, PyArray1<u32>>;

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Extractor>()?;
    module.add_class::<Reduced>()?;
    module.add_function(wrap_pyfunction!(found::format_terms, module)?)?;
    module.add_function(wrap_pyfunction!(growing::extract_in_place, module)?)?;
    module.add_function(wrap_pyfunction!(growing::graph_extractor, module)?)
}

fn deadline(seconds: Option<f64>) -> Option<Instant> {
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds?).ok()?)
}

fn method_named(name: &str) -> PyResult<Method> {
    match name {
        "tree" => Ok(Method::Tree),
        "greedy" => Ok(Method::Greedy),
        "search" => Ok(Method::Search),
        _ => Err(InputError::new_err(format!("the engine has no method {name:?}"))),
    }
}

#[pyclass(frozen, module = "egcanon._native")]
pub struct Extractor(extract::Extractor);

impl Extractor {
    pub fn of(py: Python<'_>, part: Part) -> PyResult<Self> {
        interruptible_if_large(py, part.size(), |_| part.try_into()).map(Self)
    }
}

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

    fn extract<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        seconds: Option<f64>,
    ) -> PyResult<Found<'py>> {
        let (method, deadline) = (method_named(method)?, deadline(seconds));
        found(py, &interruptible(py, |stop| self.0.extract(method, deadline, stop))?)
    }

    /// `node` makes the argument of `function` from an operator, a class, children and values.
    fn measure<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        node: &Bound<'py, PyAny>,
    ) -> PyResult<Found<'py>> {
        found(function.py(), &measure::least(&self.0, function, node)?)
    }

    fn alternatives<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Found<'py>> {
        found(py, &interruptible(py, |stop| self.0.alternatives(count, stop))?)
    }

    fn reduce(&self, py: Python<'_>, seconds: Option<f64>) -> PyResult<Reduced> {
        let deadline = deadline(seconds);
        interruptible(py, |stop| self.0.reduce(deadline, stop)).map(Reduced)
    }

    fn expand<'py>(&self, reduced: &Reduced, rows: &Bound<'py, PyAny>) -> PyResult<Found<'py>> {
        let (py, rows) = (rows.py(), columns::ids("rows", rows)?);
        found(py, &interruptible(py, |stop| self.0.expand_terms(&reduced.0, &rows, stop))?)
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
