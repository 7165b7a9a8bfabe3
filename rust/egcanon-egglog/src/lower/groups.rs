//! Finds the terms of a rule that have one value in every match.

use hashbrown::HashMap;

use crate::check::{Op, TermId, Terms};
use crate::error::Result;
use crate::scope::Scope;
use crate::syntax::Form;

/// A partition of a rule's terms. Each group's leader is its first term.
pub(super) struct Groups {
    parents: Vec<TermId>,
}

impl Groups {
    pub fn new(
        scope: &Scope,
        terms: &Terms,
        command: Form,
        query_end: usize,
        end: usize,
    ) -> Result<Self> {
        let mut groups = Self { parents: (0..end).collect() };
        for id in 0..query_end {
            if let (Op::Equal, &[left, right]) = (&terms.list[id].op, terms.arguments(id)) {
                groups.join(left, right);
            }
        }
        groups.join_keys_of_relations(scope, terms, command, query_end)?;

        for id in 0..end {
            groups.parents[id] = groups.parents[groups.parents[id]];
        }
        Ok(groups)
    }

    pub fn leader(&self, term: TermId) -> TermId {
        self.parents[term]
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
        let mut first_calls = HashMap::new();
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
}
