//! Rewrites rows over representatives: the surviving columns, the row map and the signatures.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::signatures::{Source, sort_and_sign};
use super::{cut, measure_pieces};
use crate::ids::{DenseId, Id, Row};
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::READBACK_ROWS;
use crate::{Columns, Result, Workers};

/// Marks the entries of the row map that still hold a dropped row's first equal in the input.
const DROPPED: u32 = 1 << 31;

/// Some consecutive rows of the result. `ends` has where each one's children end.
struct Output<'a> {
    ops: &'a mut [u32],
    eclasses: &'a mut [u32],
    ends: &'a mut [u32],
    children: &'a mut [u32],
}

impl<'a> Output<'a> {
    /// Cuts off the first rows.
    fn cut(&mut self, rows: usize, slots: usize) -> Self {
        Self {
            ops: cut(&mut self.ops, rows),
            eclasses: cut(&mut self.eclasses, rows),
            ends: cut(&mut self.ends, rows),
            children: cut(&mut self.children, slots),
        }
    }
}

/// One piece of the input rows, and the part of the result that it fills.
struct Piece<'a> {
    input_start: usize,
    row_map: &'a mut [u32],
    signatures: &'a mut [u32],
    row_start: usize,
    slot_start: usize,
    output: Output<'a>,
}

impl Source<'_> {
    /// Copies out the rows that are their own `first`. Returns them, the row map and signatures.
    pub fn survivors(
        &self,
        first: Vec<Row>,
        workers: &Workers,
    ) -> Result<(Columns, Vec<u32>, Vec<u32>)> {
        let mut row_map: Vec<u32> = bytemuck::cast_vec(first);
        let offsets = self.image.child_offsets();
        let sizes = measure_pieces(row_map.len(), workers, |rows| {
            let (starts, ends) = (&offsets[rows.clone()], &offsets[rows.start + 1..=rows.end]);
            let (mut kept, mut slots, mut row) = (0, 0, rows.start as u32);
            for ((&first, start), end) in row_map[rows].iter().zip(starts).zip(ends) {
                let survives = u32::from(first == row);
                kept += survives;
                slots += (end - start) & survives.wrapping_neg();
                row += 1;
            }
            [kept, slots]
        })?;
        let [rows, slots] = [0, 1].map(|i| sizes.iter().map(|size| size[i] as usize).sum());
        let (mut ops, mut eclasses) = (workers.zeroed(rows)?, workers.zeroed(rows)?);
        let (mut child_offsets, mut children) = (workers.zeroed(rows + 1)?, workers.zeroed(slots)?);
        let mut signatures = workers.zeroed(row_map.len())?;

        let ends = &mut child_offsets[1..];
        let mut rest =
            Output { ops: &mut ops, eclasses: &mut eclasses, ends, children: &mut children };
        let grain = workers.grain();
        let inputs = row_map.chunks_mut(grain).zip(signatures.chunks_mut(grain)).zip(&sizes);
        let tasks = inputs.enumerate().map(|(index, ((row_map, signatures), size))| Piece {
            input_start: index * grain,
            row_map,
            signatures,
            row_start: rows - rest.ops.len(),
            slot_start: slots - rest.children.len(),
            output: rest.cut(size[0] as usize, size[1] as usize),
        });
        workers.each(tasks, |piece| self.fill(piece));

        let (map, signed) = (Word::view(&mut row_map), Word::view(&mut signatures));
        workers.each(pieces(map.len(), grain).zip(&sizes), |(rows, size)| {
            if rows.len() > size[0] as usize {
                follow_survivors(rows, map, signed);
            }
        });
        let eclasses = Some(eclasses);
        Ok((
            Columns { ops, child_offsets, children, eclasses, ..Columns::default() },
            row_map,
            signatures,
        ))
    }

    /// Works on a batch a column at a time: a loop that does one thing overlaps many cache misses.
    fn fill(&self, piece: Piece) {
        let Piece { input_start, row_map, signatures, mut row_start, mut slot_start, mut output } =
            piece;
        let (mut places, mut signed) = ([0u32; READBACK_ROWS], [0u32; READBACK_ROWS]);
        let batches = row_map.chunks_mut(READBACK_ROWS).zip(signatures.chunks_mut(READBACK_ROWS));
        for (start, (row_map, signatures)) in (input_start..).step_by(READBACK_ROWS).zip(batches) {
            let mut len = 0u32;
            for (entry, row) in row_map.iter_mut().zip(start as u32..) {
                len += u32::from(*entry == row);
                *entry |= if *entry == row { 0 } else { DROPPED };
            }
            let len = len as usize;
            if len == 0 {
                continue;
            }
            let mut batch;
            if len == row_map.len() {
                batch = self.copy_all(start..start + len, &mut output);
                self.rewrite(&mut batch, signatures);
                row_map.iter_mut().zip(row_start as u32..).for_each(|(entry, row)| *entry = row);
            } else {
                let mut kept = 0;
                for (place, &entry) in (0..).zip(&*row_map) {
                    places[kept % READBACK_ROWS] = place;
                    kept += usize::from(entry & DROPPED == 0);
                }
                batch = self.copy_some(start, &places[..len], &mut output);
                self.rewrite(&mut batch, &mut signed[..len]);
                for ((&place, signature), row) in
                    places[..len].iter().zip(&signed).zip(row_start as u32..)
                {
                    (row_map[place as usize], signatures[place as usize]) = (row, *signature);
                }
            }
            batch.ends.iter_mut().for_each(|end| *end += slot_start as u32);
            (row_start, slot_start) = (row_start + len, slot_start + batch.children.len());
        }
    }

    /// Turns a batch's dense ids into representatives, and signs its rows.
    fn rewrite(&self, batch: &mut Output, signatures: &mut [u32]) {
        for column in [&mut *batch.eclasses, &mut *batch.children] {
            let representative = |id: u32| self.representative[DenseId(id).index()].0;
            let (fours, rest) = column.as_chunks_mut::<4>();
            fours.iter_mut().for_each(|ids| *ids = ids.map(representative));
            rest.iter_mut().for_each(|id| *id = representative(*id));
        }
        sort_and_sign(
            self.image,
            batch.ops,
            batch.ends,
            cast_slice_mut(batch.children),
            signatures,
        );
    }

    /// Copies consecutive rows as they are, with `ends` counted from the first.
    fn copy_all<'a>(&self, rows: Range<usize>, output: &mut Output<'a>) -> Output<'a> {
        let offsets = &self.image.child_offsets()[rows.start..=rows.end];
        let slots = offsets[0] as usize..offsets[rows.len()] as usize;
        let batch = output.cut(rows.len(), slots.len());
        batch.ops.copy_from_slice(&self.image.ops()[rows.clone()]);
        batch.eclasses.copy_from_slice(&self.dense.eclasses[rows]);
        batch.ends.iter_mut().zip(&offsets[1..]).for_each(|(end, old)| *end = old - offsets[0]);
        batch.children.copy_from_slice(&self.dense.children[slots]);
        batch
    }

    /// As `copy_all`, for the rows at these places after `start`.
    fn copy_some<'a>(&self, start: usize, places: &[u32], output: &mut Output<'a>) -> Output<'a> {
        let (source_ops, source_classes) =
            (&self.image.ops()[start..], &self.dense.eclasses[start..]);
        let offsets = &self.image.child_offsets()[start..];
        let Output { ops, eclasses, ends, children } = output;
        let mut slot = 0;
        for (((&place, op), class), end) in
            places.iter().zip(&mut **ops).zip(&mut **eclasses).zip(&mut **ends)
        {
            let row = place as usize;
            let source = &self.dense.children[offsets[row] as usize..];
            let arity = (offsets[row + 1] - offsets[row]) as usize;
            // Copying too much takes no branch on the arity, and the next row writes over it.
            match (children[slot..].first_chunk_mut::<4>(), source.first_chunk()) {
                (Some(output), Some(source)) if arity <= 4 => *output = *source,
                _ => children[slot..slot + arity].copy_from_slice(&source[..arity]),
            }
            slot += arity;
            (*op, *class, *end) = (source_ops[row], source_classes[row], slot as u32);
        }
        output.cut(places.len(), slot)
    }
}

/// Gives each dropped row among `rows` the place and signature of its survivor.
fn follow_survivors(rows: Range<usize>, row_map: &[Word], signatures: &[Word]) {
    let signatures = &signatures[..row_map.len()];
    let mut dropped = [0u32; READBACK_ROWS];
    for batch in pieces(rows.len(), READBACK_ROWS) {
        let (start, mut len) = (rows.start + batch.start, 0);
        for (row, entry) in (start as u32..).zip(&row_map[start..start + batch.len()]) {
            dropped[len % READBACK_ROWS] = row;
            len += usize::from(entry.get() & DROPPED != 0);
        }
        for &row in &dropped[..len] {
            let survivor = (row_map[row as usize].get() & !DROPPED) as usize;
            row_map[row as usize].set(row_map[survivor].get());
            signatures[row as usize].set(signatures[survivor].get());
        }
    }
}
