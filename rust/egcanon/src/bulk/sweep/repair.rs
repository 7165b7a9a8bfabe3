//! Finishes a sweep that had late merges, by looking up again the rows whose children changed.
//!
//! Those rows are found by scanning the child column, until the rounds are so many that building
//! parent lists is cheaper.

use super::lookup::{Scratch, Sweep};
use super::parent_lists::ParentLists;
use super::progress::{Ending, Progress};
use crate::error::{Stop, poll};
use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::workers::pieces;
use crate::tuning::{
    BATCH, MAX_REPAIR_PASSES, POSTPONED_ARITY, REPAIR_SCANS, ROWS_PER_POLL, SMALL_STEP, WIDENING,
};
use crate::{Result, Workers, memory};

pub(super) struct Repair<'a, 'b> {
    sweep: &'a mut Sweep<'b>,
    progress: &'a mut Progress,
    workers: &'a Workers,
    scratch: Scratch,
    /// Rows, child slots and list entries that have been read, apart from the scans.
    work: usize,
}

impl<'a, 'b> Repair<'a, 'b> {
    /// It gives up on a wide cascade, and on the rare one that would take it quadratic time.
    pub fn run(
        sweep: &'a mut Sweep<'b>,
        progress: &'a mut Progress,
        workers: &'a Workers,
        stop: Stop,
    ) -> Result<Ending> {
        progress.used_bound = u32::MAX;
        let first_late = progress.late.len();
        let mut repair = Self { sweep, progress, workers, scratch: Scratch::default(), work: 0 };
        let mut is_marked = memory::zeroed(repair.sweep.classes.len())?;
        for _ in 0..REPAIR_SCANS[usize::from(repair.sweep.is_large)] {
            if repair.is_too_wide() {
                return Ok(Ending::GaveUp);
            }
            poll(stop)?;
            repair.by_scan(&mut is_marked)?;
            match repair.progress.late.len() {
                0 => return Ok(Ending::Finished),
                late if late >= WIDENING * first_late && repair.sweep.is_large => {
                    return Ok(Ending::Widening);
                }
                _ => {}
            }
        }
        let is_finished = !repair.is_too_wide() && repair.by_parent_lists(stop)?;
        Ok(if is_finished { Ending::Finished } else { Ending::GaveUp })
    }

    fn is_too_wide(&self) -> bool {
        self.sweep.has_too_many_late(self.progress, self.sweep.ops.len(), self.workers)
    }

    /// Looks up the parents of every class that a late merge has grown.
    fn by_scan(&mut self, is_marked: &mut [bool]) -> Result<()> {
        let (sweep, workers) = (&*self.sweep, self.workers);
        let mut is_grown: Vec<bool> = memory::zeroed(is_marked.len())?;
        for class in self.progress.late.drain(..) {
            is_grown[sweep.classes.root(class).index()] = true;
        }
        workers.chunks(is_marked, |start, is_marked| {
            for (is_marked, class) in is_marked.iter_mut().zip((start as u32..).map(DenseId)) {
                let root = sweep.classes.root(class);
                // A root's own parents were hashed with it, so they are in place.
                *is_marked = (root != class) & is_grown[root.index()];
            }
        });
        let tasks = pieces(sweep.ops.len(), workers.grain());
        let parents = workers.try_map(tasks, |rows| sweep.parents_among(rows, is_marked))?;
        parents.iter().try_for_each(|rows| self.look_up_again(rows))
    }

    /// Returns whether it reached the fixed point.
    fn by_parent_lists(&mut self, stop: Stop) -> Result<bool> {
        // The last scan's merges aren't repaired yet, but the lists go by today's roots.
        let classes = self.sweep.classes;
        let is_live = |row| self.sweep.is_live(row);
        let lists = ParentLists::of(self.sweep.image, classes, is_live, self.workers)?;
        let late = &mut self.progress.late;
        late.iter_mut().for_each(|class| *class = classes.root(*class));
        late.sort_unstable();
        late.dedup();
        let budget =
            self.work + MAX_REPAIR_PASSES * (self.sweep.ops.len() + self.sweep.children.len());
        let mut is_listed: Vec<bool> = memory::zeroed(self.sweep.ops.len())?;
        // Hashing a wide row is slow, so it waits until no other row is left.
        let (mut worklist, mut wide_rows) = (Vec::new(), Vec::new());
        let mut next_poll = self.work + ROWS_PER_POLL;
        while self.work <= budget && !self.is_too_wide() {
            let sweep = &*self.sweep;
            for batch in self.progress.late.chunks(BATCH) {
                lists.prefetch(batch);
                for &class in batch {
                    self.work += lists.move_to(class, classes.root(class), |row| {
                        let is_live = sweep.is_live(row);
                        if is_live && !std::mem::replace(&mut is_listed[row.index()], true) {
                            let is_wide = sweep.slots_of(row).len() >= POSTPONED_ARITY;
                            memory::push(
                                if is_wide { &mut wide_rows } else { &mut worklist },
                                row,
                            )?;
                        }
                        Ok(is_live)
                    })?;
                }
            }
            self.progress.late.clear();
            if worklist.is_empty() {
                std::mem::swap(&mut worklist, &mut wide_rows);
            }
            if worklist.is_empty() {
                return Ok(true);
            }
            self.look_up_again(&worklist)?;
            worklist.drain(..).for_each(|row| is_listed[row.index()] = false);
            if self.work >= next_poll {
                poll(stop)?;
                next_poll = self.work + ROWS_PER_POLL;
            }
        }
        Ok(false)
    }

    #[inline]
    fn look_up_again(&mut self, rows: &[Row]) -> Result<()> {
        self.sweep.reserve(rows.len(), self.progress, self.workers)?;
        self.progress.examined += rows.len();
        let sweep = &*self.sweep;
        if rows.len() < SMALL_STEP {
            for &row in rows {
                self.work += 1 + sweep.slots_of(row).len();
                sweep.sweep_row(row, self.progress);
            }
            return Ok(());
        }
        for batch in rows.chunks(BATCH) {
            batch.iter().for_each(|&row| sweep.prefetch_row(row));
            batch.iter().for_each(|&row| prefetch(sweep.children, sweep.offsets[row.index()]));
            for &row in batch {
                self.work += 1 + sweep.slots_of(row).len();
                sweep.prefetch_children(row.index()..row.index() + 1);
                sweep.classes.prefetch(sweep.eclasses[row.index()]);
            }
            sweep.sweep_scattered(batch, &mut self.scratch, self.progress);
        }
        Ok(())
    }
}

impl Sweep<'_> {
    /// The live rows among these that have a marked child.
    fn parents_among(&self, rows: std::ops::Range<usize>, is_marked: &[bool]) -> Result<Vec<Row>> {
        let children = &self.children[..self.offsets[rows.end] as usize];
        let (mut row, mut slot) = (rows.start, self.offsets[rows.start] as usize);
        let mut parents = Vec::new();
        while let Some(ahead) = children[slot..].iter().position(|child| is_marked[child.index()]) {
            while self.offsets[row + 1] as usize <= slot + ahead {
                row += 1;
            }
            slot = self.offsets[row + 1] as usize;
            if self.is_live(Row::from_index(row)) {
                memory::push(&mut parents, Row::from_index(row))?;
            }
        }
        Ok(parents)
    }
}
