//! Runs top-level actions and expressions straight on the graph, with no rule in between.

use egcanon::{Access, ClassId, Stop, Value};

use crate::check::{Op, TermId, Terms};
use crate::error::{Error, Result};
use crate::lower::{no_value, panicked};
use crate::primitives::Context;
use crate::scope::{FunctionId, Scope, Storage};
use crate::syntax::Form;

/// Runs one command's terms. Its lists are kept only to spare allocations.
#[derive(Default)]
pub(crate) struct Evaluator {
    /// Each term's value.
    values: Vec<Value>,
    classes: Vec<ClassId>,
}

impl Evaluator {
    /// Runs all the terms. Rows of relations wait for the next rebuild, since they can't fail.
    pub fn run(
        &mut self,
        scope: &mut Scope,
        terms: &Terms,
        command: Form,
        stop: Stop,
    ) -> Result<()> {
        self.values.clear();
        for (id, term) in terms.list.iter().enumerate() {
            let value = self.term(scope, terms, id, stop);
            let form = command.at(term.node);
            let value = value.map_err(|error| form.blame(error))?;
            let no_value = || form.blame(Error::run(format!("{} has no value", form.quoted())));
            self.values.push(value.ok_or_else(no_value)?);
        }
        Ok(())
    }

    /// The value of a term that has run.
    pub fn value(&self, term: TermId) -> &Value {
        &self.values[term]
    }

    /// The class of a term that has run.
    pub fn class(&mut self, scope: &mut Scope, terms: &Terms, term: TermId) -> Result<ClassId> {
        if let Op::Call(function) = terms.list[term].op
            && let Storage::Relation(_, op) = scope.function(function).storage
        {
            self.load(scope, terms.arguments(term))?;
            return scope.add_row(op, &self.classes);
        }
        Ok(scope.graph.add_leaf(&self.values[term])?)
    }

    fn load(&mut self, scope: &mut Scope, arguments: &[TermId]) -> Result<()> {
        self.classes.clear();
        for &argument in arguments {
            self.classes.push(match &self.values[argument] {
                Value::Class(class) => *class,
                value => scope.graph.add_leaf(value)?,
            });
        }
        Ok(())
    }

    fn term(
        &mut self,
        scope: &mut Scope,
        terms: &Terms,
        id: TermId,
        stop: Stop,
    ) -> Result<Option<Value>> {
        let arguments = terms.arguments(id);
        match &terms.list[id].op {
            Op::Literal(value) => Ok(Some(value.clone())),
            Op::Global(class) => Ok(Some(Value::Class(*class))),
            Op::Primitive(overloads, chosen) => {
                let Scope { sorts, graph, .. } = scope;
                let primitive = overloads[*chosen].primitive(sorts, graph, Context::FULL)?;
                let values: Vec<_> =
                    arguments.iter().map(|&term| self.values[term].clone()).collect();
                let value = primitive.call(&mut Access::Write(graph), &values)?;
                if overloads[*chosen].needs.writes {
                    graph.rebuild(stop)?;
                }
                Ok(value)
            }
            Op::Panic(message) => Err(Error::run(panicked(message))),
            Op::Call(function) => {
                self.load(scope, arguments)?;
                self.call(scope, *function).map(Some)
            }
            change => {
                self.load(scope, arguments)?;
                self.change(scope, change, stop)?;
                Ok(Some(crate::sorts::UNIT))
            }
        }
    }

    fn call(&mut self, scope: &mut Scope, id: FunctionId) -> Result<Value> {
        let function = scope.function(id);
        match function.storage {
            Storage::Constructor(op) => Ok(Value::Class(scope.add_row(op, &self.classes)?)),
            Storage::Relation(..) => {
                scope.insert_row(id, &self.classes, None)?;
                Ok(crate::sorts::UNIT)
            }
            Storage::Function(table) => match scope.graph.get(table, &self.classes) {
                Some(output) => Ok(scope.value_of(function.output, output)),
                None => Err(Error::run(no_value(&function.name))),
            },
        }
    }

    fn change(&mut self, scope: &mut Scope, change: &Op, stop: Stop) -> Result<()> {
        match (change, &self.classes[..]) {
            (Op::Union, &[left, right]) => drop(scope.graph.union(left, right)?),
            (&Op::Set(id), &[ref keys @ .., output]) => scope.insert_row(id, keys, Some(output))?,
            (&Op::Delete(id), keys) => {
                // A rebuild makes its removals first, so the rows before this one must be in.
                scope.graph.rebuild(stop)?;
                match scope.function(id).storage {
                    Storage::Constructor(op) => drop(scope.graph.delete(op, keys)?),
                    Storage::Relation(table, _) | Storage::Function(table) => {
                        scope.graph.remove(table, keys)?;
                    }
                }
            }
            (&Op::Subsume(id), keys) => {
                scope.insert_row(id, keys, Some(scope.subsumed))?;
                if let Storage::Constructor(op) = scope.function(id).storage {
                    scope.graph.subsume(op, keys)?;
                }
            }
            _ => unreachable!("the term is an action"),
        }
        scope.graph.rebuild(stop)?;
        Ok(())
    }
}
