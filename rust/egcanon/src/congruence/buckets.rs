//! Signature buckets: each dirty row either finds an equal row and is dropped, or enters the table.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Closure;
use super::compare::same_children;
use super::node::{CLEAN, DEAD, DIRTY, Key, Node};
use super::table::Probe;
use crate::Workers;
use crate::ids::{Id, Row, Use};
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, LOOKAHEAD, SMALL_STEP};

/// Counts for a part of the worklist.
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
        let examined = if listed < SMALL_STEP && !self.all_dirty {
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
            let (row, position) = (entry.get().row(), entry.get().position());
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

    /// The next row that uses the same child, if it is the equal. In a cascade of small rounds it
    /// usually is, and it is in cache, whereas the table would cost two cache misses in a row.
    #[inline]
    fn equal_neighbour(&self, node: &Node, position: usize, key: Key) -> Option<Row> {
        let next = node.next[position].get();
        if key.is_wide() || !next.is_narrow() {
            return None;
        }
        let neighbour = self.node(next.row());
        (neighbour.state() == CLEAN && neighbour.key() == key).then_some(next.row())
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
    /// Rows that find their tag in the table wait while the rows that they may equal are fetched.
    fn bucket_range<const SHARED: bool>(&self, range: Range<usize>) -> Examined {
        const DELAY: usize = LOOKAHEAD / 2;
        let dirty = self.dirty.items();
        let entry = |index: usize| {
            if self.all_dirty { Use::narrow(Row::from_index(index), 0) } else { dirty[index].get() }
        };
        let mut examined = Examined::default();
        let mut fetching = [(Row::NONE, Probe::default()); DELAY];
        let mut candidates = ShortList::<(Row, Probe), BATCH>::default();
        for index in range.start..range.end + DELAY {
            let mut started = (Row::NONE, Probe::default());
            if index < range.end {
                prefetch(&self.nodes, entry((index + DELAY).min(range.end - 1)).row());
                let (row, position) = (entry(index).row(), entry(index).position());
                let node = self.node(row);
                let probe = self.table.probe(node.key().hash(&self.hasher));
                self.table.prefetch(probe);
                started = (if node.state() == DIRTY[position] { row } else { Row::NONE }, probe);
            }
            let (row, mut probe) = std::mem::replace(&mut fetching[index % DELAY], started);
            if row == Row::NONE {
                continue;
            }
            examined.rows += 1;
            match self.table.seek(&mut probe) {
                None if self.table.claim::<SHARED>(probe, row) => self.node(row).set_state(CLEAN),
                other => {
                    prefetch(&self.nodes, other.unwrap_or(row));
                    prefetch(&self.nodes, self.node(row).parent.get());
                    candidates.push((row, probe));
                    if candidates.len() == BATCH {
                        examined.dropped_slots += self.compare::<SHARED>(candidates.take());
                    }
                }
            }
        }
        examined.dropped_slots += self.compare::<SHARED>(candidates.take());
        examined
    }

    /// Drops the candidates that do equal another row, and returns how many child slots they had.
    fn compare<const SHARED: bool>(&self, candidates: &[(Row, Probe)]) -> usize {
        let mut pairs = ShortList::<[Row; 2], BATCH>::default();
        let mut dropped_slots = 0;
        for &(row, probe) in candidates {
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

    /// The row that `row` equals, and that is kept in its place. With none,
    /// `row` is left clean and in the table.
    ///
    /// Equal rows walk one probe path, and keys don't change during this step, so on any number of
    /// threads they pick the same winner: the clean one, or else the first on the path. A dirty
    /// row is on the path if it has just entered, or through a stale entry with the same tag.
    #[inline]
    fn find_or_insert<const SHARED: bool>(&self, row: Row, mut probe: Probe) -> Option<Row> {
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

    /// Rebuilds the table without its stale entries. Amortized: it fills up again only after
    /// insertions for half as many rows as it was sized for.
    #[cold]
    pub(super) fn refill_table(&mut self, workers: &Workers) {
        self.table.clear(workers);
        self.table.filled = if self.all_dirty {
            0
        } else if self.shares(self.rows, workers) {
            workers.sum(self.rows, |rows| self.enter_clean_rows::<true>(rows))
        } else {
            self.enter_clean_rows::<false>(0..self.rows)
        };
    }

    fn enter_clean_rows<const SHARED: bool>(&self, range: Range<usize>) -> usize {
        let (mut clean, mut entered) = (ShortList::<(Row, Probe), BATCH>::default(), 0);
        for rows in pieces(range.len(), BATCH) {
            for row in range.start + rows.start..range.start + rows.end {
                let node = &self.nodes[row];
                let probe = self.table.probe(node.key().hash(&self.hasher));
                self.table.prefetch(probe);
                clean.push_if(node.state() == CLEAN, (Row::from_index(row), probe));
            }
            entered += clean.len();
            clean.take().iter().for_each(|&(row, probe)| self.table.enter::<SHARED>(probe, row));
        }
        entered
    }
}
