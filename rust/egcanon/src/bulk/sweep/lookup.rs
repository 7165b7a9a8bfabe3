//! Looks rows up among those that were swept before, and merges the ones that are equal.

use std::ops::Range;

use super::index::{Index, Place};
use super::progress::Progress;
use crate::congruence::compare::same_children;
use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::hash::{Hasher, pack};
use crate::support::short_list::ShortList;
use crate::support::union_find::Sets;
use crate::tuning::{BATCH, MIN_LATE_MERGES, ROWS_PER_LATE_MERGE};
use crate::{Image, Result, Workers, memory};

/// What the threads of a sweep share.
pub(super) struct Sweep<'a> {
    pub image: &'a Image,
    pub ops: &'a [u32],
    pub offsets: &'a [u32],
    pub children: &'a [DenseId],
    pub eclasses: &'a [DenseId],
    pub has_commutative: bool,
    /// Whether a row's largest child chooses its bucket, rather than its hash. Equal rows share
    /// that child, and in dependency order it was made recently, so its bucket is often in cache.
    pub by_child: bool,
    /// Whether the rounds would beat a repair of many rows.
    pub is_large: bool,
    pub hasher: Hasher,
    pub index: Index,
    pub classes: Sets<'a, DenseId>,
    /// The rows that were found equal. The first of each set is live, and the others are dropped.
    pub equal_rows: Sets<'a, Row>,
}

/// The lists that take a batch from one stage to the next.
#[derive(Default)]
pub(super) struct Scratch {
    roots: ShortList<DenseId, { 2 * BATCH }>,
    hashed: ShortList<(Row, Place), BATCH>,
    to_compare: ShortList<(Row, Place, Row), BATCH>,
}

impl Sweep<'_> {
    /// Makes room for this many more rows.
    #[inline]
    pub fn reserve(
        &mut self,
        rows: usize,
        progress: &mut Progress,
        workers: &Workers,
    ) -> Result<()> {
        self.index.reserve_overflow(progress.overflowed + rows, workers)?;
        memory::reserve(&mut progress.late, rows)
    }

    /// Whether, after this many rows, the late merges look like a job for the rounds.
    pub fn has_too_many_late(&self, progress: &Progress, rows: usize, workers: &Workers) -> bool {
        let most = MIN_LATE_MERGES.min(workers.grain()).max(rows / ROWS_PER_LATE_MERGE);
        self.is_large && progress.late.len() > most
    }

    /// Sweeps rows one by one, so that each may depend on the one before.
    #[inline(never)]
    pub fn sweep_in_order(&self, rows: Range<usize>, progress: &mut Progress) {
        if self.by_child {
            self.prefetch_children(rows.clone());
        }
        let mut row = rows.start;
        while row < rows.end {
            let is_dropped = self.sweep_row(Row::from_index(row), progress);
            row += 1;
            if is_dropped {
                row = self.follow_copy::<false>(row..rows.end, progress);
            }
        }
    }

    /// Returns whether the row was dropped.
    #[inline]
    pub fn sweep_row(&self, row: Row, progress: &mut Progress) -> bool {
        let (place, child_bound) = self.place(row);
        progress.used_bound = progress.used_bound.max(child_bound);
        !self.index.try_insert::<false>(place, row) && self.look_up::<false>(row, place, progress)
    }

    /// Sweeps the rows whose children are all below `progress.ready_bound`, and defers the others.
    pub fn sweep_ready<const SHARED: bool>(&self, rows: Range<usize>, progress: &mut Progress) {
        let mut scratch = Scratch::default();
        self.prefetch_children(rows.start..rows.start + BATCH);
        for start in rows.clone().step_by(BATCH) {
            let end = rows.end.min(start + BATCH);
            self.prefetch_children(end..rows.end.min(end + BATCH));
            let rest = self.follow_copy::<SHARED>(start..end, progress)..end;
            self.hash_consecutive(rest, &mut scratch, progress);
            self.insert_hashed::<SHARED>(&mut scratch, progress);
        }
    }

    /// Sweeps up to a batch of rows in any order, all of which are ready.
    pub fn sweep_scattered(&self, rows: &[Row], scratch: &mut Scratch, progress: &mut Progress) {
        scratch.hashed.refill(rows.iter().map(|&row| {
            let (place, _) = self.place(row);
            self.index.prefetch(place);
            (row, place)
        }));
        self.insert_hashed::<false>(scratch, progress);
    }

    /// Finds the places of up to a batch of rows, and prefetches those.
    #[inline(never)]
    fn hash_consecutive(&self, rows: Range<usize>, scratch: &mut Scratch, progress: &mut Progress) {
        let Scratch { roots, hashed, .. } = scratch;
        let offsets = &self.offsets[rows.start..=rows.end];
        let children = &self.children[offsets[0] as usize..offsets[rows.len()] as usize];
        roots.refill(children.iter().take(2 * BATCH).map(|&child| self.classes.root(child)));
        let (roots, ready_bound) = (roots.take(), progress.ready_bound);
        let heads = (rows.start as u32..).map(Row).zip(&self.ops[rows]);
        let mut end = 0;
        hashed.refill(heads.zip(&offsets[1..]).filter_map(|((row, &op), &next)| {
            let start = std::mem::replace(&mut end, (next - offsets[0]) as usize);
            let (place, child_bound) = match roots.get(start..end) {
                Some(roots @ ([_] | [_, _])) => {
                    self.narrow_place(op, roots[0], roots[roots.len() - 1])
                }
                Some([]) => (self.leaf_place(op), 0),
                _ => self.other_place(row),
            };
            if child_bound > ready_bound {
                progress.deferred.push(row);
                return None;
            }
            self.index.prefetch(place);
            Some((row, place))
        }));
    }

    /// Inserts the rows that are plainly new. The others wait while their candidates are fetched.
    #[inline(never)]
    fn insert_hashed<const SHARED: bool>(&self, scratch: &mut Scratch, progress: &mut Progress) {
        let Scratch { hashed, to_compare, .. } = scratch;
        for &(row, place) in hashed.take() {
            if !self.index.try_insert::<SHARED>(place, row) {
                let candidate = self.index.candidate(place).unwrap_or(row);
                self.prefetch_row(candidate);
                to_compare.push((row, place, candidate));
            }
        }
        let to_compare = to_compare.take();
        for &(_, _, candidate) in to_compare {
            prefetch(self.children, self.offsets[candidate.index()]);
            self.classes.prefetch(self.eclasses[candidate.index()]);
        }
        for &(row, place, _) in to_compare {
            self.look_up::<SHARED>(row, place, progress);
        }
    }

    /// Merges `row` with its equals in the index, and inserts it unless it is dropped. Returns
    /// whether it was dropped.
    ///
    /// If `row` survives a merge, the search goes on. The row that it dropped may have been filed
    /// under an outdated key, and so never have met the other equals here. The repair skips dropped
    /// rows, so nothing else would merge those.
    #[inline(never)]
    fn look_up<const SHARED: bool>(&self, row: Row, place: Place, progress: &mut Progress) -> bool {
        let is_new_equal =
            |other| self.are_equal(row, other) && !self.equal_rows.are_joined(row, other);
        while let Some(equal) =
            self.index.find_or_insert::<SHARED>(place, row, &mut progress.overflowed, is_new_equal)
        {
            if self.equal_rows.join::<SHARED>([row, equal]).is_some() {
                progress.tally.dropped_rows += 1;
                progress.tally.dropped_slots += self.slots_of(row).len();
            }
            let classes = [self.eclasses[equal.index()], self.eclasses[row.index()]];
            progress.record_merge(self.classes.join::<SHARED>(classes));
            if !self.is_live(row) {
                return true;
            }
        }
        false
    }

    /// A row's place as its children's classes are now, and a bound that those are below.
    #[inline]
    fn place(&self, row: Row) -> (Place, u32) {
        let op = self.ops[row.index()];
        match &self.children[self.slots_of(row)] {
            [] => (self.leaf_place(op), 0),
            // An only child is both first and last, so mixed arities take the same branch.
            children @ ([_] | [_, _]) => {
                let (first, last) = (children[0], children[children.len() - 1]);
                self.narrow_place(op, self.classes.root(first), self.classes.root(last))
            }
            _ => self.wide_place(row),
        }
    }

    /// As `place`, kept out of the loops in which it is rare.
    #[inline(never)]
    fn other_place(&self, row: Row) -> (Place, u32) {
        self.place(row)
    }

    #[inline]
    fn leaf_place(&self, op: u32) -> Place {
        let place = self.place_of(op, 0, DenseId(op));
        // Leaves' operators are often numbered in order too, but may be any number.
        let buckets = self.index.num_buckets();
        Place { bucket: if place.bucket < buckets { place.bucket } else { op % buckets }, ..place }
    }

    #[inline]
    fn narrow_place(&self, op: u32, first: DenseId, last: DenseId) -> (Place, u32) {
        let (least, largest) = (first.min(last), first.max(last));
        let commutes = self.has_commutative && self.image.is_commutative(op);
        let children = if commutes { pack(least.0, largest.0) } else { pack(first.0, last.0) };
        (self.place_of(op, children, largest), largest.0 + 1)
    }

    #[inline(never)]
    fn wide_place(&self, row: Row) -> (Place, u32) {
        let op = self.ops[row.index()];
        let (commutative, mut sum, mut largest) = (self.image.is_commutative(op), 0u64, DenseId(0));
        for (position, class) in (0..).zip(self.roots_of_children(row)) {
            sum = sum.wrapping_add(self.hasher.term(commutative, position, class));
            largest = largest.max(class);
        }
        (self.place_of(op, sum, largest), largest.0 + 1)
    }

    #[inline]
    fn place_of(&self, op: u32, children: u64, largest: DenseId) -> Place {
        let hash = self.hasher.mix(children, op.into());
        match self.by_child {
            true => Place { bucket: largest.0, hash: hash as u32 },
            false => self.index.place_by_hash(hash),
        }
    }

    #[inline]
    fn are_equal(&self, row: Row, other: Row) -> bool {
        let op = self.ops[row.index()];
        let (ours, theirs) =
            (&self.children[self.slots_of(row)], &self.children[self.slots_of(other)]);
        op == self.ops[other.index()]
            && (self.are_equal_in_order(ours, theirs)
                || self.image.is_commutative(op)
                    && same_children(
                        true,
                        self.roots_of_children(row),
                        self.roots_of_children(other),
                    ))
    }

    #[inline]
    fn are_equal_in_order(&self, ours: &[DenseId], theirs: &[DenseId]) -> bool {
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(&a, &b)| self.classes.are_joined(a, b))
    }

    pub fn roots_of_children(&self, row: Row) -> impl ExactSizeIterator<Item = DenseId> + Clone {
        self.children[self.slots_of(row)].iter().map(|&child| self.classes.root(child))
    }

    #[inline]
    pub fn slots_of(&self, row: Row) -> Range<usize> {
        self.offsets[row.index()] as usize..self.offsets[row.index() + 1] as usize
    }

    #[inline]
    pub fn is_live(&self, row: Row) -> bool {
        self.equal_rows.parent(row) == row
    }

    #[inline]
    pub fn prefetch_row(&self, row: Row) {
        prefetch(self.ops, row);
        prefetch(self.offsets, row);
        prefetch(self.eclasses, row);
        self.equal_rows.prefetch(row);
    }

    #[inline]
    pub fn prefetch_children(&self, rows: Range<usize>) {
        let [start, end] = [rows.start, rows.end].map(|row| self.offsets[row.min(self.ops.len())]);
        let children = &self.children[start as usize..end as usize];
        children.iter().for_each(|&child| self.classes.prefetch(child));
    }
}
