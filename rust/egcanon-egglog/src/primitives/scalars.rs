//! The primitives of i64, f64, bool, String, BigInt and BigRat.
//!
//! Where egglog's has no value, as on an overflow or a division by zero, neither has ours.

use std::cmp::Ordering;
use std::sync::Arc;

use egcanon::{BigInt, BigRational, Value};
use egcanon::{Error, Result};
use num_traits::{CheckedDiv, One, Pow, Signed, ToPrimitive, Zero};

use super::signature::Arity::Repeated;
use super::signature::Slot::Is;
use super::signature::{Definition, Family, define};
use crate::sorts::{SortId, UNIT, float};

/// The most bits in a BigInt, or in either half of a BigRat, that one step may make.
const MAX_BITS: u64 = 1 << 24;
/// The most bytes in a String that one step may make.
const MAX_BYTES: usize = 1 << 28;

type Text = Arc<str>;
type Z = BigInt;
type Q = BigRational;

/// A Rust type that holds the values of a base sort.
pub(crate) trait Base: Sized {
    const SORT: SortId;
    /// The type checker has made sure that the value is of this sort.
    fn read(value: &Value) -> Self;
    fn write(self) -> Value;
}

macro_rules! bases {
    ($($type:ty: $sort:ident, $write:expr, {$($from:pat => $read:expr),+})*) => {$(
        impl Base for $type {
            const SORT: SortId = SortId::$sort;

            fn read(value: &Value) -> Self {
                match value {
                    $($from => $read,)+
                    _ => unreachable!("{value} is not of the sort {}", stringify!($sort)),
                }
            }

            fn write(self) -> Value {
                $write(self)
            }
        }
    )*};
}

bases! {
    (): UNIT, |()| UNIT, { Value::Bool(_) => () }
    bool: BOOL, Value::Bool, { Value::Bool(truth) => *truth }
    i64: I64, Value::Int, { Value::Int(number) => *number }
    f64: F64, float, { Value::Float(number) => *number }
    Text: STRING, Value::Text, { Value::Text(text) => text.clone() }
    Z: BIG_INT, Value::from, { Value::Int(small) => (*small).into(), Value::BigInt(big) => Z::clone(big) }
    Q: BIG_RAT, Value::from, {
        Value::Fraction(fraction) => Q::clone(fraction),
        whole @ (Value::Int(_) | Value::BigInt(_)) => Z::read(whole).into()
    }
}

/// What a primitive's body may give: a `T`, maybe a `T`, or for Unit whether it holds.
trait Outcome<T> {
    fn outcome(self) -> Result<Option<Value>>;
}

impl<T: Base> Outcome<T> for T {
    fn outcome(self) -> Result<Option<Value>> {
        Ok(Some(self.write()))
    }
}

impl<T: Base> Outcome<T> for Option<T> {
    fn outcome(self) -> Result<Option<Value>> {
        Ok(self.map(T::write))
    }
}

impl Outcome<()> for bool {
    fn outcome(self) -> Result<Option<Value>> {
        Ok(self.then_some(UNIT))
    }
}

/// A primitive of base sorts has one instance.
const ONCE: Family = |_, sort| sort == SortId::UNIT;

macro_rules! table {
    ([$($variadic:expr),*] $($name:literal ($($argument:ident: $type:ty),+) -> $output:ty = $body:expr;)*) => {
        &[$($variadic,)* $(
            define($name, ONCE, &[$(Is(<$type>::SORT)),+], Is(<$output>::SORT), |_, arguments| {
                let [$($argument),+] = arguments else { unreachable!("the arity is checked") };
                $(let $argument = <$type>::read($argument);)+
                Outcome::<$output>::outcome($body)
            }),
        )*]
    };
}

const OR: Definition = define("or", ONCE, &[Is(SortId::BOOL)], Is(SortId::BOOL), |_, truths| {
    Ok(Some(truths.iter().any(bool::read).into()))
});

const CONCATENATE: Definition = define("+", ONCE, &[Is(Text::SORT)], Is(Text::SORT), |_, texts| {
    let texts: Vec<_> = texts.iter().map(Text::read).collect();
    check_bytes(texts.iter().map(|text| text.len()).sum())?;
    Ok(Some(Value::Text(texts.concat().into())))
});

pub(super) const ALL: &[Definition] = table! {
    [OR.taking(Repeated), CONCATENATE.taking(Repeated)]

    "not" (a: bool) -> bool = !a;
    "and" (a: bool, b: bool) -> bool = a && b;
    "xor" (a: bool, b: bool) -> bool = a != b;
    "=>" (a: bool, b: bool) -> bool = !a || b;
    "guard" (a: bool) -> () = a;

    "count-matches" (text: Text, part: Text) -> i64 = text.matches(&*part).count() as i64;
    "replace" (text: Text, old: Text, new: Text) -> Text = {
        check_bytes(text.matches(&*old).count().saturating_mul(new.len()))?;
        Text::from(text.replace(&*old, &new))
    };

    "+" (a: i64, b: i64) -> i64 = a.checked_add(b);
    "-" (a: i64, b: i64) -> i64 = a.checked_sub(b);
    "*" (a: i64, b: i64) -> i64 = a.checked_mul(b);
    "/" (a: i64, b: i64) -> i64 = a.checked_div(b);
    "%" (a: i64, b: i64) -> i64 = a.checked_rem(b);
    "&" (a: i64, b: i64) -> i64 = a & b;
    "|" (a: i64, b: i64) -> i64 = a | b;
    "^" (a: i64, b: i64) -> i64 = a ^ b;
    "<<" (a: i64, b: i64) -> i64 = (0..64).contains(&b).then(|| a << b);
    ">>" (a: i64, b: i64) -> i64 = (0..64).contains(&b).then(|| a >> b);
    "not-i64" (a: i64) -> i64 = !a;
    "log2" (a: i64) -> i64 = a.checked_ilog2().map(i64::from);
    "abs" (a: i64) -> i64 = a.checked_abs();
    "min" (a: i64, b: i64) -> i64 = a.min(b);
    "max" (a: i64, b: i64) -> i64 = a.max(b);
    "<" (a: i64, b: i64) -> () = a < b;
    ">" (a: i64, b: i64) -> () = a > b;
    "<=" (a: i64, b: i64) -> () = a <= b;
    ">=" (a: i64, b: i64) -> () = a >= b;
    "bool-=" (a: i64, b: i64) -> bool = a == b;
    "bool-<" (a: i64, b: i64) -> bool = a < b;
    "bool->" (a: i64, b: i64) -> bool = a > b;
    "bool-<=" (a: i64, b: i64) -> bool = a <= b;
    "bool->=" (a: i64, b: i64) -> bool = a >= b;
    "to-string" (a: i64) -> Text = Text::from(a.to_string());
    "to-f64" (a: i64) -> f64 = a as f64;

    "+" (a: f64, b: f64) -> f64 = a + b;
    "-" (a: f64, b: f64) -> f64 = a - b;
    "*" (a: f64, b: f64) -> f64 = a * b;
    "/" (a: f64, b: f64) -> f64 = (b != 0.0).then(|| a / b);
    "%" (a: f64, b: f64) -> f64 = (b != 0.0).then(|| a % b);
    "^" (a: f64, b: f64) -> f64 = a.powf(b);
    "neg" (a: f64) -> f64 = -a;
    "abs" (a: f64) -> f64 = a.abs();
    "exp" (a: f64) -> f64 = a.exp();
    "log" (a: f64) -> f64 = compare(a, 0.0).is_gt().then(|| a.ln());
    "sqrt" (a: f64) -> f64 = compare(a, 0.0).is_ge().then(|| a.sqrt());
    "min" (a: f64, b: f64) -> f64 = if compare(a, b).is_le() { a } else { b };
    "max" (a: f64, b: f64) -> f64 = if compare(a, b).is_ge() { a } else { b };
    "<" (a: f64, b: f64) -> () = compare(a, b).is_lt();
    ">" (a: f64, b: f64) -> () = compare(a, b).is_gt();
    "<=" (a: f64, b: f64) -> () = compare(a, b).is_le();
    ">=" (a: f64, b: f64) -> () = compare(a, b).is_ge();
    "to-i64" (a: f64) -> i64 = a as i64;
    "to-string" (a: f64) -> Text = Text::from(format!("{a:?}"));

    "bigint" (a: i64) -> Z = Z::from(a);
    "from-string" (text: Text) -> Z = { check_bits(3 * text.len() as u64)?; text.parse::<Z>().ok() };
    "+" (a: Z, b: Z) -> Z = a + b;
    "-" (a: Z, b: Z) -> Z = a - b;
    "*" (a: Z, b: Z) -> Z = { check_bits(a.bits() + b.bits())?; a * b };
    "/" (a: Z, b: Z) -> Z = a.checked_div(&b);
    "%" (a: Z, b: Z) -> Z = (!b.is_zero()).then(|| a % b);
    "&" (a: Z, b: Z) -> Z = a & b;
    "|" (a: Z, b: Z) -> Z = a | b;
    "^" (a: Z, b: Z) -> Z = a ^ b;
    "<<" (a: Z, b: i64) -> Z = shift_left(a, b)?;
    ">>" (a: Z, b: i64) -> Z = b.to_u32().map(|b| a >> b);
    "not-Z" (a: Z) -> Z = !a;
    "bits" (a: Z) -> Z = Z::from(a.bits());
    "min" (a: Z, b: Z) -> Z = a.min(b);
    "max" (a: Z, b: Z) -> Z = a.max(b);
    "<" (a: Z, b: Z) -> () = a < b;
    ">" (a: Z, b: Z) -> () = a > b;
    "<=" (a: Z, b: Z) -> () = a <= b;
    ">=" (a: Z, b: Z) -> () = a >= b;
    "bool-=" (a: Z, b: Z) -> bool = a == b;
    "bool-<" (a: Z, b: Z) -> bool = a < b;
    "bool->" (a: Z, b: Z) -> bool = a > b;
    "bool-<=" (a: Z, b: Z) -> bool = a <= b;
    "bool->=" (a: Z, b: Z) -> bool = a >= b;
    "to-string" (a: Z) -> Text = Text::from(a.to_string());

    "bigrat" (a: Z, b: Z) -> Q = (!b.is_zero()).then(|| Q::new(a, b));
    "numer" (a: Q) -> Z = a.into_raw().0;
    "denom" (a: Q) -> Z = a.into_raw().1;
    "+" (a: Q, b: Q) -> Q = { check_bits(bits(&a) + bits(&b))?; a + b };
    "-" (a: Q, b: Q) -> Q = { check_bits(bits(&a) + bits(&b))?; a - b };
    "*" (a: Q, b: Q) -> Q = { check_bits(bits(&a) + bits(&b))?; a * b };
    "/" (a: Q, b: Q) -> Q = { check_bits(bits(&a) + bits(&b))?; a.checked_div(&b) };
    "neg" (a: Q) -> Q = -a;
    "abs" (a: Q) -> Q = a.abs();
    "floor" (a: Q) -> Q = a.floor();
    "ceil" (a: Q) -> Q = a.ceil();
    "round" (a: Q) -> Q = a.round();
    "pow" (a: Q, b: Q) -> Q = power(a, &b)?;
    "sqrt" (a: Q) -> Q = a.is_positive().then(|| exact_root(&a, 2)).flatten();
    // egglog has these two only at 1, and crashes elsewhere.
    "cbrt" (a: Q) -> Q = exact_root(&a, 3);
    "log" (a: Q) -> Q = a.is_one().then(Q::zero);
    "min" (a: Q, b: Q) -> Q = a.min(b);
    "max" (a: Q, b: Q) -> Q = a.max(b);
    "<" (a: Q, b: Q) -> () = a < b;
    ">" (a: Q, b: Q) -> () = a > b;
    "<=" (a: Q, b: Q) -> () = a <= b;
    ">=" (a: Q, b: Q) -> () = a >= b;
    "to-f64" (a: Q) -> f64 = a.to_f64();
    "to-i64" (a: Q) -> i64 = a.to_i64().filter(|_| a.is_integer());
};

/// egglog puts NaN above every other float.
fn compare(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

fn check_bits(bits: u64) -> Result<()> {
    if bits > MAX_BITS {
        return Err(Error::Failed(format!("a number would have over {MAX_BITS} bits")));
    }
    Ok(())
}

fn check_bytes(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::Failed(format!("a String would have over {MAX_BYTES} bytes")));
    }
    Ok(())
}

fn bits(ratio: &Q) -> u64 {
    ratio.numer().bits().max(ratio.denom().bits())
}

fn shift_left(number: Z, places: i64) -> Result<Option<Z>> {
    let Some(places) = places.to_u32() else { return Ok(None) };
    if !number.is_zero() {
        check_bits(number.bits() + u64::from(places))?;
    }
    Ok(Some(number << places))
}

fn power(base: Q, exponent: &Q) -> Result<Option<Q>> {
    if !exponent.is_integer() || (base.is_zero() && exponent.is_negative()) {
        return Ok(None);
    }
    if base.is_zero() && exponent.is_positive() {
        return Ok(Some(base));
    }
    let Some(times) = exponent.abs().to_i64().map(i64::cast_unsigned) else { return Ok(None) };
    check_bits((bits(&base) - 1).saturating_mul(times))?;
    Ok(Some(Pow::pow(if exponent.is_negative() { base.recip() } else { base }, times)))
}

fn exact_root(ratio: &Q, degree: u32) -> Option<Q> {
    let root = Q::new_raw(ratio.numer().nth_root(degree), ratio.denom().nth_root(degree));
    (Pow::pow(&root, degree) == *ratio).then_some(root)
}
