//! Canonicalization of a whole image at once.

pub(crate) mod canonicalize;
pub(crate) mod outcome;
pub(crate) mod readback;
pub(crate) mod resident;
pub(crate) mod round_log;
pub(crate) mod sweep;
