//! Lists a graph's classes and rows, and keeps its match index up to date.

use std::ops::Range;

use super::EGraph;
use crate::error::{poll, refuse};
use crate::ids::{ClassId, Id, Leader, Row};
use crate::matching::{Changes, Cursor, Index, Pattern, Plans, Rule, Source};
use crate::tuning::STEPS_PER_POLL;
use crate::{Result, Stop, memory};

impl EGraph {
    /// Rebuilds, and gives the representatives, ascending.
    pub fn classes(&mut self, stop: Stop) -> Result<Vec<u32>> {
        self.rebuild(stop)?;
        let mut ids = memory::with_capacity(self.num_classes())?;
        ids.extend(self.classes.least.iter().filter(|&&id| id != ClassId::NONE).map(|id| id.0));
        ids.sort_unstable();
        Ok(ids)
    }

    /// Rebuilds, and gives the operator and children of each of a class's rows, ascending.
    pub fn nodes(&mut self, class: u32, stop: Stop) -> Result<Vec<(u32, Vec<u32>)>> {
        if self.find(class).is_none() {
            refuse!("class {class} has no row");
        }
        self.rebuild(stop)?;
        let mut members = self.classes.members.take().map_or_else(|| self.member_rings(), Ok)?;
        let (leader, mut rows) = (self.leader_of_id(class).row(), Vec::new());
        let mut last = leader;
        loop {
            let row = members[last.index()];
            if self.closure.is_live(row) {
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
        let mut nodes = memory::collected(rows.into_iter().map(|row| {
            let (op, leaders) = self.closure.row(row);
            let mut children: Vec<u32> = leaders.map(|child| self.id_of(child).0).collect();
            if self.operators.is_commutative(op) {
                children.sort_unstable();
            }
            (op, children)
        }))?;
        nodes.sort_unstable();
        Ok(nodes)
    }

    fn member_rings(&self) -> Result<Vec<Row>> {
        let mut members = memory::collected((0..self.closure.num_rows()).map(Row::from_index))?;
        for row in 0..members.len() {
            members.swap(row, self.leader_of(Row::from_index(row)).index());
        }
        Ok(members)
    }

    /// Rebuilds, and gives each distinct match: its class, and then each variable's.
    pub fn matches(&mut self, pattern: &Pattern, stop: Stop) -> Result<Vec<u32>> {
        if pattern.variables().next().is_none() && self.subsumed.is_empty() {
            return Ok(Vec::from_iter(self.lookup(pattern, &[], stop)?));
        }
        let rule = Rule::new(pattern.clone(), None, Vec::new(), false)?;
        if self.is_saturating {
            // The saturation has the index, and it must stay as it is.
            let (mut index, changes) = (Index::new(), Changes::default());
            let plans = Plans::new(&rule, &mut index, self)?;
            self.rebuild(stop)?;
            index.update(self, &changes, &self.workers)?;
            return self.all_matches(plans, &mut index, stop);
        }
        self.with_index(|graph, index| {
            let plans = Plans::new(&rule, index, graph)?;
            graph.update_index(index, stop)?;
            graph.all_matches(plans, index, stop)
        })
    }

    fn all_matches(&self, mut plans: Plans, index: &mut Index, stop: Stop) -> Result<Vec<u32>> {
        plans.choose(index, 0);
        index.update_keys(&self.workers)?;
        let (mut found, mut cursor) = (Vec::new(), Cursor::default());
        for search in plans.searches(index) {
            let mut starts = search.starts();
            while cursor.is_under_way() || !starts.is_empty() {
                if let Some(group) = cursor.next(&search, &mut starts, &mut { STEPS_PER_POLL }) {
                    memory::reserve(&mut found, group.len() * group.get(0).len())?;
                    (0..group.len()).for_each(|index| found.extend(group.get(index)));
                }
                poll(stop)?;
            }
        }
        Ok(found)
    }

    /// Lends the index to `work`, which can then change the graph while it searches.
    pub(crate) fn with_index<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Index) -> Result<T>,
    ) -> Result<T> {
        if std::mem::replace(&mut self.is_saturating, true) {
            refuse!("this graph is being saturated, so a callback can't saturate it");
        }
        let mut index = self.index.take().unwrap_or_else(Index::new);
        let outcome = work(self, &mut index);
        self.is_saturating = false;
        self.index = self.classes.changes.is_some().then_some(index);
        outcome
    }

    /// Rebuilds, and starts a new epoch of the index.
    pub(crate) fn update_index(&mut self, index: &mut Index, stop: Stop) -> Result<()> {
        self.rebuild(stop)?;
        // If the update fails, no changes are kept, and so the index is dropped.
        let mut changes = self.classes.changes.take().unwrap_or_default();
        changes.touched.sort_unstable();
        changes.touched.dedup();
        changes.touched.retain(|&id| self.find(id) == Some(id));
        index.update(self, &changes, &self.workers)?;
        changes.first_new_row = self.closure.num_rows();
        changes.merged.clear();
        changes.touched.clear();
        self.classes.changes = Some(changes);
        Ok(())
    }

    /// Has the rows that hold these classes count as new at the next update of the index.
    pub(crate) fn touch(&mut self, classes: &[u32]) {
        self.classes.changes.iter_mut().for_each(|changes| changes.touched.extend(classes));
    }
}

impl Source for EGraph {
    fn is_commutative(&self, op: u32) -> bool {
        self.operators.is_commutative(op)
    }

    #[inline]
    fn representative(&self, id: u32) -> u32 {
        self.representative(ClassId(id)).0
    }

    #[inline]
    fn is_matchable(&self, op: u32, children: &[u32]) -> bool {
        self.subsumed.is_empty() || {
            let leaders: Vec<Leader> = children.iter().map(|&id| self.leader_of_id(id)).collect();
            let row = self.closure.lookup(self.new_row(op, &leaders));
            row.is_ok_and(|row| !self.subsumed.contains(&row))
        }
    }

    fn row_bound(&self) -> usize {
        self.closure.num_rows()
    }

    fn visit_rows(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, u32, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut ids = Vec::new();
        for row in rows.map(Row::from_index) {
            if self.closure.is_live(row) {
                let (op, children) = self.closure.row(row);
                ids.clear();
                memory::reserve(&mut ids, 1 + children.len())?;
                ids.push(self.class_of(row).0);
                ids.extend(children.map(|child| self.id_of(child).0));
                visit(row.index(), op, &ids)?;
            }
        }
        Ok(())
    }
}
