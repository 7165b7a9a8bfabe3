//! Prefetching for deep, thin cascades, where each round would wait for the last one's cache miss.

use super::Closure;
use super::node::WIDE_USE;
use crate::memory::prefetch;
use crate::tuning::{LOOKAHEAD, SCOUT_DOUBLINGS};
use crate::{Result, Workers};

impl Closure {
    /// Guesses, for each row, where a cascade that reaches it will be some rounds later, by
    /// following each class's first use. A wrong guess costs a wasted prefetch and no more.
    pub fn scout(&mut self, workers: &Workers) -> Result<()> {
        let mut ahead = workers.column(self.rows, |start, ahead| {
            for (ahead, node) in ahead.iter_mut().zip(&self.nodes[start..]) {
                let first_use = node.uses.get();
                *ahead = if first_use & WIDE_USE == 0 { first_use / 2 } else { 0 };
            }
        })?;
        for _ in 0..SCOUT_DOUBLINGS {
            ahead = workers.column(self.rows, |start, further| {
                for (row, further) in (start..).zip(further) {
                    prefetch(&ahead, ahead[(row + LOOKAHEAD).min(ahead.len() - 1)]);
                    *further = ahead[ahead[row] as usize];
                }
            })?;
        }
        self.ahead = ahead;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn prefetch_ahead_of(&self, row: u32) {
        if let Some(&ahead) = self.ahead.get(row as usize) {
            prefetch(&self.nodes, ahead);
            prefetch(&self.ahead, ahead);
        }
    }
}
