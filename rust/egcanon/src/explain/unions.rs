//! Why two classes of an image are equal under some unions.

use super::explanation::{Explanation, Reason};
use super::facts::Facts;
use super::search::prove;
use crate::error::{poll, refuse};
use crate::support::hash::Hasher;
use crate::support::rows::next_index;
use crate::tuning::{PROOF_POLL_INTERVAL, UNION_RERUN_WORK, UNION_RERUNS};
use crate::{Image, Result, Stop, memory};

/// Proves that two classes are equal once `unions` are applied, or gives None if they aren't.
///
/// It takes time near-linear in the image. [`Explanation::unions`] leaves out the unions that
/// play no part. Where it gives only a few, none can be spared.
///
/// ```
/// use egcanon::explain::{Reason, explain};
/// use egcanon::{Columns, Image, Workers};
///
/// // a, b, c, f(a) and f(b), in classes 0 to 4.
/// let columns = Columns {
///     ops: vec![0, 1, 2, 3, 3],
///     child_offsets: vec![0, 0, 0, 0, 1, 2],
///     children: vec![0, 1],
///     ..Columns::default()
/// };
/// let image = Image::new(columns, &Workers::default())?;
///
/// let why = explain(&image, &[[1, 2], [0, 1]], [3, 4], &mut || false)?.unwrap();
/// assert_eq!(why.unions(), [1]);
/// let steps: Vec<_> = why.steps().map(|step| (step.path, step.reason)).collect();
/// assert_eq!(steps, [(vec![0], Reason::Union(1))]);
/// # Ok::<(), egcanon::Error>(())
/// ```
pub fn explain(
    image: &Image,
    unions: &[[u32; 2]],
    classes: [u32; 2],
    stop: Stop,
) -> Result<Option<Explanation>> {
    with_hasher(image, unions, classes, Hasher::random(), stop)
}

pub(super) fn with_hasher(
    image: &Image,
    unions: &[[u32; 2]],
    mut classes: [u32; 2],
    hasher: Hasher,
    stop: Stop,
) -> Result<Option<Explanation>> {
    let unions = image.dense_unions(unions)?;
    for class in &mut classes {
        let Some(dense) = image.dense()?.to_dense(*class) else {
            refuse!("class {class} has no row");
        };
        *class = dense;
    }
    let apply = |facts: &mut Facts, index: u32, stop: Stop| {
        let [a, b] = unions[index as usize].map(|class| facts.class_node(class));
        facts.equate(a, b, Reason::Union(index))?;
        facts.closure.propagate(stop)
    };
    let mut needed = Facts::of_image(image, hasher, stop)?;
    let sides = classes.map(|class| needed.class_node(class));
    let mut candidates = memory::collected(0..next_index(unions.len())?)?;
    let size = image.num_rows() + image.children().len();
    let mut reruns = (UNION_RERUN_WORK / size).clamp(*UNION_RERUNS.start(), *UNION_RERUNS.end());

    // The union that at last joins the two can't be spared. It goes first in the next run, which
    // tries only the others that the proof used, in the opposite order.
    loop {
        let mut copy = if candidates.len() > 1 { Some(needed.try_clone()?) } else { None };
        let facts = copy.as_mut().unwrap_or(&mut needed);
        let mut applied = 0;
        while !facts.closure.are_equal(sides[0], sides[1]) {
            let Some(&index) = candidates.get(applied) else { return Ok(None) };
            apply(facts, index, stop)?;
            applied += 1;
            if (applied as u32).is_multiple_of(PROOF_POLL_INTERVAL) {
                poll(stop)?;
            }
        }
        let why = prove(facts, None, sides, stop)?;
        candidates.truncate(applied);
        let Some(last) = candidates.pop() else { return Ok(Some(why)) };
        let used = why.unions();
        candidates.retain(|index| used.binary_search(index).is_ok());
        if candidates.is_empty() || reruns == 0 {
            return Ok(Some(why));
        }
        candidates.reverse();
        reruns -= 1;
        apply(&mut needed, last, stop)?;
    }
}
