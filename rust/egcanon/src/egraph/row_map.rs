//! Numbers the distinct rows, for an image or for freeing the dropped ones.

use super::EGraph;
use crate::Result;
use crate::ids::{Id, Row};

impl EGraph {
    /// For each row, its place among the distinct ones, which keep the order of their first rows.
    pub(super) fn row_map(&self) -> Result<Vec<Row>> {
        let (mut row_map, mut places) = (self.closure.first_rows(&self.workers)?, 0);
        for row in 0..row_map.len() {
            let first = row_map[row].index();
            row_map[row] =
                std::hint::select_unpredictable(first == row, Row(places), row_map[first]);
            places += u32::from(first == row);
        }
        Ok(row_map)
    }
}

/// How many distinct rows there are before `end`.
pub(super) fn distinct_below(row_map: &[Row], end: usize) -> usize {
    row_map[..end].iter().max().map_or(0, |last| last.index() + 1)
}
