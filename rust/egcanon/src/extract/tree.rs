//! The cheapest tree of every class, by Knuth's generalization of Dijkstra's algorithm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use super::lists::Lists;
use super::sum::{Sum, Value};
use crate::ids::{DenseId, Id, Row};
use crate::{Result, memory};

/// A row for each class that has a finite term. No choice lies on a cycle.
pub(super) struct Forest<V> {
    /// The chosen row of each class, or `NONE`.
    pub choice: Vec<Row>,
    /// What each class adds to a parent. It may overflow to infinity, and still have a choice.
    pub values: Vec<V>,
    /// The classes that have a choice, children first.
    pub order: Vec<DenseId>,
}

impl Forest<Sum> {
    /// The cheapest trees under the graph's own costs.
    pub fn cheapest(graph: &Graph) -> Result<Self> {
        Self::grow(graph, &graph.parents()?, |row, below| Some(below.plus(graph.cost(row).into())))
    }

    /// Whether rounding can't have hidden a row of `class` that is cheaper than the chosen one.
    pub fn is_proved_cheapest(&self, graph: &Graph, class: DenseId) -> bool {
        let has_term = |child: &DenseId| self.choice[child.index()] != Row::NONE;
        let others = graph.rows(class).filter(|&row| row != self.choice[class.index()]);
        others.filter(|&row| graph.children(row).iter().all(has_term)).all(|row| {
            let value = sum_below(graph, row, &self.values).plus(graph.cost(row).into());
            value.compare(self.values[class.index()]).is_some()
        })
    }
}

impl<V: Value> Forest<V> {
    /// Settles classes from the leaves up, the lowest offer first.
    ///
    /// Once a row's children are settled, `offer(row, sum of their values)` gives its value, which
    /// is never negative, or `None` to leave it out. A row can only win after its children, which
    /// is why even zero-cost cycles are never chosen.
    pub fn grow(
        graph: &Graph,
        parents: &Lists<Row>,
        mut offer: impl FnMut(Row, V) -> Option<V>,
    ) -> Result<Self> {
        let classes = graph.num_classes();
        let mut forest = Self {
            choice: memory::filled(classes, Row::NONE)?,
            values: memory::filled(classes, f64::INFINITY.into())?,
            order: memory::with_capacity(classes)?,
        };
        let mut settled = memory::filled(classes, false)?;
        let mut waiting =
            memory::collected(graph.row_ids().map(|row| graph.children(row).len() as u32))?;
        // A row is offered once, so the heap never outgrows this.
        let mut heap = BinaryHeap::from(memory::with_capacity(graph.num_rows())?);
        let entry = |(value, class): (V, DenseId)| Reverse((value.key(), class));
        for leaf in graph.row_ids().filter(|&row| waiting[row.index()] == 0) {
            heap.extend(forest.consider(graph, leaf, &mut offer).map(entry));
        }
        while let Some(Reverse((_, class))) = heap.pop() {
            if std::mem::replace(&mut settled[class.index()], true) {
                continue;
            }
            forest.order.push(class);
            for &row in parents.get(class) {
                waiting[row.index()] -= 1;
                if waiting[row.index()] == 0 && !settled[graph.class(row).index()] {
                    heap.extend(forest.consider(graph, row, &mut offer).map(entry));
                }
            }
        }
        Ok(forest)
    }

    /// Records `row` if it is its class's best so far, and then returns its value and class.
    fn consider(
        &mut self,
        graph: &Graph,
        row: Row,
        offer: &mut impl FnMut(Row, V) -> Option<V>,
    ) -> Option<(V, DenseId)> {
        let value = offer(row, sum_below(graph, row, &self.values))?;
        let class = graph.class(row);
        let at = class.index();
        if self.choice[at] != Row::NONE && value.key() >= self.values[at].key() {
            return None;
        }
        (self.choice[at], self.values[at]) = (row, value);
        Some((value, class))
    }
}

/// The sum of `values` over a row's children.
pub(super) fn sum_below<V: Value>(graph: &Graph, row: Row, values: &[V]) -> V {
    graph
        .children(row)
        .iter()
        .map(|child| values[child.index()])
        .reduce(V::plus)
        .unwrap_or(0.0.into())
}
