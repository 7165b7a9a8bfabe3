//! Proofs that two terms are equal.
//!
//! The engine itself keeps no proofs. They are worked out on demand, by a second congruence
//! closure that records why it makes each merge.
//!
//! [`EGraph::explain`](crate::EGraph::explain) gives a growing graph's [`Proof`], and [`explain`]
//! gives the [`Explanation`] of a bulk run.

mod closure;
mod drafts;
mod explanation;
mod facts;
mod instance;
mod paths;
mod proof;
mod prover;
mod search;
mod stored;
mod terms;
#[cfg(test)]
mod tests;
mod unions;

pub use explanation::{Explanation, Inference, Lemma, Member, Part, Reason, Step, TermId};
pub use proof::{Proof, ProofStep};
pub use prover::Prover;
pub use unions::explain;

#[doc(hidden)]
pub use crate::egraph::LoggedRule;
pub use crate::egraph::proof_log::Log;
pub use crate::egraph::spelling::Term;
