//! Frees the rows that rebuilds have dropped, so that memory follows the live ones.

use super::EGraph;
use crate::congruence::Closure;
use crate::ids::{ClassId, Id, Row};
use crate::support::hash::Hasher;
use crate::tuning::{DROPPED_ROWS_KEPT, IDS_PER_DROPPED_ROW};
use crate::{Image, Result, memory};

impl EGraph {
    /// Amortized: it costs the rows and ids, so it waits until about as many rows are dropped.
    #[inline]
    pub(super) fn reclaim_if_due(&mut self) -> Result<()> {
        let least =
            self.workers.scaled(DROPPED_ROWS_KEPT).max(self.ids.len() / IDS_PER_DROPPED_ROW);
        let is_due = self.closure.tally().dropped_rows > least.max(self.num_rows());
        if is_due { self.reclaim() } else { Ok(()) }
    }

    /// Loads the distinct rows, in order, into a new closure. The graph must be settled.
    #[cold]
    fn reclaim(&mut self) -> Result<()> {
        let (row_map, rows) = (self.row_map()?, self.num_rows());
        // A class goes by its leader's new place, which is one of its own rows.
        let columns = self.columns(&row_map, |leader| row_map[leader.index()].0)?;
        let (slots, image) = (columns.children.len(), Image::trusted(columns, self.num_classes()));
        let mut closure = Closure::new(Hasher::random());
        closure.load(&image, &[], &self.workers, &mut || false)?;
        drop(image);
        closure.set_capacity(2 * rows, &self.workers)?;
        closure.round(&self.workers);
        let mut least = memory::filled(rows, ClassId::NONE)?;
        let classes = self.classes.least.iter().zip(&row_map);
        for (&id, &row) in classes.filter(|&(&id, _)| id != ClassId::NONE) {
            least[closure.find(row).index()] = id;
        }
        self.costs = self.costs.merged(&row_map)?;

        let moved = |row: Row| row_map[row.index()];
        let distinct_below =
            |end: usize| row_map[..end].iter().max().map_or(0, |last| last.index() + 1);
        self.ids.move_rows(moved);
        self.given_rows.iter_mut().for_each(|row| *row = moved(*row));
        self.subsumed = self.subsumed.drain().map(moved).collect();
        if let Some(changes) = &mut self.classes.changes {
            changes.first_new_row = distinct_below(changes.first_new_row);
        }
        (self.counts.named_rows, self.counts.slots) =
            (distinct_below(self.counts.named_rows), slots);
        (self.closure, self.classes.least, self.classes.members) = (closure, least, None);
        self.subsumed_pairs = 0;
        Ok(())
    }
}
