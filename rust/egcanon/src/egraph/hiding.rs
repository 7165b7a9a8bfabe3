//! Rows that are subsumed, pruned or deleted: they no longer match, and are never extracted.

use super::EGraph;
use crate::error::refuse;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::support::bits::Bits;
use crate::{OpId, Result, Value, memory};

#[derive(Clone, Default)]
pub(super) struct Hidden {
    /// As in egglog, a row is subsumed if any that it merged with was.
    pub subsumed: Bits,
    /// These are subsumed too. Each has an operator of its own, so that it equals no other row.
    pub deleted: Bits,
    /// The pairs of equal rows that `subsumed` has been passed along.
    pub pairs_passed: usize,
    pub prunes: bool,
}

impl EGraph {
    /// Subsumes every row but the leaves in each class that has a constant, or comes to have one.
    pub fn set_prune(&mut self, prunes: bool) {
        self.hidden.prunes = prunes;
        if prunes {
            self.watch_constants();
        }
    }

    /// Rebuilds, and marks a row as one that never matches and is never extracted. Its class and
    /// its equalities stay. Returns whether the graph has the row.
    pub fn subsume(&mut self, op: OpId, children: &[ClassId]) -> Result<bool> {
        self.rebuild(&mut || false)?;
        Ok(self.subsume_row(op, children))
    }

    /// Rebuilds, and takes a row out of the graph. Its class and its equalities stay, and adding
    /// the row again makes a new class. Returns whether the graph had the row.
    pub fn delete(&mut self, op: OpId, children: &[ClassId]) -> Result<bool> {
        self.rebuild(&mut || false)?;
        self.delete_row(op, children, usize::MAX)
    }

    /// No round may be pending.
    pub(crate) fn subsume_row(&mut self, op: OpId, children: &[ClassId]) -> bool {
        let Some(row) = self.live_row(op, children) else { return false };
        if self.hidden.subsumed.insert(row.index()) {
            self.note_hidden(row);
            self.counts.edits += 1;
        }
        true
    }

    /// Deletes the row if it comes before `end`. No round may be pending.
    pub(crate) fn delete_row(
        &mut self,
        op: OpId,
        children: &[ClassId],
        end: usize,
    ) -> Result<bool> {
        if self.log.is_some() {
            refuse!("a graph that keeps proofs can't delete rows, on which its proofs may rest");
        }
        let Some(row) = self.live_row(op, children).filter(|row| row.index() < end) else {
            return Ok(false);
        };
        let unique = self.operators.fresh(Value::from("deleted"))?;
        self.note_hidden(row);
        self.closure.rename(row, unique.0, &self.workers);
        self.hidden.subsumed.insert(row.index());
        self.hidden.deleted.insert(row.index());
        self.counts.deletions += 1;
        Ok(true)
    }

    fn note_hidden(&mut self, row: Row) {
        let (op, children) = self.closure.row(row);
        let children = children.map(|child| self.classes.least[child.index()].0);
        self.classes
            .changes
            .iter_mut()
            .for_each(|changes| changes.hidden.push((op, children.clone().collect())));
    }

    /// Whether any row may be subsumed.
    #[inline]
    pub(crate) fn has_subsumed(&self) -> bool {
        !self.hidden.subsumed.is_unused() || self.hidden.prunes
    }

    /// Whether a live row is subsumed, pruned or deleted.
    #[inline]
    pub(crate) fn is_subsumed(&self, row: Row) -> bool {
        self.hidden.subsumed.contains(row.index())
            || (self.hidden.prunes
                && self.closure.row(row).1.len() > 0
                && self.is_pruned(self.leader_of(row)))
    }

    #[inline]
    pub(super) fn is_pruned(&self, class: Leader) -> bool {
        self.hidden.prunes && self.classes.constants.has(class)
    }

    pub(super) fn pass_on_subsumed(&mut self) {
        let passed =
            std::mem::replace(&mut self.hidden.pairs_passed, self.closure.tally().dropped_rows);
        if self.hidden.subsumed.is_unused() {
            return;
        }
        let (subsumed, mut spread_to) = (&mut self.hidden.subsumed, Vec::new());
        for [dropped, kept] in self.closure.pairs_after(passed) {
            if subsumed.remove(dropped.index()) != subsumed.contains(kept.index()) {
                subsumed.insert(kept.index());
                spread_to.push(kept);
            }
        }
        spread_to.into_iter().for_each(|row| self.note_hidden(row));
    }

    /// Marks rows of the starting image as subsumed. It must be called before anything else is
    /// done with the graph.
    pub fn set_subsumed(&mut self, flags: &[bool]) -> Result<()> {
        if flags.len() != self.closure.num_rows() || self.version() > 0 {
            refuse!("subsumed needs a flag for each row of a graph that has just been made");
        }
        (0..flags.len())
            .filter(|&row| flags[row])
            .for_each(|row| _ = self.hidden.subsumed.insert(row));
        Ok(())
    }

    /// Rebuilds, and says whether each row of [`to_image`](Self::to_image) is subsumed, if any is.
    pub fn subsumed(&mut self) -> Result<Option<Vec<bool>>> {
        self.rebuild(&mut || false)?;
        if !self.has_subsumed() {
            return Ok(None);
        }
        let mut flags = memory::zeroed(self.num_rows())?;
        for (row, place) in (0..).map(Row).zip(self.row_map()?) {
            flags[place.index()] |= self.closure.is_live(row) && self.is_subsumed(row);
        }
        Ok(Some(flags).filter(|flags: &Vec<bool>| flags.contains(&true)))
    }
}
