//! The search that every union-find here shares, and one whose roots are the least members.

use std::ops::Range;

use crate::Workers;
use crate::ids::Id;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, COLUMN_GRAIN};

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

    /// Each member's link. A root may be linked to any lower member.
    pub fn links(self) -> &'a [Word<T>] {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.len()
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

    /// It is quickest where `earlier` is the root, as a copy's original is.
    #[inline]
    pub fn are_joined(self, later: T, earlier: T) -> bool {
        let parent = self.parent(later);
        parent == earlier || parent == self.parent(earlier) || self.have_one_root(parent, earlier)
    }

    #[inline(never)]
    fn have_one_root(self, a: T, b: T) -> bool {
        self.root(a) == self.root(b)
    }

    /// Joins two sets, and returns the root that was absorbed.
    #[inline]
    pub fn join<const SHARED: bool>(self, [a, b]: [T; 2]) -> Option<T> {
        let (high, low) = (a.max(b), a.min(b));
        if high != low && self.try_link::<SHARED>(high, self.parent(low)) {
            return Some(high);
        }
        self.join_roots::<SHARED>(a, b)
    }

    /// Puts `high` under a lower member, if it is a root. A root is the least of its set, so the
    /// lower member is in another, and its own root needn't be looked for.
    #[inline]
    fn try_link<const SHARED: bool>(self, high: T, low: T) -> bool {
        let link = &self.0[high.index()];
        link.get() == high && link.claim::<SHARED>(high, low)
    }

    #[inline(never)]
    fn join_roots<const SHARED: bool>(self, mut a: T, mut b: T) -> Option<T> {
        loop {
            (a, b) = (self.root(a), self.root(b));
            if a == b {
                return None;
            } else if self.try_link::<SHARED>(a.max(b), a.min(b)) {
                return Some(a.max(b));
            }
        }
    }

    /// Joins `pair(0)` to `pair(len - 1)`, and returns how many sets that absorbed.
    pub fn join_all(
        self,
        len: usize,
        pair: impl Fn(usize) -> [T; 2] + Sync,
        workers: &Workers,
    ) -> usize {
        if workers.shares(len, COLUMN_GRAIN) {
            workers.sum(len, |range| self.join_range::<true>(range, &pair))
        } else {
            self.join_range::<false>(0..len, &pair)
        }
    }

    fn join_range<const SHARED: bool>(
        self,
        range: Range<usize>,
        pair: impl Fn(usize) -> [T; 2],
    ) -> usize {
        let (mut pairs, mut others) =
            <(ShortList<[T; 2], BATCH>, ShortList<[T; 2], BATCH>)>::default();
        let mut absorbed = 0;
        for batch in pieces(range.len(), BATCH) {
            pairs.refill(batch.map(|index| {
                let [a, b] = pair(range.start + index);
                self.prefetch(a.max(b));
                [a.max(b), a.min(b)]
            }));
            absorbed += pairs.len();
            others.refill(pairs.take().iter().copied().filter(|&[high, low]| {
                let is_linked = high != low && self.try_link::<SHARED>(high, low);
                if !is_linked {
                    self.prefetch(self.parent(high));
                    self.prefetch(low);
                }
                !is_linked
            }));
            let is_redundant = |&&[a, b]: &&[T; 2]| self.join_roots::<SHARED>(a, b).is_none();
            absorbed -= others.take().iter().filter(is_redundant).count();
        }
        absorbed
    }

    /// Links every member straight to its root.
    pub fn flatten(self, workers: &Workers) {
        // Halving by a plain store could undo another thread's final answer.
        let shorten = move |member: T, to| self.0[member.index()].lower_to(to);
        workers.ranges(self.0.len(), move |members| {
            for link in &self.0[members] {
                let parent = link.get();
                let grandparent = self.parent(parent);
                if parent != grandparent {
                    link.set(root(grandparent, |member| self.parent(member), shorten));
                }
            }
        });
    }
}
