//! Removes the dropped rows, in place.

use std::ops::Range;

use super::list::List;
use super::node::{CLEAN, hash_sums};
use super::table::Table;
use super::{Closure, Tally};
use crate::ids::{Id, Leader, Row, Use};
use crate::support::union_find;
use crate::tuning::{GROWTH_STEP, LOOKAHEAD, SPARE_CAPACITY};
use crate::{Result, Workers};

impl Closure {
    /// Moves each row to its place in `row_map`, where equal rows share one and the places of the
    /// first of them ascend. A class is then led by its leader's place. The closure must be settled.
    pub fn compact(&mut self, row_map: &[Row], workers: &Workers) {
        workers.ranges(self.rows, |rows| {
            for row in rows.map(Row::from_index) {
                // Halving a path could undo another thread's final answer.
                let leader = union_find::root(row, |row| self.parent(row), |_, _| ());
                self.node(row).parent.set(leader);
            }
        });
        let moved = |leader: Leader| row_map[leader.index()].as_leader();
        let (mut rows, mut slots) = (0, 0);
        for (row, &place) in row_map.iter().enumerate() {
            if place.index() < rows {
                continue;
            }
            let node = self.nodes[row].copy();
            node.parent.set(row_map[node.parent.get().index()]);
            node.uses.set(Use::NONE);
            node.set_use_count(0, 0);
            node.set_state(CLEAN);
            if node.is_wide() {
                let (first, old_slots) = (slots, node.wide_slots());
                for old in old_slots {
                    self.wide[slots].child.set(moved(self.wide[old].child.get()));
                    self.wide[slots].row.set(place);
                    slots += 1;
                }
                let children = self.wide[first..slots].iter().map(|slot| slot.child.get());
                node.set_children(hash_sums(&self.hasher, node.is_commutative(), children));
                node.set_wide_slots(first, slots - first);
            } else {
                node.children[..node.arity()]
                    .iter()
                    .for_each(|child| child.set(moved(child.get())));
            }
            self.nodes[rows] = node;
            rows += 1;
        }
        (self.rows, self.wide_len, self.tally) = (rows, slots, Tally::default());
        self.pairs.clear();
        if self.shares(rows, workers) {
            workers.ranges(rows, |rows| self.link_narrow_uses::<true>(rows));
        } else {
            self.link_narrow_uses::<false>(0..rows);
        }
        for (index, slot) in self.wide[..self.wide_len].iter().enumerate() {
            slot.next.set(self.node(slot.child.get()).push_use::<false>(Use::wide(index)));
        }
        // Without the memory for smaller buffers, the large ones stay.
        _ = self.shrink(workers);
        self.refill_table(workers);
        self.debug_check(rows);
    }

    fn link_narrow_uses<const SHARED: bool>(&self, rows: Range<usize>) {
        for (row, node) in rows.clone().map(Row::from_index).zip(&self.nodes[rows]) {
            if let Some(ahead) = self.nodes.get(row.index() + LOOKAHEAD / 4) {
                ahead.children.iter().for_each(|child| self.prefetch_row(child.get()));
            }
            let narrow = if node.is_wide() { 0 } else { node.arity() };
            for position in 0..narrow {
                let class = self.node(node.children[position].get());
                node.next[position].set(class.push_use::<SHARED>(Use::narrow(row, position)));
            }
        }
    }

    /// Gives back the buffers' memory if they are far too large, leaving the table to be refilled.
    fn shrink(&mut self, workers: &Workers) -> Result<()> {
        let rows = 2 * self.rows + GROWTH_STEP;
        if self.table.capacity() > SPARE_CAPACITY * rows {
            (self.table, self.dirty, self.losers, self.pairs) = (
                Table::for_rows(rows, workers)?,
                List::with_capacity(2 * rows)?,
                List::with_capacity(rows)?,
                List::with_capacity(2 * rows)?,
            );
            self.nodes.truncate(self.rows);
            self.nodes.shrink_to_fit();
            self.wide.truncate(self.wide_len);
            self.wide.shrink_to_fit();
        }
        Ok(())
    }
}
