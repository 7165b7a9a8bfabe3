//! A plan bound to the tuples that it is to search, and the loops that make up one of its steps.
//!
//! Each loop goes over a whole group of partial matches and does one thing, so that it has few
//! branches and its cache misses overlap.

use std::ops::Range;

use super::chains::{Chains, END, digest_more};
use super::planner::{Age, Choice, Plan, Step, Value};
use super::relation::Relation;
use super::schema::STRUCK;
use super::{Epoch, Index};
use crate::memory::prefetch;
use crate::tuning::{MATCH_GROUP, MAX_CURSOR_WORDS};

#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(super) plan: &'a Plan,
    index: &'a Index,
    seen: Epoch,
}

/// One step of a search, with its input: a column of `stride` words for each variable.
pub(super) struct Join<'a> {
    step: &'a Step,
    values: &'a [Value],
    relation: &'a Relation,
    first_new: u32,
    input: &'a [u32],
    stride: usize,
}

/// A partial match, by its row in the input, with a tuple's place or a link to one.
pub(super) type Pair = [u32; 2];

impl<'a> Search<'a> {
    pub(super) fn new(plan: &'a Plan, index: &'a Index, seen: Epoch) -> Self {
        Self { plan, index, seen }
    }

    /// The places of the first step's tuples, which cursors may share out.
    pub fn starts(&self) -> Range<usize> {
        let places = self.join(0, &[], 0).places();
        places.start as usize..places.end as usize
    }

    /// A bound on its matches, from the sizes of the relations alone.
    pub fn most_matches(&self) -> u64 {
        let sizes = (0..self.plan.steps.len()).map(|depth| self.join(depth, &[], 0).places().len());
        sizes.fold(1, |product, size| product.saturating_mul(size as u64))
    }

    /// The most partial matches in a group. A very large pattern gets small groups.
    pub(super) fn stride(&self) -> usize {
        (MAX_CURSOR_WORDS / self.plan.values.len()).clamp(1, MATCH_GROUP)
    }

    #[inline]
    pub(super) fn join(&self, depth: usize, input: &'a [u32], stride: usize) -> Join<'a> {
        let step = &self.plan.steps[depth];
        let relation = &self.index.relations[step.relation];
        let first_new = relation.first_after(self.seen) as u32;
        Join { step, values: &self.plan.values, relation, first_new, input, stride }
    }
}

impl<'a> Join<'a> {
    #[inline]
    fn column(&self, column: u32) -> &'a [u32] {
        &self.input[column as usize * self.stride..][..self.stride]
    }

    #[inline]
    fn chains(&self) -> Option<&'a Chains> {
        self.step.key.map(|key| &self.relation.keys[key].chains)
    }

    /// The places that it takes, or for a choice the children's positions.
    #[inline]
    fn places(&self) -> Range<u32> {
        match self.step.age {
            _ if self.step.choice.is_some() => 0..self.relation.schema.arity as u32,
            Age::Old => 0..self.first_new,
            Age::New => self.first_new..self.relation.tuples.len as u32,
            _ => 0..self.relation.tuples.len as u32,
        }
    }

    /// Gives each of the input's first `len` rows the link to its first tuple, and keeps those
    /// that have one. Returns how many that is.
    pub fn open(&self, len: usize, walks: &mut [Pair]) -> usize {
        let (walks, places) = (&mut walks[..len], self.places());
        let Some(chains) = self.chains().filter(|_| !places.is_empty()) else {
            (0..).zip(&mut *walks).for_each(|(row, walk)| *walk = [row, places.end]);
            return if places.is_empty() { 0 } else { len };
        };
        (0..).zip(&mut *walks).for_each(|(row, walk)| *walk = [row, 0]);
        for value in &self.values[self.step.key_values.clone()] {
            let Value::Input(column) = *value else { continue };
            let ids = walks.iter_mut().zip(self.column(column));
            ids.for_each(|([_, digest], &id)| *digest = digest_more(*digest, id));
        }
        let len = retain(walks, |[_, digest]| chains.may_have(digest));
        let walks = &mut walks[..len];
        walks.iter().for_each(|&[_, digest]| chains.prefetch(digest));
        let tuples = &self.relation.tuples;
        for [_, link] in &mut *walks {
            *link = chains.head(*link);
            let place = link.saturating_sub(1);
            prefetch(&chains.next, place);
            prefetch(&tuples.words, place.wrapping_mul(tuples.width as u32));
        }
        retain(walks, |[_, link]| link != END)
    }

    /// Takes the walks further, until `pairs` is full or they are all over. Returns how many of
    /// them are over, how many pairs it wrote, and how many steps it took.
    pub fn walk(&self, walks: &mut [Pair], pairs: &mut [Pair]) -> [usize; 3] {
        let places = self.places();
        let flags =
            if let Age::NewUnless(flags) = self.step.age { self.column(flags) } else { &[] };
        let (next, mut len, mut steps) = (self.chains().map(|chains| &chains.next[..]), 0, 0);
        for (done, walk) in walks.iter_mut().enumerate() {
            let [row, mut link] = *walk;
            let is_old = flags.get(row as usize) == Some(&0);
            let floor = if is_old { self.first_new } else { places.start };
            while link > floor {
                let Some(pair) = pairs.get_mut(len) else {
                    walk[1] = link;
                    return [done, len, steps];
                };
                *pair = [row, link - 1];
                len += usize::from(link <= places.end);
                link = next.map_or(link - 1, |next| next[link as usize - 1]);
                steps += 1;
            }
        }
        [walks.len(), len, steps]
    }

    /// Keeps the pairs that belong to a match, and returns how many that is.
    pub fn check(&self, pairs: &mut [Pair]) -> usize {
        let (words, width) = (&self.relation.tuples.words[..], self.relation.tuples.width);
        let word = |place: u32, column: u32| words[place as usize * width + column as usize];
        let mut len = match self.step.choice {
            Some(choice) => retain(pairs, |pair| self.is_free(choice, pair)),
            None if self.relation.struck > 0 => {
                retain(pairs, |[_, place]| word(place, 0) != STRUCK)
            }
            None => pairs.len(),
        };
        for check in self.values[self.step.checks.clone()].as_chunks().0 {
            let pairs = &mut pairs[..len];
            len = match *check {
                [Value::Tuple(column), Value::Input(input)] => {
                    let input = self.column(input);
                    retain(pairs, |[row, place]| word(place, column) == input[row as usize])
                }
                [Value::Tuple(a), Value::Tuple(b)] => {
                    retain(pairs, |[_, place]| word(place, a) == word(place, b))
                }
                [a, b] => retain(pairs, |pair| self.value(a, pair) == self.value(b, pair)),
            };
        }
        len
    }

    /// Writes the pairs' outputs, a column of `stride` words each, from row `start` on.
    pub fn emit(&self, pairs: &[Pair], output: &mut [u32], start: usize) {
        let (words, width) = (&self.relation.tuples.words[..], self.relation.tuples.width);
        let values = &self.values[self.step.outputs.clone()];
        for (&value, column) in values.iter().zip(output.chunks_exact_mut(self.stride)) {
            let items = column[start..].iter_mut().zip(pairs);
            match value {
                Value::Input(input) => {
                    let input = self.column(input);
                    items.for_each(|(item, &[row, _])| *item = input[row as usize]);
                }
                Value::Tuple(column) => {
                    let words = &words[column as usize..];
                    items.for_each(|(item, &[_, place])| *item = words[place as usize * width]);
                }
                Value::IsNew(None) => {
                    items.for_each(|(item, &[_, place])| *item = (place >= self.first_new).into());
                }
                Value::IsNew(Some(flags)) => {
                    let flags = self.column(flags);
                    for (item, &[row, place]) in items {
                        *item = flags[row as usize] | u32::from(place >= self.first_new);
                    }
                }
                _ => items.for_each(|(item, &pair)| *item = self.value(value, pair)),
            }
        }
    }

    /// A value of a step that is a choice, or leads to one.
    fn value(&self, value: Value, [row, item]: Pair) -> u32 {
        match (value, self.step.choice) {
            (Value::Input(input), _) => self.column(input)[row as usize],
            (Value::Child, Some(choice)) => self.children(choice, row).0[item as usize],
            (Value::Taken, Some(choice)) => self.children(choice, row).1 | 1 << item,
            _ => item,
        }
    }

    /// The children of a partial match's commutative tuple, and the set of those that it has taken.
    fn children(&self, choice: Choice, row: u32) -> (&[u32], u32) {
        let input = |column| self.column(column)[row as usize];
        (
            &self.relation.tuples.get(input(choice.place) as usize)[1..],
            choice.taken.map_or(0, input),
        )
    }

    /// Of equal children only the first that is free may be taken, so that no match comes twice.
    fn is_free(&self, choice: Choice, [row, position]: Pair) -> bool {
        let ((children, taken), at) = (self.children(choice, row), position as usize);
        let is_free = |at: usize| taken >> at & 1 == 0;
        is_free(at) && !(at > 0 && children[at - 1] == children[at] && is_free(at - 1))
    }
}

/// Moves the pairs to keep to the front, with no branch to mispredict, and counts them.
#[inline]
fn retain(pairs: &mut [Pair], keeps: impl Fn(Pair) -> bool) -> usize {
    let mut len = 0;
    for index in 0..pairs.len() {
        let pair = pairs[index];
        pairs[len] = pair;
        len += usize::from(keeps(pair));
    }
    len
}
