//! The unit in which threads share rows, links and table slots.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::ids::Id;

/// An id or count that threads share. The steps of a round are separated by joins, and within a
/// step no word's value says anything about another's, so relaxed ordering is enough.
///
/// `SHARED` says whether other threads are in the step. A locked instruction costs about twice a
/// prefetched cache miss, so a lone thread goes without.
#[derive(Debug, Zeroable)]
#[repr(transparent)]
pub(crate) struct Word<T = u32>(AtomicU32, PhantomData<T>);

impl<T: Id> Word<T> {
    pub fn new(value: T) -> Self {
        Self(AtomicU32::new(value.raw()), PhantomData)
    }

    pub fn copy(&self) -> Self {
        Self::new(self.get())
    }

    pub fn copies(words: &[Self]) -> crate::Result<Vec<Self>> {
        crate::memory::collected(words.iter().map(Self::copy))
    }

    #[inline]
    pub fn get(&self) -> T {
        T::from_raw(self.0.load(Relaxed))
    }

    #[inline]
    pub fn set(&self, value: T) {
        self.0.store(value.raw(), Relaxed);
    }

    #[inline]
    pub fn swap<const SHARED: bool>(&self, value: T) -> T {
        if SHARED {
            return T::from_raw(self.0.swap(value.raw(), Relaxed));
        }
        let old = self.get();
        self.set(value);
        old
    }

    /// Replaces the value `seen`, unless another thread has changed it since.
    #[inline]
    pub fn claim<const SHARED: bool>(&self, seen: T, value: T) -> bool {
        if SHARED {
            return self.0.compare_exchange(seen.raw(), value.raw(), Relaxed, Relaxed).is_ok();
        }
        self.set(value);
        true
    }

    #[inline]
    pub fn add<const SHARED: bool>(&self, amount: u32) {
        if SHARED {
            self.0.fetch_add(amount, Relaxed);
        } else {
            self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
        }
    }

    pub fn lower_to(&self, value: T) {
        if value < self.get() {
            self.0.fetch_min(value.raw(), Relaxed);
        }
    }

    /// Lets several threads write to one column.
    pub fn view(column: &mut [T]) -> &[Self] {
        const { assert!(align_of::<Self>() == align_of::<T>() && size_of::<Self>() == size_of::<T>()) };
        // SAFETY: the two types have one layout, any bits are a valid `T`, and the exclusive
        // borrow rules out plain access.
        unsafe { &*(std::ptr::from_mut(column) as *const [Self]) }
    }
}
