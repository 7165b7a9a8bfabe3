//! An allocator that puts large columns on huge pages.

/// A global allocator that maps large blocks on transparent huge pages, and leaves the rest to
/// the system. Outside Linux it is the system allocator.
///
/// Faulting in a column's 4 KiB pages costs more than most passes over it, so a program that
/// canonicalizes large images should install this, as the Python extension does:
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: egcanon::HugePages = egcanon::HugePages;
///
/// let mut column = vec![0u32; 1 << 20];
/// column.resize(1 << 22, 7);
/// column.truncate(1 << 20 | 1);
/// column.shrink_to_fit();
/// assert_eq!(column.iter().sum::<u32>(), 7);
/// ```
#[cfg(target_os = "linux")]
pub struct HugePages;

#[cfg(not(target_os = "linux"))]
pub use std::alloc::System as HugePages;

#[cfg(target_os = "linux")]
mod linux {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ptr::null_mut;

    use crate::tuning::HUGE_PAGE_MIN_BYTES;

    const HUGE_PAGE: usize = 2 << 20;
    const SMALL_PAGE: usize = 4096;

    /// The length of the mapping for a block, if it gets one of its own.
    fn mapping_len(layout: Layout) -> Option<usize> {
        (layout.size() >= HUGE_PAGE_MIN_BYTES && layout.align() <= SMALL_PAGE)
            .then(|| layout.size().next_multiple_of(HUGE_PAGE))
    }

    fn null_on_failure(block: *mut libc::c_void) -> *mut u8 {
        if block == libc::MAP_FAILED { null_mut() } else { block.cast() }
    }

    fn map(len: usize) -> *mut u8 {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping aliases nothing, and the advice changes no contents.
        unsafe {
            let block = null_on_failure(libc::mmap(null_mut(), len, access, flags, -1, 0));
            if !block.is_null() {
                libc::madvise(block.cast(), len, libc::MADV_HUGEPAGE);
            }
            block
        }
    }

    // SAFETY: a block's layout alone decides who made it, so it goes back to the same place.
    // Mappings are page-aligned, zeroed, and at least as long as asked.
    unsafe impl GlobalAlloc for super::HugePages {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's contract is the system allocator's.
            mapping_len(layout).map_or_else(|| unsafe { System.alloc(layout) }, map)
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's contract is the system allocator's.
            mapping_len(layout).map_or_else(|| unsafe { System.alloc_zeroed(layout) }, map)
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            // SAFETY: the caller owns `block`, which was made with `layout`.
            unsafe {
                match mapping_len(layout) {
                    Some(len) => _ = libc::munmap(block.cast(), len),
                    None => System.dealloc(block, layout),
                }
            }
        }

        unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
            // SAFETY: the caller owns `block`, made with `layout`, and vouches for `new_size`.
            unsafe {
                let new_layout = Layout::from_size_align_unchecked(new_size, layout.align());
                match (mapping_len(layout), mapping_len(new_layout)) {
                    (None, None) => System.realloc(block, layout, new_size),
                    (Some(old), Some(new)) => {
                        null_on_failure(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE))
                    }
                    _ => {
                        let moved = self.alloc(new_layout);
                        if !moved.is_null() {
                            moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                            self.dealloc(block, layout);
                        }
                        moved
                    }
                }
            }
        }
    }
}
