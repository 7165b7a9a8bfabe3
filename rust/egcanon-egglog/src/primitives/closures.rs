//! Function values: `unstable-fn` makes one, and `unstable-app` applies it.
//!
//! A function value is a row over the arguments that it has captured. The row's operator is a
//! [`Closure`], which says what to call.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use egcanon::{Container, EGraph, Error, OpId, Result, TableId};
use egcanon::{Object, Operators, Value};

use super::call::{Call, classes, hash};
use super::signature::Arity::Applied;
use super::signature::Slot::{Item, This};
use super::signature::{Definition, Family, define};
use super::{Body, Context, Overload, Primitives};
use crate::sorts::{Kind, SortId, Sorts};

/// How many function values may be applied within one another.
const MAX_DEPTH: usize = 100;

const FUNCTION: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::Function { .. });

pub(super) const ALL: &[Definition] =
    &[define("unstable-app", FUNCTION, &[This], Item, |call, x| call.apply(&x[0], &x[1..]))
        .taking(Applied)];

/// What the name in an `unstable-fn` stands for.
#[derive(Clone)]
pub(crate) enum Callee {
    Constructor(OpId),
    Table(TableId),
    Primitive(Box<Overload>),
}

/// The operator of a function value.
#[derive(Clone)]
pub(crate) struct Closure {
    pub name: Arc<str>,
    /// The function sort that it belongs to.
    pub sort: SortId,
    pub captured: Vec<SortId>,
    output: SortId,
    pub(super) callee: Callee,
}

impl Closure {
    pub fn of(op: OpId, operators: &Operators) -> Option<&Self> {
        operators.value(op).as_object()
    }

    pub(super) fn declare(self: &Arc<Self>, graph: &mut EGraph) -> Result<OpId> {
        let op = graph.operators_mut().intern(&Value::Object(self.clone()))?;
        graph.declare_container(op, Container::Sequence);
        Ok(op)
    }

    fn key(&self) -> (&str, SortId, &[SortId]) {
        (&self.name, self.sort, &self.captured)
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unstable-fn {}", SortId::STRING.show(&Value::Text(self.name.clone())))
    }
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl Object for Closure {
    fn exact_hash(&self) -> u64 {
        hash(self.key())
    }

    fn is_same(&self, other: &dyn Object) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| other.key() == self.key())
    }
}

impl Primitives {
    /// The signatures of `(unstable-fn "name" ...)` with this many captured arguments, which are
    /// their inputs. `table` has the inputs and output of the constructor or function of that
    /// name. Without it, the name is a primitive's.
    pub fn closures(
        &mut self,
        sorts: &Sorts,
        name: &str,
        table: Option<(&[SortId], SortId, Callee)>,
        captured: usize,
    ) -> Vec<Overload> {
        let mut overloads = Vec::new();
        for sort in sorts.ids() {
            let Kind::Function { inputs: wanted, output } = sorts.kind(sort) else { continue };
            let mut offer = |inputs: &[SortId], found: SortId, callee: Callee| {
                if found != *output || inputs.get(captured..) != Some(wanted) {
                    return;
                }
                let inputs = inputs[..captured].to_vec();
                let (name, captured) = (name.into(), inputs.clone());
                let closure = Closure { name, sort, captured, output: found, callee };
                let (needs, body) = (Context::PURE, Body::Closure(Arc::new(closure)));
                let needs_calling_thread = false;
                overloads.push(Overload {
                    inputs,
                    output: sort,
                    needs,
                    body,
                    needs_calling_thread,
                });
            };
            if let Some((inputs, found, callee)) = &table {
                offer(inputs, *found, callee.clone());
                continue;
            }
            for target in self.overloads(sorts, name, captured + wanted.len()).iter() {
                offer(&target.inputs, target.output, Callee::Primitive(Box::new(target.clone())));
            }
        }
        overloads
    }
}

impl Call<'_, '_> {
    /// A function value's operator, and what it has captured.
    pub fn closure(&self, function: &Value) -> (Arc<Closure>, Vec<Value>) {
        let (op, captured) = self.open(function);
        let Value::Object(object) = self.access.graph().operators().value(op) else {
            unreachable!("the value is a function")
        };
        let object: Arc<dyn Any + Send + Sync> = object.clone();
        (object.downcast().expect("the value is a function"), captured)
    }

    pub fn apply(&mut self, function: &Value, arguments: &[Value]) -> Result<Option<Value>> {
        let (closure, mut all) = self.closure(function);
        let (needs, why) = match &closure.callee {
            Callee::Table(_) => (Context { reads: true, writes: false }, "needs a :naive rule"),
            Callee::Constructor(_) => (Context::WRITE, "can't be part of a query"),
            Callee::Primitive(target) => (target.needs, "needs an action of a :naive rule"),
        };
        if !self.context.allows(needs) {
            return Err(Error::Failed(format!("applying ({closure}) {why}")));
        }
        if let Callee::Primitive(target) = &closure.callee {
            for (value, &sort) in all.iter_mut().zip(&closure.captured) {
                *value = self.load(value, sort);
            }
            all.extend_from_slice(arguments);
            return self.run(target, &all);
        }
        all.extend(self.store_all(arguments)?);
        let Some(keys) = classes(&all) else { return Ok(None) };
        let class = match closure.callee {
            Callee::Table(table) => self.access.graph().get(table, &keys),
            Callee::Constructor(op) => {
                Some(self.access.row(op, &keys)?.ok_or_else(Self::needs_to_write)?)
            }
            Callee::Primitive(_) => None,
        };
        Ok(class.map(|class| self.load(&Value::Class(class), closure.output)))
    }

    fn run(&mut self, target: &Overload, arguments: &[Value]) -> Result<Option<Value>> {
        if self.depth == MAX_DEPTH {
            let text = format!("function values were applied over {MAX_DEPTH} levels deep");
            return Err(Error::Failed(text));
        }
        let (context, depth) = (self.context, self.depth + 1);
        match &target.body {
            Body::Builtin(definition, layout) => (definition.run)(
                &mut Call { access: self.access, layout, context, depth },
                arguments,
            ),
            Body::User(primitive) => primitive.call(self.access, arguments),
            Body::Closure(_) => unreachable!("`unstable-fn` has no overloads to name"),
        }
    }
}
