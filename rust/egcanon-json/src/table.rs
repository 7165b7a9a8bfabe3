//! A hash table of indices, whose keys stay where they lie.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use egcanon::{Error, memory};
use foldhash::fast::RandomState;

use crate::Strings;

/// How many look-ups overlap their cache misses.
pub(crate) const BATCH: usize = 64;

/// Open addressing. A slot is zero, or a key's hash above its index plus one.
pub(crate) struct Table {
    slots: Vec<u64>,
    len: usize,
    hasher: RandomState,
}

impl Table {
    pub fn with_capacity(keys: usize) -> Result<Self, Error> {
        let slots = memory::zeroed((2 * keys).next_power_of_two().max(16))?;
        Ok(Self { slots, len: 0, hasher: RandomState::default() })
    }

    #[inline]
    pub fn hash(&self, key: impl Hash) -> u32 {
        let hash = self.hasher.hash_one(key);
        (hash ^ (hash >> 32)) as u32
    }

    /// Loads the slots of `hashes` together, so that the look-ups that follow find them cached.
    #[inline]
    pub fn warm(&self, hashes: impl Iterator<Item = u32>) {
        let mask = self.slots.len() - 1;
        black_box(hashes.fold(0, |sum, hash| sum ^ self.slots[hash as usize & mask]));
    }

    /// The index that `is_key` accepts, or else the free slot where it would go.
    #[inline]
    fn probe(&self, hash: u32, is_key: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(at);
            }
            if (slot >> 32) as u32 == hash && is_key(slot as u32 - 1) {
                return Ok(slot as u32 - 1);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(u32) -> bool) -> Option<u32> {
        self.probe(hash, is_key).ok()
    }

    /// The index that `is_key` accepts. If there is none, `new` is added and returned.
    #[inline]
    pub fn find_or_insert(
        &mut self,
        hash: u32,
        new: u32,
        is_key: impl Fn(u32) -> bool,
    ) -> Result<u32, Error> {
        let free = match self.probe(hash, is_key) {
            Ok(index) => return Ok(index),
            Err(free) => free,
        };
        self.slots[free] = u64::from(hash) << 32 | u64::from(new + 1);
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            self.grow()?;
        }
        Ok(new)
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Error> {
        let larger = memory::zeroed(2 * self.slots.len())?;
        for slot in std::mem::replace(&mut self.slots, larger) {
            if let (1.., Err(free)) = (slot, self.probe((slot >> 32) as u32, |_| false)) {
                self.slots[free] = slot;
            }
        }
        Ok(())
    }
}

/// Numbers strings in order of first appearance.
pub(crate) struct Interner {
    pub strings: Strings,
    table: Table,
}

impl Interner {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { strings: Strings::default(), table: Table::with_capacity(0)? })
    }

    #[inline]
    pub fn intern(&mut self, string: &str) -> Result<u32, Error> {
        self.intern_hashed(string, self.table.hash(string))
    }

    #[inline]
    fn intern_hashed(&mut self, string: &str, hash: u32) -> Result<u32, Error> {
        let new = self.strings.len() as u32;
        let is_key = |index| self.strings.get(index as usize) == string;
        let index = self.table.find_or_insert(hash, new, is_key)?;
        if index == new {
            self.strings.push(string)?;
        }
        Ok(index)
    }

    /// Interns each of `strings`, and hands its number to `take`.
    pub fn intern_all(
        &mut self,
        strings: &Strings,
        mut take: impl FnMut(u32),
    ) -> Result<(), Error> {
        let mut hashes = [0; BATCH];
        for start in (0..strings.len()).step_by(BATCH) {
            let hashes = &mut hashes[..BATCH.min(strings.len() - start)];
            for (hash, at) in hashes.iter_mut().zip(start..) {
                *hash = self.table.hash(strings.get(at));
            }
            self.table.warm(hashes.iter().copied());
            for (&hash, at) in hashes.iter().zip(start..) {
                take(self.intern_hashed(strings.get(at), hash)?);
            }
        }
        Ok(())
    }

    pub fn find(&self, string: &str) -> Option<u32> {
        self.table.find(self.table.hash(string), |index| self.strings.get(index as usize) == string)
    }
}

/// A list of strings, searchable by value.
pub struct Index {
    table: Table,
    /// The place of the first string that repeats an earlier one.
    pub repeat: Option<u32>,
}

impl Index {
    /// Indexes `strings`.
    pub fn new(strings: &Strings) -> Result<Self, Error> {
        let mut index = Self { table: Table::with_capacity(strings.len())?, repeat: None };
        let mut hashes = memory::with_capacity(BATCH)?;
        for start in (0..strings.len()).step_by(BATCH) {
            let batch = start..strings.len().min(start + BATCH);
            hashes.clear();
            hashes.extend(batch.clone().map(|at| index.table.hash(strings.get(at))));
            index.table.warm(hashes.iter().copied());
            for (at, &hash) in batch.zip(&hashes) {
                let is_key = |other| strings.get(other as usize) == strings.get(at);
                let first = index.table.find_or_insert(hash, at as u32, is_key)?;
                if first != at as u32 {
                    index.repeat.get_or_insert(at as u32);
                }
            }
        }
        Ok(index)
    }

    /// Where `string` first stands in `strings`, the list that was indexed.
    #[inline]
    pub fn find(&self, strings: &Strings, string: &str) -> Option<u32> {
        self.table.find(self.table.hash(string), |index| strings.get(index as usize) == string)
    }
}
