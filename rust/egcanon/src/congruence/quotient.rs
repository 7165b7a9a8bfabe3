//! From the pairs that the rounds found to what the public sees: least ids and first rows.

use super::Closure;
use crate::ids::{DenseId, Row};
use crate::image::dense::Dense;
use crate::image::identity;
use crate::memory::prefetch;
use crate::support::union_find::Sets;
use crate::tuning::LOOKAHEAD;
use crate::{Result, Workers};

impl Closure {
    /// For each dense id, the least one in its class. `unions` are those that were loaded.
    pub fn representatives(
        &self,
        dense: &Dense,
        unions: &[[DenseId; 2]],
        workers: &Workers,
    ) -> Result<Vec<DenseId>> {
        let mut least = identity(dense.bound, workers)?;
        let sets = Sets::over(&mut least);
        let (pairs, _) = self.pairs.items().as_chunks::<2>();
        sets.join_all(unions.len(), |index| unions[index], workers);
        let classes = |index: usize| {
            let ahead = &pairs[(index + LOOKAHEAD / 2).min(pairs.len() - 1)];
            ahead.iter().for_each(|row| prefetch(dense.eclasses, row.get()));
            let [a, b] = &pairs[index];
            [dense.class_of(a.get()), dense.class_of(b.get())]
        };
        sets.join_all(pairs.len(), classes, workers);
        sets.flatten(workers);
        Ok(least)
    }

    /// For each row, the first of the rows that were found equal to it.
    pub fn first_rows(&self, workers: &Workers) -> Result<Vec<Row>> {
        let mut first = identity(self.rows, workers)?;
        let sets = Sets::over(&mut first);
        let (pairs, _) = self.pairs.items().as_chunks::<2>();
        sets.join_all(pairs.len(), |index| [pairs[index][0].get(), pairs[index][1].get()], workers);
        sets.flatten(workers);
        if self.has_renamed {
            // The first stands for them all, and so needs the operator that the live one has now.
            let live = (0..).map(Row).zip(&first).filter(|&(row, _)| self.is_live(row));
            live.for_each(|(row, &first)| self.node(first).op.set(self.node(row).op.get()));
        }
        Ok(first)
    }
}
