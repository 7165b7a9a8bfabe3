//! Values, operators and terms, and how they are read and printed.

mod arithmetic;
mod atom;
mod function;
mod names;
mod operation;
mod operators;
mod parse;
mod pattern;
mod print;
mod rules_file;
mod term;
#[cfg(test)]
mod tests;
mod value;

pub use num_bigint::BigInt;
pub use num_rational::BigRational;

pub use self::arithmetic::NoValue;
pub use self::function::{Cached, Function};
pub use self::operation::{Operation, PythonOperator};
pub use self::operators::Operators;

pub use self::pattern::{Pattern, PatternNode};
pub use self::print::is_escaped;
pub use self::rules_file::{FileRule, RulesFile};
pub use self::term::Term;
pub use self::value::{MAX_DIGITS, Object, Value};
