//! Prefetching for deep cascades of small rounds, each of which would wait for a cache miss.

use super::Closure;
use crate::ids::{Id, Row};
use crate::memory::prefetch;
use crate::tuning::{CASCADE_DOUBLINGS, LOOKAHEAD};
use crate::{Result, Workers};

impl Closure {
    /// Guesses, for each row, where a cascade that reaches it will be some rounds later, by
    /// following each class's first use. A wrong guess costs a wasted prefetch and no more.
    pub fn predict_cascades(&mut self, workers: &Workers) -> Result<()> {
        let mut ahead: Vec<Row> = workers.column(self.rows, |start, ahead| {
            for (ahead, node) in ahead.iter_mut().zip(&self.nodes[start..]) {
                let first_use = node.uses.get();
                *ahead = if first_use.is_narrow() { first_use.row() } else { Row(0) };
            }
        })?;
        for _ in 0..CASCADE_DOUBLINGS {
            ahead = workers.column(self.rows, |start, further| {
                for (row, further) in (start..).zip(further) {
                    prefetch(&ahead, ahead[(row + LOOKAHEAD).min(ahead.len() - 1)]);
                    *further = ahead[ahead[row].index()];
                }
            })?;
        }
        self.ahead = ahead;
        Ok(())
    }

    #[inline]
    pub(super) fn prefetch_ahead_of(&self, row: Row) {
        if let Some(&ahead) = self.ahead.get(row.index()) {
            prefetch(&self.nodes, ahead);
            prefetch(&self.ahead, ahead);
        }
    }
}
