//! A worklist of fixed capacity that threads can append to.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::ids::Id;
use crate::support::word::Word;
use crate::{Result, memory};

#[derive(Default)]
pub(super) struct List<T> {
    items: Vec<Word<T>>,
    len: AtomicUsize,
}

impl<T: Id> List<T> {
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        Ok(Self { items: memory::zeroed(capacity)?, len: AtomicUsize::new(0) })
    }

    pub fn copy_with_capacity(&self, capacity: usize) -> Result<Self> {
        let items: Vec<Word<T>> = memory::zeroed(capacity)?;
        items.iter().zip(self.items()).for_each(|(copy, item)| copy.set(item.get()));
        Ok(Self { items, len: AtomicUsize::new(self.len()) })
    }

    pub fn storage(&self) -> &[Word<T>] {
        &self.items
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub fn items(&self) -> &[Word<T>] {
        &self.items[..self.len()]
    }

    #[inline]
    pub fn clear(&mut self) {
        *self.len.get_mut() = 0;
    }

    #[inline]
    pub fn extend<const SHARED: bool>(&self, values: &[T]) {
        let start = if SHARED {
            self.len.fetch_add(values.len(), Relaxed)
        } else {
            let start = self.len();
            self.len.store(start + values.len(), Relaxed);
            start
        };
        for (item, &value) in self.items[start..start + values.len()].iter().zip(values) {
            item.set(value);
        }
    }
}
