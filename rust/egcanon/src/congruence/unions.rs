//! Union compaction: a union-find over rows that threads can share.

use std::sync::atomic::Ordering::Relaxed;

use super::Closure;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::union_find;
use crate::tuning::BATCH;

impl Closure {
    /// The leader of `row`'s class.
    #[inline(always)]
    pub fn find(&self, row: u32) -> u32 {
        // Racing writers are harmless: whichever wins, the link still leads to an ancestor.
        let link = |row| &self.node(row).parent;
        union_find::root(row, |row| link(row).get(), |row, to| link(row).set(to))
    }

    /// The next row on the way to `row`'s leader, which is usually that leader.
    #[inline(always)]
    pub fn parent(&self, row: u32) -> u32 {
        self.node(row).parent.get()
    }

    /// Joins two rows' classes, and returns the leader that was absorbed and the one that wasn't.
    ///
    /// Ranks stand still until the rewrites, so links follow one total order and form no cycle.
    #[inline(always)]
    fn unite<const SHARED: bool>(&self, mut a: u32, mut b: u32) -> Option<(u32, u32)> {
        loop {
            (a, b) = (self.find(a), self.find(b));
            if a == b {
                return None;
            }
            let priority = |row: u32| {
                crate::support::hash::pack(!row, self.node(row).rank.load(Relaxed).into())
            };
            let (loser, winner) = if priority(a) < priority(b) { (a, b) } else { (b, a) };
            if self.node(loser).parent.claim::<SHARED>(loser, winner) {
                return Some((loser, winner));
            }
        }
    }

    /// Joins one pair, and starts to load the rows that the next round will compare.
    #[inline(always)]
    pub fn unite_and_prefetch(&self, a: u32, b: u32) -> Option<(u32, u32)> {
        let (loser, winner) = self.unite::<false>(a, b)?;
        prefetch(&self.nodes, self.node(loser).uses.get() / 2);
        prefetch(&self.nodes, self.node(winner).uses.get() / 2);
        self.losers.extend::<false>(&[loser]);
        Some((loser, winner))
    }

    #[inline]
    pub(super) fn unite_batch<const SHARED: bool>(&self, pairs: &[[u32; 2]]) {
        let mut losers = ShortList::<u32, BATCH>::default();
        for &[a, b] in pairs {
            if let Some((loser, _)) = self.unite::<SHARED>(a, b) {
                losers.push(loser);
            }
        }
        self.losers.extend::<SHARED>(losers.take());
    }
}
