//! The engine's outcome, as the backend protocol describes it.

use pyo3::prelude::*;

use crate::image::Image;
use crate::views;

#[pyclass(frozen, module = "egcanon._native")]
pub struct Outcome(pub egcanon::Outcome);

#[pymethods]
impl Outcome {
    #[getter]
    fn backend(&self) -> &'static str {
        "cpu"
    }

    #[getter]
    fn converged(&self) -> bool {
        self.0.converged
    }

    #[getter]
    fn handoff_round(&self) -> Option<usize> {
        None
    }

    #[getter]
    fn bytes_read(&self) -> usize {
        self.0.bytes_read()
    }

    #[getter]
    fn bytes_full(&self) -> usize {
        self.0.bytes_full
    }

    #[getter]
    fn rounds<'py>(this: &Bound<'py, Self>) -> views::Table<'py, u32> {
        views::table(this, |outcome| Some(bytemuck::cast_slice::<_, [u32; 4]>(&outcome.0.rounds)))
    }

    #[getter]
    fn signatures<'py>(this: &Bound<'py, Self>) -> views::Column<'py, u32> {
        views::column(this, |outcome| outcome.0.signatures.as_deref())
    }

    #[getter]
    fn image(&self) -> Option<Image> {
        self.0.canonical.as_ref().map(|canonical| Image(canonical.image.clone()))
    }

    #[getter]
    fn rewrites<'py>(this: &Bound<'py, Self>) -> views::Table<'py, u32> {
        views::table(this, |outcome| Some(&outcome.0.canonical.as_ref()?.rewrites[..]))
    }

    #[getter]
    fn row_map<'py>(this: &Bound<'py, Self>) -> views::Column<'py, u32> {
        views::column(this, |outcome| Some(&outcome.0.canonical.as_ref()?.row_map[..]))
    }
}
