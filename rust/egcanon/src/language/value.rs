//! What an operator, a constant or an analysis's result can be.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use num_traits::{One, ToPrimitive};

use super::{BigInt, BigRational, Operation, names};
use crate::{ClassId, OpId, Result};

/// The most digits of an integer, a numerator or a denominator that is read from text or
/// computed. It is also the most that Python prints.
pub const MAX_DIGITS: usize = 4300;
/// Every integer of this many bits has at most [`MAX_DIGITS`] digits.
pub(super) const MAX_BITS: u64 = 14_284;

/// An operator or a constant.
///
/// `==` and hashing are exact: `1`, `1.0` and `True` differ, `0.0` and `-0.0` differ, and a NaN is
/// the same as a NaN. [`equals`](Self::equals) compares numbers by size. Build integers and
/// fractions with `From`, which gives each number its one form.
///
/// ```
/// use egcanon::{BigRational, Value};
///
/// assert_eq!(Value::from(BigRational::new(4.into(), 2.into())), Value::Int(2));
/// assert_ne!(Value::from(2), Value::from(2.0));
/// assert!(Value::from(2).equals(&Value::from(2.0))?);
/// assert_eq!(Value::from("2").to_string(), r#""2""#);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum Value {
    /// `True` or `False`.
    Bool(bool),
    /// An integer that fits a machine word.
    Int(i64),
    /// A double.
    Float(f64),
    /// An integer that doesn't fit [`Value::Int`].
    BigInt(Arc<BigInt>),
    /// In lowest terms, with a denominator above 1.
    Fraction(Arc<BigRational>),
    /// A name or a string.
    Text(Arc<str>),
    /// As a leaf of a term, that class.
    Class(ClassId),
    /// One graph's operator, by its id.
    Operator(OpId),
    /// Anything else, such as a Python object.
    Object(Arc<dyn Object>),
}

/// A value of the caller's own kind.
pub trait Object: Any + Send + Sync + Debug + Display {
    /// Equal for two objects that are the same.
    fn exact_hash(&self) -> u64;

    /// Whether no program could tell the two apart.
    fn is_same(&self, other: &dyn Object) -> bool;

    /// Whether its leaf is a constant.
    fn is_number(&self) -> bool {
        false
    }

    /// Whether it counts as true in a condition.
    fn truth(&self) -> Result<bool> {
        Ok(true)
    }

    /// An operation on one or two operands, this object among them. `None` is no value.
    ///
    /// `and`, `or` and `not` go by [`truth`](Self::truth), and `min` and `max` by `<` and `>`.
    fn apply(&self, _operation: Operation, _operands: &[Value]) -> Result<Option<Value>> {
        Ok(None)
    }
}

impl Value {
    /// Whether its leaf is a constant. A bool is a number, as in Python.
    #[inline]
    pub fn is_number(&self) -> bool {
        match self {
            Self::Text(_) | Self::Class(_) | Self::Operator(_) => false,
            Self::Object(object) => object.is_number(),
            _ => true,
        }
    }

    /// Whether it counts as true in a condition: all but `False`, zeros and the empty string do.
    #[inline]
    pub fn truth(&self) -> Result<bool> {
        Ok(match self {
            Self::Bool(value) => *value,
            Self::Int(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Object(object) => object.truth()?,
            _ => true,
        })
    }

    /// Python's `==`, under which `1` equals `1.0` and a NaN equals nothing.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        let answer = Operation::Equal.apply(&[self.clone(), other.clone()])?;
        answer.map_or(Ok(false), |answer| answer.truth())
    }

    /// Whether it is a number of more than [`MAX_DIGITS`] digits, which no fold may give.
    pub fn is_too_large(&self) -> bool {
        match self {
            Self::BigInt(value) => value.bits() > MAX_BITS,
            Self::Fraction(value) => value.numer().bits().max(value.denom().bits()) > MAX_BITS,
            _ => false,
        }
    }

    /// The string, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The object, if it is one of this type.
    pub fn as_object<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (&**object as &dyn Any).downcast_ref()
    }
}

#[inline]
fn float_bits(value: f64) -> u64 {
    if value.is_nan() { f64::NAN.to_bits() } else { value.to_bits() }
}

// Fractions are in lowest terms, so they are compared and hashed by their parts. Their own `==` and
// `Hash` don't assume that, and divide.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => float_bits(*a) == float_bits(*b),
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::Fraction(a), Self::Fraction(b)) => {
                a.numer() == b.numer() && a.denom() == b.denom()
            }
            (Self::Text(a), Self::Text(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Class(a), Self::Class(b)) => a == b,
            (Self::Operator(a), Self::Operator(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b) || a.is_same(&**b),
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A string hashes as a `&str` does, so that one can be looked up without a copy.
        if !matches!(self, Self::Text(_)) {
            discriminant(self).hash(state);
        }
        match self {
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => float_bits(*value).hash(state),
            Self::BigInt(value) => value.hash(state),
            Self::Fraction(value) => (value.numer(), value.denom()).hash(state),
            Self::Text(text) => text.hash(state),
            Self::Class(class) => class.hash(state),
            Self::Operator(op) => op.hash(state),
            Self::Object(object) => object.exact_hash().hash(state),
        }
    }
}

macro_rules! from_plain {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from_plain!(bool => Bool, i64 => Int, f64 => Float, String => Text, ClassId => Class);

impl From<&str> for Value {
    #[inline]
    fn from(name: &str) -> Self {
        Self::Text(names::shared(name))
    }
}

impl From<BigInt> for Value {
    fn from(value: BigInt) -> Self {
        value.to_i64().map_or_else(|| Self::BigInt(Arc::new(value)), Self::Int)
    }
}

/// The fraction must be in lowest terms, as all are but those from `BigRational::new_raw`.
impl From<BigRational> for Value {
    fn from(value: BigRational) -> Self {
        if value.denom().is_one() {
            value.into_raw().0.into()
        } else {
            Self::Fraction(value.into())
        }
    }
}
