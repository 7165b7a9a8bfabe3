//! The classes that took part in the last round's merges, as bits that stay in cache.

use super::Sentinels;
use super::buckets::Found;
use crate::{Result, memory};

pub(super) struct Marks {
    /// Both sides of each merge, and the sentinel of wide rows, which a scan must look into.
    touched: Vec<u64>,
    absorbed: Vec<u64>,
    wide: u32,
}

/// A set of class ids.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a>(&'a [u64]);

impl Bits<'_> {
    #[inline(always)]
    pub fn has(self, id: u32) -> bool {
        self.0[id as usize / 64] >> (id % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn has_either(self, [a, b]: [u32; 2]) -> bool {
        let shifted = |id: u32| self.0[id as usize / 64] >> (id % 64);
        (shifted(a) | shifted(b)) & 1 == 1
    }
}

impl Marks {
    pub fn new(Sentinels { wide, dropped, .. }: Sentinels) -> Result<Self> {
        let bits = || memory::zeroed(dropped as usize / 64 + 1);
        Ok(Self { touched: bits()?, absorbed: bits()?, wide })
    }

    pub fn touched(&self) -> Bits<'_> {
        Bits(&self.touched)
    }

    pub fn absorbed(&self) -> Bits<'_> {
        Bits(&self.absorbed)
    }

    /// Marks these merges and no others, and returns how many they are.
    pub fn replace(&mut self, found: &[Found]) -> usize {
        let set = |bits: &mut [u64], id: u32| bits[id as usize / 64] |= 1 << (id % 64);
        self.touched.fill(0);
        self.absorbed.fill(0);
        set(&mut self.touched, self.wide);
        for &[absorbed, kept] in found.iter().flat_map(|part| &part.merges) {
            set(&mut self.absorbed, absorbed);
            set(&mut self.touched, absorbed);
            set(&mut self.touched, kept);
        }
        found.iter().map(|part| part.merges.len()).sum()
    }
}
