//! The rows of one operator and arity, as tuples of class ids: the class, and then the children.

use std::ops::Range;

use super::Epoch;
use super::chains::{Chains, digest};
use crate::error::refuse;
use crate::{Result, memory};

/// The class of a tuple that was struck out.
pub(super) const STRUCK: u32 = u32::MAX;

/// A small buffer is kept, since allocating costs as much as a small update.
const KEPT_PENDING_WORDS: usize = 1 << 10;

/// How rows become tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Layout {
    /// As they are.
    Plain,
    /// A commutative pair, once in each order, so that joins needn't know that it commutes.
    BothOrders,
    /// More than two commutative children, ascending.
    Sorted,
    /// For the rows of a `Sorted` relation, the class with each child. It leads from child to row.
    EachChild,
    /// Every class, whatever its rows.
    Classes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Schema {
    pub op: u32,
    pub arity: usize,
    pub layout: Layout,
}

impl Schema {
    pub const CLASSES: Self = Self { op: 0, arity: 0, layout: Layout::Classes };

    pub fn of(op: u32, arity: usize, commutative: bool) -> Self {
        let layout = match arity {
            2 if commutative => Layout::BothOrders,
            3.. if commutative => Layout::Sorted,
            _ => Layout::Plain,
        };
        Self { op, arity, layout }
    }

    pub fn width(self) -> usize {
        if self.layout == Layout::EachChild { 2 } else { 1 + self.arity }
    }

    /// The columns in which no two live tuples agree.
    fn unique_columns(self) -> Range<usize> {
        let has_rows = !matches!(self.layout, Layout::EachChild | Layout::Classes);
        usize::from(has_rows)..self.width()
    }
}

/// The tuples, grouped by some of their columns. It is brought up to date when a search wants it.
#[derive(Clone)]
pub(super) struct Key {
    columns: Vec<usize>,
    pub chains: Chains,
    pub is_wanted: bool,
}

#[derive(Clone)]
pub(super) struct Relation {
    pub schema: Schema,
    pub tuples: Tuples,
    pub keys: Vec<Key>,
    /// Tuples to add at the next commit. Some may be there already.
    pending: Vec<u32>,
    /// Each epoch that added tuples, with the place of its first.
    starts: Vec<(Epoch, usize)>,
    pub struck: usize,
}

#[derive(Clone, Default)]
pub(super) struct Tuples {
    pub words: Vec<u32>,
    pub width: usize,
    pub len: usize,
}

impl Tuples {
    #[inline]
    pub fn get(&self, place: usize) -> &[u32] {
        &self.words[place * self.width..][..self.width]
    }
}

impl Key {
    pub fn update(&mut self, tuples: &Tuples) -> Result<()> {
        self.is_wanted = false;
        let new = tuples.words[self.chains.len() * tuples.width..].chunks_exact(tuples.width);
        if new.len() == 0 {
            return Ok(());
        }
        let digests = match *self.columns {
            [a] => memory::collected(new.map(|tuple| tuple[a]))?,
            [a, b] => memory::collected(new.map(|tuple| digest([tuple[a], tuple[b]])))?,
            ref all => memory::collected(new.map(|tuple| digest(all.iter().map(|&c| tuple[c]))))?,
        };
        self.chains.extend(&digests)
    }
}

impl Relation {
    pub fn new(schema: Schema) -> Self {
        let tuples = Tuples { width: schema.width(), ..Tuples::default() };
        Self { schema, tuples, keys: vec![], pending: vec![], starts: vec![], struck: 0 }
    }

    /// The place in `keys` of the one for these columns.
    pub fn key_for(&mut self, columns: impl Iterator<Item = usize> + Clone) -> usize {
        let is_same = |key: &Key| key.columns.iter().copied().eq(columns.clone());
        self.keys.iter().position(is_same).unwrap_or_else(|| {
            let columns = columns.collect();
            self.keys.push(Key { columns, chains: Chains::default(), is_wanted: false });
            self.keys.len() - 1
        })
    }

    /// Where the tuples start that were added after `seen`.
    pub fn first_after(&self, seen: Epoch) -> usize {
        let later = self.starts.partition_point(|&(epoch, _)| epoch <= seen);
        self.starts.get(later).map_or(self.tuples.len, |&(_, start)| start)
    }

    pub fn num_pending(&self) -> usize {
        self.pending.len() / self.tuples.width
    }

    /// Queues the tuples of a row, which is given as its class and then its children.
    #[inline]
    pub fn add_row(&mut self, row: &[u32]) -> Result<()> {
        let pending = &mut self.pending;
        memory::reserve(pending, 2 * row.len())?;
        let start = pending.len();
        match (self.schema.layout, row) {
            (Layout::Classes, _) => pending.push(row[0]),
            (Layout::BothOrders, &[class, a, b]) => pending.extend([class, a, b, class, b, a]),
            (Layout::EachChild, _) => pending.extend(row[1..].iter().flat_map(|&c| [row[0], c])),
            (Layout::Sorted, _) => {
                pending.extend_from_slice(row);
                pending[start + 1..].sort_unstable();
            }
            _ => row.iter().for_each(|&id| pending.push(id)),
        }
        Ok(())
    }

    /// Strikes a live tuple out, and queues it again over the ids that `find` gives.
    pub fn renew(&mut self, place: usize, find: impl Fn(u32) -> u32) -> Result<()> {
        let (width, start) = (self.tuples.width, self.pending.len());
        memory::reserve(&mut self.pending, width)?;
        self.pending.extend(self.tuples.get(place).iter().map(|&id| find(id)));
        if self.schema.layout == Layout::Sorted {
            self.pending[start + 1..].sort_unstable();
        }
        self.tuples.words[place * width] = STRUCK;
        self.struck += 1;
        Ok(())
    }

    /// Appends the pending tuples that are new and that `is_matchable` admits, in ascending order,
    /// so that nothing depends on the order in which they came. Returns whether old tuples moved.
    pub fn commit(&mut self, epoch: Epoch, is_matchable: impl Fn(&[u32]) -> bool) -> Result<bool> {
        let moves = 2 * self.struck > self.tuples.len;
        if moves {
            self.remove_struck();
        }
        if self.pending.is_empty() {
            return Ok(moves);
        }
        let (width, old_len) = (self.tuples.width, self.tuples.len);
        let mut pending = sorted(std::mem::take(&mut self.pending), width)?;
        let unique = self.key_for(self.schema.unique_columns());
        self.keys[unique].update(&self.tuples)?;
        let (chains, skipped) = (&self.keys[unique].chains, self.schema.unique_columns().start);
        let tuples = &mut self.tuples;
        memory::reserve(&mut tuples.words, pending.len())?;
        // Comparing a few words in place beats a call to `memcmp`.
        let same = |a: &[u32], b: &[u32]| a.iter().zip(b).all(|(a, b)| a == b);
        let mut last: &[u32] = &[STRUCK];
        for tuple in pending.chunks_exact(width) {
            let equals = || chains.items(digest(tuple[skipped..].iter().copied()));
            let is_old = same(std::mem::replace(&mut last, tuple), tuple)
                || (old_len > 0 && equals().any(|place| same(tuples.get(place), tuple)));
            if !is_old && is_matchable(tuple) {
                tuple.iter().for_each(|&id| tuples.words.push(id));
                tuples.len += 1;
            }
        }
        if tuples.len >= u32::MAX as usize {
            refuse!("operator {} has too many rows to match", self.schema.op);
        }
        pending.clear();
        pending.shrink_to(KEPT_PENDING_WORDS);
        self.pending = pending;
        memory::push(&mut self.starts, (epoch, old_len))?;
        Ok(moves)
    }

    /// Amortized: it runs only when most of the tuples are struck out.
    fn remove_struck(&mut self) {
        let Tuples { words, width, len } = &mut self.tuples;
        let mut starts = self.starts.iter_mut().peekable();
        let mut kept = 0;
        for place in 0..=*len {
            while let Some((_, start)) = starts.next_if(|(_, start)| *start == place) {
                *start = kept;
            }
            if place < *len && words[place * *width] != STRUCK {
                words.copy_within(place * *width..(place + 1) * *width, kept * *width);
                kept += 1;
            }
        }
        words.truncate(kept * *width);
        (*len, self.struck) = (kept, 0);
        self.keys.iter_mut().for_each(|key| key.chains = Chains::default());
    }
}

fn sorted(mut words: Vec<u32>, width: usize) -> Result<Vec<u32>> {
    match width {
        1 => words.sort_unstable(),
        2 => sort_narrow::<2>(words.as_chunks_mut().0)?,
        3 => sort_narrow::<3>(words.as_chunks_mut().0)?,
        4 => sort_narrow::<4>(words.as_chunks_mut().0)?,
        _ => {
            let mut tuples = memory::collected(words.chunks_exact(width))?;
            tuples.sort_unstable();
            let mut ordered = memory::with_capacity(words.len())?;
            tuples.into_iter().for_each(|tuple| ordered.extend_from_slice(tuple));
            return Ok(ordered);
        }
    }
    Ok(words)
}

/// Where a tuple's ids fit in one machine word, it sorts those words, which takes no branches.
fn sort_narrow<const WIDTH: usize>(tuples: &mut [[u32; WIDTH]]) -> Result<()> {
    let bits = u64::BITS as usize / WIDTH;
    if u64::from(tuples.as_flattened().iter().fold(0, |all, id| all | id)) >> bits != 0 {
        tuples.sort_unstable();
        return Ok(());
    }
    let pack = |tuple: &[u32; WIDTH]| tuple.iter().fold(0, |n, &id| n << bits | u64::from(id));
    let mut numbers = memory::collected(tuples.iter().map(pack))?;
    numbers.sort_unstable();
    let mask = (1 << bits) - 1;
    for (tuple, number) in tuples.iter_mut().zip(numbers) {
        *tuple =
            std::array::from_fn(|column| (number >> ((WIDTH - 1 - column) * bits) & mask) as u32);
    }
    Ok(())
}

#[test]
fn tuples_sort_alike_whether_or_not_their_ids_fit_a_word() {
    let mut rng = fastrand::Rng::with_seed(0);
    for (width, bits) in (1..6).flat_map(|width| [2, 16, 17, 21, 22, 32].map(|bits| (width, bits)))
    {
        let words = Vec::from_iter((0..100 * width).map(|_| rng.u32(..) >> (32 - bits)));
        let mut expected = Vec::from_iter(words.chunks(width));
        expected.sort();
        assert_eq!(sorted(words.clone(), width), Ok(expected.concat()));
    }
}
