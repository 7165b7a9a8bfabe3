//! A plan bound to the tuples that it is to search, and the loops that make up one of its steps.
//!
//! Each loop goes over a whole group of partial matches and does one thing, so that it has few
//! branches and its cache misses overlap.

use std::ops::Range;

use super::plan::{Age, Kind, Plan, Step, Word};
use super::query::Query;
use crate::memory::prefetch;
use crate::table::{Chains, END, Epoch, Heads, Index, Relation, STRUCK, digest, digest_more};
use crate::tuning::{CACHED_TUPLES, MATCH_GROUP, MAX_CURSOR_WORDS};

/// The relation that a probe reads in one graph, and the key that it has there.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub relation: u32,
    pub key: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(super) query: &'a Query,
    pub(super) plan: &'a Plan,
    /// One for each of the plan's probes.
    pub(super) places: &'a [Place],
    /// The class of each fixed variable.
    pub(super) fixed: &'a [u32],
    pub(super) index: &'a Index,
    pub(super) seen: Epoch,
}

/// One step of a search, with its input: a column of `stride` words for each variable.
pub(super) struct Join<'a> {
    search: &'a Search<'a>,
    step: &'a Step,
    /// The words of the step's tuples, and how many make one.
    words: &'a [u32],
    width: usize,
    has_struck: bool,
    chains: Option<&'a Chains>,
    /// The items that it takes: tuples' places, or children's positions.
    items: Range<u32>,
    first_new: u32,
    input: &'a [u32],
    stride: usize,
}

/// A partial match, by its row in the input, with an item or a link to one.
pub(super) type Pair = [u32; 2];

/// Set in the row of an intersection's pair if its item comes from the second probe.
const SECOND: u32 = 1 << 31;

impl<'a> Search<'a> {
    /// The first step's items, which cursors may share out.
    pub fn starts(&self) -> Range<usize> {
        let items = self.join(0, &[], 0).items;
        items.start as usize..items.end as usize
    }

    /// A bound on its matches, from the sizes of the relations alone.
    pub fn most_matches(&self) -> u64 {
        let sizes = (0..self.plan.steps.len()).map(|depth| self.join(depth, &[], 0).items.len());
        sizes.fold(1, |product, size| product.saturating_mul(size as u64))
    }

    /// The words in a match.
    pub fn width(&self) -> usize {
        self.query.outputs.len()
    }

    /// The most partial matches in a group. A very large pattern gets small groups.
    pub(super) fn stride(&self) -> usize {
        (MAX_CURSOR_WORDS / self.plan.words.len().max(1)).clamp(1, MATCH_GROUP)
    }

    #[inline]
    fn tuples(&self, probe: usize) -> (&'a Relation, Option<&'a Chains>) {
        let Place { relation, key } = self.places[probe];
        let relation = &self.index.relations[relation as usize];
        (relation, key.map(|key| &relation.keys[key as usize].chains))
    }

    #[inline]
    pub(super) fn join<'b>(&'b self, depth: usize, input: &'b [u32], stride: usize) -> Join<'b> {
        let step = &self.plan.steps[depth];
        let (words, width, has_struck, chains, items, first_new) = match step.kind {
            Kind::Unit => (&[][..], 0, false, None, 0..1, 0),
            Kind::Intersect { .. } => (&[][..], 0, false, None, 0..1, 0),
            Kind::Child { probe, .. } => {
                let tuples = &self.tuples(probe).0.tuples;
                (&tuples.words[..], tuples.width, false, None, 0..tuples.width as u32 - 1, 0)
            }
            Kind::Tuples { probe, age } => {
                let (relation, chains) = self.tuples(probe);
                let (tuples, first_new) =
                    (&relation.tuples, relation.first_after(self.seen) as u32);
                let items = match age {
                    Age::Old => 0..first_new,
                    Age::New => first_new..tuples.len as u32,
                    _ => 0..tuples.len as u32,
                };
                (&tuples.words[..], tuples.width, relation.struck > 0, chains, items, first_new)
            }
        };
        Join {
            search: self,
            step,
            words,
            width,
            has_struck,
            chains,
            items,
            first_new,
            input,
            stride,
        }
    }
}

impl<'a> Join<'a> {
    #[inline]
    fn column(&self, column: u32) -> &'a [u32] {
        &self.input[column as usize * self.stride..][..self.stride]
    }

    fn key(&self, probe: usize) -> &'a [Word] {
        &self.search.plan.words[self.search.plan.probes[probe].key.clone()]
    }

    /// Gives each of the input's first `len` rows the link to its first item, and keeps those
    /// that have one. Returns how many that is.
    pub fn open(&self, len: usize, walks: &mut [Pair]) -> usize {
        let walks = &mut walks[..len];
        let (probe, chains) = match (self.step.kind, self.chains) {
            _ if self.items.is_empty() => return 0,
            (Kind::Intersect { probe, .. }, _) => return self.open_shorter(probe, walks),
            (Kind::Tuples { probe, .. }, Some(chains)) => (probe, chains),
            _ => {
                (0..).zip(walks).for_each(|(row, walk)| *walk = [row, self.items.end]);
                return len;
            }
        };
        (0..).zip(&mut *walks).for_each(|(row, walk)| *walk = [row, 0]);
        for &word in self.key(probe) {
            if let Word::Input(column) = word {
                let ids = walks.iter_mut().zip(self.column(column));
                ids.for_each(|([_, digest], &id)| *digest = digest_more(*digest, id));
            } else {
                let id = self.word(word, [0, 0]);
                walks.iter_mut().for_each(|[_, digest]| *digest = digest_more(*digest, id));
            }
        }
        let walks = match &chains.heads {
            Heads::Direct(heads) => {
                let head = |digest: u32| heads.get(digest as usize).copied().unwrap_or(END);
                walks.iter_mut().for_each(|[_, link]| *link = head(*link));
                walks
            }
            Heads::Hashed(heads) => {
                let len = retain(walks, |[_, digest]| heads.may_have(digest));
                walks[..len].iter().for_each(|&[_, digest]| _ = heads.prefetch(digest));
                walks[..len].iter_mut().for_each(|[_, link]| *link = heads.head(*link));
                &mut walks[..len]
            }
        };
        let len = retain(walks, |[_, link]| link != END);
        if chains.len() > CACHED_TUPLES {
            for &[_, link] in &walks[..len] {
                prefetch(&chains.next, link - 1);
                prefetch(self.words, (link - 1).wrapping_mul(self.width as u32));
            }
        }
        len
    }

    /// Opens whichever of two chains is shorter, which it finds by going along both at once.
    fn open_shorter(&self, probe: usize, walks: &mut [Pair]) -> usize {
        let [(_, Some(first)), (_, Some(second))] =
            [probe, probe + 1].map(|p| self.search.tuples(p))
        else {
            return 0;
        };
        for (row, walk) in (0..).zip(&mut *walks) {
            let digest = |probe| digest(self.key(probe).iter().map(|&w| self.word(w, [row, 0])));
            let heads = [first.first(digest(probe)), second.first(digest(probe + 1))];
            let [mut a, mut b] = heads;
            while a != END && b != END {
                (a, b) = (first.next[a as usize - 1], second.next[b as usize - 1]);
            }
            *walk = if a == END { [row, heads[0]] } else { [row | SECOND, heads[1]] };
        }
        retain(walks, |[_, link]| link != END)
    }

    /// Takes the walks further, until `pairs` is full or they are all over. Returns how many of
    /// them are over, how many pairs it wrote, and how many steps it took.
    pub fn walk(&self, walks: &mut [Pair], pairs: &mut [Pair]) -> [usize; 3] {
        let next = self.chains.map(|chains| &chains.next[..]);
        match self.step.kind {
            Kind::Intersect { probe, .. } => {
                let next = [probe, probe + 1].map(|p| self.search.tuples(p).1.map(|c| &c.next[..]));
                walk(walks, pairs, u32::MAX, |row| (0, next[usize::from(row >= SECOND)]))
            }
            Kind::Tuples { age: Age::NewUnless(flags), .. } => {
                let flags = self.column(flags);
                let floor = |row: u32| if flags[row as usize] == 0 { self.first_new } else { 0 };
                walk(walks, pairs, self.items.end, |row| (floor(row), next))
            }
            _ => walk(walks, pairs, self.items.end, |_| (self.items.start, next)),
        }
    }

    /// Keeps the pairs that belong to a match, and returns how many that is.
    pub fn check(&self, pairs: &mut [Pair]) -> usize {
        let (words, width) = (self.words, self.width);
        let word = |place: u32, column: u32| words[place as usize * width + column as usize];
        let mut len = match self.step.kind {
            Kind::Intersect { probe, columns } => self.read_classes(probe, columns, pairs),
            Kind::Child { .. } => retain(pairs, |pair| self.is_free(pair)),
            _ if self.has_struck => retain(pairs, |[_, place]| word(place, 0) != STRUCK),
            _ => pairs.len(),
        };
        for check in self.search.plan.words[self.step.checks.clone()].as_chunks().0 {
            let pairs = &mut pairs[..len];
            len = match *check {
                [Word::Tuple(column), Word::Input(input)] => {
                    let input = self.column(input);
                    retain(pairs, |[row, place]| word(place, column) == input[row as usize])
                }
                [Word::Tuple(column), Word::Fixed(number)] => {
                    let class = self.search.fixed[number as usize];
                    retain(pairs, |[_, place]| word(place, column) == class)
                }
                [Word::Tuple(a), Word::Tuple(b)] => {
                    retain(pairs, |[_, place]| word(place, a) == word(place, b))
                }
                [a, b] => retain(pairs, |pair| self.word(a, pair) == self.word(b, pair)),
            };
        }
        len
    }

    /// Keeps an intersection's tuples that really have the key, and puts a class in place of each.
    fn read_classes(&self, first: usize, columns: [u32; 2], pairs: &mut [Pair]) -> usize {
        let plan = self.search.plan;
        for pair in &mut *pairs {
            let (side, row) = (usize::from(pair[0] >= SECOND), pair[0] & !SECOND);
            let tuple = self.search.tuples(first + side).0.tuples.get(pair[1] as usize);
            let key = &plan.columns[plan.probes[first + side].columns.clone()];
            let mut key = key.iter().zip(self.key(first + side));
            let fits = tuple[0] != STRUCK && key.all(|(&c, &w)| tuple[c] == self.word(w, [row, 0]));
            *pair = [row, if fits { tuple[columns[side] as usize] } else { STRUCK }];
        }
        retain(pairs, |[_, class]| class != STRUCK)
    }

    /// Writes the pairs' outputs, a column of `stride` words each, from row `start` on.
    pub fn emit(&self, pairs: &[Pair], output: &mut [u32], start: usize) {
        let outputs = &self.search.plan.words[self.step.outputs.clone()];
        for (&word, column) in outputs.iter().zip(output.chunks_exact_mut(self.stride)) {
            let items = column[start..].iter_mut().zip(pairs);
            match word {
                Word::Input(input) => {
                    let input = self.column(input);
                    items.for_each(|(item, &[row, _])| *item = input[row as usize]);
                }
                Word::Tuple(column) => {
                    let (words, width) = (&self.words[column as usize..], self.width);
                    items.for_each(|(item, &[_, place])| *item = words[place as usize * width]);
                }
                Word::IsNew(None) => {
                    items.for_each(|(item, &[_, place])| *item = (place >= self.first_new).into());
                }
                Word::IsNew(Some(flags)) => {
                    let flags = self.column(flags);
                    for (item, &[row, place]) in items {
                        *item = flags[row as usize] | u32::from(place >= self.first_new);
                    }
                }
                _ => items.for_each(|(item, &pair)| *item = self.word(word, pair)),
            }
        }
    }

    /// A word that isn't in a tuple, for the steps that are too rare for loops of their own.
    fn word(&self, word: Word, [row, item]: Pair) -> u32 {
        match word {
            Word::Input(input) => self.column(input)[row as usize],
            Word::Fixed(number) => self.search.fixed[number as usize],
            Word::Child => self.children(row).0[item as usize],
            Word::Taken => self.children(row).1 | 1 << item,
            _ => item,
        }
    }

    /// The children of a partial match's commutative tuple, and the set of those that it has taken.
    fn children(&self, row: u32) -> (&[u32], u32) {
        let Kind::Child { place, taken, .. } = self.step.kind else { return (&[], 0) };
        let input = |column| self.column(column)[row as usize];
        (&self.words[input(place) as usize * self.width..][1..self.width], taken.map_or(0, input))
    }

    /// Of equal children only the first that is free may be taken, so that no match comes twice.
    fn is_free(&self, [row, position]: Pair) -> bool {
        let ((children, taken), at) = (self.children(row), position as usize);
        let is_free = |at: usize| taken >> at & 1 == 0;
        is_free(at) && !(at > 0 && children[at - 1] == children[at] && is_free(at - 1))
    }
}

/// [`Join::walk`]. For a row, `path` gives the link at which its walk ends, and the links of its
/// chain, without which it takes every item. Items from `end` on are passed over.
#[inline]
fn walk<'a>(
    walks: &mut [Pair],
    pairs: &mut [Pair],
    end: u32,
    path: impl Fn(u32) -> (u32, Option<&'a [u32]>),
) -> [usize; 3] {
    let (mut len, mut steps) = (0, 0);
    for (done, walk) in walks.iter_mut().enumerate() {
        let [row, mut link] = *walk;
        let (floor, next) = path(row);
        while link > floor {
            let Some(pair) = pairs.get_mut(len) else {
                walk[1] = link;
                return [done, len, steps];
            };
            *pair = [row, link - 1];
            len += usize::from(link <= end);
            link = next.map_or(link - 1, |next| next[link as usize - 1]);
            steps += 1;
        }
    }
    [walks.len(), len, steps]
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
