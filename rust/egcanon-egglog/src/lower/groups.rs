//! Finds the terms of a rule that have one value in every match.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::check::{Op, TermId, Terms};
use crate::error::Result;
use crate::scope::Scope;
use crate::syntax::Form;

/// A partition of a rule's terms. Each group's leader is its first term.
pub(super) struct Groups {
    parents: Vec<TermId>,
    /// Whether a term repeats an earlier literal, global or call of a table, and so adds nothing.
    is_repeat: Vec<bool>,
}

impl Groups {
    pub fn new(
        scope: &Scope,
        terms: &Terms,
        command: Form,
        query_end: usize,
        end: usize,
    ) -> Result<Self> {
        let mut groups = Self { parents: (0..end).collect(), is_repeat: vec![false; end] };
        for id in 0..query_end {
            if let (Op::Equal, &[left, right]) = (&terms.list[id].op, terms.arguments(id)) {
                groups.join(left, right);
            }
        }
        groups.join_keys_of_relations(scope, terms, command, query_end)?;
        groups.join_repeats(terms);
        for id in 0..end {
            groups.parents[id] = groups.parents[groups.parents[id]];
        }
        Ok(groups)
    }

    pub fn leader(&self, term: TermId) -> TermId {
        self.parents[term]
    }

    pub fn is_repeat(&self, term: TermId) -> bool {
        self.is_repeat[term]
    }

    fn find(&mut self, mut term: TermId) -> TermId {
        while self.parents[term] != term {
            self.parents[term] = self.parents[self.parents[term]];
            term = self.parents[term];
        }
        term
    }

    fn join(&mut self, a: TermId, b: TermId) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// A relation's rows never merge, so two of them are equal only if their keys are.
    fn join_keys_of_relations(
        &mut self,
        scope: &Scope,
        terms: &Terms,
        command: Form,
        end: usize,
    ) -> Result<()> {
        let mut first_calls = hashbrown::HashMap::new();
        for (id, term) in terms.list[..end].iter().enumerate() {
            let Op::Call(relation) = term.op else { continue };
            if term.sort() != scope.relation_sort {
                continue;
            }
            let (first, its_relation) = *first_calls.entry(self.find(id)).or_insert((id, relation));
            if its_relation != relation {
                return Err(command.at(term.node).error("rows of two relations can't be equal"));
            }
            for (&a, &b) in terms.arguments(first).iter().zip(terms.arguments(id)) {
                self.join(a, b);
            }
        }
        Ok(())
    }

    /// One pass of hash-consing. A repeat that it misses costs an atom, and changes no result.
    fn join_repeats(&mut self, terms: &Terms) {
        let state = DefaultHashBuilder::default();
        let mut seen: HashTable<(u64, TermId)> = HashTable::with_capacity(self.parents.len());
        for id in 0..self.parents.len() {
            let mut hasher = state.build_hasher();
            match &terms.list[id].op {
                Op::Literal(value) => value.hash(&mut hasher),
                Op::Global(class) => class.hash(&mut hasher),
                Op::Call(function) => {
                    function.hash(&mut hasher);
                    terms
                        .arguments(id)
                        .iter()
                        .for_each(|&term| hasher.write_usize(self.find(term)));
                }
                _ => continue,
            }
            let hash = hasher.finish();
            let is_same = |&(its_hash, other): &(u64, TermId)| {
                let mut pairs = terms.arguments(id).iter().zip(terms.arguments(other));
                its_hash == hash
                    && match (&terms.list[id].op, &terms.list[other].op) {
                        (Op::Literal(a), Op::Literal(b)) => a == b,
                        (Op::Global(a), Op::Global(b)) => a == b,
                        (Op::Call(a), Op::Call(b)) => {
                            a == b && pairs.all(|(&a, &b)| self.find(a) == self.find(b))
                        }
                        _ => false,
                    }
            };
            match seen.entry(hash, is_same, |entry| entry.0) {
                Entry::Occupied(earlier) => {
                    self.join(earlier.get().1, id);
                    self.is_repeat[id] = true;
                }
                Entry::Vacant(free) => drop(free.insert((hash, id))),
            }
        }
    }
}
