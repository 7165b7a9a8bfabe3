//! An allocator that puts large columns on huge pages, and reuses them.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod spare;

/// A global allocator that maps large blocks on transparent huge pages, and leaves the rest to
/// the system. It keeps up to 256 MiB of freed blocks for reuse, which the kernel may reclaim.
/// Outside Linux it is the system allocator.
///
/// Faulting in a column's 4 KiB pages costs more than most passes over it, so a program that
/// canonicalizes large images should install this, as the Python extension does:
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: egcanon::HugePages = egcanon::HugePages;
///
/// drop(vec![9u32; 1 << 22]);
/// let mut column = vec![0u32; 1 << 20];
/// column.resize(1 << 23, 7);
/// column.truncate(1 << 20 | 1);
/// column.shrink_to_fit();
/// assert_eq!(column.iter().sum::<u32>(), 7);
/// ```
#[cfg(target_os = "linux")]
pub struct HugePages;

#[cfg(not(target_os = "linux"))]
pub use std::alloc::System as HugePages;
