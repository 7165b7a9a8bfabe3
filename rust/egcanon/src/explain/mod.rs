//! Proofs that two terms are equal.
//!
//! The engine itself keeps no proofs. They are worked out on demand, by a second congruence
//! closure that records why it makes each merge.

mod closure;
mod drafts;
mod explanation;
mod facts;
mod paths;
mod rows;
mod search;
mod terms;
mod unions;

pub use explanation::{Explanation, Inference, Lemma, Member, Part, Reason, Step, TermId};
pub use unions::explain;
