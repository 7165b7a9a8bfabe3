//! Why a command failed, and where.

use std::fmt;
use std::ops::Deref;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A syntax or type error, or a file that can't be used.
    Input,
    /// A failed `check`, a `panic`, an illegal merge, a primitive with no value, or a limit.
    Run,
    /// The caller's `stop` function returned true.
    Interrupted,
    /// One of the caller's primitives returned [`egcanon::Error::Callback`].
    Callback,
    /// An allocation failed.
    OutOfMemory,
}

/// Why a command failed. It dereferences to its [`Details`], and prints as a compiler's errors do.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// The parts of an [`Error`].
#[derive(Clone, Debug)]
pub struct Details {
    /// What kind of failure it is.
    pub kind: ErrorKind,
    /// The cause.
    pub message: String,
    /// The name of the file, if the text had one.
    pub file: Option<String>,
    /// The line, counted from 1, or 0 if the error has no place in a text.
    pub line: usize,
    /// The column, in characters and counted from 1, or 0.
    pub column: usize,
    /// What the commands before the failure printed.
    pub output: String,
    /// The line, with carets under it.
    excerpt: String,
    /// Whether `(fail ...)` takes it for the failure that it expects.
    is_catchable: bool,
}

/// The outcome of a command.
pub type Result<T> = std::result::Result<T, Error>;

/// Where an error lies.
pub(crate) struct Location {
    pub file: Option<String>,
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
}

impl Error {
    fn new(kind: ErrorKind, message: String, is_catchable: bool) -> Self {
        let (output, excerpt) = (String::new(), String::new());
        let (file, line, column) = (None, 0, 0);
        Self(Box::new(Details { kind, message, file, line, column, output, excerpt, is_catchable }))
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message.into(), false)
    }

    pub(crate) fn run(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Run, message.into(), true)
    }

    /// Says that one of the caller's limits was the cause. That ends a run inside `fail` too.
    pub(crate) fn into_limit(mut self, message: String) -> Self {
        *self.0 = Details { kind: ErrorKind::Run, message, is_catchable: false, ..*self.0 };
        self
    }

    /// Marks bad input that egglog finds only when the command runs, so that `fail` catches it.
    pub(crate) fn catchable(mut self) -> Self {
        self.0.is_catchable = true;
        self
    }

    pub(crate) fn is_catchable(&self) -> bool {
        self.0.is_catchable
    }

    /// Gives the error a place, unless it has a more exact one already.
    pub(crate) fn or_at(mut self, locate: impl FnOnce() -> Location) -> Self {
        if self.0.line == 0 {
            let Location { file, line, column, excerpt } = locate();
            *self.0 = Details { file, line, column, excerpt, ..*self.0 };
        }
        self
    }

    pub(crate) fn with_output(mut self, output: String) -> Self {
        self.0.output = output;
        self
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl From<egcanon::Error> for Error {
    fn from(error: egcanon::Error) -> Self {
        let kind = match error {
            egcanon::Error::Input(_) => ErrorKind::Input,
            egcanon::Error::Interrupted => ErrorKind::Interrupted,
            egcanon::Error::Callback => ErrorKind::Callback,
            egcanon::Error::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Run,
        };
        Self::new(kind, error.to_string(), matches!(error, egcanon::Error::Failed(_)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, file, line, column, excerpt, .. } = &*self.0;
        match file {
            _ if *line == 0 => f.write_str(message),
            Some(file) => write!(f, "{file}:{line}:{column}: {message}\n{excerpt}"),
            None => write!(f, "line {line}, column {column}: {message}\n{excerpt}"),
        }
    }
}

impl std::error::Error for Error {}
