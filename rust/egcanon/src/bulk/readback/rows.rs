//! Rewrites rows over representatives: the surviving columns, the row map and the signatures.

use std::hint::select_unpredictable;

use super::{cut, measure_pieces};
use crate::image::dense::Dense;
use crate::memory::prefetch;
use crate::support::hash::signature;
use crate::support::word::Word;
use crate::support::workers::pieces;
use crate::tuning::{LOOKAHEAD, READBACK_ROWS};
use crate::{Columns, Image, Result, Workers, memory};

/// Marks the entries of the row map that already hold a row of the result.
const PLACED: u32 = 1 << 31;

pub(super) struct Source<'a> {
    pub image: &'a Image,
    pub dense: Dense<'a>,
    pub representative: &'a [u32],
}

/// One piece of the input rows, and the part of each output column that it fills.
struct Piece<'a> {
    input_start: usize,
    row_map: &'a mut [u32],
    signatures: &'a mut [u32],
    row_start: usize,
    slot_start: usize,
    ops: &'a mut [u32],
    eclasses: &'a mut [u32],
    ends: &'a mut [u32],
    children: &'a mut [u32],
}

impl Source<'_> {
    /// Copies out the rows that are their own `first`, and places and signs them.
    pub fn survivors(
        &self,
        first: &mut [u32],
        signatures: &mut [u32],
        workers: &Workers,
    ) -> Result<Columns> {
        let offsets = self.image.child_offsets();
        let sizes = measure_pieces(first.len(), workers, |rows| {
            let arities = offsets[rows.start + 1..].iter().zip(&offsets[rows.start..]);
            let survives = (rows.start as u32..).zip(&first[rows]).map(|(row, &f)| row == f);
            survives.zip(arities).fold([0u32; 2], |[rows, slots], (survives, (end, start))| {
                [rows + u32::from(survives), slots + if survives { end - start } else { 0 }]
            })
        })?;
        let [rows, slots] = [0, 1].map(|i| sizes.iter().map(|size| size[i] as usize).sum());
        let (mut ops, mut eclasses) = (workers.zeroed(rows)?, workers.zeroed(rows)?);
        let (mut child_offsets, mut children) = (workers.zeroed(rows + 1)?, workers.zeroed(slots)?);

        let mut rest =
            (&mut ops[..], &mut eclasses[..], &mut child_offsets[1..], &mut children[..]);
        let grain = workers.grain();
        let inputs = first.chunks_mut(grain).zip(signatures.chunks_mut(grain)).zip(&sizes);
        let tasks = inputs.enumerate().map(|(index, ((row_map, signatures), size))| Piece {
            input_start: index * grain,
            row_map,
            signatures,
            row_start: rows - rest.0.len(),
            slot_start: slots - rest.3.len(),
            ops: cut(&mut rest.0, size[0] as usize),
            eclasses: cut(&mut rest.1, size[0] as usize),
            ends: cut(&mut rest.2, size[0] as usize),
            children: cut(&mut rest.3, size[1] as usize),
        });
        workers.each(tasks, |piece| self.fill(piece));
        Ok(Columns { ops, child_offsets, children, eclasses: Some(eclasses), ..Columns::default() })
    }

    /// Works a column at a time: in a loop that does nothing else, many cache misses overlap.
    fn fill(&self, piece: Piece) {
        let Piece { input_start, row_map, signatures, row_start, slot_start, .. } = piece;
        let Piece { ops, eclasses, ends, children, .. } = piece;
        let mut places = [0u32; READBACK_ROWS];
        let (mut new, mut slot) = (0, 0);
        for batch in pieces(row_map.len(), READBACK_ROWS) {
            let mut len = 0;
            for (place, &first) in (batch.start as u32..).zip(&row_map[batch]) {
                places[len % READBACK_ROWS] = place;
                len += usize::from(first == input_start as u32 + place);
            }
            let (places, rows) = (&places[..len], new..new + len);
            let (ops, eclasses) = (&mut ops[rows.clone()], &mut eclasses[rows.clone()]);
            let ends = &mut ends[rows];
            let slots = self.copy(input_start, places, ops, eclasses, ends, &mut children[slot..]);
            let children = &mut children[slot..slot + slots];
            for column in [eclasses, &mut *children] {
                column.iter_mut().for_each(|id| *id = self.representative[*id as usize]);
            }
            let mut start = 0;
            for (((&place, &op), end), row) in
                places.iter().zip(&*ops).zip(ends).zip(row_start + new..)
            {
                signatures[place as usize] =
                    self.sort_and_sign(op, &mut children[start..*end as usize]);
                row_map[place as usize] = row as u32 | PLACED;
                start = *end as usize;
                *end += (slot_start + slot) as u32;
            }
            (new, slot) = (new + len, slot + slots);
        }
    }

    /// Copies rows as they are, with `ends` counted from the first. Returns their child slots.
    #[inline(always)]
    fn copy(
        &self,
        input_start: usize,
        places: &[u32],
        ops: &mut [u32],
        eclasses: &mut [u32],
        ends: &mut [u32],
        children: &mut [u32],
    ) -> usize {
        let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return 0 };
        let source_ops = &self.image.ops()[input_start..];
        let source_classes = &self.dense.eclasses[input_start..];
        let offsets = &self.image.child_offsets()[input_start..];
        let rows = first as usize..last as usize + 1;
        if rows.len() == places.len() {
            let (start, end) = (offsets[rows.start], offsets[rows.end]);
            ops.copy_from_slice(&source_ops[rows.clone()]);
            eclasses.copy_from_slice(&source_classes[rows.clone()]);
            ends.iter_mut()
                .zip(&offsets[rows.start + 1..])
                .for_each(|(new, old)| *new = old - start);
            let source = &self.dense.children[start as usize..end as usize];
            children[..source.len()].copy_from_slice(source);
            return source.len();
        }
        let mut slot = 0;
        for (((&place, op), class), end) in places.iter().zip(ops).zip(eclasses).zip(ends) {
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
        slot
    }

    #[inline(always)]
    fn sort_and_sign(&self, op: u32, children: &mut [u32]) -> u32 {
        match children {
            [] => signature(op, []),
            &mut [a] => signature(op, [a]),
            [a, b] => {
                if self.image.is_commutative(op) {
                    (*a, *b) = (u32::min(*a, *b), u32::max(*a, *b));
                }
                signature(op, [*a, *b])
            }
            _ => {
                if self.image.is_commutative(op) {
                    children.sort_unstable();
                }
                signature(op, children.iter().copied())
            }
        }
    }

    /// Signs the rows from `start` on.
    pub fn sign(&self, start: usize, signatures: &mut [u32]) -> Result<()> {
        let (ops, offsets) = (&self.image.ops()[start..], &self.image.child_offsets()[start..]);
        let mut children = Vec::new();
        for rows in pieces(signatures.len(), READBACK_ROWS) {
            let first_slot = offsets[rows.start] as usize;
            let source = &self.dense.children[first_slot..offsets[rows.end] as usize];
            children.clear();
            memory::reserve(&mut children, source.len())?;
            children.extend(source.iter().map(|&id| self.representative[id as usize]));
            for row in rows {
                let slots =
                    offsets[row] as usize - first_slot..offsets[row + 1] as usize - first_slot;
                signatures[row] = self.sort_and_sign(ops[row], &mut children[slots]);
            }
        }
        Ok(())
    }
}

/// Gives each dropped row the place and signature of its survivor.
pub(super) fn follow_survivors(row_map: &mut [u32], signatures: &mut [u32], workers: &Workers) {
    let (row_map, signatures) = (Word::view(row_map), Word::view(signatures));
    workers.ranges(row_map.len(), move |rows| {
        for row in rows {
            let ahead = row_map[(row + LOOKAHEAD).min(row_map.len() - 1)].get();
            let ahead = select_unpredictable(ahead & PLACED == 0, ahead, row as u32);
            prefetch(row_map, ahead);
            prefetch(signatures, ahead);
            let entry = row_map[row].get();
            let survivor = select_unpredictable(entry & PLACED == 0, entry as usize, row);
            row_map[row].set(row_map[survivor].get() & !PLACED);
            signatures[row].set(signatures[survivor].get());
        }
    });
}
