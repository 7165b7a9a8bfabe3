//! Finds the tuples that hold a class id, so that a few merges needn't scan every relation.

use std::iter::repeat_n;

use super::{Chains, Relation};
use crate::{Error, Result, memory};

/// For each class id, the places of the tuples that hold it. An entry goes stale when its
/// relation is compacted, so each is checked before use.
#[derive(Clone, Default)]
pub(super) struct Mentions {
    chains: Chains,
    /// The relation and place of each item.
    tuples: Vec<[u32; 2]>,
    /// The relations that have tuples which aren't listed yet.
    behind: Vec<usize>,
    /// Below this many items, stale ones can't be the majority.
    next_check: usize,
}

impl Mentions {
    /// Notes that a relation is about to gain tuples, or to be compacted.
    pub fn fall_behind(&mut self, place: usize, relation: &mut Relation) {
        if !std::mem::replace(&mut relation.awaits_listing, true) {
            self.behind.push(place);
        }
    }

    pub fn update(&mut self, relations: &mut [Relation]) -> Result<()> {
        if self.tuples.len() >= self.next_check {
            let words: usize = relations.iter().map(|relation| relation.tuples.words.len()).sum();
            if self.tuples.len() > 2 * words {
                *self = Self { behind: (0..relations.len()).collect(), ..Self::default() };
                relations.iter_mut().for_each(|relation| relation.listed = 0);
            }
            self.next_check = self.tuples.len() + words / 2;
        }
        while let Some(&number) = self.behind.last() {
            let Relation { tuples, listed, awaits_listing, .. } = &mut relations[number];
            let ids = &tuples.words[*listed * tuples.width..];
            if self.tuples.len() + ids.len() >= u32::MAX as usize {
                return Err(Error::OutOfMemory);
            } else if !ids.is_empty() {
                memory::reserve(&mut self.tuples, ids.len())?;
                self.chains.extend(ids)?;
                let places = (*listed..tuples.len).flat_map(|place| repeat_n(place, tuples.width));
                self.tuples.extend(places.map(|place| [number as u32, place as u32]));
            }
            (*listed, *awaits_listing) = (tuples.len, false);
            self.behind.pop();
        }
        Ok(())
    }

    /// The relation and place of each tuple that may hold `id`.
    pub fn of(&self, id: u32) -> impl Iterator<Item = [usize; 2]> {
        self.chains.items(id).map(|item| self.tuples[item].map(|number| number as usize))
    }
}
