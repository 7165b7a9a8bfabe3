//! Groups numbered items by a hash of their key, newest first.

use hashbrown::HashTable;

use crate::support::hash::pack;
use crate::{Error, Result, memory};

/// A link is an item's number plus one, and this ends a chain.
pub(super) const END: u32 = 0;

/// Keys with one hash share a chain, so whoever walks it checks the key.
#[derive(Clone, Default)]
pub(super) struct Chains {
    /// Each hash, with the link to its newest item.
    heads: HashTable<(u32, u32)>,
    /// For each item, the link to the one before it in its chain.
    pub next: Vec<u32>,
}

#[inline]
fn widen(&(hash, _): &(u32, u32)) -> u64 {
    pack(hash, hash)
}

impl Chains {
    pub fn len(&self) -> usize {
        self.next.len()
    }

    pub fn reserve(&mut self, items: usize) -> Result<()> {
        self.heads.try_reserve(items, widen).map_err(|_| Error::OutOfMemory)?;
        memory::reserve(&mut self.next, items)
    }

    /// Adds the next item. There must be room for it.
    #[inline]
    pub fn push(&mut self, hash: u32) {
        let entry = self.heads.entry(pack(hash, hash), |head| head.0 == hash, widen);
        let head = entry.or_insert((hash, END)).into_mut();
        self.next.push(head.1);
        head.1 = self.next.len() as u32;
    }

    #[inline]
    pub fn head(&self, hash: u32) -> u32 {
        self.heads.find(pack(hash, hash), |head| head.0 == hash).map_or(END, |head| head.1)
    }

    pub fn items(&self, hash: u32) -> impl Iterator<Item = usize> {
        let item = |link: u32| link.checked_sub(1).map(|item| item as usize);
        std::iter::successors(item(self.head(hash)), move |&last| item(self.next[last]))
    }
}

/// Hashes a key of class ids. It is seeded, so no input can be made to collide.
#[derive(Clone, Copy)]
pub(super) struct KeyHasher(u64);

impl KeyHasher {
    pub fn random() -> Self {
        Self(crate::support::hash::Hasher::random().mix(0, 0))
    }

    #[inline]
    pub fn hash(self, key: impl IntoIterator<Item = u32>) -> u32 {
        let mix = |state: u64, id: u32| {
            let product = u128::from(state ^ u64::from(id)) * 0x9E37_79B9_7F4A_7C15;
            product as u64 ^ (product >> 64) as u64
        };
        (key.into_iter().fold(self.0, mix) >> 32) as u32
    }
}
