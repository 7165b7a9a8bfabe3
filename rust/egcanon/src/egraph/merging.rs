//! Unions, and the checks that may refuse one.

use super::EGraph;
use super::proof_log::Entry;
use super::sorts::{Sorts, first_clash};
use super::spelling::Term;
use crate::error::refuse;
use crate::ids::{ClassId, Leader};
use crate::{Error, OpId, Result};

/// Why two classes are being joined.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cause {
    /// The rule to blame for a contradiction, by its place in the run.
    pub rule: Option<usize>,
    /// What to log, if proofs are being recorded.
    pub entry: Option<Entry>,
    /// Whether constants that are equal but not the same, as 1 and 1.0 are, just stay apart.
    pub may_skip: bool,
}

/// What came of joining two classes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Joined {
    Already,
    Now,
    /// See [`Cause::may_skip`].
    Skipped,
}

impl EGraph {
    /// Makes two classes one, and says whether they were two. What follows waits for a rebuild.
    pub fn union(&mut self, a: ClassId, b: ClassId) -> Result<bool> {
        self.union_because(a, b, None)
    }

    /// As [`union`](Self::union), with a number of the caller's that explanations give as the reason.
    pub fn union_because(&mut self, a: ClassId, b: ClassId, reason: Option<u32>) -> Result<bool> {
        self.union_terms(Term::Id(a.0), Term::Id(b.0), reason)
    }

    /// As [`union_because`](Self::union_because), for terms that [`spell`](Self::spell) gave.
    #[doc(hidden)]
    pub fn union_terms(&mut self, a: Term, b: Term, reason: Option<u32>) -> Result<bool> {
        let cause = Cause { entry: Some(Entry::Union { a, b, reason }), ..Cause::default() };
        let (a, b) = (self.known_class(a)?, self.known_class(b)?);
        self.check_unions(&[[a, b]])?;
        Ok(self.unite(self.leader_of_id(a), self.leader_of_id(b), cause)? == Joined::Now)
    }

    /// Applies each union, and returns how many classes merged. Bad input applies none.
    pub fn union_many(&mut self, unions: &[[ClassId; 2]]) -> Result<usize> {
        let unions: &[[u32; 2]] = bytemuck::cast_slice(unions);
        self.check_unions(unions)?;
        self.check_constants_of(unions)?;
        let before = self.counts.merges;
        for &[a, b] in unions {
            let cause = Cause { entry: Some(Entry::union_of_ids(&[a, b])), ..Cause::default() };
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
        sorts.check(self.representatives_in(unions))
    }

    fn representatives_in(&self, unions: &[[u32; 2]]) -> impl Iterator<Item = [ClassId; 2]> {
        unions.iter().map(|pair| pair.map(|id| self.representative(ClassId(id))))
    }

    /// Gives types to classes, as `[class, number of its type]`, and says which hold literals.
    ///
    /// From then on, no union or rule may join two types, directly or by way of untyped classes.
    #[doc(hidden)]
    pub fn set_sorts(&mut self, typed: &[[u32; 2]], literals: &[u32]) -> Result<()> {
        let find = |class: u32| match self.find(ClassId(class)) {
            Some(id) => Ok(id),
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
    #[doc(hidden)]
    pub fn take_joined_literals(&mut self) -> Vec<[u32; 2]> {
        self.classes
            .sorts
            .as_mut()
            .map(|sorts| std::mem::take(&mut sorts.joined))
            .unwrap_or_default()
    }

    /// Joins two classes, unless their constants or their types differ.
    #[inline]
    pub(crate) fn unite(&mut self, a: Leader, b: Leader, cause: Cause) -> Result<Joined> {
        if a == b {
            return Ok(Joined::Already);
        }
        if let Some(classes) =
            self.classes.sorts.as_ref().and_then(|s| s.mismatch(self.id_of(a), self.id_of(b)))
        {
            let place = cause.rule.unwrap_or_default();
            return Err(Error::TypeMismatch { classes, by_rule: cause.rule.is_some(), place });
        }
        if let Some(constants) = self.clash(a, b) {
            let [first, second] = constants.map(|op| self.operators.value(op));
            if cause.may_skip && first.equals(second)? {
                return Ok(Joined::Skipped);
            }
            self.note_refused(cause.entry.as_slice());
            return Err(Error::Contradiction { constants, rule: cause.rule });
        }
        self.classes.reserve_merges(1)?;
        self.record(cause.entry)?;
        if let Some((loser, winner)) = self.closure.unite_and_prefetch(a.row(), b.row()) {
            // Only literals that congruence joins are reported, and not those joined on purpose.
            let reported = self.classes.sorts.as_ref().map_or(0, |sorts| sorts.joined.len());
            self.classes.merge(loser, winner, cause.rule);
            self.classes.sorts.iter_mut().for_each(|sorts| sorts.joined.truncate(reported));
            self.counts.merges += 1;
        }
        Ok(Joined::Now)
    }

    /// The constants of two classes, if they mustn't meet.
    #[inline]
    fn clash(&self, a: Leader, b: Leader) -> Option<[OpId; 2]> {
        let constants =
            Some(&self.classes.constants).filter(|c| c.is_checked && c.has(a) && c.has(b))?;
        Some([constants.of(a)?, constants.of(b)?]).filter(|[a, b]| a != b).map(|ops| ops.map(OpId))
    }

    /// Refuses a batch of unions that would bring different constants together.
    fn check_constants_of(&mut self, unions: &[[u32; 2]]) -> Result<()> {
        if !self.classes.constants.is_checked {
            return Ok(());
        }
        let leader = |class: ClassId| self.leader_of_id(class.0);
        let has_constant = |class| self.classes.constants.has(leader(class));
        let clash = first_clash(self.representatives_in(unions), has_constant, |a, b| {
            self.clash(leader(a), leader(b))
        });
        let Some((place, constants)) = clash else { return Ok(()) };
        self.note_refused(&Vec::from_iter(unions[..=place].iter().map(Entry::union_of_ids)));
        Err(Error::Contradiction { constants, rule: None })
    }
}
