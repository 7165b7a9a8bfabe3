//! Proofs that two terms are equal.
//!
//! The engine itself keeps no proofs. They are worked out on demand, by a second congruence
//! closure that records why it makes each merge.

mod closure;
mod drafts;
mod explanation;
mod facts;
mod instance;
mod paths;
mod prover;
mod rows;
mod search;
mod spelling;
mod stored;
mod terms;
#[cfg(test)]
mod tests;
mod unions;

pub use crate::egraph::LoggedRule;
pub use crate::egraph::proof_log::{Entry, Log};
pub use explanation::{Explanation, Inference, Lemma, Member, Part, Reason, Step, TermId};
pub use prover::Prover;
pub(crate) use spelling::Spellings;
pub use spelling::Term;
pub use unions::explain;
