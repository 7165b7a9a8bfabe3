//! Signature buckets and union compaction: each part drops its repeated rows, and joins classes.

use super::rewrites::Dealt;
use super::{Entry, Row, Shared};
use crate::congruence::compare::same_children;
use crate::memory::prefetch;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::tuning::{BATCH, PART_SLOTS_PER_ROW};
use crate::{Result, memory};

/// What one part came to.
#[derive(Default)]
pub(super) struct Found {
    pub pairs: usize,
    pub dropped_slots: usize,
    /// Each class that was absorbed, and the one that absorbed it.
    pub merges: Vec<[u32; 2]>,
}

const WORDS_PER_ROW: usize = size_of::<Row>() / size_of::<Word>();

impl Shared<'_> {
    pub(super) fn unite_given(&self, unions: &[[u32; 2]]) -> Result<Vec<Found>> {
        self.workers.try_map(unions.chunks(self.grain()), |unions| {
            let mut found = Found::default();
            for batch in unions.chunks(BATCH) {
                batch.as_flattened().iter().for_each(|&class| self.classes.prefetch(class));
                self.unite(batch.iter().copied(), &mut found)?;
            }
            Ok(found)
        })
    }

    pub(super) fn drop_equal_rows(&self, dealt: &Dealt, rows: &mut [Row]) -> Result<Vec<Found>> {
        let rows = Word::view(bytemuck::cast_slice_mut(rows));
        self.workers.try_map(0..dealt.parts, |part| self.bucket(dealt, part, rows))
    }

    /// A part's rows come in order, so the first of those that are equal is the one that stays.
    fn bucket(self, dealt: &Dealt, part: usize, rows: &[Word]) -> Result<Found> {
        let entries = dealt.entries;
        let len: usize = dealt.runs(part).map(|run| run.len()).sum();
        // Each slot is empty, or holds one more than a place in `entries`.
        let mut table: Vec<u32> = memory::zeroed((PART_SLOTS_PER_ROW * len).next_power_of_two())?;
        let mask = table.len() - 1;
        let (mut found, mut pairs) = (Found::default(), ShortList::<[u32; 2], BATCH>::default());
        let mut ahead = dealt.runs(part).skip(1);
        for run in dealt.runs(part) {
            // The next run is in another piece, where the processor wouldn't look.
            ahead
                .next()
                .into_iter()
                .flatten()
                .step_by(3)
                .for_each(|at| prefetch(entries, at as u32));
            for at in run {
                let entry = &entries[at];
                let mut slot = entry.row.key.hash(&self.hasher) as usize & mask;
                while table[slot] != 0 && !self.are_equal(&entries[table[slot] as usize - 1], entry)
                {
                    slot = (slot + 1) & mask;
                }
                if table[slot] == 0 {
                    table[slot] = at as u32 + 1;
                    continue;
                }
                let first = &entries[table[slot] as usize - 1];
                self.classes.prefetch(first.row.class());
                self.classes.prefetch(entry.row.class());
                prefetch(rows.as_chunks::<WORDS_PER_ROW>().0, entry.index);
                pairs.push([table[slot] - 1, at as u32]);
                if pairs.len() == BATCH {
                    self.drop_rows(entries, pairs.take(), rows, &mut found)?;
                }
            }
        }
        self.drop_rows(entries, pairs.take(), rows, &mut found)?;
        Ok(found)
    }

    #[inline(always)]
    fn are_equal(&self, ours: &Entry, theirs: &Entry) -> bool {
        ours.row.key == theirs.row.key
            && (ours.row.key.children[0] != self.sentinels.wide
                || self.same_wide(ours.index as usize, theirs.index as usize))
    }

    #[inline(never)]
    fn same_wide(&self, ours: usize, theirs: usize) -> bool {
        let ops = self.image.ops();
        let children = |row| self.wide_children[self.image.slots_of(row)].iter().map(Word::get);
        ops[ours] == ops[theirs]
            && same_children(self.image.is_commutative(ops[ours]), children(ours), children(theirs))
    }

    /// Each pair is the places in `entries` of a row that stays and of its equal.
    fn drop_rows(
        &self,
        entries: &[Entry],
        pairs: &[[u32; 2]],
        rows: &[Word],
        found: &mut Found,
    ) -> Result<()> {
        let missing = self.sentinels.missing;
        let pairs = pairs
            .iter()
            .map(|&[first, repeat]| (&entries[first as usize], &entries[repeat as usize]));
        found.pairs += pairs.len();
        for (first, repeat) in pairs.clone() {
            let [a, b] = repeat.row.key.children;
            found.dropped_slots += match a == self.sentinels.wide {
                true => self.image.slots_of(repeat.index as usize).len(),
                false => usize::from(a != missing) + usize::from(b != missing),
            };
            let [op, a, b, _] = &rows.as_chunks::<WORDS_PER_ROW>().0[repeat.index as usize];
            op.set(first.index);
            a.set(self.sentinels.dropped);
            b.set(missing);
        }
        self.unite(pairs.map(|(first, repeat)| [first.row.class(), repeat.row.class()]), found)
    }

    #[inline(always)]
    fn unite(
        &self,
        pairs: impl ExactSizeIterator<Item = [u32; 2]>,
        found: &mut Found,
    ) -> Result<()> {
        memory::reserve(&mut found.merges, pairs.len())?;
        match self.workers.threads() {
            1 => found.merges.extend(pairs.filter_map(|pair| self.classes.join::<false>(pair))),
            _ => found.merges.extend(pairs.filter_map(|pair| self.classes.join::<true>(pair))),
        }
        Ok(())
    }
}
