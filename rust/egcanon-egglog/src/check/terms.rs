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

/// 2^64 over the golden ratio.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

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

impl Op {
    /// A global or a literal, for a value as a register holds it.
    pub fn constant(value: Value) -> Self {
        if let Value::Class(class) = value { Self::Global(class) } else { Self::Literal(value) }
    }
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
    #[inline]
    pub(super) fn push(&mut self, op: Op, sort: Option<SortId>, arity: usize, node: u32) -> TermId {
        let start = self.arguments.len() as u32;
        let rest = self.stack.len() - arity;
        self.arguments.extend(self.stack[rest..].iter().copied());
        self.stack.truncate(rest);
        self.list.push(Term { op, sort, arguments: start..self.arguments.len() as u32, node });
        self.list.len() - 1
    }

    /// As [`push`](Self::push), but it returns an earlier term that is the same, if there is one.
    /// The term's value must depend on its arguments alone.
    #[inline]
    pub(super) fn push_shared(&mut self, op: Op, sort: SortId, arity: usize, node: u32) -> TermId {
        let rest = self.stack.len() - arity;
        let (arguments, mut hasher) = (&self.stack[rest..], self.hasher.build_hasher());
        match &op {
            Op::Literal(value) => value.hash(&mut hasher),
            Op::Global(class) => class.hash(&mut hasher),
            Op::Call(function) => function.hash(&mut hasher),
            Op::Primitive(overloads, _) => overloads.as_ptr().hash(&mut hasher),
            _ => unreachable!("only expressions are shared"),
        }
        let mix =
            |hash: u64, &term: &TermId| (hash ^ term as u64).wrapping_mul(MIXER).rotate_left(26);
        let hash = arguments.iter().fold(hasher.finish(), mix);
        let is_same = |&(_, earlier): &(u64, TermId)| {
            let term = &self.list[earlier];
            let has_same_op = match (&op, &term.op) {
                (Op::Literal(a), Op::Literal(b)) => a == b && term.sort == Some(sort),
                (Op::Global(a), Op::Global(b)) => a == b,
                (Op::Call(a), Op::Call(b)) => a == b,
                (Op::Primitive(a, i), Op::Primitive(b, j)) => Arc::ptr_eq(a, b) && i == j,
                _ => false,
            };
            has_same_op && arguments.iter().zip(self.arguments(earlier)).all(|(a, b)| a == b)
        };
        if let Some(&(_, earlier)) = self.shared.find(hash, is_same) {
            self.stack.truncate(rest);
            return earlier;
        }
        self.shared.insert_unique(hash, (hash, self.list.len()), |entry| entry.0);
        self.push(op, Some(sort), arity, node)
    }

    /// Pushes the last term again, shared, now that its sort is known.
    pub(super) fn share_last(&mut self) -> TermId {
        let term = self.list.pop().expect("a term has been pushed");
        self.stack.extend(self.arguments.drain(term.arguments.start as usize..));
        let (sort, arity) = (term.sort(), term.arguments.len());
        self.push_shared(term.op, sort, arity, term.node)
    }
}
