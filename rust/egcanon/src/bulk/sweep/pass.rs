//! The sweep's loop: look each row up among the earlier ones, and merge on a match.

use std::cell::Cell;
use std::ops::Range;

use hashbrown::HashTable;
use wide::i32x4;

use crate::congruence::Tally;
use crate::congruence::compare::same_children;
use crate::memory::prefetch;
use crate::support::hash::{Hasher, pack};
use crate::support::union_find;
use crate::tuning::LOOKAHEAD;
use crate::{Error, Image, Result};

const WAYS: usize = 4;
/// Set in every tag, so that no entry looks empty.
const OCCUPIED: u32 = 1 << 31;

/// The first few rows that fall in one place, each as a tag and a row id.
pub(super) type Bucket = [u32; WAYS];

/// The hash and row id of the rows that found their bucket full.
pub(super) type Far = HashTable<(u32, u32)>;

/// What the rows so far have left behind.
pub(super) struct Seen<'a> {
    pub near: &'a mut [Bucket],
    pub far: Far,
    /// No class above this has been a child yet.
    pub largest_child: u32,
    /// The merges that absorbed a class which may have been a child already.
    pub late: usize,
    pub tally: Tally,
}

/// A row of up to two children, which it holds, or else the sum of a wider row's terms.
#[derive(Clone, Copy)]
struct Key {
    row: usize,
    /// An earlier row that is likely to be equal.
    guess: Option<usize>,
    op: u32,
    arity: usize,
    children: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub image: &'a Image,
    /// Whether a row's largest child chooses its bucket, rather than its hash. Equal rows share
    /// that child, and in dependency order it was made recently, so its bucket is often in cache.
    pub by_child: bool,
    pub has_commutative: bool,
    /// Whether rows are being looked up again, so that the buckets hold them and dropped ones.
    pub is_repair: bool,
    pub ops: &'a [u32],
    pub offsets: &'a [u32],
    pub children: &'a [u32],
    pub eclasses: &'a [u32],
    pub hasher: Hasher,
    /// A union-find whose roots are the least ids.
    pub parent: &'a [Cell<u32>],
    /// For each row so far, the first that equals it.
    pub first: &'a [Cell<u32>],
    pub row_mask: u32,
}

impl Sweep<'_> {
    /// Sweeps some rows, until more than `most_late` merges are late.
    #[inline(never)]
    pub fn run(&self, rows: Range<usize>, seen: &mut Seen, most_late: usize) -> Result<()> {
        // Constant flags let the compiler make a loop for each kind of image.
        let any = Self { is_repair: false, ..*self };
        let plain = |by_child| Self { by_child, has_commutative: false, ..any };
        match (self.by_child, self.has_commutative) {
            (true, false) => plain(true).pass(rows, seen, most_late),
            (false, false) => plain(false).pass(rows, seen, most_late),
            _ => any.pass(rows, seen, most_late),
        }
    }

    #[inline(always)]
    fn pass(&self, rows: Range<usize>, seen: &mut Seen, most_late: usize) -> Result<()> {
        let (mut tally, mut late) = (seen.tally, seen.late);
        // A copy of a subgraph meets its original's rows in order, so the next one is tried first.
        let mut guess = None;
        for start in rows.clone().step_by(LOOKAHEAD) {
            if self.by_child {
                self.prefetch_ahead(start, guess, seen.near);
            }
            for row in start..rows.end.min(start + LOOKAHEAD) {
                let earlier = self.find_or_insert(row, guess, seen)?;
                self.first[row].set(earlier as u32);
                guess = (earlier != row).then_some(earlier + 1);
                if earlier != row
                    && let Some(loser) = self.drop_row(row, earlier, &mut tally)
                {
                    late += usize::from(loser <= seen.largest_child);
                }
            }
            if late > most_late {
                break;
            }
        }
        (seen.tally, seen.late) = (tally, late);
        Ok(())
    }

    /// Counts `row` out and joins its class to its equal's. Returns the class that was absorbed.
    #[inline(always)]
    pub fn drop_row(&self, row: usize, equal: usize, tally: &mut Tally) -> Option<u32> {
        tally.dropped_rows += 1;
        tally.dropped_slots += (self.offsets[row + 1] - self.offsets[row]) as usize;
        let loser = self.unite(self.eclasses[equal], self.eclasses[row])?;
        tally.merged_classes += 1;
        Some(loser)
    }

    /// Starts the cache misses of the next few batches, each one step further along.
    #[inline(always)]
    fn prefetch_ahead(&self, start: usize, guess: Option<usize>, near: &[Bucket]) {
        self.prefetch_columns(start + 4 * LOOKAHEAD);
        if let Some(guess) = guess {
            self.prefetch_columns(guess + 2 * LOOKAHEAD);
        }
        if self.has_close_children(start + LOOKAHEAD) {
            return;
        }
        self.prefetch_children(start + 2 * LOOKAHEAD);
        match guess {
            Some(guess) if self.follows_a_run(start, guess) => {
                self.prefetch_children(guess + LOOKAHEAD)
            }
            _ => self.prefetch_buckets(start + LOOKAHEAD, near),
        }
    }

    /// Whether the last batch's rows seem to have matched consecutive ones.
    #[inline(always)]
    fn follows_a_run(&self, start: usize, guess: usize) -> bool {
        start >= LOOKAHEAD && self.first[start - LOOKAHEAD].get() as usize + LOOKAHEAD == guess
    }

    #[inline(always)]
    fn prefetch_columns(&self, start: usize) {
        let near = start.saturating_sub(LOOKAHEAD).min(self.ops.len() - 1);
        let (slot, class) = (self.offsets[near] as usize, self.eclasses[near] as usize);
        for line in (0..LOOKAHEAD).step_by(16) {
            for column in [self.ops, self.offsets, self.eclasses] {
                prefetch(column, (start + line) as u32);
            }
            prefetch(self.parent, (class + LOOKAHEAD + line) as u32);
            prefetch(self.children, (slot + 2 * (LOOKAHEAD + line)) as u32);
            prefetch(self.children, (slot + 2 * (LOOKAHEAD + line) + 16) as u32);
        }
    }

    /// Whether a batch's first and last children are so close that the cache will predict them.
    #[inline(always)]
    fn has_close_children(&self, start: usize) -> bool {
        let Some(offsets) = self.offsets.get(start..start + LOOKAHEAD + 1) else { return true };
        match self.children[offsets[0] as usize..offsets[LOOKAHEAD] as usize] {
            [first, .., last] => first.abs_diff(last) as usize <= 2 * LOOKAHEAD,
            _ => true,
        }
    }

    #[inline(always)]
    fn prefetch_children(&self, start: usize) {
        let Some(offsets) = self.offsets.get(start..start + LOOKAHEAD + 1) else { return };
        let children = &self.children[offsets[0] as usize..offsets[LOOKAHEAD] as usize];
        children.iter().for_each(|&child| prefetch(self.parent, child));
    }

    /// It goes by the classes as they are now, which the rows in between seldom change.
    #[inline(always)]
    fn prefetch_buckets(&self, start: usize, near: &[Bucket]) {
        let Some(offsets) = self.offsets.get(start..start + LOOKAHEAD + 1) else { return };
        for bounds in offsets.windows(2) {
            if bounds[0] < bounds[1] {
                let a = self.parent[self.children[bounds[0] as usize] as usize].get();
                let b = self.parent[self.children[bounds[1] as usize - 1] as usize].get();
                prefetch(self.parent, a);
                prefetch(self.parent, b);
                prefetch(near, a.max(b));
            }
        }
    }

    #[inline(always)]
    fn find(&self, id: u32) -> u32 {
        root(self.parent, id)
    }

    /// Joins two classes, and returns the one that stops being a representative.
    #[inline(always)]
    pub fn unite(&self, a: u32, b: u32) -> Option<u32> {
        let (a, b) = (self.find(a), self.find(b));
        self.parent[a.max(b) as usize].set(a.min(b));
        (a != b).then_some(a.max(b))
    }

    #[inline(always)]
    fn children_of(&self, row: usize) -> &[u32] {
        &self.children[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    #[inline(always)]
    fn ordered(&self, op: u32, a: u32, b: u32) -> u64 {
        let commutes = self.has_commutative && self.image.is_commutative(op);
        if commutes { pack(a.min(b), a.max(b)) } else { pack(a, b) }
    }

    /// A live row that equals `row`, or else `row` itself, which is then filed.
    #[inline(always)]
    pub fn find_or_insert(
        &self,
        row: usize,
        guess: Option<usize>,
        seen: &mut Seen,
    ) -> Result<usize> {
        let op = self.ops[row];
        let key = |arity, children| Key { row, guess, op, arity, children };
        // Each arm gets its own copy of `probe`, compiled for that arity.
        match *self.children_of(row) {
            [] => {
                let buckets = seen.near.len() as u32;
                let bucket = if op < buckets || !self.by_child { op } else { op % buckets };
                self.probe(key(0, 0), bucket, seen)
            }
            [a] => {
                let a = self.find(a);
                self.probe(key(1, a.into()), a, seen)
            }
            [a, b] => {
                let (a, b) = (self.find(a), self.find(b));
                self.probe(key(2, self.ordered(op, a, b)), a.max(b), seen)
            }
            ref children => {
                let commutative = self.image.is_commutative(op);
                let (mut largest, mut sum) = (0, 0u64);
                for (position, &child) in (0..).zip(children) {
                    let class = self.find(child);
                    largest = largest.max(class);
                    sum = sum.wrapping_add(self.hasher.term(commutative, position, class));
                }
                self.probe(key(children.len(), sum), largest, seen)
            }
        }
    }

    #[inline(always)]
    fn equals(&self, key: Key, other: usize) -> bool {
        if self.is_repair && (other == key.row || self.first[other].get() as usize != other) {
            return false;
        }
        let children = self.children_of(other);
        if self.ops[other] != key.op || children.len() != key.arity {
            return false;
        }
        match *children {
            [] => true,
            [a] => key.children == u64::from(self.find(a)),
            [a, b] => key.children == self.ordered(key.op, self.find(a), self.find(b)),
            _ => self.same_wide(key.row, other),
        }
    }

    #[inline(never)]
    fn same_wide(self, row: usize, other: usize) -> bool {
        let classes = |row| self.children_of(row).iter().map(|&child| self.find(child));
        same_children(self.image.is_commutative(self.ops[row]), classes(row), classes(other))
    }

    #[inline(always)]
    fn probe(&self, key: Key, place: u32, seen: &mut Seen) -> Result<usize> {
        if let Some(guess) = key.guess
            && self.equals(key, guess)
        {
            return Ok(self.first[guess].get() as usize);
        }
        if key.arity > 0 {
            seen.largest_child = seen.largest_child.max(place);
        }
        let hash = self.hasher.mix(key.children, key.op.into());
        let place = if self.by_child {
            place.into()
        } else {
            ((hash >> 32) * seen.near.len() as u64) >> 32
        };
        let (bucket, hash) = (&mut seen.near[place as usize], hash as u32);
        let tag = (hash | OCCUPIED) & !self.row_mask;
        let (mut matches, filled) = scan(*bucket, tag, self.row_mask);
        while matches != 0 {
            let other = (bucket[matches.trailing_zeros() as usize % WAYS] & self.row_mask) as usize;
            if self.equals(key, other) {
                return Ok(other);
            }
            matches &= matches - 1;
        }
        match bucket.get_mut(filled.trailing_ones() as usize) {
            Some(entry) => *entry = tag | key.row as u32,
            None => return self.probe_far(key, hash, &mut seen.far),
        }
        Ok(key.row)
    }

    #[inline(never)]
    fn probe_far(self, key: Key, hash: u32, far: &mut Far) -> Result<usize> {
        let widen = |&(hash, _): &(u32, u32)| pack(hash, hash);
        far.try_reserve(1, widen).map_err(|_| Error::OutOfMemory)?;
        let entry = (hash, key.row as u32);
        let is_equal = |other: &(u32, u32)| other.0 == hash && self.equals(key, other.1 as usize);
        Ok(far.entry(widen(&entry), is_equal, widen).or_insert(entry).get().1 as usize)
    }
}

#[inline(always)]
pub(super) fn root(parents: &[Cell<u32>], id: u32) -> u32 {
    union_find::root(id, |id| parents[id as usize].get(), |id, to| parents[id as usize].set(to))
}

/// A bit for each entry that has the tag, and a bit for each that is occupied.
#[inline(always)]
fn scan(bucket: Bucket, tag: u32, row_mask: u32) -> (u32, u32) {
    let entries: i32x4 = bytemuck::cast(bucket);
    let tags = entries & i32x4::splat(!row_mask as i32);
    (tags.simd_eq(i32x4::splat(tag as i32)).to_bitmask(), entries.to_bitmask())
}
