//! Adds rows to a closure that stands at its fixed point.

use bytemuck::Zeroable;

use super::Closure;
use super::list::List;
use super::node::{CLEAN, Key, WIDE, WIDE_USE, add_halves, shape};
use super::table::{Probe, Table};
use crate::congruence::compare::same_children;
use crate::image::dense::NONE;
use crate::image::validate;
use crate::{MAX_CHILD_SLOTS, MAX_ROWS, Result, Workers, memory};

/// A row to look up or add. Its children are leaders.
#[derive(Clone, Copy)]
pub(crate) struct NewRow<'a> {
    pub op: u32,
    pub commutative: bool,
    pub children: &'a [u32],
}

/// A search for a row, to be continued once its cache misses are in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    key: Key,
    probe: Probe,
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
    #[inline(always)]
    fn child_words(&self, new: NewRow) -> [u32; 2] {
        match *new.children {
            [] => [0, 0],
            [a] => [a, 0],
            [a, b] => [a, b],
            _ => (0..).zip(new.children).fold([0, 0], |sums, (position, &child)| {
                add_halves(sums, self.hasher.term(new.commutative, position, child))
            }),
        }
    }

    /// Starts to load the table slot at which the search for a row begins.
    #[inline(always)]
    pub fn start_lookup(&self, new: NewRow) -> Lookup {
        let key =
            Key::new(new.op, shape(new.children.len(), new.commutative), self.child_words(new));
        let probe = self.table.probe(key.hash(&self.hasher));
        self.table.prefetch(probe);
        Lookup { key, probe }
    }

    /// Starts to load the first row that may be the one looked for.
    #[inline(always)]
    pub fn first_candidate(&self, mut lookup: Lookup) -> Option<u32> {
        self.table.seek(&mut lookup.probe).inspect(|&row| memory::prefetch(&self.nodes, row))
    }

    /// Whether `row` is live and has the key looked for, which for a narrow row makes it equal.
    #[inline(always)]
    pub fn is_narrow_match(&self, lookup: Lookup, row: u32) -> bool {
        self.node(row).state() == CLEAN && self.node(row).key() == lookup.key
    }

    /// The live row that equals `new`. If there is none it is added, in a class of its own, as
    /// the last row. The closure must be settled, and have room.
    #[inline]
    pub fn find_or_add(&mut self, new: NewRow) -> u32 {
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
        let row = self.rows as u32;
        self.rows += 1;
        self.table.insert(probe, row);
        let node = self.node(row);
        node.op.set(new.op);
        node.set_flags(flags | CLEAN);
        node.children[0].set(words[0]);
        node.children[1].set(words[1]);
        node.parent.set(row);
        node.uses.set(NONE);
        node.set_use_count(0, 0);
        self.link_children(row, new.children);
        row
    }

    fn has_children(&self, row: u32, new: NewRow) -> bool {
        let slots = &self.wide[self.node(row).wide_slots()];
        same_children(
            new.commutative,
            slots.iter().map(|s| s.child.get()),
            new.children.iter().copied(),
        )
    }

    #[inline]
    fn link_children(&mut self, row: u32, children: &[u32]) {
        let node = self.node(row);
        if children.len() < WIDE.into() {
            for (position, next) in node.next.iter().enumerate() {
                let at = 2 * row + position as u32;
                next.set(
                    children.get(position).map_or(NONE, |&child| self.node(child).push_use(at)),
                );
            }
            return;
        }
        node.next[0].set(self.wide_len as u32);
        node.next[1].set(children.len() as u32);
        for (index, &child) in (self.wide_len..).zip(children) {
            let slot = &self.wide[index];
            slot.child.set(child);
            slot.row.set(row);
            slot.next.set(self.node(child).push_use(index as u32 | WIDE_USE));
        }
        self.wide_len += children.len();
    }

    /// A row's operator, and the leaders of its children as of the last rewrite.
    pub fn row(&self, row: u32) -> (u32, impl ExactSizeIterator<Item = u32>) {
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
