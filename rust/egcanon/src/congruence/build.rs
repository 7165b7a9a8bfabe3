//! Turns an image's columns into nodes and parent lists.

use std::ops::Range;

use bytemuck::Zeroable;

use super::list::List;
use super::node::{DIRTY, WIDE, hash_sums, shape};
use super::table::Table;
use super::{Closure, Tally};
use crate::error::{Stop, poll};
use crate::ids::{DenseId, Id, Leader, Row, Use};
use crate::image::dense::Dense;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, COLUMN_GRAIN, LOOKAHEAD, MAX_LINKERS};
use crate::{Image, Result, Workers};

/// What is gathered about a class before its leader's node takes it over. It is aligned so
/// that one prefetch brings all of it.
#[derive(Zeroable)]
#[repr(align(16))]
struct Class {
    leader: Word<Leader>,
    /// The first use, plus one, so that zeroed memory is an empty list.
    uses: Word,
    use_count: Word,
}

impl Closure {
    /// Loads an image and applies unions of its dense ids. Every row starts dirty.
    ///
    /// Returns whether the image fitted the buffers that were there. Running out of memory leaves
    /// the closure as it was; an interrupt leaves it fit only for another load.
    pub fn load(
        &mut self,
        image: &Image,
        unions: &[[DenseId; 2]],
        workers: &Workers,
        stop: Stop,
    ) -> Result<bool> {
        let dense = image.dense()?;
        let (rows, wide_len) = (image.num_rows(), image.wide_slots(workers));
        let classes: Vec<Class> = workers.zeroed(dense.bound)?;
        let fitted = rows <= self.nodes.len() && wide_len <= self.wide.len() && self.has_table();
        if !fitted {
            *self =
                self.with_room(rows.max(self.nodes.len()), wide_len.max(self.wide.len()), workers)?;
        }
        self.table.clear(workers);
        self.table.size_for(rows);
        self.dirty.clear();
        self.losers.clear();
        self.pairs.clear();
        (self.rows, self.wide_len, self.all_dirty) = (rows, wide_len, true);
        (self.tally, self.ahead) = (Tally::default(), Vec::new());

        let loader = Loader { closure: self, image, dense, classes: &classes };
        workers.ranges(rows, |rows| loader.choose_leaders(rows));
        poll(stop)?;
        let linkers = if workers.shares(rows, COLUMN_GRAIN) { workers.threads() } else { 1 };
        let linkers = linkers.min(MAX_LINKERS);
        workers.each(0..linkers, |linker| loader.link_narrow(linker, linkers));
        poll(stop)?;
        if wide_len > 0 {
            loader.link_wide();
        }
        workers.ranges(rows, |rows| loader.finish_nodes(rows));
        poll(stop)?;
        if self.shares(unions.len(), workers) {
            let tasks = unions.chunks(workers.round_grain(unions.len()));
            workers.each(tasks, |unions| loader.apply::<true>(unions));
        } else if !unions.is_empty() {
            loader.apply::<false>(unions);
        }
        self.rewrite_losers(workers);
        Ok(fitted)
    }

    fn has_table(&self) -> bool {
        !self.table.storage().is_empty()
    }

    /// An empty closure with buffers for this many rows and wide slots.
    fn with_room(&self, rows: usize, wide_slots: usize, workers: &Workers) -> Result<Self> {
        Ok(Self {
            nodes: workers.zeroed(rows)?,
            wide: workers.zeroed(wide_slots)?,
            table: Table::for_rows(rows, workers)?,
            dirty: List::with_capacity(2 * rows)?,
            losers: List::with_capacity(rows)?,
            pairs: List::with_capacity(2 * rows)?,
            ..Self::new(self.hasher)
        })
    }
}

struct Loader<'a> {
    closure: &'a Closure,
    image: &'a Image,
    dense: Dense<'a>,
    classes: &'a [Class],
}

impl Loader<'_> {
    /// Any of a class's rows can lead it, so racing writers are harmless.
    fn choose_leaders(&self, rows: Range<usize>) {
        let eclasses = self.dense.row_classes();
        for row in rows {
            prefetch(self.classes, eclasses[(row + LOOKAHEAD).min(eclasses.len() - 1)]);
            self.classes[eclasses[row].index()].leader.set(Leader::from_index(row));
        }
    }

    /// Pushes a use on its class's list. Returns the class's leader and the next use.
    #[inline]
    fn link(&self, child: DenseId, at: Use) -> (Leader, Use) {
        let class = &self.classes[child.index()];
        class.use_count.add::<false>(1);
        (class.leader.get(), Use(class.uses.swap::<false>(at.0 + 1).wrapping_sub(1)))
    }

    /// Links the narrow uses of one share of the classes. Having a class to itself spares a
    /// linker a locked instruction for each use, which costs more than scanning every row.
    fn link_narrow(&self, linker: usize, linkers: usize) {
        let (offsets, children) = (self.image.child_offsets(), self.dense.child_classes());
        let Some(last_slot) = children.len().checked_sub(1) else { return };
        let share = self.classes.len().div_ceil(linkers) as u32;
        let is_ours = |child: DenseId| child.0.wrapping_sub(linker as u32 * share) < share;
        // A ring of the uses whose classes are on their way into cache.
        const RING: usize = 4 * LOOKAHEAD;
        let mut ring = [(DenseId(0), Use(0)); RING];
        let (mut queued, mut linked) = (0, 0);
        let link = |(child, at): (DenseId, Use)| {
            let (leader, next) = self.link(child, at);
            let node = self.closure.node(at.row());
            node.children[at.position()].set(leader);
            node.next[at.position()].set(next);
        };
        // Linkers start far apart, so that they don't write to the same nodes at the same time.
        let rows = self.closure.rows;
        let start = rows * linker / linkers;
        for rows in [start..rows, 0..start] {
            for batch in pieces(rows.len(), LOOKAHEAD) {
                let mut fetched = queued;
                for row in rows.start + batch.start..rows.start + batch.end {
                    let (slot, arity) = (offsets[row] as usize, offsets[row + 1] - offsets[row]);
                    let (a, b) =
                        (children[slot.min(last_slot)], children[(slot + 1).min(last_slot)]);
                    ring[queued % RING] = (a, Use::narrow(Row::from_index(row), 0));
                    queued += usize::from(matches!(arity, 1 | 2) & is_ours(a));
                    ring[queued % RING] = (b, Use::narrow(Row::from_index(row), 1));
                    queued += usize::from((arity == 2) & is_ours(b));
                }
                while fetched < queued {
                    prefetch(self.classes, ring[fetched % RING].0);
                    fetched += 1;
                    if fetched - linked > LOOKAHEAD {
                        prefetch(
                            &self.closure.nodes,
                            ring[(linked + LOOKAHEAD / 2) % RING].1.row(),
                        );
                        link(ring[linked % RING]);
                        linked += 1;
                    }
                }
            }
        }
        (linked..queued).for_each(|index| link(ring[index % RING]));
    }

    fn link_wide(&self) {
        let mut index = 0;
        for row in 0..self.closure.rows {
            let children = &self.dense.child_classes()[self.image.slots_of(row)];
            if children.len() < WIDE.into() {
                continue;
            }
            let node = &self.closure.nodes[row];
            node.set_wide_slots(index, children.len());
            let commutative = self.image.is_commutative(self.image.ops()[row]);
            let leaders = children.iter().map(|&child| {
                let (leader, next) = self.link(child, Use::wide(index));
                let slot = &self.closure.wide[index];
                slot.child.set(leader);
                slot.next.set(next);
                slot.row.set(Row::from_index(row));
                index += 1;
                leader
            });
            node.set_children(hash_sums(&self.closure.hasher, commutative, leaders));
        }
    }

    fn finish_nodes(&self, rows: Range<usize>) {
        let (ops, eclasses) = (self.image.ops(), self.dense.row_classes());
        let offsets = self.image.child_offsets();
        for row in rows {
            prefetch(self.classes, eclasses[(row + LOOKAHEAD).min(eclasses.len() - 1)]);
            let (node, class) = (&self.closure.nodes[row], &self.classes[eclasses[row].index()]);
            let arity = (offsets[row + 1] - offsets[row]) as usize;
            node.op.set(ops[row]);
            node.set_flags(shape(arity, self.image.is_commutative(ops[row])) | DIRTY[0]);
            for position in 0..2 {
                let keep = position < arity;
                let (child, next) = (&node.children[position], &node.next[position]);
                child.set(if keep { child.get() } else { Leader(0) });
                next.set(if keep { next.get() } else { Use::NONE });
            }
            node.parent.set(class.leader.get().row());
            node.uses.set(Use(class.uses.get().wrapping_sub(1)));
            node.set_use_count(class.use_count.get(), 0);
        }
    }

    fn apply<const SHARED: bool>(&self, unions: &[[DenseId; 2]]) {
        let mut leaders = ShortList::<[Row; 2], BATCH>::default();
        for batch in unions.chunks(BATCH) {
            for pair in batch {
                let pair = pair.map(|class| self.classes[class.index()].leader.get().row());
                pair.iter().for_each(|&leader| prefetch(&self.closure.nodes, leader));
                leaders.push(pair);
            }
            self.closure.unite_batch::<SHARED>(leaders.take());
        }
    }
}
