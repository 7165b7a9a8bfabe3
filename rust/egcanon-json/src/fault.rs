//! Why a span of text didn't parse, before its line and column are known.

use std::fmt::Display;

use egcanon::Error;

/// Small, since every token returns one. Running out of text or of memory allocates nothing.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The text ran out. Parsing may succeed with more of it.
    Truncated,
    OutOfMemory,
    /// A byte offset in the text, and what is wrong there.
    At(Box<(usize, String)>),
}

pub(crate) type Scanned<T> = Result<T, Fault>;

impl From<Error> for Fault {
    /// A parser calls nothing else that can fail.
    fn from(error: Error) -> Self {
        debug_assert_eq!(error, Error::OutOfMemory);
        Self::OutOfMemory
    }
}

#[cold]
pub(crate) fn fault(at: usize, cause: impl Display) -> Fault {
    Fault::At(Box::new((at, cause.to_string())))
}
