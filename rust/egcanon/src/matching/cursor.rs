//! Runs a search a group of partial matches at a time, and can stop and go on at any point.
//!
//! Each step fills a buffer. Once that is half full the next step empties it, so memory follows
//! the pattern and not the number of matches.

use std::ops::Range;

use super::search::{Pair, Search};
use crate::tuning::{FIRST_STARTS, MATCH_GROUP, MAX_CURSOR_WORDS, STEPS_PER_STARTS};

/// Some matches: a column for their classes, and then one for each variable.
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

    /// One match's class, and then each variable's.
    #[inline]
    pub fn get(self, index: usize) -> impl ExactSizeIterator<Item = u32> + 'a {
        self.words[index..].iter().step_by(self.stride).copied()
    }
}

/// Where one step stands.
#[derive(Default)]
struct Level {
    /// For each partial match of its input that has tuples left, the link to the next.
    walks: Vec<Pair>,
    unfinished: Range<usize>,
    output: Vec<u32>,
    len: usize,
}

#[derive(Default)]
pub(crate) struct Cursor {
    levels: Vec<Level>,
    depth: usize,
    pairs: Vec<Pair>,
    replayed: Vec<u32>,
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

    fn begin(&mut self, search: &Search, stride: usize) {
        let steps = &search.plan.steps;
        self.levels.resize_with(steps.len().max(self.levels.len()), Level::default);
        for (level, step) in self.levels.iter_mut().zip(steps) {
            lengthen(&mut level.walks, stride);
            lengthen(&mut level.output, step.outputs.len() * stride);
        }
        lengthen(&mut self.pairs, stride);
        (self.is_under_way, self.starts_at_once) = (true, FIRST_STARTS);
        self.steps_since_starts = 0;
    }

    /// The next matches, unless `fuel` steps are spent first or there are no more. It takes
    /// `starts` from the front. While under way, it must be given the same search.
    pub fn next(
        &mut self,
        search: &Search,
        starts: &mut Range<usize>,
        fuel: &mut usize,
    ) -> Option<Group<'_>> {
        let (stride, last) = (search.stride(), search.plan.steps.len() - 1);
        if !self.is_under_way {
            self.begin(search, stride);
        }
        while *fuel > 0 {
            let depth = self.depth;
            let full = if depth == 0 && starts.start < starts.end {
                let steps = self.take_starts(search, starts, stride);
                *fuel = fuel.saturating_sub(steps);
                (last > 0 || 2 * self.levels[0].len > stride).then_some(0)
            } else if depth == 0 {
                // Every start is taken, so the buffers are emptied however little they hold.
                let full = self.levels[..=last].iter().position(|level| level.len > 0);
                self.is_under_way = full.is_some();
                Some(full?)
            } else if self.levels[depth].unfinished.is_empty() {
                self.levels[depth - 1].len = 0;
                self.depth -= 1;
                None
            } else {
                let steps = self.extend(search, stride);
                *fuel = fuel.saturating_sub(steps);
                self.steps_since_starts += steps;
                (2 * self.levels[depth].len > stride).then_some(depth)
            };
            match full {
                Some(full) if full == last => {
                    let level = &mut self.levels[last];
                    let words = &level.output[..search.plan.steps[last].outputs.len() * stride];
                    return Some(Group { words, stride, len: std::mem::take(&mut level.len) });
                }
                Some(full) => {
                    let (outer, inner) = self.levels.split_at_mut(full + 1);
                    let join = search.join(full + 1, &outer[full].output, stride);
                    inner[0].unfinished = 0..join.open(outer[full].len, &mut inner[0].walks);
                    self.depth = full + 1;
                }
                None => {}
            }
        }
        None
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

    fn take_starts(&mut self, search: &Search, starts: &mut Range<usize>, stride: usize) -> usize {
        let is_heavy = std::mem::take(&mut self.steps_since_starts) > STEPS_PER_STARTS;
        let wanted = if is_heavy { self.starts_at_once / 2 } else { self.starts_at_once * 2 };
        self.starts_at_once = wanted.clamp(1, stride);
        let level = &mut self.levels[0];
        let count = self.starts_at_once.min(stride - level.len).min(starts.len());
        let pairs = &mut self.pairs[..count];
        pairs.iter_mut().zip(starts.start as u32..).for_each(|(pair, place)| *pair = [0, place]);
        starts.start += count;
        let join = search.join(0, &[], stride);
        let kept = join.check(pairs);
        join.emit(&pairs[..kept], &mut level.output, level.len);
        level.len += kept;
        count
    }

    /// Adds to the buffer of the step at hand, and returns how many tuples it visited.
    fn extend(&mut self, search: &Search, stride: usize) -> usize {
        let (outer, inner) = self.levels.split_at_mut(self.depth);
        let (join, level) =
            (search.join(self.depth, &outer[self.depth - 1].output, stride), &mut inner[0]);
        let pairs = &mut self.pairs[..stride - level.len];
        let [done, found, steps] = join.walk(&mut level.walks[level.unfinished.clone()], pairs);
        level.unfinished.start += done;
        let kept = join.check(&mut pairs[..found]);
        join.emit(&pairs[..kept], &mut level.output, level.len);
        level.len += kept;
        steps + 1
    }
}

fn lengthen<T: Copy + Default>(items: &mut Vec<T>, len: usize) {
    items.resize(len.max(items.len()), T::default());
}
