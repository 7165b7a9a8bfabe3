//! What happens when a callback fails while a change spreads.
//!
//! The work stays queued, so a passing failure loses nothing. But a callback that always fails
//! would then fail every later rebuild, and the graph could never be used again.

use crate::{Error, Result};

/// A call of a callback, in enough detail to know it again.
#[derive(Clone, PartialEq)]
pub(super) enum Call {
    /// The analysis's `merge`, for the values with these numbers.
    Join([u32; 2]),
    /// Its `make`, for a row with this operator.
    Make(u32),
    /// A fold, by the operator and then the constants.
    Fold(Vec<u32>),
}

#[derive(Clone, Default)]
pub(super) struct Retries {
    failed: Option<Call>,
    has_given_up: bool,
}

impl Retries {
    /// Passes a failure on, unless the same call failed last time. From then until the change has
    /// spread, a call that fails gives None, and the class keeps what it had.
    #[inline]
    pub fn judge<T>(&mut self, call: Call, result: Result<T>) -> Result<Option<T>> {
        if let Err(Error::Callback) = result {
            self.has_given_up |= self.failed.replace(call.clone()) == Some(call);
            if self.has_given_up {
                return Ok(None);
            }
        }
        result.map(Some)
    }
}
