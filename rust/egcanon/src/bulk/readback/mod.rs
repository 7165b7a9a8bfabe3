//! The final compaction: from merged classes and dropped rows to what the caller asked for.

mod rows;
mod signatures;

use std::ops::Range;

use self::signatures::Source;
use crate::congruence::Tally;
use crate::ids::{ClassId, DenseId, Id, Row};
use crate::image::dense::Dense;
use crate::support::workers::pieces;
use crate::{Image, Result, Workers, memory};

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
    pub representative: Vec<DenseId>,
    /// For each row, the first that it was found equal to. Only a full readback needs it.
    pub first: Vec<Row>,
}

/// A signature for each input row.
pub(crate) fn signatures(image: &Image, quotient: Quotient, workers: &Workers) -> Result<Vec<u32>> {
    let dense = image.dense()?;
    let representative = public(quotient.representative, &dense, workers);
    let source = Source { image, dense, representative: &representative };
    let failed = std::sync::OnceLock::new();
    let signatures = workers.column(image.num_rows(), |start, signatures| {
        if let Err(error) = source.sign(start, signatures) {
            failed.get_or_init(|| error);
        }
    })?;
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
    let source = Source { image, dense, representative: &representative };
    let (mut columns, row_map, signatures) = source.survivors(quotient.first, workers)?;

    if let Some(costs) = image.costs() {
        columns.costs = Some(least_costs(costs, &row_map, columns.ops.len())?);
    }
    columns.commutative = memory::copied(image.commutative())?;
    let find = |&id: &u32| dense.to_dense(id).map_or(id, |id| representative[id as usize].0);
    columns.roots = memory::collected(image.roots().iter().map(find))?;
    let image = Image::trusted(columns, image.num_classes() - rewrites.len());
    Ok((signatures, Canonical { image, rewrites, row_map }))
}

fn public(mut dense_ids: Vec<DenseId>, dense: &Dense, workers: &Workers) -> Vec<ClassId> {
    if let Some(ids) = dense.ids {
        workers.chunks(&mut dense_ids, |_, chunk| {
            chunk.iter_mut().for_each(|id| id.0 = ids[id.index()]);
        });
    }
    bytemuck::cast_vec(dense_ids)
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

fn rewrites(representative: &[DenseId], dense: &Dense, workers: &Workers) -> Result<Vec<[u32; 2]>> {
    let pairs = |ids: Range<usize>| (ids.start as u32..).zip(&representative[ids]);
    let count = |ids| pairs(ids).map(|(id, new)| u32::from(id != new.0)).sum::<u32>() as usize;
    let counts = measure_pieces(dense.bound, workers, count)?;
    let mut rewrites: Vec<[u32; 2]> = workers.zeroed(counts.iter().sum())?;
    let mut rest = &mut rewrites[..];
    let outputs = counts.iter().map(|&count| cut(&mut rest, count));
    workers.each(pieces(dense.bound, workers.grain()).zip(outputs), |(ids, output)| {
        if output.len() == ids.len() {
            output
                .iter_mut()
                .zip(pairs(ids))
                .for_each(|(rewrite, (id, new))| *rewrite = [id, new.0]);
        } else {
            let mut len = 0;
            for (id, &DenseId(new)) in pairs(ids) {
                // Writing every pair and keeping some has no branch to mispredict.
                let Some(rewrite) = output.get_mut(len) else { break };
                *rewrite = [id, new];
                len += usize::from(id != new);
            }
        }
        if let Some(ids) = dense.ids {
            output.as_flattened_mut().iter_mut().for_each(|id| *id = ids[*id as usize]);
        }
    });
    Ok(rewrites)
}

pub(crate) fn least_costs(costs: &[f64], row_map: &[u32], rows: usize) -> Result<Vec<f64>> {
    let mut least = memory::filled(rows, f64::INFINITY)?;
    for (&cost, &row) in costs.iter().zip(row_map) {
        least[row as usize] = lesser_cost(least[row as usize], cost);
    }
    Ok(least)
}

/// The total order puts -0.0 below 0.0, so the bits don't depend on which came first.
fn lesser_cost(a: f64, b: f64) -> f64 {
    std::cmp::min_by(a, b, f64::total_cmp)
}
