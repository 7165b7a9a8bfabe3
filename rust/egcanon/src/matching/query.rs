//! A rule's left side as a conjunction. It belongs to no graph.

use std::ops::Range;
use std::sync::Arc;

use crate::table::Layout;
use crate::{ClassId, Expression, TableId};

/// The most children that a commutative operator may have in a left side. They have 40,320 orders.
pub const MAX_COMMUTATIVE_ARITY: usize = 8;

/// What an atom ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    /// The rows of an operator, by its place among the rule's.
    Operator(u32),
    Table(TableId),
    Classes,
}

/// Says that a relation has a tuple of some variables: the class, and then the children.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Atom {
    pub head: Head,
    /// Of [`Query::variables`].
    pub variables: Range<usize>,
}

/// An expression over some variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition {
    pub expression: Arc<Expression>,
    pub arguments: Vec<usize>,
    /// The variable that is its value's class. Without one, its value must be true.
    pub result: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Query {
    pub atoms: Vec<Atom>,
    pub variables: Vec<usize>,
    pub conditions: Vec<Condition>,
    /// Variables that stand for a given class.
    pub fixed: Vec<(usize, ClassId)>,
    /// The variables that a match reports.
    pub outputs: Vec<usize>,
    pub num_variables: usize,
    /// The atom that a search of the whole graph prefers to start from.
    pub top: usize,
}

/// Where a plan starts, and which matches it finds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// From an atom's new tuples. Atoms before it take old ones, so each new match has one plan.
    New(usize),
    /// From all of an atom's tuples. Every match is tried, and the old ones are left out.
    All(usize),
    /// Likewise, but from the fixed variables.
    Fixed,
}

impl Start {
    pub fn number(self) -> usize {
        match self {
            Self::Fixed => 0,
            Self::New(atom) => 1 + 2 * atom,
            Self::All(atom) => 2 + 2 * atom,
        }
    }

    pub fn atom(self) -> Option<usize> {
        match self {
            Self::Fixed => None,
            Self::New(atom) | Self::All(atom) => Some(atom),
        }
    }
}

impl Query {
    #[inline]
    pub fn variables(&self, atom: usize) -> &[usize] {
        &self.variables[self.atoms[atom].variables.clone()]
    }

    pub(super) fn is_fixed(&self, variable: usize) -> bool {
        self.fixed.iter().any(|&(fixed, _)| fixed == variable)
    }

    /// Whether a fixed variable narrows some atom down. A Datalog relation's output doesn't.
    pub(super) fn has_fixed_key(&self) -> bool {
        (0..self.atoms.len()).any(|atom| {
            let is_table = matches!(self.atoms[atom].head, Head::Table(_));
            self.variables(atom)[usize::from(is_table)..].iter().any(|&v| self.is_fixed(v))
        })
    }

    /// The columns by which to look an atom's tuples up, given which variables are bound.
    pub(super) fn key_columns(
        &self,
        atom: usize,
        layout: Layout,
        is_bound: impl Fn(usize) -> bool + Clone,
    ) -> impl Iterator<Item = usize> + Clone {
        let variables = self.variables(atom);
        let has_children = variables[1..].iter().all(|&child| is_bound(child));
        let (columns, most) = match layout {
            Layout::Classes | Layout::Sorted => (0..1, 1),
            // The children decide the tuple.
            _ if has_children => (1..variables.len(), usize::MAX),
            // A Datalog relation has the same output in every entry.
            Layout::Table => {
                (usize::from(self.is_fixed(variables[0]))..variables.len(), usize::MAX)
            }
            // A class has few rows with one operator and one child. Fewer keys are less upkeep.
            _ if is_bound(variables[0]) => (0..variables.len(), 2),
            _ => (1..variables.len(), usize::MAX),
        };
        columns.filter(move |&column| is_bound(variables[column])).take(most)
    }
}
