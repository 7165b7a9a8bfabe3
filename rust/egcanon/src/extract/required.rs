//! Which classes every term of a class must contain.

use super::graph::Graph;
use super::sum::Sum;
use super::tree::Forest;
use crate::ids::{DenseId, Id};
use crate::tuning::{REQUIRED_MAX_CLASSES, REQUIRED_MAX_WORK};
use crate::{Result, memory};

/// A bit matrix: `contains(a, b)` if no term of class `a` does without class `b`.
pub(super) struct Required {
    words: usize,
    bits: Vec<u64>,
}

impl Required {
    /// The greatest solution of: a class requires itself, and whatever all of its rows require.
    ///
    /// Gives up on a graph where that would take too long.
    pub fn analyze(graph: &Graph, forest: &Forest<Sum>) -> Result<Option<Self>> {
        if graph.num_classes() > REQUIRED_MAX_CLASSES {
            return Ok(None);
        }
        let words = graph.num_classes().div_ceil(64);
        let mut sets = Self { words, bits: memory::filled(words * graph.num_classes(), u64::MAX)? };
        let (mut of_class, mut of_row) = (vec![0; words], vec![0; words]);
        for _ in 0..REQUIRED_MAX_WORK / (graph.size() * words as u64).max(1) {
            let mut changed = false;
            for &class in &forest.order {
                of_class.fill(u64::MAX);
                for row in graph.rows(class) {
                    sets.union(graph.children(row), &mut of_row);
                    of_class.iter_mut().zip(&of_row).for_each(|(all, one)| *all &= one);
                }
                of_class[class.index() / 64] |= 1 << (class.0 % 64);
                let known = &mut sets.bits[class.index() * words..][..words];
                changed |= *known != *of_class;
                known.copy_from_slice(&of_class);
            }
            if !changed {
                return Ok(Some(sets));
            }
        }
        Ok(None)
    }

    pub fn contains(&self, class: DenseId, other: DenseId) -> bool {
        self.bits[class.index() * self.words + other.index() / 64] >> (other.0 % 64) & 1 == 1
    }

    /// The classes that at least one of `classes` requires.
    pub fn by_any(&self, classes: &[DenseId]) -> impl Fn(DenseId) -> bool + use<> {
        let mut set = vec![0; self.words];
        self.union(classes, &mut set);
        move |class| set[class.index() / 64] >> (class.0 % 64) & 1 == 1
    }

    fn union(&self, classes: &[DenseId], into: &mut [u64]) {
        into.fill(0);
        for &class in classes {
            let set = &self.bits[class.index() * self.words..][..self.words];
            into.iter_mut().zip(set).for_each(|(any, one)| *any |= one);
        }
    }
}
