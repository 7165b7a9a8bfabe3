//! Signature buckets: each dirty row either finds an equal row and is dropped, or enters the table.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Closure;
use super::node::{CLEAN, DEAD, DIRTY, Key, Node, WIDE_USE};
use super::table::Probe;
use crate::Workers;
use crate::congruence::compare::same_children;
use crate::image::dense::NONE;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, LOOKAHEAD, THIN_STEP};

/// What some of the dirty rows came to.
#[derive(Default)]
struct Examined {
    rows: usize,
    dropped_slots: usize,
}

impl Closure {
    /// Examines every dirty row, and joins the classes of those that are equal.
    /// Returns the number of rows examined and of pairs found.
    #[inline(always)]
    pub(super) fn bucket_dirty_rows(&mut self, workers: &Workers) -> (usize, usize) {
        let listed = self.num_dirty();
        if !self.table.has_room(listed) {
            self.refill_table(workers);
        }
        let examined = if listed < THIN_STEP && !self.all_dirty {
            self.bucket_few()
        } else {
            self.bucket_many(listed, workers)
        };
        let pairs = self.pairs.len() / 2 - self.tally.dropped_rows;
        self.tally.dropped_rows += pairs;
        self.tally.dropped_slots += examined.dropped_slots;
        self.table.filled += examined.rows - pairs;
        self.dirty.clear();
        self.all_dirty = false;
        (examined.rows, pairs)
    }

    #[inline(always)]
    fn bucket_few(&self) -> Examined {
        let mut examined = Examined::default();
        for entry in self.dirty.items() {
            let (row, position) = (entry.get() / 2, entry.get() as usize % 2);
            let node = self.node(row);
            if node.state() != DIRTY[position] {
                continue;
            }
            examined.rows += 1;
            let key = node.key();
            let equal = self.equal_neighbour(node, position, key).or_else(|| {
                self.find_or_insert::<false>(row, self.table.probe(key.hash(&self.hasher)))
            });
            if let Some(equal) = equal {
                node.set_state(DEAD);
                examined.dropped_slots += node.arity();
                self.pairs.extend::<false>(&[row, equal]);
                self.prefetch_ahead_of(row);
                self.prefetch_ahead_of(equal);
                self.unite_and_prefetch(row, equal);
            }
        }
        examined
    }

    /// The next row that uses the same child, if it is the equal. In a thin cascade it usually
    /// is, and it is in cache, where the table would cost two misses that nothing overlaps.
    #[inline(always)]
    fn equal_neighbour(&self, node: &Node, position: usize, key: Key) -> Option<u32> {
        let next = node.next[position].get();
        if key.is_wide() || next & WIDE_USE != 0 {
            return None;
        }
        let neighbour = self.node(next / 2);
        (neighbour.state() == CLEAN && neighbour.key() == key).then_some(next / 2)
    }

    #[inline(never)]
    fn bucket_many(&self, listed: usize, workers: &Workers) -> Examined {
        if !self.shares(listed, workers) {
            return self.bucket_range::<false>(0..listed);
        }
        let (rows, dropped_slots) = (AtomicUsize::new(0), AtomicUsize::new(0));
        workers.each(pieces(listed, workers.round_grain(listed)), |range| {
            let examined = self.bucket_range::<true>(range);
            rows.fetch_add(examined.rows, Relaxed);
            dropped_slots.fetch_add(examined.dropped_slots, Relaxed);
        });
        Examined { rows: rows.into_inner(), dropped_slots: dropped_slots.into_inner() }
    }

    /// A pipeline: a row's node is fetched, later its table slot, and later still it is probed.
    /// Rows that meet their tag wait as suspects, while the rows that they may equal are fetched.
    fn bucket_range<const SHARED: bool>(&self, range: Range<usize>) -> Examined {
        const DELAY: usize = LOOKAHEAD / 2;
        let dirty = self.dirty.items();
        let entry =
            |index: usize| if self.all_dirty { 2 * index as u32 } else { dirty[index].get() };
        let mut examined = Examined::default();
        let mut fetching = [(NONE, Probe::default()); DELAY];
        let mut suspects = ShortList::<(u32, Probe), BATCH>::default();
        for index in range.start..range.end + DELAY {
            let mut started = (NONE, Probe::default());
            if index < range.end {
                prefetch(&self.nodes, entry((index + DELAY).min(range.end - 1)) / 2);
                let (row, position) = (entry(index) / 2, entry(index) as usize % 2);
                let node = self.node(row);
                let probe = self.table.probe(node.key().hash(&self.hasher));
                self.table.prefetch(probe);
                started = (if node.state() == DIRTY[position] { row } else { NONE }, probe);
            }
            let (row, mut probe) = std::mem::replace(&mut fetching[index % DELAY], started);
            if row == NONE {
                continue;
            }
            examined.rows += 1;
            match self.table.seek(&mut probe) {
                None if self.table.claim::<SHARED>(probe, row) => self.node(row).set_state(CLEAN),
                other => {
                    prefetch(&self.nodes, other.unwrap_or(row));
                    prefetch(&self.nodes, self.node(row).parent.get());
                    suspects.push((row, probe));
                    if suspects.len() == BATCH {
                        examined.dropped_slots += self.compare::<SHARED>(suspects.take());
                    }
                }
            }
        }
        examined.dropped_slots += self.compare::<SHARED>(suspects.take());
        examined
    }

    /// Drops the suspects that do equal another row, and returns how many child slots they had.
    fn compare<const SHARED: bool>(&self, suspects: &[(u32, Probe)]) -> usize {
        let mut pairs = ShortList::<[u32; 2], BATCH>::default();
        let mut dropped_slots = 0;
        for &(row, probe) in suspects {
            if let Some(equal) = self.find_or_insert::<SHARED>(row, probe) {
                self.node(row).set_state(DEAD);
                dropped_slots += self.node(row).arity();
                prefetch(&self.nodes, self.node(equal).parent.get());
                pairs.push([row, equal]);
            }
        }
        let pairs = pairs.take();
        self.pairs.extend::<SHARED>(pairs.as_flattened());
        self.unite_batch::<SHARED>(pairs);
        dropped_slots
    }

    /// The row that `row` equals and yields to. With none, `row` is left clean and in the table.
    ///
    /// Equal rows walk one probe path, and keys stand still during this step, so on any number of
    /// threads they pick the same winner: the clean one, or else the first on the path. A dirty
    /// row is on the path if it has just entered, or through a stale entry with the same tag.
    #[inline(always)]
    fn find_or_insert<const SHARED: bool>(&self, row: u32, mut probe: Probe) -> Option<u32> {
        let node = self.node(row);
        let key = node.key();
        let mut first_dirty = None;
        loop {
            let Some(other) = self.table.seek(&mut probe) else {
                if first_dirty.is_some() || self.table.claim::<SHARED>(probe, row) {
                    break;
                }
                continue;
            };
            let candidate = self.node(other);
            let state = candidate.state();
            let equal = state != DEAD
                && candidate.key() == key
                && (!key.is_wide() || other == row || self.same_wide(node, candidate));
            if equal && state == CLEAN {
                return Some(other);
            }
            if equal {
                first_dirty.get_or_insert(other);
            }
            self.table.step(&mut probe);
        }
        let winner = first_dirty.filter(|&winner| winner != row);
        if winner.is_none() {
            node.set_state(CLEAN);
        }
        winner
    }

    #[inline(never)]
    pub(super) fn same_wide(&self, ours: &Node, theirs: &Node) -> bool {
        let children =
            |node: &Node| self.wide[node.wide_slots()].iter().map(|slot| slot.child.get());
        same_children(ours.is_commutative(), children(ours), children(theirs))
    }

    /// Rids the table of stale entries. Each of those paid for a share of this.
    #[cold]
    pub(super) fn refill_table(&mut self, workers: &Workers) {
        self.table.clear(workers);
        let mut clean = ShortList::<(u32, Probe), BATCH>::default();
        for rows in pieces(self.rows, BATCH) {
            for row in rows {
                let node = &self.nodes[row];
                let probe = self.table.probe(node.key().hash(&self.hasher));
                self.table.prefetch(probe);
                clean.push_if(node.state() == CLEAN, (row as u32, probe));
            }
            clean.take().iter().for_each(|&(row, probe)| self.table.insert(probe, row));
        }
    }
}
