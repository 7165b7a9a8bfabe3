//! New rows that a thread collects while the closure stands still, to be appended all together.
//!
//! Each thread's rows get consecutive numbers, so no number depends on a race. Equal rows of
//! different threads are both appended, and the next round drops one.

use super::compare::same_children;
use super::node::{DIRTY, Key};
use super::{Closure, NewRow};
use crate::ids::{Id, Leader, Row, Use};
use crate::support::short_list::ShortList;
use crate::tuning::{BATCH, LOOKAHEAD, STAGED_SLOTS_PER_ROW};
use crate::{Result, Workers, memory};

/// Set in a leader that is a staged row, which the other bits number.
const STAGED: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct StagedRow {
    key: Key,
    class: Leader,
    /// Where its children end in `Staging::children`.
    end: u32,
}

#[derive(Default)]
pub(crate) struct Staging {
    rows: Vec<StagedRow>,
    children: Vec<Leader>,
    wide_slots: usize,
    /// The closure's row for the first staged one, once they are appended.
    first_row: u32,
}

/// Finds the rows of one [`Staging`] by open addressing. A slot holds a tag, and below it a row's
/// number plus one.
#[derive(Default)]
pub(crate) struct StagingTable {
    slots: Vec<u32>,
    is_used: bool,
}

impl StagingTable {
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            self.slots.fill(0);
        }
    }

    /// The slot at which the search for a key begins, and its tag.
    #[inline]
    fn probe(&self, key: Key, closure: &Closure) -> (usize, usize) {
        let (hash, mask) = (key.hash(&closure.hasher), self.slots.len() - 1);
        (hash as usize & mask, (hash >> 32) as usize & !mask)
    }
}

impl Staging {
    /// Whether a leader is one of the closure's. It is false for [`Id::NONE`].
    #[inline]
    pub fn is_in_closure(leader: Leader) -> bool {
        leader.0 & STAGED == 0
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.children.clear();
        self.wide_slots = 0;
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn num_slots(&self) -> usize {
        self.children.len()
    }

    /// Makes room for this many more rows of one arity.
    #[inline]
    pub fn reserve(
        &mut self,
        table: &mut StagingTable,
        closure: &Closure,
        rows: usize,
        arity: usize,
    ) -> Result<()> {
        let slots = STAGED_SLOTS_PER_ROW * (self.len() + rows);
        if slots > table.slots.len() {
            table.slots = memory::zeroed((2 * slots).next_power_of_two())?;
            for (number, row) in (1..).zip(&self.rows) {
                let (mut slot, tag) = table.probe(row.key, closure);
                while table.slots[slot] != 0 {
                    slot = (slot + 1) & (table.slots.len() - 1);
                }
                table.slots[slot] = (tag | number) as u32;
            }
        }
        memory::reserve(&mut self.rows, rows)?;
        memory::reserve(&mut self.children, rows * arity)
    }

    #[inline]
    fn children_of(&self, index: usize) -> &[Leader] {
        let start = index.checked_sub(1).map_or(0, |before| self.rows[before].end);
        &self.children[start as usize..self.rows[index].end as usize]
    }

    /// The class of the staged row that equals `new`. If there is none and `may_add`, it is
    /// staged, in `class` or else in one of its own. Otherwise the result is [`Id::NONE`].
    #[inline(always)]
    pub fn find_or_stage(
        &mut self,
        table: &mut StagingTable,
        closure: &Closure,
        new: NewRow,
        class: Option<Leader>,
        may_add: bool,
    ) -> Leader {
        let (key, mask) = (closure.key_of(new), table.slots.len() - 1);
        let (mut slot, tag) = table.probe(key, closure);
        while table.slots[slot] != 0 {
            let index = (table.slots[slot] as usize ^ tag) - 1;
            let same_wide = || {
                let [ours, theirs] = [new.children, self.children_of(index)];
                same_children(new.commutative, ours.iter().copied(), theirs.iter().copied())
            };
            if index < mask && self.rows[index].key == key && (!key.is_wide() || same_wide()) {
                return self.rows[index].class;
            }
            slot = (slot + 1) & mask;
        }
        if !may_add {
            return Leader::NONE;
        }
        let class = class.unwrap_or(Leader(STAGED | self.rows.len() as u32));
        new.children.iter().for_each(|&child| self.children.push(child));
        self.rows.push(StagedRow { key, class, end: self.children.len() as u32 });
        (table.slots[slot], table.is_used) = ((tag | self.rows.len()) as u32, true);
        self.wide_slots += new.wide_slots();
        class
    }

    /// What a leader is called once the rows have been appended.
    #[inline]
    pub fn placed(&self, leader: Leader) -> Leader {
        let staged = (leader.0 & !STAGED).wrapping_add(self.first_row);
        Leader(std::hint::select_unpredictable(Self::is_in_closure(leader), leader.0, staged))
    }

    /// Whether each row is in a class of its own.
    pub fn has_own_class(&self) -> impl ExactSizeIterator<Item = bool> {
        let rows = self.rows.iter().enumerate();
        rows.map(|(index, row)| row.class.0 == STAGED | index as u32)
    }
}

impl Closure {
    /// Appends staged rows, in order, as dirty ones. No union may have been made since they were
    /// staged. A failure appends none.
    pub fn append(&mut self, stagings: &mut [&mut Staging], workers: &Workers) -> Result<()> {
        let rows = stagings.iter().map(|staging| staging.len()).sum();
        self.reserve(rows, stagings.iter().map(|staging| staging.wide_slots).sum(), workers)?;
        let mut first_slots = memory::with_capacity(stagings.len())?;
        for staging in stagings.iter_mut() {
            staging.first_row = self.rows as u32;
            first_slots.push(self.wide_len);
            self.rows += staging.len();
            self.wide_len += staging.wide_slots;
        }
        let tasks = stagings.iter().zip(first_slots);
        if self.shares(rows, workers) {
            workers.each(tasks, |(staging, slot)| self.write_staged::<true>(staging, slot));
        } else {
            tasks.for_each(|(staging, slot)| self.write_staged::<false>(staging, slot));
        }
        Ok(())
    }

    fn write_staged<const SHARED: bool>(&self, staging: &Staging, mut first_slot: usize) {
        let mut dirty = ShortList::<Use, BATCH>::default();
        let (mut start, mut wide) = (0, Vec::new());
        for (row, staged) in (staging.first_row..).map(Row).zip(&staging.rows) {
            let ahead = staging.children.get(start + LOOKAHEAD / 2..).unwrap_or_default();
            ahead.iter().take(2).for_each(|&child| self.prefetch_row(staging.placed(child)));
            let (op, commutative) = (staged.key.op(), staged.key.is_commutative());
            let class = staging.placed(staged.class).row();
            let write = |children: &[Leader], first_slot| {
                let new = NewRow { op, commutative, children };
                self.write_row::<SHARED>(row, new, class, DIRTY[0], first_slot);
            };
            match staging.children[start..staged.end as usize] {
                [a] => write(&[staging.placed(a)], 0),
                [a, b] => write(&[staging.placed(a), staging.placed(b)], 0),
                ref children => {
                    wide.clear();
                    wide.extend(children.iter().map(|&child| staging.placed(child)));
                    write(&wide, first_slot);
                    first_slot += wide.len();
                }
            }
            start = staged.end as usize;
            dirty.push(Use::narrow(row, 0));
            if dirty.len() == BATCH {
                self.dirty.extend::<SHARED>(dirty.take());
            }
        }
        self.dirty.extend::<SHARED>(dirty.take());
    }
}
