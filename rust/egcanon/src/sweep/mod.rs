//! The fast route: one pass in row order that merges as it goes.
//!
//! The pass reaches the fixed point as long as no class stops being a representative after a row
//! has used it as a child, which holds for rows and ids in dependency order. At the first class that
//! may have, the sweep gives up and the rounds take over.

mod pass;

use std::cell::Cell;

use self::pass::{Bucket, Far, Seen, Sweep};
use crate::dense::Dense;
use crate::error::{Stop, poll};
use crate::hash::Hasher;
use crate::image::identity;
use crate::readback::{Quotient, Tally};
use crate::tuning::{ORDER_SAMPLES, ROWS_PER_POLL, UNORDERED_SWEEP_ROWS};
use crate::{Image, Result, Workers, memory};

/// Whether a sweep is likely to finish, judging by a sample of the rows.
pub(crate) fn looks_promising(image: &Image, dense: &Dense, has_unions: bool) -> bool {
    let rows = image.num_rows();
    if rows <= ORDER_SAMPLES || (!has_unions && rows <= UNORDERED_SWEEP_ROWS) {
        return true;
    }
    let out_of_order = |&row: &usize| {
        let class = dense.eclasses[row];
        class < dense.eclasses[row - 1]
            || dense.children[image.slots_of(row)].iter().any(|&child| child >= class)
    };
    // Multiples of the golden ratio are spread evenly, and fall in step with no period in the rows.
    let fractions = (1..=ORDER_SAMPLES as u32).map(|i| u64::from(i.wrapping_mul(0x9E37_79B9)));
    let samples = fractions.map(|fraction| 1 + ((fraction * (rows as u64 - 1)) >> 32) as usize);
    samples.filter(out_of_order).count() <= ORDER_SAMPLES / 8
}

/// The fixed point that a sweep reached.
pub(crate) struct Swept {
    pub tally: Tally,
    /// The merges that the sweep found, beyond the given unions.
    pub merges: usize,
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

/// Sweeps the image. None means that the rows' order defeated it.
pub(crate) fn sweep(
    image: &Image,
    unions: &[[u32; 2]],
    hasher: Hasher,
    workers: &Workers,
    stop: Stop,
) -> Result<Option<Swept>> {
    let dense = image.dense()?;
    let mut parent = identity(dense.bound, workers)?;
    let mut first: Vec<u32> = workers.zeroed(image.num_rows())?;
    let mut near: Vec<Bucket> = memory::zeroed(dense.bound)?;
    let sweep = Sweep {
        image,
        has_commutative: !image.commutative().is_empty(),
        ops: image.ops(),
        offsets: image.child_offsets(),
        children: dense.children,
        eclasses: dense.eclasses,
        hasher,
        parent: Cell::from_mut(&mut parent[..]).as_slice_of_cells(),
        row_mask: image.num_rows().next_power_of_two() as u32 - 1,
    };
    let given = unions.iter().filter(|&&[a, b]| sweep.unite(a, b).is_some()).count();
    let tally = Tally { merged_classes: given, ..Tally::default() };
    let mut seen = Seen { near: &mut near, far: Far::new(), largest_child: 0, tally };
    for (piece, first) in first.chunks_mut(ROWS_PER_POLL).enumerate() {
        if piece > 0 {
            poll(stop)?;
        }
        if !sweep.run(piece * ROWS_PER_POLL, first, &mut seen)? {
            return Ok(None);
        }
    }
    Ok(Some(Swept { tally: seen.tally, merges: seen.tally.merged_classes - given, parent, first }))
}
