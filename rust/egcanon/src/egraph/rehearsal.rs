//! Makes the calls to folds and the analysis that some new rows will need, before any is added.
//!
//! So a call that fails leaves the graph as it was. The results are kept, and aren't worked out
//! again when the rows are added.

use super::EGraph;
use crate::ids::{Id, Leader};
use crate::{OpId, Result, Value};

/// What a row's class would have.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    /// NONE if the graph lacks the row.
    class: Leader,
    constant: Option<u32>,
    word: u32,
}

impl EGraph {
    #[inline]
    pub(super) fn needs_rehearsal(&self) -> bool {
        self.has_folds() || self.has_analysis()
    }

    pub(super) fn outlook_of(&self, class: Leader) -> Outlook {
        let constant = self.classes.constants.of(class);
        let word =
            self.classes.analyser.as_ref().map_or(u32::NONE, |analyser| analyser.word_of(class));
        Outlook { class, constant, word }
    }

    /// The graph must be rebuilt.
    pub(super) fn rehearse(&mut self, op: u32, children: &mut [Outlook]) -> Result<Outlook> {
        if children.iter().all(|child| child.class != Leader::NONE) {
            self.leaders.clear();
            self.leaders.extend(children.iter().map(|child| child.class));
            if let Ok(row) = self.closure.lookup(self.new_row(op, &self.leaders)) {
                return Ok(self.outlook_of(self.leader_of(row)));
            }
        }
        if self.is_commutative(op) {
            children.sort_by_key(|child| {
                self.classes.least.get(child.class.index()).map_or(u32::NONE, |id| id.0)
            });
        }
        let (name, mut folded, mut word) = (self.operators.value(OpId(op)), None, u32::NONE);
        if !children.is_empty() && children.iter().all(|child| child.constant.is_some()) {
            let constants = children.iter().filter_map(|child| child.constant);
            let values = constants.map(|constant| self.operators.value(OpId(constant)).clone());
            folded = self.fold_values(op, &values.collect::<Vec<Value>>())?;
        }
        if let Some(analyser) = &mut self.classes.analyser
            && children.iter().all(|child| child.word != u32::NONE)
        {
            let words: Vec<u32> = children.iter().map(|child| child.word).collect();
            word = analyser.values.make(op, name, &words)?;
        }
        let Some(value) = folded else {
            let constant = (children.is_empty() && name.is_number()).then_some(op);
            return Ok(Outlook { class: Leader::NONE, constant, word });
        };
        let leaf = self.operators.intern(&value)?;
        let mut leaf = self.rehearse(leaf.0, &mut [])?;
        if let Some(analyser) = &mut self.classes.analyser {
            leaf.word = analyser.values.merge(leaf.word, word)?;
        }
        Ok(leaf)
    }
}
