//! Runs a saturation, and calls the user's functions for it.

use std::time::Duration;

use egcanon::saturate::{
    self, Callbacks, Iteration, Limits, RuleStats, Saturation, Scheduler, StopReason,
};
use egcanon::{ClassId, Term, Value, Workers};
use numpy::PyArrayDescrMethods;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCFunction, PyTuple};

use super::found::Match;
use super::rule::{Rule, blame};
use super::state::EGraph;
use super::term;
use crate::errors::{ContradictionError, InputError, StateError, calling, take_raised};
use crate::signals::interruptible;
use crate::values::to_python;

/// `max_iterations`, `max_rows`, `time_limit`, whether to back off, and `threads`.
pub type GivenLimits = (Option<usize>, Option<usize>, Option<f64>, bool, Option<usize>);
type IterationFields = (usize, usize, f64, u64, u64, usize);

enum Goal {
    None,
    Equal([ClassId; 2]),
    Function(Py<PyAny>),
}

struct Run<'a> {
    owner: &'a Py<EGraph>,
    rules: &'a [Py<Rule>],
    goal: Goal,
    on_iteration: Option<Py<PyAny>>,
    /// Whether a guard or a right side has used the graph, other than through its match.
    has_looked: bool,
}

/// `report` is called with [`report_fields`], and makes the result.
pub fn run<'py>(
    owner: &Bound<'py, EGraph>,
    rules: &[Py<Rule>],
    (max_iterations, max_rows, seconds, backs_off, threads): GivenLimits,
    until: Option<Bound<'py, PyAny>>,
    on_iteration: Option<Py<PyAny>>,
    report: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, slot) = (owner.py(), owner.get());
    let limits = Limits {
        max_iterations,
        max_rows,
        time_limit: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        scheduler: if backs_off { Scheduler::Backoff } else { Scheduler::All },
        workers: threads.map(Workers::new),
    };
    let compiled: Vec<_> = rules.iter().map(|rule| rule.get().compiled.clone()).collect();
    let (goal, mut graph) = slot.with(|state| {
        if state.is_saturating() {
            return Err(StateError::new_err("a callback can't saturate the graph that called it"));
        }
        let goal = match until {
            None => Goal::None,
            Some(function) if function.is_callable() => Goal::Function(function.unbind()),
            Some(pair) => {
                let class = |side| state.class("until", &pair.get_item(side)?);
                Goal::Equal([class(0)?, class(1)?])
            }
        };
        Ok((goal, state.take_graph()))
    })?;
    let mut run = Run { owner: owner.as_unbound(), rules, goal, on_iteration, has_looked: false };
    let outcome = interruptible(py, |stop| Ok(graph.saturate(&compiled, &limits, &mut run, stop)));
    slot.put_back(graph);
    let outcome = outcome.inspect_err(|_| drop(take_raised()))?;
    let (saturation, exception) = slot.with(|state| {
        Ok(match outcome {
            Ok(saturation) => (saturation, None),
            Err(failure) => {
                let rule = failure.rule.map(|place| rules[place].get().name.bind(py));
                (failure.report, Some(state.exception(py, failure.error, rule)))
            }
        })
    })?;
    let report = || {
        let mut missing = saturation.rules.iter().flat_map(|stats| &stats.missing);
        let has_objects = missing.any(|(op, _)| matches!(op, Value::Object(_)));
        let report = report.call1(report_fields(py, rules, saturation)?)?;
        // Until the rules' shares are read, the garbage collector can't see the objects in them.
        if has_objects {
            report.getattr("rules")?;
        }
        Ok(report)
    };
    let Some(exception) = exception else { return report() };
    if exception.is_instance_of::<ContradictionError>(py) {
        exception.value(py).setattr("report", report()?)?;
    }
    Err(exception)
}

/// Why the run stopped, its iterations, a function that lists each rule's name with its share, and
/// the joins that were skipped.
fn report_fields<'py>(
    py: Python<'py>,
    rules: &[Py<Rule>],
    saturation: Saturation,
) -> PyResult<Bound<'py, PyTuple>> {
    let stop = match saturation.stop {
        StopReason::Saturated => "saturated",
        StopReason::MaxIterations => "max_iterations",
        StopReason::MaxRows => "max_rows",
        StopReason::TimeLimit => "time_limit",
        StopReason::Until => "until",
        StopReason::Failed => "contradiction", // No other failure shows its report.
    };
    let iterations: Vec<_> = saturation.iterations.iter().map(fields).collect();
    let names = Vec::from_iter(rules.iter().map(|rule| rule.get().name.clone_ref(py)));
    let shares = PyCFunction::new_closure(py, None, None, move |arguments, _| {
        let share = |(name, stats)| {
            (name, share_fields(arguments.py(), stats)?).into_py_any(arguments.py())
        };
        names.iter().zip(&saturation.rules).map(share).collect::<PyResult<Vec<_>>>()
    })?;
    (stop, iterations, shares, saturation.skipped).into_pyobject(py)
}

fn share_fields<'py>(py: Python<'py>, stats: &RuleStats) -> PyResult<Bound<'py, PyTuple>> {
    let missing = stats.missing.iter().map(|(op, arity)| Ok((to_python(py, op)?, arity)));
    let missing = PyTuple::new(py, missing.collect::<PyResult<Vec<_>>>()?)?;
    (stats.matches, stats.changes, stats.seconds, stats.skipped, missing).into_pyobject(py)
}

fn fields(iteration: &Iteration) -> IterationFields {
    let &Iteration { rows, classes, seconds, matches, changes, resting, .. } = iteration;
    (rows, classes, seconds, matches, changes, resting)
}

/// What a right side that is a function gave.
fn right_side(built: &Bound<'_, PyAny>) -> PyResult<Option<Term>> {
    let is_numpy_bool = || built.get_type().is(numpy::dtype::<bool>(built.py()).typeobj());
    if built.is_none() {
        Ok(None)
    } else if built.is_instance_of::<PyBool>()
        || !built.is_instance_of::<PyTuple>() && is_numpy_bool()
    {
        Err(InputError::new_err(format!(
            "the right side's function returned {built}: return None to do nothing, \
             pass a test as `when`, or for that leaf, return `({built},)`"
        )))
    } else {
        term::read(built).map(Some)
    }
}

impl Run<'_> {
    /// Runs `until` or `on_iteration`, which may use the graph meanwhile.
    fn observe<T>(
        &self,
        graph: &mut egcanon::EGraph,
        code: impl FnOnce(Python<'_>) -> PyResult<T>,
    ) -> egcanon::Result<T> {
        calling(|py| self.owner.get().lend(py, graph, || code(py)).0)
    }

    /// Runs a guard or a right side, which may too.
    fn offer<T>(
        &mut self,
        graph: &mut egcanon::EGraph,
        found: &saturate::Match,
        code: impl FnOnce(Python<'_>, Match) -> PyResult<T>,
    ) -> egcanon::Result<T> {
        calling(|py| {
            let rule = self.rules[found.rule].clone_ref(py);
            let found = Match::new(self.owner.clone_ref(py), rule, found);
            let (result, has_looked) = self.owner.get().lend(py, graph, || code(py, found));
            self.has_looked |= has_looked;
            result
        })
    }
}

impl Callbacks for Run<'_> {
    fn accepts(
        &mut self,
        graph: &mut egcanon::EGraph,
        found: saturate::Match,
    ) -> egcanon::Result<bool> {
        let Some(guard) = &self.rules[found.rule].get().when else { return Ok(true) };
        self.offer(graph, &found, |py, found| guard.bind(py).call1((found,))?.is_truthy())
    }

    fn build(
        &mut self,
        graph: &mut egcanon::EGraph,
        found: saturate::Match,
    ) -> egcanon::Result<Option<Term>> {
        let Rule { rhs, name, .. } = self.rules[found.rule].get();
        self.offer(graph, &found, |py, found| {
            right_side(&rhs.bind(py).call1((found,))?).map_err(|error| blame(name.bind(py), error))
        })
    }

    fn has_looked(&mut self) -> bool {
        self.has_looked
    }

    fn is_done(&mut self, graph: &mut egcanon::EGraph) -> egcanon::Result<bool> {
        match &self.goal {
            Goal::None => Ok(false),
            &Goal::Equal([a, b]) => Ok(graph.find(a) == graph.find(b)),
            Goal::Function(goal) => {
                self.observe(graph, |py| goal.bind(py).call1((self.owner,))?.is_truthy())
            }
        }
    }

    fn on_iteration(
        &mut self,
        graph: &mut egcanon::EGraph,
        iteration: &Iteration,
    ) -> egcanon::Result<()> {
        let Some(function) = &self.on_iteration else { return Ok(()) };
        self.observe(graph, |py| function.call1(py, fields(iteration)).map(drop))
    }

    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> egcanon::Result<()>,
    ) -> egcanon::Result<()> {
        // Getting the GIL may wait for another thread's time slice, so a whole batch shares it.
        Python::attach(|_| run(self))
    }
}
