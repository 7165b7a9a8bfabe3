//! Shares an iteration's searches among lanes, which threads advance a batch at a time.
//!
//! The number of lanes and the share of each follow from the graph alone. Threads only decide who
//! advances which lane, so they can't change the order in which matches are applied.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::active::{Active, Count};
use super::report::Tally;
use super::stage::{Scratch, Stager};
use super::work::Work;
use crate::matching::Cursor;
use crate::tuning::{
    LANE_ROWS, MATCH_GROUP, MAX_BATCH_ROWS, MAX_LANES, ROWS_PER_BATCH_ROW, STARTS_PER_LANE,
    STEPS_PER_POLL,
};
use crate::{EGraph, Result, memory};

/// What a batch is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// To work out what its matches change. The lanes together stage at most this many rows.
    Stage(usize),
    /// To leave every match to be applied one at a time.
    Defer,
    /// To list every match, until its rule is over its allowance.
    Count(&'a [Count]),
}

/// Aligned so that two threads' lanes never share a cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Lane {
    pub stager: Stager,
    /// What it did for each rule in this batch.
    pub tallies: Vec<(usize, Tally)>,
    /// The matches that it has counted in this batch.
    pub counted: Vec<u32>,
    has_failed: bool,
    starts: Range<usize>,
    /// The work's entry that the cursor is in.
    entry: usize,
    cursor: Cursor,
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Vec<Lane>,
    in_use: usize,
    /// The last that was put back is taken first, which on one thread is the one that it had.
    scratch: Mutex<Vec<Scratch>>,
    /// For the small searches, which need no lane.
    pub trials: Cursor,
}

/// The rows that a batch should add. In a larger one, more of them would repeat one another.
fn batch_rows(graph: &EGraph) -> usize {
    ((graph.num_rows() + graph.num_entries()) / ROWS_PER_BATCH_ROW)
        .clamp(lane_rows(graph), MAX_BATCH_ROWS)
}

fn lane_rows(graph: &EGraph) -> usize {
    graph.workers().scaled(LANE_ROWS)
}

pub(super) fn lanes_for(graph: &EGraph) -> usize {
    (batch_rows(graph) / lane_rows(graph)).min(MAX_LANES)
}

impl Lanes {
    pub fn start(&mut self, work: &Work, graph: &EGraph) {
        for lane in self.active() {
            lane.starts = 0..0;
            lane.cursor.abandon();
        }
        let len = work.len();
        self.use_lanes(lanes_for(graph).min(len.div_ceil(graph.workers().scaled(STARTS_PER_LANE))));
        let count = self.in_use;
        for (place, lane) in self.active().iter_mut().enumerate() {
            lane.starts = len * place / count..len * (place + 1) / count;
        }
    }

    fn use_lanes(&mut self, count: usize) {
        self.lanes.resize_with(count.max(self.lanes.len()), Lane::default);
        self.in_use = count;
    }

    pub fn active(&mut self) -> &mut [Lane] {
        &mut self.lanes[..self.in_use]
    }

    pub fn is_done(&mut self) -> bool {
        self.active().iter().all(Lane::is_idle)
    }

    /// Has each idle lane take over half of the longest share.
    pub fn rebalance(&mut self, graph: &EGraph) {
        if self.is_done() {
            return;
        }
        self.use_lanes(self.in_use.max(lanes_for(graph)));
        let lanes = self.active();
        for idle in 0..lanes.len() {
            if lanes[idle].is_idle()
                && let Some(busy) = lanes.iter_mut().max_by_key(|lane| lane.starts.len())
            {
                let taken = busy.starts.start + busy.starts.len() / 2..busy.starts.end;
                busy.starts.end = taken.start;
                lanes[idle].starts = taken;
            }
        }
    }

    pub fn add_tallies(&mut self, tallies: &mut [Tally]) {
        self.active()
            .iter()
            .flat_map(|lane| &lane.tallies)
            .for_each(|&(rule, more)| tallies[rule] += more);
    }

    /// Advances every lane by one batch. After an error, `failed` is the rule that it came from.
    pub fn advance(
        &mut self,
        work: &Work,
        rules: &[Active],
        graph: &EGraph,
        purpose: Purpose,
        failed: &mut Option<usize>,
    ) -> Result<()> {
        let busy = self.active().iter().filter(|lane| !lane.is_idle()).count().max(1);
        let quota = (batch_rows(graph) / busy).clamp(1, 4 * lane_rows(graph));
        let max_rows = match purpose {
            Purpose::Stage(room) => room / busy,
            _ => 0,
        };
        // The quota is checked between groups, and the last group may go well past it.
        let quota = if max_rows >= MATCH_GROUP { quota.min(max_rows / 2) } else { quota };
        let pool = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let advance = |lane: &mut Lane| {
            lane.tallies.clear();
            lane.counted.clear();
            lane.cursor.memo.forget();
            lane.stager.reset(max_rows);
            let mut scratch = pool().pop().unwrap_or_default();
            scratch.clear();
            let advanced = lane.advance(work, rules, graph, purpose, quota, &mut scratch);
            lane.has_failed = advanced.is_err();
            advanced.and(memory::push(&mut pool(), scratch))
        };
        let lanes = &mut self.lanes[..self.in_use];
        let advanced = match lanes.len() == 1 || work.calls_out {
            true => lanes.iter_mut().try_for_each(advance),
            false => graph.workers().try_map(lanes.iter_mut(), advance).map(drop),
        };
        advanced.inspect_err(|_| {
            *failed =
                lanes.iter().find(|lane| lane.has_failed).map(|lane| work.entries[lane.entry].rule)
        })
    }
}

impl Lane {
    fn is_idle(&self) -> bool {
        self.starts.is_empty() && !self.cursor.is_under_way()
    }

    fn advance(
        &mut self,
        work: &Work,
        rules: &[Active],
        graph: &EGraph,
        purpose: Purpose,
        quota: usize,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (mut fuel, mut clock) = (graph.workers().scaled(STEPS_PER_POLL), Instant::now());
        while !self.is_idle() && fuel > 0 && self.stager.load() < quota {
            if !self.cursor.is_under_way() {
                self.entry = work.find(self.starts.start);
            }
            let entry = &work.entries[self.entry];
            let (rule, mut starts) = (entry.rule, entry.starts_among(&self.starts));
            let (count, mut stats) = (starts.len(), Tally::default());
            while (self.cursor.is_under_way() || !starts.is_empty())
                && fuel > 0
                && self.stager.load() < quota
            {
                if let Purpose::Count(counts) = purpose
                    && counts[rule].allowance.is_none_or(|allowance| stats.matches > allowance)
                {
                    self.cursor.abandon();
                    starts.start = starts.end;
                } else if let Some(group) =
                    entry.job.next(&mut self.cursor, graph, &mut starts, &mut fuel)?
                {
                    stats.matches += group.len() as u64;
                    stats.changes += match purpose {
                        Purpose::Count(_) => group.append_to(&mut self.counted).map(|()| 0),
                        Purpose::Defer => self.stager.defer(rule, group).map(|()| 0),
                        Purpose::Stage(_) => {
                            self.stager.take(graph, (rule, &rules[rule].bound), group, scratch)
                        }
                    }?;
                }
            }
            self.starts.start += count - starts.len();
            let started = std::mem::replace(&mut clock, Instant::now());
            stats.seconds = (clock - started).as_secs_f64();
            memory::push(&mut self.tallies, (rule, stats))?;
        }
        Ok(())
    }
}
