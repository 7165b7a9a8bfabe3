//! The operators of expressions and folds.

use std::sync::Arc;

use super::arithmetic::{self, Computed, NoValue, Quotient};
use super::{Function, Value};
use crate::error::refuse;
use crate::{Error, Result};

/// An operator that expressions and folds compute in Rust.
///
/// ```
/// use egcanon::{Operation, Value};
///
/// let third = Operation::Divide.apply(&[1.into(), 3.into()])?.unwrap();
/// assert_eq!(third.to_string(), "1/3");
/// assert_eq!(Operation::FloorDivide.apply(&[(-7).into(), 2.into()])?, Some(Value::Int(-4)));
/// assert_eq!(Operation::Divide.apply(&[1.into(), 0.into()])?, None);
/// // A fold is skipped where its result would be rounded.
/// assert_eq!(Operation::Add.exact_fold().call(&[0.1.into(), 0.2.into()])?, None);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operation {
    Add,
    /// With one operand, negation.
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Not,
    Min,
    Max,
    Absolute,
}

use Operation::*;

impl Operation {
    /// Each operation under its name, in the order of the variants.
    pub const BY_NAME: [(&str, Self); 24] = [
        ("+", Add),
        ("-", Subtract),
        ("*", Multiply),
        ("/", Divide),
        ("//", FloorDivide),
        ("%", Modulo),
        ("**", Power),
        ("<<", ShiftLeft),
        (">>", ShiftRight),
        ("&", BitAnd),
        ("|", BitOr),
        ("^", BitXor),
        ("==", Equal),
        ("!=", NotEqual),
        ("<", Less),
        ("<=", LessOrEqual),
        (">", Greater),
        (">=", GreaterOrEqual),
        ("and", And),
        ("or", Or),
        ("not", Not),
        ("min", Min),
        ("max", Max),
        ("abs", Absolute),
    ];

    /// The operation with this name, such as `+` or `min`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::BY_NAME.iter().find(|(known, _)| *known == name).map(|&(_, operation)| operation)
    }

    /// Its name in an expression.
    pub fn name(self) -> &'static str {
        Self::BY_NAME[self as usize].0
    }

    /// Whether it takes so many operands. The associative operations take two or more.
    #[inline]
    pub fn takes(self, arity: usize) -> bool {
        match self {
            Add | Multiply | BitAnd | BitOr | BitXor | And | Or | Min | Max => arity >= 2,
            Subtract => arity == 1 || arity == 2,
            Not | Absolute => arity == 1,
            _ => arity == 2,
        }
    }

    /// Its value in an expression. That is Python's, except that `/` is exact between integers
    /// and fractions.
    ///
    /// Where Python would refuse these numbers, or give a complex number or one of more than
    /// [`MAX_DIGITS`](super::MAX_DIGITS) digits, there is no value. Arithmetic on a name is an error.
    #[inline]
    pub fn apply(self, operands: &[Value]) -> Result<Option<Value>> {
        match operands {
            _ if !self.takes(operands.len()) => {
                refuse!("`{}` can't take {} operands", self.name(), operands.len())
            }
            [a] => self.apply_to_one(a),
            [a, b] => self.apply_to_two(a, b),
            _ => operands[1..].iter().try_fold(Some(operands[0].clone()), |so_far, next| {
                so_far.map_or(Ok(None), |so_far| self.apply_to_two(&so_far, next))
            }),
        }
    }

    /// The operation as a fold that never rounds: it has no value where a float can't hold the
    /// exact result, nor at an arity that the operation doesn't have.
    pub fn exact_fold(self) -> Arc<dyn Function> {
        Arc::new(move |operands: &[Value]| {
            if !self.takes(operands.len()) || !operands.iter().all(arithmetic::is_plain_number) {
                return Ok(None);
            }
            match self {
                Add | Subtract | Multiply | Divide | FloorDivide | Modulo | Power => {
                    Ok(arithmetic::without_rounding(self, operands).ok())
                }
                _ => self.apply(operands),
            }
        })
    }

    fn apply_to_one(self, a: &Value) -> Result<Option<Value>> {
        match a {
            _ if self == Not => Ok(Some(Value::Bool(!a.truth()?))),
            Value::Object(object) => object.apply(self, std::slice::from_ref(a)),
            _ if a.is_number() => Ok(arithmetic::unary(self, a).ok()),
            _ => Err(self.needs_numbers(a)),
        }
    }

    #[inline]
    fn apply_to_two(self, a: &Value, b: &Value) -> Result<Option<Value>> {
        let second_if = |is_second: bool| if is_second { b.clone() } else { a.clone() };
        match self {
            And => Ok(Some(second_if(a.truth()?))),
            Or => Ok(Some(second_if(!a.truth()?))),
            Min | Max => {
                let is_better = if self == Min { Less } else { Greater }.apply_to_two(b, a)?;
                is_better.map(|is_better| is_better.truth().map(second_if)).transpose()
            }
            _ if arithmetic::is_plain_number(a) && arithmetic::is_plain_number(b) => {
                Ok(arithmetic::binary(self, a, b, Quotient::Exact).ok())
            }
            _ => self.apply_to_others(a, b),
        }
    }

    /// For two operands of which one at least is no plain number.
    fn apply_to_others(self, a: &Value, b: &Value) -> Result<Option<Value>> {
        if let (Value::Object(object), _) | (_, Value::Object(object)) = (a, b) {
            let result = object.apply(self, &[a.clone(), b.clone()])?;
            if result.is_some() || !matches!(self, Equal | NotEqual) {
                return Ok(result.filter(|result| !result.is_too_large()));
            }
        }
        Ok(Some(match (self, a, b) {
            (Equal | NotEqual, ..) => Value::Bool((a == b) == (self == Equal)),
            (Add, Value::Text(a), Value::Text(b)) => format!("{a}{b}").into(),
            (Less | LessOrEqual | Greater | GreaterOrEqual, Value::Text(a), Value::Text(b)) => {
                Value::Bool(arithmetic::holds(self, Some(a.cmp(b))))
            }
            _ => return Err(self.needs_numbers(if a.is_number() { b } else { a })),
        }))
    }

    #[cold]
    fn needs_numbers(self, operand: &Value) -> Error {
        Error::Input(format!("`{}` needs numbers, but was given {operand}", self.name()))
    }
}

/// A function of Python's `operator` module that can be computed without Python.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PythonOperator {
    pub name: &'static str,
    operation: Operation,
    arity: usize,
}

impl PythonOperator {
    pub const ALL: [Self; 21] = [
        Self::new("add", Add, 2),
        Self::new("sub", Subtract, 2),
        Self::new("mul", Multiply, 2),
        Self::new("truediv", Divide, 2),
        Self::new("floordiv", FloorDivide, 2),
        Self::new("mod", Modulo, 2),
        Self::new("pow", Power, 2),
        Self::new("lshift", ShiftLeft, 2),
        Self::new("rshift", ShiftRight, 2),
        Self::new("and_", BitAnd, 2),
        Self::new("or_", BitOr, 2),
        Self::new("xor", BitXor, 2),
        Self::new("eq", Equal, 2),
        Self::new("ne", NotEqual, 2),
        Self::new("lt", Less, 2),
        Self::new("le", LessOrEqual, 2),
        Self::new("gt", Greater, 2),
        Self::new("ge", GreaterOrEqual, 2),
        Self::new("neg", Subtract, 1),
        Self::new("abs", Absolute, 1),
        Self::new("not_", Not, 1),
    ];

    const fn new(name: &'static str, operation: Operation, arity: usize) -> Self {
        Self { name, operation, arity }
    }

    /// The function that does an operation on so many operands.
    pub fn of(operation: Operation, arity: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|each| (each.operation, each.arity) == (operation, arity))
    }

    /// What Python gives. After [`NoValue::Unsupported`], Python itself must be asked.
    pub fn apply(self, operands: &[Value]) -> Computed {
        match operands {
            _ if !operands.iter().all(arithmetic::is_plain_number) => Err(NoValue::Unsupported),
            [a] if self.arity == 1 => arithmetic::unary(self.operation, a),
            [a, b] if self.arity == 2 => {
                arithmetic::binary(self.operation, a, b, Quotient::Rounded)
            }
            _ => Err(NoValue::Unsupported),
        }
    }
}
