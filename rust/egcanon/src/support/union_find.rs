//! The search that every union-find here shares, and one whose roots are the least members.

use std::ops::Range;

use crate::Workers;
use crate::ids::Id;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, COLUMN_GRAIN, LOOKAHEAD};

/// The root of `member`'s tree. On the way, `shorten` points every other member at its grandparent.
#[inline]
pub(crate) fn root<T: Id>(mut member: T, parent_of: impl Fn(T) -> T, shorten: impl Fn(T, T)) -> T {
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
pub(crate) struct Sets<'a, T>(&'a [Word<T>]);

impl<'a, T: Id> Sets<'a, T> {
    pub fn over(parents: &'a mut [T]) -> Self {
        Self(Word::view(parents))
    }

    #[inline]
    pub fn prefetch(self, member: T) {
        prefetch(self.0, member);
    }

    #[inline]
    pub fn parent(self, member: T) -> T {
        self.0[member.index()].get()
    }

    #[inline]
    pub fn root(self, member: T) -> T {
        root(member, |member| self.parent(member), |member, to| self.0[member.index()].set(to))
    }

    /// Joins two sets, and returns the root that was absorbed and the one that wasn't.
    #[inline]
    pub fn join<const SHARED: bool>(self, [mut a, mut b]: [T; 2]) -> Option<[T; 2]> {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (absorbed, kept) = (a.max(b), a.min(b));
            if a == b {
                return None;
            } else if self.0[absorbed.index()].claim::<SHARED>(absorbed, kept) {
                return Some([absorbed, kept]);
            }
        }
    }

    pub fn join_all(self, len: usize, pair: impl Fn(usize) -> [T; 2] + Sync, workers: &Workers) {
        if workers.shares(len, COLUMN_GRAIN) {
            workers.ranges(len, |range| self.join_range::<true>(range, &pair));
        } else {
            self.join_range::<false>(0..len, &pair);
        }
    }

    fn join_range<const SHARED: bool>(self, range: Range<usize>, pair: impl Fn(usize) -> [T; 2]) {
        let mut pairs = ShortList::<[T; 2], BATCH>::default();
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
        let shorten = move |member: T, to| self.0[member.index()].lower_to(to);
        workers.ranges(self.0.len(), move |members| {
            for member in members {
                self.prefetch(self.0[(member + LOOKAHEAD).min(self.0.len() - 1)].get());
                self.0[member].set(root(
                    T::from_index(member),
                    |member| self.parent(member),
                    shorten,
                ));
            }
        });
    }
}
