//! Equal rows in different classes: true duplicates, or unequal things whose labels were lost.

use std::hash::BuildHasher;

use egcanon::{Error, Image, Stop, Workers, memory};
use foldhash::quality::RandomState;

use crate::shards::{SELECT_BATCH, fill, select, shard_count};
use crate::table::Table;

/// What to do about equal rows that a file keeps in different classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collisions {
    /// Leave them to merge, without looking for them.
    Ignore,
    /// Leave them to merge, and count them.
    Report,
    /// Count them, and give each an operator of its own.
    Separate,
}

/// The collisions in an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collided {
    /// How many rows lie in another class than the first row that they equal.
    pub count: usize,
    /// The first such pair of rows.
    pub example: (u32, u32),
    /// For each row, whether it equals a row of another class.
    pub involved: Vec<bool>,
}

/// The collisions in `image`, if there are any.
pub fn find_collisions(
    image: &Image,
    workers: &Workers,
    stop: Stop,
) -> Result<Option<Collided>, Error> {
    let shards = equal_rows(image, workers, stop)?;
    let repeats = || shards.iter().flat_map(|shard| shard.repeats.iter().copied());
    let class = |row: u32| image.eclasses()[row as usize];
    let pairs = || repeats().filter(|&(first, row)| class(first) != class(row));
    let Some(example) = pairs().min_by_key(|&(_, row)| row) else { return Ok(None) };
    let mut involved = memory::filled(image.num_rows(), false)?;
    pairs().for_each(|(first, _)| involved[first as usize] = true);
    repeats().for_each(|(first, row)| involved[row as usize] = involved[first as usize]);
    Ok(Some(Collided { count: pairs().count(), example, involved }))
}

struct Shard {
    table: Table,
    /// Each row that equals an earlier one, as (the first of them, this one).
    repeats: Vec<(u32, u32)>,
}

fn equal_rows(image: &Image, workers: &Workers, stop: Stop) -> Result<Vec<Shard>, Error> {
    let (ops, num_rows) = (image.ops(), image.num_rows());
    let mut sorted = Vec::new();
    if !image.commutative().is_empty() {
        sorted = memory::copied(image.children())?;
        (0..num_rows)
            .filter(|&row| image.is_commutative(ops[row]))
            .for_each(|row| sorted[image.slots_of(row)].sort_unstable());
    }
    let children = if sorted.is_empty() { image.children() } else { &sorted };
    let key = |row: usize| (ops[row], &children[image.slots_of(row)]);

    let (count, hasher) = (shard_count(num_rows, workers), RandomState::default());
    let mut shards = memory::with_capacity(count)?;
    for _ in 0..count {
        shards.push(Shard { table: Table::with_capacity(num_rows / count)?, repeats: Vec::new() });
    }
    fill(&mut shards, num_rows, workers, stop, |number, shard, rows| {
        let is_mine =
            |(_, hash): (usize, u64)| ((hash >> 32) * count as u64) >> 32 == number as u64;
        let mut batch = [(0, 0); SELECT_BATCH];
        for start in rows.clone().step_by(batch.len()) {
            let hashed =
                (start..rows.end).take(batch.len()).map(|row| (row, hasher.hash_one(key(row))));
            let mine = select(&mut batch, hashed, is_mine);
            for &(row, hash) in mine {
                let is_key = |other| key(other as usize) == key(row);
                let first = shard.table.find_or_insert(hash as u32, row as u32, is_key)?;
                if first != row as u32 {
                    memory::push(&mut shard.repeats, (first, row as u32))?;
                }
            }
        }
        Ok(())
    })?;
    Ok(shards)
}
