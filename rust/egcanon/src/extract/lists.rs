//! Many short lists of ids in two flat vectors.

use std::ops::Range;

use crate::{Result, memory};

/// Stands where there is no row or class.
pub(super) const NONE: u32 = u32::MAX;

/// An index as an id. An image's limits keep every count of rows, classes and slots below 2³¹.
pub(super) fn id(index: usize) -> u32 {
    debug_assert!(index < NONE as usize);
    index as u32
}

/// List `i` is `items[offsets[i]..offsets[i + 1]]`.
pub(super) struct Lists {
    pub offsets: Vec<u32>,
    pub items: Vec<u32>,
}

impl Lists {
    pub fn new() -> Self {
        Self { offsets: vec![0], items: Vec::new() }
    }

    /// Groups `(list, item)` pairs into `count` lists, keeping their order.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self> {
        // Counting two places up lets the second pass leave the finished offsets behind.
        let mut offsets = memory::filled(count + 2, 0u32)?;
        pairs.clone().for_each(|(list, _)| offsets[list as usize + 2] += 1);
        for list in 2..offsets.len() {
            offsets[list] += offsets[list - 1];
        }
        let mut items = memory::filled(offsets[count + 1] as usize, 0)?;
        pairs.for_each(|(list, item)| {
            let next = &mut offsets[list as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        offsets.pop();
        Ok(Self { offsets, items })
    }

    /// Ends the list that the latest items belong to.
    pub fn close(&mut self) -> Result<()> {
        memory::push(&mut self.offsets, id(self.items.len()))
    }

    pub fn get(&self, list: u32) -> &[u32] {
        let span = span(&self.offsets, list);
        &self.items[span.start as usize..span.end as usize]
    }
}

/// The range of entry `index` in a vector of offsets.
pub(super) fn span(offsets: &[u32], index: u32) -> Range<u32> {
    offsets[index as usize]..offsets[index as usize + 1]
}
