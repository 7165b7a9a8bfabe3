//! The passes over an image that a device leaves to the host: before it loads the image, and when
//! the CPU engine has finished its run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use egcanon::{Error, Workers, memory};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::image::Image;
use crate::views;

/// Ids index a table while it has at most this many entries for each row of the image.
const TABLE_ENTRIES_PER_ROW: usize = 4;

/// The rows whose slots are counted together, to rule out a wide row among them.
const ROWS_PER_BLOCK: usize = 256;

/// The largest arity or else `least`, and the commutative rows of more than `narrow` children.
#[pyfunction]
pub fn wide_rows<'py>(
    py: Python<'py>,
    image: &Image,
    narrow: u32,
    least: u32,
) -> PyResult<(u32, Bound<'py, PyArray1<u32>>)> {
    let (image, workers) = (&image.0, Workers::default());
    let scan = || {
        let (offsets, widest) = (image.child_offsets(), AtomicU32::new(0));
        let ignored = if image.commutative().is_empty() { least } else { least.min(narrow) };
        let ends = offsets[1..].chunks(workers.grain());
        workers.each(offsets.chunks(workers.grain()).zip(ends), |(starts, ends)| {
            widest.fetch_max(largest_arity(starts, ends, ignored), Relaxed);
        });
        let (widest, mut rows) = (widest.into_inner(), Vec::new());
        if widest > narrow && !image.commutative().is_empty() {
            for (row, (slots, &op)) in (0..).zip(offsets.windows(2).zip(image.ops())) {
                if slots[1] - slots[0] > narrow && image.is_commutative(op) {
                    memory::push(&mut rows, row)?;
                }
            }
        }
        Ok((widest.max(least), rows))
    };
    let (widest, rows) = py.detach(scan).or_raise()?;
    Ok((widest, PyArray1::from_vec(py, rows)))
}

/// The largest arity, if that is above `ignored`. A block with no more slots than that isn't read.
fn largest_arity(starts: &[u32], ends: &[u32], ignored: u32) -> u32 {
    let blocks = starts.chunks(ROWS_PER_BLOCK).zip(ends.chunks(ROWS_PER_BLOCK));
    blocks
        .filter(|(starts, ends)| ends[ends.len() - 1] - starts[0] > ignored)
        .flat_map(|(starts, ends)| starts.iter().zip(ends).map(|(start, end)| end - start))
        .fold(0, u32::max)
}

/// `values[indices]`, on several threads, and without NumPy's 64-bit copy of the indices.
#[pyfunction]
pub fn gather<'py>(
    values: PyReadonlyArray1<'py, u32>,
    indices: PyReadonlyArray1<'py, u32>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let py = values.py();
    let (values, indices) = (values.as_slice()?, indices.as_slice()?);
    let out_of_range = AtomicBool::new(false);
    let fill = |start: usize, chunk: &mut [u32]| {
        for (gathered, &index) in chunk.iter_mut().zip(&indices[start..]) {
            match values.get(index as usize) {
                Some(&value) => *gathered = value,
                None => out_of_range.store(true, Relaxed),
            }
        }
    };
    let gathered = py.detach(|| Workers::default().column(indices.len(), fill)).or_raise()?;
    if out_of_range.into_inner() {
        return Err(PyIndexError::new_err("an index is out of range"));
    }
    Ok(PyArray1::from_vec(py, gathered))
}

/// The rewrites of a run on `rows` rows, from those of its two halves. All are sorted by old id.
#[pyfunction]
pub fn compose_rewrites<'py>(
    earlier: PyReadonlyArray2<'py, u32>,
    later: PyReadonlyArray2<'py, u32>,
    rows: usize,
) -> PyResult<Bound<'py, PyArray2<u32>>> {
    let py = earlier.py();
    let (earlier, later) = (earlier.as_slice()?.as_chunks().0, later.as_slice()?.as_chunks().0);
    views::pairs(py, py.detach(|| compose(earlier, later, rows)).or_raise()?)
}

fn compose(
    earlier: &[[u32; 2]],
    later: &[[u32; 2]],
    rows: usize,
) -> egcanon::Result<Vec<[u32; 2]>> {
    // Only the first half's representatives are looked up.
    let largest = earlier.iter().fold(0, |largest, &[_, new]| largest.max(new));
    let needed = || later.iter().take_while(|&&[old, _]| old <= largest);
    if largest as usize <= TABLE_ENTRIES_PER_ROW * rows {
        let mut table = memory::collected((0..largest as usize + 1).map(|id| id as u32))?;
        needed().for_each(|&[old, new]| table[old as usize] = new);
        merge(earlier, later, |id| table[id as usize])
    } else {
        let mut map = HashMap::new();
        map.try_reserve(needed().count()).map_err(|_| Error::OutOfMemory)?;
        map.extend(needed().map(|&[old, new]| (old, new)));
        merge(earlier, later, |id| map.get(&id).copied().unwrap_or(id))
    }
}

fn merge(
    earlier: &[[u32; 2]],
    mut later: &[[u32; 2]],
    rewritten: impl Fn(u32) -> u32,
) -> egcanon::Result<Vec<[u32; 2]>> {
    let mut merged = memory::with_capacity(earlier.len() + later.len())?;
    for &[old, new] in earlier {
        let (before, after) = later.split_at(later.iter().take_while(|pair| pair[0] < old).count());
        merged.extend_from_slice(before);
        merged.push([old, rewritten(new)]);
        later = after;
    }
    merged.extend_from_slice(later);
    Ok(merged)
}
