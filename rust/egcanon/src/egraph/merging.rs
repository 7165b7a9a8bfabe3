//! Unions, and the rebuild that follows them.

use hashbrown::HashMap;

use super::EGraph;
use super::proof_log::Entry;
use super::sorts::Sorts;
use crate::error::{poll, refuse};
use crate::explain::Term;
use crate::ids::{ClassId, Leader};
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
        self.union_terms(Term::Id(a), Term::Id(b), reason)
    }

    /// As [`union_because`](Self::union_because), for terms that [`spell`](Self::spell) gave.
    pub fn union_terms(&mut self, a: Term, b: Term, reason: Option<u32>) -> Result<bool> {
        let cause = Cause { rule: None, entry: Some(Entry::Union { a, b, reason }) };
        let (a, b) = (self.known_class(a)?, self.known_class(b)?);
        self.check_unions(&[[a, b]])?;
        self.unite(self.leader_of_id(a), self.leader_of_id(b), cause)
    }

    /// Applies each union, and returns how many classes merged. Bad input applies none.
    pub fn union_many(&mut self, unions: &[[u32; 2]]) -> Result<usize> {
        self.check_unions(unions)?;
        self.check_constants_of(unions)?;
        let before = self.counts.merges;
        for &[a, b] in unions {
            let cause = Cause { rule: None, entry: Some(Entry::union_of_ids(&[a, b])) };
            self.unite(self.leader_of_id(a), self.leader_of_id(b), cause)?;
        }
        Ok(self.counts.merges - before)
    }

    fn check_unions(&self, unions: &[[u32; 2]]) -> Result<()> {
        let ids = unions.as_flattened();
        if let Some(at) = self.first_unknown(ids) {
            refuse!("unions[{}] names class {}, which has no row", at / 2, ids[at]);
        }
        let Some(sorts) = &self.classes.sorts else { return Ok(()) };
        let is_typed = |class| sorts.typed.contains_key(&class);
        match self.first_clash(unions, is_typed, |a, b| Ok(sorts.mismatch(a, b)))? {
            Some((place, classes)) => Err(Error::TypeMismatch { classes, by_rule: false, place }),
            None => Ok(()),
        }
    }

    /// The first union that would join two marked classes that `clash`, directly or by way of the
    /// unions before it.
    pub(super) fn first_clash<T>(
        &self,
        unions: &[[u32; 2]],
        is_marked: impl Fn(ClassId) -> bool,
        clash: impl Fn(ClassId, ClassId) -> Result<Option<T>>,
    ) -> Result<Option<(usize, T)>> {
        // A union-find in which a marked class stays the root.
        let mut parents: HashMap<ClassId, ClassId> = HashMap::new();
        for (place, pair) in unions.iter().enumerate() {
            let [a, b] = pair.map(|id| {
                let mut id = self.representative(ClassId(id));
                while let Some(&parent) = parents.get(&id) {
                    let grandparent = parents.get(&parent).copied().unwrap_or(parent);
                    parents.insert(id, grandparent);
                    id = grandparent;
                }
                id
            });
            if let Some(found) = clash(a, b)? {
                return Ok(Some((place, found)));
            }
            if a != b {
                let (root, other) = if is_marked(a) { (a, b) } else { (b, a) };
                parents.insert(other, root);
            }
        }
        Ok(None)
    }

    /// Gives types to classes, as `[class, number of its type]`, and says which hold literals.
    ///
    /// From then on, no union or rule may join two types, directly or by way of untyped classes.
    pub fn set_sorts(&mut self, typed: &[[u32; 2]], literals: &[u32]) -> Result<()> {
        let find = |class: u32| match self.find(class) {
            Some(id) => Ok(ClassId(id)),
            None => refuse!("class {class} is given a sort, but has no row"),
        };
        let typed = typed.iter().map(|&[class, number]| Ok((find(class)?, (class, number))));
        let literals = literals.iter().map(|&class| Ok((find(class)?, class)));
        let (typed, literals) = (typed.collect::<Result<_>>()?, literals.collect::<Result<_>>()?);
        let sorts = Sorts { typed, literals, joined: Vec::new() };
        self.classes.sorts = (sorts.typed.len() + sorts.literals.len() > 0).then(|| sorts.into());
        Ok(())
    }

    /// The pairs of literals' classes that congruence has joined since this was last asked.
    pub fn take_joined_literals(&mut self) -> Vec<[u32; 2]> {
        self.classes
            .sorts
            .as_mut()
            .map(|sorts| std::mem::take(&mut sorts.joined))
            .unwrap_or_default()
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
        if let (Some(sorts), Some(place)) = (&self.classes.sorts, cause.rule)
            && let Some(classes) = sorts.mismatch(self.id_of(a), self.id_of(b))
        {
            return Err(Error::TypeMismatch { classes, by_rule: true, place });
        }
        self.classes.reserve_merges(1)?;
        self.record(cause.entry)?;
        if let Some((loser, winner)) = self.closure.unite_and_prefetch(a.row(), b.row()) {
            // Only literals that congruence joins are reported, and not those joined on purpose.
            let reported = self.classes.sorts.as_ref().map_or(0, |sorts| sorts.joined.len());
            self.classes.merge(loser, winner);
            self.classes.sorts.iter_mut().for_each(|sorts| sorts.joined.truncate(reported));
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
        self.forget_failures();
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
