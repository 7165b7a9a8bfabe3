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

    /// The rows of the roots' trees, children first. Every root must have one.
    pub fn rows(&self, graph: &Graph) -> Result<Vec<Row>> {
        graph.needed_rows(self.order.iter().map(|class| self.choice[class.index()]))
    }

    /// The first root that has no finite term.
    pub fn root_without_term(&self, graph: &Graph) -> Option<DenseId> {
        graph.root_classes().iter().copied().find(|root| self.choice[root.index()] == Row::NONE)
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
        let mut waiting =
            memory::collected(graph.row_ids().map(|row| graph.children(row).len() as u32))?;
        // For each class, the rows that have yet to be offered, or 0 once it is settled.
        let mut unoffered =
            memory::collected(graph.class_ids().map(|c| graph.rows(c).len() as u32))?;
        // A row is offered once, so none of these outgrows its capacity.
        let mut ready = memory::with_capacity(graph.num_rows())?;
        let mut lowered = memory::with_capacity(graph.num_rows())?;
        let mut heap = BinaryHeap::from(memory::with_capacity(graph.num_rows())?);
        ready.extend(graph.row_ids().filter(|&row| waiting[row.index()] == 0));
        loop {
            // A class that has had all its offers needs no place in the heap. Without cycles, all do.
            let class = if let Some(row) = ready.pop() {
                let class = graph.class(row);
                let Some(left) = unoffered[class.index()].checked_sub(1) else { continue };
                unoffered[class.index()] = left;
                if forest.consider(graph, row, &mut offer) && left > 0 {
                    lowered.push(row);
                }
                if left > 0 || forest.choice[class.index()] == Row::NONE {
                    continue;
                }
                class
            } else {
                for (row, class) in lowered.drain(..).map(|row| (row, graph.class(row))) {
                    if unoffered[class.index()] > 0 && forest.choice[class.index()] == row {
                        heap.push(Reverse((forest.values[class.index()].key(), class)));
                    }
                }
                let Some(Reverse((_, class))) = heap.pop() else { return Ok(forest) };
                if std::mem::take(&mut unoffered[class.index()]) == 0 {
                    continue;
                }
                class
            };
            forest.order.push(class);
            for &row in parents.get(class) {
                waiting[row.index()] -= 1;
                if waiting[row.index()] == 0 {
                    ready.push(row);
                }
            }
        }
    }

    /// Records `row` if it is its class's best so far, and says whether it is. Of equally cheap
    /// rows the first wins, which keeps a term as it was written.
    #[inline]
    fn consider(
        &mut self,
        graph: &Graph,
        row: Row,
        offer: &mut impl FnMut(Row, V) -> Option<V>,
    ) -> bool {
        let Some(value) = offer(row, sum_below(graph, row, &self.values)) else { return false };
        let at = graph.class(row).index();
        let is_best = (value.key(), row) < (self.values[at].key(), self.choice[at]);
        if is_best {
            (self.choice[at], self.values[at]) = (row, value);
        }
        is_best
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
