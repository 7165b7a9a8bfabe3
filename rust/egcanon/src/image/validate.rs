//! The checks that make columns an image.

use std::ops::Range;

use crate::error::refuse;
use crate::image::dense::{ClassIndex, Dense};
use crate::{Columns, MAX_CHILD_SLOTS, MAX_ID, MAX_ROWS, Result, Workers};

/// Checks lengths, offsets and each value's range.
pub(crate) fn shape(columns: &Columns, workers: &Workers) -> Result<()> {
    let Columns { ops, child_offsets, children, eclasses, costs, commutative, .. } = columns;
    let rows = ops.len();
    size(rows, children.len())?;
    offsets(child_offsets, rows, children.len(), workers)?;
    length("eclasses", eclasses.as_ref().map(Vec::len), rows)?;
    length("costs", costs.as_ref().map(Vec::len), rows)?;
    ids("ops", ops, workers)?;
    ids("eclasses", eclasses.as_deref().unwrap_or_default(), workers)?;
    ids("commutative", commutative, workers)?;
    no_nan(costs.as_deref().unwrap_or_default(), workers)
}

pub(crate) fn length(name: &str, len: Option<usize>, rows: usize) -> Result<()> {
    match len.filter(|&len| len != rows) {
        Some(len) => refuse!("{name} has {len} entries, but ops has {rows}: each row needs one"),
        None => Ok(()),
    }
}

pub(crate) fn ids(name: &str, ids: &[u32], workers: &Workers) -> Result<()> {
    match first_bad(ids, workers, |id| id > MAX_ID) {
        Some(row) => refuse!("{name}[{row}] is {}, but ids run from 0 to {MAX_ID}", ids[row]),
        None => Ok(()),
    }
}

#[inline]
pub(crate) fn size(rows: usize, slots: usize) -> Result<()> {
    if rows > MAX_ROWS {
        refuse!("ops has {rows} rows, but the limit is {MAX_ROWS}");
    }
    if slots > MAX_CHILD_SLOTS {
        refuse!("children has {slots} child slots, but the limit is {MAX_CHILD_SLOTS}");
    }
    Ok(())
}

pub(crate) fn no_nan(costs: &[f64], workers: &Workers) -> Result<()> {
    match first_bad(costs, workers, f64::is_nan) {
        Some(row) => refuse!("costs[{row}] is nan, but a cost must be a number"),
        None => Ok(()),
    }
}

pub(crate) fn offsets(offsets: &[u32], rows: usize, slots: usize, workers: &Workers) -> Result<()> {
    if offsets.len() != rows + 1 {
        let (len, needed) = (offsets.len(), rows + 1);
        refuse!("child_offsets has {len} entries, but the {rows} rows of ops need {needed}");
    }
    if offsets[0] != 0 {
        refuse!("child_offsets[0] is {}, but must be 0", offsets[0]);
    }
    let falls = |rows: Range<usize>| {
        let pairs = offsets[rows.clone()].iter().zip(&offsets[rows.start + 1..]);
        usize::from(pairs.fold(false, |fell, (start, end)| fell | (end < start)))
    };
    if workers.sum(rows, falls) == 0 && offsets[rows] as usize == slots {
        return Ok(());
    }
    for (row, pair) in offsets.windows(2).enumerate() {
        let (start, end, entry) = (pair[0], pair[1], row + 1);
        if end as usize > slots {
            refuse!("child_offsets[{entry}] is {end}: row {row} overruns the {slots} children");
        }
        if end < start {
            refuse!(
                "child_offsets[{entry}] is {end}: row {row} would end before its start, {start}"
            );
        }
    }
    refuse!(
        "child_offsets[{rows}] is {}, but must be the length of children, {slots}",
        offsets[rows]
    )
}

/// Checks that every child and root names a class with a row.
pub(crate) fn references(columns: &Columns, index: &ClassIndex, workers: &Workers) -> Result<()> {
    let dense = index.view(&[], &columns.children);
    if let Some(slot) = first_dangling(dense.children, &dense, workers) {
        let row = columns.child_offsets.partition_point(|&start| start as usize <= slot) - 1;
        let id = columns.children[slot];
        refuse!("children[{slot}], in row {row}, names class {id}, which has no row");
    }
    for (place, &id) in columns.roots.iter().enumerate() {
        if dense.to_dense(id).is_none() {
            refuse!("roots[{place}] names class {id}, which has no row");
        }
    }
    Ok(())
}

/// The index of the first of these dense ids that has no row.
pub(crate) fn first_dangling(ids: &[u32], dense: &Dense, workers: &Workers) -> Option<usize> {
    if dense.has_gaps() {
        return first_bad(ids, workers, |id| !dense.has_row(id));
    }
    let bound = dense.bound as u32;
    first_bad(ids, workers, |id| id >= bound)
}

/// The first bad value's index. The scan of a good column has no branch, so it vectorizes.
fn first_bad<T: Copy + Sync>(
    column: &[T],
    workers: &Workers,
    is_bad: impl Fn(T) -> bool + Sync,
) -> Option<usize> {
    let any_bad = |range: Range<usize>| {
        usize::from(column[range].iter().fold(false, |seen, &value| seen | is_bad(value)))
    };
    if workers.sum(column.len(), any_bad) == 0 {
        return None;
    }
    column.iter().position(|&value| is_bad(value))
}
