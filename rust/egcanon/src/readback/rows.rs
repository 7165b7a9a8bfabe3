//! Rewrites rows over representatives: the surviving columns, the row map and the signatures.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;

use super::{cut, measure_pieces};
use crate::dense::Dense;
use crate::hash::signature;
use crate::memory::prefetch;
use crate::tuning::{BATCH, LOOKAHEAD, PREFETCH_MIN_ROWS};
use crate::workers::pieces;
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

    fn fill(&self, piece: Piece) {
        let Piece { input_start, row_map, signatures, row_start, slot_start, .. } = piece;
        let Piece { ops, eclasses, ends, children, .. } = piece;
        if ops.is_empty() {
            return;
        }
        let (source_ops, offsets) = (self.image.ops(), self.image.child_offsets());
        // `ends` holds each survivor's place in the piece until its end is known.
        let mut len = 0;
        for (place, &first) in row_map.iter().enumerate() {
            let Some(end) = ends.get_mut(len) else { break };
            *end = place as u32;
            len += usize::from(first as usize == input_start + place);
        }
        let Dense { eclasses: source_classes, children: source_children, .. } = self.dense;
        let representative = self.representative;
        let is_cached = representative.len() < PREFETCH_MIN_ROWS
            || self.reads_nearby(input_start + ends[0] as usize);
        let mut slot = 0;
        for batch in pieces(ops.len(), BATCH) {
            // The first loop starts the cache misses that the second waits for.
            for &place in if is_cached { &[] } else { &ends[batch.clone()] } {
                let row = input_start + place as usize;
                prefetch(representative, source_classes[row]);
                // The first and last slots, or in a leaf their neighbours, which is harmless.
                for slot in [offsets[row], offsets[row + 1].saturating_sub(1)] {
                    prefetch(
                        representative,
                        source_children.get(slot as usize).copied().unwrap_or(0),
                    );
                }
            }
            for new in batch {
                let place = ends[new] as usize;
                let row = input_start + place;
                let source = &source_children[offsets[row] as usize..offsets[row + 1] as usize];
                let output = &mut children[slot..slot + source.len()];
                slot += source.len();
                ops[new] = source_ops[row];
                eclasses[new] = representative[source_classes[row] as usize];
                signatures[place] = self.rewrite(source_ops[row], source, output);
                row_map[place] = (row_start + new) as u32 | PLACED;
                ends[new] = (slot_start + slot) as u32;
            }
        }
    }

    /// Whether classes run in order from this row, so that its look-ups stay close together.
    fn reads_nearby(&self, row: usize) -> bool {
        let classes = &self.dense.eclasses[row..];
        classes.get(1).is_some_and(|next| next.abs_diff(classes[0]) <= 1)
    }

    /// Writes a row's canonical children, and returns its signature.
    #[inline(always)]
    fn rewrite(&self, op: u32, source: &[u32], output: &mut [u32]) -> u32 {
        let find = |child: u32| self.representative[child as usize];
        match (source, output) {
            ([], _) => signature(op, []),
            (&[a], [x]) => {
                *x = find(a);
                signature(op, [*x])
            }
            (&[a, b], [x, y]) => {
                let (a, b) = (find(a), find(b));
                (*x, *y) =
                    if self.image.is_commutative(op) { (a.min(b), a.max(b)) } else { (a, b) };
                signature(op, [*x, *y])
            }
            (_, output) => {
                output.iter_mut().zip(source).for_each(|(new, &old)| *new = find(old));
                if self.image.is_commutative(op) {
                    output.sort_unstable();
                }
                signature(op, output.iter().copied())
            }
        }
    }

    /// Signs the rows from `start` on.
    pub fn sign(&self, start: usize, signatures: &mut [u32]) -> Result<()> {
        let children = self.dense.children;
        let mut canonical = Vec::new();
        for (row, signature) in (start..).zip(signatures) {
            let slots = self.image.slots_of(row);
            let ahead = children.get(slots.start + LOOKAHEAD..slots.start + LOOKAHEAD + 2);
            ahead.into_iter().flatten().for_each(|&child| prefetch(self.representative, child));
            if slots.len() > canonical.len() {
                canonical = memory::zeroed(slots.len())?;
            }
            let output = &mut canonical[..slots.len()];
            *signature = self.rewrite(self.image.ops()[row], &children[slots], output);
        }
        Ok(())
    }
}

/// Gives each dropped row the place and signature of its survivor.
pub(super) fn follow_survivors(row_map: &mut [u32], signatures: &mut [u32], workers: &Workers) {
    let (row_map, signatures) = (memory::as_atomic(row_map), memory::as_atomic(signatures));
    workers.ranges(row_map.len(), move |rows| {
        for row in rows {
            let ahead = row_map[(row + LOOKAHEAD).min(row_map.len() - 1)].load(Relaxed);
            let ahead = select_unpredictable(ahead & PLACED == 0, ahead, row as u32);
            prefetch(row_map, ahead);
            prefetch(signatures, ahead);
            let entry = row_map[row].load(Relaxed);
            let survivor = select_unpredictable(entry & PLACED == 0, entry as usize, row);
            row_map[row].store(row_map[survivor].load(Relaxed) & !PLACED, Relaxed);
            signatures[row].store(signatures[survivor].load(Relaxed), Relaxed);
        }
    });
}
