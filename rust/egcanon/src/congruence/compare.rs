//! Exact comparison of two rows' children.

use crate::memory;

/// Whether two lists of children are equal, in order or, if `commutative`, in any order.
pub(crate) fn same_children<T: Copy + Ord>(
    commutative: bool,
    ours: impl ExactSizeIterator<Item = T> + Clone,
    theirs: impl ExactSizeIterator<Item = T> + Clone,
) -> bool {
    if ours.len() != theirs.len() {
        return false;
    }
    let in_order = ours.clone().eq(theirs.clone());
    if in_order || !commutative {
        return in_order;
    }
    match (memory::collected(ours.clone()), memory::collected(theirs.clone())) {
        (Ok(mut ours), Ok(mut theirs)) => {
            ours.sort_unstable();
            theirs.sort_unstable();
            ours == theirs
        }
        // A round can't be abandoned halfway, so without memory to sort in, count.
        _ => ours.clone().all(|child| {
            let is_child = |other: &T| *other == child;
            ours.clone().filter(is_child).count() == theirs.clone().filter(is_child).count()
        }),
    }
}
