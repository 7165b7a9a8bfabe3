//! The caller's part in a saturation.

use super::Iteration;
use crate::{ClassId, EGraph, Result, Term};

/// One match of a rule.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    /// The rule's place among those of the run.
    pub rule: usize,
    /// The class that the left side matched.
    pub root: ClassId,
    /// Each variable's class.
    pub bindings: &'a [ClassId],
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
    fn build(&mut self, _graph: &mut EGraph, _found: Match) -> Result<Option<Term>> {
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

    /// Whether a guard or a right side has looked at more of the graph than its match's constants
    /// and values. If so, every match is offered again before the run counts as saturated.
    fn has_looked(&mut self) -> bool {
        true
    }

    /// Surrounds a batch of calls to `accepts` and `build`, so that a lock can be taken once for
    /// all of them.
    #[doc(hidden)]
    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> Result<()>,
    ) -> Result<()> {
        run(&mut Borrowed(self))
    }
}

impl Callbacks for () {}

/// Makes a trait object of callbacks whose size isn't known.
struct Borrowed<'a, C: ?Sized>(&'a mut C);

impl<C: Callbacks + ?Sized> Callbacks for Borrowed<'_, C> {
    fn accepts(&mut self, graph: &mut EGraph, found: Match) -> Result<bool> {
        self.0.accepts(graph, found)
    }

    fn build(&mut self, graph: &mut EGraph, found: Match) -> Result<Option<Term>> {
        self.0.build(graph, found)
    }

    fn around_matches(
        &mut self,
        run: &mut dyn FnMut(&mut dyn Callbacks) -> Result<()>,
    ) -> Result<()> {
        run(self)
    }
}
