//! Relations: tuples of class ids, with hash indexes that joins ask for.
//!
//! The rows of each operator are copied into a [`relation`], and a function or a Datalog relation
//! is stored in one. Tuples are only ever appended or struck out, so those that are new to a rule
//! are a suffix, and the [`index`] of all relations stays valid while the graph changes under it.

mod chains;
mod heads;
mod index;
mod mentions;
mod relation;
mod schema;
mod sort;

pub(crate) use self::chains::{Chains, Heads, digest, digest_more};
pub(crate) use self::heads::END;
pub(crate) use self::index::{Changes, Epoch, Index, Source};
pub(crate) use self::relation::Relation;
pub(crate) use self::schema::{Layout, STRUCK, Schema};
pub(crate) use self::sort::sort_tuples;
