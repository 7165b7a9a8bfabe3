//! The cheapest trees of a whole graph, for many questions between two changes.

use hashbrown::HashMap;

use super::Costs;
use super::part::Part;
use super::sum::{Sum, Value};
use super::tree::{Forest, sum_below};
use crate::ids::{ClassId, DenseId, Id, OpId, Row};
use crate::{EGraph, Result, Stop, memory};

/// The cheapest tree of every class, as the graph stood. Classes go by their representatives.
///
/// Of equally cheap rows, the oldest wins.
///
/// ```
/// use egcanon::extract::{Costs, Trees};
///
/// let (mut graph, stop) = (egcanon::EGraph::new(&[], Default::default())?, &mut || false);
/// let mut add = |text: &str| graph.add_term(&text.parse()?, &[], stop);
/// let (x, sum, twice) = (add("x")?, add("(+ x x)")?, add("(twice x)")?);
/// graph.union(sum, twice)?;
/// let trees = Trees::new(&mut graph, &Costs::default(), stop)?;
/// let (op, children) = trees.best(sum).unwrap();
/// assert_eq!((graph.operators().value(op), children), (&"twice".into(), &[x][..]));
/// assert_eq!(Vec::from_iter(trees.variants(sum, 5).iter().map(|row| row.0)), [2.0, 3.0]);
/// # Ok::<(), egcanon::Error>(())
/// ```
pub struct Trees {
    part: Part,
    forest: Forest<Sum>,
    classes: HashMap<ClassId, DenseId>,
    /// The id in each child slot of `part`.
    children: Vec<ClassId>,
}

impl Trees {
    /// Rebuilds `graph`, and reads all of it.
    pub fn new(graph: &mut EGraph, costs: &Costs, stop: Stop) -> Result<Self> {
        let roots = graph.classes(stop)?;
        Self::below(graph, &roots, costs, stop)
    }

    /// Rebuilds `graph`, and reads only what `roots` reach. Any other class counts as having no term.
    pub fn below(graph: &mut EGraph, roots: &[ClassId], costs: &Costs, stop: Stop) -> Result<Self> {
        let part = graph.part(roots, costs, stop)?.checked()?;
        let (ids, slots) = (&part.labels.ids, part.graph.child_lists().1);
        Ok(Self {
            forest: Forest::cheapest(&part.graph)?,
            classes: ids.iter().copied().zip(part.graph.class_ids()).collect(),
            children: memory::collected(slots.iter().map(|child| ids[child.index()]))?,
            part,
        })
    }

    /// The cost of the class's cheapest tree, or None if it has no finite term.
    pub fn cost(&self, class: ClassId) -> Option<f64> {
        self.with_term(class).map(|class| self.forest.values[class.index()].nearest())
    }

    /// The operator and children at the top of that tree.
    pub fn best(&self, class: ClassId) -> Option<(OpId, &[ClassId])> {
        let row = self.forest.choice[self.with_term(class)?.index()];
        Some((self.part.op(row), self.children(row)))
    }

    /// Up to `count` of the class's rows, cheapest first, each with its cost over its children's
    /// cheapest trees.
    pub fn variants(&self, class: ClassId, count: usize) -> Vec<(f64, OpId, &[ClassId])> {
        let (graph, Forest { choice, values, .. }) = (&self.part.graph, &self.forest);
        let has_term =
            |&row: &Row| graph.children(row).iter().all(|c| choice[c.index()] != Row::NONE);
        let rows = self.with_term(class).into_iter().flat_map(|class| graph.rows(class));
        let priced = |row| (sum_below(graph, row, values).plus(graph.cost(row).into()), row);
        let mut rows: Vec<(Sum, Row)> = rows.filter(has_term).map(priced).collect();
        rows.sort_by_key(|(cost, _)| cost.key());
        let described =
            |(cost, row): (Sum, Row)| (cost.nearest(), self.part.op(row), self.children(row));
        rows.into_iter().take(count).map(described).collect()
    }

    fn with_term(&self, class: ClassId) -> Option<DenseId> {
        self.classes.get(&class).copied().filter(|c| self.forest.choice[c.index()] != Row::NONE)
    }

    fn children(&self, row: Row) -> &[ClassId] {
        &self.children[super::lists::span(self.part.graph.child_lists().0, row)]
    }
}
