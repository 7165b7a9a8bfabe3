//! The matches that lanes are to go through, as one range that they can share out.

use std::ops::Range;

use crate::matching::{Cursor, Group, Search};
use crate::{EGraph, Result};

/// Where some of a rule's matches come from.
pub(super) enum Job<'a> {
    Search(Search<'a>),
    /// Matches that were found before, `width` words each.
    Found {
        words: &'a [u32],
        width: usize,
    },
}

impl Job<'_> {
    fn starts(&self) -> Range<usize> {
        match self {
            Self::Search(search) => search.starts(),
            Self::Found { words, width } => 0..words.len() / width,
        }
    }

    /// As [`Cursor::next`].
    pub fn next<'c>(
        &self,
        cursor: &'c mut Cursor,
        graph: &EGraph,
        starts: &mut Range<usize>,
        fuel: &mut usize,
    ) -> Result<Option<Group<'c>>> {
        match *self {
            Self::Search(ref search) => cursor.next(search, graph, starts, fuel),
            Self::Found { words, width } => Ok(Some(cursor.replay(words, width, starts, fuel))),
        }
    }
}

pub(super) struct Entry<'a> {
    pub job: Job<'a>,
    /// The rule's place in the pass.
    pub rule: usize,
    /// Where its starts end, as the job numbers them and as the work does.
    own_end: usize,
    end: usize,
}

impl Entry<'_> {
    /// The job's own starts among these of the work, which mustn't begin before it.
    pub fn starts_among(&self, starts: &Range<usize>) -> Range<usize> {
        let own = |start: usize| self.own_end - self.end.saturating_sub(start);
        own(starts.start)..own(starts.end)
    }
}

/// Jobs, with their starts numbered one after another.
#[derive(Default)]
pub(super) struct Work<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Whether any job must run on the calling thread.
    pub calls_out: bool,
}

impl<'a> Work<'a> {
    pub fn push(&mut self, rule: usize, job: Job<'a>, calls_out: bool) {
        let starts = job.starts();
        if starts.is_empty() {
            return;
        }
        self.calls_out |= calls_out;
        let end = self.len() + starts.len();
        self.entries.push(Entry { job, rule, own_end: starts.end, end });
    }

    pub fn len(&self) -> usize {
        self.entries.last().map_or(0, |entry| entry.end)
    }

    /// The place of the entry that has this start.
    pub fn find(&self, start: usize) -> usize {
        self.entries.partition_point(|entry| entry.end <= start)
    }
}
