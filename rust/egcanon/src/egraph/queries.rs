//! Reads a graph's classes and rows.

use std::ops::Range;

use super::EGraph;
use crate::error::refuse;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::table::Source;
use crate::{OpId, Result, Stop, Value, memory};

impl EGraph {
    /// Rebuilds, and gives the representatives, ascending.
    pub fn classes(&mut self, stop: Stop) -> Result<Vec<ClassId>> {
        self.rebuild(stop)?;
        let mut ids = memory::with_capacity(self.num_classes())?;
        ids.extend(self.classes.least.iter().filter(|&&id| id != ClassId::NONE));
        ids.sort_unstable();
        Ok(ids)
    }

    /// Rebuilds, and gives the operator and children of each of a class's rows, ascending.
    pub fn nodes(&mut self, class: ClassId, stop: Stop) -> Result<Vec<(OpId, Vec<ClassId>)>> {
        if self.find(class).is_none() {
            refuse!("class {} has no row", class.0);
        }
        self.rebuild(stop)?;
        let mut members = self.classes.members.take().map_or_else(|| self.member_rings(), Ok)?;
        let (leader, mut rows) = (self.leader_of_id(class.0).row(), Vec::new());
        let mut last = leader;
        loop {
            let row = members[last.index()];
            if self.closure.is_live(row) && !self.hidden.deleted.contains(row.index()) {
                memory::push(&mut rows, row)?;
            }
            if row == leader {
                break;
            } else if self.closure.is_live(row) {
                last = row;
            } else {
                members[last.index()] = members[row.index()];
            }
        }
        self.classes.members = Some(members);
        let mut nodes = memory::collected(rows.into_iter().map(|row| self.node(row)))?;
        nodes.sort_unstable();
        Ok(nodes)
    }

    fn node(&self, row: Row) -> (OpId, Vec<ClassId>) {
        let (op, leaders) = self.closure.row(row);
        let mut children: Vec<ClassId> = leaders.map(|child| self.class_of(child.row())).collect();
        if self.is_commutative(op) {
            children.sort_unstable();
        }
        (OpId(op), children)
    }

    pub(super) fn member_rings(&self) -> Result<Vec<Row>> {
        let mut members = memory::collected((0..self.closure.num_rows()).map(Row::from_index))?;
        for row in 0..members.len() {
            members.swap(row, self.leader_of(Row::from_index(row)).index());
        }
        Ok(members)
    }

    /// One of a class's rows, for a class whose rows all mean the same: a value's or a container's.
    /// A container's class also keeps the rows that merges have put out of order, so its items are
    /// put in their normal form.
    pub fn row_of(&self, class: ClassId) -> (OpId, Vec<ClassId>) {
        let (op, items) = self.node(self.leader_of_id(class.0).row());
        (op, self.normal_items(op, &items).unwrap_or(items))
    }

    /// The value of a class that is one leaf.
    #[inline]
    pub fn leaf_value(&self, class: ClassId) -> &Value {
        self.operators.value(OpId(self.closure.row(self.leader_of_id(class.0).row()).0))
    }

    pub(super) fn live_row(&self, op: OpId, children: &[ClassId]) -> Option<Row> {
        let leaders: Option<Vec<Leader>> = children.iter().map(|&id| self.leader(id)).collect();
        self.closure.lookup(self.new_row(op.0, &leaders?)).ok()
    }

    /// The class of a row. It doesn't rebuild, and may miss the row while unions are pending.
    pub fn find_row(&self, op: OpId, children: &[ClassId]) -> Option<ClassId> {
        self.named(self.leader_of(self.live_row(op, children)?))
    }

    /// The class of a value's leaf, if the graph has it. A [`Value::Class`] is that class.
    pub fn find_leaf(&self, value: &Value) -> Result<Option<ClassId>> {
        Ok(match *value {
            Value::Class(class) => self.find(class),
            _ => self.operators.find(value)?.and_then(|op| self.find_row(op, &[])),
        })
    }

    /// Visits each row of a rebuilt graph: its class, operator and children, and whether it is
    /// subsumed. The order can depend on the number of threads.
    pub fn visit_rows(&self, mut visit: impl FnMut(ClassId, OpId, &[ClassId], bool)) {
        _ = self.scan_rows(0..self.row_bound(), |_, op, ids, is_subsumed| {
            visit(ClassId(ids[0]), OpId(op), bytemuck::cast_slice(&ids[1..]), is_subsumed);
            Ok(())
        });
    }

    /// How many rows of a rebuilt graph have each operator id below `bound`.
    pub fn count_rows_by_operator(&self, bound: usize) -> Vec<usize> {
        let mut counts = vec![0; bound];
        for row in (0..self.closure.num_rows()).map(Row::from_index) {
            if self.closure.is_live(row)
                && !self.hidden.deleted.contains(row.index())
                && let Some(count) = counts.get_mut(self.closure.row(row).0 as usize)
            {
                *count += 1;
            }
        }
        counts
    }

    /// Whether a row from `first` on is more than a value: neither a literal nor a container.
    pub(crate) fn has_terms_from(&self, first: usize) -> bool {
        (first..self.closure.num_rows()).any(|row| {
            let (op, children) = self.closure.row(Row::from_index(row));
            let is_named =
                || self.operators.find(self.operators.value(OpId(op))) == Ok(Some(OpId(op)));
            self.container(op).is_none() && !(children.len() == 0 && is_named())
        })
    }
}

impl Source for EGraph {
    #[inline]
    fn representative(&self, id: u32) -> u32 {
        self.representative(ClassId(id)).0
    }

    #[inline]
    fn is_pruned(&self, class: u32) -> bool {
        self.hidden.prunes && self.is_pruned(self.leader_of_id(class))
    }

    fn look_up(&self, op: u32, children: &[u32]) -> Option<(u32, bool)> {
        let row = self.live_row(OpId(op), bytemuck::cast_slice(children))?;
        Some((self.class_of(row).0, self.is_subsumed(row)))
    }

    fn row_bound(&self) -> usize {
        self.closure.num_rows()
    }

    fn scan_rows(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, u32, &[u32], bool) -> Result<()>,
    ) -> Result<()> {
        let mut ids = Vec::new();
        for row in rows.map(Row::from_index) {
            if self.closure.is_live(row) && !self.hidden.deleted.contains(row.index()) {
                let (op, children) = self.closure.row(row);
                ids.clear();
                memory::reserve(&mut ids, 1 + children.len())?;
                ids.push(self.class_of(row).0);
                ids.extend(children.map(|child| self.id_of(child).0));
                visit(row.index(), op, &ids, self.is_subsumed(row))?;
            }
        }
        Ok(())
    }
}
