//! Adds many rows at once, overlapping the cache misses of those that are already there.

use super::EGraph;
use super::adding::Origin;
use super::rehearsal::Outlook;
use crate::congruence::Lookup;
use crate::error::{poll, refuse};
use crate::ids::{ClassId, Id, Leader, Row};
use crate::image::validate;
use crate::support::short_list::ShortList;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{BATCH, LOOKUP_GRAIN, LOOKUP_PASSES, ROWS_PER_CALLBACK_POLL, ROWS_PER_POLL};
use crate::{Result, Stop, memory};

/// Rows to add together, laid out as in an [`Image`](crate::Image).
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
    #[inline]
    fn children_of(&self, row: usize) -> &[i64] {
        &self.children[self.child_offsets[row] as usize..self.child_offsets[row + 1] as usize]
    }

    #[inline]
    fn cost(&self, row: usize) -> f64 {
        self.costs.map_or(1.0, |costs| costs[row])
    }
}

impl EGraph {
    /// Adds rows as [`add`](Self::add) does, and returns their classes. Bad input adds none,
    /// and nor does a batch for which a fold or the analysis fails.
    /// An interrupt leaves some added, and adding the batch again completes it.
    pub fn add_many(&mut self, batch: Batch, stop: Stop) -> Result<Vec<ClassId>> {
        self.check_columns(batch)?;
        if !self.is_rebuilt() {
            (0..batch.ops.len()).try_for_each(|row| self.check_children(batch, row))?;
            self.rebuild(stop)?;
        }
        let mut classes = memory::filled(batch.ops.len(), ClassId::NONE)?;
        // Most of a saturation's rows are old. Finding them changes nothing, so threads share it.
        let search = Search { graph: self, batch, classes: Word::view(&mut classes) };
        search.find_all(stop)?;
        let mut rest = Vec::new();
        for (row, _) in classes.iter().enumerate().filter(|&(_, &class)| class == ClassId::NONE) {
            self.check_children(batch, row)?;
            memory::push(&mut rest, row as u32)?;
        }
        if self.needs_rehearsal() {
            self.rehearse_batch(batch, &rest, &classes, stop)?;
        }
        self.add_in_order(batch, &rest, Word::view(&mut classes), stop)?;
        if !self.is_rebuilt() {
            self.rebuild(stop)?;
            classes.iter_mut().for_each(|class| *class = self.representative(*class));
        }
        Ok(classes)
    }

    /// `classes` has those of the batch's other rows, which the graph has already.
    fn rehearse_batch(
        &mut self,
        batch: Batch,
        rows: &[u32],
        classes: &[ClassId],
        stop: Stop,
    ) -> Result<()> {
        let mut outlooks: Vec<Outlook> = memory::with_capacity(rows.len())?;
        let mut own = Vec::new();
        for &row in rows {
            if (outlooks.len() + 1).is_multiple_of(ROWS_PER_CALLBACK_POLL) {
                poll(stop)?;
            }
            let children = batch.children_of(row as usize).iter().map(|&child| {
                let id = u32::try_from(child).unwrap_or_else(|_| classes[!child as usize].0);
                match rows.binary_search(&(!child as u32)) {
                    Ok(place) if child < 0 => outlooks[place],
                    _ => self.outlook_of(self.leader_of_id(id)),
                }
            });
            own.clear();
            own.extend(children);
            outlooks.push(self.rehearse(batch.ops[row as usize], &mut own)?);
        }
        Ok(())
    }

    fn add_in_order(
        &mut self,
        batch: Batch,
        rows: &[u32],
        classes: &[Word<ClassId>],
        stop: Stop,
    ) -> Result<()> {
        let mut scratch = Scratch::default();
        for (index, rows) in rows.chunks(BATCH).enumerate() {
            if ((index + 1) * BATCH).is_multiple_of(ROWS_PER_POLL) {
                poll(stop)?;
            }
            // This finds the repeats within the batch, and fetches the table slots of the others.
            Search { graph: self, batch, classes }.find(rows.iter().copied(), &mut scratch);
            for row in rows.iter().map(|&row| row as usize) {
                if classes[row].get() == ClassId::NONE {
                    let leaders = batch.children_of(row).iter().map(|&child| {
                        move |graph: &Self| Search { graph, batch, classes }.leader(child, row)
                    });
                    let added =
                        self.insert(batch.ops[row], leaders, Origin::Row(batch.cost(row)))?;
                    classes[row].set(self.class_of(added));
                }
            }
        }
        Ok(())
    }

    fn check_columns(&self, batch: Batch) -> Result<()> {
        let Batch { ops, child_offsets, children, costs } = batch;
        validate::size(ops.len(), children.len())?;
        validate::offsets(child_offsets, ops.len(), children.len(), &self.workers)?;
        validate::length("costs", costs.map(<[f64]>::len), ops.len())?;
        validate::no_nan(costs.unwrap_or_default(), &self.workers)?;
        validate::ids("ops", ops, &self.workers)
    }

    /// A row that was found needs no check: each of its children led to a class.
    fn check_children(&self, batch: Batch, row: usize) -> Result<()> {
        for (slot, &child) in (batch.child_offsets[row]..).zip(batch.children_of(row)) {
            if child < 0 && !child >= row as i64 {
                let named = !child;
                refuse!("children[{slot}], in row {row}, is ~{named}, which isn't an earlier row");
            }
            if child >= 0
                && u32::try_from(child).ok().and_then(|id| self.ids.row(ClassId(id))).is_none()
            {
                refuse!("children[{slot}], in row {row}, names class {child}, which has no row");
            }
        }
        Ok(())
    }
}

/// Looks for a batch's rows in the graph. It may miss one, but never finds a wrong one.
#[derive(Clone, Copy)]
struct Search<'a> {
    graph: &'a EGraph,
    batch: Batch<'a>,
    /// The class of each row of the batch, or NONE while that isn't known.
    classes: &'a [Word<ClassId>],
}

#[derive(Default)]
struct Scratch {
    waiting: ShortList<u32, BATCH>,
    lookups: ShortList<(u32, Lookup), BATCH>,
    candidates: ShortList<(u32, Lookup, Row), BATCH>,
}

impl Search<'_> {
    fn find_all(self, stop: Stop) -> Result<()> {
        let workers = &self.graph.workers;
        let grain = workers.scaled(LOOKUP_GRAIN);
        for block in pieces(self.classes.len(), workers.threads() * ROWS_PER_POLL) {
            if block.start > 0 {
                poll(stop)?;
            }
            workers.each(pieces(block.len(), grain), |piece| {
                let (start, mut scratch) = (block.start + piece.start, Scratch::default());
                for rows in pieces(piece.len(), BATCH) {
                    self.find((start + rows.start) as u32..(start + rows.end) as u32, &mut scratch);
                }
            });
        }
        Ok(())
    }

    /// Looks for up to a batch of rows, in passes: each takes the rows whose children are known.
    #[inline]
    fn find(self, rows: impl Iterator<Item = u32>, scratch: &mut Scratch) {
        let mut found = self.pass(rows, scratch);
        for _ in 1..LOOKUP_PASSES {
            if !found || scratch.waiting.len() == 0 {
                break;
            }
            let mut waiting = std::mem::take(&mut scratch.waiting);
            found = self.pass(waiting.take().iter().copied(), scratch);
        }
        scratch.waiting.take();
    }

    /// Returns whether it found any row.
    #[inline]
    fn pass(self, rows: impl Iterator<Item = u32>, scratch: &mut Scratch) -> bool {
        let Self { graph, batch, classes } = self;
        let Scratch { waiting, lookups, candidates } = scratch;
        for row in rows {
            let at = row as usize;
            // Each arm gets its own copy of `start`, compiled for that arity.
            let lookup = match *batch.children_of(at) {
                [] => self.start(at, []),
                [a] => self.start(at, [self.leader(a, at)]),
                [a, b] => self.start(at, [self.leader(a, at), self.leader(b, at)]),
                _ => continue,
            };
            match lookup {
                Some(lookup) => lookups.push((row, lookup)),
                None => waiting.push(row),
            }
        }
        for &(row, mut lookup) in lookups.take() {
            if let Some(candidate) = graph.closure.seek_candidate(&mut lookup) {
                candidates.push((row, lookup, candidate));
            }
        }
        let mut found = false;
        for &(row, lookup, candidate) in candidates.take() {
            if graph.closure.is_narrow_match(lookup, candidate)
                && !graph.costs.may_be_lowered_by(candidate, batch.cost(row as usize))
            {
                classes[row as usize].set(graph.class_of(candidate));
                found = true;
            }
        }
        found
    }

    #[inline]
    fn start<const ARITY: usize>(self, row: usize, leaders: [Leader; ARITY]) -> Option<Lookup> {
        if leaders.contains(&Leader::NONE) {
            return None;
        }
        let op = self.batch.ops[row];
        Some(self.graph.closure.start_lookup(self.graph.new_row(op, &leaders)))
    }

    /// The leader of a child of `row`, or NONE if the child is bad or its class isn't known yet.
    #[inline]
    fn leader(self, child: i64, row: usize) -> Leader {
        let id = u32::try_from(child).map(ClassId).unwrap_or_else(|_| {
            let earlier = usize::try_from(!child).ok().and_then(|i| self.classes[..row].get(i));
            earlier.map_or(ClassId::NONE, Word::get)
        });
        self.graph.leader(id).unwrap_or(Leader::NONE)
    }
}
