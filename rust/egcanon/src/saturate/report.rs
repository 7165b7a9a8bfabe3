//! What a saturation is given, and what it gives back.

use std::time::Duration;

use crate::Workers;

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
    /// The run stops once the graph has more rows, and ends at most 5% above.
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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RuleStats {
    /// Its matches. One is found again only after one of its rows or classes has changed.
    pub matches: u64,
    /// The matches that added a row or joined two classes. Where many are applied at once, two
    /// that add the same row may both count.
    pub changes: u64,
    /// The time to find and apply them, summed over the threads. Rebuilds aren't included.
    pub seconds: f64,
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
}
