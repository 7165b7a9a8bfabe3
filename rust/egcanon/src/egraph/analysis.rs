//! The two kinds of analysis that a caller can supply, and where their results are kept.

use std::any::Any;

use hashbrown::HashMap;

use crate::ids::ClassId;
use crate::{Error, Result, memory};

/// Folds constants. A constant is a leaf, and goes by its operator id.
pub trait Folder: Clone + Send + Sync + 'static {
    /// Whether a leaf with this operator is a constant.
    fn is_constant(&self, op: u32) -> bool;
    /// The leaf that `op` over these constants equals, if it can be folded.
    fn fold(&mut self, op: u32, constants: &[u32]) -> Result<Option<u32>>;
    /// Whether two different constants may share a class, as 1 and 1.0 may.
    fn are_equal(&self, a: u32, b: u32) -> Result<bool>;
}

/// Keeps a value for each class. Merging must be idempotent, and stop changing values eventually.
pub trait Analysis: Clone + Send + Sync + 'static {
    /// What is known about a class.
    type Value: Clone + Send + Sync + 'static;
    /// A row's value, from its children's.
    fn make(&mut self, op: u32, children: &[&Self::Value]) -> Result<Self::Value>;
    /// The value of a class that has both of these.
    fn merge(&mut self, a: &Self::Value, b: &Self::Value) -> Result<Self::Value>;
    /// Whether replacing one value by the other is no change.
    fn are_equal(&mut self, a: &Self::Value, b: &Self::Value) -> Result<bool>;
}

/// A [`Folder`] of any type.
pub(super) trait AnyFolder: Any + Send + Sync {
    fn is_constant(&self, op: u32) -> bool;
    fn fold(&mut self, op: u32, constants: &[u32]) -> Result<Option<u32>>;
    fn are_equal(&self, a: u32, b: u32) -> Result<bool>;
    fn boxed(&self) -> Box<dyn AnyFolder>;
}

impl<F: Folder> AnyFolder for F {
    fn is_constant(&self, op: u32) -> bool {
        Folder::is_constant(self, op)
    }

    fn fold(&mut self, op: u32, constants: &[u32]) -> Result<Option<u32>> {
        Folder::fold(self, op, constants)
    }

    fn are_equal(&self, a: u32, b: u32) -> Result<bool> {
        Folder::are_equal(self, a, b)
    }

    fn boxed(&self) -> Box<dyn AnyFolder> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn AnyFolder> {
    fn clone(&self) -> Self {
        (**self).boxed()
    }
}

/// An analysis with each representative's value. A class with no finite term has none.
#[derive(Clone)]
pub(super) struct Values<A: Analysis> {
    pub analysis: A,
    pub by_class: HashMap<ClassId, A::Value>,
    /// Rows' values that are yet to be merged into their classes'.
    pub made: Vec<Option<A::Value>>,
}

/// [`Values`] of any type. A call that fails changes no class's value.
pub(super) trait AnyValues: Any + Send + Sync {
    fn clear_made(&mut self);
    /// Appends a row's value to those made, or a gap if one of its children has none.
    fn make(&mut self, op: u32, children: &[ClassId]) -> Result<()>;
    /// Appends a gap in place of a value that couldn't be made.
    fn skip(&mut self) -> Result<()>;
    /// Merges a made value into a class's, and says whether that changed.
    fn assign(&mut self, made: usize, class: ClassId) -> Result<bool>;
    /// Merges two classes' values, and says whether the result differs from each.
    fn join(&mut self, kept: ClassId, absorbed: ClassId) -> Result<[bool; 2]>;
    fn boxed(&self) -> Box<dyn AnyValues>;
}

impl<A: Analysis> AnyValues for Values<A> {
    fn clear_made(&mut self) {
        self.made.clear();
    }

    fn make(&mut self, op: u32, children: &[ClassId]) -> Result<()> {
        self.by_class.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        let values: Option<Vec<_>> = children.iter().map(|id| self.by_class.get(id)).collect();
        let value = values.map(|values| self.analysis.make(op, &values)).transpose()?;
        memory::push(&mut self.made, value)
    }

    fn skip(&mut self) -> Result<()> {
        memory::push(&mut self.made, None)
    }

    fn assign(&mut self, made: usize, class: ClassId) -> Result<bool> {
        let Some(mut value) = self.made[made].take() else { return Ok(false) };
        if let Some(old) = self.by_class.get(&class) {
            value = self.analysis.merge(old, &value)?;
            if self.analysis.are_equal(old, &value)? {
                return Ok(false);
            }
        }
        self.by_class.insert(class, value);
        Ok(true)
    }

    fn join(&mut self, kept: ClassId, absorbed: ClassId) -> Result<[bool; 2]> {
        let (value, differs) = match [kept, absorbed].map(|id| self.by_class.get(&id)) {
            [ours, None] => return Ok([false, ours.is_some()]),
            [None, Some(theirs)] => (theirs.clone(), [true, false]),
            [Some(ours), Some(theirs)] => {
                let value = self.analysis.merge(ours, theirs)?;
                let mut differs = |old| self.analysis.are_equal(old, &value).map(|same| !same);
                let differs = [differs(ours)?, differs(theirs)?];
                (value, differs)
            }
        };
        self.by_class.remove(&absorbed);
        if differs[0] {
            self.by_class.insert(kept, value);
        }
        Ok(differs)
    }

    fn boxed(&self) -> Box<dyn AnyValues> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn AnyValues> {
    fn clone(&self) -> Self {
        (**self).boxed()
    }
}
