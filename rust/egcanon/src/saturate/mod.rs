//! Equality saturation: matches rules, applies them and rebuilds, until nothing changes.
//!
//! An iteration searches an index of the graph as it stood at the start, so the graph itself can
//! change meanwhile. The work goes in batches: several threads find matches and stage their right
//! sides, the graph takes those in, and a rebuild follows. How the work is cut up depends only on
//! the graph, so every thread count gives the same ids.
//!
//! ```
//! use egcanon::saturate::{Limits, Rule, StopReason};
//! use egcanon::{EGraph, Workers};
//!
//! let mut graph = EGraph::new(&[], Workers::default())?;
//! let root = graph.add_term(&"(+ 0 (+ x 0))".parse()?, &[], &mut || false)?;
//! let rules = [Rule::parse("(+ ?a ?b)", "(+ ?b ?a)")?, Rule::parse("(+ ?a 0)", "?a")?];
//! let report = graph.saturate(&rules, &Limits::default(), &mut (), &mut || false)?;
//! assert_eq!(report.stop, StopReason::Saturated);
//! assert_eq!(graph.lookup(&"x".parse()?, &[], &mut || false)?, graph.find(root));
//! # Ok::<(), egcanon::Error>(())
//! ```

mod actions;
mod active;
mod apply;
mod bound;
mod builder;
mod callbacks;
mod conditions;
mod iteration;
mod lanes;
mod logging;
mod match_list;
mod offers;
mod questions;
mod report;
mod rewrite;
mod rule;
mod run;
mod scheduler;
mod source;
mod stage;
mod states;
#[cfg(test)]
mod tests;
mod work;

pub use self::builder::{MAX_PATTERN_ROWS, RuleBuilder, Variable};
pub use self::callbacks::{Callbacks, Match};
pub use self::conditions::evaluate;
pub use self::report::{Failure, Iteration, Limits, RuleStats, Saturation, Scheduler, StopReason};
pub use self::rewrite::Rewrite;
pub use self::rule::{Rule, RuleSet};
pub use crate::matching::MAX_COMMUTATIVE_ARITY;
