//! Restores all that follows from the rows and unions so far, in layers.
//!
//! | Step | Restores |
//! |---|---|
//! | `close_congruence` | Equal rows are in one class |
//! | `close_with_folds` | That, and every row over constants is folded |
//! | `rebuild_classes` | That, and ids, containers and the analysis's values |
//! | `rebuild` | That, and tables |
//! | `update_index` | That, and the relations that rules search |

use std::sync::Arc;
use std::time::Instant;

use super::EGraph;
use super::proof_log::Entry;
use super::retries::Retries;
use crate::error::poll;
use crate::table::{Changes, Index, Schema};
use crate::tuning::ROWS_PER_POLL;
use crate::{Error, Result, Stop, memory};

/// How far folds and the analysis may spread during a saturation. Neither need ever end by itself.
/// Once it is spent, a rebuild leaves the rest of their work for one after the saturation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    pub deadline: Option<Instant>,
    /// The rows at which folds stop adding leaves.
    pub rows: Option<usize>,
    /// How many more times the analysis may go back to rows that it has passed.
    pub sweeps: Option<usize>,
    pub ran_out_of_time: bool,
    pub ran_out_of_work: bool,
}

impl Budget {
    pub fn is_out_of_time(&mut self) -> bool {
        self.ran_out_of_time |= self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.ran_out_of_time
    }

    pub(super) fn is_out_of_rows(&mut self, rows: usize) -> bool {
        self.ran_out_of_work |= self.rows.is_some_and(|most| rows >= most);
        self.ran_out_of_work
    }

    pub(super) fn is_out_of_sweeps(&mut self) -> bool {
        self.ran_out_of_work |= self.sweeps == Some(0);
        self.sweeps = self.sweeps.map(|sweeps| sweeps.saturating_sub(1));
        self.ran_out_of_work
    }

    pub fn is_spent(&self) -> bool {
        self.ran_out_of_time || self.ran_out_of_work
    }
}

/// One wrong union usually leads to many contradictions. Only the first is reported.
#[derive(Clone, Default)]
pub(super) enum Contradiction {
    #[default]
    None,
    /// It is reported once the folds have run.
    Found(Error),
    /// It has been, and those that follow from the unions so far are passed over.
    Reported,
}

impl EGraph {
    /// Whether a rebuild has nothing to do.
    #[inline]
    pub fn is_rebuilt(&self) -> bool {
        self.has_rebuilt_classes() && !self.has_stale_tables()
    }

    #[inline]
    fn has_rebuilt_classes(&self) -> bool {
        let (rows, classes) = (self.closure.num_rows(), &self.classes);
        self.closure.is_settled()
            && !classes.has_unnamed
            && !self.has_constants_to_spread()
            && matches!(self.contradiction, Contradiction::None)
            && classes.analyser.as_ref().is_none_or(|analyser| analyser.is_settled(rows))
            && classes.containers.as_ref().is_none_or(|containers| containers.is_settled(rows))
    }

    /// During an iteration the tables stand still, whatever has changed.
    #[inline]
    fn has_stale_tables(&self) -> bool {
        let has_merges = |changes: &Changes| changes.merged.len() + changes.touched.len() > 0;
        !self.tables.is_empty()
            && !self.is_in_iteration
            && (!self.tables.written.is_empty()
                || self.classes.changes.as_ref().is_some_and(has_merges))
    }

    /// Merges all that follows from the unions so far, and returns how many classes that was.
    /// After an interrupt the graph is sound, and another rebuild finishes the work.
    #[inline]
    pub fn rebuild(&mut self, stop: Stop) -> Result<usize> {
        let before = self.counts.merges;
        if !self.has_rebuilt_classes() {
            self.rebuild_classes(stop)?;
        }
        if self.has_stale_tables() {
            self.update_index(stop)?;
        }
        Ok(self.counts.merges - before)
    }

    fn rebuild_classes(&mut self, stop: Stop) -> Result<()> {
        loop {
            self.close_with_folds(stop)?;
            self.name_classes()?;
            self.repair_containers()?;
            let rows = self.closure.num_rows();
            if self.classes.containers.as_ref().is_none_or(|c| c.is_settled(rows))
                && self.closure.is_settled()
            {
                break;
            }
        }
        if self.budget.is_spent() { Ok(()) } else { self.spread_values(stop) }
    }

    /// It may leave new classes without ids.
    pub(crate) fn close_with_folds(&mut self, stop: Stop) -> Result<()> {
        self.close_congruence(stop)?;
        while self.has_constants_to_spread()
            && !self.budget.ran_out_of_work
            && !self.budget.is_out_of_time()
        {
            self.spread_constants(stop)?;
            self.close_congruence(stop)?;
            poll(stop)?;
        }
        // Without the memory for it, the graph only stays larger.
        _ = self.reclaim_if_due();
        let mut left = Contradiction::None;
        if !self.has_constants_to_spread() {
            self.folds.retries = Retries::default();
        } else if !matches!(self.contradiction, Contradiction::None) {
            left = Contradiction::Reported;
        }
        match std::mem::replace(&mut self.contradiction, left) {
            Contradiction::Found(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Runs the rounds to their fixed point.
    pub(crate) fn close_congruence(&mut self, stop: Stop) -> Result<()> {
        let mut work = 0;
        while !self.closure.is_settled() {
            if work >= ROWS_PER_POLL {
                poll(stop)?;
                work = 0;
            }
            self.closure.finish_unions(&self.workers);
            self.classes.reserve_merges(self.closure.num_dirty())?;
            self.note_dirty_rows()?;
            let merged = |loser, winner| self.classes.merge(loser, winner, None);
            let counts = self.closure.settle_once(&self.workers, merged);
            self.counts.merges += counts.merges;
            work += counts.examined;
        }
        self.pass_on_subsumed();
        Ok(())
    }

    /// A row with a new child may fold now, or have another value.
    fn note_dirty_rows(&mut self) -> Result<()> {
        if let Some(analyser) = &mut self.classes.analyser {
            self.closure.dirty_rows().try_for_each(|row| analyser.note_rewritten(row))?;
        }
        if self.has_folds() {
            for row in self.closure.dirty_rows() {
                let (op, children) = self.closure.row(row);
                if self.may_fold(op, children) {
                    memory::push(&mut self.folds.candidates, row)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn note_contradiction(&mut self, error: Error) {
        if matches!(self.contradiction, Contradiction::None) {
            self.contradiction = Contradiction::Found(error);
        }
    }

    /// Tells the proof log which entries a contradiction refuses, if it is the one to be reported.
    pub(super) fn note_refused(&mut self, entries: &[Entry]) {
        if let (Some(log), Contradiction::None) = (&mut self.log, &self.contradiction) {
            log.refused = entries.to_vec();
        }
    }

    /// Passes over the contradictions that follow from the unions so far: one has been reported.
    pub(crate) fn ignore_further_contradictions(&mut self) {
        self.contradiction = Contradiction::Reported;
    }

    #[inline]
    pub(crate) fn index(&self) -> &Arc<Index> {
        &self.index
    }

    /// The index is copied first if a search or a copy of the graph still has it.
    pub(crate) fn index_mut(&mut self) -> &mut Index {
        Arc::make_mut(&mut self.index)
    }

    /// The place of a relation in the index, which follows the graph's changes from now on.
    pub(crate) fn relation_for(&mut self, schema: Schema) -> usize {
        self.classes.changes.get_or_insert_default();
        self.index.find(schema).unwrap_or_else(|| self.index_mut().relation_for(schema))
    }

    /// The rows that the index was last updated with.
    pub(crate) fn indexed_rows(&self) -> usize {
        self.classes.changes.as_ref().map_or(0, |changes| changes.first_new_row)
    }

    /// Rebuilds, and starts a new epoch of the index if anything has changed.
    pub(crate) fn update_index(&mut self, stop: Stop) -> Result<()> {
        let mut merges = Ok(());
        loop {
            if !self.has_rebuilt_classes() {
                self.rebuild_classes(stop)?;
            }
            if !self.is_in_iteration {
                self.take_snapshot()?;
            }
            let changes = self.classes.changes.get_or_insert_default();
            let count = changes.merged.len() + changes.touched.len() + changes.hidden.len();
            if count + self.tables.written.len() == 0
                && changes.first_new_row == self.closure.num_rows()
                && self.index.epoch() > 0
                && !self.index.has_unfilled()
            {
                return merges;
            }
            self.apply_removals()?;
            merges = merges.and(self.merge_before_unions());
            let renewed = self.copy_changes_to_index()?;
            merges = merges.and(self.commit_tables(&renewed));
            // A merge that counts up would otherwise go on for ever.
            poll(stop)?;
        }
    }

    fn copy_changes_to_index(&mut self) -> Result<Vec<usize>> {
        let mut changes = self.classes.changes.take().unwrap_or_default();
        changes.touched.sort_unstable();
        changes.touched.dedup();
        let mut index = std::mem::take(self.index_mut());
        let renewed = index.update(self, &changes, &self.workers);
        *self.index_mut() = index;
        if renewed.is_ok() {
            (changes.first_new_row, self.counts.indexed_ids) =
                (self.closure.num_rows(), self.ids.len());
            changes.merged.clear();
            changes.touched.clear();
            changes.hidden.clear();
        }
        self.classes.changes = Some(changes);
        renewed
    }
}
