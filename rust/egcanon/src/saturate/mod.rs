//! Equality saturation: matches rules, applies them and rebuilds, until nothing changes.
//!
//! An iteration searches an index of the graph as it stood at the start, so the graph itself can
//! change meanwhile. The work goes in batches: several threads find matches and stage their right
//! sides, the graph takes those in, and a rebuild follows. How the work is cut up depends only on
//! the graph, so every thread count gives the same ids.
//!
//! ```
//! use egcanon::saturate::{Limits, StopReason, Symbols};
//! use egcanon::{EGraph, Workers};
//!
//! let (mut symbols, mut graph) = (Symbols::default(), EGraph::new(&[], Workers::default())?);
//! let root = graph.add_term(&symbols.term("(+ 0 (+ x 0))")?, &[], &mut || false)?;
//! let rules = [symbols.rule("(+ ?a ?b)", "(+ ?b ?a)")?, symbols.rule("(+ ?a 0)", "?a")?];
//! let report = graph.saturate(&rules, &Limits::default(), &mut (), &mut || false)?;
//! assert_eq!(report.stop, StopReason::Saturated);
//! assert_eq!(graph.lookup(&symbols.term("x")?, &[], &mut || false)?, graph.find(root));
//! # Ok::<(), egcanon::Error>(())
//! ```

mod apply;
mod callbacks;
mod lanes;
mod report;
mod run;
mod scheduler;
mod stage;
mod symbols;
#[cfg(test)]
mod tests;
mod work;

pub use self::callbacks::{Callbacks, Match};
pub use self::report::{Iteration, Limits, RuleStats, Saturation, Scheduler, StopReason};
pub use self::symbols::Symbols;
pub use crate::matching::{MAX_COMMUTATIVE_ARITY, MAX_PATTERN_ROWS, Rule};
use crate::{EGraph, Result, Stop};

impl EGraph {
    /// Applies `rules` until nothing changes or a limit is reached. After any stop or error the
    /// graph is sound, and can be saturated further.
    pub fn saturate(
        &mut self,
        rules: &[Rule],
        limits: &Limits,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<Saturation> {
        self.with_index(|graph, index| {
            let own_workers = graph.replace_workers(limits.workers.unwrap_or(graph.workers()));
            let report = run::saturate(graph, index, rules, limits, callbacks, stop);
            graph.watch_facts(false);
            graph.replace_workers(own_workers);
            report
        })
    }
}
