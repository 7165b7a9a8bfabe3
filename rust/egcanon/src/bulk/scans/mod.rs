//! The route for a large image in no useful order: rounds that scan the rows, and keep no index.
//!
//! Rows can become equal only if each has a child whose class took part in a merge. A scan picks
//! those out and deals them into parts by hash ([`rewrites`]), and each part finds its equal rows
//! in a table that fits in cache ([`buckets`]). One round takes the rows that no other has, some of
//! which may have been equal from the start. This streams through memory where use lists would
//! jump, but each round costs the size of the image, so a deep cascade is left to the closure.

mod buckets;
mod marks;
mod rewrites;

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use self::marks::Marks;
use crate::bulk::readback::Quotient;
use crate::bulk::round_log::Recorder;
use crate::congruence::{Counts, Tally};
use crate::error::{Stop, poll};
use crate::image::dense::Dense;
use crate::image::identity;
use crate::support::hash::{Hasher, pack};
use crate::support::union_find::Sets;
use crate::support::word::Word;
use crate::tuning::{
    EXAMINE_COST, FREE_SCANS, MAX_PARTS, PAIR_WORTH, PART_ROWS, ROWS_PER_UNION_TO_SCAN, SCAN_GRAIN,
    UNORDERED_SWEEP_ROWS,
};
use crate::{Image, Result, Round, Workers, memory};

/// What equal rows share. A row of more than two children has their hash, with its operator's,
/// as `op`. A dropped row has the row that it equalled.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Key {
    op: u32,
    /// Representatives as of the last scan, or [`Sentinels`].
    children: [u32; 2],
}

impl Key {
    #[inline(always)]
    fn hash(self, hasher: &Hasher) -> u64 {
        hasher.mix(pack(self.children[0], self.children[1]), self.op.into())
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    key: Key,
    /// Its class in the image, with [`EXAMINED`] set once a round has taken the row.
    class: u32,
}

const EXAMINED: u32 = 1 << 31;

impl Row {
    #[inline(always)]
    fn class(&self) -> u32 {
        self.class & !EXAMINED
    }
}

/// A row that a scan picked out.
#[derive(Clone, Copy, Zeroable)]
struct Entry {
    row: Row,
    index: u32,
}

/// The ids just past the classes, which stand in for children.
#[derive(Clone, Copy)]
struct Sentinels {
    missing: u32,
    wide: u32,
    dropped: u32,
}

/// What every thread reads during a round.
#[derive(Clone, Copy)]
struct Shared<'a> {
    image: &'a Image,
    hasher: Hasher,
    sentinels: Sentinels,
    classes: Sets<'a, u32>,
    /// A copy of the child column if any row is wide, in which the wide rows are kept up to date.
    wide_children: &'a [Word],
    workers: &'a Workers,
}

/// The fixed point that the scans reached.
pub(crate) struct Scanned {
    pub tally: Tally,
    rows: Vec<Row>,
    parent: Vec<u32>,
    dropped: u32,
}

impl Scanned {
    pub fn quotient(mut self, workers: &Workers) -> Result<Quotient> {
        let mut first = workers.column(self.rows.len(), |start, first| {
            for ((first, Row { key, .. }), row) in
                first.iter_mut().zip(&self.rows[start..]).zip(start..)
            {
                *first = if key.children[0] == self.dropped { key.op } else { row as u32 };
            }
        })?;
        Sets::over(&mut first).flatten(workers);
        Sets::over(&mut self.parent).flatten(workers);
        Ok(Quotient { representative: self.parent, first })
    }
}

/// Whether the image is too large for the cache, and its unions don't start a thin cascade.
pub(crate) fn may_pay(image: &Image, unions: &[[u32; 2]], workers: &Workers) -> bool {
    image.num_rows() > workers.scaled(UNORDERED_SWEEP_ROWS)
        && (unions.is_empty() || unions.len() >= image.num_rows() / ROWS_PER_UNION_TO_SCAN)
}

/// Runs the rounds into `log`. None means that the cascade is too deep for scans to pay.
pub(crate) fn scan(
    image: &Image,
    unions: &[[u32; 2]],
    hasher: Hasher,
    workers: &Workers,
    log: &mut Vec<Round>,
    stop: Stop,
) -> Result<Option<Scanned>> {
    let mut recorder = Recorder::new(log);
    let dense = image.dense()?;
    let bound = dense.bound as u32;
    let sentinels = Sentinels { missing: bound, wide: bound + 1, dropped: bound + 2 };
    let mut parent = identity(dense.bound, workers)?;
    let wide_slots = image.wide_slots(workers);
    let mut wide_children =
        if wide_slots > 0 { memory::copied(dense.children)? } else { Vec::new() };
    let (classes, wide_children) = (Sets::over(&mut parent), Word::view(&mut wide_children));
    let shared = Shared { image, hasher, sentinels, classes, wide_children, workers };
    let mut rows = shared.rows(&dense)?;
    let mut entries = workers.zeroed(rows.len())?;
    let mut marks = Marks::new(sentinels)?;
    let mut tally =
        Tally { merged_classes: marks.replace(&shared.unite_given(unions)?), ..Tally::default() };

    // Work is counted in rows scanned. The pairs that a round finds earn the next ones their keep.
    let scan_cost = rows.len() + wide_slots;
    let mut credit = FREE_SCANS * scan_cost;
    let (mut merges, mut has_taken_rest) = (tally.merged_classes, false);
    while merges > 0 || !has_taken_rest {
        poll(stop)?;
        let takes_rest = merges == 0;
        let expected = match takes_rest {
            true => rows.len() - tally.dropped_rows,
            false => 2 * merges * dense.children.len().div_ceil(image.num_classes()),
        };
        let parts = (expected / workers.scaled(PART_ROWS)).max(4 * workers.threads());
        let dealt =
            shared.deal(&mut rows, &marks, takes_rest, parts.min(MAX_PARTS), &mut entries)?;
        let found = shared.drop_equal_rows(&dealt, &mut rows)?;
        let (examined, pairs) = (dealt.len(), found.iter().map(|part| part.pairs).sum());
        merges = marks.replace(&found);
        tally.dropped_rows += pairs;
        tally.dropped_slots += found.iter().map(|part| part.dropped_slots).sum::<usize>();
        tally.merged_classes += merges;
        has_taken_rest |= takes_rest;
        recorder.make_room()?;
        recorder.record(Counts { pairs, merges, examined }, false);
        recorder.tick();

        let cost = if takes_rest { 0 } else { scan_cost + EXAMINE_COST * examined };
        credit = (credit + PAIR_WORTH * pairs).saturating_sub(cost);
        if credit == 0 && merges > 0 {
            return Ok(None);
        }
    }
    Ok(Some(Scanned { tally, rows, parent, dropped: sentinels.dropped }))
}

impl Shared<'_> {
    fn grain(&self) -> usize {
        self.workers.scaled(SCAN_GRAIN)
    }

    fn rows(&self, dense: &Dense) -> Result<Vec<Row>> {
        let Sentinels { missing, wide, .. } = self.sentinels;
        self.workers.column(self.image.num_rows(), |start, rows: &mut [Row]| {
            let heads = self.image.ops()[start..].iter().zip(&dense.eclasses[start..]);
            let bounds = self.image.child_offsets()[start..].windows(2);
            for ((row, (&op, &class)), bounds) in rows.iter_mut().zip(heads).zip(bounds) {
                let (slot, arity) = (bounds[0] as usize, bounds[1] - bounds[0]);
                let child = |position: u32| {
                    let child = dense.children.get(slot + position as usize).copied();
                    select_unpredictable(position < arity, child.unwrap_or(missing), missing)
                };
                let children = if arity > 2 { [wide, missing] } else { [child(0), child(1)] };
                *row = Row { key: Key { op, children }, class };
            }
        })
    }
}
