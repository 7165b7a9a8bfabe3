//! The sweep's hash-cons table: a small bucket for each class, and one table for their overflow.
//!
//! Entries hold a row and some bits of its hash, and the caller compares the rows. Nothing is
//! deleted, and slots fill in order, so threads that insert equal rows at once meet in one slot.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;
use wide::i32x4;

use crate::ids::Row;
use crate::memory::prefetch;
use crate::support::hash::pack;
use crate::support::word::Word;
use crate::{Result, Workers};

/// Set in every tag, so that no entry looks empty.
const OCCUPIED: u32 = 1 << 31;

/// The first rows that fall in one place, each as a tag and a row id.
#[derive(Zeroable)]
#[repr(align(16))]
struct Bucket([Word; 4]);

/// Where a row belongs. Equal rows have equal places.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub bucket: u32,
    pub hash: u32,
}

pub(super) struct Index {
    buckets: Vec<Bucket>,
    row_mask: u32,
    /// Open addressing. A slot is 0, or a whole hash above a row id with [`OCCUPIED`] set.
    overflow: Vec<AtomicU64>,
}

impl Index {
    pub fn new(buckets: usize, rows: usize, workers: &Workers) -> Result<Self> {
        let row_mask = rows.next_power_of_two() as u32 - 1;
        Ok(Self { buckets: workers.zeroed(buckets)?, row_mask, overflow: Vec::new() })
    }

    #[inline]
    pub fn num_buckets(&self) -> u32 {
        self.buckets.len() as u32
    }

    /// The place that a hash alone chooses.
    #[inline]
    pub fn place_by_hash(&self, hash: u64) -> Place {
        let bucket = (((hash >> 32) * u64::from(self.num_buckets())) >> 32) as u32;
        Place { bucket, hash: hash as u32 }
    }

    /// Makes sure that `entries` in all leave the overflow table at most half full.
    #[inline]
    pub fn reserve_overflow(&mut self, entries: usize, workers: &Workers) -> Result<()> {
        if 2 * entries > self.overflow.len() { self.grow(entries, workers) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, entries: usize, workers: &Workers) -> Result<()> {
        let old = std::mem::replace(&mut self.overflow, workers.zeroed(4 * entries)?);
        workers.ranges(old.len(), |slots| {
            for entry in old[slots].iter().map(|slot| slot.load(Relaxed)).filter(|&e| e != 0) {
                self.find_in_overflow((entry >> 32) as u32, Row(entry as u32), |_| false);
            }
        });
        Ok(())
    }

    #[inline]
    pub fn prefetch(&self, place: Place) {
        prefetch(&self.buckets, place.bucket);
    }

    #[inline]
    fn tag(&self, place: Place) -> u32 {
        (place.hash | OCCUPIED) & !self.row_mask
    }

    /// Inserts `row` if its bucket has room and no entry with its tag, as most new rows find.
    #[inline]
    pub fn try_insert<const SHARED: bool>(&self, place: Place, row: Row) -> bool {
        let (Bucket(slots), tag) = (&self.buckets[place.bucket as usize], self.tag(place));
        let entries = i32x4::from([0, 1, 2, 3].map(|way| slots[way].get() as i32));
        let tags = entries & i32x4::splat(!self.row_mask as i32);
        let free = slots.get(entries.to_bitmask().trailing_ones() as usize);
        tags.simd_eq(i32x4::splat(tag as i32)).to_bitmask() == 0
            && free.is_some_and(|slot| slot.claim::<SHARED>(0, tag | row.0))
    }

    /// The first row with the place's tag. With none, it prefetches the place's overflow slot.
    #[inline]
    pub fn candidate(&self, place: Place) -> Option<Row> {
        let entries = self.buckets[place.bucket as usize].0.iter().map(Word::get);
        let found = entries.map(|entry| entry ^ self.tag(place)).min();
        let found = found.filter(|&row| row <= self.row_mask);
        if found.is_none() {
            prefetch(&self.overflow, self.overflow_slot(place.hash) as u32);
        }
        found.map(Row)
    }

    /// A row at this place that `is_equal`. With none, `row` is inserted, and `overflowed` counts
    /// it if its bucket was full.
    #[inline]
    pub fn find_or_insert<const SHARED: bool>(
        &self,
        place: Place,
        row: Row,
        overflowed: &mut usize,
        is_equal: impl Fn(Row) -> bool,
    ) -> Option<Row> {
        let tag = self.tag(place);
        for slot in &self.buckets[place.bucket as usize].0 {
            if slot.get() == 0 && slot.claim::<SHARED>(0, tag | row.0) {
                return None;
            }
            let other = slot.get() ^ tag;
            if other <= self.row_mask && is_equal(Row(other)) {
                return Some(Row(other));
            }
        }
        let found = self.find_in_overflow(place.hash, row, is_equal);
        *overflowed += usize::from(found.is_none());
        found
    }

    #[inline]
    fn overflow_slot(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.overflow.len() as u128) >> 32) as usize
    }

    fn find_in_overflow(&self, hash: u32, row: Row, is_equal: impl Fn(Row) -> bool) -> Option<Row> {
        let mut at = self.overflow_slot(hash);
        loop {
            let (slot, entry) = (&self.overflow[at], pack(row.0 | OCCUPIED, hash));
            if slot.load(Relaxed) == 0 && slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok()
            {
                return None;
            }
            let other = slot.load(Relaxed);
            let (other_hash, other) = ((other >> 32) as u32, Row(other as u32 & !OCCUPIED));
            if other_hash == hash && is_equal(other) {
                return Some(other);
            }
            at = if at + 1 == self.overflow.len() { 0 } else { at + 1 };
        }
    }
}
