//! What happens when a callback fails while a change spreads.
//!
//! The work stays queued, so a passing failure loses nothing. But a callback that always fails
//! would then fail every later rebuild, and the graph could never be used again.

use crate::ids::ClassId;
use crate::{Error, Result};

/// A call of a callback, in enough detail to know it again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Call {
    /// For the values of a class and of this one, which it absorbed.
    Join(ClassId),
    /// For a row of this class, with this operator.
    Row(ClassId, u32),
    /// For two constants.
    Compare([u32; 2]),
}

#[derive(Clone, Default)]
pub(super) struct Retries {
    failed: Option<Call>,
    has_given_up: bool,
}

impl Retries {
    /// Passes a failure on, unless the same call failed last time. From then until the change has
    /// spread, a call that fails gives None, and the class keeps what it had.
    pub fn judge<T>(&mut self, call: Call, result: Result<T>) -> Result<Option<T>> {
        if let Err(Error::Callback) = result {
            self.has_given_up |= self.failed.replace(call) == Some(call);
            if self.has_given_up {
                return Ok(None);
            }
        }
        result.map(Some)
    }
}
