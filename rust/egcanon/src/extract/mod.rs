//! Extraction: cheap terms for some roots, from a growing graph or from an image.
//!
//! The least *tree* cost, which pays for every use of a subterm, is found exactly. The least *DAG*
//! cost, which pays once, is NP-hard, and a [`Method`] says how hard to try for it.
//!
//! ```
//! use egcanon::extract::{Costs, Method};
//! use egcanon::{EGraph, Workers};
//!
//! let (mut graph, stop) = (EGraph::new(&[], Workers::default())?, &mut || false);
//! let root = graph.add_term(&"(+ (f x) (f x))".parse()?, &[], stop)?;
//! let other = graph.add_term(&"y".parse()?, &[], stop)?;
//! graph.union(root, other)?;
//! let costs = Costs::from_iter([(graph.operators_mut().intern(&"y".into())?, 4.0)]);
//!
//! // As a tree, the sum pays for (f x) twice.
//! assert_eq!(graph.extract(&[root], &costs, Method::Tree, None, stop)?.to_string(), "y");
//! let best = graph.extract(&[root], &costs, Method::Greedy, None, stop)?;
//! assert_eq!(best.to_string(), "$1 = (f x)\n(+ $1 $1)");
//! assert_eq!((best.dag_cost, best.tree_cost), (3.0, 5.0));
//! assert_eq!(best.term(0)?.to_string(), "(+ (f x) (f x))");
//! # Ok::<(), egcanon::Error>(())
//! ```
//!
//! An [`Extractor`] works on a copy of all that the roots reach, in an image or in a graph's
//! [`Part`]. It also takes a cost function or a measure, lists alternatives, and prunes the problem
//! to a [`Reduced`] one for an outside solver. [`Trees`] answer many questions about one graph.

mod alternatives;
mod choice;
mod components;
mod extracted;
mod extractor;
mod graph;
mod greedy;
mod growing;
mod lists;
mod measure;
mod moves;
mod narrow;
mod neighborhood;
mod numbers;
mod part;
mod prune;
mod random;
mod request;
mod required;
mod search;
mod selection;
mod source;
mod sum;
mod sweep;
mod tree;
mod trees;

pub use extracted::{Extracted, SharedTerms};
pub use extractor::{Extraction, Extractor, Reduced};
pub use graph::Graph;
pub use growing::Costs;
pub use measure::Node;
pub use part::Part;
pub use request::Request;
pub use trees::Trees;

/// What to minimize, and how hard to try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The least tree cost.
    Tree,
    /// A low DAG cost, never above that of `Tree`, in a small multiple of its time.
    #[default]
    Greedy,
    /// A lower DAG cost, never above that of `Greedy`, by a search of all that the roots reach.
    Search,
}
