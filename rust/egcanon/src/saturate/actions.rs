//! What a rule does with a match: the terms that it builds, and their effects.

use std::sync::Arc;

use crate::egraph::Write;
use crate::{ClassId, Expression, Pattern, PatternNode, Result, TableId};

/// A class that is no new row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    /// One of the match's words.
    Column(usize),
    Class(ClassId),
    /// That of an expression's value. The arguments are earlier nodes.
    Computed {
        expression: Arc<Expression>,
        arguments: Vec<u32>,
    },
}

/// Where the classes of some nodes are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Table(TableId, Write),
    /// The row that has them as children, and one of the rule's operators.
    Subsume(u32),
    Delete(u32),
}

impl Target {
    /// Whether its first node is a table's output. Any other gets a dummy word in that place.
    #[inline]
    pub fn has_output(self) -> bool {
        matches!(self, Self::Table(_, Write::Set | Write::Insert))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Actions {
    /// Its variables are places in `operands`, and its operators are places among the rule's.
    pub nodes: Pattern,
    pub operands: Vec<Operand>,
    pub unions: Vec<[u32; 2]>,
    pub effects: Vec<(Target, Vec<u32>)>,
    /// For each node, whether it is a row's child or in a union. The others need only an id.
    pub is_linked: Vec<bool>,
    /// For each row, an earlier node that it is joined to, into whose class it can go straight.
    pub homes: Vec<Option<u32>>,
}

impl Actions {
    pub fn with_capacity(nodes: usize) -> Self {
        let (is_linked, homes) = (Vec::with_capacity(nodes), Vec::with_capacity(nodes));
        Self { nodes: Pattern::with_capacity(nodes), is_linked, homes, ..Self::default() }
    }

    /// Each of these returns its node.
    pub fn push_operand(&mut self, operand: Operand) -> Result<u32> {
        let node = self.nodes.push_variable(self.operands.len() as u32)?;
        self.operands.push(operand);
        self.is_linked.push(false);
        self.homes.push(None);
        Ok(node)
    }

    pub fn push_row(&mut self, op: u32, children: &[u32]) -> Result<u32> {
        let node = self.nodes.push_row(op, children)?;
        children.iter().for_each(|&child| self.is_linked[child as usize] = true);
        self.is_linked.push(false);
        self.homes.push(None);
        Ok(node)
    }

    pub fn push_union(&mut self, pair: [u32; 2]) {
        pair.iter().for_each(|&node| self.is_linked[node as usize] = true);
        let (earlier, later) = (pair[0].min(pair[1]), pair[0].max(pair[1]) as usize);
        if earlier as usize != later && matches!(self.nodes.node(later), PatternNode::Row { .. }) {
            self.homes[later].get_or_insert(earlier);
        }
        self.unions.push(pair);
    }

    /// The word of the match that a node stands for, if it is one.
    #[inline]
    pub fn column_of(&self, node: u32) -> Option<usize> {
        let PatternNode::Variable(operand) = self.nodes.node(node as usize) else { return None };
        if let Operand::Column(column) = self.operands[operand as usize] {
            Some(column)
        } else {
            None
        }
    }

    /// Whether an iteration's unions could change what it computes, or what it deletes.
    pub fn must_precede_unions(&self) -> bool {
        let compares = |operand: &Operand| matches!(operand, Operand::Computed { expression, .. } if expression.compares_classes());
        self.operands.iter().any(compares)
            || self.effects.iter().any(|(target, nodes)| match target {
                Target::Delete(_) => true,
                Target::Table(_, Write::Remove) => {
                    nodes.iter().any(|&node| self.column_of(node).is_none())
                }
                _ => false,
            })
    }
}
