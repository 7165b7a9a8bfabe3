//! An open-addressing table of rows. A slot holds a tag and a row id, and keys stay in the nodes.
//!
//! Nothing is deleted. A row whose key changes leaves a stale entry behind, which is harmless,
//! because every match is checked against the row as it is now. When stale entries crowd the
//! table, it is emptied and refilled.

use crate::ids::Row;
use crate::support::word::Word;
use crate::tuning::SLOTS_PER_ROW;
use crate::{Result, Workers, memory};

const EMPTY: u32 = 0;
/// Set in every tag, so that no entry looks empty.
const OCCUPIED: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Table {
    slots: Vec<Word>,
    /// How many of the slots are in use. A small image loaded after a large one takes a prefix.
    len: usize,
    row_mask: u32,
    /// Entries, stale ones included.
    pub filled: usize,
}

/// A place on the probe path of one hash.
#[derive(Clone, Copy, Default)]
pub(super) struct Probe {
    slot: u32,
    tag: u32,
}

fn slots_for(rows: usize) -> usize {
    SLOTS_PER_ROW * rows + 8
}

impl Table {
    pub fn for_rows(rows: usize, workers: &Workers) -> Result<Self> {
        let mut table = Self { slots: workers.zeroed(slots_for(rows))?, ..Self::default() };
        table.size_for(rows);
        Ok(table)
    }

    /// The rows that it is sized for.
    pub fn capacity(&self) -> usize {
        self.len.saturating_sub(slots_for(0)) / SLOTS_PER_ROW
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { slots: Word::copies(&self.slots)?, ..*self })
    }

    pub fn storage(&self) -> &[Word] {
        &self.slots
    }

    /// Sizes an empty table for up to as many rows as it was made for.
    pub fn size_for(&mut self, rows: usize) {
        self.len = slots_for(rows);
        self.row_mask = rows.next_power_of_two() as u32 - 1;
    }

    pub fn clear(&mut self, workers: &Workers) {
        if std::mem::take(&mut self.filled) > 0 {
            let slots = &mut self.slots[..self.len];
            workers.chunks(slots, |_, slots| bytemuck::fill_zeroes(slots));
        }
    }

    /// Whether `more` entries would leave the table at most 3/4 full.
    #[inline]
    pub fn has_room(&self, more: usize) -> bool {
        self.filled + more <= self.len - self.len.div_ceil(4)
    }

    #[inline]
    pub fn probe(&self, hash: u64) -> Probe {
        let slot = (((hash >> 32) * self.len as u64) >> 32) as u32;
        Probe { slot, tag: (hash as u32 | OCCUPIED) & !self.row_mask }
    }

    #[inline]
    pub fn prefetch(&self, probe: Probe) {
        memory::prefetch(&self.slots, probe.slot);
    }

    #[inline]
    pub fn step(&self, probe: &mut Probe) {
        probe.slot = if probe.slot as usize + 1 == self.len { 0 } else { probe.slot + 1 };
    }

    /// Moves on to the next entry with the probe's tag and gives its row, or stops at an empty slot.
    #[inline]
    pub fn seek(&self, probe: &mut Probe) -> Option<Row> {
        loop {
            let entry = self.slots[probe.slot as usize].get();
            if entry == EMPTY {
                return None;
            }
            if entry & !self.row_mask == probe.tag {
                return Some(Row(entry & self.row_mask));
            }
            self.step(probe);
        }
    }

    /// Takes the empty slot at which `seek` stopped, unless another thread was first.
    #[inline]
    pub fn claim<const SHARED: bool>(&self, probe: Probe, row: Row) -> bool {
        self.slots[probe.slot as usize].claim::<SHARED>(EMPTY, probe.tag | row.0)
    }

    /// Adds a row that is known to equal no other, and leaves `filled` to the caller.
    #[inline]
    pub fn enter<const SHARED: bool>(&self, mut probe: Probe, row: Row) {
        while self.slots[probe.slot as usize].get() != EMPTY || !self.claim::<SHARED>(probe, row) {
            self.step(&mut probe);
        }
    }

    /// Adds a row that is known to equal no other.
    #[inline]
    pub fn insert(&mut self, probe: Probe, row: Row) {
        self.enter::<false>(probe, row);
        self.filled += 1;
    }
}
