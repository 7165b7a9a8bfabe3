//! Long work with the GIL released, which Ctrl-C can still stop.

use std::time::{Duration, Instant};

use egcanon::Stop;
use pyo3::prelude::*;

use crate::errors::to_python;

/// Taking the GIL back may wait for another thread's time slice, so it is done rarely.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Jobs on fewer rows and slots than this keep the GIL: they end sooner than getting it back would.
const DETACH_MIN_SIZE: usize = 256;

/// Runs `work` without the GIL. If a signal handler raises, the work stops and that is raised.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Stop) -> egcanon::Result<T> + Send,
) -> PyResult<T> {
    let mut raised = None;
    let result = py.detach(|| {
        let mut due = None;
        work(&mut || {
            let now = Instant::now();
            if now >= *due.get_or_insert(now + POLL_INTERVAL) {
                raised = Python::try_attach(|py| py.check_signals().err()).flatten();
                due = Some(Instant::now() + POLL_INTERVAL);
            }
            raised.is_some()
        })
    });
    raised.map_or_else(|| result.map_err(to_python), Err)
}

/// As [`interruptible`], for work whose length follows `size`.
pub fn interruptible_if_large<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Stop) -> egcanon::Result<T> + Send,
) -> PyResult<T> {
    if size < DETACH_MIN_SIZE {
        work(&mut || false).map_err(to_python)
    } else {
        interruptible(py, work)
    }
}
