//! The record of a run's rounds.

use std::time::Instant;

use bytemuck::{Pod, Zeroable};

use crate::congruence::Counts;
use crate::tuning::ROWS_PER_TICK;
use crate::{Result, memory};

/// What one round did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Round {
    /// The rows that were dropped as equal to another.
    pub pairs: u32,
    /// The classes that stopped being representatives.
    pub merges: u32,
    /// The rows that were looked up. It depends on the route, and may vary from run to run.
    pub rows_examined: u32,
    /// Wall-clock time. Rounds of a few rows are timed together, and share their time equally.
    pub seconds: f32,
}

impl Round {
    pub(crate) fn absorb(&mut self, counts: Counts) {
        self.pairs += counts.pairs as u32;
        self.merges += counts.merges as u32;
        self.rows_examined = self.rows_examined.saturating_add(counts.examined as u32);
    }
}

/// Appends rounds to a log, and reads the clock only when enough work has passed.
pub(crate) struct Recorder<'a> {
    log: &'a mut Vec<Round>,
    clock: Instant,
    timed: usize,
    work: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(log: &'a mut Vec<Round>) -> Self {
        Self { timed: log.len(), log, clock: Instant::now(), work: 0 }
    }

    /// Makes sure, before a round runs, that it can be recorded.
    #[inline]
    pub fn make_room(&mut self) -> Result<()> {
        memory::reserve(self.log, 1)
    }

    /// Records a round, or adds it to the last. Returns whether the clock was read.
    #[inline]
    pub fn record(&mut self, counts: Counts, joins_last: bool) -> bool {
        if !joins_last {
            self.log.push(Round::default());
        }
        if let Some(last) = self.log.last_mut() {
            last.absorb(counts);
        }
        self.work += counts.examined + 1;
        let is_due = self.work >= ROWS_PER_TICK;
        if is_due {
            self.tick();
        }
        is_due
    }

    /// Shares the time since the last tick among the rounds that ran in it.
    pub fn tick(&mut self) {
        if self.work == 0 {
            return;
        }
        let now = Instant::now();
        let first = self.timed.min(self.log.len() - 1);
        let rounds = &mut self.log[first..];
        let share = (now - self.clock).as_secs_f32() / rounds.len() as f32;
        rounds.iter_mut().for_each(|round| round.seconds += share);
        (self.clock, self.timed, self.work) = (now, self.log.len(), 0);
    }

    /// Keeps a large round's time apart from that of the small ones before it.
    #[inline]
    pub fn expect(&mut self, rows: usize) {
        if rows >= ROWS_PER_TICK {
            self.tick();
        }
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.tick();
    }
}
