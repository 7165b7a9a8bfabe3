//! A row as the rounds see it: everything about it in half a cache line.

use std::sync::atomic::{AtomicU8, AtomicU16, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::ids::{Id, Leader, Row, Use};
use crate::support::hash::{Hasher, pack};
use crate::support::word::Word;

// A node's flags: its shape, which never changes, and its state.
const ARITY: u8 = 0b11;
/// The arity of a row with more than two children, which are kept in wide slots.
pub(super) const WIDE: u8 = 3;
const COMMUTATIVE: u8 = 0b100;
const SHAPE: u8 = ARITY | COMMUTATIVE;
const STATE: u8 = 0b11000;
/// In the table, under its present children.
pub(super) const CLEAN: u8 = 0;
/// Dropped as the equal of another row.
pub(super) const DEAD: u8 = 0b01000;
/// To be examined, through the entry in the dirty list for its first or its second child.
/// Two threads may list a row at once, and the state says whose entry counts.
pub(super) const DIRTY: [u8; 2] = [0b10000, 0b11000];

#[inline]
pub(super) fn shape(arity: usize, commutative: bool) -> u8 {
    arity.min(WIDE.into()) as u8 | if commutative { COMMUTATIVE } else { 0 }
}

#[derive(Debug, Zeroable)]
#[repr(C, align(32))]
pub(super) struct Node {
    pub op: Word,
    flags: AtomicU8,
    /// Of a leader: about log2 of its class's uses. It grows each time that a slot is rewritten.
    pub rank: AtomicU8,
    /// Of a leader: about how many uses its class has, saturating.
    pub use_count: AtomicU16,
    /// The children's leaders, and 0 for those missing. In a wide row, its [`hash_sums`].
    pub children: [Word<Leader>; 2],
    /// For each child, the next use of the same class. In a wide row, its first slot and arity.
    pub next: [Word<Use>; 2],
    /// The union-find link.
    pub parent: Word<Row>,
    /// Of a leader: the head of its parent list.
    pub uses: Word<Use>,
}

#[derive(Debug, Zeroable)]
pub(super) struct WideSlot {
    pub child: Word<Leader>,
    pub next: Word<Use>,
    pub row: Word<Row>,
}

/// What equal rows share. Narrow rows with one key are equal; wide ones are likely to be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Key {
    head: u64,
    children: u64,
}

impl Key {
    #[inline]
    pub fn new(op: u32, flags: u8, [Leader(a), Leader(b)]: [Leader; 2]) -> Self {
        let swapped = (flags & SHAPE == 2 | COMMUTATIVE) & (b < a);
        let children = if swapped { pack(b, a) } else { pack(a, b) };
        Self { head: pack(op, (flags & SHAPE).into()), children }
    }

    #[inline]
    pub fn hash(self, hasher: &Hasher) -> u64 {
        hasher.mix(self.children, self.head)
    }

    #[inline]
    pub fn op(self) -> u32 {
        self.head as u32
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        (self.head >> 32) as u8 & COMMUTATIVE != 0
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        (self.head >> 32) as u8 & ARITY == WIDE
    }
}

impl WideSlot {
    pub fn copy(&self) -> Self {
        Self { child: self.child.copy(), next: self.next.copy(), row: self.row.copy() }
    }
}

impl Node {
    pub fn copy(&self) -> Self {
        Self {
            op: self.op.copy(),
            flags: self.flags.load(Relaxed).into(),
            rank: self.rank.load(Relaxed).into(),
            use_count: self.use_count.load(Relaxed).into(),
            children: self.children.each_ref().map(Word::copy),
            next: self.next.each_ref().map(Word::copy),
            parent: self.parent.copy(),
            uses: self.uses.copy(),
        }
    }

    #[inline]
    pub fn key(&self) -> Key {
        let children = [self.children[0].get(), self.children[1].get()];
        Key::new(self.op.get(), self.flags.load(Relaxed), children)
    }

    #[inline]
    pub fn state(&self) -> u8 {
        self.flags.load(Relaxed) & STATE
    }

    #[inline]
    pub fn set_flags(&self, flags: u8) {
        self.flags.store(flags, Relaxed);
    }

    #[inline]
    pub fn set_state(&self, state: u8) {
        self.set_flags(self.flags.load(Relaxed) & SHAPE | state);
    }

    /// Makes a clean row dirty, and tells just one of the threads that try at once that it did.
    pub fn claim_dirty(&self) -> bool {
        let clean = self.flags.load(Relaxed) & SHAPE;
        self.state() == CLEAN
            && self.flags.compare_exchange(clean, clean | DIRTY[0], Relaxed, Relaxed).is_ok()
    }

    pub fn is_commutative(&self) -> bool {
        self.flags.load(Relaxed) & COMMUTATIVE != 0
    }

    #[inline]
    pub fn is_wide(&self) -> bool {
        self.flags.load(Relaxed) & ARITY == WIDE
    }

    #[inline]
    pub fn arity(&self) -> usize {
        if self.is_wide() {
            self.next[1].get().index()
        } else {
            (self.flags.load(Relaxed) & ARITY).into()
        }
    }

    /// Records where a wide row's children are.
    pub fn set_wide_slots(&self, first: usize, arity: usize) {
        self.next[0].set(Use::from_index(first));
        self.next[1].set(Use::from_index(arity));
    }

    #[inline]
    pub fn set_children(&self, [a, b]: [Leader; 2]) {
        self.children[0].set(a);
        self.children[1].set(b);
    }

    pub fn wide_slots(&self) -> std::ops::Range<usize> {
        let start = self.next[0].get().index();
        start..start + self.next[1].get().index()
    }

    /// Puts a use at the head of this leader's list, and returns the one that follows it.
    #[inline]
    pub fn push_use<const SHARED: bool>(&self, at: Use) -> Use {
        self.set_use_count(u32::from(self.use_count.load(Relaxed)) + 1, self.rank.load(Relaxed));
        self.uses.swap::<SHARED>(at)
    }

    /// Counts a loser's uses as this leader's, and ranks this one higher. No loser had a higher
    /// rank, so whichever of several racing writers wins, the leader ends above them all.
    #[inline]
    pub fn absorb_weight(&self, loser: &Self) {
        let count = self.use_count.load(Relaxed).saturating_add(loser.use_count.load(Relaxed));
        self.use_count.store(count, Relaxed);
        let rank = (loser.rank.load(Relaxed) + 1).max((u32::from(count) + 1).ilog2() as u8);
        if rank > self.rank.load(Relaxed) {
            self.rank.store(rank, Relaxed);
        }
    }

    /// Records how many uses were linked to this leader, and ranks it by them.
    #[inline]
    pub fn set_use_count(&self, count: u32, least_rank: u8) {
        self.use_count.store(count.min(u16::MAX.into()) as u16, Relaxed);
        self.rank.store(least_rank.max((count + 1).ilog2() as u8), Relaxed);
    }
}

/// The two halves of a child's hash in a wide row, each of which is summed by itself.
#[inline]
pub(super) fn halves(term: u64) -> [u32; 2] {
    [term as u32, (term >> 32) as u32]
}

/// What a wide row's node holds in place of two children: the sums of its children's hashes.
#[inline]
pub(super) fn hash_sums(
    hasher: &Hasher,
    commutative: bool,
    children: impl Iterator<Item = Leader>,
) -> [Leader; 2] {
    let sums = (0..).zip(children).fold([0u32; 2], |sums, (position, child)| {
        let term = halves(hasher.term(commutative, position, child));
        [sums[0].wrapping_add(term[0]), sums[1].wrapping_add(term[1])]
    });
    sums.map(Leader)
}
