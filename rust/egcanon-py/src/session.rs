//! Runs on the CPU: one call to the fixed point, or a resident image.

use egcanon::{Options, Readback, Resident, Schedule, Workers};
use pyo3::prelude::*;

use crate::columns;
use crate::errors::InputError;
use crate::image::Image;
use crate::outcome::Outcome;
use crate::signals::{abandonable, interruptible};

fn readback(mode: &str) -> PyResult<Readback> {
    match mode {
        "none" => Ok(Readback::None),
        "signatures" => Ok(Readback::Signatures),
        "full" => Ok(Readback::Full),
        _ => Err(InputError::new_err(format!("{mode:?} is no readback mode"))),
    }
}

fn workers(threads: Option<usize>) -> Workers {
    threads.map_or_else(Workers::default, Workers::new)
}

#[pyfunction]
pub fn canonicalize(
    image: &Bound<'_, Image>,
    unions: Option<&Bound<'_, PyAny>>,
    synchronous: bool,
    max_rounds: Option<u64>,
    mode: &str,
    threads: Option<usize>,
) -> PyResult<Outcome> {
    let (py, image) = (image.py(), image.get().0.clone());
    let ids = columns::pairs("unions", unions)?;
    let schedule =
        if synchronous { Schedule::Synchronous { max_rounds } } else { Schedule::Fastest };
    let size = image.num_rows() + image.children().len() + ids.len();
    let workers = threads.map_or_else(|| Workers::for_size(size), Workers::new);
    let options = Options { schedule, readback: readback(mode)?, workers };
    abandonable(py, size, move |stop| {
        egcanon::canonicalize_until(&image, ids.as_chunks().0, &options, stop).map(Outcome)
    })
}

#[pyclass(module = "egcanon._native")]
pub struct Session(Resident);

#[pymethods]
impl Session {
    #[new]
    fn new(image: &Image, unions: &Bound<'_, PyAny>, threads: Option<usize>) -> PyResult<Self> {
        let ids = columns::pairs("unions", Some(unions))?;
        interruptible(unions.py(), |stop| {
            Resident::new_until(&image.0, ids.as_chunks().0, workers(threads), stop).map(Self)
        })
    }

    #[getter]
    fn converged(&self) -> bool {
        self.0.converged()
    }

    #[getter]
    fn num_rounds(&self) -> usize {
        self.0.rounds().len()
    }

    fn last_round(&self) -> (u32, u32, u32, f32) {
        let round = self.0.rounds().last().copied().unwrap_or_default();
        (round.pairs, round.merges, round.rows_examined, round.seconds)
    }

    fn advance(&mut self, py: Python<'_>, limit: Option<u64>) -> PyResult<()> {
        interruptible(py, |stop| self.0.advance(limit, stop))
    }

    fn read(&self, py: Python<'_>, mode: &str) -> PyResult<Outcome> {
        let readback = readback(mode)?;
        interruptible(py, |_| self.0.read(readback).map(Outcome))
    }

    fn reset(&mut self, py: Python<'_>) -> PyResult<()> {
        interruptible(py, |_| self.0.reset())
    }

    fn load(&mut self, image: &Image, unions: &Bound<'_, PyAny>) -> PyResult<bool> {
        let ids = columns::pairs("unions", Some(unions))?;
        interruptible(unions.py(), |_| self.0.load(&image.0, ids.as_chunks().0))
    }

    fn buffers(&self) -> Vec<egcanon::Buffer> {
        self.0.buffers().collect()
    }
}
