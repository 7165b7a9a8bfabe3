//! Runs a saturation, and calls the user's functions for it.

use std::sync::Arc;
use std::time::Duration;

use egcanon::Workers;
use egcanon::saturate::{self, Callbacks, Iteration, Limits, Saturation, Scheduler, StopReason};
use pyo3::prelude::*;

use super::context::Context;
use super::found::Match;
use super::rule::Rule;
use super::state::EGraph;
use crate::errors::{OrRaise, StateError};
use crate::signals::interruptible;

/// `max_iterations`, `max_rows`, `time_limit`, whether to back off, and `threads`.
pub type GivenLimits = (Option<usize>, Option<usize>, Option<f64>, bool, Option<usize>);
type IterationFields = (usize, usize, f64, u64, u64, usize);
/// Why it stopped, the iterations, and each rule's matches, changes and seconds.
pub type Report = (&'static str, Vec<IterationFields>, Vec<(u64, u64, f64)>);

enum Goal {
    None,
    Equal([u32; 2]),
    Function(Py<PyAny>),
}

struct Run<'a> {
    owner: &'a Py<EGraph>,
    context: &'a Context,
    rules: &'a [Py<Rule>],
    goal: Goal,
    on_iteration: Option<Py<PyAny>>,
}

pub fn run<'py>(
    owner: &Bound<'py, EGraph>,
    rules: &[Py<Rule>],
    (max_iterations, max_rows, seconds, backs_off, threads): GivenLimits,
    until: Option<Bound<'py, PyAny>>,
    on_iteration: Option<Py<PyAny>>,
) -> PyResult<Report> {
    let (py, slot) = (owner.py(), owner.get());
    let limits = Limits {
        max_iterations,
        max_rows,
        time_limit: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        scheduler: if backs_off { Scheduler::Backoff } else { Scheduler::All },
        workers: threads.map(Workers::new),
    };
    let (before, goal, compiled, context, mut graph) = slot.with(|state| {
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
        let (before, empty) =
            (state.mark(py)?, egcanon::EGraph::new(&[], Workers::new(1)).or_raise()?);
        let compiled = state.adding(py, |state| {
            let operators = &mut state.context.loaded_operators();
            rules.iter().map(|rule| rule.get().compile(py, operators)).collect::<PyResult<Vec<_>>>()
        })?;
        Ok((before, goal, compiled, Arc::clone(&state.context), state.take_graph(empty)))
    })?;
    let mut run = Run { owner: owner.as_unbound(), context: &context, rules, goal, on_iteration };
    let outcome = interruptible(py, |stop| Ok(graph.saturate(&compiled, &limits, &mut run, stop)));
    slot.put_back(graph);
    let outcome = outcome.inspect_err(|_| drop(context.take_raised()))?;
    slot.with(|state| {
        outcome.map(report).or_else(|error| {
            let names: Vec<_> = rules.iter().map(|rule| &rule.get().name).collect();
            let exception = state.exception(py, error, &names);
            state.roll_back(py, before).and(Err(exception))
        })
    })
}

fn report(saturation: Saturation) -> Report {
    let stop = match saturation.stop {
        StopReason::Saturated => "saturated",
        StopReason::MaxIterations => "max_iterations",
        StopReason::MaxRows => "max_rows",
        StopReason::TimeLimit => "time_limit",
        StopReason::Until => "until",
    };
    let rules = saturation.rules.iter().map(|stats| (stats.matches, stats.changes, stats.seconds));
    (stop, saturation.iterations.iter().map(fields).collect(), rules.collect())
}

fn fields(iteration: &Iteration) -> IterationFields {
    let &Iteration { rows, classes, seconds, matches, changes, resting, .. } = iteration;
    (rows, classes, seconds, matches, changes, resting)
}

impl Run<'_> {
    /// Runs the user's code, which may use the graph meanwhile.
    fn call<T>(
        &self,
        graph: &mut egcanon::EGraph,
        code: impl FnOnce(Python<'_>) -> PyResult<T>,
    ) -> egcanon::Result<T> {
        self.context.catch(Python::attach(|py| self.owner.get().lend(py, graph, || code(py))))
    }

    fn python_match(&self, py: Python<'_>, found: &saturate::Match) -> Match {
        Match::new(self.owner.clone_ref(py), self.rules[found.rule].get(), found)
    }
}

impl Callbacks for Run<'_> {
    fn accepts(
        &mut self,
        graph: &mut egcanon::EGraph,
        found: saturate::Match,
    ) -> egcanon::Result<bool> {
        let Some(guard) = &self.rules[found.rule].get().when else { return Ok(true) };
        self.call(graph, |py| guard.bind(py).call1((self.python_match(py, &found),))?.is_truthy())
    }

    fn build(
        &mut self,
        graph: &mut egcanon::EGraph,
        found: saturate::Match,
    ) -> egcanon::Result<Option<egcanon::Pattern>> {
        let rule = self.rules[found.rule].get();
        let built = self.call(graph, |py| rule.rhs.call1(py, (self.python_match(py, &found),)))?;
        self.context.catch(Python::attach(|py| {
            let built = Some(built.into_bound(py)).filter(|built| !built.is_none());
            built.map(|built| rule.read(&built, &mut self.context.loaded_operators())).transpose()
        }))
    }

    fn is_done(&mut self, graph: &mut egcanon::EGraph) -> egcanon::Result<bool> {
        match &self.goal {
            Goal::None => Ok(false),
            &Goal::Equal([a, b]) => Ok(graph.find(a) == graph.find(b)),
            Goal::Function(goal) => {
                self.call(graph, |py| goal.bind(py).call1((self.owner,))?.is_truthy())
            }
        }
    }

    fn on_iteration(
        &mut self,
        graph: &mut egcanon::EGraph,
        iteration: &Iteration,
    ) -> egcanon::Result<()> {
        let Some(function) = &self.on_iteration else { return Ok(()) };
        self.call(graph, |py| function.call1(py, fields(iteration)).map(drop))
    }

    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> egcanon::Result<()>,
    ) -> egcanon::Result<()> {
        // Getting the GIL may wait for another thread's time slice, so a whole batch shares it.
        Python::attach(|_| run(self))
    }
}
