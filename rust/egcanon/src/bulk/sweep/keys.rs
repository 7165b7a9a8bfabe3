//! Each row's children as the roots that they had when it was last looked up, for scans to check.
//!
//! One thread at a time renews a row, and others may read it or drop it meanwhile. Every id that
//! they can see is of the right class, so a race may delay a merge but never causes a wrong one.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use crate::congruence::compare::same_children;
use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::hash::{Hasher, pack};
use crate::support::union_find::Sets;
use crate::support::word::Word;
use crate::tuning::LOOKAHEAD;
use crate::{Image, Result, Workers, memory};

// Added to the bound of the class ids, these give ids that no class has.
/// In a key, a child that the row lacks.
const MISSING: u32 = 0;
/// Both children of a row that was dropped.
const DROPPED: u32 = 1;
/// Both children of a row that has more than two.
const WIDE: u32 = 2;

pub(super) struct Keys<'a> {
    image: &'a Image,
    classes: Sets<'a, DenseId>,
    hasher: Hasher,
    bound: u32,
    /// Two children for each row.
    keys: Vec<AtomicU64>,
    /// Every child slot, of which only those of wide rows are renewed. It is empty if there is none.
    wide: Vec<Word<DenseId>>,
    /// A bit for each class that is no root. [`WIDE`] has one too, so a scan takes every wide row.
    absorbed: Vec<AtomicU64>,
}

#[inline]
fn key_of(image: &Image, op: u32, [a, b]: [u32; 2]) -> u64 {
    if image.is_commutative(op) { pack(a.min(b), a.max(b)) } else { pack(a, b) }
}

impl<'a> Keys<'a> {
    pub fn new(
        image: &'a Image,
        classes: Sets<'a, DenseId>,
        hasher: Hasher,
        workers: &Workers,
    ) -> Result<Self> {
        let (children, bound) = (image.dense()?.child_classes(), classes.len() as u32);
        let keys = workers.column(image.num_rows(), |start, keys: &mut [AtomicU64]| {
            let rows = image.ops()[start..].iter().zip(image.child_offsets()[start..].windows(2));
            for (key, (&op, ends)) in keys.iter_mut().zip(rows) {
                let arity = ends[1] - ends[0];
                // Two slots are always read, and any past the arity discarded, to avoid a branch.
                let narrow = [0, 1].map(|position| {
                    let child = children.get((ends[0] + position) as usize).map_or(0, |id| id.0);
                    select_unpredictable(position < arity, child, bound + MISSING)
                });
                *key.get_mut() =
                    key_of(image, op, if arity > 2 { [bound + WIDE; 2] } else { narrow });
            }
        })?;
        let words = (bound + WIDE) as usize / 64 + 1;
        let absorbed = workers.column(words, |start, words: &mut [AtomicU64]| {
            for (word, first) in words.iter_mut().zip((64 * start as u32..).step_by(64)) {
                let ids = (first..bound.min(first + 64)).map(DenseId);
                let bits = ids.map(|id| u64::from(classes.parent(id) != id) << (id.0 % 64));
                *word.get_mut() = bits.fold(0, |word, bit| word | bit);
            }
        })?;
        let slots = if image.wide_slots(workers) > 0 { children } else { &[] };
        let wide = memory::collected(slots.iter().copied().map(Word::new))?;
        let this = Self { image, classes, hasher, bound, keys, wide, absorbed };
        this.mark_absorbed(DenseId(bound + WIDE));
        Ok(this)
    }

    #[inline]
    pub fn mark_absorbed(&self, DenseId(id): DenseId) {
        self.absorbed[id as usize / 64].fetch_or(1 << (id % 64), Relaxed);
    }

    #[inline]
    fn is_absorbed(&self, id: u32) -> bool {
        self.absorbed[id as usize / 64].load(Relaxed) >> (id % 64) & 1 == 1
    }

    #[inline]
    fn children(&self, row: Row) -> [u32; 2] {
        let key = self.keys[row.index()].load(Relaxed);
        [key as u32, (key >> 32) as u32]
    }

    fn slots(&self, row: Row) -> &[Word<DenseId>] {
        &self.wide[self.image.slots_of(row.index())]
    }

    #[inline]
    pub fn prefetch(&self, row: Row) {
        prefetch(&self.keys, row);
        prefetch(self.image.ops(), row);
    }

    /// False if the row is sure to need no new key.
    #[inline]
    pub fn may_be_stale(&self, row: Row) -> bool {
        let [a, b] = self.children(row);
        self.is_absorbed(a) | self.is_absorbed(b)
    }

    /// From now on the row is never stale, and equals no other. A renewal that races with this
    /// may undo it, which only costs the row another look-up.
    #[inline]
    pub fn drop_row(&self, row: Row) {
        self.keys[row.index()].store(pack(self.bound + DROPPED, self.bound + DROPPED), Relaxed);
    }

    #[inline]
    pub fn is_live(&self, row: Row) -> bool {
        self.children(row)[0] != self.bound + DROPPED
    }

    /// Gives rows their present keys. It moves those that changed to the front, and counts them.
    #[inline(never)]
    pub fn renew(&self, rows: &mut [Row]) -> usize {
        let mut len = 0;
        for place in 0..rows.len() {
            for id in self.children(rows[(place + LOOKAHEAD / 2).min(rows.len() - 1)]) {
                self.classes.prefetch(DenseId(select_unpredictable(self.is_absorbed(id), id, 0)));
            }
            let (row, [a, b]) = (rows[place], self.children(rows[place]));
            let has_changed = if a == self.bound + WIDE {
                self.renew_wide(row)
            } else if let roots = [self.root(a), self.root(b)]
                && roots != [a, b]
            {
                let key = key_of(self.image, self.image.ops()[row.index()], roots);
                self.keys[row.index()].store(key, Relaxed);
                true
            } else {
                false
            };
            rows[len] = row;
            len += usize::from(has_changed);
        }
        // A thread that finds one of these rows in the index must see its new key.
        fence(Release);
        len
    }

    #[inline(never)]
    fn renew_wide(&self, row: Row) -> bool {
        let stale = self.slots(row).iter().filter(|slot| self.is_absorbed(slot.get().0));
        stale.map(|slot| slot.set(self.classes.root(slot.get()))).count() > 0
    }

    /// The root of a class, or any other id as it is. For an id that wasn't absorbed, it loads and
    /// discards the link of class 0, to avoid both a branch and a cache miss.
    #[inline(always)]
    fn root(&self, id: u32) -> u32 {
        // Read once: another thread may set the bit between the two choices.
        let is_absorbed = self.is_absorbed(id);
        let parent = self.classes.parent(DenseId(select_unpredictable(is_absorbed, id, 0)));
        let parent = select_unpredictable(is_absorbed, parent.0, id);
        if self.is_absorbed(parent) { self.classes.root(DenseId(id)).0 } else { parent }
    }

    /// A row's key and its hash, unless it has been dropped.
    #[inline(always)]
    pub fn hashed(&self, row: Row) -> Option<(u64, u64)> {
        let (key, op) = (self.keys[row.index()].load(Relaxed), self.image.ops()[row.index()]);
        let children = match (key as u32).wrapping_sub(self.bound) {
            DROPPED => return None,
            WIDE => self.hash_wide(row, op),
            _ => key,
        };
        Some((key, self.hasher.mix(children, op.into())))
    }

    #[inline(never)]
    fn hash_wide(&self, row: Row, op: u32) -> u64 {
        let commutative = self.image.is_commutative(op);
        let slots = (0..).zip(self.slots(row));
        let terms =
            slots.map(|(position, slot)| self.hasher.term(commutative, position, slot.get()));
        terms.fold(0, u64::wrapping_add)
    }

    /// Whether `other` is another row that equals `row`, which has this key.
    #[inline]
    pub fn are_equal(&self, other: Row, row: Row, key: u64) -> bool {
        fence(Acquire);
        let (op, slots) =
            (self.image.ops()[row.index()], |row| self.slots(row).iter().map(Word::get));
        other != row
            && self.keys[other.index()].load(Relaxed) == key
            && self.image.ops()[other.index()] == op
            && (key as u32 != self.bound + WIDE
                || same_children(self.image.is_commutative(op), slots(row), slots(other)))
    }
}
