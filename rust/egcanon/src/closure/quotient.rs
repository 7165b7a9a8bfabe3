//! From leaders and pairs to what the public sees: least ids and first rows.

use super::Closure;
use super::node::Word;
use crate::dense::Dense;
use crate::image::identity;
use crate::memory::prefetch;
use crate::tuning::BATCH;
use crate::{Result, Workers, memory};

impl Closure {
    /// For each dense id, the least one in its class.
    pub fn representatives(&self, dense: &Dense, workers: &Workers) -> Result<Vec<u32>> {
        let mut representative = identity(dense.bound, workers)?;
        if self.tally.merged_classes == 0 {
            return Ok(representative);
        }
        let mut parents = memory::zeroed(self.rows)?;
        workers.chunks(&mut parents, |start, parents| {
            for (parent, node) in parents.iter_mut().zip(&self.nodes[start..]) {
                *parent = node.parent.get();
            }
        });
        let mut least = memory::copied(dense.eclasses)?;
        let (parents, least) = (Word::view(&mut parents), Word::view(&mut least));
        workers.ranges(self.rows, |rows| {
            for row in rows {
                let ahead = parents[(row + BATCH / 4).min(self.rows - 1)].get();
                prefetch(parents, ahead);
                prefetch(least, ahead);
                least[root(parents, row as u32) as usize].lower_to(dense.eclasses[row]);
            }
        });
        let output = Word::view(&mut representative);
        workers.ranges(self.rows, |rows| {
            for row in rows {
                let leader = root(parents, row as u32);
                output[dense.eclasses[row] as usize].set(least[leader as usize].get());
            }
        });
        Ok(representative)
    }

    /// For each row, the first of the rows that were found equal to it.
    pub fn first_rows(&self, workers: &Workers) -> Result<Vec<u32>> {
        let mut first = identity(self.rows, workers)?;
        let (pairs, _) = self.pairs.items().as_chunks::<2>();
        let links = Word::view(&mut first);
        let shared = workers.shares(pairs.len(), crate::tuning::COLUMN_GRAIN);
        let grain = if shared { workers.grain() } else { pairs.len().max(1) };
        workers.each(pairs.chunks(grain), |pairs| {
            for batch in pairs.chunks(BATCH) {
                batch.as_flattened().iter().for_each(|row| prefetch(links, row.get()));
                for [a, b] in batch {
                    match shared {
                        true => link_under_least::<true>(links, a.get(), b.get()),
                        false => link_under_least::<false>(links, a.get(), b.get()),
                    }
                }
            }
        });
        workers.ranges(self.rows, |rows| {
            rows.for_each(|row| links[row].set(final_root(links, row as u32)));
        });
        Ok(first)
    }
}

#[inline(always)]
fn root(parents: &[Word], mut id: u32) -> u32 {
    loop {
        let parent = parents[id as usize].get();
        let grandparent = parents[parent as usize].get();
        if parent == grandparent {
            return parent;
        }
        parents[id as usize].set(grandparent);
        id = grandparent;
    }
}

/// Halving by a plain store could undo another thread's final answer, so this only lowers links.
#[inline(always)]
fn final_root(links: &[Word], mut id: u32) -> u32 {
    loop {
        let parent = links[id as usize].get();
        let grandparent = links[parent as usize].get();
        if parent == grandparent {
            return parent;
        }
        links[id as usize].lower_to(grandparent);
        id = grandparent;
    }
}

#[inline(always)]
fn link_under_least<const SHARED: bool>(links: &[Word], mut a: u32, mut b: u32) {
    loop {
        (a, b) = (root(links, a), root(links, b));
        if links[a.max(b) as usize].claim::<SHARED>(a.max(b), a.min(b)) {
            return;
        }
    }
}
