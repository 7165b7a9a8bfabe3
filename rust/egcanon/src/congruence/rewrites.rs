//! Canonical rewrites: every use of an absorbed class is pointed at its new leader.

use super::Closure;
use super::node::{CLEAN, DIRTY, WIDE_USE, halves};
use crate::Workers;
use crate::image::dense::NONE;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::tuning::{BATCH, THIN_STEP};

/// A walk along one loser's use list.
#[derive(Clone, Copy, Default)]
struct Walk {
    first: u32,
    at: u32,
    leader: u32,
}

impl Closure {
    /// Rewrites the uses of every absorbed class, and returns how many classes those were.
    #[inline(always)]
    pub(super) fn rewrite_losers(&mut self, workers: &Workers) -> usize {
        let losers = self.losers.items();
        let merges = losers.len();
        if merges < THIN_STEP {
            for loser in losers {
                let mut walk = self.start_walk(loser.get());
                while walk.at != NONE {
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
    fn rewrite_many<const SHARED: bool>(&self, losers: &[Word]) {
        let mut walks = [Walk::default(); BATCH];
        let mut active = 0;
        let mut dirty = ShortList::<u32, BATCH>::default();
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
                active += usize::from(walks[active].at != NONE);
            }
            for index in 0..std::mem::take(&mut active) {
                let mut walk = walks[index];
                let (entry, is_new) = self.advance::<SHARED>(&mut walk);
                dirty.push_if(is_new, entry);
                self.prefetch_use(walk.at);
                walks[active] = walk;
                active += usize::from(walk.at != NONE);
            }
            self.dirty.extend::<SHARED>(dirty.take());
        }
    }

    #[inline(always)]
    fn prefetch_use(&self, at: u32) {
        // The end of a list looks like a wide use, and neither is worth a prefetch.
        prefetch(&self.nodes, if at & WIDE_USE == 0 { at / 2 } else { 0 });
    }

    #[inline(always)]
    fn start_walk(&self, loser: u32) -> Walk {
        let leader = self.find(loser);
        let (loser, winner) = (self.node(loser), self.node(leader));
        winner.absorb_weight(loser);
        Walk { first: loser.uses.get(), at: loser.uses.get(), leader }
    }

    /// Rewrites one use, and after the last hands the whole list to the leader.
    /// Returns the row's entry for the dirty list, and whether it needs one.
    #[inline(always)]
    fn advance<const SHARED: bool>(&self, walk: &mut Walk) -> (u32, bool) {
        let (next, entry, is_new) = if walk.at & WIDE_USE == 0 {
            let (node, position) = (self.node(walk.at / 2), walk.at as usize % 2);
            node.children[position].set(walk.leader);
            let is_new = node.state() == CLEAN;
            if is_new {
                node.set_state(DIRTY[position]);
            }
            (&node.next[position], walk.at, is_new)
        } else {
            self.rewrite_wide::<SHARED>(walk.at & !WIDE_USE, walk.leader)
        };
        walk.at = next.get();
        if walk.at == NONE {
            next.set(self.node(walk.leader).uses.swap::<SHARED>(walk.first));
        }
        (entry, is_new)
    }

    #[inline]
    fn rewrite_wide<const SHARED: bool>(&self, index: u32, leader: u32) -> (&Word, u32, bool) {
        let slot = &self.wide[index as usize];
        let node = self.node(slot.row.get());
        let position = index - node.wide_slots().start as u32;
        let term = |child| halves(self.hasher.term(node.is_commutative(), position, child));
        let (old, new) = (term(slot.child.swap::<false>(leader)), term(leader));
        for half in 0..2 {
            node.children[half].add::<SHARED>(new[half].wrapping_sub(old[half]));
        }
        (&slot.next, 2 * slot.row.get(), node.claim_dirty())
    }
}
