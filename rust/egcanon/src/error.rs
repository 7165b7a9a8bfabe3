//! Why a job can fail.

use std::fmt;

use crate::OpId;

/// Why a job failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Bad input. The text names the place and the offending value.
    Input(String),
    /// An allocation failed.
    OutOfMemory,
    /// The caller's `stop` function returned true.
    Interrupted,
    /// One of the caller's callbacks failed. The caller keeps the cause.
    Callback,
    /// An action, a table's merge or a primitive failed while it ran. The text says why.
    Failed(String),
    /// An iteration took the graph past this many rows, the caller's limit.
    RowLimit(usize),
    /// Two different constants met in one class.
    Contradiction {
        /// The operators of the two constants' leaves.
        constants: [OpId; 2],
        /// The rule that joined them, if one did so directly, by its place among the run's rules.
        rule: Option<usize>,
    },
    /// A union or a rule would have joined classes of two types.
    TypeMismatch {
        /// On each side, a class that was given its type.
        classes: [u32; 2],
        /// Whether it was a rule.
        by_rule: bool,
        /// The rule's place among the run's rules, or the union's in its batch.
        place: usize,
    },
}

/// The outcome of a job that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(message) | Self::Failed(message) => f.write_str(message),
            Self::RowLimit(most) => write!(f, "the graph has outgrown its limit of {most} rows"),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Callback => f.write_str("a callback failed"),
            Self::Contradiction { constants: [OpId(a), OpId(b)], rule } => {
                write!(f, "the unequal constants of operators {a} and {b} were found equal")?;
                rule.iter().try_for_each(|rule| write!(f, " by rule {rule}"))
            }
            Self::TypeMismatch { classes: [a, b], by_rule, place } => {
                let who = if *by_rule { "rule" } else { "union" };
                write!(f, "{who} {place} would join classes {a} and {b}, but their types differ")
            }
        }
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Asked now and then during long work; true abandons the work.
pub type Stop<'a> = &'a mut dyn FnMut() -> bool;

pub(crate) fn poll(stop: Stop) -> Result<()> {
    if stop() { Err(Error::Interrupted) } else { Ok(()) }
}
