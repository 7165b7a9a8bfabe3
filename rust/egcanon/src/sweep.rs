//! The fast route: one pass in row order that merges as it goes.
//!
//! The pass reaches the fixed point as long as no class stops being a representative after a row
//! has used it as a child, which holds for rows in dependency order. At the first class that does,
//! the sweep gives up and the rounds take over.

use hashbrown::HashTable;

use crate::compare::same_children;
use crate::dense::Dense;
use crate::error::{Stop, poll};
use crate::hash::{Hasher, pack};
use crate::image::identity;
use crate::readback::{Quotient, Tally};
use crate::tuning::{ORDER_SAMPLES, ROWS_PER_POLL, UNORDERED_SWEEP_ROWS};
use crate::workers::pieces;
use crate::{Error, Image, Result, Workers, memory};

/// Whether a sweep is likely to finish, judging by a sample of the rows.
pub(crate) fn looks_promising(image: &Image, dense: &Dense, has_unions: bool) -> bool {
    let rows = image.num_rows();
    if rows <= ORDER_SAMPLES || (!has_unions && rows <= UNORDERED_SWEEP_ROWS) {
        return true;
    }
    let out_of_order = |&row: &usize| {
        let class = dense.eclasses[row];
        class < dense.eclasses[row - 1]
            || dense.children[image.slots_of(row)].iter().any(|&child| child >= class)
    };
    let samples = (0..ORDER_SAMPLES).map(|i| 1 + i * (rows - 1) / ORDER_SAMPLES);
    samples.filter(out_of_order).count() <= ORDER_SAMPLES / 8
}

/// The fixed point that a sweep reached.
pub(crate) struct Swept {
    pub tally: Tally,
    /// The merges that the sweep found, beyond the given unions.
    pub merges: usize,
    classes: Classes,
    first: Vec<u32>,
}

impl Swept {
    pub fn quotient(self) -> Quotient {
        let mut representative = self.classes.parent;
        // A parent is never above its child, so it is final by the time that it is read.
        for id in 0..representative.len() {
            representative[id] = representative[representative[id] as usize];
        }
        Quotient { representative, first: self.first }
    }
}

/// Sweeps the image. None means that the rows' order defeated it.
pub(crate) fn sweep(
    image: &Image,
    unions: &[[u32; 2]],
    hasher: Hasher,
    workers: &Workers,
    stop: Stop,
) -> Result<Option<Swept>> {
    let dense = image.dense()?;
    let mut classes = Classes { parent: identity(dense.bound, workers)? };
    let given = unions.iter().filter(|&&[a, b]| classes.unite(a, b).is_some()).count();
    let mut sweep = Sweep {
        image,
        ops: image.ops(),
        offsets: image.child_offsets(),
        children: dense.children,
        hasher,
        classes,
        used: memory::zeroed(dense.bound)?,
        near: memory::zeroed(dense.bound)?,
        far: HashTable::new(),
        row_mask: image.num_rows().next_power_of_two() as u32 - 1,
    };
    let mut first: Vec<u32> = memory::zeroed(image.num_rows())?;
    let mut tally = Tally { merged_classes: given, ..Tally::default() };
    for rows in pieces(image.num_rows(), ROWS_PER_POLL) {
        if rows.start > 0 {
            poll(stop)?;
        }
        for row in rows {
            let earlier = sweep.find_or_insert(row)?;
            first[row] = earlier as u32;
            if earlier == row {
                continue;
            }
            tally.dropped_rows += 1;
            tally.dropped_slots += sweep.children_of(row).len();
            if let Some(loser) = sweep.classes.unite(dense.eclasses[earlier], dense.eclasses[row]) {
                if sweep.used[loser as usize] {
                    return Ok(None);
                }
                tally.merged_classes += 1;
            }
        }
    }
    let merges = tally.merged_classes - given;
    Ok(Some(Swept { tally, merges, classes: sweep.classes, first }))
}

/// A union-find whose roots are the least ids.
struct Classes {
    parent: Vec<u32>,
}

impl Classes {
    #[inline(always)]
    fn find(&mut self, mut id: u32) -> u32 {
        loop {
            // A root is its own parent, so roots and their children take the same branch.
            let parent = self.parent[id as usize];
            let grandparent = self.parent[parent as usize];
            if parent == grandparent {
                return parent;
            }
            self.parent[id as usize] = grandparent;
            id = grandparent;
        }
    }

    fn root(&self, mut id: u32) -> u32 {
        while self.parent[id as usize] != id {
            id = self.parent[id as usize];
        }
        id
    }

    /// Joins two classes, and returns the one that stops being a representative.
    #[inline(always)]
    fn unite(&mut self, a: u32, b: u32) -> Option<u32> {
        let (a, b) = (self.find(a), self.find(b));
        self.parent[a.max(b) as usize] = a.min(b);
        (a != b).then_some(a.max(b))
    }
}

const WAYS: usize = 4;
/// Set in every tag, so that no entry looks empty.
const OCCUPIED: u32 = 1 << 31;

struct Sweep<'a> {
    image: &'a Image,
    ops: &'a [u32],
    offsets: &'a [u32],
    children: &'a [u32],
    hasher: Hasher,
    classes: Classes,
    /// The representatives that a row has had as a child.
    used: Vec<bool>,
    /// Rows by their largest child, as a tag and a row id. Equal rows share that child, and in
    /// dependency order it was made recently, so its bucket is still in cache.
    near: Vec<[u32; WAYS]>,
    /// The hash and row id of the rows that found their near bucket full.
    far: HashTable<(u32, u32)>,
    row_mask: u32,
}

impl<'a> Sweep<'a> {
    #[inline(always)]
    fn children_of(&self, row: usize) -> &'a [u32] {
        &self.children[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    #[inline(always)]
    fn use_child(&mut self, child: u32) -> u32 {
        let class = self.classes.find(child);
        self.used[class as usize] = true;
        class
    }

    #[inline(always)]
    fn ordered(&self, op: u32, a: u32, b: u32) -> u64 {
        if self.image.is_commutative(op) { pack(a.min(b), a.max(b)) } else { pack(a, b) }
    }

    /// The first row that equals `row`, which may be itself.
    #[inline(always)]
    fn find_or_insert(&mut self, row: usize) -> Result<usize> {
        let op = self.ops[row];
        match *self.children_of(row) {
            [] => {
                let buckets = self.near.len() as u32;
                let bucket = if op < buckets { op } else { op % buckets };
                self.probe(row, bucket, 0, |sweep, other| sweep.children_of(other).is_empty())
            }
            [a] => {
                let a = self.use_child(a);
                self.probe(row, a, pack(a, u32::MAX), |sweep, other| {
                    matches!(*sweep.children_of(other), [x] if sweep.classes.find(x) == a)
                })
            }
            [a, b] => {
                let (a, b) = (self.use_child(a), self.use_child(b));
                let key = self.ordered(op, a, b);
                self.probe(row, a.max(b), key, |sweep, other| {
                    let [x, y] = *sweep.children_of(other) else { return false };
                    let (x, y) = (sweep.classes.find(x), sweep.classes.find(y));
                    sweep.ordered(op, x, y) == key
                })
            }
            _ => self.find_or_insert_wide(row),
        }
    }

    fn find_or_insert_wide(&mut self, row: usize) -> Result<usize> {
        let commutative = self.image.is_commutative(self.ops[row]);
        let (mut largest, mut sum) = (0, 0u64);
        for (position, &child) in (0..).zip(self.children_of(row)) {
            let class = self.use_child(child);
            largest = largest.max(class);
            sum = sum.wrapping_add(self.hasher.term(commutative, position, class));
        }
        self.probe(row, largest, sum, |sweep, other| {
            let roots = |row| sweep.children_of(row).iter().map(|&child| sweep.classes.root(child));
            // The two lengths tell a wide row from a narrow one too.
            same_children(commutative, roots(row), roots(other))
        })
    }

    #[inline(always)]
    fn probe(
        &mut self,
        row: usize,
        bucket: u32,
        key: u64,
        has_same_children: impl Fn(&mut Self, usize) -> bool,
    ) -> Result<usize> {
        let op = self.ops[row];
        let hash = self.hasher.mix(key, op.into()) as u32;
        let equal =
            |sweep: &mut Self, other| sweep.ops[other] == op && has_same_children(sweep, other);
        let tag = (hash | OCCUPIED) & !self.row_mask;
        let entries = self.near[bucket as usize];
        let mut matches = 0u32;
        let mut filled = 0;
        for (way, entry) in entries.into_iter().enumerate() {
            matches |= u32::from(entry & !self.row_mask == tag) << way;
            filled += (entry >> 31) as usize;
        }
        while matches != 0 {
            let other =
                (entries[matches.trailing_zeros() as usize % WAYS] & self.row_mask) as usize;
            if equal(self, other) {
                return Ok(other);
            }
            matches &= matches - 1;
        }
        if filled < WAYS {
            self.near[bucket as usize][filled] = tag | row as u32;
            return Ok(row);
        }
        self.probe_far(row, hash, equal)
    }

    #[inline(never)]
    fn probe_far(
        &mut self,
        row: usize,
        hash: u32,
        equal: impl Fn(&mut Self, usize) -> bool,
    ) -> Result<usize> {
        let widen = |&(hash, _): &(u32, u32)| pack(hash, hash);
        let entry = (hash, row as u32);
        let mut far = std::mem::take(&mut self.far);
        far.try_reserve(1, widen).map_err(|_| Error::OutOfMemory)?;
        let is_equal = |other: &(u32, u32)| other.0 == hash && equal(self, other.1 as usize);
        let first = far.entry(widen(&entry), is_equal, widen).or_insert(entry).get().1;
        self.far = far;
        Ok(first as usize)
    }
}
