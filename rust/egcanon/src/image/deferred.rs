//! Images of another backend's results, which are checked only if they are used as input.

use std::sync::Arc;

use super::dense::ClassIndex;
use super::{Shared, validate};
use crate::error::refuse;
use crate::{Columns, Image, Result, Workers};

impl Image {
    /// Wraps columns that are believed to be sound, with `eclasses` given and `commutative` sorted.
    ///
    /// Lengths and offsets are checked now, so every row can be read. The ids are checked by the
    /// first call of [`dense`](Self::dense), before any is used as an index.
    #[doc(hidden)]
    pub fn with_deferred_checks(
        columns: Columns,
        num_classes: usize,
        workers: &Workers,
    ) -> Result<Self> {
        let Columns { ops, child_offsets, children, eclasses, costs, .. } = &columns;
        validate::size(ops.len(), children.len())?;
        validate::offsets(child_offsets, ops.len(), children.len(), workers)?;
        validate::length("eclasses", Some(eclasses.as_ref().map_or(0, Vec::len)), ops.len())?;
        validate::length("costs", costs.as_ref().map(Vec::len), ops.len())?;
        Ok(Self(Arc::new(Shared { checks_deferred: true, ..Shared::new(columns, num_classes) })))
    }

    /// Makes the checks that were put off, if any.
    pub(super) fn finish_checks(&self, index: &ClassIndex, workers: &Workers) -> Result<()> {
        if !self.0.checks_deferred {
            return Ok(());
        }
        validate::shape(&self.0.columns, workers)?;
        validate::references(&self.0.columns, index, workers)?;
        let (claimed, found) = (self.num_classes(), index.num_classes());
        if claimed != found {
            refuse!("the image should have {claimed} classes, but eclasses names {found}");
        }
        Ok(())
    }
}
