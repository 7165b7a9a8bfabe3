//! A shortcut for a copy of a subgraph, which repeats its original's rows in order.

use std::ops::Range;

use super::lookup::Sweep;
use super::progress::Progress;
use crate::ids::{Id, Row};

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
        let columns = |start: usize| {
            let offsets = &self.offsets[start..][..=len];
            let children = &self.children[offsets[0] as usize..offsets[len] as usize];
            let heads = (&self.ops[start..][..len], &self.eclasses[start..][..len]);
            (
                heads,
                &offsets[1..][..len],
                offsets[0],
                children,
                &self.equal_rows.links()[start..][..len],
            )
        };
        let ((ops, eclasses), ends, first_slot, children, links) = columns(rows.start);
        let ((their_ops, their_classes), their_ends, their_first_slot, their_children, their_links) =
            columns(original);
        let slots = children.len().min(their_children.len());
        let (children, their_children) = (&children[..slots], &their_children[..slots]);
        let (classes, mut dropped, mut slot) = (self.classes, 0, 0);
        while dropped < len {
            let end = ends[dropped] - first_slot;
            let is_equal = ops[dropped] == their_ops[dropped]
                && end == their_ends[dropped] - their_first_slot
                && (slot..end as usize)
                    .all(|at| classes.are_joined(children[at], their_children[at]));
            if !is_equal {
                break;
            }
            // A row that isn't in the index yet is a root, and no other thread links it.
            links[dropped].set(their_links[dropped].get());
            progress
                .record_merge(classes.join::<SHARED>([eclasses[dropped], their_classes[dropped]]));
            (dropped, slot) = (dropped + 1, end as usize);
        }
        progress.tally.dropped_rows += dropped;
        progress.tally.dropped_slots += slot;
        dropped
    }
}
