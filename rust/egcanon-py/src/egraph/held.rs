//! A graph that its Python object owns, or has back on loan from a running saturation.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use egcanon::EGraph as Graph;

/// A guard is called for each match, and a graph is too large to move back and forth that often.
pub struct Held(Place);

enum Place {
    Owned(Box<Graph>),
    Lent(NonNull<Graph>),
    Away,
}

// SAFETY: a loan stands for a `&mut Graph`, which may be sent.
unsafe impl Send for Held where Graph: Send {}

impl Held {
    pub const AWAY: Self = Self(Place::Away);

    pub fn owned(graph: Graph) -> Self {
        Self(Place::Owned(Box::new(graph)))
    }

    /// # Safety
    ///
    /// The result must be dropped before `graph` is used again.
    pub unsafe fn lent(graph: &mut Graph) -> Self {
        Self(Place::Lent(graph.into()))
    }
}

const IS_AWAY: &str = "a call was given a graph that is being saturated";

impl Deref for Held {
    type Target = Graph;

    #[inline]
    fn deref(&self) -> &Graph {
        match &self.0 {
            Place::Owned(graph) => graph,
            // SAFETY: `lent` was promised that nothing else uses the graph.
            Place::Lent(graph) => unsafe { graph.as_ref() },
            Place::Away => unreachable!("{IS_AWAY}"),
        }
    }
}

impl DerefMut for Held {
    #[inline]
    fn deref_mut(&mut self) -> &mut Graph {
        match &mut self.0 {
            Place::Owned(graph) => graph,
            // SAFETY: as above.
            Place::Lent(graph) => unsafe { graph.as_mut() },
            Place::Away => unreachable!("{IS_AWAY}"),
        }
    }
}
