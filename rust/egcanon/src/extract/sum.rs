//! Sums of costs, precise enough that a huge shared subterm doesn't hide a small choice above it.

use std::cmp::Ordering;

/// What [`Forest`](super::tree::Forest) adds up. It is never negative.
pub(super) trait Value: Copy + From<f64> {
    fn plus(self, other: Self) -> Self;

    /// Integers that order as the values do.
    fn key(self) -> impl Ord + Copy;
}

impl Value for f64 {
    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn key(self) -> impl Ord + Copy {
        // Floats without a sign order as their bits do.
        self.abs().to_bits()
    }
}

/// A sum of about 106 bits, as two floats, which knows whether it was ever rounded.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    nearest: f64,
    remainder: f64,
    is_rounded: bool,
}

/// Each addition errs by under 2⁻¹⁰³ of its result, and no chain of them is 2³² long.
const RELATIVE_ERROR: f64 = 1.0 / (1u128 << 70) as f64;

impl Sum {
    pub fn nearest(self) -> f64 {
        self.nearest
    }

    /// Integers that order as the sums do.
    pub fn order(self) -> (u64, i64) {
        // Adding zero turns -0.0 into 0.0, and a negative float's bits order in reverse.
        let bits = (self.remainder + 0.0).to_bits() as i64;
        (self.nearest.abs().to_bits(), if bits < 0 { bits ^ i64::MAX } else { bits })
    }

    /// How much greater it is than `other`. An overflowed sum leaves an infinite difference.
    pub fn minus(self, other: Self) -> Self {
        self.plus(Self { nearest: -other.nearest, remainder: -other.remainder, ..other })
    }

    /// How the true sums compare, or None if rounding may have hidden that.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let gap = (self.nearest - other.nearest) + (self.remainder - other.remainder);
        let is_clear = gap.abs() > RELATIVE_ERROR * self.nearest.min(other.nearest);
        (is_clear || !(self.is_rounded || other.is_rounded)).then(|| self.key().cmp(&other.key()))
    }
}

impl From<f64> for Sum {
    fn from(cost: f64) -> Self {
        Self { nearest: cost, remainder: 0.0, is_rounded: false }
    }
}

impl Value for Sum {
    fn plus(self, other: Self) -> Self {
        let (high, carry) = two_sum(self.nearest, other.nearest);
        let (low, first_loss) = two_sum(self.remainder, other.remainder);
        let (low, second_loss) = two_sum(low, carry);
        let (nearest, remainder) = two_sum(high, low);
        if !nearest.is_finite() {
            return Self { nearest: f64::INFINITY, remainder: 0.0, is_rounded: true };
        }
        let is_rounded =
            self.is_rounded | other.is_rounded | (first_loss != 0.0) | (second_loss != 0.0);
        Self { nearest, remainder, is_rounded }
    }

    fn key(self) -> impl Ord + Copy {
        self.order()
    }
}

/// Knuth's error-free addition: the rounded sum, and exactly what rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}
