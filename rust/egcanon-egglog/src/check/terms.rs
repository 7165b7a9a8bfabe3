//! A command's expressions, facts and actions, with their sorts.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use egcanon::{ClassId, Value};
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::primitives::Overload;
use crate::scope::FunctionId;
use crate::sorts::SortId;
use crate::syntax::BySymbol;

/// Clearing a hash table takes time by its capacity, so a larger one is dropped instead.
const MAX_KEPT_CAPACITY: usize = 1024;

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
/// An expression that is written twice is one term, unless its sort depends on where it stands.
///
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
    /// The terms that a later one may turn out to repeat, with their hashes.
    shared: HashTable<(u64, TermId)>,
    hasher: DefaultHashBuilder,
}

impl Terms {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.arguments.clear();
        self.stack.clear();
        self.undecided.clear();
        self.command += 1;
        if self.shared.capacity() > MAX_KEPT_CAPACITY {
            self.shared = HashTable::new();
        }
        self.shared.clear();
    }

    pub fn arguments(&self, term: TermId) -> &[TermId] {
        let Range { start, end } = self.list[term].arguments;
        &self.arguments[start as usize..end as usize]
    }

    /// Adds a term whose arguments are the top `arity` of the stack.
    pub(super) fn push(&mut self, op: Op, sort: Option<SortId>, arity: usize, node: u32) -> TermId {
        let start = self.arguments.len() as u32;
        let rest = self.stack.len() - arity;
        self.arguments.extend(self.stack[rest..].iter().copied());
        self.stack.truncate(rest);
        self.list.push(Term { op, sort, arguments: start..self.arguments.len() as u32, node });
        self.list.len() - 1
    }

    /// Takes back the last term if it repeats an earlier one, and returns whichever stays. Its
    /// sort must be known, and its value must depend on its arguments alone.
    pub(super) fn share_last(&mut self) -> TermId {
        let id = self.list.len() - 1;
        let (term, arguments) = (&self.list[id], self.arguments(id));
        let mut hasher = self.hasher.build_hasher();
        match &term.op {
            Op::Literal(value) => value.hash(&mut hasher),
            Op::Global(class) => class.hash(&mut hasher),
            Op::Call(function) => function.hash(&mut hasher),
            Op::Primitive(overloads, _) => overloads.as_ptr().hash(&mut hasher),
            _ => return id,
        }
        arguments.iter().for_each(|&argument| hasher.write_u32(argument as u32));
        let hash = hasher.finish();
        let is_same = |&(_, earlier): &(u64, TermId)| {
            let has_same_op = match (&term.op, &self.list[earlier].op) {
                (Op::Literal(a), Op::Literal(b)) => a == b && term.sort == self.list[earlier].sort,
                (Op::Global(a), Op::Global(b)) => a == b,
                (Op::Call(a), Op::Call(b)) => a == b,
                (Op::Primitive(a, i), Op::Primitive(b, j)) => Arc::ptr_eq(a, b) && i == j,
                _ => false,
            };
            has_same_op && arguments.iter().eq(self.arguments(earlier))
        };
        if let Some(&(_, earlier)) = self.shared.find(hash, is_same) {
            self.arguments.truncate(term.arguments.start as usize);
            self.list.truncate(id);
            return earlier;
        }
        self.shared.insert_unique(hash, (hash, id), |entry| entry.0);
        id
    }
}
