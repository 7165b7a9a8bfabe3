//! Hash tables of indices, whose keys stay in the caller's columns.

use std::hash::{BuildHasher, Hash};

use egcanon::{Error, memory};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::Strings;

/// Each entry is a key's hash and its index, so that growing the table reads no key.
#[derive(Default)]
pub(crate) struct Table {
    entries: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// hashbrown takes a bucket from a hash's low bits, and a tag from its high bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Table {
    pub fn with_capacity(keys: usize) -> Result<Self, Error> {
        let mut table = Self::default();
        table.reserve(keys)?;
        Ok(table)
    }

    #[inline]
    fn reserve(&mut self, more: usize) -> Result<(), Error> {
        self.entries.try_reserve(more, |entry| widen(entry.0)).map_err(|_| Error::OutOfMemory)
    }

    #[inline]
    pub fn hash(&self, key: impl Hash) -> u32 {
        let hash = self.hasher.hash_one(key);
        (hash ^ (hash >> 32)) as u32
    }

    /// The index that `is_key` accepts.
    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(u32) -> bool) -> Option<u32> {
        let found = self.entries.find(widen(hash), |entry| entry.0 == hash && is_key(entry.1));
        found.map(|entry| entry.1)
    }

    /// The index that `is_key` accepts. If there is none, `new` is added and returned.
    #[inline]
    pub fn find_or_insert(
        &mut self,
        hash: u32,
        new: u32,
        is_key: impl Fn(u32) -> bool,
    ) -> Result<u32, Error> {
        self.reserve(1)?;
        let matches = |entry: &(u32, u32)| entry.0 == hash && is_key(entry.1);
        let entry = self.entries.entry(widen(hash), matches, |entry| widen(entry.0));
        Ok(entry.or_insert((hash, new)).get().1)
    }

    /// As `find`, where the keys are `strings`.
    #[inline]
    fn find_string(&self, strings: &Strings, string: &str) -> Option<u32> {
        self.find(self.hash(string), |index| strings.get(index as usize) == string)
    }

    /// As `find_or_insert`, where the keys are `strings`.
    #[inline]
    pub fn insert_string(
        &mut self,
        strings: &Strings,
        string: &str,
        new: u32,
    ) -> Result<u32, Error> {
        self.find_or_insert(self.hash(string), new, |index| strings.get(index as usize) == string)
    }
}

/// Numbers strings in order of first appearance.
#[derive(Default)]
pub(crate) struct Interner {
    pub strings: Strings,
    table: Table,
}

impl Interner {
    #[inline]
    pub fn intern(&mut self, string: &str) -> Result<u32, Error> {
        let new = self.strings.len() as u32;
        let index = self.table.insert_string(&self.strings, string, new)?;
        if index == new {
            self.strings.push(string)?;
        }
        Ok(index)
    }

    /// Interns each of `strings`, and appends its number to `numbers`.
    pub fn intern_all(&mut self, strings: &Strings, numbers: &mut Vec<u32>) -> Result<(), Error> {
        memory::reserve(numbers, strings.len())?;
        for string in strings.iter() {
            numbers.push(self.intern(string)?);
        }
        Ok(())
    }

    pub fn find(&self, string: &str) -> Option<u32> {
        self.table.find_string(&self.strings, string)
    }
}

/// A list of strings, searchable by value.
pub struct Index {
    table: Table,
    /// The position of the first string that repeats an earlier one.
    pub repeat: Option<u32>,
}

impl Index {
    /// Indexes `strings`.
    pub fn new(strings: &Strings) -> Result<Self, Error> {
        let mut index = Self { table: Table::with_capacity(strings.len())?, repeat: None };
        for (at, string) in (0..).zip(strings.iter()) {
            if index.table.insert_string(strings, string, at)? != at {
                index.repeat.get_or_insert(at);
            }
        }
        Ok(index)
    }

    /// The first position of `string` in `strings`, the list that was indexed.
    #[inline]
    pub fn find(&self, strings: &Strings, string: &str) -> Option<u32> {
        self.table.find_string(strings, string)
    }
}
