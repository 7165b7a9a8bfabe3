//! Rows that were copied out of a graph or an image, with what names them there.

use hashbrown::HashMap;

use super::Extracted;
use super::choice::Choice;
use super::graph::Graph;
use crate::error::refuse;
use crate::ids::{ClassId, Id, OpId, Row};
use crate::{Result, Value, memory};

/// The rows that some roots reach, from [`EGraph::part`](crate::EGraph::part). It borrows nothing,
/// so a cost function may read or change the graph. It becomes an [`Extractor`](super::Extractor).
pub struct Part {
    /// A row's origin is its place in `labels`.
    pub(super) graph: Graph,
    pub(super) labels: Labels,
}

pub(super) struct Labels {
    /// Each row's operator.
    pub ops: Vec<OpId>,
    /// Each row's place in the image.
    pub rows: Vec<u32>,
    /// Each class's id.
    pub ids: Vec<ClassId>,
    /// The commutative operators, ascending.
    pub commutative: Vec<u32>,
    /// The operators' values, where they are known.
    pub values: HashMap<OpId, Value>,
}

impl Part {
    /// Gives each row the cost that `cost(op, children)` returns for it, the oldest row first.
    pub fn set_costs(
        &mut self,
        mut cost: impl FnMut(OpId, &[ClassId]) -> Result<f64>,
    ) -> Result<()> {
        let mut children = Vec::new();
        let mut rows = memory::collected(self.graph.row_ids())?;
        rows.sort_unstable_by_key(|&row| self.labels.rows[self.graph.origin(row).index()]);
        for row in rows {
            self.list_children(row, &mut children)?;
            self.graph.set_cost(row, cost(self.op(row), &children)?);
        }
        Ok(())
    }

    /// Its rows plus their child slots.
    pub fn size(&self) -> usize {
        self.graph.size() as usize
    }

    /// The operators that its rows have, with their values, in no fixed order.
    pub fn operators(&self) -> impl ExactSizeIterator<Item = (OpId, &Value)> {
        self.labels.values.iter().map(|(&op, value)| (op, value))
    }

    pub(super) fn op(&self, row: Row) -> OpId {
        self.labels.ops[self.graph.origin(row).index()]
    }

    pub(super) fn list_children(&self, row: Row, ids: &mut Vec<ClassId>) -> Result<()> {
        ids.clear();
        memory::reserve(ids, self.graph.children(row).len())?;
        ids.extend(self.graph.children(row).iter().map(|child| self.labels.ids[child.index()]));
        Ok(())
    }

    fn value(&self, op: OpId) -> Value {
        self.labels.values.get(&op).cloned().unwrap_or(Value::Operator(op))
    }

    pub(super) fn extracted(&self, choice: &Choice) -> Result<Extracted> {
        Extracted::new(choice, |origin| {
            let op = self.labels.ops[origin.index()];
            (self.labels.rows[origin.index()], op, self.value(op))
        })
    }

    /// Leaves out the rows of infinite cost, and refuses a negative or NaN cost.
    pub(super) fn checked(mut self) -> Result<Self> {
        let whole = &self.graph;
        if whole.costs().iter().all(|cost| (0.0..f64::INFINITY).contains(cost)) {
            return Ok(self);
        }
        let graph = Graph::reachable(whole.num_classes(), whole.asked_roots(), |class, out| {
            for row in whole.rows(class).filter(|&row| whole.cost(row) != f64::INFINITY) {
                let cost = whole.cost(row);
                if cost < 0.0 || cost.is_nan() {
                    let op = self.value(self.op(row));
                    let op =
                        op.as_text().map_or_else(|| op.to_string(), |name| format!("'{name}'"));
                    refuse!("the cost of {op} is {cost}, but must be a number, 0 or more");
                }
                out.row(whole.origin(row), cost, whole.children(row))?;
            }
            Ok(())
        })?;
        let ids = graph.class_ids().map(|class| self.labels.ids[graph.source(class).index()]);
        self.labels.ids = memory::collected(ids)?;
        Ok(Self { graph, ..self })
    }
}
