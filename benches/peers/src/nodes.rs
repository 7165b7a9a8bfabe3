//! The smallest node types that hold the workloads.
//!
//! Neither has a discriminant: it would make egg keep a set of classes for every operator, which
//! only pattern search needs.

use egg::{EGraph, Id, Language};
use smallvec::SmallVec;

use crate::columns::Column;

pub trait Node: Language {
    fn new(op: u32, children: impl ExactSizeIterator<Item = Id>) -> Self;
}

/// Twelve bytes and no allocation, for at most two children.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Narrow {
    op_and_arity: u32,
    children: [Id; 2],
}

impl Narrow {
    pub const MAX_ARITY: usize = 2;

    fn arity(&self) -> usize {
        (self.op_and_arity & 3) as usize
    }
}

impl Node for Narrow {
    fn new(op: u32, ids: impl ExactSizeIterator<Item = Id>) -> Self {
        assert!(op < 1 << 30, "operator {op} doesn't fit beside its arity");
        let op_and_arity = op << 2 | ids.len() as u32;
        let mut children = [Id::default(); 2];
        children.iter_mut().zip(ids).for_each(|(slot, id)| *slot = id);
        Self { op_and_arity, children }
    }
}

impl Language for Narrow {
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, other: &Self) -> bool {
        self.op_and_arity == other.op_and_arity
    }

    fn children(&self) -> &[Id] {
        &self.children[..self.arity()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        let arity = self.arity();
        &mut self.children[..arity]
    }
}

/// Any arity, with no allocation up to four children.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wide {
    op: u32,
    children: SmallVec<[Id; 4]>,
}

impl Node for Wide {
    fn new(op: u32, ids: impl ExactSizeIterator<Item = Id>) -> Self {
        Self { op, children: ids.collect() }
    }
}

impl Language for Wide {
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

/// egg's representative of each id.
pub fn partition<N: Node>(graph: &EGraph<N, ()>, ids: &[Id]) -> Column {
    ids.iter().map(|&id| usize::from(graph.find(id)) as u32).collect()
}
