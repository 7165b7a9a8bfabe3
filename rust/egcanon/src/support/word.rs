//! The unit in which threads share rows, links and table slots.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

/// A word that threads share. The steps of a round are separated by joins, and within a step no
/// word's value vouches for another's, so relaxed ordering is enough.
///
/// `SHARED` says whether other threads are in the step. A locked instruction costs about twice a
/// prefetched cache miss, so a lone thread goes without.
#[derive(Debug, Zeroable)]
#[repr(transparent)]
pub(crate) struct Word(AtomicU32);

impl Word {
    pub fn new(value: u32) -> Self {
        Self(AtomicU32::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn swap<const SHARED: bool>(&self, value: u32) -> u32 {
        if SHARED {
            return self.0.swap(value, Relaxed);
        }
        let old = self.get();
        self.set(value);
        old
    }

    /// Replaces the value `seen`, unless another thread has changed it since.
    #[inline(always)]
    pub fn claim<const SHARED: bool>(&self, seen: u32, value: u32) -> bool {
        if SHARED {
            return self.0.compare_exchange(seen, value, Relaxed, Relaxed).is_ok();
        }
        self.set(value);
        true
    }

    #[inline(always)]
    pub fn add<const SHARED: bool>(&self, amount: u32) {
        if SHARED {
            self.0.fetch_add(amount, Relaxed);
        } else {
            self.set(self.get().wrapping_add(amount));
        }
    }

    pub fn lower_to(&self, value: u32) {
        if value < self.get() {
            self.0.fetch_min(value, Relaxed);
        }
    }

    /// Lets several threads write to one column.
    pub fn view(column: &mut [u32]) -> &[Self] {
        const { assert!(align_of::<Self>() == align_of::<u32>()) };
        // SAFETY: the two types have one layout, and the exclusive borrow rules out plain access.
        unsafe { &*(std::ptr::from_mut(column) as *const [Self]) }
    }
}
