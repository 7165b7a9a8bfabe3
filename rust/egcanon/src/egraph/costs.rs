//! The costs of a growing e-graph's rows. Equal rows cost the least of theirs.

use super::row_map::distinct_below;
use crate::congruence::Closure;
use crate::ids::{Id, Row};
use crate::{Image, Result, memory};

/// A row that a rule made has no cost of its own. It is above every number in the total order, so
/// it lowers no equal row's, and counts as 1 if it never meets one.
const UNSET: f64 = f64::from_bits(0x7FF8 << 48);

pub(super) struct Costs {
    /// Rows past its end are unset.
    by_row: Vec<f64>,
    /// No row costs more, so a cost that is as high lowers none, and no row needs to be read.
    ceiling: f64,
    /// Whether any row may be unset, which a cost of 1 then sets.
    pub has_unset: bool,
    /// The pairs of equal rows whose survivor has taken the lesser cost.
    pairs_passed: usize,
    /// No row costs less.
    pub floor: f64,
    /// Whether any cost was ever no whole number.
    pub has_fractions: bool,
}

fn lesser(a: f64, b: f64) -> f64 {
    std::cmp::min_by(a, b, f64::total_cmp)
}

fn or_one(cost: f64) -> f64 {
    if cost.is_nan() { 1.0 } else { cost }
}

pub(crate) fn is_fraction(cost: f64) -> bool {
    // A cast is quicker than `fract`, and every float past its range is whole.
    cost < i64::MAX as f64 && cost != cost as i64 as f64
}

impl Costs {
    pub fn of(image: &Image) -> Result<Self> {
        let ones = || memory::filled(image.num_rows(), 1.0);
        let by_row = image.costs().map_or_else(ones, memory::copied)?;
        let ceiling = by_row.iter().copied().chain([1.0]).max_by(f64::total_cmp).unwrap_or(1.0);
        let floor = by_row.iter().copied().fold(1.0, f64::min);
        let has_fractions = by_row.iter().copied().any(is_fraction);
        Ok(Self { by_row, ceiling, has_unset: false, pairs_passed: 0, floor, has_fractions })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { by_row: memory::copied(&self.by_row)?, ..*self })
    }

    #[inline]
    fn get(&self, row: Row) -> f64 {
        self.by_row.get(row.index()).copied().unwrap_or(UNSET)
    }

    #[inline]
    pub fn set(&mut self, row: Row, cost: f64) -> Result<()> {
        if let Some(gap) = row.index().checked_sub(self.by_row.len()) {
            memory::reserve(&mut self.by_row, gap + 1)?;
            self.by_row.resize(row.index() + 1, UNSET);
        }
        self.by_row[row.index()] = cost;
        self.floor = self.floor.min(cost);
        self.has_fractions |= is_fraction(cost);
        self.ceiling = std::cmp::max_by(self.ceiling, or_one(cost), f64::total_cmp);
        Ok(())
    }

    /// False if `cost` is sure not to lower the row's.
    #[inline]
    pub fn may_be_lowered_by(&self, row: Row, cost: f64) -> bool {
        let may_count = cost.total_cmp(&self.ceiling).is_lt() || self.has_unset;
        may_count && cost.total_cmp(&self.get(row)).is_lt()
    }

    #[inline]
    pub fn lower(&mut self, row: Row, cost: f64, closure: &Closure) -> Result<()> {
        if !self.may_be_lowered_by(row, cost) {
            return Ok(());
        }
        if self.get(row).is_nan() {
            self.pass_to_survivors(closure)?;
        }
        self.set(row, lesser(or_one(self.get(row)), cost))
    }

    /// What a row costs, once [`pass_to_survivors`](Self::pass_to_survivors) has been called.
    #[inline]
    pub fn of_survivor(&self, row: Row) -> f64 {
        self.by_row.get(row.index()).map_or(1.0, |&cost| or_one(cost))
    }

    /// Gives each row that was kept the least cost of those that were dropped for it.
    #[cold]
    pub fn pass_to_survivors(&mut self, closure: &Closure) -> Result<()> {
        for [dropped, kept] in closure.pairs_after(self.pairs_passed) {
            if self.get(dropped).total_cmp(&self.get(kept)).is_lt() {
                self.set(kept, self.get(dropped))?;
            }
            self.pairs_passed += 1;
        }
        Ok(())
    }

    /// The costs of the rows that `row_map` leads to.
    pub fn merged(&self, row_map: &[Row]) -> Result<Self> {
        let len = distinct_below(row_map, self.by_row.len());
        let mut by_row = memory::filled(len, UNSET)?;
        for (&cost, row) in self.by_row.iter().zip(row_map) {
            by_row[row.index()] = lesser(by_row[row.index()], cost);
        }
        Ok(Self { by_row, pairs_passed: 0, ..*self })
    }

    /// The cost column of the image that `row_map` leads to, or None if every row costs 1.
    pub fn column(&self, row_map: &[Row], rows: usize) -> Result<Option<Vec<f64>>> {
        if self.by_row.iter().all(|&cost| or_one(cost) == 1.0) {
            return Ok(None);
        }
        let merged = self.merged(row_map)?;
        memory::collected((0..rows).map(|row| or_one(merged.get(Row::from_index(row))))).map(Some)
    }
}
