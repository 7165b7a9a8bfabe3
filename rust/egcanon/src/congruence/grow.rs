//! Adds rows to a closure that is at its fixed point.

use bytemuck::Zeroable;

use super::Closure;
use super::compare::same_children;
use super::list::List;
use super::node::{CLEAN, Key, WIDE, hash_sums, shape};
use super::table::{Probe, Table};
use crate::ids::{Id, Leader, Row, Use};
use crate::image::validate;
use crate::{MAX_CHILD_SLOTS, MAX_ROWS, Result, Workers, memory};

/// A row to look up or add.
#[derive(Clone, Copy)]
pub(crate) struct NewRow<'a> {
    pub op: u32,
    pub commutative: bool,
    pub children: &'a [Leader],
}

/// A search for a row, to be continued once its prefetches have arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    key: Key,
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

    /// Makes room in a settled closure for this many more rows and wide slots.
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

    #[cold]
    fn grow(&mut self, rows: usize, wide_slots: usize, workers: &Workers) -> Result<()> {
        validate::size(rows, wide_slots)?;
        if wide_slots > self.wide.len() {
            let capacity = wide_slots.max(2 * self.wide.len()).min(MAX_CHILD_SLOTS);
            extend_zeroed(&mut self.wide, capacity)?;
        }
        if rows > self.nodes.len() {
            let capacity = rows.max(2 * self.nodes.len()).min(MAX_ROWS);
            let table = Table::for_rows(capacity, workers)?;
            let (dirty, losers) =
                (List::with_capacity(2 * capacity)?, List::with_capacity(capacity)?);
            let pairs = self.pairs.copy_with_capacity(2 * capacity)?;
            extend_zeroed(&mut self.nodes, capacity)?;
            (self.table, self.dirty, self.losers, self.pairs) = (table, dirty, losers, pairs);
            self.refill_table(workers);
        }
        Ok(())
    }

    /// What a node of this row would hold as its children.
    #[inline]
    fn child_words(&self, new: NewRow) -> [Leader; 2] {
        match *new.children {
            [] => [Leader(0); 2],
            [a] => [a, Leader(0)],
            [a, b] => [a, b],
            _ => hash_sums(&self.hasher, new.commutative, new.children.iter().copied()),
        }
    }

    /// Prefetches the table slot at which the search for a row begins.
    #[inline]
    pub fn start_lookup(&self, new: NewRow) -> Lookup {
        let key =
            Key::new(new.op, shape(new.children.len(), new.commutative), self.child_words(new));
        let probe = self.table.probe(key.hash(&self.hasher));
        self.table.prefetch(probe);
        Lookup { key, probe }
    }

    /// Prefetches the first row that may be the one looked for.
    #[inline]
    pub fn first_candidate(&self, mut lookup: Lookup) -> Option<Row> {
        self.table.seek(&mut lookup.probe).inspect(|&row| memory::prefetch(&self.nodes, row))
    }

    /// Whether `row` is live and has the key looked for, which for a narrow row makes it equal.
    #[inline]
    pub fn is_narrow_match(&self, lookup: Lookup, row: Row) -> bool {
        self.node(row).state() == CLEAN && self.node(row).key() == lookup.key
    }

    /// The live row that equals `new`. If there is none it is added, in a class of its own, as
    /// the last row. The closure must be settled, and have room.
    #[inline]
    pub fn find_or_add(&mut self, new: NewRow) -> Row {
        let lookup = self.start_lookup(new);
        let mut probe = lookup.probe;
        while let Some(row) = self.table.seek(&mut probe) {
            if self.is_narrow_match(lookup, row)
                && (!lookup.key.is_wide() || self.has_children(row, new))
            {
                return row;
            }
            self.table.step(&mut probe);
        }
        let (flags, words) = (shape(new.children.len(), new.commutative), self.child_words(new));
        let row = Row::from_index(self.rows);
        self.rows += 1;
        self.table.insert(probe, row);
        let node = self.node(row);
        node.op.set(new.op);
        node.set_flags(flags | CLEAN);
        node.set_children(words);
        node.parent.set(row);
        node.uses.set(Use::NONE);
        node.set_use_count(0, 0);
        self.link_children(row, new.children);
        row
    }

    fn has_children(&self, row: Row, new: NewRow) -> bool {
        let slots = &self.wide[self.node(row).wide_slots()];
        same_children(
            new.commutative,
            slots.iter().map(|s| s.child.get()),
            new.children.iter().copied(),
        )
    }

    #[inline]
    fn link_children(&mut self, row: Row, children: &[Leader]) {
        let node = self.node(row);
        if children.len() < WIDE.into() {
            for (position, next) in node.next.iter().enumerate() {
                let at = Use::narrow(row, position);
                next.set(
                    children
                        .get(position)
                        .map_or(Use::NONE, |&child| self.node(child).push_use(at)),
                );
            }
            return;
        }
        node.set_wide_slots(self.wide_len, children.len());
        for (index, &child) in (self.wide_len..).zip(children) {
            let slot = &self.wide[index];
            slot.child.set(child);
            slot.row.set(row);
            slot.next.set(self.node(child).push_use(Use::wide(index)));
        }
        self.wide_len += children.len();
    }

    /// A row's operator, and the leaders of its children as of the last rewrite.
    pub fn row(&self, row: Row) -> (u32, impl ExactSizeIterator<Item = Leader>) {
        let node = self.node(row);
        let child = move |position: usize| match node.is_wide() {
            true => self.wide[node.wide_slots().start + position].child.get(),
            false => node.children[position].get(),
        };
        (node.op.get(), (0..node.arity()).map(child))
    }
}

fn extend_zeroed<T: Zeroable>(items: &mut Vec<T>, len: usize) -> Result<()> {
    memory::reserve(items, len - items.len())?;
    items.resize_with(len, T::zeroed);
    Ok(())
}
