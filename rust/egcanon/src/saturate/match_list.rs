//! Matches that wait to be applied.

use crate::{Result, memory};

/// Matches of several rules.
#[derive(Default)]
pub(super) struct MatchList {
    /// For each, its rule's place in the iteration, its number of words, and those words.
    words: Vec<u32>,
    len: usize,
}

impl MatchList {
    /// Returns where the match starts, for [`get`](Self::get).
    #[inline]
    pub fn push(
        &mut self,
        rule: usize,
        found: impl ExactSizeIterator<Item = u32>,
    ) -> Result<usize> {
        let start = self.words.len();
        memory::reserve(&mut self.words, 2 + found.len())?;
        self.words.extend([rule as u32, found.len() as u32]);
        self.words.extend(found);
        self.len += 1;
        Ok(start)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    #[inline]
    pub fn get(&self, start: usize) -> (usize, &[u32]) {
        (self.words[start] as usize, &self.words[start + 2..][..self.words[start + 1] as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut start = 0;
        (0..self.len).map(move |_| {
            let (rule, found) = self.get(start);
            start += 2 + found.len();
            (rule, found)
        })
    }
}
