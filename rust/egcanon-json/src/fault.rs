//! Why a stretch of text didn't parse, before its line and column are known.

use std::fmt::Display;

use egcanon::Error;

#[derive(Debug)]
pub(crate) enum Fault {
    /// The text ran out. More of it may cure that.
    Truncated,
    /// A byte offset in the text, and what is wrong there.
    At(usize, String),
    Other(Error),
}

/// Boxed, so that the parser's results fit in registers.
pub(crate) type Scanned<T> = Result<T, Box<Fault>>;

impl From<Error> for Box<Fault> {
    #[cold]
    fn from(error: Error) -> Self {
        Box::new(Fault::Other(error))
    }
}

#[cold]
pub(crate) fn fault(at: usize, cause: impl Display) -> Box<Fault> {
    Box::new(Fault::At(at, cause.to_string()))
}

#[cold]
pub(crate) fn truncated() -> Box<Fault> {
    Box::new(Fault::Truncated)
}

/// An error found after the text has gone, when only the line is known.
#[cold]
pub(crate) fn on_line(line: u32, cause: impl Display) -> Error {
    Error::Input(format!("line {line}: {cause}"))
}
