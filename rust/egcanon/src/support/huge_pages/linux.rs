//! The allocator's system calls.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Error, ErrorKind};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::spare::{self, Block};
use crate::tuning::HUGE_PAGE_MIN_BYTES;

const HUGE_PAGE: usize = 2 << 20;
const SMALL_PAGE: usize = 4096;
const CACHE_LINE: usize = 64;

/// The length of the mapping for a block, if it gets one of its own.
fn mapping_len(layout: Layout) -> Option<usize> {
    (layout.size() >= HUGE_PAGE_MIN_BYTES && layout.align() <= CACHE_LINE)
        .then(|| layout.size().next_multiple_of(HUGE_PAGE))
}

/// Where in its first page the next block starts. Columns are read side by side, and if all began
/// on a page boundary, one row's entries would compete for one set of the cache.
fn next_offset(room: usize) -> usize {
    static BLOCKS: AtomicUsize = AtomicUsize::new(0);
    let offset = BLOCKS.fetch_add(1, Relaxed).wrapping_mul(25 * CACHE_LINE) % SMALL_PAGE;
    if offset <= room { offset } else { 0 }
}

fn at_offset(mapping: *mut u8, offset: usize) -> *mut u8 {
    if mapping.is_null() { mapping } else { mapping.wrapping_add(offset) }
}

/// The mapping that holds a block, and the block's place in it.
fn mapping_of(start: *mut u8, len: usize) -> (Block, usize) {
    let offset = start.addr() % SMALL_PAGE;
    (Block { address: start.expose_provenance() - offset, len }, offset)
}

/// Makes a mapping. If memory is short, it gives up the spare blocks and tries once more.
fn map_with(call: impl Fn() -> *mut libc::c_void) -> *mut u8 {
    let mut block = call();
    if block == libc::MAP_FAILED && Error::last_os_error().kind() == ErrorKind::OutOfMemory {
        release_spare_blocks();
        block = call();
    }
    if block == libc::MAP_FAILED { null_mut() } else { block.cast() }
}

/// Under a cap, a spare block takes room that the rest of the process can't get back.
fn memory_is_capped() -> bool {
    // Both limits count private mappings.
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call only fills in `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    })
}

fn release_spare_blocks() {
    // SAFETY: nothing refers to a spare block.
    spare::drain().for_each(|block| unsafe { unmap(block) });
}

fn map_fresh(len: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping aliases nothing, and the advice changes no contents.
    unsafe {
        let block = map_with(|| libc::mmap(null_mut(), len, access, flags, -1, 0));
        if !block.is_null() {
            libc::madvise(block.cast(), len, libc::MADV_HUGEPAGE);
        }
        block
    }
}

/// Fails without memory, and on a block that was joined from two of the kernel's mappings.
///
/// # Safety
/// The caller owns `block`, and gives it up unless the result is null.
unsafe fn resize(block: Block, len: usize) -> *mut u8 {
    let start = with_exposed_provenance_mut(block.address);
    if len == block.len {
        return start;
    }
    // SAFETY: the caller owns the block.
    map_with(|| unsafe { libc::mremap(start.cast(), block.len, len, libc::MREMAP_MAYMOVE) })
}

/// # Safety
/// The caller owns `block`, and gives it up.
unsafe fn unmap(block: Block) {
    // SAFETY: the caller owns the block.
    unsafe { libc::munmap(with_exposed_provenance_mut(block.address), block.len) };
}

fn map(len: usize, zeroed: bool) -> *mut u8 {
    let Some(old) = spare::take(len, HUGE_PAGE) else { return map_fresh(len) };
    // SAFETY: taking the block made it ours, and a resized one is at least as long as it was.
    unsafe {
        let block = resize(old, len);
        if block.is_null() {
            unmap(old);
            return map_fresh(len);
        }
        if zeroed {
            block.write_bytes(0, old.len);
        }
        block
    }
}

/// A block in a mapping of its own, or None if `layout` is the system allocator's to serve.
#[inline]
fn large_block(layout: Layout, zeroed: bool) -> Option<*mut u8> {
    let len = mapping_len(layout)?;
    Some(at_offset(map(len, zeroed), next_offset(len - layout.size())))
}

// SAFETY: a block's layout alone decides who made it, so it goes back to the same place. A block
// lies within its mapping and starts on a cache line of the first page, and a spare mapping
// is handed out only once.
unsafe impl GlobalAlloc for super::HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the system allocator's.
        large_block(layout, false).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the system allocator's.
        large_block(layout, true).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller owns the block, made with `layout`, and is done with its contents.
        unsafe {
            let Some(len) = mapping_len(layout) else { return System.dealloc(start, layout) };
            let (block, offset) = mapping_of(start, len);
            let mapping = start.sub(offset).cast();
            let offer_to_kernel = || _ = libc::madvise(mapping, len, libc::MADV_FREE);
            if memory_is_capped() {
                // These were kept before the cap was set.
                release_spare_blocks();
                unmap(block);
            } else if !spare::keep(block, offer_to_kernel) {
                unmap(block);
            }
        }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller owns the block, made with `layout`, and vouches for `new_size`.
        unsafe {
            let new_layout = Layout::from_size_align_unchecked(new_size, layout.align());
            let move_to = |moved: *mut u8| {
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(start, layout.size().min(new_size));
                    self.dealloc(start, layout);
                }
                moved
            };
            match (mapping_len(layout), mapping_len(new_layout)) {
                (None, None) => return System.realloc(start, layout, new_size),
                (Some(len), Some(new_len)) if start.addr() % SMALL_PAGE + new_size <= new_len => {
                    let (block, offset) = mapping_of(start, len);
                    // Copying to pages that are already there is quicker than faulting in new ones.
                    if let Some(spare) =
                        (new_len > len).then(|| spare::take(new_len, new_len)).flatten()
                    {
                        return move_to(with_exposed_provenance_mut(spare.address + offset));
                    }
                    let resized = resize(block, new_len);
                    if !resized.is_null() {
                        return resized.add(offset);
                    }
                }
                _ => {}
            }
            move_to(self.alloc(new_layout))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::HugePages;

    #[test]
    fn a_block_keeps_its_bytes_and_fits_its_mapping_through_every_resize() {
        let sizes = [1 << 20, HUGE_PAGE - 64, HUGE_PAGE, HUGE_PAGE + 1, 2 * HUGE_PAGE, 100];
        for (old, new) in sizes.into_iter().flat_map(|old| sizes.map(|new| (old, new))) {
            let [old, new] = [old, new].map(|size| Layout::from_size_align(size, 32).unwrap());
            let fits = |start: *mut u8, layout: Layout| {
                mapping_len(layout)
                    .is_none_or(|len| mapping_of(start, len).1 + layout.size() <= len)
            };
            // SAFETY: each block is used within its layout, and freed once with it.
            unsafe {
                let start = HugePages.alloc_zeroed(old);
                assert!(fits(start, old) && start.addr().is_multiple_of(32));
                let bytes = std::slice::from_raw_parts_mut(start, old.size());
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.fill(7);
                let start = HugePages.realloc(start, old, new.size());
                assert!(fits(start, new));
                let kept = std::slice::from_raw_parts(start, old.size().min(new.size()));
                assert!(kept.iter().all(|&byte| byte == 7));
                HugePages.dealloc(start, new);
            }
        }
    }
}
