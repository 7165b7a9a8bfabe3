//! Backoff: rests a rule that has too many new matches.

use crate::error::poll;
use crate::matching::{Cursor, Group, Search};
use crate::tuning::{FIRST_REST, LEAST_MATCH_LIMIT, MATCH_LIMIT_PER_ROW, STEPS_PER_POLL};
use crate::{Result, Stop};

/// One rule's standing. A rule that rests keeps its place in the index, and so catches up.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    limit: u64,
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

    /// Counts a rule's new matches, and rests it if they are too many. It then gives None.
    pub fn admit(
        &mut self,
        searches: &[Search],
        cursor: &mut Cursor,
        iteration: usize,
        stop: Stop,
    ) -> Result<Option<u64>> {
        let (mut count, mut fuel) = (0, STEPS_PER_POLL);
        for search in searches {
            let mut starts = search.starts();
            while count <= self.limit && (cursor.is_under_way() || !starts.is_empty()) {
                count += cursor.next(search, &mut starts, &mut fuel).map_or(0, Group::len) as u64;
                if fuel == 0 {
                    fuel = STEPS_PER_POLL;
                    poll(stop)?;
                }
            }
        }
        poll(stop)?;
        if count <= self.limit {
            return Ok(Some(count));
        }
        *cursor = Cursor::default();
        self.wakes_at = iteration.saturating_add(self.next_rest);
        self.next_rest = self.next_rest.saturating_mul(2);
        // It grows ever faster than the rests, or a backlog that builds up in them would never fit.
        self.limit = self.limit.saturating_mul((self.next_rest / FIRST_REST) as u64);
        Ok(None)
    }

    /// Notes that the rule was let through, with this many matches, as nothing else was left to do.
    pub fn ran_unlimited(&mut self, matches: u64) {
        self.wakes_at = 0;
        self.limit = self.limit.max(matches.saturating_mul(2));
    }
}
