//! What one thread's share of a sweep has found.

use crate::congruence::Tally;
use crate::ids::{DenseId, Row};
use crate::{Result, memory};

/// How a sweep ended. Unless it finished, the work goes on from the merges that it made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Finished,
    /// A few late merges started a cascade that is growing wide.
    Widening,
    /// The rounds would be faster.
    GaveUp,
}

#[derive(Default)]
pub(super) struct Progress {
    pub tally: Tally,
    /// The rows that a repair or a scan has looked up.
    pub examined: usize,
    /// The rows that went into the index's overflow table.
    pub overflowed: usize,
    /// Every row in the index was hashed with classes below this.
    pub used_bound: u32,
    /// A batch takes only the rows whose children are below this.
    pub ready_bound: u32,
    /// The rows that a batch didn't take.
    pub deferred: Vec<Row>,
    /// The classes below `used_bound` that were absorbed, which may have left rows misplaced.
    pub late: Vec<DenseId>,
}

impl Progress {
    /// Counts a class that was absorbed, if one was.
    #[inline]
    pub fn record_merge(&mut self, absorbed: Option<DenseId>) {
        if let Some(absorbed) = absorbed {
            self.tally.merged_classes += 1;
            if absorbed.0 < self.used_bound {
                self.late.push(absorbed);
            }
        }
    }

    /// An empty record for a thread that takes this many rows of the current level.
    pub fn share(&self, rows: usize) -> Result<Self> {
        let Self { used_bound, ready_bound, .. } = *self;
        let (deferred, late) = (memory::with_capacity(rows)?, memory::with_capacity(rows)?);
        Ok(Self { used_bound, ready_bound, deferred, late, ..Self::default() })
    }

    /// Takes over all that a share found but its deferred rows.
    pub fn absorb(&mut self, share: &Self) {
        self.tally.dropped_rows += share.tally.dropped_rows;
        self.tally.dropped_slots += share.tally.dropped_slots;
        self.tally.merged_classes += share.tally.merged_classes;
        self.examined += share.examined;
        self.overflowed += share.overflowed;
        self.late.extend(&share.late);
    }
}
