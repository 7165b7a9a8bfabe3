//! Maps digests to links by open addressing. Unlike a library's map, it lets a loop prefetch.

use std::sync::LazyLock;

use bytemuck::Zeroable;

use crate::memory::prefetch;
use crate::support::hash::Hasher;
use crate::tuning::MAX_FILTERED_SLOTS;
use crate::{Result, memory};

/// A link is an item's number plus one, and this ends a chain.
pub(crate) const END: u32 = 0;

const FILTER_BITS_PER_SLOT: usize = 8;
const FEWEST_SLOTS: usize = 16;

#[derive(Clone, Copy, Zeroable)]
struct Slot {
    digest: u32,
    head: u32,
}

#[derive(Clone)]
pub(crate) struct HashedHeads {
    slots: Vec<Slot>,
    filled: usize,
    /// A bit for the hash of each digest, which turns most absent keys away without a cache miss.
    /// It is empty in a table so large that the filter wouldn't stay in cache either.
    filter: Vec<u64>,
    multiplier: u64,
    shift: u32,
}

/// How many digests this many slots may hold. A large table is let fill further, since fresh
/// memory then costs more than longer probes do.
#[inline]
fn capacity(slots: usize) -> usize {
    if slots <= MAX_FILTERED_SLOTS { slots / 2 } else { slots / 3 * 2 }
}

impl HashedHeads {
    /// A table of these digests and heads, with room for `digests` in all.
    pub fn of(heads: impl Iterator<Item = (u32, u32)>, digests: usize) -> Result<Self> {
        static SEED: LazyLock<u64> = LazyLock::new(|| Hasher::random().mix(0, 0) | 1);
        let slots = digests.next_power_of_two().max(FEWEST_SLOTS);
        let slots = if digests <= capacity(slots) { slots } else { 2 * slots };
        let bits = slots * FILTER_BITS_PER_SLOT;
        let filter_words = if slots <= MAX_FILTERED_SLOTS { bits / 64 } else { 0 };
        let mut table = Self {
            slots: memory::zeroed(slots)?,
            filled: 0,
            filter: memory::zeroed(filter_words)?,
            multiplier: *SEED,
            shift: u64::BITS - bits.ilog2(),
        };
        heads.for_each(|(digest, head)| _ = table.replace(digest, head));
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.filled
    }

    #[inline]
    pub fn has_room(&self, more: usize) -> bool {
        self.filled + more <= capacity(self.slots.len())
    }

    /// Each digest with its head.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.slots.iter().filter(|slot| slot.head != END).map(|slot| (slot.digest, slot.head))
    }

    /// The digest's bit in the filter, which also chooses its slot.
    #[inline]
    fn bit(&self, digest: u32) -> usize {
        let product = u64::from(digest).wrapping_mul(self.multiplier);
        ((product ^ product >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    /// The slot at which the search for a digest starts.
    #[inline]
    pub fn home(&self, digest: u32) -> usize {
        self.bit(digest) / FILTER_BITS_PER_SLOT
    }

    /// From a slot on the digest's path, its own, or else the empty one that it would take.
    #[inline]
    pub fn seek(&self, mut slot: usize, digest: u32) -> usize {
        while (self.slots[slot].digest != digest) & (self.slots[slot].head != END) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline]
    pub fn head_at(&self, slot: usize) -> u32 {
        self.slots[slot].head
    }

    /// Gives a digest a new head, and returns the old one. There must be room.
    #[inline]
    pub fn replace(&mut self, digest: u32, head: u32) -> u32 {
        self.replace_at(self.seek(self.home(digest), digest), digest, head)
    }

    /// Likewise, in the slot that [`seek`](Self::seek) has just given.
    #[inline]
    pub fn replace_at(&mut self, slot: usize, digest: u32, head: u32) -> u32 {
        if !self.filter.is_empty() {
            let bit = self.bit(digest);
            self.filter[bit / 64] |= 1 << (bit % 64);
        }
        let before = std::mem::replace(&mut self.slots[slot], Slot { digest, head }).head;
        self.filled += usize::from(before == END);
        before
    }

    /// False if the digest is sure to have no head.
    #[inline]
    pub fn may_have(&self, digest: u32) -> bool {
        let bit = self.bit(digest);
        self.filter.get(bit / 64).is_none_or(|word| word >> (bit % 64) & 1 == 1)
    }

    /// Prefetches the digest's [home](Self::home) and its bit, and returns the first.
    #[inline]
    pub fn prefetch(&self, digest: u32) -> usize {
        let home = self.home(digest);
        prefetch(&self.slots, home as u32);
        if !self.filter.is_empty() {
            prefetch(&self.filter, (self.bit(digest) / 64) as u32);
        }
        home
    }

    #[inline]
    pub fn head(&self, digest: u32) -> u32 {
        self.head_at(self.seek(self.home(digest), digest))
    }
}
