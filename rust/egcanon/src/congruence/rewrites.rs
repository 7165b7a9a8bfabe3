//! Canonical rewrites: every use of an absorbed class is pointed at its new leader.

use super::Closure;
use super::node::{CLEAN, DIRTY, halves};
use crate::Workers;
use crate::ids::{Id, Leader, Row, Use};
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::tuning::{BATCH, SMALL_STEP};

/// A walk along one loser's parent list.
#[derive(Clone, Copy, Default)]
struct Walk {
    first: Use,
    at: Use,
    leader: Leader,
}

impl Closure {
    /// Rewrites the uses of every absorbed class, and returns how many classes those were.
    #[inline(always)]
    pub(super) fn rewrite_losers(&mut self, workers: &Workers) -> usize {
        let losers = self.losers.items();
        let merges = losers.len();
        if merges < SMALL_STEP {
            for loser in losers {
                let mut walk = self.start_walk(loser.get());
                while walk.at != Use::NONE {
                    let (entry, is_new) = self.advance::<false>(&mut walk);
                    if is_new {
                        self.dirty.extend::<false>(&[entry]);
                    }
                }
            }
        } else if self.shares(merges, workers) {
            let tasks = losers.chunks(workers.round_grain(merges));
            workers.each(tasks, |losers| self.rewrite_many::<true>(losers));
        } else {
            self.rewrite_many::<false>(losers);
        }
        self.losers.clear();
        self.tally.merged_classes += merges;
        merges
    }

    /// Takes a step along each of many lists in turn, so that their cache misses overlap.
    #[inline(never)]
    fn rewrite_many<const SHARED: bool>(&self, losers: &[Word<Leader>]) {
        let mut walks = [Walk::default(); BATCH];
        let mut active = 0;
        let mut dirty = ShortList::<Use, BATCH>::default();
        let mut started = 0;
        losers.iter().take(BATCH).for_each(|loser| prefetch(&self.nodes, loser.get()));
        while started < losers.len() || active > 0 {
            let fresh = started..losers.len().min(started + BATCH - active);
            started = fresh.end;
            for index in fresh.clone() {
                prefetch(&self.nodes, losers[(index + BATCH).min(losers.len() - 1)].get());
                let loser = self.node(losers[index].get());
                prefetch(&self.nodes, loser.parent.get());
                self.prefetch_use(loser.uses.get());
            }
            for loser in &losers[fresh] {
                walks[active] = self.start_walk(loser.get());
                active += usize::from(walks[active].at != Use::NONE);
            }
            for index in 0..std::mem::take(&mut active) {
                let mut walk = walks[index];
                let (entry, is_new) = self.advance::<SHARED>(&mut walk);
                dirty.push_if(is_new, entry);
                self.prefetch_use(walk.at);
                walks[active] = walk;
                active += usize::from(walk.at != Use::NONE);
            }
            self.dirty.extend::<SHARED>(dirty.take());
        }
    }

    #[inline]
    fn prefetch_use(&self, at: Use) {
        // The end of a list looks like a wide use, and neither is worth a prefetch.
        prefetch(&self.nodes, if at.is_narrow() { at.row() } else { Row(0) });
    }

    #[inline]
    fn start_walk(&self, loser: Leader) -> Walk {
        let leader = self.find(loser);
        let (loser, winner) = (self.node(loser), self.node(leader));
        winner.absorb_weight(loser);
        Walk { first: loser.uses.get(), at: loser.uses.get(), leader }
    }

    /// Rewrites one use, and after the last hands the whole list to the leader.
    /// Returns the row's entry for the dirty list, and whether it needs one.
    #[inline(always)]
    fn advance<const SHARED: bool>(&self, walk: &mut Walk) -> (Use, bool) {
        let (next, entry, is_new) = if walk.at.is_narrow() {
            let (node, position) = (self.node(walk.at.row()), walk.at.position());
            node.children[position].set(walk.leader);
            let is_new = node.state() == CLEAN;
            if is_new {
                node.set_state(DIRTY[position]);
            }
            (&node.next[position], walk.at, is_new)
        } else {
            self.rewrite_wide::<SHARED>(walk.at.wide_slot(), walk.leader)
        };
        walk.at = next.get();
        if walk.at == Use::NONE {
            next.set(self.node(walk.leader).uses.swap::<SHARED>(walk.first));
        }
        (entry, is_new)
    }

    #[inline]
    fn rewrite_wide<const SHARED: bool>(
        &self,
        index: usize,
        leader: Leader,
    ) -> (&Word<Use>, Use, bool) {
        let slot = &self.wide[index];
        let node = self.node(slot.row.get());
        let position = (index - node.wide_slots().start) as u32;
        let term = |child| halves(self.hasher.term(node.is_commutative(), position, child));
        let (old, new) = (term(slot.child.swap::<false>(leader)), term(leader));
        for half in 0..2 {
            node.children[half].add::<SHARED>(new[half].wrapping_sub(old[half]));
        }
        (&slot.next, Use::narrow(slot.row.get(), 0), node.claim_dirty())
    }
}
