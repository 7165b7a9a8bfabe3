//! The caller's part in a saturation.

use super::Iteration;
use crate::{EGraph, Pattern, Result};

/// One match of a rule.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    /// The rule's place among those of the run.
    pub rule: usize,
    /// The class that the left side matched.
    pub root: u32,
    /// Each variable's class.
    pub bindings: &'a [u32],
}

/// Guards, computed right sides and observers. They run on the calling thread, and may read the
/// graph, add to it and join its classes.
///
/// Matches are offered before any of their iteration is applied, so they see the graph as it stood
/// at the start, unless more of them are accepted than the graph has room for. A match that was
/// turned down is offered again when the id, constant or value of one of its classes changes.
pub trait Callbacks {
    /// Whether to apply a match of a guarded rule.
    fn accepts(&mut self, _graph: &mut EGraph, _found: Match) -> Result<bool> {
        Ok(true)
    }

    /// The right side for a match of a rule that has none, or None to turn it down.
    fn build(&mut self, _graph: &mut EGraph, _found: Match) -> Result<Option<Pattern>> {
        Ok(None)
    }

    /// Whether to stop. It is asked before each iteration, and after the last.
    fn is_done(&mut self, _graph: &mut EGraph) -> Result<bool> {
        Ok(false)
    }

    /// Is told of each iteration.
    fn on_iteration(&mut self, _graph: &mut EGraph, _iteration: &Iteration) -> Result<()> {
        Ok(())
    }

    /// Surrounds a batch of calls to `accepts` and `build`, so that a lock can be taken once for
    /// all of them. The plain body is `run(self)`.
    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> Result<()>,
    ) -> Result<()>;
}

impl Callbacks for () {
    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> Result<()>,
    ) -> Result<()> {
        run(self)
    }
}
