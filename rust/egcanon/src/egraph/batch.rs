//! Adds many rows at once, overlapping the cache misses of those that are already there.

use std::ops::Range;

use super::EGraph;
use crate::closure::{Lookup, NewRow};
use crate::dense::NONE;
use crate::error::{poll, refuse};
use crate::memory::prefetch;
use crate::readback::lesser_cost;
use crate::short_list::ShortList;
use crate::tuning::{BATCH, LOOKUP_WAVES, ROWS_PER_POLL};
use crate::workers::pieces;
use crate::{Result, Stop, memory, validate};

/// Rows to add together, laid out as in an [`Image`].
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// An operator id for each row.
    pub ops: &'a [u32],
    /// Where each row's children start, and where the last row's end.
    pub child_offsets: &'a [u32],
    /// Class ids. A negative child, `!i`, is the class of row `i`, earlier in this batch.
    pub children: &'a [i64],
    /// A cost for each row. Left out, every row costs 1.
    pub costs: Option<&'a [f64]>,
}

impl Batch<'_> {
    #[inline(always)]
    fn children_of(&self, row: usize) -> &[i64] {
        &self.children[self.child_offsets[row] as usize..self.child_offsets[row + 1] as usize]
    }

    #[inline(always)]
    fn cost(&self, row: usize) -> f64 {
        self.costs.map_or(1.0, |costs| costs[row])
    }
}

impl EGraph {
    /// Adds rows as [`add`](Self::add) does, and returns their classes. Bad input adds none.
    /// An interrupt leaves some added, and adding the batch again completes it.
    pub fn add_many(&mut self, batch: Batch, stop: Stop) -> Result<Vec<u32>> {
        self.check(batch)?;
        self.rebuild(stop)?;
        // The leader of each row's class, once it is known.
        let mut added = memory::filled(batch.ops.len(), NONE)?;
        let mut scratch = Scratch::default();
        for rows in pieces(batch.ops.len(), BATCH) {
            if rows.end % ROWS_PER_POLL == 0 {
                poll(stop)?;
            }
            self.find_old_rows(batch, rows.clone(), &mut added, &mut scratch);
            for row in rows {
                if added[row] == NONE {
                    self.make_room(batch.children_of(row).len())?;
                    for &child in batch.children_of(row) {
                        self.leaders.push(self.leader(child, &added));
                    }
                    added[row] = self.insert(batch.ops[row], batch.cost(row));
                }
            }
        }
        added.iter_mut().for_each(|leader| *leader = self.least[*leader as usize]);
        Ok(added)
    }

    #[inline(always)]
    fn leader(&self, child: i64, added: &[u32]) -> u32 {
        match u32::try_from(child) {
            Ok(id) => self.closure.find(self.ids.row(id).unwrap_or_default()),
            Err(_) => added[!child as usize],
        }
    }

    /// Finds most of the rows that the graph already has, in waves: each takes the rows whose
    /// children are known. It adds nothing, so new rows still get their ids in order.
    fn find_old_rows(
        &mut self,
        batch: Batch,
        rows: Range<usize>,
        added: &mut [u32],
        scratch: &mut Scratch,
    ) {
        let Scratch { waiting, later, lookups, candidates } = scratch;
        let (mut waiting, mut later) = (waiting, later);
        waiting.take();
        later.take();
        rows.for_each(|row| waiting.push(row));
        for _ in 0..LOOKUP_WAVES {
            for &row in waiting.take() {
                let op = batch.ops[row];
                let commutative = self.operators.is_commutative(op);
                let mut start = |children: &[u32]| match children.contains(&NONE) {
                    true => later.push(row),
                    false => lookups.push((
                        row,
                        self.closure.start_lookup(NewRow { op, commutative, children }),
                    )),
                };
                match *batch.children_of(row) {
                    [] => start(&[]),
                    [a] => start(&[self.leader(a, added)]),
                    [a, b] => start(&[self.leader(a, added), self.leader(b, added)]),
                    _ => {}
                }
            }
            for &(row, lookup) in lookups.take() {
                if let Some(candidate) = self.closure.first_candidate(lookup) {
                    prefetch(&self.costs, candidate);
                    candidates.push((row, lookup, candidate));
                }
            }
            for &(row, lookup, candidate) in candidates.take() {
                if self.closure.is_narrow_match(lookup, candidate) {
                    let cost = &mut self.costs[candidate as usize];
                    *cost = lesser_cost(*cost, batch.cost(row));
                    added[row] = self.closure.find(candidate);
                }
            }
            std::mem::swap(&mut waiting, &mut later);
        }
    }

    /// Checks a batch before any of it is added.
    fn check(&self, batch: Batch) -> Result<()> {
        let Batch { ops, child_offsets, children, costs } = batch;
        validate::offsets(child_offsets, ops.len(), children.len(), &self.workers)?;
        validate::length("costs", costs.map(<[f64]>::len), ops.len())?;
        validate::no_nan(costs.unwrap_or_default(), &self.workers)?;
        validate::ids("ops", ops, &self.workers)?;
        for (row, bounds) in child_offsets.windows(2).enumerate() {
            let slots = bounds[0] as usize..bounds[1] as usize;
            for (slot, &child) in slots.clone().zip(&children[slots]) {
                if child < 0 && !child >= row as i64 {
                    refuse!(
                        "children[{slot}], in row {row}, is ~{}, which isn't an earlier row",
                        !child
                    );
                }
                if child >= 0 && u32::try_from(child).ok().and_then(|id| self.ids.row(id)).is_none()
                {
                    refuse!(
                        "children[{slot}], in row {row}, names class {child}, which has no row"
                    );
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Scratch {
    waiting: ShortList<usize, BATCH>,
    later: ShortList<usize, BATCH>,
    lookups: ShortList<(usize, Lookup), BATCH>,
    candidates: ShortList<(usize, Lookup, u32), BATCH>,
}
