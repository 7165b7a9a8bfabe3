//! Allocation that fails with [`Error::OutOfMemory`] where the standard library would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::borrow::Cow;

use bytemuck::Zeroable;

use crate::ids::Id;
use crate::{Error, Result};

/// An empty vector with room for `capacity` items.
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory)?;
    Ok(items)
}

/// `len` zeros. The pages of a large vector cost nothing until they are touched.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

/// `len` copies of `value`.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = with_capacity(len)?;
    items.resize(len, value);
    Ok(items)
}

/// A copy of `source`.
pub fn copied<T: Copy>(source: &[T]) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend_from_slice(source);
    Ok(items)
}

/// `source` as a vector, copied only if it is borrowed.
pub(crate) fn owned<T: Copy>(source: Cow<[T]>) -> Result<Vec<T>> {
    match source {
        Cow::Borrowed(items) => copied(items),
        Cow::Owned(items) => Ok(items),
    }
}

/// The items of an iterator that knows its length.
pub fn collected<T>(source: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend(source);
    Ok(items)
}

/// Makes room for `additional` more items, growing geometrically.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    items.try_reserve(additional).map_err(|_| Error::OutOfMemory)
}

/// Appends one item.
#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// Whether threads can start. Under a memory cap, one that gets a stack and then can't get its
/// thread-local data aborts the process.
pub fn has_room_for_threads(threads: usize) -> bool {
    // So large that the system allocator maps it afresh, and unmaps it when it is freed.
    let Ok(probe) = Layout::array::<[u8; 4 << 20]>(16 + threads) else { return false };
    // SAFETY: the size isn't zero, and the block goes straight back with the same layout.
    unsafe {
        let block = std::hint::black_box(System.alloc(probe));
        if !block.is_null() {
            System.dealloc(block, probe);
        }
        !block.is_null()
    }
}

/// Hints that `items[index]` is needed soon. An index out of range is harmless.
#[inline]
pub(crate) fn prefetch<T>(items: &[T], index: impl Id) {
    let address = items.as_ptr().wrapping_add(index.index());
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes nothing that a program can observe.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}
