//! Classes' constants and analysis values as they stood at the start of an iteration.
//!
//! Expressions read these and not the graph, which changes between an iteration's batches. They
//! are kept only once a rule has asked for them.

use hashbrown::HashMap;

use super::EGraph;
use crate::ids::{ClassId, Id, Leader};
use crate::{Result, Value, memory};

/// A word for some class ids.
#[derive(Clone, Default)]
pub(crate) struct ByClass {
    direct: Vec<u32>,
    /// For a graph whose ids are too far apart to index an array.
    sparse: HashMap<u32, u32>,
}

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// The operators of the constants' leaves.
    pub constants: ByClass,
    /// The analysis's numbers for its values.
    pub data: ByClass,
}

impl ByClass {
    #[inline]
    pub fn get(&self, id: u32) -> Option<u32> {
        let word = self.direct.get(id as usize).or_else(|| self.sparse.get(&id));
        word.copied().filter(|&word| word != u32::NONE)
    }

    /// Gives each of `words` that of the id beside it, or NONE.
    #[inline]
    pub fn gather<'a>(&self, ids: &[u32], words: impl Iterator<Item = &'a mut u32>) {
        if self.sparse.is_empty() {
            let word_of = |id: u32| self.direct.get(id as usize).copied().unwrap_or(u32::NONE);
            words.zip(ids).for_each(|(word, &id)| *word = word_of(id));
        } else {
            words.zip(ids).for_each(|(word, &id)| *word = self.get(id).unwrap_or(u32::NONE));
        }
    }

    /// Returns whether that is a change.
    fn set(&mut self, id: ClassId, word: u32, is_direct: bool) -> Result<bool> {
        if !is_direct {
            return Ok(self.sparse.insert(id.0, word).unwrap_or(u32::NONE) != word);
        }
        if let Some(gap) = id.index().checked_sub(self.direct.len()) {
            memory::reserve(&mut self.direct, gap + 1)?;
            self.direct.resize(id.index() + 1, u32::NONE);
        }
        Ok(std::mem::replace(&mut self.direct[id.index()], word) != word)
    }

    pub fn renumber(&mut self, new_word: impl Fn(u32) -> u32) {
        let words = self.direct.iter_mut().chain(self.sparse.values_mut());
        words.filter(|word| **word != u32::NONE).for_each(|word| *word = new_word(*word));
    }
}

impl EGraph {
    #[inline]
    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn data_at_start(&self, class: ClassId) -> Option<&Value> {
        self.classes.analyser.as_ref()?.values.get(self.snapshot.data.get(class.0)?)
    }

    /// From now on, a match is found again when the constant of one of its classes changes.
    pub(crate) fn watch_constants(&mut self) {
        self.classes.constants.watch();
    }

    /// Likewise for the analysis's values.
    pub(crate) fn watch_data(&mut self) {
        self.classes.analyser.iter_mut().for_each(|analyser| analyser.watch());
    }

    /// Brings the snapshot up to date, and has the index renew the tuples of each class whose
    /// facts changed. Every class must have an id.
    pub(super) fn take_snapshot(&mut self) -> Result<()> {
        let changed = self.classes.constants.unpublished.replace(Vec::new());
        self.classes.constants.unpublished.take_if(|_| changed.is_none());
        for leader in changed.unwrap_or_default() {
            let leader = self.leader_of(leader.row());
            let op = self.classes.constants.of(leader).unwrap_or(u32::NONE);
            self.publish(leader, op, |snapshot| &mut snapshot.constants)?;
        }
        let changed = self.classes.analyser.as_mut().and_then(|a| a.unpublished.as_mut());
        for leader in changed.map(std::mem::take).unwrap_or_default() {
            let leader = self.leader_of(leader.row());
            let word = self.classes.analyser.as_ref().map_or(u32::NONE, |a| a.word_of(leader));
            self.publish(leader, word, |snapshot| &mut snapshot.data)?;
        }
        Ok(())
    }

    fn publish(
        &mut self,
        leader: Leader,
        word: u32,
        column: fn(&mut Snapshot) -> &mut ByClass,
    ) -> Result<()> {
        let (id, is_direct) = (self.id_of(leader), self.ids.is_direct());
        // A class that is newer than the index has no tuples to renew.
        if column(&mut self.snapshot).set(id, word, is_direct)?
            && (!is_direct || id.index() < self.counts.indexed_ids)
            && let Some(changes) = &mut self.classes.changes
        {
            memory::push(&mut changes.touched, id.0)?;
        }
        Ok(())
    }
}
