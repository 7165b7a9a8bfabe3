//! Spreads a change of a constant or value to the parents, a wave at a time.
//!
//! A wave works out all of its rows from the facts as they stood, and then applies them in the
//! order of their ids. So a row that needed no look changes nothing, and the outcome doesn't depend
//! on which leader won a merge. Whatever a failed callback interrupts stays queued.

use std::cmp::Reverse;

use hashbrown::HashSet;

use super::Fold;
use super::retries::{Call, Retries};
use crate::error::poll;
use crate::ids::{ClassId, Row};
use crate::tuning::ROWS_PER_CALLBACK_POLL;
use crate::{EGraph, Error, Result, Stop, memory};

/// A row in terms of representatives.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    class: ClassId,
    op: u32,
    children: Vec<ClassId>,
}

impl EGraph {
    #[inline]
    pub(in crate::egraph) fn has_facts_to_spread(&self) -> bool {
        self.classes.facts.as_ref().is_some_and(|facts| {
            let classes = facts.absorbed.len() + facts.changed.len() + facts.mixed.len();
            classes + facts.met.len() + facts.queued.len() + facts.rewritten.len() > 0
        })
    }

    /// Joins the values of the classes that have merged.
    pub(super) fn join_values(&mut self) -> Result<()> {
        self.facts().absorbed.sort_unstable_by_key(|&(id, _)| Reverse(id));
        while let Some(&(absorbed, was_winner)) = self.facts().absorbed.last() {
            let (kept, facts) = (self.representative(absorbed), self.facts());
            let joined = facts.values.as_mut().map(|values| values.join(kept, absorbed));
            let joined = facts.retries.judge(Call::Join(absorbed), joined.transpose())?;
            let [kept_differs, absorbed_differs] = joined.flatten().unwrap_or_default();
            if kept_differs {
                facts.touch(kept);
            }
            if kept_differs || (absorbed_differs && was_winner) {
                facts.changed.push(kept);
            } else if absorbed_differs {
                facts.mixed.push(kept);
            }
            facts.absorbed.pop();
        }
        Ok(())
    }

    /// Once nothing is left to spread, a callback's next failure is a new one.
    pub(in crate::egraph) fn forget_failures(&mut self) {
        self.classes.facts.iter_mut().for_each(|facts| facts.retries = Retries::default());
    }

    /// Runs one wave. No round may be pending.
    pub(in crate::egraph) fn spread_facts(&mut self, stop: Stop) -> Result<()> {
        self.join_values()?;
        self.compare_constants()?;
        let facts = self.facts();
        if facts.changed.len() + facts.mixed.len() + facts.queued.len() > 0 {
            // Whether any row is then queued depends on the leaders, and so ids mustn't wait for that.
            self.name_classes()?;
        }
        self.queue_parents()?;
        if self.facts().queued.is_empty() {
            return Ok(());
        }
        let visits = self.visits()?;
        let mut folds: Vec<(ClassId, Fold)> = Vec::new();
        let facts = self.facts();
        facts.values.iter_mut().for_each(|values| values.clear_made());
        for (index, Visit { class, op, children }) in visits.iter().enumerate() {
            if (index + 1).is_multiple_of(ROWS_PER_CALLBACK_POLL) {
                poll(stop)?;
            }
            let call = Call::Row(*class, *op);
            if let Some(values) = &mut facts.values
                && facts.retries.judge(call, values.make(*op, children))?.is_none()
            {
                values.skip()?;
            }
            let fold = facts.fold(*op, children);
            folds.extend(facts.retries.judge(call, fold)?.flatten().map(|fold| (*class, fold)));
        }
        for (index, &Visit { class, op, ref children }) in visits.iter().enumerate() {
            let assigned = facts.values.as_mut().map(|values| values.assign(index, class));
            let assigned = facts.retries.judge(Call::Row(class, op), assigned.transpose())?;
            let mut is_changed = assigned.flatten() == Some(true);
            if facts.is_constant_leaf(op, children.len()) {
                let old = facts.constants.get(&class).copied();
                facts.met.extend(old.filter(|&old| old != op).map(|old| [old, op]));
                if old.is_none_or(|old| op < old) {
                    facts.constants.insert(class, op);
                    is_changed = true;
                }
            }
            if is_changed {
                facts.changed.push(class);
                facts.touch(class);
            }
        }
        // A contradiction is reported once, and the wave's other folds still count.
        let mut outcome = Ok(());
        for (class, fold) in &folds {
            if self.facts().row_limit.is_some_and(|rows| self.num_rows() >= rows)
                && self.closure.lookup(self.new_row(fold.value, &[])).is_err()
            {
                return outcome.and(Err(Error::Interrupted));
            }
            let refused = self.log.as_ref().filter(|_| outcome.is_err()).map(|l| l.refused.clone());
            match self.join_fold(*class, fold) {
                Err(error @ Error::Contradiction { .. }) => outcome = outcome.and(Err(error)),
                other => _ = self.facts().retries.judge(Call::Row(*class, fold.op), other)?,
            }
            self.log.iter_mut().zip(refused).for_each(|(log, first)| log.refused = first);
        }
        self.facts().queued.clear();
        outcome
    }

    fn compare_constants(&mut self) -> Result<()> {
        let facts = self.facts();
        facts.met.sort_unstable_by_key(|&pair| Reverse(pair));
        facts.met.dedup();
        while let Some(&[a, b]) = facts.met.last() {
            let are_equal = facts.are_equal(a, b);
            let are_equal = facts.retries.judge(Call::Compare([a, b]), are_equal)?;
            facts.met.pop();
            if are_equal == Some(false) {
                facts.met.clear();
                self.log.iter_mut().for_each(|log| log.refused.clear());
                return Err(Error::Contradiction { constants: [a, b], rule: None });
            }
        }
        Ok(())
    }

    /// Queues the rows that have a child whose facts they haven't seen.
    fn queue_parents(&mut self) -> Result<()> {
        let Some(facts) = &self.classes.facts else { return Ok(()) };
        let leaders = |ids: &[ClassId]| -> HashSet<_> {
            ids.iter().map(|id| self.leader_of_id(id.0)).collect()
        };
        let (changed, mixed) = (leaders(&facts.changed), leaders(&facts.mixed));
        let has_mixed_child =
            |row: &Row| self.closure.row(*row).1.any(|child| mixed.contains(&child));
        let rewritten = facts.rewritten.iter().copied().take_while(|_| !mixed.is_empty());
        let parents = changed.iter().flat_map(|&class| self.closure.parents(class));
        let mut rows = Vec::new();
        for row in rewritten.filter(has_mixed_child).chain(parents) {
            let (op, children) = self.closure.row(row);
            if self.closure.is_live(row)
                && (self.has_analysis() || self.may_fold(op, &children.collect::<Vec<_>>()))
            {
                memory::push(&mut rows, row)?;
            }
        }
        let facts = self.facts();
        memory::reserve(&mut facts.queued, rows.len())?;
        facts.queued.append(&mut rows);
        facts.changed.clear();
        facts.mixed.clear();
        facts.rewritten.clear();
        Ok(())
    }

    /// The queued rows, each once, in an order that depends only on ids.
    fn visits(&self) -> Result<Vec<Visit>> {
        let queued = self.classes.facts.as_ref().map_or(&[][..], |facts| &facts.queued);
        let mut rows = memory::copied(queued)?;
        rows.sort_unstable();
        rows.dedup();
        let mut visits = memory::with_capacity(rows.len())?;
        for row in rows {
            let (op, leaders) = self.closure.row(row);
            let mut children = memory::collected(leaders.map(|child| self.id_of(child)))?;
            if self.operators.is_commutative(op) {
                children.sort_unstable();
            }
            visits.push(Visit { class: self.class_of(row), op, children });
        }
        visits.sort_unstable();
        visits.dedup();
        Ok(visits)
    }
}
