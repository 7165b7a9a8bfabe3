//! Guesses, from samples, how far rows are in dependency order. A wrong guess only costs time.

use crate::Image;
use crate::ids::DenseId;
use crate::image::dense::Dense;
use crate::support::hash::signature;
use crate::tuning::{
    LEVEL_SAMPLE_ROWS, MIN_ORDER_SAMPLES, ROWS_PER_ORDER_SAMPLE, ROWS_PER_UNLIKE_UNION,
    SAMPLED_CHILDREN, UNLIKE_UNION_SAMPLES,
};

/// Whether every row of a sample comes after its children, with ascending class ids.
///
/// One row in a hundred that doesn't can make most merges late.
pub(super) fn looks_ordered(image: &Image, dense: &Dense, is_large: bool) -> bool {
    let rows = image.num_rows();
    let is_in_order = |row: usize| {
        let (class, children) = (dense.eclasses[row], &dense.children[image.slots_of(row)]);
        class >= dense.eclasses[row - 1]
            && children.iter().take(SAMPLED_CHILDREN).all(|&child| child < class)
    };
    // Hashed positions can't line up with a period in the rows.
    let fractions = (0
        ..(rows / ROWS_PER_ORDER_SAMPLE).max(MIN_ORDER_SAMPLES[usize::from(is_large)]) as u32)
        .map(|i| u64::from(signature(i, [])));
    fractions.map(|fraction| 1 + ((fraction * (rows as u64 - 1)) >> 32) as usize).all(is_in_order)
}

/// Whether many unions join unlike rows of an ordered image. Congruence won't repeat those, as it
/// does the unions between leaves or between a row and its copy, so they make many merges late.
pub(super) fn has_many_unlike_unions(
    image: &Image,
    dense: &Dense,
    unions: &[[DenseId; 2]],
) -> bool {
    let shape = |class: DenseId| {
        let row =
            dense.row_classes().partition_point(|&other| other < class).min(image.num_rows() - 1);
        let arity = image.slots_of(row).len();
        (arity > 0).then(|| (image.ops()[row], arity))
    };
    let stride = (image.num_rows() / ROWS_PER_UNLIKE_UNION / UNLIKE_UNION_SAMPLES).max(1);
    let samples = unions.iter().step_by(stride.max(unions.len() / (4 * UNLIKE_UNION_SAMPLES)));
    samples.filter(|&&[a, b]| shape(a) != shape(b)).nth(UNLIKE_UNION_SAMPLES).is_some()
}

/// Consecutive rows, few of which depend on another of them, so that threads can share them.
pub(super) struct Level {
    pub end: usize,
    /// The level's own classes start here.
    pub first_class: u32,
}

/// The level of `least` to `most` rows that begins at `start`, if there is one.
pub(super) fn level_at(
    image: &Image,
    dense: &Dense,
    start: usize,
    [least, most]: [usize; 2],
) -> Option<Level> {
    let (rows, offsets) = (image.num_rows(), image.child_offsets());
    let first_class = *dense.eclasses[start..].iter().take(LEVEL_SAMPLE_ROWS).min()?;
    let reaches = |len: usize| {
        let sample = [len.saturating_sub(LEVEL_SAMPLE_ROWS), len].map(|at| offsets[start + at]);
        let children = dense.children[sample[0] as usize..sample[1] as usize].iter();
        children.take(SAMPLED_CHILDREN).filter(|&&child| child >= first_class).count() <= 1
    };
    let most = most.min(rows - start);
    if most < least || !reaches(least) {
        return None;
    }
    // Doubles the length while the level reaches that far, and then bisects.
    let (mut low, mut high) = (least, most + 1);
    while high - low > 1 {
        let len = (2 * low).min(low.midpoint(high));
        if reaches(len) { low = len } else { high = len }
    }
    Some(Level { end: start + low, first_class })
}
