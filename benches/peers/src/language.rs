//! The terms of rules files, as an egg language.

use std::cell::RefCell;
use std::collections::HashMap;

use egg::{FromOp, FromOpError, Id, Language};
use rustc_hash::FxHashMap;

use crate::folding::Fraction;

const MAX_ARITY: usize = 3;

/// Sixteen bytes and no allocation. The operator is the discriminant, so that a search visits only
/// the classes that hold it.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    op_and_arity: u32,
    children: [Id; MAX_ARITY],
}

/// The operators that have been met, by number.
#[derive(Default)]
struct Operators {
    by_name: HashMap<String, u32>,
    by_fraction: FxHashMap<Fraction, u32>,
    meanings: Vec<Meaning>,
}

/// What an operator means to constant folding.
#[derive(Clone, Copy)]
pub enum Meaning {
    Number(Fraction),
    /// One of `+ - * /`.
    Arithmetic(u8),
    Nothing,
}

impl Operators {
    fn named(&mut self, name: &str) -> u32 {
        if let Some(&op) = self.by_name.get(name) {
            return op;
        }
        let op = match (Fraction::parse(name), name.as_bytes()) {
            (Some(number), _) => self.of_fraction(number),
            (None, &[sign @ (b'+' | b'-' | b'*' | b'/')]) => self.fresh(Meaning::Arithmetic(sign)),
            (None, _) => self.fresh(Meaning::Nothing),
        };
        self.by_name.insert(name.into(), op);
        op
    }

    fn of_fraction(&mut self, number: Fraction) -> u32 {
        if let Some(&op) = self.by_fraction.get(&number) {
            return op;
        }
        let op = self.fresh(Meaning::Number(number));
        self.by_fraction.insert(number, op);
        op
    }

    fn fresh(&mut self, meaning: Meaning) -> u32 {
        self.meanings.push(meaning);
        self.meanings.len() as u32 - 1
    }
}

thread_local! {
    static OPERATORS: RefCell<Operators> = RefCell::default();
}

impl Node {
    pub fn number(number: Fraction) -> Self {
        let op = OPERATORS.with_borrow_mut(|known| known.of_fraction(number));
        Self { op_and_arity: op << 2, children: [Id::default(); MAX_ARITY] }
    }

    pub fn meaning(&self) -> Meaning {
        OPERATORS.with_borrow(|known| known.meanings[self.op_and_arity as usize >> 2])
    }
}

impl Language for Node {
    type Discriminant = u32;

    fn discriminant(&self) -> u32 {
        self.op_and_arity
    }

    fn matches(&self, other: &Self) -> bool {
        self.op_and_arity == other.op_and_arity
    }

    fn children(&self) -> &[Id] {
        &self.children[..self.op_and_arity as usize & MAX_ARITY]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children[..self.op_and_arity as usize & MAX_ARITY]
    }
}

impl FromOp for Node {
    type Error = FromOpError;

    fn from_op(name: &str, ids: Vec<Id>) -> Result<Self, FromOpError> {
        let mut children = [Id::default(); MAX_ARITY];
        match children.get_mut(..ids.len()) {
            Some(slots) => slots.copy_from_slice(&ids),
            None => return Err(FromOpError::new(name, ids)),
        }
        let op = OPERATORS.with_borrow_mut(|known| known.named(name));
        Ok(Self { op_and_arity: op << 2 | ids.len() as u32, children })
    }
}
