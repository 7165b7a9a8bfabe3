//! A rule during one pass.

use std::sync::Arc;

use super::bound::Bound;
use super::work::{Job, Work};
use crate::matching::{Matcher, Query};
use crate::table::Index;

/// A rule that may have new matches in this pass.
pub(super) struct Active {
    /// Its place among the run's rules.
    pub place: usize,
    pub bound: Arc<Bound>,
    /// Whether its expressions must run on the calling thread.
    pub calls_out: bool,
    pub matcher: Matcher,
    /// The most matches that it may have.
    pub limit: u64,
    pub seconds: f64,
}

impl Active {
    pub fn query(&self) -> &Query {
        &self.bound.rule.0.query
    }

    pub fn push_searches<'a>(&'a self, number: usize, index: &'a Index, work: &mut Work<'a>) {
        for search in self.matcher.large_searches(self.query(), index) {
            work.push(number, Job::Search(search), self.calls_out);
        }
    }
}

/// What counting has shown of one rule's matches.
#[derive(Clone)]
pub(super) struct Count {
    /// How many more matches it may have, or None once it has too many.
    pub allowance: Option<u64>,
    /// Every match so far, or None if the large searches are yet to run.
    pub kept: Option<Vec<u32>>,
}
