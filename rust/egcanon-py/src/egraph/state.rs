//! Who may use a graph when: one call at a time, and the callbacks of a saturation.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use egcanon::explain::Prover;
use egcanon::{EGraph as Graph, Stop};
use pyo3::exceptions::{PyException, PyRuntimeWarning};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use pyo3::{PyTraverseError, PyVisit};

use super::context::Context;
use super::operators::Mark;
use super::values::Analysis;
use crate::columns;
use crate::errors::{InputError, StateError, catching_panics};
use crate::signals::interruptible_if_large;

pub struct State {
    pub graph: Graph,
    pub context: Arc<Context>,
    /// Scratch space for `add`.
    pub children: Vec<u32>,
    /// The calls that may have lowered an old row's cost.
    pub priced_calls: u64,
    pub prover: Prover,
    user: User,
}

#[derive(Clone, Copy, PartialEq)]
enum User {
    Anyone,
    /// A saturation has taken the graph away, and left an empty one in its place.
    Saturation,
    /// It has put the graph back while a callback runs on this thread.
    Callback(ThreadId),
}

// Empty until the graph is initialized, and after the garbage collector has cleared it.
#[pyclass(frozen, subclass, module = "egcanon._native")]
#[derive(Default)]
pub struct EGraph(Mutex<Option<State>>);

fn in_use() -> PyErr {
    StateError::new_err(
        "this EGraph is in use by another call; use it from one thread at a time, \
         and not from its own fold or analysis functions",
    )
}

#[cold]
fn warn_of_ignored(py: Python<'_>, error: PyErr) -> PyResult<()> {
    if !error.is_instance_of::<PyException>(py) {
        return Err(error);
    }
    let message = format!(
        "a fold or analysis function raised {:?} again, \
         so the rebuild went on without the calls that failed",
        error.value(py)
    );
    let category = py.get_type::<PyRuntimeWarning>();
    py.import("warnings")?.call_method1("warn", (message, category)).map(drop)
}

impl EGraph {
    pub fn fill(&self, (graph, context): (Graph, Arc<Context>)) -> PyResult<()> {
        let mut slot = self.0.try_lock().map_err(|_| in_use())?;
        if slot.as_ref().is_some_and(|state| state.user != User::Anyone) {
            return Err(in_use());
        }
        let (children, priced_calls, prover) = Default::default();
        *slot = Some(State { graph, context, children, priced_calls, prover, user: User::Anyone });
        Ok(())
    }

    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&mut State) -> PyResult<T>) -> PyResult<T> {
        match &mut *self.0.try_lock().map_err(|_| in_use())? {
            None => Err(StateError::new_err("this EGraph's `__init__` was never called")),
            Some(state)
                if state.user == User::Anyone
                    || state.user == User::Callback(thread::current().id()) =>
            {
                catching_panics(|| work(state))?.and_then(|result| state.warn().map(|()| result))
            }
            Some(_) => Err(in_use()),
        }
    }

    /// Exchanges the graph in the slot with `graph`.
    fn exchange(&self, graph: &mut Graph, user: User) {
        if let Some(state) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            std::mem::swap(&mut state.graph, graph);
            state.user = user;
        }
    }

    /// Ends what [`State::take_graph`] began.
    pub fn put_back(&self, mut graph: Graph) {
        self.exchange(&mut graph, User::Anyone);
    }

    /// Lets a callback use a graph that was taken.
    pub fn lend<T>(&self, _: Python<'_>, graph: &mut Graph, callback: impl FnOnce() -> T) -> T {
        self.exchange(graph, User::Callback(thread::current().id()));
        let result = callback();
        self.exchange(graph, User::Saturation);
        result
    }

    /// A graph that is in use is no garbage, so what it holds need not be shown.
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Ok(slot) = self.0.try_lock() else { return Ok(()) };
        let Some(state) = slot.as_ref().filter(|state| state.user == User::Anyone) else {
            return Ok(());
        };
        state.graph.values::<Analysis>().try_for_each(|data| visit.call(&data.0))?;
        state.context.traverse(visit)
    }

    pub fn clear(&self) {
        let state = self.0.try_lock().ok().and_then(|mut slot| slot.take());
        drop(state);
    }
}

impl State {
    pub fn is_saturating(&self) -> bool {
        self.user != User::Anyone
    }

    /// Gives the warnings of a rebuild, whichever call it was that rebuilt.
    #[inline]
    fn warn(&mut self) -> PyResult<()> {
        let (ignored, literals) = (self.context.take_raised(), self.graph.take_joined_literals());
        if ignored.is_none() && literals.is_empty() {
            return Ok(());
        }
        Python::attach(|py| {
            ignored.map_or(Ok(()), |error| warn_of_ignored(py, error))?;
            if literals.is_empty() {
                Ok(())
            } else {
                self.check_literals(py, literals.as_flattened())
            }
        })
    }

    #[cold]
    fn check_literals(&self, py: Python<'_>, joined: &[u32]) -> PyResult<()> {
        let start = self.context.start.bind(py);
        let ids: Vec<u32> = start.call_method1("literals_and_items", (joined,))?.extract()?;
        let found = ids.iter().map(|&id| (id, self.graph.find(id))).into_py_dict(py)?;
        start.call_method1("check_literals", (joined, found)).map(drop)
    }

    /// Takes the graph, so that the slot need not stay locked while callbacks run.
    pub fn take_graph(&mut self, empty: Graph) -> Graph {
        self.user = User::Saturation;
        std::mem::replace(&mut self.graph, empty)
    }

    /// Runs the engine on about `size` rows and slots, and on any unions that are pending.
    #[inline]
    pub fn run<T: Send>(
        &mut self,
        py: Python<'_>,
        size: usize,
        work: impl FnOnce(&mut Graph, Stop) -> egcanon::Result<T> + Send,
    ) -> PyResult<T> {
        let size = if self.graph.is_rebuilt() { size } else { usize::MAX };
        let result = interruptible_if_large(py, size, |stop| Ok(work(&mut self.graph, stop)))?;
        self.or_raise(py, result)
    }

    #[inline]
    pub fn or_raise<T>(&self, py: Python<'_>, result: egcanon::Result<T>) -> PyResult<T> {
        result.map_err(|error| self.exception(py, error, &[]))
    }

    #[inline]
    pub fn rebuild(&mut self, py: Python<'_>) -> PyResult<usize> {
        if self.graph.is_rebuilt() { Ok(0) } else { self.run(py, 0, Graph::rebuild) }
    }

    /// Runs a call that may bring new operators. If it fails before it adds a row, they go again.
    #[inline]
    pub fn adding<T>(
        &mut self,
        py: Python<'_>,
        call: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<T> {
        let before = self.mark(py)?;
        call(self).or_else(|error| self.roll_back(py, before).and(Err(error)))
    }

    /// As [`Self::adding`], for a question, whose operators go again in any case.
    pub fn asking<T>(
        &mut self,
        py: Python<'_>,
        call: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<T> {
        let before = self.mark(py)?;
        let answer = call(self);
        self.roll_back(py, before).and(answer)
    }

    #[inline]
    pub fn mark(&self, py: Python<'_>) -> PyResult<(Mark, usize)> {
        Ok((self.context.operators(py)?.mark(), self.graph.rows_made()))
    }

    pub fn roll_back(&self, py: Python<'_>, (mark, rows_made): (Mark, usize)) -> PyResult<()> {
        if self.graph.rows_made() == rows_made {
            self.context.loaded_operators().roll_back(py, mark)?;
        }
        Ok(())
    }

    /// The representative of the class id that `argument` holds.
    pub fn class(&self, argument: &str, id: &Bound<'_, PyAny>) -> PyResult<u32> {
        let id = columns::id(argument, id)?;
        let unknown =
            || InputError::new_err(format!("{argument} names class {id}, which has no row"));
        self.graph.find(id).ok_or_else(unknown)
    }
}
