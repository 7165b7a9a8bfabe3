//! Makes the calls to folds and the analysis that some new rows will need, before any is added.
//!
//! So a call that fails leaves the graph as it was. The results are kept, and aren't worked out
//! again when the rows are added.

use super::EGraph;
use crate::ids::{Id, Leader};
use crate::{OpId, Result, Value};

/// What a row's class would have.
#[derive(Clone)]
pub(super) struct Outlook {
    /// NONE if the graph lacks the row.
    class: Leader,
    constant: Option<Value>,
    word: u32,
}

impl EGraph {
    #[inline]
    pub(super) fn needs_rehearsal(&self) -> bool {
        self.has_folds() || self.has_analysis()
    }

    pub(super) fn outlook_of(&self, class: Leader) -> Outlook {
        let constant =
            self.classes.constants.of(class).map(|op| self.operators.value(OpId(op)).clone());
        let word =
            self.classes.analyser.as_ref().map_or(u32::NONE, |analyser| analyser.word_of(class));
        Outlook { class, constant, word }
    }

    /// The graph must be rebuilt.
    pub(super) fn rehearse(&mut self, op: u32, mut children: Vec<Outlook>) -> Result<Outlook> {
        let leaders: Vec<Leader> = children.iter().map(|child| child.class).collect();
        if let Ok(row) = self.closure.lookup(self.new_row(op, &leaders)) {
            return Ok(self.outlook_of(self.leader_of(row)));
        } else if self.is_commutative(op) {
            children.sort_by_key(|child| {
                self.classes.least.get(child.class.index()).map_or(u32::NONE, |id| id.0)
            });
        }
        let constants: Option<Vec<Value>> =
            children.iter().map(|child| child.constant.clone()).collect();
        let constants = constants.filter(|constants| !constants.is_empty());
        let folded = constants.map_or(Ok(None), |constants| self.fold_values(op, &constants))?;
        let (name, mut word) = (self.operators.value(OpId(op)), u32::NONE);
        let words: Vec<u32> = children.iter().map(|child| child.word).collect();
        if let Some(analyser) =
            self.classes.analyser.as_mut().filter(|_| !words.contains(&u32::NONE))
        {
            word = analyser.values.make(op, name, &words)?;
        }
        let Some(value) = folded else {
            let constant = (children.is_empty() && name.is_number()).then(|| name.clone());
            return Ok(Outlook { class: Leader::NONE, constant, word });
        };
        let leaf = self.operators.intern(&value)?;
        let mut leaf = self.rehearse(leaf.0, Vec::new())?;
        if let Some(analyser) = &mut self.classes.analyser {
            leaf.word = analyser.values.merge(leaf.word, word)?;
        }
        Ok(leaf)
    }
}
