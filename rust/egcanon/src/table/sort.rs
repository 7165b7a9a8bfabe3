//! Sorts tuples that lie one after another in a list of words.

use crate::tuning::INDEX_GRAIN;
use crate::{Result, Workers, memory};

pub(crate) fn sort_tuples(words: &mut Vec<u32>, width: usize, workers: &Workers) -> Result<()> {
    match width {
        _ if words.len() <= width => {}
        1 => sort(words, workers),
        2 => sort_narrow::<2>(words.as_chunks_mut().0, workers)?,
        3 => sort_narrow::<3>(words.as_chunks_mut().0, workers)?,
        4 => sort_narrow::<4>(words.as_chunks_mut().0, workers)?,
        _ => {
            let mut tuples = memory::collected(words.chunks_exact(width))?;
            sort(&mut tuples, workers);
            let mut ordered = memory::with_capacity(words.len())?;
            tuples.into_iter().for_each(|tuple| ordered.extend_from_slice(tuple));
            *words = ordered;
        }
    }
    Ok(())
}

/// Halves the items at their median until each thread has a part.
fn sort<T: Ord + Send>(items: &mut [T], workers: &Workers) {
    if !workers.shares(items.len(), INDEX_GRAIN) {
        return items.sort_unstable();
    }
    let (low, _, high) = items.select_nth_unstable(items.len() / 2);
    workers.each([low, high].into_iter(), |half| sort(half, &workers.halved()));
}

/// Where a tuple's ids fit in one machine word, it sorts those words, which takes no branches.
fn sort_narrow<const WIDTH: usize>(tuples: &mut [[u32; WIDTH]], workers: &Workers) -> Result<()> {
    let bits = u64::BITS as usize / WIDTH;
    if u64::from(tuples.as_flattened().iter().fold(0, |all, id| all | id)) >> bits != 0 {
        sort(tuples, workers);
        return Ok(());
    }
    let pack = |tuple: &[u32; WIDTH]| tuple.iter().fold(0, |n, &id| n << bits | u64::from(id));
    let mut numbers = memory::collected(tuples.iter().map(pack))?;
    sort(&mut numbers, workers);
    let mask = (1 << bits) - 1;
    for (tuple, number) in tuples.iter_mut().zip(numbers) {
        *tuple =
            std::array::from_fn(|column| (number >> ((WIDTH - 1 - column) * bits) & mask) as u32);
    }
    Ok(())
}

#[test]
fn tuples_sort_alike_whether_or_not_their_ids_fit_a_word() {
    let mut rng = fastrand::Rng::with_seed(0);
    for (width, bits) in (1..6).flat_map(|width| [2, 16, 17, 21, 22, 32].map(|bits| (width, bits)))
    {
        let words = Vec::from_iter((0..100 * width).map(|_| rng.u32(..) >> (32 - bits)));
        let mut expected = Vec::from_iter(words.chunks(width));
        expected.sort();
        for workers in [Workers::new(1), Workers::eager(5)] {
            let mut sorted = words.clone();
            sort_tuples(&mut sorted, width, &workers).unwrap();
            assert_eq!(sorted, expected.concat());
        }
    }
}
