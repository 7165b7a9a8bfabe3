//! Equal rows in different classes: true duplicates, or unequal things whose labels were lost.

use egcanon::{Error, Image, Stop, memory};

use crate::poll;
use crate::table::{BATCH, Table};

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
pub fn find_collisions(image: &Image, stop: Stop) -> Result<Option<Collided>, Error> {
    let firsts = first_equal_rows(image, stop)?;
    let class = |row: u32| image.eclasses()[row as usize];
    let mut pairs =
        firsts.iter().copied().zip(0..).filter(|&(a, b)| class(a) != class(b)).peekable();
    let Some(&example) = pairs.peek() else { return Ok(None) };
    let mut involved = memory::filled(firsts.len(), false)?;
    let mut count = 0;
    for (first, _) in pairs {
        involved[first as usize] = true;
        count += 1;
    }
    for (row, &first) in firsts.iter().enumerate() {
        involved[row] = involved[first as usize];
    }
    Ok(Some(Collided { count, example, involved }))
}

/// For each row, the first row with its operator and children.
fn first_equal_rows(image: &Image, stop: Stop) -> Result<Vec<u32>, Error> {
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

    let mut table = Table::with_capacity(num_rows)?;
    let mut firsts = memory::with_capacity(num_rows)?;
    let mut hashes = memory::with_capacity(BATCH)?;
    for start in (0..num_rows).step_by(BATCH) {
        let batch = start..num_rows.min(start + BATCH);
        hashes.clear();
        hashes.extend(batch.clone().map(|row| table.hash(key(row))));
        table.warm(&hashes);
        for (row, &hash) in batch.zip(&hashes) {
            poll(row, stop)?;
            let is_key = |other| key(other as usize) == key(row);
            firsts.push(table.find_or_insert(hash, row as u32, is_key)?);
        }
    }
    Ok(firsts)
}
