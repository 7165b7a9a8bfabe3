//! From the pairs that the rounds found to what the public sees: least ids and first rows.

use std::ops::Range;

use super::Closure;
use crate::dense::Dense;
use crate::image::identity;
use crate::memory::prefetch;
use crate::short_list::ShortList;
use crate::tuning::{BATCH, COLUMN_GRAIN, LOOKAHEAD};
use crate::word::Word;
use crate::workers::pieces;
use crate::{Result, Workers, union_find};

impl Closure {
    /// For each dense id, the least one in its class. `unions` are those that were loaded.
    pub fn representatives(
        &self,
        dense: &Dense,
        unions: &[[u32; 2]],
        workers: &Workers,
    ) -> Result<Vec<u32>> {
        let mut least = identity(dense.bound, workers)?;
        let sets = Sets(Word::view(&mut least));
        let (pairs, _) = self.pairs.items().as_chunks::<2>();
        sets.join_all(unions.len(), |index| unions[index], workers);
        let classes = |index: usize| {
            let ahead = &pairs[(index + LOOKAHEAD / 2).min(pairs.len() - 1)];
            ahead.iter().for_each(|row| prefetch(dense.eclasses, row.get()));
            let [a, b] = &pairs[index];
            [dense.eclasses[a.get() as usize], dense.eclasses[b.get() as usize]]
        };
        sets.join_all(pairs.len(), classes, workers);
        sets.flatten(workers);
        Ok(least)
    }

    /// For each row, the first of the rows that were found equal to it.
    pub fn first_rows(&self, workers: &Workers) -> Result<Vec<u32>> {
        let mut first = identity(self.rows, workers)?;
        let sets = Sets(Word::view(&mut first));
        let (pairs, _) = self.pairs.items().as_chunks::<2>();
        sets.join_all(pairs.len(), |index| [pairs[index][0].get(), pairs[index][1].get()], workers);
        sets.flatten(workers);
        Ok(first)
    }
}

/// A union-find whose roots are the least members.
#[derive(Clone, Copy)]
struct Sets<'a>(&'a [Word]);

impl Sets<'_> {
    fn join_all(self, len: usize, pair: impl Fn(usize) -> [u32; 2] + Sync, workers: &Workers) {
        if workers.shares(len, COLUMN_GRAIN) {
            workers.ranges(len, |range| self.join_range::<true>(range, &pair));
        } else {
            self.join_range::<false>(0..len, &pair);
        }
    }

    fn join_range<const SHARED: bool>(self, range: Range<usize>, pair: impl Fn(usize) -> [u32; 2]) {
        let mut pairs = ShortList::<[u32; 2], BATCH>::default();
        for batch in pieces(range.len(), BATCH) {
            for index in batch {
                let [a, b] = pair(range.start + index);
                prefetch(self.0, a);
                prefetch(self.0, b);
                pairs.push([a, b]);
            }
            for &[mut a, mut b] in pairs.take() {
                loop {
                    (a, b) = (self.root(a, Word::set), self.root(b, Word::set));
                    if a == b || self.0[a.max(b) as usize].claim::<SHARED>(a.max(b), a.min(b)) {
                        break;
                    }
                }
            }
        }
    }

    /// Links every member straight to its root.
    fn flatten(self, workers: &Workers) {
        workers.ranges(self.0.len(), |members| {
            for member in members {
                prefetch(self.0, self.0[(member + LOOKAHEAD).min(self.0.len() - 1)].get());
                // Halving by a plain store could undo another thread's final answer.
                self.0[member].set(self.root(member as u32, Word::lower_to));
            }
        });
    }

    #[inline(always)]
    fn root(self, member: u32, shorten: impl Fn(&Word, u32)) -> u32 {
        let link = |member: u32| &self.0[member as usize];
        union_find::root(
            member,
            |member| link(member).get(),
            |member, to| shorten(link(member), to),
        )
    }
}
