//! A worklist of fixed capacity that threads can append to.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::ids::Id;
use crate::support::word::Word;
use crate::{Error, Result};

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
        let mut list = Self::default();
        list.grow_to(capacity)?;
        Ok(list)
    }

    pub fn grow_to(&mut self, capacity: usize) -> Result<()> {
        let more = capacity.saturating_sub(self.items.len());
        self.items.try_reserve_exact(more).map_err(|_| Error::OutOfMemory)?;
        // SAFETY: there is room, and a `MaybeUninit` needs no value.
        unsafe { self.items.set_len(self.items.len() + more) };
        Ok(())
    }

    pub fn try_clone(&self) -> Result<Self> {
        let copy = Self::with_capacity(self.items.len())?;
        self.items().iter().for_each(|item| copy.extend::<false>(&[item.get()]));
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
