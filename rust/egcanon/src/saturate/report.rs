//! What a saturation is given, and what it gives back.

use std::time::Duration;

use crate::{Error, Value, Workers};

/// Which matches an iteration applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheduler {
    /// All of them.
    All,
    /// A rule that matches too much rests, for longer each time, and catches up afterwards.
    #[default]
    Backoff,
}

/// When to stop, and how to get there. None lifts a limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most iterations.
    pub max_iterations: Option<usize>,
    /// The run stops once the graph has more rows, and ends at most 5% above. It also bounds the
    /// work that adds no rows: the matches that backoff lets through, and an analysis's sweeps.
    pub max_rows: Option<usize>,
    /// It acts inside an iteration too.
    pub time_limit: Option<Duration>,
    /// Which matches to apply.
    pub scheduler: Scheduler,
    /// The threads to use in place of the graph's own.
    pub workers: Option<Workers>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_iterations: Some(30),
            max_rows: Some(1_000_000),
            time_limit: None,
            scheduler: Scheduler::Backoff,
            workers: None,
        }
    }
}

/// Why a saturation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// An iteration with no rule resting changed nothing.
    Saturated,
    /// See [`Limits::max_iterations`].
    MaxIterations,
    /// See [`Limits::max_rows`].
    MaxRows,
    /// See [`Limits::time_limit`].
    TimeLimit,
    /// [`Callbacks::is_done`](super::Callbacks::is_done) said so.
    Until,
    /// An error did. Only a [`Failure`]'s report says so.
    Failed,
}

/// What one iteration did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Iteration {
    /// The graph's rows after it.
    pub rows: usize,
    /// The graph's classes after it.
    pub classes: usize,
    /// Wall-clock time.
    pub seconds: f64,
    /// The matches that were new to their rules.
    pub matches: u64,
    /// The matches that added a row or joined two classes.
    pub changes: u64,
    /// The rules that the scheduler held back.
    pub resting: usize,
}

/// What one rule did, over all iterations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleStats {
    /// Its matches. One is found again only after one of its rows or classes has changed.
    pub matches: u64,
    /// The matches that added a row or joined two classes. Where many are applied at once, two
    /// that add the same row may both count.
    pub changes: u64,
    /// The time to find and apply them, summed over the threads. Rebuilds aren't included.
    pub seconds: f64,
    /// The matches that would have joined constants that are equal but not the same, as 1 and 1.0.
    pub skipped: u64,
    /// If it had no match, each operator and arity on its left that the graph never held.
    pub missing: Vec<(Value, usize)>,
}

/// The counts of a [`RuleStats`].
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub matches: u64,
    pub changes: u64,
    pub seconds: f64,
    pub skipped: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.matches += more.matches;
        self.changes += more.changes;
        self.seconds += more.seconds;
        self.skipped += more.skipped;
    }
}

impl From<Tally> for RuleStats {
    fn from(Tally { matches, changes, seconds, skipped }: Tally) -> Self {
        Self { matches, changes, seconds, skipped, missing: Vec::new() }
    }
}

/// What a saturation did.
#[derive(Clone, Debug, PartialEq)]
pub struct Saturation {
    /// Why it ended.
    pub stop: StopReason,
    /// Its iterations, the last of which a limit may have cut short.
    pub iterations: Vec<Iteration>,
    /// One for each rule, in the order given.
    pub rules: Vec<RuleStats>,
    /// The rules' [skipped](RuleStats::skipped) matches, and the folds that were skipped likewise.
    pub skipped: u64,
}

/// A run that an error ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// What went wrong.
    pub error: Error,
    /// The rule that led to it, if one did, by its place among the run's rules.
    pub rule: Option<usize>,
    /// What the run had done by then.
    pub report: Saturation,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl From<Box<Failure>> for Error {
    fn from(failure: Box<Failure>) -> Self {
        failure.error
    }
}

impl From<Error> for Box<Failure> {
    fn from(error: Error) -> Self {
        let report = Saturation {
            stop: StopReason::Failed,
            iterations: Vec::new(),
            rules: Vec::new(),
            skipped: 0,
        };
        Self::new(Failure { error, rule: None, report })
    }
}
