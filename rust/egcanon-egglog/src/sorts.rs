//! egglog's sorts, and how the engine holds a value of each.
//!
//! Every column holds classes. A value of a base sort is a leaf, and a container is a row whose
//! children are its items. In a register, a value of a base sort is that leaf's [`Value`], and
//! anything else is a [`Value::Class`].

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use egcanon::{Container, EGraph, OpId, Result};
use egcanon::{Instruction, Operators, Value};
use hashbrown::HashMap;

use crate::primitives::Closure;

/// The value of `()`. It shares a leaf with `true`, which is harmless, since columns are typed.
pub(crate) const UNIT: Value = Value::Bool(true);

/// The value of an `f64`. egglog has one zero and one NaN.
pub(crate) fn float(number: f64) -> Value {
    Value::Float(if number.is_nan() { f64::NAN } else { number + 0.0 })
}

/// Names a sort, by its place among a program's declarations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SortId(pub u32);

impl SortId {
    pub const UNIT: Self = Self(0);
    pub const STRING: Self = Self(1);
    pub const BOOL: Self = Self(2);
    pub const I64: Self = Self(3);
    pub const F64: Self = Self(4);
    pub const BIG_INT: Self = Self(5);
    pub const BIG_RAT: Self = Self(6);

    pub const BASE_NAMES: [&str; 7] = ["Unit", "String", "bool", "i64", "f64", "BigInt", "BigRat"];

    pub fn is_base(self) -> bool {
        (self.0 as usize) < Self::BASE_NAMES.len()
    }

    /// Reads an expression's argument, which is a class of this sort, into a register.
    pub fn read(self, argument: u32) -> Instruction {
        if self.is_base() { Instruction::Leaf(argument) } else { Instruction::Class(argument) }
    }

    /// A value from outside the program as this base sort holds it, if it is of this sort. An
    /// integer counts as an `f64` only if that changes nothing.
    #[inline]
    pub fn admit(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::F64, &Value::Float(number)) => Some(float(number)),
            (Self::F64, &Value::Int(number)) => {
                (number as f64 as i128 == number.into()).then(|| float(number as f64))
            }
            (Self::UNIT, Value::Bool(true))
            | (Self::STRING, Value::Text(_))
            | (Self::BOOL, Value::Bool(_))
            | (Self::I64 | Self::BIG_INT | Self::BIG_RAT, Value::Int(_))
            | (Self::BIG_INT | Self::BIG_RAT, Value::BigInt(_))
            | (Self::BIG_RAT, Value::Fraction(_)) => Some(value.clone()),
            _ => None,
        }
    }

    /// A value of this base sort, as egglog prints it.
    pub fn show(self, value: &Value) -> impl fmt::Display {
        Shown(self, value)
    }
}

/// What the values of a sort are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Base,
    /// Classes of terms, which `union` can merge.
    Eq,
    Vec(SortId),
    Set(SortId),
    MultiSet(SortId),
    Map(SortId, SortId),
    Pair(SortId, SortId),
    Function {
        inputs: Vec<SortId>,
        output: SortId,
    },
}

impl Kind {
    /// Each container's name, and how a sort of it is written.
    pub const CONTAINERS: [(&str, &str); 6] = [
        ("Vec", "(Vec ITEM)"),
        ("Set", "(Set ITEM)"),
        ("MultiSet", "(MultiSet ITEM)"),
        ("Map", "(Map KEY VALUE)"),
        ("Pair", "(Pair FIRST SECOND)"),
        ("UnstableFn", "(UnstableFn (INPUT ...) OUTPUT)"),
    ];

    /// The container of this name, if it takes that many sorts. `UnstableFn` takes its inputs and
    /// then its output.
    pub fn container(name: &str, sorts: &[SortId]) -> Option<Self> {
        Some(match (name, sorts) {
            ("Vec", &[item]) => Self::Vec(item),
            ("Set", &[item]) => Self::Set(item),
            ("MultiSet", &[item]) => Self::MultiSet(item),
            ("Map", &[key, value]) => Self::Map(key, value),
            ("Pair", &[first, second]) => Self::Pair(first, second),
            ("UnstableFn", &[ref inputs @ .., output]) => {
                Self::Function { inputs: inputs.to_vec(), output }
            }
            _ => return None,
        })
    }

    /// How the engine keeps this container's rows normal. egglog prints the items of any but a
    /// sequence in the order of their terms.
    pub fn normal_form(&self) -> Option<Container> {
        match self {
            Self::Base | Self::Eq => None,
            Self::Vec(_) | Self::Pair(..) | Self::Function { .. } => Some(Container::Sequence),
            Self::Set(_) => Some(Container::Set),
            Self::MultiSet(_) => Some(Container::Multiset),
            Self::Map(..) => Some(Container::Map),
        }
    }

    /// The primitive that makes a container of its items.
    fn maker(&self) -> &'static str {
        match self {
            Self::Vec(_) => "vec-of",
            Self::Set(_) => "set-of",
            Self::MultiSet(_) => "multiset-of",
            Self::Map(..) => "map-of",
            _ => "pair",
        }
    }

    /// The sorts of the children at even and at odd places. A function's depend on its row.
    pub fn items(&self) -> Option<[SortId; 2]> {
        match *self {
            Self::Vec(item) | Self::Set(item) | Self::MultiSet(item) => Some([item, item]),
            Self::Map(even, odd) | Self::Pair(even, odd) => Some([even, odd]),
            Self::Base | Self::Eq | Self::Function { .. } => None,
        }
    }
}

#[derive(Clone)]
struct Sort {
    name: Arc<str>,
    kind: Kind,
    op: Option<OpId>,
}

/// A program's sorts.
#[derive(Clone)]
pub(crate) struct Sorts {
    sorts: Vec<Sort>,
    by_name: HashMap<Arc<str>, SortId>,
}

impl Default for Sorts {
    fn default() -> Self {
        let mut sorts = Self { sorts: Vec::new(), by_name: HashMap::new() };
        for name in SortId::BASE_NAMES {
            sorts.push(Sort { name: name.into(), kind: Kind::Base, op: None });
        }
        sorts
    }
}

impl Sorts {
    fn push(&mut self, sort: Sort) -> SortId {
        let id = SortId(self.sorts.len() as u32);
        self.by_name.insert(sort.name.clone(), id);
        self.sorts.push(sort);
        id
    }

    /// Adds a sort, whose name the caller has checked to be new.
    pub fn declare(&mut self, name: &str, kind: Kind, graph: &mut EGraph) -> Result<SortId> {
        let mut op = None;
        if let (Some(form), Some(_)) = (kind.normal_form(), kind.items()) {
            let fresh = graph.operators_mut().fresh(kind.maker().into())?;
            graph.declare_container(fresh, form);
            op = Some(fresh);
        }
        Ok(self.push(Sort { name: name.into(), kind, op }))
    }

    /// Forgets all but the first `count` sorts.
    pub fn truncate(&mut self, count: usize) {
        self.sorts.drain(count..).for_each(|sort| _ = self.by_name.remove(&sort.name));
    }

    pub fn find(&self, name: &str) -> Option<SortId> {
        self.by_name.get(name).copied()
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = SortId> + Clone + use<> {
        (0..self.sorts.len() as u32).map(SortId)
    }

    pub fn name(&self, sort: SortId) -> &str {
        &self.sorts[sort.0 as usize].name
    }

    pub fn shared_name(&self, sort: SortId) -> Arc<str> {
        self.sorts[sort.0 as usize].name.clone()
    }

    pub fn kind(&self, sort: SortId) -> &Kind {
        &self.sorts[sort.0 as usize].kind
    }

    /// The operator of a container's rows. A function sort has one for each [`Closure`] instead.
    pub fn op(&self, sort: SortId) -> Option<OpId> {
        self.sorts[sort.0 as usize].op
    }

    /// The container sort whose rows have this operator.
    pub fn of_container(&self, op: OpId, operators: &Operators) -> Option<SortId> {
        match Closure::of(op, operators) {
            Some(closure) => Some(closure.sort),
            None => self.ids().find(|&sort| self.op(sort) == Some(op)),
        }
    }

    /// The sort of the child at `place`, in a row of the container `sort`.
    pub fn item(&self, sort: SortId, op: OpId, place: usize, operators: &Operators) -> SortId {
        match Closure::of(op, operators) {
            Some(closure) => closure.captured[place],
            None => self.kind(sort).items().expect("the sort is a container")[place % 2],
        }
    }

    /// What egglog prints before the items of a row of the container `sort`.
    pub fn head(
        &self,
        sort: SortId,
        op: OpId,
        arity: usize,
        operators: &Operators,
    ) -> Cow<'_, str> {
        match (Closure::of(op, operators), self.kind(sort)) {
            (Some(closure), _) => closure.to_string().into(),
            (_, Kind::Vec(_)) if arity == 0 => "vec-empty".into(),
            (_, kind) => kind.maker().into(),
        }
    }
}

struct Shown<'a>(SortId, &'a Value);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ratio =
            |f: &mut fmt::Formatter<'_>, top: &dyn fmt::Display, bottom: &dyn fmt::Display| {
                write!(f, "(bigrat (from-string \"{top}\") (from-string \"{bottom}\"))")
            };
        match *self {
            Self(SortId::UNIT, _) => f.write_str("()"),
            Self(SortId::BIG_INT, whole) => write!(f, "(from-string \"{whole}\")"),
            Self(_, Value::Fraction(fraction)) => ratio(f, fraction.numer(), fraction.denom()),
            Self(SortId::BIG_RAT, whole) => ratio(f, whole, &1),
            Self(_, Value::Bool(truth)) => write!(f, "{truth}"),
            Self(_, Value::Float(number)) => {
                // Only digits that would read back as an i64 get a decimal point.
                let digits = number.to_string();
                write!(f, "{digits}{}", if digits.parse::<i64>().is_ok() { ".0" } else { "" })
            }
            Self(_, Value::Text(text)) => {
                write!(f, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            Self(_, other) => write!(f, "{other}"),
        }
    }
}
