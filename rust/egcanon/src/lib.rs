//! Fast, exact e-graphs: equality saturation, extraction and proofs.
//!
//! An [`EGraph`] takes [`Term`]s, applies [rules](saturate) until nothing changes, gives the
//! [cheapest](extract) equal term, and [proves](explain) it equal. Every result is the same at any
//! thread count.
//!
//! ```
//! use egcanon::extract::{Costs, Method};
//! use egcanon::saturate::{Limits, Rule};
//! use egcanon::{ClassId, EGraph, Term, Workers};
//!
//! let stop = &mut || false; // Long calls ask it whether to give up.
//! let mut graph = EGraph::new(&[], Workers::default())?;
//! graph.keep_proofs()?;
//! let start: Term = "(+ (* x 1) 0)".parse()?;
//! let root: ClassId = graph.add_term(&start, &[], stop)?;
//!
//! let rules = [Rule::parse("(+ ?a 0)", "?a")?, Rule::parse("(* ?a 1)", "?a")?];
//! graph.saturate(&rules, &Limits::default(), &mut (), stop)?;
//!
//! let best = graph.extract(&[root], &Costs::default(), Method::Greedy, None, stop)?.term(0)?;
//! assert_eq!(best.to_string(), "x");
//! assert_eq!(
//!     graph.explain(&start, &best, stop)?.to_string(),
//!     "  (+ (* x 1) 0)
//! = (* x 1)  by (+ ?a 0) => ?a
//! = x  by (* ?a 1) => ?a"
//! );
//! # Ok::<(), egcanon::Error>(())
//! ```
//!
//! # Whole e-graphs
//!
//! An e-graph that another tool made comes as [`Columns`], which become an [`Image`].
//! [`canonicalize`] closes it under congruence in one call.
//!
//! ```
//! use egcanon::{Columns, Image, Options, Workers, canonicalize};
//!
//! // a, b, f(a) and f(b), in classes 0 to 3.
//! let columns = Columns {
//!     ops: vec![0, 1, 2, 2],
//!     child_offsets: vec![0, 0, 0, 1, 2],
//!     children: vec![0, 1],
//!     ..Columns::default()
//! };
//! let image = Image::new(columns, &Workers::default())?;
//!
//! // If a = b, then f(a) = f(b).
//! let outcome = canonicalize(&image, &[[0, 1]], &Options::default())?;
//! let canonical = outcome.canonical.unwrap();
//! assert_eq!(canonical.find(3), 2);
//! assert_eq!(canonical.image.num_rows(), 3);
//! # Ok::<(), egcanon::Error>(())
//! ```

mod bulk;
mod congruence;
mod egraph;
mod error;
pub mod explain;
pub mod extract;
mod ids;
mod image;
mod language;
mod matching;
pub mod saturate;
mod support;
mod table;
#[cfg(test)]
mod tests;
mod tuning;

pub use bulk::canonicalize::{Options, Schedule, canonicalize, canonicalize_until};
pub use bulk::outcome::Outcome;
pub use bulk::readback::{Canonical, Readback};
pub use bulk::resident::Resident;
pub use bulk::round_log::Round;
pub use egraph::{
    Access, Analysis, Batch, Container, EGraph, Expression, Instruction, Merge, Primitive,
    Register, Saved,
};
pub use error::{Error, Result, Stop};
pub use ids::{ClassId, OpId, TableId};
pub use image::{Columns, Image, MAX_CHILD_SLOTS, MAX_ID, MAX_ROWS};
pub use language::{
    BigInt, BigRational, Cached, FileRule, Function, MAX_DIGITS, NoValue, Object, Operation,
    Operators, Pattern, PatternNode, PythonOperator, RulesFile, Term, Value,
};
pub use support::hash::signature;
pub use support::workers::Workers;
// Internals that the bindings and the JSON crate share.
#[doc(hidden)]
pub use {
    congruence::Buffer, egraph::check_types, image::dense::Dense, language::is_escaped,
    support::huge_pages::HugePages, support::memory,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;
