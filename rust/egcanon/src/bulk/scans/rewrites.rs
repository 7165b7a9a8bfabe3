//! Canonical rewrites: a scan brings the touched rows up to date, and deals them into parts.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::marks::{Bits, Marks};
use super::{EXAMINED, Entry, Key, Row, Shared};
use crate::memory::prefetch;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, LOOKAHEAD, MAX_PARTS, SCAN_GRAIN};
use crate::{Result, memory};

/// The rows that a scan picked out. Each piece of the rows has its entries in the same piece of
/// `entries`, sorted by part and then by row.
pub(super) struct Dealt<'a> {
    pub entries: &'a [Entry],
    pub parts: usize,
    /// For each piece, where each part's entries start in `entries`, and where the last end.
    starts: Vec<u32>,
}

impl Dealt<'_> {
    pub fn len(&self) -> usize {
        self.starts
            .chunks(self.parts + 1)
            .map(|piece| (piece[self.parts] - piece[0]) as usize)
            .sum()
    }

    /// Where one part's entries lie, in row order.
    pub fn runs(&self, part: usize) -> impl Iterator<Item = Range<usize>> {
        self.starts
            .chunks(self.parts + 1)
            .map(move |piece| piece[part] as usize..piece[part + 1] as usize)
    }
}

/// A row's place in its piece, and its part.
type Pick = [u16; 2];
const _: () = assert!(SCAN_GRAIN <= 1 << 16 && MAX_PARTS <= 1 << 16);

impl Shared<'_> {
    /// Picks out the rows with a touched child, or with `takes_rest` those that no round has examined.
    pub(super) fn deal<'a>(
        &self,
        rows: &mut [Row],
        marks: &Marks,
        takes_rest: bool,
        parts: usize,
        entries: &'a mut [Entry],
    ) -> Result<Dealt<'a>> {
        let grain = self.grain();
        let mut starts = memory::zeroed(rows.len().div_ceil(grain) * (parts + 1))?;
        let columns = rows.chunks_mut(grain).zip(entries.chunks_mut(grain));
        let tasks = columns.zip(starts.chunks_mut(parts + 1)).enumerate();
        self.workers.try_map(tasks, |(piece, ((rows, entries), starts))| {
            let (shared, first_row) = (*self, piece * grain);
            let touched = marks.touched();
            let mut picks = memory::zeroed(rows.len())?;
            let picks = match takes_rest {
                true => pick(rows, &mut picks, |row| row.class & EXAMINED == 0),
                false => pick(rows, &mut picks, |row| touched.has_either(row.key.children)),
            };
            let picks = shared.rewrite(first_row, rows, picks, marks, takes_rest, parts);
            sort_into(first_row, rows, picks, entries, starts);
            Ok(())
        })?;
        Ok(Dealt { entries, parts, starts })
    }

    /// Rewrites the picked rows and chooses their parts. A wide row may turn out to be untouched.
    #[inline(always)]
    fn rewrite<'a>(
        self,
        first_row: usize,
        rows: &mut [Row],
        picks: &'a mut [Pick],
        marks: &Marks,
        takes_rest: bool,
        parts: usize,
    ) -> &'a [Pick] {
        let absorbed = marks.absorbed();
        let mut kept = 0;
        for batch in pieces(picks.len(), BATCH) {
            for &[place, _] in &picks[batch.clone()] {
                for child in rows[usize::from(place)].key.children {
                    self.classes.prefetch(select_unpredictable(absorbed.has(child), child, 0));
                }
            }
            for index in batch {
                let [place, _] = picks[index];
                let Row { key, class } = &mut rows[usize::from(place)];
                if key.children[0] != self.sentinels.wide {
                    let [a, b] = key.children;
                    let (a, b) = (self.find(a, absorbed), self.find(b, absorbed));
                    // A missing child is above every class, so it stays last.
                    let commutes = self.image.is_commutative(key.op);
                    key.children = if commutes { [a.min(b), a.max(b)] } else { [a, b] };
                } else if !self.rewrite_wide(first_row + usize::from(place), key, marks, takes_rest)
                {
                    continue;
                }
                picks[kept] =
                    [place, (((key.hash(&self.hasher) >> 32) * parts as u64) >> 32) as u16];
                kept += 1;
                *class |= EXAMINED;
            }
        }
        &picks[..kept]
    }

    /// The representative of a class that was one at the last scan.
    #[inline(always)]
    fn find(self, class: u32, absorbed: Bits) -> u32 {
        let is_absorbed = absorbed.has(class);
        let parent = self.classes.parent(select_unpredictable(is_absorbed, class, 0));
        let found = select_unpredictable(is_absorbed, parent, class);
        // The bits say whether the parent is a root, which spares its cache miss.
        if absorbed.has(found) { self.classes.root(class) } else { found }
    }

    /// Returns whether the row is to be examined.
    fn rewrite_wide(&self, row: usize, key: &mut Key, marks: &Marks, takes_rest: bool) -> bool {
        let slots = &self.wide_children[self.image.slots_of(row)];
        if !takes_rest && !slots.iter().any(|slot| marks.touched().has(slot.get())) {
            return false;
        }
        let op = self.image.ops()[row];
        let commutative = self.image.is_commutative(op);
        let mut sum = 0u64;
        for (position, slot) in (0..).zip(slots) {
            slot.set(self.find(slot.get(), marks.absorbed()));
            sum = sum.wrapping_add(self.hasher.term(commutative, position, slot.get()));
        }
        key.op = self.hasher.mix(sum, op.into()) as u32;
        true
    }
}

#[inline(always)]
fn pick<'a>(
    rows: &[Row],
    picks: &'a mut [Pick],
    is_wanted: impl Fn(&Row) -> bool,
) -> &'a mut [Pick] {
    let mut len = 0;
    for (start, group) in (0..).step_by(64).zip(rows.chunks(64)) {
        // The processor's own prefetching stops at the end of each page.
        (0..64).step_by(4).for_each(|line| prefetch(rows, start + 4 * LOOKAHEAD as u32 + line));
        let mut wanted =
            group.iter().rev().fold(0u64, |bits, row| 2 * bits + u64::from(is_wanted(row)));
        while wanted != 0 {
            picks[len][0] = (start + wanted.trailing_zeros()) as u16;
            len += 1;
            wanted &= wanted - 1;
        }
    }
    &mut picks[..len]
}

/// A counting sort by part.
fn sort_into(
    first_row: usize,
    rows: &[Row],
    picks: &[Pick],
    entries: &mut [Entry],
    starts: &mut [u32],
) {
    picks.iter().for_each(|&[_, part]| starts[usize::from(part)] += 1);
    let mut end = first_row as u32;
    for start in starts.iter_mut() {
        end += *start;
        *start = end;
    }
    // Each part fills from its end, which leaves `starts` at its start.
    for &[place, part] in picks.iter().rev() {
        let (place, start) = (usize::from(place), &mut starts[usize::from(part)]);
        *start -= 1;
        entries[*start as usize - first_row] =
            Entry { row: rows[place], index: (first_row + place) as u32 };
    }
}
