//! Arithmetic on machine numbers, with exactly Python's results, for folding constants.
//!
//! ```
//! use egcanon::arithmetic::{NoValue, Number::Int, Operation};
//!
//! assert_eq!(Operation::FloorDivide.apply(&[Int(-7), Int(2)]), Ok(Int(-4)));
//! assert_eq!(Operation::Divide.apply(&[Int(1), Int(0)]), Err(NoValue::Undefined));
//! assert_eq!(Operation::Add.apply(&[Int(i64::MAX), Int(1)]), Err(NoValue::Unsupported));
//! ```

use std::cmp::Ordering;

use NoValue::{Undefined, Unsupported};
use Number::{Bool, Float, Int};

/// A number that fits a machine word. `==` tells the kinds apart; [`Number::compare`] doesn't.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}

/// Why an operation gave no [`Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// Python raises an `ArithmeticError`, as for a division by zero.
    Undefined,
    /// The result is a longer integer, a complex number or a NaN, or the operands don't fit.
    Unsupported,
}

/// A function of Python's `operator` module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Negate,
    Positive,
    Absolute,
    Invert,
    Not,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

type Computed<T = Number> = Result<T, NoValue>;

impl Number {
    /// Orders two numbers by their exact values. A NaN has no order.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        // Rounding keeps the order. A float that ties with a rounded integer is a whole number.
        let by_rounded = self.to_float().partial_cmp(&other.to_float())?;
        let whole = |number: Self| number.to_int().map_or(number.to_float() as i128, i128::from);
        Some(by_rounded.then_with(|| whole(self).cmp(&whole(other))))
    }

    fn to_int(self) -> Option<i64> {
        match self {
            Bool(value) => Some(value.into()),
            Int(value) => Some(value),
            Float(_) => None,
        }
    }

    fn to_float(self) -> f64 {
        match self {
            Bool(value) => value.into(),
            Int(value) => value as f64,
            Float(value) => value,
        }
    }
}

impl Operation {
    /// Each operation under its name in Python.
    pub const BY_NAME: &[(&str, Self)] = &[
        ("add", Self::Add),
        ("sub", Self::Subtract),
        ("mul", Self::Multiply),
        ("truediv", Self::Divide),
        ("floordiv", Self::FloorDivide),
        ("mod", Self::Modulo),
        ("pow", Self::Power),
        ("lshift", Self::ShiftLeft),
        ("rshift", Self::ShiftRight),
        ("and_", Self::And),
        ("or_", Self::Or),
        ("xor", Self::Xor),
        ("neg", Self::Negate),
        ("pos", Self::Positive),
        ("abs", Self::Absolute),
        ("invert", Self::Invert),
        ("inv", Self::Invert),
        ("not_", Self::Not),
        ("lt", Self::Less),
        ("le", Self::LessOrEqual),
        ("eq", Self::Equal),
        ("ne", Self::NotEqual),
        ("ge", Self::GreaterOrEqual),
        ("gt", Self::Greater),
    ];

    /// What Python gives for these operands.
    pub fn apply(self, operands: &[Number]) -> Result<Number, NoValue> {
        let result = match *operands {
            [a] => self.unary(a),
            [a, b] => self.binary(a, b),
            _ => Err(Unsupported),
        }?;
        // A NaN's sign and payload depend on the compiler.
        if result.to_float().is_nan() { Err(Unsupported) } else { Ok(result) }
    }

    fn unary(self, a: Number) -> Computed {
        let int = |checked: fn(i64) -> Option<i64>| a.to_int().and_then(checked).map(Int);
        match (self, a) {
            (Self::Not, _) => Some(Bool(a.to_float() == 0.0)),
            (Self::Negate, Float(a)) => Some(Float(-a)),
            (Self::Positive, Float(_)) => Some(a),
            (Self::Absolute, Float(a)) => Some(Float(a.abs())),
            (Self::Negate, _) => int(i64::checked_neg),
            (Self::Positive, _) => int(Some),
            (Self::Absolute, _) => int(i64::checked_abs),
            (Self::Invert, Int(a)) => Some(Int(!a)),
            _ => None,
        }
        .ok_or(Unsupported)
    }

    fn binary(self, a: Number, b: Number) -> Computed {
        let holds = |test: fn(Ordering) -> bool| a.compare(b).is_some_and(test);
        Ok(Bool(match (self, a, b) {
            (Self::Less, ..) => holds(Ordering::is_lt),
            (Self::LessOrEqual, ..) => holds(Ordering::is_le),
            (Self::Equal, ..) => holds(Ordering::is_eq),
            (Self::NotEqual, ..) => !holds(Ordering::is_eq),
            (Self::GreaterOrEqual, ..) => holds(Ordering::is_ge),
            (Self::Greater, ..) => holds(Ordering::is_gt),
            (Self::And, Bool(a), Bool(b)) => a & b,
            (Self::Or, Bool(a), Bool(b)) => a | b,
            (Self::Xor, Bool(a), Bool(b)) => a ^ b,
            _ => {
                return match a.to_int().zip(b.to_int()) {
                    Some((a, b)) => self.of_ints(a, b),
                    None => self.of_floats(a.to_float(), b.to_float()).map(Float),
                };
            }
        }))
    }

    fn of_ints(self, a: i64, b: i64) -> Computed {
        let (wide_a, wide_b) = (i128::from(a), i128::from(b));
        let floor = || (wide_a * wide_b.signum()).div_euclid(wide_b.abs());
        let exact = match self {
            Self::Divide | Self::FloorDivide | Self::Modulo if b == 0 => return Err(Undefined),
            Self::Divide => return Ok(Float(rounded_quotient(a, b))),
            Self::Power if b < 0 => return power(a as f64, b as f64).map(Float),
            Self::Add => wide_a + wide_b,
            Self::Subtract => wide_a - wide_b,
            Self::Multiply => wide_a * wide_b,
            Self::FloorDivide => floor(),
            Self::Modulo => wide_a - floor() * wide_b,
            Self::Power => {
                b.try_into().ok().and_then(|b| wide_a.checked_pow(b)).ok_or(Unsupported)?
            }
            Self::ShiftLeft if (0..64).contains(&b) => wide_a << b,
            Self::ShiftRight if b >= 0 => wide_a >> b.min(64),
            Self::And => wide_a & wide_b,
            Self::Or => wide_a | wide_b,
            Self::Xor => wide_a ^ wide_b,
            _ => return Err(Unsupported),
        };
        exact.try_into().map(Int).map_err(|_| Unsupported)
    }

    fn of_floats(self, a: f64, b: f64) -> Computed<f64> {
        match self {
            Self::Divide | Self::FloorDivide | Self::Modulo if b == 0.0 => Err(Undefined),
            Self::Add => Ok(a + b),
            Self::Subtract => Ok(a - b),
            Self::Multiply => Ok(a * b),
            Self::Divide => Ok(a / b),
            Self::FloorDivide => Ok(floor_and_remainder(a, b).0),
            Self::Modulo => Ok(floor_and_remainder(a, b).1),
            Self::Power => power(a, b),
            _ => Err(Unsupported),
        }
    }
}

/// `a / b`, rounded once. Converting the operands first would round three times.
fn rounded_quotient(a: i64, b: i64) -> f64 {
    let (numerator, divisor) = (u128::from(a.unsigned_abs()), u128::from(b.unsigned_abs()));
    let shift = numerator.leading_zeros().min(127);
    // The quotient has at least 64 bits, so its last can stand for a remainder in the rounding.
    let scaled = numerator << shift;
    let quotient = (scaled / divisor) | u128::from(!scaled.is_multiple_of(divisor));
    let size = quotient as f64 / (1_u128 << shift) as f64;
    if (a < 0) == (b < 0) { size } else { -size }
}

/// Python's `divmod`: the remainder has the divisor's sign.
fn floor_and_remainder(a: f64, b: f64) -> (f64, f64) {
    let mut remainder = a % b;
    let mut nearly_whole = (a - remainder) / b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) {
        remainder += b;
        nearly_whole -= 1.0;
    }
    let below = nearly_whole.floor();
    let floor = if nearly_whole - below > 0.5 { below + 1.0 } else { below };
    (floor.copysign(a / b), remainder.copysign(b))
}

fn power(base: f64, exponent: f64) -> Computed<f64> {
    if !base.is_finite() || !exponent.is_finite() {
        return Err(Unsupported);
    }
    Some(base.powf(exponent)).filter(|result| !result.is_infinite()).ok_or(Undefined)
}
