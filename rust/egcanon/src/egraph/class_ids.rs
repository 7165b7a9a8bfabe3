//! Hands out class ids to a growing e-graph, and finds a row of the class that an id names.

use hashbrown::HashMap;

use crate::dense::NONE;
use crate::{Error, Image, MAX_ID, Result, memory};

pub(crate) enum ClassIds {
    /// A row for each id, or NONE. New ids go on the end.
    Direct(Vec<u32>),
    /// New ids count up from the largest, and wrap around past those in use.
    Sparse { rows: HashMap<u32, u32>, next: u32 },
}

impl ClassIds {
    pub fn of(image: &Image) -> Result<Self> {
        let dense = image.dense()?;
        let classes = image.eclasses().iter().copied().zip(0..);
        if dense.ids.is_none() {
            let mut rows = memory::filled(dense.bound, NONE)?;
            classes.for_each(|(id, row)| rows[id as usize] = row);
            return Ok(Self::Direct(rows));
        }
        let mut rows = HashMap::new();
        rows.try_reserve(image.num_classes()).map_err(|_| Error::OutOfMemory)?;
        classes.for_each(|(id, row)| _ = rows.entry(id).or_insert(row));
        Ok(Self::Sparse { rows, next: dense.to_public(dense.bound as u32 - 1) })
    }

    #[inline]
    pub fn row(&self, id: u32) -> Option<u32> {
        match self {
            Self::Direct(rows) => rows.get(id as usize).copied().filter(|&row| row != NONE),
            Self::Sparse { rows, .. } => rows.get(&id).copied(),
        }
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        match self {
            Self::Direct(rows) => memory::reserve(rows, more),
            Self::Sparse { rows, .. } => rows.try_reserve(more).map_err(|_| Error::OutOfMemory),
        }
    }

    /// An unused id for the class of a new row. There must be room for it.
    #[inline]
    pub fn issue(&mut self, row: u32) -> u32 {
        match self {
            Self::Direct(rows) => {
                rows.push(row);
                rows.len() as u32 - 1
            }
            Self::Sparse { rows, next } => {
                while *next > MAX_ID || rows.contains_key(next) {
                    *next = next.wrapping_add(1);
                }
                rows.insert(*next, row);
                *next
            }
        }
    }
}
