//! Every cut-off. Unless its section says otherwise, none changes a result, only the route to it.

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

/// A debug build checks the invariants of a closure this small at every fixed point.
pub const ROWS_CHECKED_FREELY: usize = 64;

/// Table slots for each row. Probes stay short at half load.
pub const SLOTS_PER_ROW: usize = 2;

/// Rows that are examined between readings of the clock, which costs as much as a small round.
pub const ROWS_PER_TICK: usize = 256;

/// Rows that the sweep handles between checks for an interrupt.
pub const ROWS_PER_POLL: usize = 1 << 16;

/// A smaller image fits in cache, so the sweep looks for no levels, and no cascade is predicted.
pub const PREFETCH_MIN_ROWS: usize = 1 << 15;

/// Rows that the readback takes through its loops together. They fit in the nearest cache.
pub const READBACK_ROWS: usize = 1 << 9;

/// Class ids index arrays directly while the largest is below this many times the rows.
pub const DIRECT_IDS_PER_ROW: usize = 4;

/// One row in this many is sampled to guess whether an image is in dependency order.
pub const ROWS_PER_ORDER_SAMPLE: usize = 1 << 10;

/// The fewest rows that are sampled for that, in an image that is always swept and in a larger one.
pub const MIN_ORDER_SAMPLES: [usize; 2] = [8, 1 << 8];

/// An image up to this size is swept row by row, whatever its order.
pub const ALWAYS_IN_ORDER_ROWS: usize = 1 << 10;

/// The most children that are read in one sample.
pub const SAMPLED_CHILDREN: usize = 64;

/// With more than one union of unlike rows for this many rows, a large image isn't swept.
pub const ROWS_PER_UNLIKE_UNION: usize = 1 << 12;

/// How many such unions a sample must show.
pub const UNLIKE_UNION_SAMPLES: usize = 8;

/// An image up to this size is in cache, and is swept in any order: it is probably almost closed.
pub const UNORDERED_SWEEP_ROWS: usize = 1 << 14;

/// With more than one given union for this many classes, the sweep starts by shortening all paths.
pub const CLASSES_PER_UNION_TO_FLATTEN: usize = 8;

/// Rows that are read at each place to guess whether a level of the sweep reaches that far.
pub const LEVEL_SAMPLE_ROWS: usize = 16;

/// The fewest rows that repay finding a level, and the most that are swept between two polls.
pub const LEVEL_ROWS: [usize; 2] = [1 << 8, 1 << 17];

/// Rows of a level that a thread takes at a time.
pub const LEVEL_GRAIN: usize = 1 << 11;

/// Rows that are swept one by one before the sweep looks for a level again.
pub const IN_ORDER_ROWS: usize = 1 << 9;

/// A wide cascade is faster in the rounds. The sweep hands over to them when more than one late
/// merge for this many swept rows is waiting, and at least `MIN_LATE_MERGES` are.
pub const ROWS_PER_LATE_MERGE: usize = 512;

/// See `ROWS_PER_LATE_MERGE`.
pub const MIN_LATE_MERGES: usize = 1 << 8;

/// The rounds of a repair that scan for their rows, in an image that is in cache and in a larger
/// one. Parent lists cost about this many scans.
pub const REPAIR_SCANS: [usize; 2] = [2, 4];

/// If those scans multiply the late merges by this, the cascade is about to be wide.
pub const WIDENING: usize = 8;

/// A cascade that widens after a sweep mostly runs in row order, so it is worth one more.
pub const MAX_SWEEPS: usize = 2;

/// A repair postpones the rows that have this many children.
pub const POSTPONED_ARITY: usize = 16;

/// A repair leaves the job to the rounds once it has read this many times the image.
pub const MAX_REPAIR_PASSES: usize = 4;

/// A large image in no order is closed by scans if it has at least this many rows for each class.
pub const ROWS_PER_SCANNED_CLASS: usize = 2;

/// Rows of a scan that are taken between two polls.
pub const SCAN_ROWS: usize = 1 << 17;

/// Rows of a scan that a thread takes at a time.
pub const SCAN_GRAIN: usize = 1 << 12;

/// A scan is thin if it looks up at most one row in this many.
pub const ROWS_PER_THIN_SCAN_ROW: usize = 32;

/// Building parent lists costs about as much as this many thin scans.
pub const THIN_SCANS: usize = 6;

/// How long a count of the usable cores is trusted. Counting them reads files.
pub const CORE_COUNT_LIFETIME: std::time::Duration = std::time::Duration::from_secs(1);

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

/// A search that applies rules in place may take this many times the work of one that doesn't.
pub const IN_PLACE_PROOF_WORK: usize = 16;

/// The rows and child slots that all reruns to drop needless unions may cover together.
pub const UNION_RERUN_WORK: usize = 1 << 24;

/// The fewest and the most such reruns. Each shows that one more union is needed.
pub const UNION_RERUNS: std::ops::RangeInclusive<usize> = 2..=32;

// A growing e-graph.

/// Rows by which a growing closure's buffers are lengthened, beyond what is needed at once.
pub const GROWTH_STEP: usize = 1 << 8;

/// Dropped rows are freed only once there are this many, and more than there are live ones.
pub const DROPPED_ROWS_KEPT: usize = 1 << 15;

/// A growing closure's nodes are lengthened by this fraction, so that threads share the page faults.
pub const NODES_PER_SPARE_NODE: usize = 6;

/// Freeing dropped rows shrinks buffers that are this many times what a doubling would need.
pub const SPARE_CAPACITY: usize = 4;

/// Freeing dropped rows visits every id, so it waits for one such row for this many ids.
pub const IDS_PER_DROPPED_ROW: usize = 8;

/// Rows that a folder or analysis is asked about between checks for an interrupt.
pub const ROWS_PER_CALLBACK_POLL: usize = 1 << 6;

/// A growing e-graph with fewer rows is in the core's own cache, so its look-ups aren't prefetched.
pub const CACHED_ROWS: usize = 1 << 14;

// Matching.

/// Partial matches that go through a step of a search together.
pub const MATCH_GROUP: usize = 1 << 8;

/// A relation with fewer tuples is likely to be in cache, so a search doesn't prefetch them.
pub const CACHED_TUPLES: usize = 1 << 11;

/// About the most words that a cursor's buffers may take.
pub const MAX_CURSOR_WORDS: usize = 1 << 16;

/// Half the tuples that a cursor first searches from at a time.
pub const FIRST_STARTS: usize = 1 << 4;

/// A cursor takes fewer tuples to search from once those lead to more steps than this.
pub const STEPS_PER_STARTS: usize = 1 << 12;

/// Tuples that make it worth updating the match index on several threads.
pub const INDEX_GRAIN: usize = 1 << 13;

/// A key indexes an array while that needs at most this many entries for each tuple, and
/// [`FREE_DIRECT_HEADS`] more.
pub const DIRECT_HEADS_PER_ITEM: usize = 16;

/// See [`DIRECT_HEADS_PER_ITEM`].
pub const FREE_DIRECT_HEADS: usize = 1 << 8;

/// Entries for which a table makes room at a time.
pub const INSERTED_AT_ONCE: usize = 1 << 10;

/// The most slots that a hashed key may have and still keep a filter.
pub const MAX_FILTERED_SLOTS: usize = if cfg!(test) { 1 << 8 } else { 1 << 20 };

/// With at least this many tuples for each changed class, scanning them all is wasteful.
pub const TUPLES_PER_CHANGE: usize = 16;

/// Listing the tuples of each class costs about as much as this many scans.
pub const SCANS_BEFORE_MENTIONS: usize = 3;

/// Rules whose progress a graph remembers from one saturation to the next.
pub const MAX_REMEMBERED_RULES: usize = 1 << 16;

/// Rule sets that it remembers likewise.
pub const MAX_REMEMBERED_SETS: usize = 1 << 10;

/// The most bits in the filter by which a scan knows the ids that have changed.
pub const MAX_ID_FILTER_BITS: usize = 1 << 26;

/// Recent answers of expressions that a cursor keeps.
pub const MEMO_SLOTS: usize = 1 << 7;

/// An analysis forgets its results once it has this many, and two more for each row.
pub const ANALYSIS_RESULTS_KEPT: usize = 1 << 18;

// Planning. These decide the order in which matches are found, as those of saturation do.

/// While over one tuple in this many is new, one search of all beats one from each atom.
pub const TUPLES_PER_NEW_TUPLE: usize = 4;

/// Setting a search up costs about as much as visiting this many tuples.
pub const STEPS_PER_SEARCH: usize = 48;

/// Likewise for taking a group of partial matches through one step.
pub const STEPS_PER_GROUP: usize = 8;

/// A search with at most this many tuples to start from is first tried with the next's steps.
pub const TRIAL_STARTS: usize = 1 << 11;

/// See [`TRIAL_STARTS`].
pub const TRIAL_STEPS: usize = 1 << 11;

/// Rules whose trials a thread takes at a time.
pub const TRIAL_GRAIN: usize = 1 << 8;

/// A plan that is only a guess may have this many tuples entered in a key for it.
pub const GUESSED_KEY_TUPLES: usize = 1 << 14;

/// Entering a tuple in a key costs about as much as visiting this many.
pub const KEY_COST_PER_TUPLE: f64 = 8.0;

/// The partial matches by which fan-out is measured.
pub const SAMPLE_ROWS: usize = 24;

/// The most tuples that are visited for each of them.
pub const SAMPLE_WALK: usize = 32;

/// A sample visits a tuple in the time that a search takes for this many.
pub const SAMPLE_STEP_COST: f64 = 6.0;

/// The most atoms that are tried as the start of a plan.
pub const MAX_SAMPLED_STARTS: usize = 6;

/// Two atoms that are found by their classes are intersected only above this fan-out.
pub const FAN_OUT_TO_INTERSECT: f64 = 4.0;

// Saturation. These change no iteration's rows or classes. They do decide the order of new ids,
// where a limit cuts in, and when a rule rests, and so none may depend on the number of threads.

/// Steps of a search between checks of the limits, and the most that a lane takes in a batch.
pub const STEPS_PER_POLL: usize = 1 << 16;

/// Matches that are applied one at a time between checks of the limits.
pub const MATCHES_PER_POLL: usize = 1 << 6;

/// The fewest new rows that a lane collects in a batch.
pub const LANE_ROWS: usize = 1 << 10;

/// A batch adds about one row for this many that the graph has.
pub const ROWS_PER_BATCH_ROW: usize = 4;

/// The most rows that a batch should add. They stay in cache until its rebuild is over.
pub const MAX_BATCH_ROWS: usize = 1 << 17;

/// The most lanes, and so the most threads that can match at once.
pub const MAX_LANES: usize = 64;

/// An iteration starts with a lane for this many tuples to search from.
pub const STARTS_PER_LANE: usize = 1 << 9;

/// Table slots for each row that a lane may stage.
pub const STAGED_SLOTS_PER_ROW: usize = 2;

/// A larger right side is applied one match at a time.
pub const MAX_STAGED_NODES: usize = 1 << 8;

/// The most matches and built nodes that callbacks accept before any is applied.
pub const MAX_ACCEPTED_SIZE: usize = 1 << 20;

/// A graph may end one row over its limit for this many that the limit allows.
pub const ROWS_PER_SPARE_ROW: usize = 20;

/// An iteration seldom multiplies a graph's rows by more than this.
pub const MOST_GROWTH: usize = 8;

/// The rules that are searched for at a time in a small graph that may reach its row limit.
pub const WAVE_RULES: usize = 1 << 5;

/// Backoff rests a rule with more new matches than this, and than the next for each starting row.
pub const LEAST_MATCH_LIMIT: u64 = 1000;

/// See [`LEAST_MATCH_LIMIT`].
pub const MATCH_LIMIT_PER_ROW: u64 = 2;

/// The most words of matches that backoff keeps as it counts. A rule with more is searched again.
pub const MAX_KEPT_WORDS: usize = 1 << 21;

/// The iterations of a rule's first rest. Each rest is twice as long as the last.
pub const FIRST_REST: u64 = 5;

/// A rule's limit stops growing at this many matches for each row that the graph may have.
pub const MATCH_CEILING_PER_ROW: u64 = 16;

/// However few rows that is, it may grow to this.
pub const LEAST_MATCH_CEILING: u64 = 1 << 20;

/// In one run an analysis may sweep as often as the graph may have rows, and at least this often.
pub const LEAST_SWEEPS: usize = 1 << 16;

// Extraction. These do change which term a search finds. `benches/extraction.py` shows their effect.

/// Classes are renumbered through a hash map until one in this many of a graph's has a number.
pub const NUMBERS_PER_HASHED: usize = 256;

/// The search from the roots reads this many rows at first.
pub const NEAR_FIRST_ROWS: usize = 64;

/// Each of its later tries reads this many times as many.
pub const NEAR_GROWTH: usize = 4;

/// It gives way to sweeps over the whole graph before it reads one row in this many.
pub const ROWS_PER_NEAR_ROW: usize = 64;

/// The most sweeps that come before parent lists are used.
pub const COST_SWEEPS: usize = 12;

/// Sweeping this many rows takes as long as following one entry of a parent list.
pub const SWEPT_ROWS_PER_PARENT: usize = 48;

/// Sweeps over more rows than this prefetch the costs that they need.
pub const SWEEP_PREFETCH_ROWS: usize = 1 << 16;

/// Sweeps are used while the squared arities of wide rows add up to at most this for each row.
pub const WIDE_WORK_PER_ROW: u64 = 64;

/// The steps of search that the greedy method takes, which last about as long as finding the trees
/// did: by sweeps over `swept` rows, and in a copy of `copied` rows and slots.
pub fn greedy_steps(swept: usize, copied: u64) -> u64 {
    1400 + (swept as u64).min(200_000) + 4 * copied
}

/// For each this many steps, its neighborhood of the trees may hold one more row.
pub const STEPS_PER_NEIGHBOR: u64 = 20;

/// For each this many steps, one row may be read in classes outside the trees.
pub const STEPS_PER_READ: u64 = 2;

/// How many other rows a class of the trees keeps in the neighborhood: more where there is room.
pub fn rivals_in_trees(spare_rows: usize, classes: usize) -> usize {
    (spare_rows / (4 * classes).max(1)).clamp(2, 16)
}

/// How many rows any other class keeps there, beside its cheapest.
pub const RIVALS_OUTSIDE_TREES: usize = 3;

/// After each this many rounds of a measure that still falls, a cycle is looked for as the cause.
pub const MEASURE_ROUNDS: usize = 256;

/// The most passes that pruning makes.
pub const PRUNE_PASSES: usize = 4;

/// A row is compared with this many of its class's cheapest rows, so that pruning stays linear.
pub const DOMINANCE_RIVALS: usize = 64;

/// The analysis of required classes takes a bit for each pair of classes: 32 MiB at this count.
pub const REQUIRED_MAX_CLASSES: usize = 1 << 14;

/// The word operations after which that analysis gives up.
pub const REQUIRED_MAX_WORK: u64 = 1 << 27;

/// The steps that the search takes on a graph of `size` rows and slots.
///
/// Mid-sized graphs get a few tenths of a second, and large ones enough for a few passes.
pub fn search_steps(size: u64) -> u64 {
    (size * 4000).min(20_000_000).max(size * 48)
}

/// The steps for each row and slot that usually see a search through one pass.
pub const PASS_STEPS: u64 = 4;

/// The steps that growing a forest is charged, for its allocations and for its rows and slots.
pub fn forest_steps(size: u64) -> u64 {
    60 + 3 * size
}

/// The children that one step pays for looking through.
pub const SCANNED_PER_STEP: usize = 64;

/// The steps between two looks at the clock and at Ctrl-C.
pub const POLL_STEPS: u64 = 1 << 20;

/// An episode's passes, each as a share of its temperature.
pub const COOLING: [f64; 3] = [0.5, 0.2, 0.0];

/// The episodes without a gain after which the search starts afresh.
pub const PATIENCE: u32 = 16;

/// One in this many losing switches looks for other classes to follow it, unless there are few.
pub const FOLLOW_ODDS: usize = 2;

/// The most classes that switch together in one move, and the most rows tried for each.
pub const MOVE_WIDTH: usize = 16;
