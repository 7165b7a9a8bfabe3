//! For each root class, a linked list of the live rows that have it as a child.

use bytemuck::Zeroable;

use super::lookup::Sweep;
use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, COLUMN_GRAIN};
use crate::{Result, Workers};

#[derive(Zeroable)]
struct Entry {
    row: Word<Row>,
    next: Word,
}

pub(super) struct ParentLists {
    /// Each list's first entry.
    heads: Vec<Word>,
    /// Child slot `s` has entry `s + 1`, so that 0 ends a list.
    entries: Vec<Entry>,
}

impl ParentLists {
    pub fn of(sweep: &Sweep, workers: &Workers) -> Result<Self> {
        let heads = workers.zeroed(sweep.classes.len())?;
        let lists = Self { heads, entries: workers.zeroed(sweep.children.len() + 1)? };
        let rows = sweep.ops.len();
        if workers.shares(rows, COLUMN_GRAIN) {
            workers.ranges(rows, |rows| lists.link::<true>(sweep, rows));
        } else {
            lists.link::<false>(sweep, 0..rows);
        }
        Ok(lists)
    }

    fn link<const SHARED: bool>(&self, sweep: &Sweep, rows: std::ops::Range<usize>) {
        for batch in pieces(rows.len(), BATCH) {
            let batch = rows.start + batch.start..rows.start + batch.end;
            sweep.prefetch_children(batch.end..batch.end + BATCH);
            let children = &sweep.children
                [sweep.offsets[batch.start] as usize..sweep.offsets[batch.end] as usize];
            children.iter().for_each(|&child| prefetch(&self.heads, sweep.classes.parent(child)));
            for row in batch.map(Row::from_index).filter(|&row| sweep.is_live(row)) {
                for (slot, class) in sweep.slots_of(row).zip(sweep.roots_of_children(row)) {
                    let entry = &self.entries[slot + 1];
                    entry.row.set(row);
                    entry.next.set(self.heads[class.index()].swap::<SHARED>(slot as u32 + 1));
                }
            }
        }
    }

    #[inline]
    pub fn prefetch(&self, classes: &[DenseId]) {
        classes.iter().for_each(|class| prefetch(&self.entries, self.heads[class.index()].get()));
    }

    /// Moves to `root`'s list the parents of `class` that `keeps`. Returns how many it visited.
    #[inline]
    pub fn move_to(
        &self,
        class: DenseId,
        root: DenseId,
        mut keeps: impl FnMut(Row) -> Result<bool>,
    ) -> Result<usize> {
        let (mut at, mut visited) = (self.heads[class.index()].swap::<false>(0), 0);
        while at != 0 {
            let entry = &self.entries[at as usize];
            let next = entry.next.get();
            if keeps(entry.row.get())? {
                entry.next.set(self.heads[root.index()].swap::<false>(at));
            }
            (at, visited) = (next, visited + 1);
        }
        Ok(visited)
    }
}
