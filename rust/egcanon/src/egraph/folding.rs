//! Folds rows whose children are all constants, and keeps different constants apart.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::EGraph;
use super::adding::Origin;
use super::merging::{Cause, Joined};
use super::proof_log::Entry;
use super::retries::{Call, Retries};
use crate::error::poll;
use crate::ids::{Id, Leader, Row};
use crate::tuning::ROWS_PER_CALLBACK_POLL;
use crate::{ClassId, Error, Function, OpId, Result, Stop, Value, memory};

#[derive(Clone, Default)]
pub(super) struct Folds {
    by_operator: HashMap<u32, Arc<dyn Function>>,
    /// The rows that have been folded, each as its operator and its children's constants. So a
    /// fold that is refused or skipped is reported once.
    done: HashSet<Vec<u32>>,
    /// Rows that may fold.
    pub candidates: Vec<Row>,
    pub retries: Retries,
}

impl Folds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_operator.is_empty()
    }
}

impl EGraph {
    /// The operator of a class's constant: the leaf of a number that it holds. Where several have
    /// met, which only [`check_constants`](Self::check_constants) forbids, it is the oldest.
    pub fn constant(&self, class: ClassId) -> Option<OpId> {
        self.constant_of(self.leader(class)?)
    }

    pub(crate) fn constant_of(&self, class: Leader) -> Option<OpId> {
        self.classes.constants.of(class).map(OpId)
    }

    /// Makes it an error from now on for two numbers to meet in one class.
    pub fn check_constants(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.classes.constants.is_checked, true) {
            self.find_constants().inspect_err(|_| self.classes.constants.is_checked = false)?;
        }
        Ok(())
    }

    /// Joins each row of `op` whose children are all constants to the leaf of `function`'s value.
    /// It also [checks constants](Self::check_constants).
    pub fn set_fold(&mut self, op: OpId, function: Arc<dyn Function>) -> Result<()> {
        self.check_constants()?;
        self.folds.by_operator.insert(op.0, function);
        self.classes.constants.gained = Some(self.classes.constants.leaders());
        Ok(())
    }

    /// Takes it that every row has been folded, as in a graph that was saved. A fold that was
    /// refused or skipped then isn't reported again.
    #[doc(hidden)]
    pub fn assume_folded(&mut self) {
        for row in (0..self.closure.num_rows()).map(Row::from_index) {
            let (op, children) = self.closure.row(row);
            if let Some(fold) = self.unfolded(op, children) {
                self.folds.done.insert(fold);
            }
        }
    }

    /// The function that folds `op`, if there is one.
    pub fn fold_of(&self, op: OpId) -> Option<&Arc<dyn Function>> {
        self.folds.by_operator.get(&op.0)
    }

    pub(super) fn find_constants(&mut self) -> Result<()> {
        if !self.operators.iter().any(|(_, value)| value.is_number()) {
            return Ok(());
        }
        self.classes.constants.reserve_leaders(self.closure.num_rows())?;
        for row in (0..self.closure.num_rows()).map(Row::from_index) {
            let (op, children) = self.closure.row(row);
            if children.len() == 0 && self.operators.is_number(OpId(op)) {
                self.classes.constants.assign(self.leader_of(row), op);
            }
        }
        Ok(())
    }

    pub(crate) fn has_folds(&self) -> bool {
        !self.folds.is_empty()
    }

    /// Whether a union with this class must be checked. A staged class has no constant or type.
    #[inline]
    pub(crate) fn is_guarded(&self, class: Leader) -> bool {
        let constants = &self.classes.constants;
        (constants.is_checked && constants.has(class)) || self.classes.sorts.is_some()
    }

    /// Whether a union with any class may need checking.
    pub(crate) fn checks_unions(&self) -> bool {
        self.classes.constants.is_checked || self.classes.sorts.is_some()
    }

    /// Whether a new row would be a constant, or might fold to one.
    #[inline]
    pub(crate) fn may_be_constant(&self, op: u32, children: &[Leader]) -> bool {
        match children {
            [] => self.operators.is_number(OpId(op)),
            _ => self.may_fold(op, children.iter().copied()),
        }
    }

    #[inline]
    pub(super) fn may_fold(
        &self,
        op: u32,
        mut children: impl ExactSizeIterator<Item = Leader>,
    ) -> bool {
        self.has_folds()
            && children.len() > 0
            && children.all(|child| self.classes.constants.has(child))
            && self.folds.by_operator.contains_key(&op)
    }

    /// A row's operator and then its children's constants, if it is yet to be folded.
    pub(super) fn unfolded(
        &self,
        op: u32,
        children: impl ExactSizeIterator<Item = Leader> + Clone,
    ) -> Option<Vec<u32>> {
        if !self.may_fold(op, children.clone()) {
            return None;
        }
        let constants = children.filter_map(|child| self.classes.constants.of(child));
        let mut fold: Vec<u32> = [op].into_iter().chain(constants).collect();
        if self.is_commutative(op) {
            fold[1..].sort_unstable();
        }
        Some(fold).filter(|fold| !self.folds.done.contains(fold))
    }

    pub(super) fn fold_values(&self, op: u32, operands: &[Value]) -> Result<Option<Value>> {
        let value = self.fold_of(OpId(op)).map_or(Ok(None), |function| function.call(operands))?;
        Ok(value.filter(|value| !value.is_too_large()))
    }

    /// The value of what [`unfolded`](Self::unfolded) gave.
    pub(super) fn value_of_fold(&self, fold: &[u32]) -> Result<Option<Value>> {
        let operands = fold[1..].iter().map(|&op| self.operators.value(OpId(op)).clone());
        self.fold_values(fold[0], &operands.collect::<Vec<_>>())
    }

    /// Joins a row's class to the leaf of its value, unless their types or constants differ.
    pub(super) fn join_fold(
        &mut self,
        row: Row,
        fold: Vec<u32>,
        value: Option<Value>,
    ) -> Result<()> {
        if let Some(value) = value {
            let value = self.operators.intern(&value)?.0;
            let leaf = self.insert(
                value,
                [0; 0].iter().map(|_| |_: &Self| Leader::NONE),
                Origin::Derived,
            )?;
            let (class, leaf) = (self.leader_of(row), self.leader_of(leaf));
            let log = self.log.as_mut().filter(|_| class != leaf);
            let at = log.map(|log| log.push_words(&fold[1..])).transpose()?;
            let entry =
                at.map(|at| Entry::Fold { op: fold[0], arity: fold.len() as u32 - 1, value, at });
            match self.unite(class, leaf, Cause { rule: None, entry, may_skip: true }) {
                Ok(joined) => self.counts.skipped_folds += u64::from(joined == Joined::Skipped),
                Err(Error::TypeMismatch { .. }) => {}
                Err(error @ Error::Contradiction { .. }) => self.note_contradiction(error),
                Err(error) => return Err(error),
            }
        }
        self.folds.done.insert(fold);
        Ok(())
    }

    #[inline]
    pub(super) fn has_constants_to_spread(&self) -> bool {
        let constants = &self.classes.constants;
        constants.met.len()
            + self.folds.candidates.len()
            + constants.gained.as_ref().map_or(0, Vec::len)
            > 0
    }

    /// Folds the rows whose children have become constants. No round may be pending.
    pub(super) fn spread_constants(&mut self, stop: Stop) -> Result<()> {
        if let Some(pair) = self.classes.constants.met.drain(..).min() {
            self.note_refused(&[]);
            self.note_contradiction(Error::Contradiction { constants: pair.map(OpId), rule: None });
        }
        while let Some(class) = self.classes.constants.gained.as_mut().and_then(Vec::pop) {
            for row in self.closure.parents(self.leader_of(class.row())) {
                let (op, children) = self.closure.row(row);
                // A wide row comes up once for each child, so its children are checked later, once.
                if self.closure.is_live(row) && (children.len() > 2 || self.may_fold(op, children))
                {
                    memory::push(&mut self.folds.candidates, row)?;
                }
            }
        }
        self.folds.candidates.sort_unstable();
        self.folds.candidates.dedup();
        // Which rows were queued can depend on a race, but not which of them are yet to be folded.
        let unfolded = self.folds.candidates.iter().filter_map(|&row| {
            let (op, children) = self.closure.row(row);
            Some((self.unfolded(op, children)?, row))
        });
        let mut folds: Vec<(Vec<u32>, Row)> = unfolded.collect();
        folds.sort_unstable();
        folds.dedup_by(|a, b| a.0 == b.0);
        if !folds.is_empty() {
            self.name_classes()?;
        }
        for (index, (fold, row)) in folds.into_iter().enumerate() {
            if (index + 1).is_multiple_of(ROWS_PER_CALLBACK_POLL) {
                poll(stop)?;
            }
            let value = self.value_of_fold(&fold);
            let value = self.folds.retries.judge(Call::Fold(fold.clone()), value)?.flatten();
            let adds_row =
                value.as_ref().is_some_and(|value| !matches!(self.find_leaf(value), Ok(Some(_))));
            if adds_row && self.budget.is_out_of_rows(self.num_rows()) {
                return Ok(());
            }
            self.join_fold(row, fold, value)?;
        }
        self.folds.candidates.clear();
        Ok(())
    }
}
