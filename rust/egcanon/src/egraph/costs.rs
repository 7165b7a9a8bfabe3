//! The costs of a growing e-graph's rows.

use crate::bulk::readback::least_costs;
use crate::ids::{Id, Row};
use crate::{Image, Result, memory};

pub(super) struct Costs {
    by_row: Vec<f64>,
    /// No row costs more, so a cost that is as high lowers none, and no row needs to be read.
    ceiling: f64,
}

impl Costs {
    pub fn of(image: &Image) -> Result<Self> {
        let ones = || memory::filled(image.num_rows(), 1.0);
        let by_row = image.costs().map_or_else(ones, memory::copied)?;
        let ceiling = by_row.iter().copied().max_by(f64::total_cmp).unwrap_or(f64::NEG_INFINITY);
        Ok(Self { by_row, ceiling })
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        memory::reserve(&mut self.by_row, more)
    }

    /// Adds the next row's cost. There must be room for it.
    #[inline]
    pub fn push(&mut self, cost: f64) {
        self.by_row.push(cost);
        self.ceiling = std::cmp::max_by(self.ceiling, cost, f64::total_cmp);
    }

    #[inline]
    pub fn is_lowered_by(&self, row: Row, cost: f64) -> bool {
        cost.total_cmp(&self.ceiling).is_lt() && cost.total_cmp(&self.by_row[row.index()]).is_lt()
    }

    #[inline]
    pub fn lower(&mut self, row: Row, cost: f64) {
        if self.is_lowered_by(row, cost) {
            self.by_row[row.index()] = cost;
        }
    }

    /// The cost column of the image that `row_map` leads to, or None if every row costs 1.
    pub fn column(&self, row_map: &[u32], rows: usize) -> Result<Option<Vec<f64>>> {
        let is_needed = self.by_row.iter().any(|&cost| cost != 1.0);
        is_needed.then(|| least_costs(&self.by_row, row_map, rows)).transpose()
    }
}
