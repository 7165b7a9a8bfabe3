//! Union compaction: a union-find over rows that threads can share.

use std::sync::atomic::Ordering::Relaxed;

use super::Closure;
use crate::ids::{Leader, Row};
use crate::memory::prefetch;
use crate::support::hash::pack;
use crate::support::short_list::ShortList;
use crate::support::union_find;
use crate::tuning::BATCH;

impl Closure {
    /// The leader of `row`'s class.
    #[inline]
    pub fn find(&self, row: impl Into<Row>) -> Leader {
        // Racing writers are harmless: whichever wins, the link still leads to an ancestor.
        let link = |row: Row| &self.node(row).parent;
        union_find::root(row.into(), |row| link(row).get(), |row, to| link(row).set(to)).as_leader()
    }

    /// The next row on the way to `row`'s leader, which is usually that leader.
    #[inline]
    pub fn parent(&self, row: Row) -> Row {
        self.node(row).parent.get()
    }

    /// Joins two rows' classes, and returns the leader that was absorbed and the one that wasn't.
    ///
    /// Ranks don't change until the rewrites, so links follow one total order and form no cycle.
    #[inline(always)]
    fn unite<const SHARED: bool>(&self, a: Row, b: Row) -> Option<(Leader, Leader)> {
        let (mut a, mut b) = (self.find(a), self.find(b));
        while a != b {
            let priority =
                |leader: Leader| pack(!leader.0, self.node(leader).rank.load(Relaxed).into());
            let (loser, winner) = if priority(a) < priority(b) { (a, b) } else { (b, a) };
            if self.node(loser).parent.claim::<SHARED>(loser.row(), winner.row()) {
                return Some((loser, winner));
            }
            (a, b) = (self.find(a), self.find(b));
        }
        None
    }

    /// Joins one pair, and prefetches the rows that the next round will compare.
    #[inline]
    pub fn unite_and_prefetch(&self, a: Row, b: Row) -> Option<(Leader, Leader)> {
        let (loser, winner) = self.unite::<false>(a, b)?;
        prefetch(&self.nodes, self.node(loser).uses.get().row());
        prefetch(&self.nodes, self.node(winner).uses.get().row());
        self.losers.extend::<false>(&[loser]);
        Some((loser, winner))
    }

    #[inline]
    pub(super) fn unite_batch<const SHARED: bool>(&self, pairs: &[[Row; 2]]) {
        let mut losers = ShortList::<Leader, BATCH>::default();
        for &[a, b] in pairs {
            if let Some((loser, _)) = self.unite::<SHARED>(a, b) {
                losers.push(loser);
            }
        }
        self.losers.extend::<SHARED>(losers.take());
    }
}
