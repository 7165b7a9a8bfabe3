//! A command's expressions, facts and actions, with their sorts.

use std::ops::Range;
use std::sync::Arc;

use egcanon::{ClassId, Value};

use crate::primitives::Overload;
use crate::scope::FunctionId;
use crate::sorts::SortId;
use crate::syntax::BySymbol;

/// A term's place among a command's [`Terms`].
pub(crate) type TermId = usize;

pub(crate) enum Op {
    /// A variable of a query, or `old` or `new`. All its uses share one term.
    Variable,
    /// A value of a base sort.
    Literal(Value),
    Global(ClassId),
    Call(FunctionId),
    /// The overloads of its name, and which of them it is.
    Primitive(Arc<[Overload]>, usize),
    /// The fact `=`.
    Equal,
    /// Its arguments are the keys, and then the output.
    Set(FunctionId),
    Delete(FunctionId),
    Subsume(FunctionId),
    Union,
    Panic(Arc<str>),
}

pub(crate) struct Term {
    pub op: Op,
    /// None until it has been inferred.
    pub(super) sort: Option<SortId>,
    pub(super) arguments: Range<u32>,
    /// Its form in the command's text.
    pub node: u32,
}

impl Term {
    pub fn sort(&self) -> SortId {
        self.sort.expect("the command has been checked")
    }

    pub fn overload(&self) -> Option<&Overload> {
        match &self.op {
            Op::Primitive(overloads, chosen) => Some(&overloads[*chosen]),
            _ => None,
        }
    }
}

/// The terms of one command, each after its arguments, and actions in the order that they run.
/// One list serves command after command, so that checking seldom allocates.
#[derive(Default)]
pub(crate) struct Terms {
    pub list: Vec<Term>,
    pub(super) arguments: Vec<TermId>,
    /// The terms that have been read, and that the call around them has yet to take.
    pub(super) stack: Vec<TermId>,
    /// The terms whose sorts or overloads are still open.
    pub(super) undecided: Vec<TermId>,
    /// Each local name's term, if it is marked with the current `command`.
    pub(super) locals: BySymbol<(u64, TermId)>,
    pub(super) command: u64,
}

impl Terms {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.arguments.clear();
        self.stack.clear();
        self.undecided.clear();
        self.command += 1;
    }

    pub fn arguments(&self, term: TermId) -> &[TermId] {
        let Range { start, end } = self.list[term].arguments;
        &self.arguments[start as usize..end as usize]
    }

    /// Adds a term whose arguments are the top `arity` of the stack.
    pub(super) fn push(&mut self, op: Op, sort: Option<SortId>, arity: usize, node: u32) -> TermId {
        let start = self.arguments.len() as u32;
        self.arguments.extend(self.stack.drain(self.stack.len() - arity..));
        self.list.push(Term { op, sort, arguments: start..self.arguments.len() as u32, node });
        self.list.len() - 1
    }
}
