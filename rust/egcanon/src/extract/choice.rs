//! The chosen rows as a DAG of their own, with its costs.

use std::cmp::Ordering;
use std::hash::Hash;

use hashbrown::HashMap;

use super::graph::Graph;
use super::lists::Lists;
use super::sum::{Sum, Value};
use super::tree::Forest;
use crate::ids::{Id, Row};
use crate::{Error, Result, memory};

/// Nodes come after their children, and are known by their places.
pub(super) struct Choice {
    /// The row that each node stands for in the source.
    pub origins: Vec<Row>,
    pub children: Lists<u32>,
    /// The node of each root, as they were asked for.
    pub roots: Vec<u32>,
    costs: Vec<f64>,
    pub dag_cost: Sum,
    pub is_optimal: bool,
}

impl Choice {
    /// No nodes, and room for this many.
    fn with_capacity(nodes: usize) -> Result<Self> {
        Ok(Self {
            origins: memory::with_capacity(nodes)?,
            children: Lists::with_capacity(nodes)?,
            roots: Vec::new(),
            costs: memory::with_capacity(nodes)?,
            dag_cost: 0.0.into(),
            is_optimal: false,
        })
    }

    /// The term of these rows, which are one for each class, children first.
    pub fn of(graph: &Graph, rows: &[Row]) -> Result<Self> {
        let mut choice = Self::with_capacity(rows.len())?;
        let mut nodes = memory::filled(graph.num_classes(), u32::NONE)?;
        for &row in rows {
            let children = graph.children(row).iter().map(|child| nodes[child.index()]);
            nodes[graph.class(row).index()] = choice.push(graph, row, children)?;
        }
        choice.roots =
            memory::collected(graph.asked_roots().iter().map(|root| nodes[root.index()]))?;
        Ok(choice)
    }

    /// The term of `rows`, which are the roots' trees in `forest`.
    pub fn cheapest_tree(graph: &Graph, forest: &Forest<Sum>, rows: &[Row]) -> Result<Self> {
        let is_proved = |&row: &Row| forest.is_proved_cheapest(graph, graph.class(row));
        let total: f64 =
            graph.root_classes().iter().map(|root| forest.values[root.index()].nearest()).sum();
        Ok(Self::of(graph, rows)?.proved(total.is_finite() && rows.iter().all(is_proved)))
    }

    /// The terms that `roots` name, in which a class may have several rows. `describe` gives the
    /// top row of a named term, and lists its subterms' names.
    pub fn unfolded<Name: Copy + Eq + Hash>(
        graph: &Graph,
        roots: &[Name],
        describe: impl Fn(Name, &mut Vec<Name>) -> Row,
    ) -> Result<Self> {
        let mut choice = Self::with_capacity(roots.len())?;
        let (mut nodes, mut below) = (HashMap::new(), Vec::new());
        let mut pending = memory::collected(roots.iter().rev().copied())?;
        while let Some(name) = pending.pop() {
            if nodes.contains_key(&name) {
                continue;
            }
            below.clear();
            let row = describe(name, &mut below);
            if below.iter().all(|child| nodes.contains_key(child)) {
                let node = choice.push(graph, row, below.iter().map(|child| nodes[child]))?;
                nodes.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
                nodes.insert(name, node);
            } else {
                memory::reserve(&mut pending, 1 + below.len())?;
                pending.push(name);
                pending.extend(below.iter().rev());
            }
        }
        choice.roots = memory::collected(roots.iter().map(|root| nodes[root]))?;
        Ok(choice)
    }

    pub fn proved(self, is_optimal: bool) -> Self {
        Self { is_optimal, ..self }
    }

    /// Appends a row over earlier nodes, and returns its place.
    fn push(
        &mut self,
        graph: &Graph,
        row: Row,
        children: impl ExactSizeIterator<Item = u32>,
    ) -> Result<u32> {
        let (node, cost) = (self.origins.len() as u32, Sum::from(graph.cost(row)));
        memory::reserve(&mut self.children.items, children.len())?;
        self.children.items.extend(children);
        self.children.close()?;
        memory::push(&mut self.costs, cost.nearest())?;
        memory::push(&mut self.origins, graph.origin(row))?;
        self.dag_cost = self.dag_cost.plus(cost);
        Ok(node)
    }

    /// The cost with every use of a node counted, summed over the distinct roots.
    pub fn tree_cost(&self) -> Result<f64> {
        let mut trees: Vec<Sum> = memory::with_capacity(self.costs.len())?;
        for (node, &cost) in (0u32..).zip(&self.costs) {
            let below = self.children.get(node).iter().map(|child| trees[child.index()]);
            trees.push(below.fold(cost.into(), Sum::plus));
        }
        let mut is_counted = memory::filled(self.origins.len(), false)?;
        let is_new = |root: &&u32| !std::mem::replace(&mut is_counted[root.index()], true);
        let distinct = self.roots.iter().filter(is_new).map(|root| trees[root.index()]);
        Ok(distinct.fold(0.0.into(), Sum::plus).nearest())
    }

    /// `found` if its DAG cost is below this one's, and otherwise this one, under `found`'s proof.
    pub fn or_cheaper(self, found: Self) -> Self {
        // Where rounding hides the difference, `found` may be proved optimal, and this one isn't.
        let is_below = self.dag_cost.nearest() < found.dag_cost.nearest();
        let is_as_good = found.dag_cost.compare(self.dag_cost).map_or(is_below, Ordering::is_ge);
        if is_as_good { self.proved(found.is_optimal) } else { found }
    }
}
