//! The threads that a job may use.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::Zeroable;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cores;
use crate::tuning::{COLUMN_GRAIN, ROUND_GRAIN};
use crate::{Result, memory};

const MAX_THREADS: usize = 256;

/// How many threads a job may use, the caller's included. Small jobs use only the caller's.
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    threads: usize,
    /// Divides every grain, so that tests reach the parallel paths on small images.
    grain_shift: u32,
}

impl Default for Workers {
    /// One thread for each core that the calling thread may use now.
    fn default() -> Self {
        Self::new(cores::usable())
    }
}

impl Workers {
    /// Up to `threads` threads.
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.clamp(1, MAX_THREADS), grain_shift: 0 }
    }

    /// The default workers for passes over `len` items. Where those are too short to share, it
    /// doesn't ask the system how many cores there are.
    #[doc(hidden)]
    pub fn for_size(len: usize) -> Self {
        if len <= ROUND_GRAIN { Self::new(1) } else { Self::default() }
    }

    #[cfg(test)]
    pub(crate) fn eager(threads: usize) -> Self {
        Self { threads, grain_shift: 11 }
    }

    /// The most threads that a job will use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// A size below which a route isn't taken, shrunk as the grains are.
    pub(crate) fn scaled(&self, grain: usize) -> usize {
        (grain >> self.grain_shift).max(1)
    }

    /// The length of the pieces into which a pass over a column is cut.
    pub fn grain(&self) -> usize {
        self.scaled(COLUMN_GRAIN)
    }

    /// The length of the pieces into which a step of a round is cut: several for each thread.
    pub(crate) fn round_grain(&self, len: usize) -> usize {
        (len / (8 * self.threads)).clamp(self.scaled(ROUND_GRAIN), self.grain())
    }

    /// Whether `len` items, taken `grain` at a time, are worth more than one thread.
    pub(crate) fn shares(&self, len: usize, grain: usize) -> bool {
        self.threads > 1 && len >= 2 * self.scaled(grain)
    }

    /// These workers if `len` items are worth sharing, and otherwise the caller's thread alone.
    pub(crate) fn for_work(&self, len: usize, grain: usize) -> Self {
        if self.shares(len, grain) { *self } else { Self { threads: 1, ..*self } }
    }

    /// The workers for one of two tasks that run at once.
    pub(crate) fn halved(&self) -> Self {
        Self { threads: self.threads.div_ceil(2), ..*self }
    }

    /// Calls `work` on every task, in any order, on as many threads as there are tasks for.
    pub fn each<T: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) {
        let helpers = self.threads.min(tasks.len()).saturating_sub(1);
        let Some(pool) = (helpers > 0).then(|| pool(self.threads - 1)).flatten() else {
            return tasks.for_each(work);
        };
        let tasks = Mutex::new(tasks);
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = || std::iter::from_fn(next).for_each(&work);
        pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
    }

    /// What `work` gives for each task, in order, or else the first error.
    pub(crate) fn try_map<T: Send, U: Default + Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let mut results = memory::collected((0..tasks.len()).map(|_| U::default()))?;
        let failed = OnceLock::new();
        self.each(tasks.zip(&mut results), |(task, result)| match work(task) {
            Ok(value) => *result = value,
            Err(error) => _ = failed.set(error),
        });
        failed.into_inner().map_or(Ok(results), Err)
    }

    /// Calls `work` on ranges that cover `0..len`.
    pub(crate) fn ranges(&self, len: usize, work: impl Fn(Range<usize>) + Sync) {
        self.each(pieces(len, self.grain()), work);
    }

    /// Calls `work` on pieces that cover `column`, each with the index at which it starts.
    pub fn chunks<T: Send>(&self, column: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
        let grain = self.grain();
        self.each(column.chunks_mut(grain).enumerate(), |(i, chunk)| work(i * grain, chunk));
    }

    /// A new column. Each piece is zeroed and, while it is still in cache, handed to `fill` with
    /// the index at which it starts.
    pub fn column<T: Zeroable + Send>(
        &self,
        len: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut column = memory::with_capacity(len)?;
        self.extend(&mut column, len, fill);
        Ok(column)
    }

    /// Lengthens a column to `len` with zeros.
    pub(crate) fn extend_zeroed<T: Zeroable + Send>(
        &self,
        column: &mut Vec<T>,
        len: usize,
    ) -> Result<()> {
        let more = len - column.len();
        memory::reserve(column, more)?;
        self.extend(column, more, |_, _| {});
        Ok(())
    }

    /// Appends `more` items, for which there must be room, as [`column`](Self::column) makes them.
    pub(crate) fn extend<T: Zeroable + Send>(
        &self,
        column: &mut Vec<T>,
        more: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) {
        self.chunks(&mut column.spare_capacity_mut()[..more], |start, piece| {
            let items = piece.as_mut_ptr().cast::<T>();
            // SAFETY: the piece is ours alone, and zeros are a valid `T`.
            fill(start, unsafe {
                items.write_bytes(0, piece.len());
                std::slice::from_raw_parts_mut(items, piece.len())
            });
        });
        // SAFETY: the pieces cover the next `more` items, and each has been written.
        unsafe { column.set_len(column.len() + more) };
    }

    /// A column of zeros, for one that will be written all over.
    pub(crate) fn zeroed<T: Zeroable + Send>(&self, len: usize) -> Result<Vec<T>> {
        self.column(len, |_, _| {})
    }

    /// The sum of `work` over ranges that cover `0..len`.
    pub(crate) fn sum(&self, len: usize, work: impl Fn(Range<usize>) -> usize + Sync) -> usize {
        if len <= self.grain() {
            return work(0..len);
        }
        let total = AtomicUsize::new(0);
        self.ranges(len, |range| _ = total.fetch_add(work(range), Relaxed));
        total.into_inner()
    }
}

/// Cuts `0..len` into ranges of at most `grain` items.
pub(crate) fn pieces(len: usize, grain: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len).step_by(grain).map(move |start| start..len.min(start + grain))
}

/// A pool of at least `helpers` threads, or None if the system won't start them.
fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    static SHARED: Mutex<Option<(u32, u64, Arc<ThreadPool>)>> = Mutex::new(None);
    let start = || {
        let builder = ThreadPoolBuilder::new().thread_name(|i| format!("egcanon-{i}"));
        let pool = memory::has_room_for_threads(helpers)
            .then(|| builder.num_threads(helpers).build().ok())??;
        // Once this returns, every thread has what it needs, while there is still room for it.
        pool.broadcast(|_| ());
        Some(Arc::new(pool))
    };
    // Never wait: after a fork, the lock may be held by a thread that no longer exists.
    let mut shared = SHARED.try_lock().ok()?;
    let (process, affinity) = (std::process::id(), cores::last_affinity());
    match shared.take() {
        Some((owner, _, pool)) if owner != process => std::mem::forget(pool),
        Some((_, old, pool)) if old == affinity && pool.current_num_threads() >= helpers => {
            *shared = Some((process, affinity, pool))
        }
        _ => {}
    }
    if shared.is_none() {
        *shared = Some((process, affinity, start()?));
    }
    shared.as_ref().map(|(_, _, pool)| Arc::clone(pool))
}
