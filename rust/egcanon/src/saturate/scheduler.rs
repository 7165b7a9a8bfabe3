//! Backoff: rests a rule that has too many new matches.
//!
//! A rule that rests keeps its place in the index, and so catches up. When no rule has anything to
//! do, the clock skips to the next that wakes. So resting rules come back one by one, each still
//! under its limit, and an explosive one can't take all the rows that the others needed.

use crate::tuning::{
    FIRST_REST, LEAST_MATCH_CEILING, LEAST_MATCH_LIMIT, MATCH_CEILING_PER_ROW, MATCH_LIMIT_PER_ROW,
};

#[derive(Clone, Copy)]
struct Standing {
    limit: u64,
    next_rest: u64,
    /// The first tick at which it may run again.
    wakes_at: u64,
    /// The version of the graph in which it had more matches than the ceiling, if it has had.
    stuck_at: Option<usize>,
}

pub(super) struct Backoff {
    rules: Vec<Standing>,
    clock: u64,
    /// No rule's limit grows past this.
    ceiling: u64,
}

/// The most matches that one rule may have in one iteration. Rules can match without end and add no
/// row, so this is what lets the row limit bound the work.
pub(super) fn ceiling(max_rows: Option<usize>) -> u64 {
    max_rows.map_or(u64::MAX, |rows| {
        (rows as u64).saturating_mul(MATCH_CEILING_PER_ROW).max(LEAST_MATCH_CEILING)
    })
}

impl Backoff {
    /// In a graph of `rows`, a rule that matches each row once or twice is no explosive one.
    pub fn new(rules: usize, rows: usize, max_rows: Option<usize>) -> Self {
        let limit = LEAST_MATCH_LIMIT.max(MATCH_LIMIT_PER_ROW * rows as u64);
        let standing = Standing { limit, next_rest: FIRST_REST, wakes_at: 0, stuck_at: None };
        Self { rules: vec![standing; rules], clock: 0, ceiling: ceiling(max_rows).max(limit) }
    }

    pub fn is_resting(&self, rule: usize) -> bool {
        self.clock < self.rules[rule].wakes_at
    }

    pub fn num_resting(&self) -> usize {
        (0..self.rules.len()).filter(|&rule| self.is_resting(rule)).count()
    }

    pub fn limit(&self, rule: usize) -> u64 {
        self.rules[rule].limit
    }

    /// Rests a rule that was over its limit in this version of the graph.
    pub fn rest(&mut self, rule: usize, version: usize) {
        let standing = &mut self.rules[rule];
        standing.stuck_at = (standing.limit == self.ceiling).then_some(version);
        standing.wakes_at = self.clock.saturating_add(standing.next_rest);
        standing.next_rest = standing.next_rest.saturating_mul(2);
        // The limit must outgrow the rests, or a backlog that builds up in them would never fit.
        let growth = standing.next_rest / FIRST_REST;
        standing.limit = standing.limit.saturating_mul(growth).min(self.ceiling);
    }

    pub fn tick(&mut self) {
        self.clock += 1;
    }

    /// Wakes the rules that are next, of those that could get anywhere. False if there are none.
    pub fn skip_ahead(&mut self, version: usize) -> bool {
        let waiting =
            |rule: &Standing| self.clock < rule.wakes_at && rule.stuck_at != Some(version);
        let Some(next) =
            self.rules.iter().filter(|rule| waiting(rule)).map(|rule| rule.wakes_at).min()
        else {
            return false;
        };
        let skipped = next - self.clock;
        let awaited = self.rules.iter_mut().filter(|rule| rule.stuck_at != Some(version));
        awaited.for_each(|rule| rule.wakes_at = rule.wakes_at.saturating_sub(skipped));
        true
    }
}
