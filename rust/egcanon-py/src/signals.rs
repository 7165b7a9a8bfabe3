//! Long work with the GIL released, which Ctrl-C can still stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use egcanon::Stop;
use pyo3::prelude::*;

use crate::errors::{catching_panics, to_python};

/// Taking the GIL back may wait for another thread's time slice, so it is done rarely.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Jobs on fewer rows and slots than this keep the GIL: they end sooner than getting it back would.
const DETACH_MIN_SIZE: usize = 256;

/// Below this many rows and slots, every pass is short enough to wait for.
const ABANDON_MIN_SIZE: usize = 1 << 23;

/// Runs `work` without the GIL. If a signal handler raises, the work stops and that is raised.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Stop) -> egcanon::Result<T> + Send,
) -> PyResult<T> {
    let mut raised = None;
    let result = catching_panics(|| {
        py.detach(|| {
            let mut due = None;
            work(&mut || {
                let now = Instant::now();
                if now >= *due.get_or_insert(now + POLL_INTERVAL) {
                    raised = Python::try_attach(|py| py.check_signals().err()).flatten();
                    due = Some(Instant::now() + POLL_INTERVAL);
                }
                raised.is_some()
            })
        })
    })?;
    raised.map_or_else(|| result.map_err(to_python), Err)
}

/// As [`interruptible`], for work whose length follows `size`.
pub fn interruptible_if_large<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Stop) -> egcanon::Result<T> + Send,
) -> PyResult<T> {
    if size < DETACH_MIN_SIZE {
        catching_panics(|| work(&mut || false))?.map_err(to_python)
    } else {
        interruptible(py, work)
    }
}

/// As [`interruptible_if_large`], for work whose state nobody needs after an interrupt.
///
/// In a very large job one pass can take seconds, and `stop` is asked only between passes. Such a
/// job gets a thread of its own, which is left to wind down while the caller goes on at once.
pub fn abandonable<T: Send + 'static>(
    py: Python<'_>,
    size: usize,
    work: impl Fn(Stop) -> egcanon::Result<T> + Send + Sync + 'static,
) -> PyResult<T> {
    if size < ABANDON_MIN_SIZE || !egcanon::memory::has_room_for_threads(1) {
        return interruptible_if_large(py, size, work);
    }
    interruptible(py, |stop| {
        let (work, abandoned) = (Arc::new(work), Arc::new(AtomicBool::new(false)));
        let (sender, receiver) = mpsc::channel();
        let (their_work, their_flag) = (Arc::clone(&work), Arc::clone(&abandoned));
        let job = move || _ = sender.send(their_work(&mut || their_flag.load(Relaxed)));
        let Ok(thread) = std::thread::Builder::new().spawn(job) else { return work(stop) };
        while !stop() {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                    break;
                }
            }
        }
        abandoned.store(true, Relaxed);
        Err(egcanon::Error::Interrupted)
    })
}
