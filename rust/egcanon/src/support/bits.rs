//! A set of small numbers, a bit each.

use crate::{Result, memory};

#[derive(Clone, Default)]
pub(crate) struct Bits(Vec<u64>);

impl Bits {
    pub fn with_len(len: usize) -> Result<Self> {
        memory::zeroed(len.div_ceil(64)).map(Self)
    }

    /// True until something has been inserted.
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }

    /// Returns whether the number is new.
    #[inline]
    pub fn insert(&mut self, number: usize) -> bool {
        if number / 64 >= self.0.len() {
            self.0.resize(number / 64 + 1, 0);
        }
        let is_new = !self.contains(number);
        self.0[number / 64] |= 1 << (number % 64);
        is_new
    }

    /// Returns whether the number was there.
    #[inline]
    pub fn remove(&mut self, number: usize) -> bool {
        let was_there = self.contains(number);
        if was_there {
            self.0[number / 64] ^= 1 << (number % 64);
        }
        was_there
    }

    /// The numbers, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(place, &word)| {
            let words = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            words
                .take_while(|&word| word != 0)
                .map(move |w| 64 * place + w.trailing_zeros() as usize)
        })
    }

    /// The set of what `moved` makes of each number.
    pub fn map(&self, moved: impl Fn(usize) -> usize) -> Self {
        let mut mapped = Self::default();
        self.iter().for_each(|number| _ = mapped.insert(moved(number)));
        mapped
    }
}
