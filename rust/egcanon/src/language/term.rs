//! Terms and patterns that belong to no graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Pattern, PatternNode, Value, names};
use crate::{OpId, Result};

/// A term, or a pattern if it has variables. It is read from an S-expression, and prints as one.
///
/// ```
/// let term: egcanon::Term = "(+ ?a 2/4) ; a half".parse()?;
/// assert_eq!(term.to_string(), "(+ ?a 1/2)");
/// assert_eq!(term.variables, ["a".into()]);
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Term {
    /// The nodes. An operator is an index into `operators`.
    pub pattern: Pattern,
    /// The operators. One may stand here several times.
    pub operators: Vec<Value>,
    /// The variables' names, by number, without their question marks.
    pub variables: Vec<Arc<str>>,
}

impl Term {
    /// The term that is this one leaf.
    pub fn leaf(value: Value) -> Self {
        let mut term = Self::default();
        term.push(value, &[]).expect("one node is within every limit");
        term
    }

    /// Appends an operator over earlier nodes, and returns the node's index. The last is the root.
    pub fn push(&mut self, operator: Value, children: &[u32]) -> Result<u32> {
        crate::memory::reserve(&mut self.operators, 1)?;
        let node = self.pattern.push_row(self.operators.len() as u32, children)?;
        self.operators.push(operator);
        Ok(node)
    }

    /// Appends the variable with this name, and returns the node's index.
    pub fn push_variable(&mut self, name: &str) -> Result<u32> {
        let number =
            self.variables.iter().position(|known| **known == *name).unwrap_or_else(|| {
                self.variables.push(names::shared(name));
                self.variables.len() - 1
            });
        self.pattern.push_variable(number as u32)
    }

    /// Its value, if the root is a leaf.
    pub fn as_leaf(&self) -> Option<&Value> {
        match self.pattern.node(self.pattern.len().checked_sub(1)?) {
            PatternNode::Row { op, children: [] } => self.operators.get(op as usize),
            _ => None,
        }
    }

    /// The term whose root is this node. It costs only what that reaches.
    pub fn subterm(&self, root: u32) -> Result<Self> {
        let (mut reached, mut pending) = (BTreeSet::from([root]), vec![root]);
        while let Some(node) = pending.pop() {
            if let PatternNode::Row { children, .. } = self.pattern.node(node as usize) {
                pending.extend(children.iter().filter(|&&child| reached.insert(child)));
            }
        }
        let (reached, mut term) = (Vec::from_iter(reached), Self::default());
        let moved = |node: &u32| reached.partition_point(|other| other < node) as u32;
        for &node in &reached {
            match self.pattern.node(node as usize) {
                PatternNode::Variable(number) => {
                    term.push_variable(&self.variables[number as usize])?
                }
                PatternNode::Row { op, children } => {
                    let children = Vec::from_iter(children.iter().map(moved));
                    term.push(self.operators[op as usize].clone(), &children)?
                }
            };
        }
        Ok(term)
    }

    /// The same nodes over a graph's operator ids, which `id_of` gives.
    pub fn to_pattern(&self, id_of: impl FnMut(&Value) -> Result<OpId>) -> Result<Pattern> {
        let ids = self.operators.iter().map(id_of).collect::<Result<Vec<_>>>()?;
        Ok(self.pattern.map_ops(|op| ids[op as usize].0))
    }
}
