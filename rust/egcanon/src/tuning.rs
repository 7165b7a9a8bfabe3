//! Every cut-off. None of them changes a result, only the route to it.

/// Rows or child slots that a thread takes at a time in a pass over a column. A shorter pass
/// stays on the calling thread, because waking another costs about as much as the pass.
pub const COLUMN_GRAIN: usize = 1 << 16;

/// Dirty rows or merged classes that a thread takes at a time in a round.
pub const ROUND_GRAIN: usize = 1 << 12;

/// Items whose cache misses are started together before any of them is waited for.
pub const BATCH: usize = 128;

/// How many items ahead a simple loop prefetches.
pub const LOOKAHEAD: usize = 64;

/// After one round for this many rows, a cascade is deep enough to repay predicting its path.
pub const ROWS_PER_ROUND_BEFORE_PREDICTING: usize = 128;

/// The prediction looks two to this power of rounds ahead, which covers one cache miss.
pub const CASCADE_DOUBLINGS: usize = 3;

/// New rows that a thread takes at a time, to look for them in a growing e-graph.
pub const LOOKUP_GRAIN: usize = 1 << 11;

/// How deep the terms in a batch of new rows may be for their look-ups to overlap.
pub const LOOKUP_PASSES: usize = 4;

/// A step with fewer items than this skips batching, whose set-up it couldn't repay.
pub const SMALL_STEP: usize = 8;

/// Threads that share the linking of parent lists. Each scans every row, so more don't help.
pub const MAX_LINKERS: usize = 8;

/// A debug build checks the invariants of a closure this small at every fixed point.
pub const ROWS_CHECKED_FREELY: usize = 64;

/// Table slots for each row. Probes stay short at half load.
pub const SLOTS_PER_ROW: usize = 2;

/// Rows that are examined between readings of the clock, which costs as much as a small round.
pub const ROWS_PER_TICK: usize = 256;

/// Rows that the sweep handles between checks for an interrupt.
pub const ROWS_PER_POLL: usize = 1 << 16;

/// A smaller image fits in cache, so the sweep doesn't prefetch, and no cascade is predicted.
pub const PREFETCH_MIN_ROWS: usize = 1 << 15;

/// Rows that the readback takes through its loops together. They fit in the nearest cache.
pub const READBACK_ROWS: usize = 1 << 9;

/// Class ids index arrays directly while the largest is below this many times the rows.
pub const DIRECT_IDS_PER_ROW: usize = 4;

/// Rows that are sampled to guess whether an image is in dependency order.
pub const ORDER_SAMPLES: usize = 32;

/// How many of those may be out of order in an image that is still worth a sweep.
pub const MAX_SAMPLES_OUT_OF_ORDER: usize = 4;

/// An image up to this size is in cache, and is swept in any order: it is probably almost closed.
pub const UNORDERED_SWEEP_ROWS: usize = 1 << 17;

/// The scans that may repair a sweep. Setting up the rounds costs about this many.
pub const MAX_REPAIRS: usize = 16;

/// Repairs are given up once they have looked up this many times the rows.
pub const MAX_REPAIRED_PER_ROW: usize = 2;

/// The sweep of a large image is given up after more than one late merge for this many rows.
pub const ROWS_PER_LATE_MERGE: usize = 32;

/// Rows that a thread scans at a time. They stay in cache while it deals out those that it picks.
pub const SCAN_GRAIN: usize = 1 << 14;

/// Rows in a part of a scan's round, so that they and their table fit in cache.
pub const PART_ROWS: usize = 1 << 13;

/// More parts would each get too few rows from a piece of the scan.
pub const MAX_PARTS: usize = 256;

/// Table slots for each row of a part. An almost empty table spares mispredicted branches.
pub const PART_SLOTS_PER_ROW: usize = 4;

/// With some unions, but fewer than one for this many rows, the closure is the safer route.
pub const ROWS_PER_UNION_TO_SCAN: usize = 256;

/// Scans that may find next to nothing before the closure takes over.
pub const FREE_SCANS: usize = 6;

/// Examining a row that a scan picked costs about as much as scanning this many.
pub const EXAMINE_COST: usize = 8;

/// A pair costs the closure about as much as scanning this many rows.
pub const PAIR_WORTH: usize = 96;

/// Blocks of at least this size go on huge pages.
#[cfg(target_os = "linux")]
pub const HUGE_PAGE_MIN_BYTES: usize = 1 << 20;

/// The most freed memory that is kept for reuse: about one run's worth at two million rows.
#[cfg(target_os = "linux")]
pub const SPARE_BYTES: usize = 256 << 20;

/// Merges, log entries or lemmas between two looks at `stop` while a proof is worked out.
pub const PROOF_POLL_INTERVAL: u32 = 1 << 12;

/// The fewest edges of the proof forest that are worth a lemma of their own, to be shared.
pub const PROOF_MIN_JUMP: u32 = 31;

/// The hops and child slots after which a search for a short proof settles for a linear-size one.
pub const SHORT_PROOF_WORK: usize = 1 << 17;

/// The rows and child slots that all reruns to drop needless unions may cover together.
pub const UNION_RERUN_WORK: usize = 1 << 24;

/// The fewest and the most such reruns. Each shows that one more union is needed.
pub const UNION_RERUNS: std::ops::RangeInclusive<usize> = 2..=32;
