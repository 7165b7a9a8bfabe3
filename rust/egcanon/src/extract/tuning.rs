//! Every cut-off of extraction. `benches/extraction.py` shows what they buy.

/// The most passes that pruning makes.
pub(super) const PRUNE_PASSES: usize = 4;

/// A row is compared with this many of its class's cheapest rows, so that pruning stays linear.
pub(super) const DOMINANCE_RIVALS: usize = 64;

/// The analysis of required classes takes a bit for each pair of classes: 32 MiB at this count.
pub(super) const REQUIRED_MAX_CLASSES: usize = 1 << 14;

/// The word operations after which that analysis gives up.
pub(super) const REQUIRED_MAX_WORK: u64 = 1 << 27;

/// The steps that the search takes on a graph of `size` rows and slots.
///
/// Mid-sized graphs get a few tenths of a second, and large ones enough for a few sweeps.
pub(super) fn search_steps(size: u64) -> u64 {
    (size * 4000).min(20_000_000).max(size * 48)
}

/// The steps that growing a forest is charged for each row and slot.
pub(super) const FOREST_STEPS: u64 = 3;

/// The children that one step pays for looking through.
pub(super) const SCANNED_PER_STEP: usize = 64;

/// The steps between two looks at the clock and at Ctrl-C.
pub(super) const POLL_STEPS: u64 = 1 << 20;

/// An episode's sweeps, each as a share of its temperature.
pub(super) const COOLING: [f64; 3] = [0.5, 0.2, 0.0];

/// The episodes without a gain after which the search starts afresh.
pub(super) const PATIENCE: u32 = 16;

/// One in this many losing switches looks for other classes to follow it.
pub(super) const FOLLOW_ODDS: usize = 2;

/// The most classes that switch together in one move, and the most rows tried for each.
pub(super) const MOVE_WIDTH: usize = 16;
