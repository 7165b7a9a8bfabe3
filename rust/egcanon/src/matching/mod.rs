//! Finds the matches of a rule by joins over the graph's relations.
//!
//! A rule's left side is a [`query`]: atoms, and conditions on their variables. An [`order`] of
//! those becomes a [`plan`], which a [`cursor`] runs. A [`matcher`] keeps one rule's plans in one
//! graph. It starts with orders that follow from the query's shape, and where those prove slow,
//! orders the atoms by the fan-out that a [`sample`] of partial matches shows.

mod conditions;
mod cursor;
mod matcher;
mod order;
mod plan;
mod query;
mod sample;
mod search;

pub(crate) use self::conditions::Memo;
pub(crate) use self::cursor::{Cursor, Group};
pub(crate) use self::matcher::{Guesses, Matcher};
pub use self::query::MAX_COMMUTATIVE_ARITY;
pub(crate) use self::query::{Atom, Condition, Head, Query};
pub(crate) use self::search::Search;
