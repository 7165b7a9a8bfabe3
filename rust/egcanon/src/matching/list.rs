//! Matches that wait to be applied.

use super::Rule;
use crate::{Result, memory};

/// Matches of several rules.
#[derive(Default)]
pub(crate) struct MatchList {
    /// For each, its rule's place in the run, its class, and each variable's class.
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
        memory::reserve(&mut self.words, 1 + found.len())?;
        self.words.push(rule as u32);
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
    pub fn get(&self, start: usize, rules: &[Rule]) -> (usize, &[u32]) {
        let rule = self.words[start] as usize;
        (rule, &self.words[start + 1..][..1 + rules[rule].num_variables()])
    }

    pub fn iter<'a>(&'a self, rules: &'a [Rule]) -> impl Iterator<Item = (usize, &'a [u32])> {
        let mut start = 0;
        (0..self.len).map(move |_| {
            let (rule, found) = self.get(start, rules);
            start += 1 + found.len();
            (rule, found)
        })
    }
}
