//! A worklist of fixed capacity that threads can append to.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::ids::Id;
use crate::support::word::Word;
use crate::{Result, memory};

/// Its capacity is for the worst case, so it is left unwritten, and most of its pages untouched.
/// A step of a round either appends to a list or reads it, never both.
#[derive(Default)]
pub(super) struct List<T> {
    /// The first `len` are written.
    items: Vec<MaybeUninit<Word<T>>>,
    len: AtomicUsize,
}

impl<T: Id> List<T> {
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let mut items = memory::with_capacity(capacity)?;
        // SAFETY: there is room, and a `MaybeUninit` needs no value.
        unsafe { items.set_len(capacity) };
        Ok(Self { items, len: AtomicUsize::new(0) })
    }

    /// Moves to a new buffer, since resizing this one would copy its unwritten part too.
    pub fn grow_to(&mut self, capacity: usize) -> Result<()> {
        if capacity > self.items.len() {
            *self = self.copy_with_capacity(capacity)?;
        }
        Ok(())
    }

    pub fn try_clone(&self) -> Result<Self> {
        self.copy_with_capacity(self.items.len())
    }

    fn copy_with_capacity(&self, capacity: usize) -> Result<Self> {
        let mut copy = Self::with_capacity(capacity)?;
        copy.items.iter_mut().zip(self.items()).for_each(|(new, old)| _ = new.write(old.copy()));
        *copy.len.get_mut() = self.len();
        Ok(copy)
    }

    pub fn storage(&self) -> &[MaybeUninit<Word<T>>] {
        &self.items
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub fn items(&self) -> &[Word<T>] {
        // SAFETY: `extend` has written these, and a join separates that step from this one.
        unsafe { &*(std::ptr::from_ref(&self.items[..self.len()]) as *const [Word<T>]) }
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
            // SAFETY: the range is this call's alone, and a word may change behind a shared borrow.
            unsafe { item.as_ptr().cast_mut().write(Word::new(value)) };
        }
    }
}
