//! Lowers facts to atoms, filters and computed columns.

use egcanon::{Instruction, Value};

use super::calls::Call;
use super::{Binding, Lowering, Matching};
use crate::check::{Op, TermId};
use crate::error::{Error, Result};
use crate::scope::{FunctionId, Storage};
use crate::sorts::SortId;

impl Binding {
    fn is_grounded(&self) -> bool {
        self.constant.is_some() || self.variable.is_some() || self.definition.is_some()
    }
}

impl Lowering<'_> {
    pub(super) fn query(&mut self, end: usize) -> Result<()> {
        let list = &self.terms.list[..end];
        for (id, term) in list.iter().enumerate() {
            if matches!(term.op, Op::Literal(_) | Op::Global(_)) {
                self.constant(id)?;
            }
        }
        let mut primitives = Vec::new();
        for (id, term) in list.iter().enumerate() {
            match term.op {
                Op::Call(function) => self.atom(id, function)?,
                Op::Primitive(..) => primitives.push(id),
                _ => {}
            }
        }
        self.primitives(primitives, end)
    }

    /// Binds a group to a literal or a global. If it has one already, the two must be equal.
    pub(super) fn constant(&mut self, id: TermId) -> Result<()> {
        if !self.binding(id).is_grounded() {
            self.binding(id).constant = Some(id);
            return Ok(());
        }
        let class = match &self.terms.list[id].op {
            Op::Literal(value) => self.scope.graph.add_leaf(value)?,
            Op::Global(class) => *class,
            _ => unreachable!("the term is a constant"),
        };
        let (first, second) = (self.variable(id)?, self.rule.fixed(class));
        self.rule.equate(first, second);
        Ok(())
    }

    /// The variable for a column of an atom.
    fn column(&mut self, term: TermId) -> Result<egcanon::saturate::Variable> {
        if !self.binding(term).is_grounded() {
            let variable = self.rule.variable();
            *self.binding(term) =
                Binding { variable: Some(variable), is_in_atom: true, ..Binding::default() };
        }
        self.variable(term)
    }

    fn atom(&mut self, id: TermId, function: FunctionId) -> Result<()> {
        self.keys.clear();
        for &key in self.terms.arguments(id) {
            let variable = self.column(key)?;
            self.keys.push(variable);
        }
        match self.scope.function(function).storage {
            Storage::Constructor(op) => {
                let class = self.column(id)?;
                self.rule.row(op, class, &self.keys);
            }
            Storage::Function(table) => {
                let output = self.column(id)?;
                self.rule.entry(table, output, &self.keys);
            }
            Storage::Relation(table, op) => {
                let is_check = self.matching == Matching::Check;
                let output = if is_check { self.rule.variable() } else { self.present() };
                self.rule.entry(table, output, &self.keys);
                // The row is equated to a global, or else its value is never read.
                if self.binding(id).constant.is_some() {
                    let global = self.variable(id)?;
                    self.rule.row(op, global, &self.keys);
                } else {
                    self.binding(id).definition = Some(id);
                }
            }
        }
        Ok(())
    }

    /// Takes each call of a primitive once its arguments are grounded. It defines its group if
    /// nothing else does, and otherwise it is a test.
    fn primitives(&mut self, mut waiting: Vec<TermId>, end: usize) -> Result<()> {
        let terms = self.terms;
        let (mut definitions, mut tests) = (Vec::new(), Vec::new());
        // By leader: whether a test or a definition writes the group out, and so needs its value.
        let mut is_used = vec![false; if waiting.is_empty() { 0 } else { end }];
        loop {
            let count = waiting.len();
            waiting.retain(|&call| {
                if !terms.arguments(call).iter().all(|&term| self.binding(term).is_grounded()) {
                    return true;
                }
                terms
                    .arguments(call)
                    .iter()
                    .for_each(|&term| is_used[self.groups.leader(term)] = true);
                if self.binding(call).is_grounded() {
                    is_used[self.groups.leader(call)] = true;
                    tests.push(call);
                } else {
                    self.binding(call).definition = Some(call);
                    definitions.push(call);
                }
                false
            });
            if waiting.len() == count {
                break;
            }
        }
        let is_variable = |&id: &TermId| matches!(terms.list[id].op, Op::Variable);
        if let Some(loose) =
            (0..end).filter(is_variable).find(|&id| !self.binding(id).is_grounded())
        {
            return Err(self.ungrounded(loose));
        }
        definitions.retain(|&call| !is_used[self.groups.leader(call)]);
        definitions.into_iter().try_for_each(|call| self.require_value(call))?;
        tests.into_iter().try_for_each(|call| self.test(call))
    }

    fn ungrounded(&self, variable: TermId) -> Error {
        let form = self.command.at(self.terms.list[variable].node);
        let message = format!(
            "{} is ungrounded: a variable must be a column of a constructor, relation or function \
             in the query, or be equal to a value that is computed from such",
            form.quoted()
        );
        form.error(message).catchable()
    }

    fn require_value(&mut self, call: TermId) -> Result<()> {
        let mut draft = self.draft();
        self.write(&mut draft, call)?;
        // A filter turns down false, but to egglog a fact holds if it has any value.
        if self.terms.list[call].sort() != SortId::UNIT {
            draft.expression.push(Instruction::Literal(Value::Bool(true)));
        }
        self.rule.filter(draft.expression, &draft.arguments);
        Ok(())
    }

    /// Requires a call's value to be that of its group.
    fn test(&mut self, call: TermId) -> Result<()> {
        let mut draft = self.draft();
        for &argument in self.terms.arguments(call) {
            self.write(&mut draft, argument)?;
        }
        let value = self.write_call(&mut draft, call)?;
        match *self.binding(call) {
            Binding { variable: Some(result), is_in_atom: true, .. }
                if !draft.arguments.contains(&result) =>
            {
                self.rule.compute(draft.expression, &draft.arguments, result);
            }
            _ => {
                let wanted = self.write(&mut draft, call)?;
                draft.call(Call::Same, vec![value, wanted]);
                self.rule.filter(draft.expression, &draft.arguments);
            }
        }
        Ok(())
    }
}
