//! Turns an image's columns into nodes and parent lists.

use std::ops::Range;

use bytemuck::Zeroable;

use super::list::List;
use super::node::{DIRTY, Node, WIDE, hash_sums, shape};
use super::table::Table;
use super::{Closure, Tally};
use crate::error::{Stop, poll};
use crate::ids::{DenseId, Id, Leader, Row, Use};
use crate::image::dense::Dense;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::tuning::{BATCH, COLUMN_GRAIN, LOOKAHEAD};
use crate::{Image, Result, Workers, memory};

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
        let fitted =
            rows <= self.nodes.capacity() && wide_len <= self.wide.len() && self.has_table();
        if !fitted {
            *self = self.with_room(
                rows.max(self.nodes.capacity()),
                wide_len.max(self.wide.len()),
                workers,
            )?;
        }
        self.table.clear(workers);
        self.table.size_for(rows);
        self.dirty.clear();
        self.losers.clear();
        self.pairs.clear();
        (self.rows, self.wide_len, self.all_dirty) = (rows, wide_len, true);
        (self.tally, self.ahead) = (Tally::default(), Vec::new());

        let loader = Loader { image, dense, classes: &classes };
        workers.ranges(rows, |rows| loader.choose_leaders(rows));
        poll(stop)?;
        let is_shared = workers.shares(rows, COLUMN_GRAIN);
        self.nodes.clear();
        workers.for_work(rows, COLUMN_GRAIN).extend(&mut self.nodes, rows, |start, nodes| {
            match is_shared {
                true => loader.write_nodes::<true>(start, nodes),
                false => loader.write_nodes::<false>(start, nodes),
            }
        });
        poll(stop)?;
        if wide_len > 0 {
            loader.link_wide(self);
        }
        workers.ranges(rows, |rows| loader.finish_nodes(self, rows));
        poll(stop)?;
        if self.shares(unions.len(), workers) {
            let tasks = unions.chunks(workers.round_grain(unions.len()));
            workers.each(tasks, |unions| loader.apply::<true>(self, unions));
        } else if !unions.is_empty() {
            loader.apply::<false>(self, unions);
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
            nodes: memory::with_capacity(rows)?,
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
    fn link<const SHARED: bool>(&self, child: DenseId, at: Use) -> (Leader, Use) {
        let class = &self.classes[child.index()];
        // A count that a race loses only makes a rank a little low.
        class.use_count.add::<false>(1);
        (class.leader.get(), Use(class.uses.swap::<SHARED>(at.0 + 1).wrapping_sub(1)))
    }

    /// Gives zeroed nodes their rows from `start` on, and links the narrow uses.
    fn write_nodes<const SHARED: bool>(&self, start: usize, nodes: &[Node]) {
        let (ops, children) = (&self.image.ops()[start..], self.dense.child_classes());
        for ((row, node), &op) in (start..).zip(nodes).zip(ops) {
            let slots = self.image.slots_of(row);
            let ahead = children.get(slots.start + LOOKAHEAD..).unwrap_or_default();
            ahead.iter().take(2).for_each(|&child| prefetch(self.classes, child));
            node.op.set(op);
            node.set_flags(shape(slots.len(), self.image.is_commutative(op)) | DIRTY[0]);
            node.next.iter().for_each(|next| next.set(Use::NONE));
            let narrow = if slots.len() < WIDE.into() { &children[slots] } else { &[] };
            for (position, &child) in narrow.iter().enumerate() {
                let at = Use::narrow(Row::from_index(row), position);
                let (leader, next) = self.link::<SHARED>(child, at);
                node.children[position].set(leader);
                node.next[position].set(next);
            }
        }
    }

    fn link_wide(&self, closure: &Closure) {
        let mut index = 0;
        for row in 0..closure.rows {
            let children = &self.dense.child_classes()[self.image.slots_of(row)];
            if children.len() < WIDE.into() {
                continue;
            }
            let node = &closure.nodes[row];
            node.set_wide_slots(index, children.len());
            let commutative = self.image.is_commutative(self.image.ops()[row]);
            let leaders = children.iter().map(|&child| {
                let (leader, next) = self.link::<false>(child, Use::wide(index));
                let slot = &closure.wide[index];
                slot.child.set(leader);
                slot.next.set(next);
                slot.row.set(Row::from_index(row));
                index += 1;
                leader
            });
            node.set_children(hash_sums(&closure.hasher, commutative, leaders));
        }
    }

    fn finish_nodes(&self, closure: &Closure, rows: Range<usize>) {
        let eclasses = self.dense.row_classes();
        for row in rows {
            prefetch(self.classes, eclasses[(row + LOOKAHEAD).min(eclasses.len() - 1)]);
            let (node, class) = (&closure.nodes[row], &self.classes[eclasses[row].index()]);
            node.parent.set(class.leader.get().row());
            node.uses.set(Use(class.uses.get().wrapping_sub(1)));
            node.set_use_count(class.use_count.get(), 0);
        }
    }

    fn apply<const SHARED: bool>(&self, closure: &Closure, unions: &[[DenseId; 2]]) {
        let mut leaders = ShortList::<[Row; 2], BATCH>::default();
        for batch in unions.chunks(BATCH) {
            for pair in batch {
                let pair = pair.map(|class| self.classes[class.index()].leader.get().row());
                pair.iter().for_each(|&leader| prefetch(&closure.nodes, leader));
                leaders.push(pair);
            }
            closure.unite_batch::<SHARED>(leaders.take());
        }
    }
}
