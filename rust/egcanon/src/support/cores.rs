//! How many cores the calling thread may use, kept current without reading files on every call.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::tuning::CORE_COUNT_LIFETIME;

/// The affinity of the last caller that was allowed more than one core.
static LAST_AFFINITY: AtomicU64 = AtomicU64::new(0);

/// A change of affinity shows at once, and one of a container's CPU quota within a second.
pub(super) fn usable() -> usize {
    thread_local!(static KNOWN: Cell<Option<(u64, Instant, usize)>> = const { Cell::new(None) });
    let (affinity, now) = (affinity(), Instant::now());
    let known =
        KNOWN.get().filter(|&(old, at, _)| old == affinity && now - at < CORE_COUNT_LIFETIME);
    let (_, _, cores) = known.unwrap_or_else(|| {
        let fresh = (affinity, now, std::thread::available_parallelism().map_or(1, NonZero::get));
        KNOWN.set(Some(fresh));
        fresh
    });
    if cores > 1 {
        LAST_AFFINITY.store(affinity, Relaxed);
    }
    cores
}

/// Threads inherit their creator's affinity, so a pool is out of date once this changes.
pub(super) fn last_affinity() -> u64 {
    LAST_AFFINITY.load(Relaxed)
}

/// A fingerprint of the set of cores that the calling thread may run on.
#[cfg(target_os = "linux")]
fn affinity() -> u64 {
    let mut mask = [0u64; 16];
    // SAFETY: the call writes at most the given number of bytes. On failure the mask stays empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    mask.iter().fold(0, |hash: u64, word| hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ word)
}

#[cfg(not(target_os = "linux"))]
fn affinity() -> u64 {
    0
}
