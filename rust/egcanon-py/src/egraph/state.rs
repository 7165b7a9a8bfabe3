//! Who may use a graph when: one call at a time, and the callbacks of a saturation.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use egcanon::explain::Prover;
use egcanon::{ClassId, EGraph as Graph, OpId, Pattern, Stop};
use pyo3::exceptions::{PyException, PyRuntimeWarning};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use pyo3::{PyTraverseError, PyVisit};

use super::held::Held;
use super::settings::Settings;
use crate::columns;
use crate::errors::{InputError, StateError, catching_panics, take_raised};
use crate::signals::interruptible_if_large;
use crate::values::{reference_count, traverse_values};

const MAX_NODES_RECYCLED: usize = 1024;

pub struct State {
    pub graph: Held,
    pub settings: Py<Settings>,
    /// The ids of the starting image's operators, ascending. A file may have millions, so the
    /// graph takes them in on first use, and until then this is None.
    pub start_ops: Option<Arc<[OpId]>>,
    /// Scratch space for `add`.
    pub children: Vec<ClassId>,
    /// Scratch space for `add_term` and `lookup`.
    pub pattern: Pattern,
    pub prover: Prover,
    user: User,
    /// Whether the callback that has the graph has used it, other than through its match.
    has_looked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum User {
    Anyone,
    /// A saturation has taken the graph away.
    Saturation,
    /// It has lent the graph back while a callback runs on this thread.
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
    pub fn fill(&self, state: State) -> PyResult<()> {
        let mut slot = self.0.try_lock().map_err(|_| in_use())?;
        if slot.as_ref().is_some_and(State::is_saturating) {
            return Err(in_use());
        }
        *slot = Some(state);
        Ok(())
    }

    /// Gives one call the graph to itself.
    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&mut State) -> PyResult<T>) -> PyResult<T> {
        self.with_ids(|state| {
            if state.start_ops.is_none() {
                Python::attach(|py| state.load_operators(py))?;
            }
            work(state)
        })
    }

    /// As [`Self::with`], for a call that doesn't need to know what the operators are.
    #[inline]
    pub fn with_ids<T>(&self, work: impl FnOnce(&mut State) -> PyResult<T>) -> PyResult<T> {
        self.for_match(|state| {
            state.has_looked = true;
            work(state)
        })
    }

    /// As [`Self::with_ids`], for a match's constants and values. The engine itself offers a match
    /// again when those change.
    #[inline]
    pub fn for_match<T>(&self, work: impl FnOnce(&mut State) -> PyResult<T>) -> PyResult<T> {
        match &mut *self.0.try_lock().map_err(|_| in_use())? {
            None => Err(StateError::new_err("this EGraph's `__init__` was never called")),
            Some(state)
                if state.user == User::Anyone
                    || state.user == User::Callback(thread::current().id()) =>
            {
                let result = catching_panics(|| work(state))??;
                if state.user != User::Saturation {
                    state.warn()?;
                }
                Ok(result)
            }
            Some(_) => Err(in_use()),
        }
    }

    /// Puts a graph in the slot, and says whether the last user looked at the one that was there.
    fn replace(&self, graph: Held, user: User) -> bool {
        let slot = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slot.as_mut().is_some_and(|state| {
            (state.graph, state.user) = (graph, user);
            std::mem::take(&mut state.has_looked)
        })
    }

    /// Ends what [`State::take_graph`] began.
    pub fn put_back(&self, graph: Held) {
        self.replace(graph, User::Anyone);
    }

    /// Lets a callback use a graph that was taken, and says whether it looked beyond its match.
    pub fn lend<T>(&self, _: Python<'_>, graph: &mut Graph, call: impl FnOnce() -> T) -> (T, bool) {
        // SAFETY: the loan ends below, even after a panic. Ending it waits for the slot's lock,
        // which every use of it holds.
        self.replace(unsafe { Held::lent(graph) }, User::Callback(thread::current().id()));
        let result = catch_unwind(AssertUnwindSafe(call));
        let has_looked = self.replace(Held::AWAY, User::Saturation);
        (result.unwrap_or_else(|panic| resume_unwind(panic)), has_looked)
    }

    /// A graph that is in use is no garbage, so what it holds need not be shown.
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Ok(slot) = self.0.try_lock() else { return Ok(()) };
        let Some(state) = slot.as_ref().filter(|state| !state.is_saturating()) else {
            return Ok(());
        };
        visit.call(&state.settings)?;
        let has_copies = reference_count(&state.settings) > 1;
        traverse_values(&visit, |each| {
            state.graph.visit_values(each);
            if !has_copies {
                state.settings.get().caches.iter().for_each(|cache| cache.visit_values(each));
            }
        })
    }

    pub fn clear(&self) {
        let state = self.0.try_lock().ok().and_then(|mut slot| slot.take());
        drop(state);
    }
}

impl State {
    pub fn new(graph: Graph, settings: Py<Settings>, start_ops: Option<Arc<[OpId]>>) -> Self {
        let (children, pattern, prover, has_looked) = Default::default();
        let (graph, user) = (Held::owned(graph), User::Anyone);
        Self { graph, settings, start_ops, children, pattern, prover, user, has_looked }
    }

    pub fn is_saturating(&self) -> bool {
        self.user != User::Anyone
    }

    /// Gives the warnings of a rebuild, whichever call it was that rebuilt.
    #[inline]
    fn warn(&mut self) -> PyResult<()> {
        let (ignored, literals) = (take_raised(), self.graph.take_joined_literals());
        if ignored.is_none() && literals.is_empty() {
            return Ok(());
        }
        Python::attach(|py| {
            ignored.map_or(Ok(()), |error| warn_of_ignored(py, error))?;
            if literals.is_empty() {
                Ok(())
            } else {
                self.check_literals(py, bytemuck::cast_slice(&literals))
            }
        })
    }

    #[cold]
    fn check_literals(&self, py: Python<'_>, joined: &[u32]) -> PyResult<()> {
        let start = self.settings.get().start.bind(py);
        let ids: Vec<u32> = start.call_method1("literals_and_items", (joined,))?.extract()?;
        let found = ids.iter().map(|&id| (id, self.graph.find(ClassId(id)).map(|found| found.0)));
        start.call_method1("check_literals", (joined, found.into_py_dict(py)?)).map(drop)
    }

    /// Keeps a pattern's memory for the next term, unless it is a lot.
    #[inline]
    pub fn recycle(&mut self, mut pattern: Pattern) {
        if pattern.len() <= MAX_NODES_RECYCLED {
            pattern.clear();
            self.pattern = pattern;
        }
    }

    /// Takes the graph, so that the slot need not stay locked while callbacks run.
    pub fn take_graph(&mut self) -> Held {
        self.user = User::Saturation;
        std::mem::replace(&mut self.graph, Held::AWAY)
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
        result.map_err(|error| self.exception(py, error, None))
    }

    #[inline]
    pub fn rebuild(&mut self, py: Python<'_>) -> PyResult<usize> {
        if self.graph.is_rebuilt() { Ok(0) } else { self.run(py, 0, Graph::rebuild) }
    }

    /// The representative of the class id that `argument` holds.
    pub fn class(&self, argument: &str, id: &Bound<'_, PyAny>) -> PyResult<ClassId> {
        let id = columns::id(argument, id)?;
        let unknown =
            || InputError::new_err(format!("{argument} names class {id}, which has no row"));
        self.graph.find(ClassId(id)).ok_or_else(unknown)
    }
}
