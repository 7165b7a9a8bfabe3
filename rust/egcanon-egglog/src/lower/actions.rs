//! Lowers a rule's actions.

use std::ops::Range;

use super::Lowering;
use super::calls::{Call, panicked};
use crate::check::{Op, TermId};
use crate::error::Result;
use crate::scope::{FunctionId, Scope, Storage};

impl Lowering<'_> {
    pub(super) fn actions(&mut self, ids: Range<TermId>) -> Result<()> {
        let terms = self.terms;
        // A value that only one primitive takes stays in a register, and never becomes a leaf.
        let mut uses = vec![0; ids.end];
        for id in ids.clone() {
            let weight = if terms.list[id].overload().is_some() { 1 } else { 2 };
            terms.arguments(id).iter().for_each(|&term| uses[self.groups.leader(term)] += weight);
        }
        for id in ids {
            match &terms.list[id].op {
                Op::Literal(_) | Op::Global(_) => self.constant(id)?,
                Op::Call(function) => self.call(id, *function)?,
                Op::Primitive(overloads, chosen) => {
                    let Scope { sorts, graph, .. } = &mut *self.scope;
                    if let Some(op) = overloads[*chosen].row(sorts, graph)? {
                        let children = self.variables(terms.arguments(id))?;
                        self.binding(id).variable = Some(self.rule.add(op, &children));
                    } else {
                        self.binding(id).definition = Some(id);
                        if uses[id] != 1 {
                            self.variable(id)?;
                        }
                    }
                }
                Op::Panic(message) => {
                    let mut draft = self.draft();
                    draft.call(Call::Fail(panicked(message)), Vec::new());
                    self.rule.evaluate(draft.expression, &[]);
                }
                _ => self.change(id)?,
            }
        }
        Ok(())
    }

    fn call(&mut self, id: TermId, function: FunctionId) -> Result<()> {
        let keys = self.variables(self.terms.arguments(id))?;
        match self.scope.function(function).storage {
            Storage::Constructor(op) => self.binding(id).variable = Some(self.rule.add(op, &keys)),
            Storage::Relation(table, _) => {
                let present = self.present();
                self.rule.insert(table, &keys, present);
            }
            Storage::Function(_) => {
                self.binding(id).definition = Some(id);
                self.variable(id)?;
            }
        }
        Ok(())
    }

    fn change(&mut self, id: TermId) -> Result<()> {
        let arguments = self.variables(self.terms.arguments(id))?;
        let storage = |function| self.scope.function(function).storage;
        match (&self.terms.list[id].op, &arguments[..]) {
            (Op::Union, &[left, right]) => self.rule.union(left, right),
            (&Op::Set(function), &[ref keys @ .., output]) => {
                let Storage::Function(table) = storage(function) else {
                    unreachable!("only a function is set")
                };
                self.rule.set(table, keys, output);
            }
            (&Op::Delete(function), keys) => match storage(function) {
                Storage::Constructor(op) => self.rule.delete(op, keys),
                Storage::Relation(table, _) | Storage::Function(table) => {
                    self.rule.remove(table, keys)
                }
            },
            // A row that is missing is added, subsumed.
            (&Op::Subsume(function), keys) => match storage(function) {
                Storage::Constructor(op) => {
                    self.rule.add(op, keys);
                    self.rule.subsume(op, keys);
                }
                Storage::Relation(table, _) | Storage::Function(table) => {
                    let subsumed = self.rule.fixed(self.scope.subsumed);
                    self.rule.set(table, keys, subsumed);
                }
            },
            _ => unreachable!("the term is an action"),
        }
        Ok(())
    }
}
