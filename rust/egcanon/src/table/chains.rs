//! Groups numbered items by a digest of their key, newest first.

use std::sync::LazyLock;

use bytemuck::Zeroable;

use crate::memory::prefetch;
use crate::support::hash::Hasher;
use crate::tuning::LOOKAHEAD;
use crate::{Result, memory};

/// A link is an item's number plus one, and this ends a chain.
pub(crate) const END: u32 = 0;

const FILTER_BITS_PER_SLOT: usize = 8;
const FEWEST_SLOTS: usize = 16;

/// Adds an id to the digest of a key. A key of one id is its own digest. Longer keys may share
/// one, and a chain with it, so whoever walks that checks the key. It has no seed, so that walks
/// take the same steps in every process.
#[inline]
pub(crate) fn digest_more(digest: u32, id: u32) -> u32 {
    (u64::from(digest).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 29) as u32 ^ id
}

#[inline]
pub(crate) fn digest(key: impl IntoIterator<Item = u32>) -> u32 {
    key.into_iter().fold(0, digest_more)
}

#[derive(Clone, Copy, Zeroable)]
struct Slot {
    digest: u32,
    head: u32,
}

/// An open-addressing table of chains. Unlike a library's, it lets a loop prefetch its probes.
#[derive(Clone, Default)]
pub(crate) struct Chains {
    slots: Vec<Slot>,
    filled: usize,
    /// A bit for the hash of each digest. It stays in cache, and turns most absent keys away.
    filter: Vec<u64>,
    multiplier: u64,
    shift: u32,
    /// For each item, the link to the one before it in its chain.
    pub next: Vec<u32>,
}

impl Chains {
    pub fn len(&self) -> usize {
        self.next.len()
    }

    /// Adds the next items, by their digests.
    pub fn extend(&mut self, digests: &[u32]) -> Result<()> {
        let runs = 1 + digests.windows(2).filter(|pair| pair[0] != pair[1]).count();
        self.reserve(digests.len(), runs)?;
        for (index, &digest) in digests.iter().enumerate() {
            self.prefetch(digests[(index + LOOKAHEAD / 4).min(digests.len() - 1)]);
            self.push(digest);
        }
        Ok(())
    }

    /// Makes room for this many more items, with at most `digests` new digests among them.
    #[inline]
    pub fn reserve(&mut self, items: usize, digests: usize) -> Result<()> {
        if 2 * (self.filled + digests) > self.slots.len() {
            self.resize(2 * (self.filled + digests))?;
        }
        memory::reserve(&mut self.next, items)
    }

    /// Adds the next item, for which there must be room.
    #[inline]
    pub fn push(&mut self, digest: u32) {
        let before = self.set_head(digest, self.next.len() as u32 + 1);
        self.next.push(before);
    }

    #[cold]
    fn resize(&mut self, slots: usize) -> Result<()> {
        let slots = slots.next_power_of_two().max(FEWEST_SLOTS);
        let bits = slots * FILTER_BITS_PER_SLOT;
        let (empty, filter) = (memory::zeroed(slots)?, memory::zeroed(bits / u64::BITS as usize)?);
        let old = std::mem::replace(&mut self.slots, empty);
        (self.filter, self.filled, self.shift) = (filter, 0, u64::BITS - bits.ilog2());
        if self.multiplier == 0 {
            static SEED: LazyLock<u64> = LazyLock::new(|| Hasher::random().mix(0, 0) | 1);
            self.multiplier = *SEED;
        }
        for slot in old.into_iter().filter(|slot| slot.head != END) {
            self.set_head(slot.digest, slot.head);
        }
        Ok(())
    }

    /// The digest's bit in the filter, which also chooses its slot.
    #[inline]
    fn bit(&self, digest: u32) -> usize {
        let product = u64::from(digest).wrapping_mul(self.multiplier);
        ((product ^ product >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    #[inline]
    fn slot(&self, digest: u32) -> usize {
        let mut slot = self.bit(digest) / FILTER_BITS_PER_SLOT;
        while (self.slots[slot].digest != digest) & (self.slots[slot].head != END) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline]
    fn set_head(&mut self, digest: u32, head: u32) -> u32 {
        let (bit, slot) = (self.bit(digest), self.slot(digest));
        self.filter[bit / 64] |= 1 << (bit % 64);
        let before = std::mem::replace(&mut self.slots[slot], Slot { digest, head }).head;
        self.filled += usize::from(before == END);
        before
    }

    /// False if the digest is sure to have no chain.
    #[inline]
    pub fn may_have(&self, digest: u32) -> bool {
        let bit = self.bit(digest);
        self.filter.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    #[inline]
    pub fn prefetch(&self, digest: u32) {
        prefetch(&self.slots, (self.bit(digest) / FILTER_BITS_PER_SLOT) as u32);
    }

    /// As [`prefetch`](Self::prefetch), for a digest that hasn't been through the filter yet.
    #[inline]
    pub fn prefetch_with_filter(&self, digest: u32) {
        self.prefetch(digest);
        prefetch(&self.filter, (self.bit(digest) / 64) as u32);
    }

    /// The link to the newest item of a digest that it [may have](Self::may_have).
    #[inline]
    pub fn head(&self, digest: u32) -> u32 {
        self.slots[self.slot(digest)].head
    }

    /// As [`head`](Self::head), for any digest.
    #[inline]
    pub fn first(&self, digest: u32) -> u32 {
        if self.may_have(digest) { self.head(digest) } else { END }
    }

    #[inline]
    pub fn items(&self, digest: u32) -> impl Iterator<Item = usize> {
        let item = |link: u32| link.checked_sub(1).map(|item| item as usize);
        std::iter::successors(item(self.first(digest)), move |&last| item(self.next[last]))
    }
}
