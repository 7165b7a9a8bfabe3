//! A shortcut for a copy of a subgraph, which repeats its original's rows in order.

use std::ops::Range;

use super::lookup::Sweep;
use super::progress::Progress;
use crate::ids::{DenseId, Id, Row};
use crate::support::word::Word;

impl Sweep<'_> {
    /// If the row before `rows` was dropped, this compares them with the rows after its equal,
    /// which takes no hash and no index. Returns the first row that it didn't drop.
    #[inline]
    pub fn follow_copy<const SHARED: bool>(
        &self,
        rows: Range<usize>,
        progress: &mut Progress,
    ) -> usize {
        let Some(before) = rows.start.checked_sub(1) else { return rows.start };
        let original = self.equal_rows.parent(Row::from_index(before)).index() + 1;
        if original > before || rows.is_empty() || self.ops[original] != self.ops[rows.start] {
            return rows.start;
        }
        rows.start + self.drop_repeats::<SHARED>(rows, original, progress)
    }

    /// Drops rows for as long as they equal those from `original` on, and returns how many.
    #[inline(never)]
    fn drop_repeats<const SHARED: bool>(
        &self,
        rows: Range<usize>,
        original: usize,
        progress: &mut Progress,
    ) -> usize {
        let len = rows.len();
        let (ours, theirs) = (self.stretch(rows.start, len), self.stretch(original, len));
        let (classes, mut dropped, mut slot) = (self.classes, 0, 0);
        while dropped < len {
            let end = ours.end(dropped);
            let is_equal = ours.ops[dropped] == theirs.ops[dropped]
                && end == theirs.end(dropped)
                && (slot..end).all(|at| classes.are_joined(ours.children[at], theirs.children[at]));
            if !is_equal {
                break;
            }
            // A row that isn't in the index yet is a root, and no other thread links it.
            ours.links[dropped].set(theirs.links[dropped].get());
            let absorbed =
                classes.join::<SHARED>([ours.eclasses[dropped], theirs.eclasses[dropped]]);
            progress.record_merge(absorbed);
            (dropped, slot) = (dropped + 1, end);
        }
        progress.tally.dropped_rows += dropped;
        progress.tally.dropped_slots += slot;
        dropped
    }

    #[inline]
    fn stretch(&self, start: usize, len: usize) -> Stretch<'_> {
        let first_slot = self.offsets[start];
        Stretch {
            ops: &self.ops[start..][..len],
            eclasses: &self.eclasses[start..][..len],
            links: &self.equal_rows.links()[start..][..len],
            ends: &self.offsets[start + 1..][..len],
            first_slot,
            children: &self.children[first_slot as usize..],
        }
    }
}

/// The columns of some consecutive rows.
struct Stretch<'a> {
    ops: &'a [u32],
    eclasses: &'a [DenseId],
    links: &'a [Word<Row>],
    ends: &'a [u32],
    first_slot: u32,
    children: &'a [DenseId],
}

impl Stretch<'_> {
    /// Where a row's children end in `children`.
    #[inline]
    fn end(&self, row: usize) -> usize {
        (self.ends[row] - self.first_slot) as usize
    }
}
