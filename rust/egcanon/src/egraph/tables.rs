//! Functions from classes to a class, whose entries follow merges.
//!
//! A table is stored in a relation of the index. Changes wait here until a rebuild, so that an
//! iteration's searches and look-ups all see the table as it stood at the start.

use std::sync::Arc;

use super::EGraph;
use crate::error::refuse;
use crate::table::{Layout, Relation, STRUCK, Schema};
use crate::{Access, ClassId, Error, Expression, Result, TableId, memory};

/// What a table does when two of its entries come to have the same keys.
#[derive(Clone, Debug, Default)]
pub struct Merge {
    /// The output to keep. Its arguments are the old output and the new.
    pub expression: Expression,
    /// Whether two equal outputs merge to that output, so that the expression needn't run.
    pub is_idempotent: bool,
}

/// A change to a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Write {
    /// An output and keys.
    Set,
    /// Likewise, but it is dropped if the keys are there, even if they are about to be removed.
    Insert,
    /// Keys alone. Removals come before the other changes.
    Remove,
}

#[derive(Clone)]
struct Table {
    relation: usize,
    keys: usize,
    merge: Arc<Merge>,
    /// The words of each kind of [`Write`] that waits. A removal has a dummy output.
    waiting: [Vec<u32>; 3],
}

#[derive(Clone, Default)]
pub(super) struct Tables {
    tables: Vec<Table>,
    /// Those with changes waiting.
    pub written: Vec<usize>,
    pub entries: usize,
}

impl Tables {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }
}

impl EGraph {
    /// Makes an empty table with this many keys.
    pub fn add_table(&mut self, keys: usize, merge: Merge) -> Result<TableId> {
        let op = self.tables.tables.len() as u32;
        let relation = self.relation_for(Schema {
            op,
            arity: keys,
            layout: Layout::Table,
            has_subsumed: false,
        });
        let table = Table { relation, keys, merge: Arc::new(merge), waiting: Default::default() };
        memory::push(&mut self.tables.tables, table).map(|()| TableId(op))
    }

    /// A table's place in the index, if it has this many keys.
    pub(crate) fn relation_of(&self, table: TableId, keys: usize) -> Result<usize> {
        match self.tables.tables.get(table.0 as usize) {
            Some(found) if found.keys == keys => Ok(found.relation),
            _ => refuse!("this graph has no table {} with {keys} keys", table.0),
        }
    }

    fn stored(&self, table: TableId) -> Option<&Relation> {
        Some(&self.index.relations[self.tables.tables.get(table.0 as usize)?.relation])
    }

    /// A table's output for these keys, as of the last rebuild.
    pub fn get(&self, table: TableId, keys: &[ClassId]) -> Option<ClassId> {
        let relation = self.stored(table).filter(|relation| relation.schema.arity == keys.len())?;
        let found = relation.output(bytemuck::cast_slice(keys)).or_else(|| {
            let keys = keys.iter().map(|&key| self.find(key).map(|key| key.0));
            relation.output(&keys.collect::<Option<Vec<u32>>>()?)
        });
        found.map(ClassId)
    }

    /// A table's entries as of the last rebuild, each as its output and then its keys.
    pub fn entries(&self, table: TableId) -> impl Iterator<Item = &[ClassId]> {
        let tuples = self.stored(table).into_iter().map(|relation| &relation.tuples);
        let entries = tuples.flat_map(|tuples| tuples.words.chunks_exact(tuples.width));
        entries.filter(|entry| entry[0] != STRUCK).map(bytemuck::cast_slice)
    }

    /// How many entries that is.
    pub fn table_len(&self, table: TableId) -> usize {
        self.stored(table).map_or(0, Relation::live)
    }

    /// Gives the keys an output at the next rebuild. If they have one, the two are merged.
    pub fn set(&mut self, table: TableId, keys: &[ClassId], output: ClassId) -> Result<()> {
        self.relation_of(table, keys.len())?;
        self.set_many(table, &[&[output], keys].concat())
    }

    /// As [`set`](Self::set), for entries one after another, each as its output and then its keys.
    pub fn set_many(&mut self, table: TableId, entries: &[ClassId]) -> Result<()> {
        let width = self.stored(table).map(|relation| relation.tuples.width);
        let words = bytemuck::cast_slice(entries);
        if width.is_none_or(|width| !entries.len().is_multiple_of(width)) {
            refuse!("{} classes aren't whole entries of table {}", entries.len(), table.0);
        } else if let Some(place) = self.first_unknown(words) {
            refuse!("an entry names class {}, which has no row", words[place]);
        }
        self.write(table, Write::Set, words)
    }

    /// Removes the entry with these keys at the next rebuild, before any is set.
    pub fn remove(&mut self, table: TableId, keys: &[ClassId]) -> Result<()> {
        self.relation_of(table, keys.len())?;
        let keys = keys.iter().map(|&key| self.find(key).unwrap_or(key).0);
        self.write(table, Write::Remove, &[0].into_iter().chain(keys).collect::<Vec<u32>>())
    }

    /// Queues whole entries.
    pub(crate) fn write(&mut self, table: TableId, kind: Write, words: &[u32]) -> Result<()> {
        let waiting = &mut self.tables.tables[table.0 as usize].waiting;
        if waiting.iter().all(Vec::is_empty) {
            self.tables.written.push(table.0 as usize);
        }
        memory::reserve(&mut waiting[kind as usize], words.len())?;
        waiting[kind as usize].extend_from_slice(words);
        Ok(())
    }

    /// The entries of all tables, as of the last rebuild.
    pub fn num_entries(&self) -> usize {
        self.tables.entries
    }

    /// The entries that wait for it, some of which may be there already.
    pub(crate) fn num_waiting_entries(&self) -> usize {
        let written = self.tables.written.iter().map(|&table| &self.tables.tables[table]);
        written.map(|t| t.waiting[..2].iter().map(Vec::len).sum::<usize>() / (1 + t.keys)).sum()
    }

    /// Removals name entries by the ids that the index has, so they come before its update.
    pub(super) fn apply_removals(&mut self) -> Result<()> {
        for &table in &self.tables.written {
            let Table { relation, keys, waiting: [_, inserts, removals], .. } =
                &mut self.tables.tables[table];
            if removals.is_empty() {
                continue;
            }
            let removed = Arc::make_mut(&mut self.index).edit(*relation, |relation, _| {
                let absent =
                    inserts.chunks_exact(1 + *keys).filter(|e| relation.output(&e[1..]).is_none());
                *inserts = absent.flatten().copied().collect();
                let removals = removals.chunks_exact(1 + *keys);
                removals.map(|entry| relation.strike(&entry[1..], |_| true)).sum::<Result<usize>>()
            })?;
            removals.clear();
            self.counts.deletions += removed;
            self.tables.entries -= removed;
        }
        Ok(())
    }

    /// As in egglog, an output that is set meets the old one before the unions that came with it
    /// reach the table. The merge then runs even if those unions have made the two equal.
    pub(super) fn merge_before_unions(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        if self.classes.changes.as_ref().is_none_or(|changes| changes.merged.is_empty()) {
            return outcome;
        }
        for table in self.tables.written.clone() {
            let Table { relation, keys, ref mut waiting, .. } = self.tables.tables[table];
            let (entries, mut left) =
                (std::mem::take(&mut waiting[Write::Set as usize]), Vec::new());
            for entry in entries.chunks_exact(1 + keys) {
                let old = self.index.relations[relation].output(&entry[1..]);
                let leader = |id| self.representative(ClassId(id));
                if old.is_some_and(|old| old != entry[0] && leader(old) == leader(entry[0])) {
                    outcome = outcome.and(self.merge_entry(table, entry));
                } else {
                    left.extend_from_slice(entry);
                }
            }
            self.tables.tables[table].waiting[Write::Set as usize].extend(left);
        }
        outcome
    }

    /// Takes in the entries that wait, after those that merges changed in these relations. If a
    /// merge fails, its entry keeps the old output, and the first such error is returned.
    pub(super) fn commit_tables(&mut self, renewed: &[usize]) -> Result<()> {
        // Every table is whole again before any merge runs, since a merge may read them.
        let mut clashes: Vec<(usize, Vec<u32>)> = Vec::new();
        for &place in renewed {
            let relation = &mut Arc::make_mut(&mut self.index).relations[place];
            let (table, entries) =
                (relation.schema.op as usize, std::mem::take(&mut relation.pending));
            self.tables.entries -= entries.len() / relation.tuples.width;
            self.insert_entries(table, &entries, &mut clashes)?;
        }
        for table in std::mem::take(&mut self.tables.written) {
            for kind in [Write::Insert, Write::Set] {
                let mut entries =
                    std::mem::take(&mut self.tables.tables[table].waiting[kind as usize]);
                if self.counts.merges > 0 {
                    entries.iter_mut().for_each(|id| *id = self.representative(ClassId(*id)).0);
                }
                self.counts.edits += self.insert_entries(table, &entries, &mut clashes)?;
            }
        }
        let mut outcome = Ok(());
        for (table, entries) in clashes {
            for entry in entries.chunks_exact(1 + self.tables.tables[table].keys) {
                outcome = outcome.and(self.merge_entry(table, entry));
            }
        }
        outcome
    }

    /// Adds the entries whose keys are new, and counts them. Those to merge go into `clashes`.
    fn insert_entries(
        &mut self,
        table: usize,
        entries: &[u32],
        clashes: &mut Vec<(usize, Vec<u32>)>,
    ) -> Result<usize> {
        if entries.is_empty() {
            return Ok(0);
        }
        let (Table { relation, merge, .. }, mut left) = (&self.tables.tables[table], Vec::new());
        let clash = |old: u32, entry: &[u32]| {
            if !merge.is_idempotent || old != entry[0] {
                memory::reserve(&mut left, entry.len())?;
                left.extend_from_slice(entry);
            }
            Ok(())
        };
        let added = Arc::make_mut(&mut self.index)
            .edit(*relation, |r, epoch| r.insert(epoch, entries, clash))?;
        clashes.extend((!left.is_empty()).then_some((table, left)));
        self.tables.entries += added;
        Ok(added)
    }

    fn merge_entry(&mut self, table: usize, entry: &[u32]) -> Result<()> {
        let Table { relation, ref merge, .. } = self.tables.tables[table];
        let Some(old) = self.index.relations[relation].output(&entry[1..]) else { return Ok(()) };
        if merge.is_idempotent && old == entry[0] {
            return Ok(());
        }
        let (merge, outputs) = (Arc::clone(merge), [old, entry[0]].map(ClassId));
        let value = merge.expression.evaluate(&mut Access::Write(self), &outputs)?;
        let value = value.ok_or_else(|| Error::Failed("a table's merge has no value".into()))?;
        let merged = self.add_leaf(&value)?.0;
        if merged != old {
            Arc::make_mut(&mut self.index).edit(relation, |relation, epoch| {
                relation.strike(&entry[1..], |_| true)?;
                relation.insert(epoch, &[&[merged], &entry[1..]].concat(), |_, _| Ok(()))
            })?;
            self.counts.edits += 1;
        }
        Ok(())
    }
}
