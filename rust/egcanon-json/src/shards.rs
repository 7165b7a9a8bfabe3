//! Filling a hash table on several threads: each looks at every row, and keeps its own share.

use std::ops::Range;

use egcanon::{Error, Stop, Workers, memory};

/// Every shard hashes every row, so more of them gain little.
const MAX_SHARDS: usize = 4;
const MIN_ROWS_PER_SHARD: usize = 1 << 15;
const ROWS_BETWEEN_POLLS: usize = 1 << 20;

/// How many rows to give `select` at a time.
pub(crate) const SELECT_BATCH: usize = 128;

pub(crate) fn shard_count(rows: usize, workers: &Workers) -> usize {
    (rows / MIN_ROWS_PER_SHARD).clamp(1, workers.threads().min(MAX_SHARDS))
}

/// Shows each shard, with its number, all of `0..rows` in order, a range at a time.
pub(crate) fn fill<S: Send>(
    shards: &mut [S],
    rows: usize,
    workers: &Workers,
    stop: Stop,
    visit: impl Fn(usize, &mut S, Range<usize>) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let mut outcomes = memory::filled(shards.len(), Ok(()))?;
    for start in (0..rows).step_by(ROWS_BETWEEN_POLLS) {
        let range = start..rows.min(start + ROWS_BETWEEN_POLLS);
        let tasks = shards.iter_mut().enumerate().zip(&mut outcomes);
        workers.each(tasks, |((number, shard), outcome)| {
            *outcome = visit(number, shard, range.clone());
        });
        outcomes.iter().cloned().collect::<Result<(), Error>>()?;
        if stop() {
            return Err(Error::Interrupted);
        }
    }
    Ok(())
}

/// Moves to the front of `batch` those of `items` that `keep` accepts, with no branch to mispredict.
#[inline]
pub(crate) fn select<T: Copy>(
    batch: &mut [T],
    items: impl Iterator<Item = T>,
    keep: impl Fn(T) -> bool,
) -> &[T] {
    let mut len = 0;
    for item in items {
        batch[len] = item;
        len += usize::from(keep(item));
    }
    &batch[..len]
}
