//! What a smaller problem is cut from: a growing graph, or a larger problem.

use super::graph::Graph;
use crate::ids::{DenseId, Id, Row};
use crate::{Result, memory};

pub(super) trait Source {
    /// Every class's number is below this.
    fn class_bound(&self) -> usize;

    /// Puts the rows of `class` that may be chosen into `rows`, in no fixed order.
    /// Returns false, with only some of them read, if there are more than `limit`.
    fn read(&self, class: DenseId, limit: usize, rows: &mut Rows) -> Result<bool>;
}

/// One row of the class that was read last.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// Orders the rows as an image does, and names the row in the result.
    pub origin: Row,
    pub cost: f64,
    start: u32,
    end: u32,
}

/// A buffer for the rows of one class.
#[derive(Default)]
pub(super) struct Rows {
    pub candidates: Vec<Candidate>,
    children: Vec<DenseId>,
}

impl Rows {
    pub fn clear(&mut self) {
        self.candidates.clear();
        self.children.clear();
    }

    /// Adds a row, and gives its children to be put in order.
    #[inline]
    pub fn push(
        &mut self,
        origin: Row,
        cost: f64,
        children: impl ExactSizeIterator<Item = DenseId>,
    ) -> Result<&mut [DenseId]> {
        let start = self.children.len();
        memory::reserve(&mut self.children, children.len())?;
        self.children.extend(children);
        let row = Candidate { origin, cost, start: start as u32, end: self.children.len() as u32 };
        memory::push(&mut self.candidates, row)?;
        Ok(&mut self.children[start..])
    }

    #[inline]
    pub fn children(&self, row: &Candidate) -> &[DenseId] {
        &self.children[row.start as usize..row.end as usize]
    }

    /// Keeps the rows that `keep` accepts, given their children, and puts the oldest first.
    pub fn keep_in_order(&mut self, keep: impl Fn(&Candidate, &[DenseId]) -> bool) {
        let Self { candidates, children } = self;
        candidates.retain(|row| keep(row, &children[row.start as usize..row.end as usize]));
        candidates.sort_unstable_by_key(|row| row.origin);
    }
}

/// A row that stands for [no row](Row::NONE) of the graph's own source is left out.
impl Source for Graph {
    fn class_bound(&self) -> usize {
        self.num_classes()
    }

    fn read(&self, class: DenseId, limit: usize, rows: &mut Rows) -> Result<bool> {
        rows.clear();
        if self.rows(class).len() > limit {
            return Ok(false);
        }
        for row in self.rows(class).filter(|&row| self.origin(row) != Row::NONE) {
            rows.push(self.origin(row), self.cost(row), self.children(row).iter().copied())?;
        }
        Ok(true)
    }
}
