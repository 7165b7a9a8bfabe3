//! Looks rows up in a closure, and adds them one at a time.

use super::Closure;
use super::compare::same_children;
use super::node::{CLEAN, Key, WIDE, hash_sums, shape};
use super::table::{Probe, Table};
use crate::ids::{Id, Leader, Row, Use};
use crate::image::validate;
use crate::tuning::{GROWTH_STEP, NODES_PER_SPARE_NODE};
use crate::{Error, MAX_ROWS, Result, Workers, memory};

/// A row to look up or add.
#[derive(Clone, Copy)]
pub(crate) struct NewRow<'a> {
    pub op: u32,
    pub commutative: bool,
    pub children: &'a [Leader],
}

impl NewRow<'_> {
    #[inline]
    pub(super) fn wide_slots(self) -> usize {
        if self.children.len() < WIDE.into() { 0 } else { self.children.len() }
    }
}

/// A search for a row, to be continued once its prefetches have arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    pub(super) key: Key,
    pub(super) probe: Probe,
}

impl Closure {
    pub fn num_rows(&self) -> usize {
        self.rows
    }

    /// Whether no union or dirty row is waiting for a round.
    #[inline]
    pub fn is_settled(&self) -> bool {
        !self.all_dirty && self.dirty.len() + self.losers.len() == 0
    }

    /// Whether it has just been loaded. Until a round has run, no look-up finds anything.
    #[inline]
    pub fn awaits_first_round(&self) -> bool {
        self.all_dirty
    }

    /// Makes room for this many more rows and wide slots.
    #[inline]
    pub fn reserve(&mut self, rows: usize, wide_slots: usize, workers: &Workers) -> Result<()> {
        let (all_rows, wide_slots) = (self.rows + rows, self.wide_len + wide_slots);
        if all_rows > self.nodes.len() || wide_slots > self.wide.len() {
            self.grow(all_rows, wide_slots, workers)?;
        }
        if !self.table.has_room(rows) {
            self.refill_table(workers);
        }
        Ok(())
    }

    /// Capacities double, but nodes are zeroed only as they are needed, so that the pages of the
    /// rest stay untouched.
    #[cold]
    fn grow(&mut self, rows: usize, wide_slots: usize, workers: &Workers) -> Result<()> {
        validate::size(rows, wide_slots)?;
        if wide_slots > self.wide.len() {
            workers.extend_zeroed(&mut self.wide, wide_slots + GROWTH_STEP)?;
        }
        if rows > self.capacity() {
            self.set_capacity(rows.max(2 * self.capacity()).max(GROWTH_STEP), workers)?;
        }
        if rows > self.nodes.len() {
            let len = (rows + rows / NODES_PER_SPARE_NODE + GROWTH_STEP).min(self.capacity());
            workers.extend_zeroed(&mut self.nodes, len)?;
        }
        Ok(())
    }

    /// The rows that the table and the worklists are sized for.
    fn capacity(&self) -> usize {
        self.table.capacity()
    }

    /// Sizes the table and the worklists for at least as many rows as before.
    fn set_capacity(&mut self, rows: usize, workers: &Workers) -> Result<()> {
        let rows = rows.min(MAX_ROWS);
        let more_nodes = rows - self.nodes.len();
        self.nodes.try_reserve_exact(more_nodes).map_err(|_| Error::OutOfMemory)?;
        self.dirty.grow_to(2 * rows)?;
        self.pairs.grow_to(2 * rows)?;
        self.losers.grow_to(rows)?;
        self.table = Table::for_rows(rows, workers)?;
        self.refill_table(workers);
        Ok(())
    }

    /// What a node of this row would hold as its children.
    #[inline(always)]
    fn child_words(&self, new: NewRow) -> [Leader; 2] {
        match *new.children {
            [] => [Leader(0); 2],
            [a] => [a, Leader(0)],
            [a, b] => [a, b],
            _ => hash_sums(&self.hasher, new.commutative, new.children.iter().copied()),
        }
    }

    #[inline(always)]
    pub(super) fn key_of(&self, new: NewRow) -> Key {
        Key::new(new.op, shape(new.children.len(), new.commutative), self.child_words(new))
    }

    /// Prefetches the table slot at which the search for a row begins.
    #[inline(always)]
    pub fn start_lookup(&self, new: NewRow) -> Lookup {
        let key = self.key_of(new);
        let probe = self.table.probe(key.hash(&self.hasher));
        self.table.prefetch(probe);
        Lookup { key, probe }
    }

    /// Prefetches the first row that may be the one looked for.
    #[inline]
    pub fn seek_candidate(&self, lookup: &mut Lookup) -> Option<Row> {
        self.table.seek(&mut lookup.probe).inspect(|&row| memory::prefetch(&self.nodes, row))
    }

    /// Whether `row` is live and has the key looked for, which for a narrow row makes it equal.
    #[inline]
    pub fn is_narrow_match(&self, lookup: Lookup, row: Row) -> bool {
        self.node(row).state() == CLEAN && self.node(row).key() == lookup.key
    }

    /// The live row that equals `new`, or else the empty slot at which the search ended.
    /// While unions are pending it may miss a row, which a later round then finds.
    #[inline]
    pub fn finish_lookup(
        &self,
        new: NewRow,
        mut lookup: Lookup,
    ) -> std::result::Result<Row, Lookup> {
        while let Some(row) = self.table.seek(&mut lookup.probe) {
            if self.is_narrow_match(lookup, row)
                && (!lookup.key.is_wide() || self.has_children(row, new))
            {
                return Ok(row);
            }
            self.table.step(&mut lookup.probe);
        }
        Err(lookup)
    }

    #[inline]
    pub fn lookup(&self, new: NewRow) -> std::result::Result<Row, Lookup> {
        self.finish_lookup(new, self.start_lookup(new))
    }

    /// Adds a row whose look-up has just missed, in a class of its own. There must be room.
    #[inline]
    pub fn add(&mut self, new: NewRow, missed: Lookup) -> Row {
        let row = Row::from_index(self.rows);
        self.write_row::<false>(row, new, row, CLEAN, self.wide_len);
        self.table.insert(missed.probe, row);
        self.rows += 1;
        self.wide_len += new.wide_slots();
        row
    }

    /// Gives a live row an operator that no other has. No round may be pending.
    pub fn rename(&mut self, row: Row, op: u32, workers: &Workers) {
        self.node(row).op.set(op);
        self.has_renamed = true;
        if self.table.has_room(1) {
            self.table.insert(self.table.probe(self.node(row).key().hash(&self.hasher)), row);
        } else {
            self.refill_table(workers);
        }
    }

    fn has_children(&self, row: Row, new: NewRow) -> bool {
        let slots = &self.wide[self.node(row).wide_slots()];
        same_children(
            new.commutative,
            slots.iter().map(|s| s.child.get()),
            new.children.iter().copied(),
        )
    }

    /// Fills in a fresh node, and enters it in its children's parent lists.
    #[inline(always)]
    pub(super) fn write_row<const SHARED: bool>(
        &self,
        row: Row,
        new: NewRow,
        class: Row,
        state: u8,
        first_slot: usize,
    ) {
        let node = self.node(row);
        node.op.set(new.op);
        node.set_flags(shape(new.children.len(), new.commutative) | state);
        node.set_children(self.child_words(new));
        node.parent.set(class);
        node.uses.set(Use::NONE);
        node.set_use_count(0, 0);
        if new.wide_slots() == 0 {
            for (position, next) in node.next.iter().enumerate() {
                let link = |&child| self.node(child).push_use::<SHARED>(Use::narrow(row, position));
                next.set(new.children.get(position).map_or(Use::NONE, link));
            }
            return;
        }
        node.set_wide_slots(first_slot, new.children.len());
        for (index, &child) in (first_slot..).zip(new.children) {
            let slot = &self.wide[index];
            slot.child.set(child);
            slot.row.set(row);
            slot.next.set(self.node(child).push_use::<SHARED>(Use::wide(index)));
        }
    }
}
