//! Terms and patterns, flat, so that nothing recurses on their depth.

use crate::error::refuse;
use crate::{MAX_CHILD_SLOTS, MAX_ID, MAX_ROWS, Result, memory};

/// A term that may hold numbered variables. It is a DAG whose nodes come after their children,
/// and the last node is the root. A node that the root doesn't reach is matched or added all the same.
///
/// ```
/// // f(?0, ?0), where f is operator 7.
/// let mut pattern = egcanon::Pattern::default();
/// let variable = pattern.push_variable(0)?;
/// pattern.push_row(7, &[variable, variable])?;
/// assert_eq!(pattern.len(), 2);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    nodes: Vec<Stored>,
    children: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stored {
    Variable(u32),
    Row { op: u32, start: u32, end: u32 },
}

/// One node of a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternNode<'a> {
    /// A variable, by its number.
    Variable(u32),
    /// An operator applied to earlier nodes.
    Row {
        /// The operator id.
        op: u32,
        /// Indices of nodes.
        children: &'a [u32],
    },
}

impl Pattern {
    /// An empty pattern with room for a tree of this many nodes.
    pub(crate) fn with_capacity(nodes: usize) -> Self {
        Self { nodes: Vec::with_capacity(nodes), children: Vec::with_capacity(nodes) }
    }

    /// Appends a variable, and returns the node's index.
    #[inline]
    pub fn push_variable(&mut self, variable: u32) -> Result<u32> {
        self.push(Stored::Variable(variable), &[])
    }

    /// Appends an operator over earlier nodes, and returns the node's index.
    #[inline]
    pub fn push_row(&mut self, op: u32, children: &[u32]) -> Result<u32> {
        if op > MAX_ID {
            refuse!("op is {op}, but ids run from 0 to {MAX_ID}");
        }
        if let Some(child) = children.iter().find(|&&child| child as usize >= self.len()) {
            refuse!("child {child} isn't an earlier node of the pattern");
        }
        let (start, end) = (self.children.len(), self.children.len() + children.len());
        self.push(Stored::Row { op, start: start as u32, end: end as u32 }, children)
    }

    #[inline]
    fn push(&mut self, node: Stored, children: &[u32]) -> Result<u32> {
        if self.len() == MAX_ROWS || self.children.len() + children.len() > MAX_CHILD_SLOTS {
            refuse!("the term is larger than a graph can be");
        }
        memory::reserve(&mut self.children, children.len())?;
        memory::push(&mut self.nodes, node)?;
        children.iter().for_each(|&child| self.children.push(child));
        Ok(self.len() as u32 - 1)
    }

    /// Removes every node, and keeps the memory.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.children.clear();
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The node at `index`, which must be below [`len`](Self::len).
    #[inline]
    pub fn node(&self, index: usize) -> PatternNode<'_> {
        match self.nodes[index] {
            Stored::Variable(variable) => PatternNode::Variable(variable),
            Stored::Row { op, start, end } => {
                PatternNode::Row { op, children: &self.children[start as usize..end as usize] }
            }
        }
    }

    /// The nodes, children first.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = PatternNode<'_>> {
        (0..self.len()).map(|index| self.node(index))
    }

    /// The same pattern over other operator ids.
    pub fn map_ops(&self, mut new_op: impl FnMut(u32) -> u32) -> Self {
        let mut mapped = self.clone();
        for node in &mut mapped.nodes {
            if let Stored::Row { op, .. } = node {
                *op = new_op(*op);
            }
        }
        mapped
    }

    /// The same pattern over other variables.
    pub fn map_variables(mut self, mut new_variable: impl FnMut(u32) -> u32) -> Self {
        for node in &mut self.nodes {
            if let Stored::Variable(variable) = node {
                *variable = new_variable(*variable);
            }
        }
        self
    }

    /// Each variable, as often as it has a node.
    pub(crate) fn variables(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().filter_map(|node| match *node {
            Stored::Variable(variable) => Some(variable),
            Stored::Row { .. } => None,
        })
    }

    /// Checks that there is a root, and that only the first `bound` variables are used.
    pub(crate) fn check(&self, name: &str, bound: usize) -> Result<()> {
        if self.is_empty() {
            refuse!("{name} is empty");
        }
        match self.variables().find(|&variable| variable as usize >= bound) {
            Some(variable) => refuse!("{name} uses variable {variable}, which nothing binds"),
            None => Ok(()),
        }
    }
}
