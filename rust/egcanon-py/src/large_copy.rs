//! Copies of many megabytes, shared among threads.

use std::iter::once;
use std::mem::MaybeUninit;

use egcanon::Workers;

const HUGE_PAGE: usize = 2 << 20;

/// A shorter copy is left in cache for its reader.
const LEAST_UNCACHED: usize = 4 << 20;

/// Writes all of `target`, which must be as long as `source`.
pub fn copy(target: &mut [MaybeUninit<u8>], source: &[u8]) {
    assert_eq!(target.len(), source.len());
    if source.len() <= HUGE_PAGE {
        return copy_cached(target, source);
    }
    let copy = if source.len() < LEAST_UNCACHED { copy_cached } else { copy_uncached };
    // Each thread takes whole pages: two that fault on one new page both wait for it to be cleared.
    let head = target.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let ((to_head, to), (from_head, from)) = (target.split_at_mut(head), source.split_at(head));
    let pages = to.chunks_mut(HUGE_PAGE).zip(from.chunks(HUGE_PAGE));
    let tasks: Vec<_> = once((to_head, from_head)).chain(pages).collect();
    Workers::default().each(tasks.into_iter(), |(to, from)| copy(to, from));
}

fn copy_cached(target: &mut [MaybeUninit<u8>], source: &[u8]) {
    let target = &mut target[..source.len()];
    // SAFETY: the slices have one length, and `target` is borrowed exclusively.
    unsafe {
        target.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(source.as_ptr(), target.len())
    }
}

/// Non-temporal stores save reading each line of `target` before it is overwritten. `memcpy` uses
/// them only for copies longer than a thread's share.
#[cfg(target_arch = "x86_64")]
fn copy_uncached(target: &mut [MaybeUninit<u8>], source: &[u8]) {
    use std::arch::x86_64::{
        __m128i, _MM_HINT_T0, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
    };
    const PREFETCH_BYTES: usize = 2048;

    #[repr(align(64))]
    struct CacheLine {
        _bytes: [MaybeUninit<u8>; 64],
    }

    // SAFETY: any bytes are a valid `CacheLine`, and the reverse.
    let (head, lines, tail) = unsafe { target.align_to_mut::<CacheLine>() };
    let (from_head, from) = source.split_at(head.len());
    let (from_lines, from_tail) = from.split_at(size_of_val(lines));
    copy_cached(head, from_head);
    copy_cached(tail, from_tail);
    // SAFETY: each load is of 16 bytes of `source`, and each store is to an aligned word of
    // `target`. A prefetch never faults. The fence orders the stores before any later access.
    unsafe {
        for index in 0..lines.len() {
            let to = lines.as_mut_ptr().add(index).cast::<__m128i>();
            let from = from_lines.as_ptr().cast::<__m128i>().add(4 * index);
            _mm_prefetch(from.wrapping_byte_add(PREFETCH_BYTES).cast(), _MM_HINT_T0);
            for word in 0..4 {
                _mm_stream_si128(to.add(word), _mm_loadu_si128(from.add(word)));
            }
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
use copy_cached as copy_uncached;
