//! For each root class, a linked list of the live rows that have it as a child.

use bytemuck::Zeroable;

use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::union_find::Sets;
use crate::support::word::Word;
use crate::tuning::{BATCH, COLUMN_GRAIN};
use crate::{Image, Result, Workers};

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
    pub fn of(
        image: &Image,
        classes: Sets<DenseId>,
        is_live: impl Fn(Row) -> bool + Sync,
        workers: &Workers,
    ) -> Result<Self> {
        let (children, rows) = (image.dense()?.child_classes(), image.num_rows());
        let heads = workers.zeroed(classes.len())?;
        let lists = Self { heads, entries: workers.zeroed(children.len() + 1)? };
        let is_shared = workers.shares(rows, COLUMN_GRAIN);
        let slots = |start: usize| {
            let [start, end] =
                [start, start + BATCH].map(|row| image.child_offsets()[row.min(rows)]);
            children[start as usize..end as usize].iter().copied()
        };
        workers.for_work(rows, COLUMN_GRAIN).ranges(rows, |rows| {
            for start in rows.clone().step_by(BATCH) {
                slots(start + BATCH).for_each(|child| classes.prefetch(child));
                slots(start).for_each(|child| prefetch(&lists.heads, classes.parent(child)));
                let batch = (start..rows.end.min(start + BATCH)).map(Row::from_index);
                for row in batch.filter(|&row| is_live(row)) {
                    for slot in image.slots_of(row.index()) {
                        let (head, link) =
                            (&lists.heads[classes.root(children[slot]).index()], slot as u32 + 1);
                        let next = if is_shared {
                            head.swap::<true>(link)
                        } else {
                            head.swap::<false>(link)
                        };
                        lists.entries[slot + 1].row.set(row);
                        lists.entries[slot + 1].next.set(next);
                    }
                }
            }
        });
        Ok(lists)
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
