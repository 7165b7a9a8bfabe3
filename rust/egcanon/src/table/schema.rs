//! Which rows a relation holds, and how they become its tuples.

use std::ops::Range;

use crate::{Result, memory};

/// The class of a tuple that was struck out.
pub(crate) const STRUCK: u32 = u32::MAX;

/// How rows become tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Layout {
    /// As they are.
    Plain,
    /// A commutative pair, once in each order, so that joins needn't know that it commutes.
    BothOrders,
    /// More than two commutative children, ascending.
    Sorted,
    /// For the rows of a `Sorted` relation, the class with each child. It leads from child to row.
    EachChild,
    /// Every class, whatever its rows.
    Classes,
    /// A function's entries, which are no rows: the output, and then the keys.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Schema {
    /// The operator, or the table's number.
    pub op: u32,
    pub arity: usize,
    pub layout: Layout,
    /// Whether it holds subsumed rows too.
    pub has_subsumed: bool,
}

impl Schema {
    pub const CLASSES: Self = Self { op: 0, arity: 0, layout: Layout::Classes, has_subsumed: true };

    pub fn of(op: u32, arity: usize, commutative: bool) -> Self {
        let layout = match arity {
            2 if commutative => Layout::BothOrders,
            3.. if commutative => Layout::Sorted,
            _ => Layout::Plain,
        };
        Self { op, arity, layout, has_subsumed: false }
    }

    pub fn width(self) -> usize {
        if self.layout == Layout::EachChild { 2 } else { 1 + self.arity }
    }

    /// Appends the tuples of a row, which is given as its class and then its children.
    #[inline]
    pub fn push_tuples(self, row: &[u32], words: &mut Vec<u32>) -> Result<()> {
        memory::reserve(words, 2 * row.len())?;
        let start = words.len();
        match (self.layout, row) {
            (Layout::Classes, _) => words.push(row[0]),
            (Layout::BothOrders, &[class, a, b]) => words.extend([class, a, b, class, b, a]),
            (Layout::EachChild, _) => words.extend(row[1..].iter().flat_map(|&c| [row[0], c])),
            (Layout::Sorted, _) => {
                words.extend_from_slice(row);
                words[start + 1..].sort_unstable();
            }
            _ => row.iter().for_each(|&id| words.push(id)),
        }
        Ok(())
    }

    /// Appends a tuple to `words`, over the ids that `find` gives.
    pub fn renew(
        self,
        tuple: &[u32],
        find: impl Fn(u32) -> u32,
        words: &mut Vec<u32>,
    ) -> Result<()> {
        let start = words.len();
        memory::reserve(words, tuple.len())?;
        words.extend(tuple.iter().map(|&id| find(id)));
        if self.layout == Layout::Sorted {
            words[start + 1..].sort_unstable();
        }
        Ok(())
    }

    /// The columns in which no two live tuples agree.
    pub fn unique_columns(self) -> Range<usize> {
        let has_rows = !matches!(self.layout, Layout::EachChild | Layout::Classes);
        usize::from(has_rows)..self.width()
    }
}
