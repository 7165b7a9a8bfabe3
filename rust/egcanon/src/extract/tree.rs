//! The cheapest tree of every class, by Knuth's generalization of Dijkstra's algorithm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use super::lists::{Lists, NONE, id};
use crate::{Result, memory};

/// A row for each class that has a finite term. No choice lies on a cycle.
pub(super) struct Forest {
    /// The chosen row of each class, or `NONE`.
    pub choice: Vec<u32>,
    /// What each class adds to a parent. It may overflow to infinity, and still have a choice.
    pub values: Vec<f64>,
    /// The classes that have a choice, children first.
    pub order: Vec<u32>,
}

impl Forest {
    /// The cheapest trees under the graph's own costs.
    pub fn cheapest(graph: &Graph) -> Result<Self> {
        Self::grow(graph, &graph.users()?, |row, below| Some(graph.cost(row) + below))
    }

    /// Settles classes from the leaves up, the lowest offer first.
    ///
    /// Once a row's children are settled, `offer(row, sum of their values)` gives its value, which
    /// is never negative, or `None` to leave it out. A row can only win after its children, which
    /// is why even zero-cost cycles are never chosen.
    pub fn grow(
        graph: &Graph,
        users: &Lists,
        mut offer: impl FnMut(u32, f64) -> Option<f64>,
    ) -> Result<Self> {
        let classes = graph.num_classes();
        let mut forest = Self {
            choice: memory::filled(classes, NONE)?,
            values: memory::filled(classes, f64::INFINITY)?,
            order: memory::with_capacity(classes)?,
        };
        let mut settled = memory::filled(classes, false)?;
        let mut waiting = memory::with_capacity(graph.num_rows())?;
        waiting.extend(graph.row_ids().map(|row| id(graph.children(row).len())));
        // A row is offered once, so the heap never outgrows this.
        let mut heap = BinaryHeap::from(memory::with_capacity(graph.num_rows())?);
        for leaf in graph.row_ids().filter(|&row| waiting[row as usize] == 0) {
            heap.extend(forest.consider(graph, leaf, &mut offer));
        }
        while let Some(Reverse((_, class))) = heap.pop() {
            if std::mem::replace(&mut settled[class as usize], true) {
                continue;
            }
            forest.order.push(class);
            for &row in users.get(class) {
                waiting[row as usize] -= 1;
                if waiting[row as usize] == 0 && !settled[graph.class(row) as usize] {
                    heap.extend(forest.consider(graph, row, &mut offer));
                }
            }
        }
        Ok(forest)
    }

    /// Records `row` if it is its class's best so far, and returns the heap entry for it.
    fn consider(
        &mut self,
        graph: &Graph,
        row: u32,
        offer: &mut impl FnMut(u32, f64) -> Option<f64>,
    ) -> Option<Reverse<(u64, u32)>> {
        let value = offer(row, sum_below(graph, row, &self.values))?;
        let class = graph.class(row);
        let at = class as usize;
        if self.choice[at] != NONE && value >= self.values[at] {
            return None;
        }
        (self.choice[at], self.values[at]) = (row, value);
        // Floats without a sign order as their bits do.
        Some(Reverse((value.abs().to_bits(), class)))
    }
}

/// The sum of `values` over a row's children.
pub(super) fn sum_below(graph: &Graph, row: u32, values: &[f64]) -> f64 {
    graph.children(row).iter().fold(0.0, |sum, &child| sum + values[child as usize])
}
