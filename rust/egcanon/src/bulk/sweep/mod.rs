//! The fast route: a pass in row order that merges as it goes.
//!
//! One pass reaches the fixed point unless a merge comes *late*: it absorbs a class that a row may
//! already have used as a child. None does where rows and ids are in dependency order. A few
//! scans [`repair`] what late merges left. If those don't do, the image is left to another route.

mod pass;
mod repair;

use std::cell::Cell;

use self::pass::{Bucket, Far, Seen, Sweep};
use crate::bulk::readback::Quotient;
use crate::congruence::{Counts, Tally};
use crate::error::{Stop, poll};
use crate::image::dense::Dense;
use crate::image::identity;
use crate::support::hash::{Hasher, signature};
use crate::support::workers::pieces;
use crate::tuning::{
    MAX_SAMPLES_OUT_OF_ORDER, ORDER_SAMPLES, PREFETCH_MIN_ROWS, ROWS_PER_LATE_MERGE, ROWS_PER_POLL,
    UNORDERED_SWEEP_ROWS,
};
use crate::{Image, Result, Workers, memory};

/// Whether a sample of the rows is in dependency order.
fn looks_ordered(image: &Image, dense: &Dense) -> bool {
    let rows = image.num_rows();
    let out_of_order = |&row: &usize| {
        let class = dense.eclasses[row];
        class < dense.eclasses[row - 1]
            || dense.children[image.slots_of(row)].iter().any(|&child| child >= class)
    };
    // Hashed places fall in step with no period in the rows.
    let fractions = (0..ORDER_SAMPLES as u32).map(|i| u64::from(signature(i, [])));
    let samples = fractions.map(|fraction| 1 + ((fraction * (rows as u64 - 1)) >> 32) as usize);
    samples.filter(out_of_order).count() <= MAX_SAMPLES_OUT_OF_ORDER
}

/// The fixed point that a sweep reached.
pub(crate) struct Swept {
    pub tally: Tally,
    /// The pass and its repairs, as one round.
    pub counts: Counts,
    parent: Vec<u32>,
    first: Vec<u32>,
}

impl Swept {
    pub fn quotient(self) -> Quotient {
        let mut representative = self.parent;
        // A parent is never above its child, so it is final by the time that it is read.
        for id in 0..representative.len() {
            representative[id] = representative[representative[id] as usize];
        }
        Quotient { representative, first: self.first }
    }
}

/// Sweeps the image. None means that the rows' order is against it.
pub(crate) fn sweep(
    image: &Image,
    unions: &[[u32; 2]],
    hasher: Hasher,
    workers: &Workers,
    stop: Stop,
) -> Result<Option<Swept>> {
    let dense = image.dense()?;
    let rows = image.num_rows();
    let is_small = rows <= workers.scaled(UNORDERED_SWEEP_ROWS);
    let by_child = rows >= workers.scaled(PREFETCH_MIN_ROWS) && looks_ordered(image, &dense);
    if !is_small && !by_child {
        return Ok(None);
    }
    let mut parent = identity(dense.bound, workers)?;
    let mut first: Vec<u32> = workers.zeroed(image.num_rows())?;
    let sweep = Sweep {
        image,
        by_child,
        has_commutative: !image.commutative().is_empty(),
        is_repair: false,
        ops: image.ops(),
        offsets: image.child_offsets(),
        children: dense.children,
        eclasses: dense.eclasses,
        hasher,
        parent: Cell::from_mut(&mut parent[..]).as_slice_of_cells(),
        first: Cell::from_mut(&mut first[..]).as_slice_of_cells(),
        row_mask: image.num_rows().next_power_of_two() as u32 - 1,
    };
    let given = unions.iter().filter(|&&[a, b]| sweep.unite(a, b).is_some()).count();
    let most_late = if is_small { usize::MAX } else { rows / ROWS_PER_LATE_MERGE };
    let tally = Tally { merged_classes: given, ..Tally::default() };
    let mut near: Vec<Bucket> = memory::zeroed(if by_child { dense.bound } else { rows })?;
    let mut seen = Seen { near: &mut near, far: Far::new(), largest_child: 0, late: 0, tally };
    for piece in pieces(rows, ROWS_PER_POLL) {
        if piece.start > 0 {
            poll(stop)?;
        }
        sweep.run(piece, &mut seen, most_late)?;
        if seen.late > most_late {
            return Ok(None);
        }
    }
    let repaired = if seen.late == 0 { Some(0) } else { sweep.repair(&mut seen, workers, stop)? };
    let (tally, merges) = (seen.tally, seen.tally.merged_classes - given);
    Ok(repaired.map(|repaired| {
        let counts = Counts { pairs: tally.dropped_rows, merges, examined: rows + repaired };
        Swept { tally, counts, parent, first }
    }))
}
