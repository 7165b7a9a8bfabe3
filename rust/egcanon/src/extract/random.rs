//! The search's random numbers.

use std::ops::Range;

use crate::ids::Id;

/// SplitMix64, written out so that no upgrade of a dependency can change an extraction.
#[derive(Default)]
pub(super) struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// Uniform below `bound`, or 0 if that is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Uniform between 0 and 1. It is never 0, so that infinity times it is not NaN.
    pub fn fraction(&mut self) -> f64 {
        ((self.bits() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Every id of `ids` once, from a random start.
    pub fn rotated<T: Id>(&mut self, ids: Range<usize>) -> impl Iterator<Item = T> + use<T> {
        let first = ids.start + self.below(ids.len());
        (first..ids.end).chain(ids.start..first).map(T::from_index)
    }

    /// Nearly exponential, with mean 1. `ln` would differ in its last bit between platforms.
    pub fn exponential(&mut self) -> f64 {
        f64::from(self.bits().leading_zeros()) * 0.7 + self.fraction() * 0.6
    }
}
