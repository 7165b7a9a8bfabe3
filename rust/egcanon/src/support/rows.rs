//! Growing lists of rows, each an operator over ids of some kind.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use crate::{Error, Result, memory};

/// The index that the next item of a list will get, if it leaves a bit to spare.
pub(crate) fn next_index(len: usize) -> Result<u32> {
    if len < 1 << 31 { Ok(len as u32) } else { Err(Error::OutOfMemory) }
}

pub(crate) fn insert<K: Hash + Eq, V>(map: &mut HashMap<K, V>, key: K, value: V) -> Result<()> {
    map.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
    map.insert(key, value);
    Ok(())
}

#[derive(Clone, Debug)]
pub(crate) struct Rows<Child> {
    /// Each row's operator, and where its children end.
    heads: Vec<[u32; 2]>,
    children: Vec<Child>,
}

impl<Child> Default for Rows<Child> {
    fn default() -> Self {
        Self { heads: Vec::new(), children: Vec::new() }
    }
}

impl<Child: Copy> Rows<Child> {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn op(&self, row: u32) -> u32 {
        self.heads[row as usize][0]
    }

    pub fn slots(&self, row: u32) -> Range<usize> {
        let start = if row == 0 { 0 } else { self.heads[row as usize - 1][1] };
        start as usize..self.heads[row as usize][1] as usize
    }

    pub fn children(&self, row: u32) -> &[Child] {
        &self.children[self.slots(row)]
    }

    pub fn push(&mut self, op: u32, children: &[Child]) -> Result<u32> {
        let row = next_index(self.len())?;
        let end = next_index(self.children.len() + children.len())?;
        memory::reserve(&mut self.children, children.len())?;
        memory::push(&mut self.heads, [op, end])?;
        self.children.extend_from_slice(children);
        Ok(row)
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { heads: memory::copied(&self.heads)?, children: memory::copied(&self.children)? })
    }
}

/// Hash-consed rows.
#[derive(Clone, Debug)]
pub(crate) struct UniqueRows<Child> {
    pub rows: Rows<Child>,
    /// Each row's hash and index.
    table: HashTable<[u32; 2]>,
    hasher: DefaultHashBuilder,
}

impl<Child> Default for UniqueRows<Child> {
    fn default() -> Self {
        Self { rows: Rows::default(), table: HashTable::new(), hasher: Default::default() }
    }
}

impl<Child: Copy + Hash + Eq> UniqueRows<Child> {
    pub fn intern(&mut self, op: u32, children: &[Child]) -> Result<u32> {
        let hash = self.hasher.hash_one((op, children)) as u32;
        let same = |&[other, row]: &[u32; 2]| {
            other == hash && self.rows.op(row) == op && self.rows.children(row) == children
        };
        if let Some(&[_, row]) = self.table.find(widened(hash), same) {
            return Ok(row);
        }
        let rehash = |entry: &[u32; 2]| widened(entry[0]);
        self.table.try_reserve(1, rehash).map_err(|_| Error::OutOfMemory)?;
        let row = self.rows.push(op, children)?;
        self.table.insert_unique(widened(hash), [hash, row], rehash);
        Ok(row)
    }
}

/// A table's hash from the 32 bits that an entry keeps, so that growing reads only the table.
pub(crate) fn widened(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
