//! Runs a search a group of partial matches at a time, and can stop and go on at any point.
//!
//! Each step fills a buffer. Once that is half full the next step empties it, so memory follows
//! the pattern and not the number of matches.

use std::ops::Range;

use super::Memo;
use super::search::{Join, Pair, Search};
use crate::tuning::{
    FIRST_STARTS, MATCH_GROUP, MAX_CURSOR_WORDS, STEPS_PER_GROUP, STEPS_PER_STARTS,
};
use crate::{EGraph, Result, memory};

/// Some matches, with a column for each of the query's outputs.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    words: &'a [u32],
    stride: usize,
    len: usize,
}

impl<'a> Group<'a> {
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn column(self, column: usize) -> &'a [u32] {
        &self.words[column * self.stride..][..self.len]
    }

    /// One match's words.
    #[inline]
    pub fn get(self, index: usize) -> impl ExactSizeIterator<Item = u32> + 'a {
        self.words[index..].iter().step_by(self.stride).copied()
    }

    /// Appends the matches, one after another.
    pub fn append_to(self, found: &mut Vec<u32>) -> Result<()> {
        let (start, width) = (found.len(), self.words.len() / self.stride);
        memory::reserve(found, self.len * width)?;
        found.resize(start + self.len * width, 0);
        for column in 0..width {
            let places = found[start + column..].iter_mut().step_by(width);
            places.zip(self.column(column)).for_each(|(place, &word)| *place = word);
        }
        Ok(())
    }
}

/// Where one step stands.
#[derive(Default)]
struct Level {
    /// For each partial match of its input that has items left, the link to the next.
    walks: Vec<Pair>,
    unfinished: Range<usize>,
    output: Vec<u32>,
    len: usize,
}

#[derive(Default)]
pub(crate) struct Cursor {
    levels: Vec<Level>,
    depth: usize,
    /// How many levels this search has reached. Most searches of a large query die out early.
    reached: usize,
    pairs: Vec<Pair>,
    replayed: Vec<u32>,
    pub memo: Memo,
    is_under_way: bool,
    /// How many starts it takes at a time. With many matches to each it takes few, so that most
    /// are left for other cursors.
    starts_at_once: usize,
    steps_since_starts: usize,
}

impl Cursor {
    /// Whether it has taken starts, and not yet given all of their matches.
    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// Drops the matches that it has yet to give.
    pub fn abandon(&mut self) {
        self.is_under_way = false;
    }

    fn begin(&mut self, search: &Search, stride: usize) {
        lengthen(&mut self.pairs, stride);
        (self.depth, self.reached, self.steps_since_starts) = (0, 0, 0);
        (self.is_under_way, self.starts_at_once) = (true, FIRST_STARTS);
        self.reach_next_level(search, stride);
    }

    fn reach_next_level(&mut self, search: &Search, stride: usize) {
        if self.reached == self.levels.len() {
            self.levels.push(Level::default());
        }
        let level = &mut self.levels[self.reached];
        lengthen(&mut level.walks, stride);
        lengthen(&mut level.output, search.plan.steps[self.reached].outputs.len() * stride);
        level.len = 0;
        self.reached += 1;
    }

    /// The next matches, unless `fuel` steps are spent first or there are no more. It takes
    /// `starts` from the front. While under way, it must be given the same search.
    pub fn next(
        &mut self,
        search: &Search,
        graph: &EGraph,
        starts: &mut Range<usize>,
        fuel: &mut usize,
    ) -> Result<Option<Group<'_>>> {
        let (stride, last) = (search.stride(), search.plan.steps.len() - 1);
        if !self.is_under_way {
            self.begin(search, stride);
        }
        while *fuel > 0 {
            let depth = self.depth;
            let full = if depth == 0 && starts.start < starts.end {
                let steps = self.take_starts(search, graph, starts, stride)?;
                *fuel = fuel.saturating_sub(steps);
                let len = self.levels[0].len;
                (if last > 0 { len > 0 } else { 2 * len > stride }).then_some(0)
            } else if depth == 0 {
                // Every start is taken, so the buffers are emptied however little they hold.
                let full = self.levels[..self.reached].iter().position(|level| level.len > 0);
                if full.is_none() {
                    self.is_under_way = false;
                    break;
                }
                full
            } else if self.levels[depth].unfinished.is_empty() {
                self.levels[depth - 1].len = 0;
                // Levels that a flush passed over on its way down have nothing to go on with.
                self.depth = (1..depth).rfind(|&d| self.levels[d - 1].len > 0).unwrap_or(0);
                None
            } else {
                let steps = self.extend(search, graph, stride)?;
                *fuel = fuel.saturating_sub(steps);
                self.steps_since_starts += steps;
                (2 * self.levels[depth].len > stride).then_some(depth)
            };
            match full {
                Some(full) if full == last => {
                    let level = &mut self.levels[last];
                    let words = &level.output[..search.width() * stride];
                    return Ok(Some(Group { words, stride, len: std::mem::take(&mut level.len) }));
                }
                Some(full) => {
                    if full + 1 == self.reached {
                        self.reach_next_level(search, stride);
                    }
                    let (outer, inner) = self.levels.split_at_mut(full + 1);
                    let join = search.join(full + 1, &outer[full].output, stride);
                    inner[0].unfinished = 0..join.open(outer[full].len, &mut inner[0].walks);
                    *fuel = fuel.saturating_sub(outer[full].len);
                    self.depth = full + 1;
                }
                None => {}
            }
        }
        Ok(None)
    }

    /// A group of matches that were found before, `width` words each. It takes `starts` from the
    /// front, and mustn't be under way.
    pub fn replay(
        &mut self,
        found: &[u32],
        width: usize,
        starts: &mut Range<usize>,
        fuel: &mut usize,
    ) -> Group<'_> {
        let len = starts.len().min((MAX_CURSOR_WORDS / width).clamp(1, MATCH_GROUP));
        let found = &found[starts.start * width..][..len * width];
        (starts.start, *fuel) = (starts.start + len, fuel.saturating_sub(len));
        self.replayed.clear();
        (0..width).for_each(|column| self.replayed.extend(found[column..].iter().step_by(width)));
        Group { words: &self.replayed, stride: len, len }
    }

    fn take_starts(
        &mut self,
        search: &Search,
        graph: &EGraph,
        starts: &mut Range<usize>,
        stride: usize,
    ) -> Result<usize> {
        let is_heavy = std::mem::take(&mut self.steps_since_starts) > STEPS_PER_STARTS;
        let wanted = if is_heavy { self.starts_at_once / 2 } else { self.starts_at_once * 2 };
        self.starts_at_once = wanted.clamp(1, stride);
        let level = &mut self.levels[0];
        let count = self.starts_at_once.min(stride - level.len).min(starts.len());
        let pairs = &mut self.pairs[..count];
        pairs.iter_mut().zip(starts.start as u32..).for_each(|(pair, place)| *pair = [0, place]);
        starts.start += count;
        level.fill((search, 0), &search.join(0, &[], stride), pairs, graph, &mut self.memo)?;
        Ok(count)
    }

    /// Adds to the buffer of the step at hand, and returns how many steps that counts as.
    fn extend(&mut self, search: &Search, graph: &EGraph, stride: usize) -> Result<usize> {
        let (outer, inner) = self.levels.split_at_mut(self.depth);
        let (join, level) =
            (search.join(self.depth, &outer[self.depth - 1].output, stride), &mut inner[0]);
        let pairs = &mut self.pairs[..stride - level.len];
        let [done, found, steps] = join.walk(&mut level.walks[level.unfinished.clone()], pairs);
        level.unfinished.start += done;
        level.fill((search, self.depth), &join, &mut pairs[..found], graph, &mut self.memo)?;
        Ok(steps + STEPS_PER_GROUP)
    }
}

impl Level {
    /// Adds the pairs that pass the step's checks and conditions.
    #[inline]
    fn fill(
        &mut self,
        (search, depth): (&Search, usize),
        join: &Join,
        pairs: &mut [Pair],
        graph: &EGraph,
        memo: &mut Memo,
    ) -> Result<()> {
        let (step, mut kept) = (&search.plan.steps[depth], join.check(pairs));
        if kept == 0 {
            return Ok(());
        }
        join.emit(&pairs[..kept], &mut self.output, self.len);
        if !step.tests.is_empty() {
            let stride = search.stride();
            let output = (&mut self.output[..step.outputs.len() * stride], stride);
            kept =
                memo.test(graph, (search.query, &step.tests), output, self.len..self.len + kept)?;
        }
        self.len += kept;
        Ok(())
    }
}

fn lengthen<T: Copy + Default>(items: &mut Vec<T>, len: usize) {
    if items.len() < len {
        items.resize(len, T::default());
    }
}
