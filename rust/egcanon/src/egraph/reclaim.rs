//! Frees the rows that rebuilds have dropped, so that memory follows the live ones.

use super::EGraph;
use super::classes::stand_in;
use super::reach::FirstRows;
use super::row_map::distinct_below;
use crate::ids::{ClassId, Id, Row};
use crate::tuning::{DROPPED_ROWS_KEPT, IDS_PER_DROPPED_ROW};
use crate::{Result, memory};

impl EGraph {
    /// Amortized: it costs the rows and ids, so it waits until about as many rows are dropped.
    #[inline]
    pub(super) fn reclaim_if_due(&mut self) -> Result<()> {
        let least =
            self.workers.scaled(DROPPED_ROWS_KEPT).max(self.ids.len() / IDS_PER_DROPPED_ROW);
        let is_due = self.closure.tally().dropped_rows > least.max(self.num_rows());
        if is_due { self.reclaim() } else { Ok(()) }
    }

    /// Keeps the first of each set of equal rows. The graph must be settled.
    #[cold]
    fn reclaim(&mut self) -> Result<()> {
        let (row_map, rows) = (self.row_map()?, self.num_rows());
        let mut least = memory::filled(rows, ClassId::NONE)?;
        self.costs = self.costs.merged(&row_map)?;
        self.counts.slots -= self.closure.tally().dropped_slots;
        self.closure.compact(&row_map, &self.workers);

        let moved = |row: Row| row_map[row.index()];
        let classes = self.classes.least.iter().zip(&row_map);
        for (&id, row) in classes.filter(|&(&id, _)| id != ClassId::NONE) {
            least[row.index()] = self.classes.first_row(id).map_or(id, |row| stand_in(moved(row)));
        }
        self.ids.move_rows(moved);
        self.given_rows.iter_mut().for_each(|row| *row = moved(*row));
        self.folds.candidates.iter_mut().for_each(|row| *row = moved(*row));
        for rows in [&mut self.hidden.subsumed, &mut self.hidden.deleted] {
            *rows = rows.map(|row| row_map[row].index());
        }
        self.classes.constants.move_rows(moved);
        let below = |end: usize| distinct_below(&row_map, end);
        self.classes.analyser.iter_mut().for_each(|analyser| analyser.move_rows(&row_map, below));
        self.classes.containers.iter_mut().for_each(|c| c.first_new_row = below(c.first_new_row));
        if let Some(changes) = &mut self.classes.changes {
            changes.first_new_row = below(changes.first_new_row);
        }
        self.counts.named_rows = below(self.counts.named_rows);
        (self.classes.least, self.classes.members) = (least, None);
        self.hidden.pairs_passed = 0;
        self.first_rows = FirstRows::default();
        Ok(())
    }
}
