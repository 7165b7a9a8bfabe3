//! The final compaction: from merged classes and dropped rows to what the caller asked for.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::dense::Dense;
use crate::hash::signature;
use crate::memory::prefetch;
use crate::tuning::{BATCH, LOOKAHEAD};
use crate::workers::pieces;
use crate::{Columns, Image, Result, Workers, memory};

/// How much of a result is copied out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readback {
    /// Only the rounds and counts.
    None,
    /// Also a signature for each input row.
    Signatures,
    /// Also the canonical image, the rewrites and the row map.
    #[default]
    Full,
}

/// What only a full readback holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Canonical {
    /// The surviving rows, in input order, over representatives.
    pub image: Image,
    /// Each class id that changed, with its representative, by ascending id.
    pub rewrites: Vec<[u32; 2]>,
    /// For each input row, its row in `image`.
    pub row_map: Vec<u32>,
}

impl Canonical {
    /// The representative of one of the input's class ids.
    pub fn find(&self, id: u32) -> u32 {
        let place = self.rewrites.binary_search_by_key(&id, |&[old, _]| old);
        place.map_or(id, |place| self.rewrites[place][1])
    }

    pub(crate) fn bytes(&self) -> usize {
        let image = &self.image;
        let words = [image.ops(), image.child_offsets(), image.children(), image.eclasses()];
        let others = [image.roots(), &self.row_map, self.rewrites.as_flattened()];
        let id_bytes: usize = words.into_iter().chain(others).map(size_of_val).sum();
        id_bytes + image.costs().map_or(0, size_of_val)
    }
}

/// What a run has removed so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub dropped_rows: usize,
    pub dropped_slots: usize,
    /// Classes that stopped being representatives, through the given unions too.
    pub merged_classes: usize,
}

impl Tally {
    /// The bytes that a full readback would copy now.
    pub fn bytes_full(&self, image: &Image) -> usize {
        let rows = image.num_rows() - self.dropped_rows;
        let slots = image.children().len() - self.dropped_slots;
        let image_words = 3 * rows + 1 + slots + image.roots().len();
        let cost_bytes = image.costs().map_or(0, |_| 8 * rows);
        4 * (image_words + 2 * image.num_rows() + 2 * self.merged_classes) + cost_bytes
    }
}

/// Which classes and rows have been found equal.
pub(crate) struct Quotient {
    /// For each dense id, the least one in its class.
    pub representative: Vec<u32>,
    /// For each row, the first that it was found equal to. Only a full readback needs it.
    pub first: Vec<u32>,
}

/// A signature for each input row.
pub(crate) fn signatures(image: &Image, quotient: Quotient, workers: &Workers) -> Result<Vec<u32>> {
    let dense = image.dense()?;
    let representative = public(quotient.representative, &dense, workers);
    let mut signatures = memory::zeroed(image.num_rows())?;
    let source = Source { image, dense, representative: &representative };
    let failed = std::sync::OnceLock::new();
    workers.chunks(&mut signatures, |start, signatures| {
        if let Err(error) = source.sign(start, signatures) {
            failed.get_or_init(|| error);
        }
    });
    failed.into_inner().map_or(Ok(signatures), Err)
}

/// The signatures, and everything else that a full readback holds.
pub(crate) fn full(
    image: &Image,
    quotient: Quotient,
    workers: &Workers,
) -> Result<(Vec<u32>, Canonical)> {
    let dense = image.dense()?;
    let rewrites = rewrites(&quotient.representative, &dense, workers)?;
    let representative = public(quotient.representative, &dense, workers);
    let mut row_map = quotient.first;
    let mut signatures = memory::zeroed(image.num_rows())?;
    let source = Source { image, dense, representative: &representative };
    let mut columns = source.survivors(&mut row_map, &mut signatures, workers)?;
    follow_survivors(&mut row_map, &mut signatures, workers);

    if let Some(costs) = image.costs() {
        columns.costs = Some(least_costs(costs, &row_map, columns.ops.len())?);
    }
    columns.commutative = memory::copied(image.commutative())?;
    let find = |&id: &u32| dense.to_dense(id).map_or(id, |id| representative[id as usize]);
    columns.roots = memory::collected(image.roots().iter().map(find))?;
    let image = Image::trusted(columns, image.num_classes() - rewrites.len());
    Ok((signatures, Canonical { image, rewrites, row_map }))
}

fn public(mut dense_ids: Vec<u32>, dense: &Dense, workers: &Workers) -> Vec<u32> {
    if let Some(ids) = dense.ids {
        workers.chunks(&mut dense_ids, |_, chunk| {
            chunk.iter_mut().for_each(|id| *id = ids[*id as usize]);
        });
    }
    dense_ids
}

/// `measure` of each piece of `0..len`, as the workers cut it.
fn measure_pieces<T: bytemuck::Zeroable + Send>(
    len: usize,
    workers: &Workers,
    measure: impl Fn(Range<usize>) -> T + Sync,
) -> Result<Vec<T>> {
    let mut sizes = memory::zeroed(len.div_ceil(workers.grain()))?;
    let tasks = pieces(len, workers.grain()).zip(&mut sizes);
    workers.each(tasks, |(range, size)| *size = measure(range));
    Ok(sizes)
}

/// Cuts the first `len` items off a slice.
fn cut<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let (front, back) = std::mem::take(rest).split_at_mut(len);
    *rest = back;
    front
}

fn rewrites(representative: &[u32], dense: &Dense, workers: &Workers) -> Result<Vec<[u32; 2]>> {
    let pairs = |ids: Range<usize>| (ids.start as u32..).zip(&representative[ids]);
    let counts = measure_pieces(dense.bound, workers, |ids| {
        pairs(ids).map(|(id, &new)| u32::from(id != new)).sum::<u32>() as usize
    })?;
    let mut rewrites: Vec<[u32; 2]> = memory::zeroed(counts.iter().sum())?;
    let mut rest = &mut rewrites[..];
    let outputs = counts.iter().map(|&count| cut(&mut rest, count));
    workers.each(pieces(dense.bound, workers.grain()).zip(outputs), |(ids, output)| {
        let mut len = 0;
        for (id, &new) in pairs(ids) {
            // Writing every pair and keeping some has no branch to mispredict.
            let Some(rewrite) = output.get_mut(len) else { break };
            *rewrite = [id, new];
            len += usize::from(id != new);
        }
        if let Some(ids) = dense.ids {
            output.as_flattened_mut().iter_mut().for_each(|id| *id = ids[*id as usize]);
        }
    });
    Ok(rewrites)
}

/// Marks the entries of the row map that already hold a row of the result.
const PLACED: u32 = 1 << 31;

struct Source<'a> {
    image: &'a Image,
    dense: Dense<'a>,
    representative: &'a [u32],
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
    fn survivors(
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
        let (mut ops, mut eclasses) = (memory::zeroed(rows)?, memory::zeroed(rows)?);
        let (mut child_offsets, mut children) = (memory::zeroed(rows + 1)?, memory::zeroed(slots)?);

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
        let mut slot = 0;
        for batch in pieces(ops.len(), BATCH) {
            // The first loop starts the cache misses that the second waits for.
            for &place in &ends[batch.clone()] {
                let row = input_start + place as usize;
                prefetch(representative, source_classes[row]);
                let (start, end) = (offsets[row] as usize, offsets[row + 1] as usize);
                if start < end {
                    prefetch(representative, source_children[start]);
                    prefetch(representative, source_children[end - 1]);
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
    fn sign(&self, start: usize, signatures: &mut [u32]) -> Result<()> {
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
fn follow_survivors(row_map: &mut [u32], signatures: &mut [u32], workers: &Workers) {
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

pub(crate) fn least_costs(costs: &[f64], row_map: &[u32], rows: usize) -> Result<Vec<f64>> {
    let mut least = memory::filled(rows, f64::INFINITY)?;
    for (&cost, &row) in costs.iter().zip(row_map) {
        least[row as usize] = lesser_cost(least[row as usize], cost);
    }
    Ok(least)
}

/// The total order puts -0.0 below 0.0, so the bits don't depend on which came first.
pub(crate) fn lesser_cost(a: f64, b: f64) -> f64 {
    std::cmp::min_by(a, b, f64::total_cmp)
}
