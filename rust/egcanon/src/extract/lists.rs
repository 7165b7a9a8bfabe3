//! Many short lists of ids in two flat vectors.

use std::ops::Range;

use crate::ids::Id;
use crate::{Result, memory};

/// List `i` is `items[offsets[i]..offsets[i + 1]]`. An image's limits keep offsets below 2³¹.
pub(super) struct Lists<T> {
    pub offsets: Vec<u32>,
    pub items: Vec<T>,
}

impl<T: Id> Lists<T> {
    /// No lists, and room for this many lists and as many items.
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let mut offsets = memory::with_capacity(capacity + 1)?;
        offsets.push(0);
        Ok(Self { offsets, items: memory::with_capacity(capacity)? })
    }

    /// Groups `(list, item)` pairs into `count` lists, keeping their order.
    pub fn grouped(
        count: usize,
        pairs: impl Iterator<Item = (impl Id, T)> + Clone,
    ) -> Result<Self> {
        // Counting two places up lets the second pass leave the finished offsets behind.
        let mut offsets = memory::filled(count + 2, 0u32)?;
        pairs.clone().for_each(|(list, _)| offsets[list.index() + 2] += 1);
        for list in 2..offsets.len() {
            offsets[list] += offsets[list - 1];
        }
        let mut items = memory::filled(offsets[count + 1] as usize, T::default())?;
        pairs.for_each(|(list, item)| {
            let next = &mut offsets[list.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        offsets.pop();
        Ok(Self { offsets, items })
    }

    /// Ends the list that the latest items belong to.
    pub fn close(&mut self) -> Result<()> {
        memory::push(&mut self.offsets, self.items.len() as u32)
    }

    pub fn get(&self, list: impl Id) -> &[T] {
        &self.items[span(&self.offsets, list)]
    }
}

/// The range of entry `index` in a vector of offsets.
pub(super) fn span(offsets: &[u32], index: impl Id) -> Range<usize> {
    offsets[index.index()] as usize..offsets[index.index() + 1] as usize
}
