//! The hashes that choose buckets, and the public row signature.

use std::hash::{BuildHasher, RandomState};

use crate::ids::Id;

/// A row's public signature, from its operator and canonical children.
///
/// It is the same on every backend and in every release. Unequal rows may share one.
#[inline]
pub fn signature(op: u32, children: impl IntoIterator<Item = u32>) -> u32 {
    let start = op.wrapping_mul(0x9E37_79B1).wrapping_add(0x7F4A_7C15);
    let mixed = children.into_iter().fold(start, |hash, child| {
        (hash.rotate_left(13) ^ child).wrapping_mul(0x85EB_CA6B).wrapping_add(1)
    });
    let spread = (mixed ^ mixed >> 16).wrapping_mul(0xC2B2_AE35);
    spread ^ spread >> 15
}

/// Chooses buckets. It is seeded afresh for each job, so no input can be made to collide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hasher([u64; 3]);

impl Hasher {
    pub fn random() -> Self {
        const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
        let seed = RandomState::new().hash_one(0u8);
        // The top bit keeps a factor away from zero whatever it is mixed with.
        Self([seed, fold(seed, GOLDEN) | 1 << 63, GOLDEN])
    }

    /// Sends every row to one bucket.
    #[cfg(test)]
    pub fn constant() -> Self {
        Self([0; 3])
    }

    #[inline]
    pub fn mix(&self, first: u64, second: u64) -> u64 {
        fold(fold(first ^ self.0[0], second ^ self.0[1]), self.0[2])
    }

    /// One child's term in the hash of a wide row. Terms add up, so a child can be replaced
    /// without reading the others, and the order of a commutative row's children drops out.
    #[inline]
    pub fn term(&self, commutative: bool, position: u32, child: impl Id) -> u64 {
        self.mix(child.raw().into(), if commutative { 0 } else { position.into() })
    }
}

#[inline]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub(crate) fn pack(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
