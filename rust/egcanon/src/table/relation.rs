//! Tuples of class ids: a row's class and children, or a table entry's output and keys.

use super::Epoch;
use super::chains::{Chains, Probe, digest};
use super::schema::{Layout, STRUCK, Schema};
use super::sort::sort_tuples;
use crate::error::refuse;
use crate::tuning::{BATCH, INDEX_GRAIN, INSERTED_AT_ONCE, LOOKAHEAD};
use crate::{Result, Workers, memory};

/// A small buffer is kept, since allocating costs as much as a small update.
const KEPT_PENDING_WORDS: usize = 1 << 10;

/// The tuples, grouped by some of their columns. It is brought up to date when a search wants it.
#[derive(Clone)]
pub(crate) struct Key {
    pub columns: Vec<usize>,
    pub chains: Chains,
    pub is_wanted: bool,
}

#[derive(Clone)]
pub(crate) struct Relation {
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
    pub awaits_listing: bool,
    /// How many atoms of rules range over it. They share the cost of its keys.
    pub users: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Tuples {
    pub words: Vec<u32>,
    pub width: usize,
    pub len: usize,
}

impl Tuples {
    #[inline]
    pub fn get(&self, place: usize) -> &[u32] {
        &self.words[place * self.width..][..self.width]
    }

    #[inline(always)]
    fn is_live_with(&self, place: usize, children: &[u32]) -> bool {
        let tuple = self.get(place);
        tuple[0] != STRUCK && same(&tuple[1..], children)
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
        let (keys, pending, starts, struck, listed, awaits_listing, users) = Default::default();
        Self { schema, tuples, keys, pending, starts, struck, listed, awaits_listing, users }
    }

    /// Removes every tuple. Keys keep their numbers, since plans hold them.
    pub fn clear(&mut self) {
        self.keys.iter_mut().for_each(|key| key.chains = Chains::default());
        let keys = std::mem::take(&mut self.keys);
        *self = Self { keys, users: self.users, ..Self::new(self.schema) };
    }

    /// The tuples that aren't struck out.
    pub fn live(&self) -> usize {
        self.tuples.len - self.struck
    }

    pub fn has_ever_had_tuples(&self) -> bool {
        !self.starts.is_empty()
    }

    /// The last epoch that gave it a tuple, or 0 if none is left.
    pub fn grown_at(&self) -> Epoch {
        self.starts.last().filter(|_| self.live() > 0).map_or(0, |&(epoch, _)| epoch)
    }

    /// The tuples that a key has yet to take in.
    #[inline]
    pub fn unlisted_in(&self, key: usize) -> usize {
        self.tuples.len - self.keys[key].chains.len()
    }

    pub fn update_key(&mut self, key: usize) -> Result<()> {
        self.keys[key].update(&self.tuples)
    }

    /// The key on the columns in which no two live tuples agree, brought up to date.
    fn unique_key(&mut self) -> Result<usize> {
        let key = self.key_for(self.schema.unique_columns());
        self.update_key(key).map(|()| key)
    }

    /// A table's output for these keys. Its unique key is its first, and is never out of date.
    #[inline]
    pub fn output(&self, keys: &[u32]) -> Option<u32> {
        let chains = &self.keys.first()?.chains;
        let head = chains.first(digest(keys.iter().copied()));
        let place = chains.find(head, |place| self.tuples.is_live_with(place, keys))?;
        Some(self.tuples.get(place)[0])
    }

    /// Strikes out the tuples with these children whose class `is_stale`, and counts them.
    pub fn strike(&mut self, children: &[u32], is_stale: impl Fn(u32) -> bool) -> Result<usize> {
        let (unique, before, width) = (self.unique_key()?, self.struck, self.tuples.width);
        for place in self.keys[unique].chains.items(digest(children.iter().copied())) {
            let tuple = &mut self.tuples.words[place * width..][..width];
            if tuple[0] != STRUCK && same(&tuple[1..], children) && is_stale(tuple[0]) {
                tuple[0] = STRUCK;
                self.struck += 1;
            }
        }
        Ok(self.struck - before)
    }

    /// Appends a table's entries, in order, but for those whose keys it has: `clash` is given each
    /// of these with the output that is there. Returns how many it appended.
    pub fn insert(
        &mut self,
        epoch: Epoch,
        entries: &[u32],
        mut clash: impl FnMut(u32, &[u32]) -> Result<()>,
    ) -> Result<usize> {
        if 2 * self.struck > self.tuples.len {
            self.remove_struck();
        }
        let (unique, width, old_len) = (self.unique_key()?, self.tuples.width, self.tuples.len);
        let (chains, tuples) = (&mut self.keys[unique].chains, &mut self.tuples);
        let (mut digests, mut ring) = (Vec::new(), [Probe::default(); LOOKAHEAD]);
        for batch in entries.chunks(width * INSERTED_AT_ONCE) {
            digests.clear();
            digests
                .extend(batch.chunks_exact(width).map(|entry| digest(entry[1..].iter().copied())));
            if tuples.len + digests.len() >= u32::MAX as usize {
                refuse!("a table can't have more than {} entries", u32::MAX);
            }
            chains.reserve(&digests)?;
            memory::reserve(&mut tuples.words, batch.len())?;
            // A pipeline: an entry's head is fetched, later that tuple, and then they are compared.
            let (len, delay) = (digests.len(), digests.len().min(LOOKAHEAD / 4));
            for step in 0..len + 2 * delay {
                if let Some(&digest) = digests.get(step) {
                    ring[step % LOOKAHEAD] = chains.prefetch(digest);
                }
                if step.wrapping_sub(delay) < len {
                    let place =
                        chains.seek(&mut ring[(step - delay) % LOOKAHEAD]).saturating_sub(1);
                    memory::prefetch(&tuples.words, place.wrapping_mul(width as u32));
                }
                let Some(due) = step.checked_sub(2 * delay) else { continue };
                let (entry, probe) = (&batch[due * width..][..width], &mut ring[due % LOOKAHEAD]);
                let is_it = |place| tuples.is_live_with(place, &entry[1..]);
                if let Some(place) = chains.find(chains.seek(probe), is_it) {
                    clash(tuples.get(place)[0], entry)?;
                    continue;
                }
                if tuples.len == old_len && self.starts.last().is_none_or(|last| last.0 != epoch) {
                    self.starts.push((epoch, old_len));
                }
                entry.iter().for_each(|&id| tuples.words.push(id));
                tuples.len += 1;
                chains.push(*probe);
            }
        }
        Ok(self.tuples.len - old_len)
    }

    /// The place in `keys` of the one for these columns, if there is one.
    pub fn find_key(&self, columns: impl Iterator<Item = usize> + Clone) -> Option<usize> {
        self.keys.iter().position(|key| key.columns.iter().copied().eq(columns.clone()))
    }

    pub fn key_for(&mut self, columns: impl Iterator<Item = usize> + Clone) -> usize {
        self.find_key(columns.clone()).unwrap_or_else(|| {
            let columns = columns.collect();
            self.keys.push(Key { columns, chains: Chains::default(), is_wanted: false });
            self.keys.len() - 1
        })
    }

    /// Where the tuples start that were added after `seen`.
    #[inline]
    pub fn first_after(&self, seen: Epoch) -> usize {
        // Most rules have seen all but the last few epochs, of what may be thousands.
        let recent = self.starts.len().saturating_sub(4);
        let later = match self.starts[recent..].iter().rposition(|&(epoch, _)| epoch <= seen) {
            Some(place) => recent + place + 1,
            None => self.starts[..recent].partition_point(|&(epoch, _)| epoch <= seen),
        };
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
        self.schema.renew(self.tuples.get(place), find, &mut self.pending)?;
        self.tuples.words[place * width] = STRUCK;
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
            changed.try_for_each(|t| schema.renew(t, &find, renewed).map(|()| t[0] = STRUCK))
        };
        // A table's entries exist nowhere else, so none may be lost to a failed allocation.
        let outcome = if workers.shares(self.tuples.len, INDEX_GRAIN)
            && schema.layout != Layout::Table
        {
            let tasks = self.tuples.words.chunks_mut(width * workers.round_grain(self.tuples.len));
            let renewed = workers.try_map(tasks, |words| {
                let mut renewed = Vec::new();
                renew(words, &mut renewed).map(|()| renewed)
            })?;
            self.queue(renewed.iter().map(Vec::as_slice))
        } else {
            renew(&mut self.tuples.words, &mut self.pending)
        };
        self.struck += self.num_pending() - before;
        outcome
    }

    /// Appends the pending tuples that are new, unless their class `is_pruned`, in ascending order,
    /// so that nothing depends on the order in which they came.
    pub fn commit(
        &mut self,
        epoch: Epoch,
        is_pruned: impl Fn(u32) -> bool + Sync,
        workers: &Workers,
    ) -> Result<()> {
        if 2 * self.struck > self.tuples.len {
            self.remove_struck();
        }
        if self.pending.is_empty() {
            return Ok(());
        }
        let (width, old_len) = (self.tuples.width, self.tuples.len);
        let unique = self.unique_key()?;
        let mut pending = std::mem::take(&mut self.pending);
        sort_tuples(&mut pending, width, workers)?;
        let len = pending.len() / width;
        let grain = if workers.shares(len, INDEX_GRAIN) { workers.round_grain(len) } else { len };
        workers.each(pending.chunks_mut(width * grain), |words| {
            self.strike_old(words, &self.keys[unique].chains, &is_pruned);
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
        self.starts.extend((self.tuples.len > old_len).then_some((epoch, old_len)));
        Ok(())
    }

    /// Strikes out the tuples of `words` that the relation has already, or that can't match.
    fn strike_old(&self, words: &mut [u32], unique: &Chains, is_pruned: impl Fn(u32) -> bool) {
        let (width, skipped) = (self.tuples.width, self.schema.unique_columns().start);
        let digest_of = |tuple: &[u32]| digest(tuple[skipped..].iter().copied());
        for batch in words.chunks_mut(width * BATCH) {
            batch.chunks_exact(width).for_each(|tuple| _ = unique.prefetch(digest_of(tuple)));
            for tuple in batch.chunks_exact_mut(width) {
                let head = unique.first(digest_of(tuple));
                let old = unique.find(head, |at| same(self.tuples.get(at), tuple));
                if old.is_some() || is_pruned(tuple[0]) {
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
