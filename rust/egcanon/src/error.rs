//! Why a job can fail.

use std::fmt;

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
}

/// The outcome of a job that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(message) => f.write_str(message),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::Interrupted => f.write_str("interrupted"),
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
