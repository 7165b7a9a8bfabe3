//! The rows of one operator and arity, as tuples of class ids: the class, and then the children.

use super::Epoch;
use super::chains::{Chains, digest};
use super::schema::{STRUCK, Schema};
use super::sort::sort_tuples;
use crate::error::refuse;
use crate::tuning::{BATCH, INDEX_GRAIN};
use crate::{Result, Workers, memory};

/// A small buffer is kept, since allocating costs as much as a small update.
const KEPT_PENDING_WORDS: usize = 1 << 10;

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
    pub pending: Vec<u32>,
    /// Each epoch that added tuples, with the place of its first.
    starts: Vec<(Epoch, usize)>,
    pub struck: usize,
    /// How many of the tuples the index has listed by the ids that they hold.
    pub listed: usize,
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
        Self { schema, tuples, keys: vec![], pending: vec![], starts: vec![], struck: 0, listed: 0 }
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

    /// Adds tuples to those for the next commit.
    pub fn queue<'a>(&mut self, parts: impl Iterator<Item = &'a [u32]> + Clone) -> Result<()> {
        memory::reserve(&mut self.pending, parts.clone().map(<[u32]>::len).sum())?;
        parts.for_each(|words| self.pending.extend_from_slice(words));
        Ok(())
    }

    /// Strikes a live tuple out, and queues it again over the ids that `find` gives.
    pub fn renew(&mut self, place: usize, find: impl Fn(u32) -> u32) -> Result<()> {
        let width = self.tuples.width;
        self.schema.renew(
            &mut self.tuples.words[place * width..][..width],
            find,
            &mut self.pending,
        )?;
        self.struck += 1;
        Ok(())
    }

    /// Renews every live tuple that holds an id which `is_changed`.
    pub fn renew_all(
        &mut self,
        is_changed: impl Fn(&u32) -> bool + Sync,
        find: impl Fn(u32) -> u32 + Sync,
        workers: &Workers,
    ) -> Result<()> {
        let (schema, width, before) = (self.schema, self.tuples.width, self.num_pending());
        let renew = |words: &mut [u32], renewed: &mut Vec<u32>| {
            let tuples = words.chunks_exact_mut(width);
            let mut changed = tuples.filter(|t| t[0] != STRUCK && t.iter().any(&is_changed));
            changed.try_for_each(|tuple| schema.renew(tuple, &find, renewed))
        };
        if workers.shares(self.tuples.len, INDEX_GRAIN) {
            let tasks = self.tuples.words.chunks_mut(width * workers.round_grain(self.tuples.len));
            let renewed = workers.try_map(tasks, |words| {
                let mut renewed = Vec::new();
                renew(words, &mut renewed).map(|()| renewed)
            })?;
            self.queue(renewed.iter().map(Vec::as_slice))?;
        } else {
            renew(&mut self.tuples.words, &mut self.pending)?;
        }
        self.struck += self.num_pending() - before;
        Ok(())
    }

    /// Appends the pending tuples that are new and that `is_matchable` admits, in ascending order,
    /// so that nothing depends on the order in which they came.
    pub fn commit(
        &mut self,
        epoch: Epoch,
        is_matchable: impl Fn(&[u32]) -> bool + Sync,
        workers: &Workers,
    ) -> Result<()> {
        if 2 * self.struck > self.tuples.len {
            self.remove_struck();
        }
        if self.pending.is_empty() {
            return Ok(());
        }
        let (width, old_len) = (self.tuples.width, self.tuples.len);
        let unique = self.key_for(self.schema.unique_columns());
        self.keys[unique].update(&self.tuples)?;
        let mut pending = std::mem::take(&mut self.pending);
        sort_tuples(&mut pending, width, workers)?;
        let len = pending.len() / width;
        let grain = if workers.shares(len, INDEX_GRAIN) { workers.round_grain(len) } else { len };
        workers.each(pending.chunks_mut(width * grain), |words| {
            self.strike_old(words, &self.keys[unique].chains, &is_matchable);
        });
        let tuples = &mut self.tuples;
        memory::reserve(&mut tuples.words, pending.len())?;
        let mut last: &[u32] = &[STRUCK];
        for tuple in pending.chunks_exact(width).filter(|tuple| tuple[0] != STRUCK) {
            if !same(std::mem::replace(&mut last, tuple), tuple) {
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
        memory::push(&mut self.starts, (epoch, old_len))
    }

    /// Strikes out the tuples of `words` that the relation has already, or that can't match.
    fn strike_old(
        &self,
        words: &mut [u32],
        unique: &Chains,
        is_matchable: impl Fn(&[u32]) -> bool,
    ) {
        let (width, skipped) = (self.tuples.width, self.schema.unique_columns().start);
        let digest_of = |tuple: &[u32]| digest(tuple[skipped..].iter().copied());
        for batch in words.chunks_mut(width * BATCH) {
            batch.chunks_exact(width).for_each(|tuple| unique.prefetch(digest_of(tuple)));
            for tuple in batch.chunks_exact_mut(width) {
                let is_old =
                    unique.items(digest_of(tuple)).any(|at| same(self.tuples.get(at), tuple));
                if is_old || !is_matchable(tuple) {
                    tuple[0] = STRUCK;
                }
            }
        }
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
        (*len, self.struck, self.listed) = (kept, 0, 0);
        self.keys.iter_mut().for_each(|key| key.chains = Chains::default());
    }
}

/// Comparing a few words in place beats a call to `memcmp`.
#[inline]
fn same(a: &[u32], b: &[u32]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}
