//! Extracted terms, and how they print.

use std::fmt::{self, Display, Formatter};

use super::choice::Choice;
use crate::ids::{Id, OpId, Row};
use crate::{Pattern, PatternNode, Result, Term, Value, memory};

/// A shared leaf reads better repeated than named, as long as repeating it stays cheap.
const LONGEST_REPEATED_LEAF: usize = 32;

/// A term for each root, as one DAG in which each shared subterm stands once.
///
/// It prints as [`SharedTerms`] do.
#[derive(Clone, Debug, PartialEq)]
pub struct Extracted {
    /// The cost with every use of a node counted, summed over the distinct roots.
    pub tree_cost: f64,
    /// The cost with every node counted once.
    pub dag_cost: f64,
    /// Whether what was to be minimized is proved least.
    pub is_optimal: bool,
    /// Node `n` has operator `n`.
    dag: Term,
    ops: Vec<OpId>,
    rows: Vec<u32>,
    roots: Vec<u32>,
}

impl Extracted {
    /// `label` gives an origin's row in the image, and its operator's id and value.
    pub(super) fn new(choice: &Choice, label: impl Fn(Row) -> (u32, OpId, Value)) -> Result<Self> {
        let nodes = choice.origins.len();
        let (mut ops, mut rows) = (memory::with_capacity(nodes)?, memory::with_capacity(nodes)?);
        let mut dag = Term { operators: memory::with_capacity(nodes)?, ..Term::default() };
        for (node, &origin) in (0u32..).zip(&choice.origins) {
            let (row, op, value) = label(origin);
            dag.push(value, choice.children.get(node))?;
            ops.push(op);
            rows.push(row);
        }
        Ok(Self {
            tree_cost: choice.tree_cost()?,
            dag_cost: choice.dag_cost.nearest(),
            is_optimal: choice.is_optimal,
            dag,
            ops,
            rows,
            roots: memory::copied(&choice.roots)?,
        })
    }

    /// The nodes, children first. A node's operator is an index into [`ops`](Self::ops) and
    /// [`operators`](Self::operators).
    pub fn nodes(&self) -> &Pattern {
        &self.dag.pattern
    }

    /// Each node's operator, by id.
    pub fn ops(&self) -> &[OpId] {
        &self.ops
    }

    /// Each node's operator. Those of an image are [`Value::Operator`]s.
    pub fn operators(&self) -> &[Value] {
        &self.dag.operators
    }

    /// Each node's row in the image, or in what the graph's `to_image` would have given.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The node of each root, as they were asked for.
    pub fn roots(&self) -> &[u32] {
        &self.roots
    }

    /// The term of the root at `place`, which must be below their number.
    pub fn term(&self, place: usize) -> Result<Term> {
        self.dag.subterm(self.roots[place])
    }
}

impl Display for Extracted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        SharedTerms { dag: &self.dag, roots: &self.roots, atoms: None }.fmt(f)
    }
}

/// Prints several nodes of one DAG, in space that is linear in the DAG: a line `$k = ...` for each
/// shared subterm, and then a line for each root.
#[derive(Clone, Copy, Debug)]
pub struct SharedTerms<'a> {
    /// The nodes.
    pub dag: &'a Term,
    /// Indices of nodes.
    pub roots: &'a [u32],
    /// Another spelling for each of the DAG's operators, such as the one that a file had.
    pub atoms: Option<&'a [String]>,
}

impl Display for SharedTerms<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.atoms {
            Some(atoms) => self.write(f, atoms),
            None => self.write(f, &self.dag.operators),
        }
    }
}

impl SharedTerms<'_> {
    fn write(&self, f: &mut Formatter<'_>, atoms: &[impl Display]) -> fmt::Result {
        let Self { dag, roots, .. } = *self;
        let mut uses = vec![0u8; dag.pattern.len()];
        for node in (0..uses.len()).flat_map(|node| children(dag, node)).chain(roots) {
            uses[node.index()] = uses[node.index()].saturating_add(1);
        }
        let is_long = |node| match dag.pattern.node(node) {
            PatternNode::Row { op, children: [] } => {
                atoms[op.index()].to_string().chars().count() > LONGEST_REPEATED_LEAF
            }
            other => matches!(other, PatternNode::Row { .. }),
        };
        let (mut numbers, mut last) = (vec![None; uses.len()], 0);
        for node in (0..uses.len()).filter(|&node| uses[node] > 1 && is_long(node)) {
            last += 1;
            numbers[node] = Some(last);
            write!(f, "${last} = ")?;
            dag.write_node(f, node as u32, atoms, |node| numbers[node.index()])?;
            f.write_str("\n")?;
        }
        for (place, &root) in roots.iter().enumerate() {
            f.write_str(if place == 0 { "" } else { "\n" })?;
            match (numbers[root.index()], dag.pattern.node(root.index())) {
                (Some(number), _) => write!(f, "${number}")?,
                (None, PatternNode::Row { op, children: [] })
                    if dag.operators[op.index()].needs_parentheses() =>
                {
                    write!(f, "({})", atoms[op.index()])?;
                }
                (None, _) => dag.write_node(f, root, atoms, |node| numbers[node.index()])?,
            }
        }
        Ok(())
    }
}

fn children(dag: &Term, node: usize) -> &[u32] {
    match dag.pattern.node(node) {
        PatternNode::Row { children, .. } => children,
        PatternNode::Variable(_) => &[],
    }
}
