//! The route for images with several rows to a class, as saturation leaves them: scans.
//!
//! Such an image has cycles, so no order avoids late merges. But its cascades are wide and short,
//! and a bit for each class fits in cache. So a scan of all rows for the children that were absorbed
//! costs less than following parent lists, which are built only if a cascade turns out long.

use std::ops::Range;

use super::index::{Index, Place};
use super::keys::Keys;
use super::parent_lists::ParentLists;
use super::progress::{Ending, Progress};
use crate::error::{Stop, poll};
use crate::ids::{DenseId, Id, Row};
use crate::memory::prefetch;
use crate::support::hash::Hasher;
use crate::support::short_list::ShortList;
use crate::support::union_find::Sets;
use crate::support::workers::pieces;
use crate::tuning::{
    BATCH, LOOKAHEAD, MAX_REPAIR_PASSES, ROWS_PER_POLL, ROWS_PER_ROUND_BEFORE_PREDICTING,
    ROWS_PER_THIN_SCAN_ROW, SCAN_GRAIN, SCAN_ROWS, THIN_SCANS,
};
use crate::{Image, Result, Workers, memory};

/// How many rows later than its prefetch a row is inserted.
const DELAY: usize = LOOKAHEAD / 2;

pub(super) struct Rescan<'a> {
    image: &'a Image,
    eclasses: &'a [DenseId],
    index: Index,
    keys: Keys<'a>,
    classes: Sets<'a, DenseId>,
    /// The rows that were found equal. At least one of each set is never dropped.
    equal_rows: Sets<'a, Row>,
}

/// A row with its place and its key.
type Hashed = (Row, Place, u64);

#[derive(Default)]
struct Scratch {
    hashed: [Option<Hashed>; DELAY],
    to_compare: ShortList<Hashed, BATCH>,
    pairs: ShortList<[Row; 2], BATCH>,
}

impl<'a> Rescan<'a> {
    pub fn new(
        image: &'a Image,
        (classes, equal_rows): (Sets<'a, DenseId>, Sets<'a, Row>),
        hasher: Hasher,
        workers: &Workers,
    ) -> Result<Self> {
        let (eclasses, rows) = (image.dense()?.row_classes(), image.num_rows());
        let keys = Keys::new(image, classes, hasher, workers)?;
        let index = Index::new(rows - rows / 4, rows, workers)?;
        Ok(Self { image, eclasses, index, keys, classes, equal_rows })
    }

    /// It gives up on the rare cascade that would take it quadratic time.
    pub fn run(
        &mut self,
        progress: &mut Progress,
        workers: &Workers,
        stop: Stop,
    ) -> Result<Ending> {
        progress.used_bound = u32::MAX;
        let rows = self.image.num_rows();
        let budget = MAX_REPAIR_PASSES * (rows + self.image.children().len());
        let (mut thin_scans, mut lists) = (0, None);
        while progress.examined <= budget {
            let before = progress.examined;
            self.scan(before == 0, progress, workers, stop)?;
            if progress.late.is_empty() {
                return Ok(Ending::Finished);
            } else if let Some(lists) = &lists {
                return self.follow(lists, budget, progress, workers, stop);
            }
            progress.late.clear();
            thin_scans += usize::from(progress.examined - before <= rows / ROWS_PER_THIN_SCAN_ROW);
            // The lists use the roots of this moment, so one more scan must update the keys to match.
            if thin_scans > workers.scaled(THIN_SCANS) {
                let is_live = |row| self.keys.is_live(row);
                lists = Some(ParentLists::of(self.image, self.classes, is_live, workers)?);
            }
        }
        Ok(Ending::GaveUp)
    }

    /// Looks up the rows that have an absorbed child, or `all`. A merge acts on later rows at once.
    fn scan(
        &mut self,
        all: bool,
        progress: &mut Progress,
        workers: &Workers,
        stop: Stop,
    ) -> Result<()> {
        for rows in pieces(self.image.num_rows(), workers.scaled(SCAN_ROWS)) {
            poll(stop)?;
            self.index.reserve_overflow(progress.overflowed + rows.len(), workers)?;
            let tasks = pieces(rows.len(), workers.scaled(SCAN_GRAIN));
            let shares = workers.try_map(tasks, |piece| {
                let mut share = progress.share(piece.len())?;
                let piece = rows.start + piece.start..rows.start + piece.end;
                match workers.threads() > 1 {
                    true => self.scan_piece::<true>(piece, all, &mut share),
                    false => self.scan_piece::<false>(piece, all, &mut share),
                }
                Ok(share)
            })?;
            memory::reserve(&mut progress.late, shares.iter().map(|s| s.late.len()).sum())?;
            shares.iter().for_each(|share| progress.absorb(share));
        }
        Ok(())
    }

    fn scan_piece<const SHARED: bool>(&self, rows: Range<usize>, all: bool, share: &mut Progress) {
        let (mut stale, mut len) = ([Row::NONE; SCAN_GRAIN], 0);
        let numbers = (rows.start as u32..rows.end as u32).map(Row);
        for row in numbers.clone() {
            stale[len % SCAN_GRAIN] = row;
            len += usize::from(self.keys.may_be_stale(row));
        }
        len = self.keys.renew(&mut stale[..len]);
        if all {
            len = numbers.len();
            stale.iter_mut().zip(numbers).for_each(|(place, row)| *place = row);
        }
        self.look_up::<SHARED>(&stale[..len], &mut Scratch::default(), share);
    }

    /// Finishes a long cascade by the parent lists of the classes that it absorbs. It leaves a
    /// very long one to the rounds, which predict its path.
    fn follow(
        &mut self,
        lists: &ParentLists,
        budget: usize,
        progress: &mut Progress,
        workers: &Workers,
        stop: Stop,
    ) -> Result<Ending> {
        let (mut work, mut next_poll) = (progress.examined, 0);
        let (mut rows, mut scratch) = (Vec::new(), Scratch::default());
        for _ in 0..self.image.num_rows() / workers.scaled(ROWS_PER_ROUND_BEFORE_PREDICTING) {
            for class in progress.late.drain(..) {
                work += lists.move_to(class, self.classes.root(class), |row| {
                    let is_live = self.keys.is_live(row);
                    if is_live { memory::push(&mut rows, row).map(|()| true) } else { Ok(false) }
                })?;
            }
            rows.sort_unstable();
            rows.dedup();
            work += rows.iter().map(|row| self.image.slots_of(row.index()).len()).sum::<usize>();
            if work > budget {
                return Ok(Ending::GaveUp);
            } else if work >= next_poll {
                poll(stop)?;
                next_poll = work + ROWS_PER_POLL;
            }
            self.index.reserve_overflow(progress.overflowed + rows.len(), workers)?;
            memory::reserve(&mut progress.late, rows.len())?;
            let len = self.keys.renew(&mut rows);
            self.look_up::<false>(&rows[..len], &mut scratch, progress);
            rows.clear();
            if progress.late.is_empty() {
                return Ok(Ending::Finished);
            }
        }
        Ok(Ending::GaveUp)
    }

    /// Merges each row with its equals in the index.
    ///
    /// A pipeline: a row's bucket is fetched, and later it is inserted. Rows that may have an equal
    /// wait while that is fetched.
    #[inline(never)]
    fn look_up<const SHARED: bool>(
        &self,
        rows: &[Row],
        scratch: &mut Scratch,
        progress: &mut Progress,
    ) {
        let delay = DELAY.min(rows.len());
        progress.examined += rows.len();
        for step in 0..rows.len() + delay {
            let ring = &mut scratch.hashed;
            let due = ring[step.wrapping_sub(delay) % DELAY].take();
            ring[step % DELAY] = rows.get(step).and_then(|&row| self.start(row));
            let Some((row, place, key)) = due else { continue };
            if !self.index.try_insert::<SHARED>(place, row) {
                let candidate = self.index.candidate(place).unwrap_or(row);
                self.keys.prefetch(candidate);
                scratch.to_compare.push((row, place, key));
                if scratch.to_compare.len() == BATCH {
                    self.compare::<SHARED>(scratch, progress);
                }
            }
        }
        self.compare::<SHARED>(scratch, progress);
    }

    /// Prefetches a row's bucket, unless the row has been dropped.
    #[inline(always)]
    fn start(&self, row: Row) -> Option<Hashed> {
        let (key, hash) = self.keys.hashed(row)?;
        let place = self.index.place_by_hash(hash);
        self.index.prefetch(place);
        Some((row, place, key))
    }

    #[inline(never)]
    fn compare<const SHARED: bool>(&self, scratch: &mut Scratch, progress: &mut Progress) {
        let Scratch { to_compare, pairs, .. } = scratch;
        for &(row, place, key) in to_compare.take() {
            let is_equal = |other| self.keys.are_equal(other, row, key);
            // A surviving row must be inserted, and must merge with every equal row that is there.
            while let Some(equal) =
                self.index.find_or_insert::<SHARED>(place, row, &mut progress.overflowed, is_equal)
            {
                // Two threads must agree on which row of a pair to drop. One thread keeps the row
                // that is in the index, so that no path fills with the entries of dropped ones.
                let is_dropped = !SHARED || equal < row;
                self.keys.drop_row(if is_dropped { row } else { equal });
                self.equal_rows.prefetch(equal);
                [row, equal].into_iter().for_each(|row| prefetch(self.eclasses, row));
                pairs.push([row, equal]);
                if pairs.len() == BATCH {
                    self.merge::<SHARED>(pairs.take(), progress);
                }
                if is_dropped {
                    break;
                }
            }
        }
        self.merge::<SHARED>(pairs.take(), progress);
    }

    fn merge<const SHARED: bool>(&self, pairs: &[[Row; 2]], progress: &mut Progress) {
        let classes = |pair: [Row; 2]| pair.map(|row| self.eclasses[row.index()]);
        pairs.iter().flat_map(|&pair| classes(pair)).for_each(|id| self.classes.prefetch(id));
        for &pair in pairs {
            if self.equal_rows.join::<SHARED>(pair).is_some() {
                progress.tally.dropped_rows += 1;
                progress.tally.dropped_slots += self.image.slots_of(pair[0].index()).len();
            }
            let absorbed = self.classes.join::<SHARED>(classes(pair));
            absorbed.into_iter().for_each(|class| self.keys.mark_absorbed(class));
            progress.record_merge(absorbed);
        }
    }
}

#[test]
fn rows_that_become_equal_from_the_last_to_the_first_leave_no_long_path() {
    // Class i + 1 holds f(i), so joining 0 and 1 absorbs one class at a time. One more class holds
    // each g(i). Both kinds of row descend, and the leaves only give the cascade room to run.
    let (steps, leaves) = (300, 50_000);
    let descending = || (0..steps).rev();
    let columns = crate::Columns {
        ops: [vec![0; steps as usize], vec![1; steps as usize], (2..2 + leaves).collect()].concat(),
        child_offsets: (0..=2 * steps + leaves).map(|row| row.min(2 * steps)).collect(),
        children: descending().chain(descending()).collect(),
        eclasses: Some(Vec::from_iter(
            (descending().map(|i| i + 1))
                .chain(descending().map(|_| steps + 1))
                .chain((0..leaves).map(|_| 0)),
        )),
        ..Default::default()
    };
    let workers = Workers::new(1);
    let image = Image::new(columns, &workers).unwrap();
    let mut classes = crate::image::identity(image.num_classes(), &workers).unwrap();
    let mut rows = crate::image::identity(image.num_rows(), &workers).unwrap();
    let sets = (Sets::over(&mut classes), Sets::over(&mut rows));
    sets.0.join::<false>([0, 1].map(DenseId));
    let mut rescan = Rescan::new(&image, sets, Hasher::random(), &workers).unwrap();
    let ending = rescan.run(&mut Progress::default(), &workers, &mut || false);
    assert_eq!(ending, Ok(Ending::Finished));

    let g = (steps..2 * steps).map(Row).find_map(|row| rescan.start(row));
    let ((row, place, _), compared) = (g.unwrap(), std::cell::Cell::new(0));
    rescan
        .index
        .find_or_insert::<false>(place, row, &mut 0, |_| compared.replace(compared.get() + 1) < 0);
    assert!((1..5).contains(&compared.get()), "{compared:?}");
}
