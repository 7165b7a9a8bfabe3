//! The search that every union-find here shares, and one whose roots are the least members.

use std::ops::Range;

use crate::Workers;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, COLUMN_GRAIN, LOOKAHEAD};

/// The root of `member`'s tree. On the way, `shorten` points every other member at its grandparent.
#[inline(always)]
pub(crate) fn root(
    mut member: u32,
    parent_of: impl Fn(u32) -> u32,
    shorten: impl Fn(u32, u32),
) -> u32 {
    loop {
        // A root is its own parent, so roots and their children take the same branch.
        let parent = parent_of(member);
        let grandparent = parent_of(parent);
        if parent == grandparent {
            return parent;
        }
        shorten(member, grandparent);
        member = grandparent;
    }
}

/// A union-find that threads can share. No parent is above its child.
#[derive(Clone, Copy)]
pub(crate) struct Sets<'a>(&'a [Word]);

impl<'a> Sets<'a> {
    pub fn over(parents: &'a mut [u32]) -> Self {
        Self(Word::view(parents))
    }

    #[inline(always)]
    pub fn prefetch(self, member: u32) {
        prefetch(self.0, member);
    }

    #[inline(always)]
    pub fn parent(self, member: u32) -> u32 {
        self.0[member as usize].get()
    }

    #[inline(always)]
    pub fn root(self, member: u32) -> u32 {
        root(member, |member| self.parent(member), |member, to| self.0[member as usize].set(to))
    }

    /// Joins two sets, and returns the root that was absorbed and the one that wasn't.
    #[inline(always)]
    pub fn join<const SHARED: bool>(self, [mut a, mut b]: [u32; 2]) -> Option<[u32; 2]> {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (absorbed, kept) = (a.max(b), a.min(b));
            if a == b {
                return None;
            } else if self.0[absorbed as usize].claim::<SHARED>(absorbed, kept) {
                return Some([absorbed, kept]);
            }
        }
    }

    pub fn join_all(self, len: usize, pair: impl Fn(usize) -> [u32; 2] + Sync, workers: &Workers) {
        if workers.shares(len, COLUMN_GRAIN) {
            workers.ranges(len, |range| self.join_range::<true>(range, &pair));
        } else {
            self.join_range::<false>(0..len, &pair);
        }
    }

    fn join_range<const SHARED: bool>(self, range: Range<usize>, pair: impl Fn(usize) -> [u32; 2]) {
        let mut pairs = ShortList::<[u32; 2], BATCH>::default();
        for batch in pieces(range.len(), BATCH) {
            for index in batch {
                let [a, b] = pair(range.start + index);
                self.prefetch(a);
                self.prefetch(b);
                pairs.push([a, b]);
            }
            pairs.take().iter().for_each(|&pair| _ = self.join::<SHARED>(pair));
        }
    }

    /// Links every member straight to its root.
    pub fn flatten(self, workers: &Workers) {
        // Halving by a plain store could undo another thread's final answer.
        let shorten = move |member: u32, to| self.0[member as usize].lower_to(to);
        workers.ranges(self.0.len(), move |members| {
            for member in members {
                self.prefetch(self.0[(member + LOOKAHEAD).min(self.0.len() - 1)].get());
                self.0[member].set(root(member as u32, |member| self.parent(member), shorten));
            }
        });
    }
}
