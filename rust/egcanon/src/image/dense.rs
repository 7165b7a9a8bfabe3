//! Class ids that are small enough to index arrays, in the order of the public ones.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;

use crate::ids::{DenseId, Id, Row};
use crate::tuning::DIRECT_IDS_PER_ROW;
use crate::{Error, MAX_ROWS, Result, Workers, memory};

/// Stands for no id, row or use.
pub(crate) const NONE: u32 = u32::MAX;

/// Which class ids have a row.
#[derive(Debug)]
pub(crate) enum ClassIndex {
    /// Every id below the bound.
    Complete { bound: usize },
    /// Most of the ids below the bound, which is the length of `present`.
    Gapped { present: Vec<AtomicU8>, count: usize },
    /// A few ids from a wide range. Their ranks stand in for them, and NONE for a dangling child.
    Ranked { ids: Vec<u32>, eclasses: Vec<u32>, children: Vec<u32> },
}

impl ClassIndex {
    pub fn new(eclasses: &[u32], children: &[u32], workers: &Workers) -> Result<Self> {
        let largest = AtomicU32::new(0);
        workers.ranges(eclasses.len(), |rows| {
            largest.fetch_max(eclasses[rows].iter().fold(0, |a, &b| a.max(b)), Relaxed);
        });
        let bound = largest.into_inner() as usize + usize::from(!eclasses.is_empty());
        if bound > (DIRECT_IDS_PER_ROW * eclasses.len()).min(2 * MAX_ROWS) {
            return Self::ranked(eclasses, children, workers);
        }
        let present: Vec<AtomicU8> = memory::zeroed(bound)?;
        workers.ranges(eclasses.len(), |rows| {
            eclasses[rows].iter().for_each(|&id| present[id as usize].store(1, Relaxed));
        });
        let count =
            workers.sum(bound, |ids| present[ids].iter().map(|p| p.load(Relaxed) as usize).sum());
        Ok(if count == bound { Self::Complete { bound } } else { Self::Gapped { present, count } })
    }

    fn ranked(eclasses: &[u32], children: &[u32], workers: &Workers) -> Result<Self> {
        let mut ids = memory::copied(eclasses)?;
        ids.sort_unstable();
        ids.dedup();
        let mut ranks = HashMap::new();
        ranks.try_reserve(ids.len()).map_err(|_| Error::OutOfMemory)?;
        ranks.extend(ids.iter().copied().zip(0u32..));
        let rank_all = |column: &[u32]| -> Result<Vec<u32>> {
            workers.column(column.len(), |start, chunk| {
                for (rank, id) in chunk.iter_mut().zip(&column[start..]) {
                    *rank = ranks.get(id).copied().unwrap_or(NONE);
                }
            })
        };
        Ok(Self::Ranked { eclasses: rank_all(eclasses)?, children: rank_all(children)?, ids })
    }

    pub fn num_classes(&self) -> usize {
        match self {
            Self::Complete { bound } => *bound,
            Self::Gapped { count, .. } => *count,
            Self::Ranked { ids, .. } => ids.len(),
        }
    }

    pub fn view<'a>(&'a self, eclasses: &'a [u32], children: &'a [u32]) -> Dense<'a> {
        match self {
            &Self::Complete { bound } => {
                Dense { eclasses, children, bound, ids: None, present: None }
            }
            Self::Gapped { present, .. } => Dense {
                eclasses,
                children,
                bound: present.len(),
                ids: None,
                present: Some(present),
            },
            Self::Ranked { ids, eclasses, children } => {
                Dense { eclasses, children, bound: ids.len(), ids: Some(ids), present: None }
            }
        }
    }
}

/// An image's class columns over dense ids, which keep the order of the public ids.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    /// Each row's dense class id.
    pub eclasses: &'a [u32],
    /// The dense class id in each child slot.
    pub children: &'a [u32],
    /// Dense ids are below this, which is at most a few times the rows. Some may have no row.
    pub bound: usize,
    /// The public id of each dense id, or None where the two are the same.
    pub ids: Option<&'a [u32]>,
    present: Option<&'a [AtomicU8]>,
}

impl<'a> Dense<'a> {
    #[inline]
    pub(crate) fn class_of(&self, row: Row) -> DenseId {
        DenseId(self.eclasses[row.index()])
    }

    /// [`eclasses`](Self::eclasses), typed.
    #[inline]
    pub(crate) fn row_classes(&self) -> &'a [DenseId] {
        bytemuck::cast_slice(self.eclasses)
    }

    /// [`children`](Self::children), typed.
    #[inline]
    pub(crate) fn child_classes(&self) -> &'a [DenseId] {
        bytemuck::cast_slice(self.children)
    }

    /// The dense id of a public class id, if that class has a row.
    #[inline]
    pub fn to_dense(&self, id: u32) -> Option<u32> {
        match self.ids {
            Some(ids) => ids.binary_search(&id).ok().map(|rank| rank as u32),
            None => self.has_row(id).then_some(id),
        }
    }

    #[inline]
    pub(crate) fn has_row(&self, dense: u32) -> bool {
        (dense as usize) < self.bound
            && self.present.is_none_or(|present| present[dense as usize].load(Relaxed) == 1)
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.present.is_some()
    }
}
