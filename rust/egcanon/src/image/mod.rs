//! An immutable, checked, columnar e-graph.

mod deferred;
pub(crate) mod dense;
pub(crate) mod validate;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::dense::{ClassIndex, Dense};
use crate::error::refuse;
use crate::ids::{DenseId, Id};
use crate::{Result, Workers, memory};

/// The largest operator or class id.
pub const MAX_ID: u32 = u32::MAX - 1;
/// The most rows that an image may have.
pub const MAX_ROWS: usize = 1 << 30;
/// The most child slots that an image may have.
pub const MAX_CHILD_SLOTS: usize = (1 << 31) - 1;

/// The unchecked columns from which an [`Image`] is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    /// An operator id for each row.
    pub ops: Vec<u32>,
    /// Row `r`'s children are `children[child_offsets[r]..child_offsets[r + 1]]`.
    pub child_offsets: Vec<u32>,
    /// The class id in each child slot.
    pub children: Vec<u32>,
    /// A class id for each row. Left out, row `r` is class `r`.
    pub eclasses: Option<Vec<u32>>,
    /// A cost for each row. Left out, every row costs 1.
    pub costs: Option<Vec<f64>>,
    /// The operator ids whose child order means nothing.
    pub commutative: Vec<u32>,
    /// The classes that the caller cares about.
    pub roots: Vec<u32>,
}

/// An e-graph as columns, checked once and never changed. Clones share the columns.
///
/// ```
/// use egcanon::{Columns, Image, Workers};
///
/// // Class 0 is a leaf, and class 1 applies operator 7 to it twice.
/// let columns = Columns {
///     ops: vec![3, 7],
///     child_offsets: vec![0, 0, 2],
///     children: vec![0, 0],
///     ..Columns::default()
/// };
/// let image = Image::new(columns, &Workers::default())?;
/// assert_eq!(image.children_of(1), [0, 0]);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Image(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    columns: Columns,
    num_classes: usize,
    /// Bit `op % 64` is set for each commutative operator, which spares most rows a search.
    commutative_filter: u64,
    /// Built on first use in a result, which is often never canonicalized again.
    index: OnceLock<ClassIndex>,
    /// Whether the ids must be checked when `index` is built.
    checks_deferred: bool,
    numbered_by_row: bool,
}

impl Shared {
    fn new(columns: Columns, num_classes: usize) -> Self {
        let commutative_filter =
            columns.commutative.iter().fold(0, |bits, op| bits | 1 << (op % 64));
        let (index, checks_deferred, numbered_by_row) = (OnceLock::new(), false, false);
        Self { columns, num_classes, commutative_filter, index, checks_deferred, numbered_by_row }
    }
}

impl Image {
    /// Checks the columns and takes them over.
    pub fn new(mut columns: Columns, workers: &Workers) -> Result<Self> {
        validate::shape(&columns, workers)?;
        columns.commutative.sort_unstable();
        columns.commutative.dedup();
        let (rows, numbered_by_row) = (columns.ops.len(), columns.eclasses.is_none());
        let index = match &columns.eclasses {
            Some(eclasses) => ClassIndex::new(eclasses, &columns.children, workers)?,
            None => {
                columns.eclasses = Some(identity(rows, workers)?);
                ClassIndex::Complete { bound: rows }
            }
        };
        validate::references(&columns, &index, workers)?;
        let shared = Shared::new(columns, index.num_classes());
        Ok(Self(Arc::new(Shared { index: index.into(), numbered_by_row, ..shared })))
    }

    /// Wraps columns that the engine made, with `eclasses` given and `commutative` sorted.
    pub(crate) fn trusted(columns: Columns, num_classes: usize) -> Self {
        Self(Arc::new(Shared::new(columns, num_classes)))
    }

    /// The same rows over other operator ids. They are copied only if a clone shares them.
    #[doc(hidden)]
    pub fn with_ops(self, new_op: impl Fn(u32) -> u32) -> Self {
        if self.ops().iter().chain(self.commutative()).all(|&op| new_op(op) == op) {
            return self;
        }
        let (num_classes, checks_deferred) = (self.num_classes(), self.0.checks_deferred);
        let mut columns =
            Arc::try_unwrap(self.0).map_or_else(|shared| shared.columns.clone(), |own| own.columns);
        for op in columns.ops.iter_mut().chain(&mut columns.commutative) {
            *op = new_op(*op);
        }
        columns.commutative.sort_unstable();
        Self(Arc::new(Shared { checks_deferred, ..Shared::new(columns, num_classes) }))
    }

    /// Each row's operator id.
    pub fn ops(&self) -> &[u32] {
        &self.0.columns.ops
    }

    /// Where each row's children start in [`children`](Self::children), and where the last end.
    pub fn child_offsets(&self) -> &[u32] {
        &self.0.columns.child_offsets
    }

    /// The class id in each child slot.
    pub fn children(&self) -> &[u32] {
        &self.0.columns.children
    }

    /// Each row's class id.
    pub fn eclasses(&self) -> &[u32] {
        self.0.columns.eclasses.as_deref().unwrap_or_default()
    }

    /// Whether `eclasses` was left out, so that row `r` is known to be class `r`.
    #[doc(hidden)]
    pub fn is_numbered_by_row(&self) -> bool {
        self.0.numbered_by_row
    }

    /// Each row's cost, or None if every row costs 1.
    pub fn costs(&self) -> Option<&[f64]> {
        self.0.columns.costs.as_deref()
    }

    /// The commutative operator ids, ascending.
    pub fn commutative(&self) -> &[u32] {
        &self.0.columns.commutative
    }

    /// The root class ids.
    pub fn roots(&self) -> &[u32] {
        &self.0.columns.roots
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.ops().len()
    }

    /// The number of distinct class ids.
    pub fn num_classes(&self) -> usize {
        self.0.num_classes
    }

    /// The child slots of `row`.
    #[inline]
    pub fn slots_of(&self, row: usize) -> Range<usize> {
        self.child_offsets()[row] as usize..self.child_offsets()[row + 1] as usize
    }

    /// The child classes of `row`.
    #[inline]
    pub fn children_of(&self, row: usize) -> &[u32] {
        &self.children()[self.slots_of(row)]
    }

    /// The child slots of the rows that have more than two.
    pub(crate) fn wide_slots(&self, workers: &Workers) -> usize {
        let offsets = self.child_offsets();
        workers.sum(self.num_rows(), |rows| {
            let arities = offsets[rows.start + 1..].iter().zip(&offsets[rows]).map(|(e, s)| e - s);
            arities.map(|arity| if arity > 2 { arity } else { 0 }).sum::<u32>() as usize
        })
    }

    /// Whether the order of `op`'s children means nothing.
    #[inline]
    pub fn is_commutative(&self, op: u32) -> bool {
        self.0.commutative_filter >> (op % 64) & 1 == 1
            && self.commutative().binary_search(&op).is_ok()
    }

    /// The class columns over ids that are small enough to index arrays.
    pub fn dense(&self) -> Result<Dense<'_>> {
        let index = match self.0.index.get() {
            Some(index) => index,
            None => {
                let index = ClassIndex::new(self.eclasses(), self.children(), &Workers::new(1))?;
                self.finish_checks(&index, &Workers::new(1))?;
                self.0.index.get_or_init(|| index)
            }
        };
        Ok(index.view(self.eclasses(), self.children()))
    }

    /// Checks that each union names two classes, and gives them as dense ids.
    pub fn dense_unions(&self, unions: &[[u32; 2]]) -> Result<Vec<[u32; 2]>> {
        let dense = self.dense()?;
        let mut pairs = memory::copied(unions)?;
        for (place, id) in pairs.as_flattened_mut().iter_mut().enumerate() {
            let Some(dense_id) = dense.to_dense(*id) else {
                refuse!("unions[{}] names class {id}, which has no row", place / 2);
            };
            *id = dense_id;
        }
        Ok(pairs)
    }

    /// As [`dense_unions`](Self::dense_unions), with no copy where the ids are dense already.
    pub(crate) fn checked_unions<'a>(
        &self,
        unions: &'a [[u32; 2]],
        workers: &Workers,
    ) -> Result<Cow<'a, [[DenseId; 2]]>> {
        let dense = self.dense()?;
        if dense.ids.is_none()
            && validate::first_dangling(unions.as_flattened(), &dense, workers).is_none()
        {
            return Ok(Cow::Borrowed(bytemuck::cast_slice(unions)));
        }
        Ok(Cow::Owned(bytemuck::cast_vec(self.dense_unions(unions)?)))
    }
}

impl PartialEq for Image {
    fn eq(&self, other: &Self) -> bool {
        let same_costs = match (self.costs(), other.costs()) {
            (Some(costs), None) | (None, Some(costs)) => costs.iter().all(|&cost| cost == 1.0),
            (ours, theirs) => ours == theirs,
        };
        same_costs
            && self.ops() == other.ops()
            && self.child_offsets() == other.child_offsets()
            && self.children() == other.children()
            && self.eclasses() == other.eclasses()
            && self.commutative() == other.commutative()
            && self.roots() == other.roots()
    }
}

/// The column `0, 1, .. len - 1`.
pub(crate) fn identity<T: Id>(len: usize, workers: &Workers) -> Result<Vec<T>> {
    workers.column(len, |start, chunk| {
        chunk.iter_mut().zip(start as u32..).for_each(|(id, index)| *id = T::from_raw(index));
    })
}
