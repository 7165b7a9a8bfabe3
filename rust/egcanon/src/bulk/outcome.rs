//! What a run returns.

use crate::bulk::readback::{self, Quotient};
use crate::congruence::Tally;
use crate::{Canonical, Image, Readback, Result, Round, Workers};

/// What a run did, and as much of its result as was read back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the fixed point was reached.
    pub converged: bool,
    /// The rounds that ran.
    pub rounds: Vec<Round>,
    /// A [`signature`](crate::signature) for each input row, unless nothing was read back.
    pub signatures: Option<Vec<u32>>,
    /// The result itself, after a full readback.
    pub canonical: Option<Canonical>,
    /// The bytes that a full readback copies.
    pub bytes_full: usize,
}

impl Outcome {
    pub(crate) fn new(image: &Image, rounds: Vec<Round>, converged: bool, tally: Tally) -> Self {
        let bytes_full = tally.bytes_full(image);
        Self { converged, rounds, signatures: None, canonical: None, bytes_full }
    }

    /// Adds what `readback` asks for. The quotient is worked out only if that needs it.
    pub(crate) fn read(
        mut self,
        image: &Image,
        readback: Readback,
        quotient: impl FnOnce() -> Result<Quotient>,
        workers: &Workers,
    ) -> Result<Self> {
        match readback {
            Readback::None => {}
            Readback::Signatures => {
                self.signatures = Some(readback::signatures(image, quotient()?, workers)?);
            }
            Readback::Full => {
                let (signatures, canonical) = readback::full(image, quotient()?, workers)?;
                (self.signatures, self.canonical) = (Some(signatures), Some(canonical));
            }
        }
        Ok(self)
    }

    /// The bytes that were copied out.
    pub fn bytes_read(&self) -> usize {
        self.signatures.as_deref().map_or(0, size_of_val)
            + self.canonical.as_ref().map_or(0, Canonical::bytes)
    }
}
