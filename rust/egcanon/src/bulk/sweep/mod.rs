//! The route for rows in dependency order: one pass that hash-conses them, and merges as it goes.
//!
//! The pass reaches the fixed point unless a merge comes *late*: it absorbs a class that a row
//! was already hashed with. A [`repair`] then looks those rows up again. Threads share each
//! [`Level`], in which the rows don't depend on one another.
//!
//! A large image with several rows to a class has no such order, and goes to [`rescan`].

mod copies;
mod index;
mod keys;
mod lookup;
mod order;
mod parent_lists;
mod progress;
mod repair;
mod rescan;

use self::index::Index;
use self::lookup::Sweep;
use self::order::{Level, has_many_unlike_unions, level_at, looks_ordered};
pub(crate) use self::progress::Ending;
use self::progress::Progress;
use self::repair::Repair;
use self::rescan::Rescan;
use crate::bulk::readback::Quotient;
use crate::congruence::{Counts, Tally};
use crate::error::{Stop, poll};
use crate::ids::{DenseId, Row};
use crate::image::identity;
use crate::support::hash::Hasher;
use crate::support::union_find::Sets;
use crate::support::workers::pieces;
use crate::tuning::{
    ALWAYS_IN_ORDER_ROWS, CLASSES_PER_UNION_TO_FLATTEN, IN_ORDER_ROWS, LEVEL_GRAIN, LEVEL_ROWS,
    PREFETCH_MIN_ROWS, ROWS_PER_POLL, ROWS_PER_SCANNED_CLASS, UNORDERED_SWEEP_ROWS,
};
use crate::{Image, Result, Workers, memory};

/// What a sweep found.
pub(crate) struct Swept {
    pub ending: Ending,
    pub tally: Tally,
    /// The pass and its repair, as one round.
    pub counts: Counts,
    classes: Vec<DenseId>,
    equal_rows: Vec<Row>,
}

impl Swept {
    pub fn quotient(mut self, workers: &Workers) -> Quotient {
        Sets::over(&mut self.classes).flatten(workers);
        Sets::over(&mut self.equal_rows).flatten(workers);
        Quotient { representative: self.classes, first: self.equal_rows }
    }

    /// Unions that make every merge so far, the given ones included.
    pub fn unions(self) -> Result<Vec<[DenseId; 2]>> {
        let mut unions = memory::with_capacity(self.tally.merged_classes)?;
        let links = (0..).map(DenseId).zip(self.classes);
        unions.extend(links.filter(|(class, parent)| class != parent).map(<[_; 2]>::from));
        Ok(unions)
    }
}

/// Sweeps the image, or gives None if it is large and samples show that the rounds suit it.
pub(crate) fn sweep(
    image: &Image,
    unions: &[[DenseId; 2]],
    hasher: Hasher,
    workers: &Workers,
    stop: Stop,
) -> Result<Option<Swept>> {
    let (dense, rows) = (image.dense()?, image.num_rows());
    let is_large = rows > workers.scaled(UNORDERED_SWEEP_ROWS);
    let is_ordered =
        rows <= workers.scaled(ALWAYS_IN_ORDER_ROWS) || looks_ordered(image, &dense, is_large);
    let is_scanned = is_large && !is_ordered && suits_scans(image, workers);
    if is_large && !is_scanned && (!is_ordered || has_many_unlike_unions(image, &dense, unions)) {
        return Ok(None);
    }
    let (mut classes, mut equal_rows) = (identity(dense.bound, workers)?, identity(rows, workers)?);
    let sets = (Sets::over(&mut classes), Sets::over(&mut equal_rows));
    let given = sets.0.join_all(unions.len(), |index| unions[index], workers);
    if given > dense.bound / CLASSES_PER_UNION_TO_FLATTEN {
        sets.0.flatten(workers);
    }
    let mut progress = Progress::default();
    let ending = if is_scanned {
        Rescan::new(image, sets, hasher, workers)?.run(&mut progress, workers, stop)?
    } else {
        let by_child = is_ordered && rows >= workers.scaled(PREFETCH_MIN_ROWS);
        let mut sweep = Sweep {
            image,
            ops: image.ops(),
            offsets: image.child_offsets(),
            children: dense.child_classes(),
            eclasses: dense.row_classes(),
            has_commutative: !image.commutative().is_empty(),
            by_child,
            is_large,
            hasher,
            index: Index::new(if by_child { dense.bound } else { rows }, rows, workers)?,
            classes: sets.0,
            equal_rows: sets.1,
        };
        progress.examined = sweep.pass(is_ordered, &mut progress, workers, stop)?;
        match (progress.examined == rows, progress.late.is_empty()) {
            (false, _) => Ending::GaveUp,
            (true, true) => Ending::Finished,
            (true, false) => Repair::run(&mut sweep, &mut progress, workers, stop)?,
        }
    };
    let Progress { mut tally, examined, .. } = progress;
    let counts = Counts { pairs: tally.dropped_rows, merges: tally.merged_classes, examined };
    tally.merged_classes += given;
    Ok(Some(Swept { ending, tally, counts, classes, equal_rows }))
}

/// Whether its classes have several rows each, and few rows are wide, since a scan reads all those.
fn suits_scans(image: &Image, workers: &Workers) -> bool {
    ROWS_PER_SCANNED_CLASS * image.num_classes() <= image.num_rows()
        && image.wide_slots(workers) <= image.num_rows()
}

impl Sweep<'_> {
    /// Returns how many rows it swept, which is all unless too many merges came late.
    fn pass(
        &mut self,
        is_ordered: bool,
        progress: &mut Progress,
        workers: &Workers,
        stop: Stop,
    ) -> Result<usize> {
        let (image, rows) = (self.image, self.ops.len());
        let (dense, level_rows) = (image.dense()?, LEVEL_ROWS.map(|rows| workers.scaled(rows)));
        let (mut start, mut next_poll) = (0, ROWS_PER_POLL);
        while start < rows && !self.has_too_many_late(progress, start, workers) {
            if start >= next_poll {
                poll(stop)?;
                next_poll = start + ROWS_PER_POLL;
            }
            let level = match is_ordered {
                true => self.by_child.then(|| level_at(image, &dense, start, level_rows)).flatten(),
                // In no order, waiting for the children gains nothing.
                false => Some(Level { end: rows, first_class: u32::MAX }),
            };
            let in_order_end = rows.min(start + workers.scaled(IN_ORDER_ROWS));
            let end = level.as_ref().map_or(in_order_end, |level| level.end);
            self.reserve(end - start, progress, workers)?;
            match level {
                Some(level) => self.sweep_level(start, level, progress, workers)?,
                None => self.sweep_in_order(start..end, progress),
            }
            start = end;
        }
        Ok(start)
    }

    /// Threads share the rows whose children come before the level. The rest follow in order.
    fn sweep_level(
        &self,
        start: usize,
        level: Level,
        progress: &mut Progress,
        workers: &Workers,
    ) -> Result<()> {
        progress.ready_bound = level.first_class;
        progress.used_bound = progress.used_bound.max(level.first_class);
        let len = level.end - start;
        let is_shared = workers.shares(len, LEVEL_GRAIN)
            && workers.shares(self.ops.len(), PREFETCH_MIN_ROWS / 2);
        let grain = if is_shared { workers.scaled(LEVEL_GRAIN) } else { len };
        let shares = workers.try_map(pieces(len, grain), |piece| {
            let (mut share, rows) =
                (progress.share(piece.len())?, start + piece.start..start + piece.end);
            match is_shared {
                true => self.sweep_ready::<true>(rows, &mut share),
                false => self.sweep_ready::<false>(rows, &mut share),
            }
            Ok(share)
        })?;
        for share in &shares {
            progress.absorb(share);
            share.deferred.iter().for_each(|&row| _ = self.sweep_row(row, progress));
        }
        Ok(())
    }
}
