//! Backoff: rests a rule that has too many new matches.
//!
//! The lanes count the matches first. Those of the rules that pass are kept, while they take
//! little memory, so that nothing is searched for twice.

use super::RuleStats;
use super::lanes::{Lanes, Purpose};
use super::work::{Job, Work};
use crate::error::poll;
use crate::matching::Rule;
use crate::tuning::{FIRST_REST, LEAST_MATCH_LIMIT, MATCH_LIMIT_PER_ROW, MAX_KEPT_WORDS};
use crate::{EGraph, Result, Stop, memory};

/// One rule's standing. A rule that rests keeps its place in the index, and so catches up.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub limit: u64,
    next_rest: usize,
    /// The first iteration in which it may run again.
    wakes_at: usize,
}

impl Backoff {
    /// In a graph of `rows`, a rule that matches each row once or twice is no explosive one.
    pub fn new(rows: usize) -> Self {
        let limit = LEAST_MATCH_LIMIT.max(MATCH_LIMIT_PER_ROW * rows as u64);
        Self { limit, next_rest: FIRST_REST, wakes_at: 0 }
    }

    pub fn is_resting(&self, iteration: usize) -> bool {
        iteration < self.wakes_at
    }

    pub fn rest(&mut self, iteration: usize) {
        self.wakes_at = iteration.saturating_add(self.next_rest);
        self.next_rest = self.next_rest.saturating_mul(2);
        // It grows ever faster than the rests, or a backlog that builds up in them would never fit.
        self.limit = self.limit.saturating_mul((self.next_rest / FIRST_REST) as u64);
    }

    /// Notes that the rule was let through, with this many matches, as nothing else was left to do.
    pub fn ran_unlimited(&mut self, matches: u64) {
        self.wakes_at = 0;
        self.limit = self.limit.max(matches.saturating_mul(2));
    }
}

/// What counting has shown of one rule's new matches.
#[derive(Clone)]
pub(super) struct Count {
    /// How many more it may have, or None once it has too many.
    pub allowance: Option<u64>,
    /// Every match so far, or None if the rule must be searched for them.
    kept: Option<Vec<u32>>,
}

impl Count {
    /// For a rule whose matches are to be counted.
    pub fn up_to(limit: u64) -> Self {
        Self { allowance: Some(limit), kept: Some(Vec::new()) }
    }

    /// For a rule that can't have too many.
    pub const NEEDLESS: Self = Self { allowance: Some(u64::MAX), kept: None };

    pub fn found(&self, rule: &Rule) -> Option<Job<'_>> {
        Some(Job::Found { words: self.kept.as_ref()?, width: 1 + rule.num_variables() })
    }

    /// Frees the kept matches, and returns how many words they were.
    fn forget(&mut self) -> usize {
        self.kept.take().map_or(0, |words| words.len())
    }
}

/// Counts the matches of `work`, and gives up on each rule once it is over its allowance.
pub(super) fn count(
    work: &Work,
    (rules, stats): (&[Rule], &mut [RuleStats]),
    counts: &mut [Count],
    lanes: &mut Lanes,
    graph: &EGraph,
    stop: Stop,
) -> Result<()> {
    let mut room = graph.workers().scaled(MAX_KEPT_WORDS);
    lanes.start(work, graph);
    while !lanes.is_done() {
        lanes.advance(work, rules, graph, Purpose::Count(counts))?;
        for &(rule, more) in lanes.active().iter().flat_map(|lane| &lane.stats) {
            stats[rule].seconds += more.seconds;
            let count = &mut counts[rule];
            count.allowance = count.allowance.and_then(|left| left.checked_sub(more.matches));
            if count.allowance.is_none() {
                room += count.forget();
            }
        }
        for (rule, found) in lanes.active().iter().flat_map(|lane| lane.stager.deferred.iter(rules))
        {
            match &mut counts[rule].kept {
                Some(kept) if found.len() <= room => {
                    memory::reserve(kept, found.len())?;
                    kept.extend_from_slice(found);
                    room -= found.len();
                }
                _ => room += counts[rule].forget(),
            }
        }
        lanes.rebalance(graph);
        poll(stop)?;
    }
    Ok(())
}
