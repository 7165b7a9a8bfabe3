//! Arithmetic on bools, integers, fractions and floats, with exactly Python's results.
//!
//! Operands whose parts fit a machine word are computed in `i128`, and the rest in big numbers.

use std::cmp::Ordering;

use NoValue::{Undefined, Unsupported};
use num_integer::Integer;
use num_traits::{Pow, Signed, ToPrimitive, Zero};

use super::Operation::{self, *};
use super::Value::{self, Bool, Float, Fraction, Int};
use super::value::MAX_BITS;
use super::{BigInt, BigRational};

/// Why an operation gave no number.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// Python raises an `ArithmeticError`, or the result has too many digits.
    Undefined,
    /// Python raises another error, or gives a complex number.
    Unsupported,
}

pub(super) type Computed<T = Value> = Result<T, NoValue>;

/// What `/` gives for two integers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotient {
    Exact,
    Rounded,
}

#[inline]
pub(super) fn is_plain_number(value: &Value) -> bool {
    matches!(value, Bool(_) | Int(_) | Float(_) | Value::BigInt(_) | Fraction(_))
}

/// `-`, `abs` or `not` of a plain number.
pub(super) fn unary(operation: Operation, a: &Value) -> Computed {
    match (operation, a) {
        (Not, _) => Ok(Bool(a.truth() == Ok(false))),
        (Absolute, Float(a)) => Ok(Float(a.abs())),
        (_, Float(a)) => Ok(Float(-a)),
        _ => {
            let keeps_sign = operation == Absolute && compare(a, &Int(0)) != Some(Ordering::Less);
            binary(if keeps_sign { Add } else { Subtract }, &Int(0), a, Quotient::Exact)
        }
    }
}

/// An arithmetic, bitwise or comparing operation on two plain numbers.
#[inline]
pub(super) fn binary(operation: Operation, a: &Value, b: &Value, quotient: Quotient) -> Computed {
    match (operation, a, b) {
        (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, ..) => {
            Ok(Bool(holds(operation, compare(a, b))))
        }
        (BitAnd, Bool(a), Bool(b)) => Ok(Bool(a & b)),
        (BitOr, Bool(a), Bool(b)) => Ok(Bool(a | b)),
        (BitXor, Bool(a), Bool(b)) => Ok(Bool(a ^ b)),
        (ShiftLeft | ShiftRight | BitAnd | BitOr | BitXor, ..) => of_bits(operation, a, b),
        _ if matches!(a, Float(_)) || matches!(b, Float(_)) || is_float_power(operation, a, b) => {
            of_floats(operation, to_float(a)?, to_float(b)?).map(Float)
        }
        (Divide, &Int(a), &Int(b))
            if quotient == Quotient::Rounded && fits_float(a) && fits_float(b) =>
        {
            of_floats(Divide, a as f64, b as f64).map(Float)
        }
        (Divide, ..) if quotient == Quotient::Rounded && is_whole(a) && is_whole(b) => {
            let size = to_float(&exactly(Divide, a, b)?)?;
            let is_negative = |value| compare(value, &Int(0)) == Some(Ordering::Less);
            Ok(Float(size.copysign(if is_negative(a) == is_negative(b) { 1.0 } else { -1.0 })))
        }
        _ => exactly(operation, a, b),
    }
}

/// An arithmetic operation on plain numbers, as on the real numbers that they stand for. The
/// result is a float if an operand is one, and a zero then has the sign that Python gives it.
pub(super) fn without_rounding(operation: Operation, operands: &[Value]) -> Computed {
    if !operands.iter().any(|operand| matches!(operand, Float(_))) {
        return match operands {
            [a] => exactly(operation, &Int(0), a),
            [a, b] => exactly(operation, a, b),
            _ => {
                operands[1..].iter().try_fold(operands[0].clone(), |a, b| exactly(operation, &a, b))
            }
        };
    }
    let real = |operand| to_big(operand).map(Value::from).ok_or(Undefined);
    let exact =
        without_rounding(operation, &operands.iter().map(real).collect::<Computed<Vec<_>>>()?)?;
    if exact == Int(0) {
        let in_floats = operation.apply(operands).ok().flatten();
        return in_floats.filter(|value| matches!(value, Float(0.0))).ok_or(Undefined);
    }
    let rounded = Float(to_float(&exact)?);
    if compare(&rounded, &exact) == Some(Ordering::Equal) { Ok(rounded) } else { Err(Undefined) }
}

/// Whether a comparison holds between two operands that are so ordered.
#[inline]
pub(super) fn holds(comparison: Operation, order: Option<Ordering>) -> bool {
    let Some(order) = order else { return comparison == NotEqual };
    match comparison {
        Equal => order.is_eq(),
        Less => order.is_lt(),
        LessOrEqual => order.is_le(),
        Greater => order.is_gt(),
        GreaterOrEqual => order.is_ge(),
        _ => order.is_ne(),
    }
}

/// Orders two plain numbers by their exact values. A NaN has no order.
#[inline]
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    if let Some(((a, a_under), (b, b_under))) = to_small(a).zip(to_small(b)) {
        return Some((a * b_under).cmp(&(b * a_under)));
    }
    match (a, b) {
        (Float(a), Float(b)) => a.partial_cmp(b),
        (Float(a), _) if !a.is_finite() => a.partial_cmp(&0.0),
        (_, Float(b)) if !b.is_finite() => 0.0.partial_cmp(b),
        (Float(a), &Int(b)) if fits_float(b) => a.partial_cmp(&(b as f64)),
        (&Int(a), Float(b)) if fits_float(a) => (a as f64).partial_cmp(b),
        _ => {
            // A fraction's own `cmp` recurses once for each term of its continued fraction.
            let (a, b) = (to_big(a)?, to_big(b)?);
            Some((a.numer() * b.denom()).cmp(&(b.numer() * a.denom())))
        }
    }
}

fn fits_float(value: i64) -> bool {
    value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
}

fn is_whole(value: &Value) -> bool {
    matches!(value, Bool(_) | Int(_) | Value::BigInt(_))
}

/// Whether Python gives a float for this power of integers or fractions.
fn is_float_power(operation: Operation, base: &Value, exponent: &Value) -> bool {
    let is_negative = || compare(exponent, &Int(0)) == Some(Ordering::Less);
    operation == Power && (!is_whole(exponent) || is_whole(base) && is_negative())
}

/// The numerator and the denominator, if each fits `i64`. Sums of their products fit `i128`.
#[inline]
fn to_small(value: &Value) -> Option<(i128, i128)> {
    match value {
        Bool(value) => Some(((*value).into(), 1)),
        Int(value) => Some(((*value).into(), 1)),
        Fraction(value) => Some((value.numer().to_i64()?.into(), value.denom().to_i64()?.into())),
        _ => None,
    }
}

/// None for an infinity or a NaN.
fn to_big(value: &Value) -> Option<BigRational> {
    match value {
        Float(value) => BigRational::from_float(*value),
        Fraction(value) => Some((**value).clone()),
        _ => to_big_int(value).map(BigRational::from_integer),
    }
}

fn to_big_int(value: &Value) -> Option<BigInt> {
    match value {
        Bool(value) => Some((*value).into()),
        Int(value) => Some((*value).into()),
        Value::BigInt(value) => Some((**value).clone()),
        _ => None,
    }
}

pub(super) fn to_float(value: &Value) -> Computed<f64> {
    let rounded = match value {
        Float(value) => return Ok(*value),
        Int(value) => return Ok(*value as f64),
        _ => to_big(value).and_then(|value| value.to_f64()),
    };
    rounded.filter(|value| value.is_finite()).ok_or(Undefined)
}

#[inline]
fn whole(value: i128) -> Value {
    i64::try_from(value).map_or_else(|_| BigInt::from(value).into(), Int)
}

/// `over / under` in lowest terms.
#[inline]
fn fraction(over: i128, under: i128) -> Value {
    if under == 1 {
        return whole(over);
    }
    // Most fit 64 bits, where division is one instruction.
    let (size, under_size) = (over.unsigned_abs(), under.unsigned_abs());
    let (size, under_size) = match (u64::try_from(size), u64::try_from(under_size)) {
        (Ok(a), Ok(b)) => {
            let common = a.gcd(&b);
            ((a / common).into(), (b / common).into())
        }
        _ => {
            let common = size.gcd(&under_size);
            (size / common, under_size / common)
        }
    };
    let over = size as i128 * over.signum() * under.signum();
    match under_size {
        1 => whole(over),
        _ => Fraction(BigRational::new_raw(over.into(), under_size.into()).into()),
    }
}

fn within_limit(value: impl Into<Value>) -> Computed {
    Some(value.into()).filter(|value| !value.is_too_large()).ok_or(Undefined)
}

/// An arithmetic operation on integers and fractions.
#[inline]
fn exactly(operation: Operation, a: &Value, b: &Value) -> Computed {
    if matches!(operation, Divide | FloorDivide | Modulo) && matches!(b, Int(0) | Bool(false)) {
        return Err(Undefined);
    }
    let Some(((a_over, a_under), (b_over, b_under))) = to_small(a).zip(to_small(b)) else {
        return of_big(operation, a, b);
    };
    // Both operands over one denominator.
    let (left, right, under) = (a_over * b_under, b_over * a_under, a_under * b_under);
    Ok(match operation {
        Add => fraction(left + right, under),
        Subtract => fraction(left - right, under),
        Multiply => fraction(a_over * b_over, under),
        Divide => fraction(left, right),
        FloorDivide => whole(Integer::div_floor(&left, &right)),
        Modulo => fraction(left.mod_floor(&right), under),
        _ => {
            let exponent = u32::try_from(b_over).ok().filter(|_| under == 1);
            match exponent.and_then(|exponent| a_over.checked_pow(exponent)) {
                Some(power) => whole(power),
                None => return of_big(operation, a, b),
            }
        }
    })
}

fn of_big(operation: Operation, a: &Value, b: &Value) -> Computed {
    if a.is_too_large() || b.is_too_large() {
        return Err(Undefined);
    }
    // Fractions' operators seek a common divisor even of integers, which is slow for long ones.
    if let Some((a, b)) = to_big_int(a).zip(to_big_int(b)) {
        match operation {
            Add => return within_limit(a + b),
            Subtract => return within_limit(a - b),
            Multiply => return within_limit(a * b),
            FloorDivide => return within_limit(a.div_floor(&b)),
            Modulo => return within_limit(a.mod_floor(&b)),
            _ => {}
        }
    }
    let (a, b) = to_big(a).zip(to_big(b)).ok_or(Unsupported)?;
    within_limit(match operation {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        FloorDivide => (a / b).floor(),
        Modulo => &a - (&a / &b).floor() * b,
        Power if b.is_integer() => whole_power(a, b.numer())?,
        _ => return Err(Unsupported),
    })
}

fn whole_power(base: BigRational, exponent: &BigInt) -> Computed<BigRational> {
    if base.is_zero() && exponent.is_negative() {
        return Err(Undefined);
    }
    let doublings = base.numer().bits().max(base.denom().bits()) - 1;
    if doublings == 0 && !exponent.is_zero() {
        return Ok(if exponent.is_odd() { base } else { base.abs() }); // It is 0, 1 or -1.
    }
    let fits = |exponent: &i32| doublings * u64::from(exponent.unsigned_abs()) <= MAX_BITS;
    Ok(Pow::pow(base, exponent.to_i32().filter(fits).ok_or(Undefined)?))
}

fn of_bits(operation: Operation, a: &Value, b: &Value) -> Computed {
    match (operation, a, b) {
        (BitAnd, Int(a), Int(b)) => return Ok(Int(a & b)),
        (BitOr, Int(a), Int(b)) => return Ok(Int(a | b)),
        (BitXor, Int(a), Int(b)) => return Ok(Int(a ^ b)),
        (ShiftLeft, &Int(a), Int(b @ 0..64)) => return Ok(whole(i128::from(a) << b)),
        (ShiftRight, Int(a), &Int(b @ 0..)) => return Ok(Int(a >> b.min(63))),
        _ => {}
    }
    let (a, b) = to_big_int(a).zip(to_big_int(b)).ok_or(Unsupported)?;
    let distance = |most: u64| b.to_u64().map_or(most, |distance| distance.min(most));
    within_limit(match operation {
        BitAnd => a & b,
        BitOr => a | b,
        BitXor => a ^ b,
        _ if b.is_negative() => return Err(Unsupported),
        ShiftLeft => a << distance(MAX_BITS),
        _ => &a >> distance(a.bits()),
    })
}

fn of_floats(operation: Operation, a: f64, b: f64) -> Computed<f64> {
    match operation {
        Divide | FloorDivide | Modulo if b == 0.0 => Err(Undefined),
        Add => Ok(a + b),
        Subtract => Ok(a - b),
        Multiply => Ok(a * b),
        Divide => Ok(a / b),
        FloorDivide => Ok(floor_and_remainder(a, b).0),
        Modulo => Ok(floor_and_remainder(a, b).1),
        _ => match a.powf(b) {
            power if power.is_finite() || !a.is_finite() || !b.is_finite() => Ok(power),
            power if power.is_nan() => Err(Unsupported),
            _ => Err(Undefined),
        },
    }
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
