//! What a caller can set for one run, and what it learns of the run.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};

/// The settings of one [`Program::run_with`](crate::Program::run_with).
#[derive(Default)]
pub struct Options<'a> {
    /// The name of the text's file, for errors.
    pub file: Option<&'a str>,
    /// The run fails once it has taken this long.
    pub time_limit: Option<Duration>,
    /// The run fails once an iteration takes the graph past this many rows, those of tables, of
    /// containers and of literals included.
    pub max_rows: Option<usize>,
    /// Asked now and then; true ends the run with [`ErrorKind::Interrupted`].
    pub stop: Option<&'a mut dyn FnMut() -> bool>,
    /// Told after each iteration.
    pub progress: Option<&'a mut dyn FnMut(&Progress)>,
    /// Takes what each command prints as soon as it does, in place of the run's result.
    pub print: Option<&'a mut dyn FnMut(&str)>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How many iterations the run has made.
    pub iterations: u64,
    /// How many rows the graph has, as [`Options::max_rows`] counts them.
    pub rows: usize,
    /// The ruleset of the last iteration. The default one's name is empty.
    pub ruleset: &'a str,
}

/// Watches for the time limit and for the caller's wish to stop.
pub(crate) struct Watch<'a> {
    stop: Option<&'a mut dyn FnMut() -> bool>,
    limit: Option<(Instant, Duration)>,
    is_out_of_time: bool,
}

impl<'a> Watch<'a> {
    pub fn new(stop: Option<&'a mut dyn FnMut() -> bool>, time_limit: Option<Duration>) -> Self {
        Self { stop, limit: time_limit.map(|limit| (Instant::now(), limit)), is_out_of_time: false }
    }

    pub fn should_stop(&mut self) -> bool {
        if self.stop.as_mut().is_some_and(|stop| stop()) {
            return true;
        }
        self.is_out_of_time = self.limit.is_some_and(|(start, limit)| start.elapsed() >= limit);
        self.is_out_of_time
    }

    pub fn poll(&mut self) -> Result<()> {
        if self.should_stop() { Err(egcanon::Error::Interrupted.into()) } else { Ok(()) }
    }

    /// The engine knows only that it was stopped. This says so if the time limit was the cause.
    pub fn explain(&self, error: Error) -> Error {
        match self.limit {
            Some((_, limit)) if self.is_out_of_time && error.kind == ErrorKind::Interrupted => {
                error.into_limit(format!("the time limit of {limit:?} has passed"))
            }
            _ => error,
        }
    }
}
