//! Patterns and rules, and finding their matches by joins.
//!
//! The rows of each operator form a [`relation`] of tuples over class ids. A rule's left side
//! becomes a [`query`] with one atom for each of its operators, the [`planner`] orders the atoms,
//! and a [`cursor`] runs the plan. Tuples are only ever appended or struck out, so those that are new to a rule
//! are a suffix, and the [`index`] stays valid while the graph changes under it.

mod chains;
mod cursor;
mod index;
mod list;
mod plan;
mod planner;
mod query;
mod relation;
mod rule;
mod schema;
mod search;
mod sort;

pub(crate) use self::cursor::{Cursor, Group};
pub(crate) use self::index::{Changes, Epoch, Index, Source};
pub(crate) use self::list::MatchList;
pub(crate) use self::plan::Plans;
pub use self::query::MAX_COMMUTATIVE_ARITY;
pub use self::rule::{MAX_PATTERN_ROWS, Rule};
pub(crate) use self::search::Search;
pub use crate::language::{Pattern, PatternNode};
