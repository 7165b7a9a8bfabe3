//! Unions, and the rebuild that follows them.

use super::EGraph;
use super::proof_log::Entry;
use crate::error::{poll, refuse};
use crate::ids::Leader;
use crate::tuning::ROWS_PER_POLL;
use crate::{Error, Result, Stop};

/// Why two classes are being joined.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cause {
    /// The rule to blame for a contradiction, by its place in the run.
    pub rule: Option<usize>,
    /// What to log, if proofs are being recorded.
    pub entry: Option<Entry>,
}

impl EGraph {
    /// Makes two classes one, and says whether they were two. What follows waits for a rebuild.
    pub fn union(&mut self, a: u32, b: u32) -> Result<bool> {
        self.union_because(a, b, None)
    }

    /// As [`union`](Self::union), with a number of the caller's that explanations give as the reason.
    pub fn union_because(&mut self, a: u32, b: u32, reason: Option<u32>) -> Result<bool> {
        self.check_unions(&[[a, b]])?;
        let cause = Cause { rule: None, entry: Some(Entry::Union { a, b, reason }) };
        self.unite(self.leader_of_id(a), self.leader_of_id(b), cause)
    }

    /// Applies each union, and returns how many classes merged. Bad input applies none.
    pub fn union_many(&mut self, unions: &[[u32; 2]]) -> Result<usize> {
        self.check_unions(unions)?;
        self.check_constants_of(unions)?;
        let before = self.counts.merges;
        for &[a, b] in unions {
            let cause = Cause { rule: None, entry: Some(Entry::Union { a, b, reason: None }) };
            self.unite(self.leader_of_id(a), self.leader_of_id(b), cause)?;
        }
        Ok(self.counts.merges - before)
    }

    fn check_unions(&self, unions: &[[u32; 2]]) -> Result<()> {
        let ids = unions.as_flattened();
        match self.first_unknown(ids) {
            Some(at) => refuse!("unions[{}] names class {}, which has no row", at / 2, ids[at]),
            None => Ok(()),
        }
    }

    /// Joins two classes, unless they hold unequal constants, and says whether they were two.
    #[inline]
    pub(crate) fn unite(&mut self, a: Leader, b: Leader, cause: Cause) -> Result<bool> {
        if a == b {
            return Ok(false);
        }
        if let Some(facts) = &self.classes.facts
            && let Some(constants) = facts.clash(self.id_of(a), self.id_of(b))?
        {
            self.log.iter_mut().for_each(|log| log.refused = cause.entry.into_iter().collect());
            return Err(Error::Contradiction { constants, rule: cause.rule });
        }
        self.classes.reserve_merges(1)?;
        self.record(cause.entry)?;
        if let Some((loser, winner)) = self.closure.unite_and_prefetch(a.row(), b.row()) {
            self.classes.merge(loser, winner);
            self.counts.merges += 1;
        }
        Ok(true)
    }

    /// Whether a rebuild has nothing to do.
    #[inline]
    pub fn is_rebuilt(&self) -> bool {
        self.closure.is_settled() && !self.classes.has_unnamed && !self.has_facts_to_spread()
    }

    /// Merges all that follows from the unions so far, and returns how many classes that was.
    /// After an interrupt the graph is sound, and another rebuild finishes the work.
    #[inline]
    pub fn rebuild(&mut self, stop: Stop) -> Result<usize> {
        let before = self.counts.merges;
        if !self.is_rebuilt() {
            self.settle(stop)?;
            self.name_classes()?;
        }
        Ok(self.counts.merges - before)
    }

    /// Rebuilds, but may leave new classes without ids.
    pub(crate) fn settle(&mut self, stop: Stop) -> Result<()> {
        self.close(stop)?;
        while self.has_facts_to_spread() {
            self.spread_facts(stop)?;
            self.close(stop)?;
            poll(stop)?;
        }
        // Without the memory for it, the graph only stays larger.
        _ = self.reclaim_if_due();
        Ok(())
    }

    /// Runs the rounds to the fixed point.
    pub(crate) fn close(&mut self, stop: Stop) -> Result<()> {
        let mut work = 0;
        while !self.closure.is_settled() {
            if work >= ROWS_PER_POLL {
                poll(stop)?;
                work = 0;
            }
            self.closure.finish_unions(&self.workers);
            self.classes.reserve_merges(self.closure.num_dirty())?;
            if let Some(facts) = &mut self.classes.facts {
                facts.note_rewritten(self.closure.dirty_rows())?;
            }
            let merged = |loser, winner| self.classes.merge(loser, winner);
            let counts = self.closure.settle_once(&self.workers, merged);
            self.counts.merges += counts.merges;
            work += counts.examined;
        }
        self.pass_on_subsumed();
        Ok(())
    }

    /// As in egglog, a row is subsumed if any that it merged with was.
    fn pass_on_subsumed(&mut self) {
        let skipped =
            std::mem::replace(&mut self.subsumed_pairs, self.closure.tally().dropped_rows);
        if self.subsumed.is_empty() {
            return;
        }
        for [dropped, kept] in self.closure.pairs_after(skipped) {
            if self.subsumed.remove(&dropped) != self.subsumed.contains(&kept) {
                self.subsumed.insert(kept);
                let class = self.class_of(kept).0;
                self.classes.changes.iter_mut().for_each(|changes| changes.touched.push(class));
            }
        }
    }
}
