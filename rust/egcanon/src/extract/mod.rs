//! Extraction: one row for each class that some roots need, so that their terms are cheap.
//!
//! The least *tree* cost is found exactly. The least *DAG* cost is NP-hard: the problem is first
//! pruned to a [`Reduced`] one with the same optimum, which a search or an outside solver solves.
//!
//! ```
//! use egcanon::extract::{Extractor, Request};
//! use egcanon::{Columns, Image, Workers};
//!
//! // Class 0 holds x, at cost 3. Class 1 holds x + x, at cost 1, and y, at cost 5.
//! let columns = Columns {
//!     ops: vec![0, 1, 2],
//!     child_offsets: vec![0, 0, 2, 2],
//!     children: vec![0, 0],
//!     eclasses: Some(vec![0, 1, 1]),
//!     costs: Some(vec![3.0, 1.0, 5.0]),
//!     ..Columns::default()
//! };
//! let image = Image::new(columns, &Workers::default())?;
//! let extractor = Extractor::new(&image, &Request { roots: &[1], ..Request::default() })?;
//!
//! // As a tree, x + x pays for x twice.
//! assert_eq!(extractor.tree()?.rows, [2]);
//! assert_eq!(extractor.greedy(None, &mut || false)?.rows, [0, 1]);
//! # Ok::<(), egcanon::Error>(())
//! ```

mod components;
mod graph;
mod lists;
mod moves;
mod prune;
mod random;
mod request;
mod required;
mod search;
mod selection;
mod sum;
mod tree;

use std::cmp::Ordering;
use std::time::Instant;

pub use graph::Graph;
pub use request::Request;

use crate::error::refuse;
use crate::ids::{Id, Row};
use crate::{Error, Image, Result, Stop, memory};
use sum::{Sum, Value};
use tree::{Forest, sum_below};

/// An acyclic term for each root, with one row for each class.
#[derive(Clone, Debug, PartialEq)]
pub struct Extraction {
    /// The chosen row of every class that the roots need, children before parents.
    pub rows: Vec<u32>,
    /// The cost with every use of a row counted, summed over the distinct roots.
    pub tree_cost: f64,
    /// The cost with every row counted once.
    pub dag_cost: f64,
}

/// The rows that some roots can reach, with the cheapest tree of every class among them.
pub struct Extractor {
    graph: Graph,
    forest: Forest<Sum>,
    root_without_term: Option<u32>,
}

impl Extractor {
    /// Checks the request and finds the cheapest trees.
    pub fn new(image: &Image, request: &Request) -> Result<Self> {
        let graph = request.graph(image)?;
        let forest = Forest::cheapest(&graph)?;
        let place =
            graph.root_classes().iter().position(|&root| forest.choice[root.index()] == Row::NONE);
        let root_without_term = place.and_then(|index| request.distinct_root(index));
        Ok(Self { graph, forest, root_without_term })
    }

    /// The first root that has no finite term. If there is one, every extraction fails.
    pub fn root_without_term(&self) -> Option<u32> {
        self.root_without_term
    }

    /// An earlier name for [`root_without_term`](Self::root_without_term).
    #[doc(hidden)]
    pub fn barren_root(&self) -> Option<u32> {
        self.root_without_term
    }

    /// The extraction of least tree cost.
    pub fn tree(&self) -> Result<Extraction> {
        Ok(self.finish(self.tree_rows()?)?.0)
    }

    /// Whether [`tree`](Self::tree) is proved least. It is unless sums of costs overflow, or span
    /// so many magnitudes that about 106 bits can't tell two of a class's terms apart.
    pub fn is_tree_optimal(&self) -> Result<bool> {
        let is_proved = |row| self.forest.is_proved_cheapest(&self.graph, self.graph.class(row));
        Ok(self.tree_rows()?.into_iter().all(is_proved))
    }

    fn tree_rows(&self) -> Result<Vec<Row>> {
        self.check_roots()?;
        self.graph
            .needed_rows(self.forest.order.iter().map(|class| self.forest.choice[class.index()]))
    }

    /// An extraction of low DAG cost, never above that of [`tree`](Self::tree).
    ///
    /// The result is the same every time, unless `deadline` cuts the search short.
    pub fn greedy(&self, deadline: Option<Instant>, stop: Stop) -> Result<Extraction> {
        let reduced = self.reduce(deadline, stop)?;
        self.expand(&reduced, &reduced.search(deadline, stop)?)
    }

    /// Drops rows that the cheapest DAG can do without. No pass starts after `deadline`.
    pub fn reduce(&self, deadline: Option<Instant>, stop: Stop) -> Result<Reduced> {
        self.check_roots()?;
        Ok(Reduced { graph: prune::prune(&self.graph, &self.forest, deadline, stop)? })
    }

    /// The extraction that `rows` of `reduced` stand for, or the tree extraction if its DAG cost is
    /// no higher. It is an error if they form a cycle or leave out a class that the roots need.
    pub fn expand(&self, reduced: &Reduced, rows: &[u32]) -> Result<Extraction> {
        let is_known = |row: Row| {
            row.index() < reduced.graph.num_rows()
                && reduced.graph.origin(row).index() < self.graph.num_rows()
        };
        if let Some(row) = rows.iter().find(|&&row| !is_known(Row(row))) {
            refuse!("{row} is no row of the reduced problem");
        }
        let (tree, tree_sum) = self.finish(self.tree_rows()?)?;
        let origins = rows.iter().map(|&row| reduced.graph.origin(Row(row)));
        let (found, found_sum) = self.finish(self.graph.needed_rows(origins)?)?;
        // Where rounding hides the difference, the rows may be proved optimal, and the tree isn't.
        let is_tree_as_good =
            found_sum.compare(tree_sum).map_or(tree.dag_cost < found.dag_cost, Ordering::is_ge);
        Ok(if is_tree_as_good { tree } else { found })
    }

    fn check_roots(&self) -> Result<()> {
        match self.root_without_term {
            Some(root) => refuse!("root {root} has no finite term"),
            None => Ok(()),
        }
    }

    /// The extraction of these rows, which have children first, and its precise DAG cost.
    fn finish(&self, mut rows: Vec<Row>) -> Result<(Extraction, Sum)> {
        let graph = &self.graph;
        let mut trees = memory::filled(graph.num_classes(), Sum::from(0.0))?;
        let mut dag_sum = Sum::from(0.0);
        for row in &mut rows {
            let cost = graph.cost(*row).into();
            trees[graph.class(*row).index()] = sum_below(graph, *row, &trees).plus(cost);
            dag_sum = dag_sum.plus(cost);
            *row = graph.origin(*row);
        }
        let tree_sum =
            graph.root_classes().iter().map(|root| trees[root.index()]).fold(0.0.into(), Sum::plus);
        let (tree_cost, dag_cost) = (tree_sum.nearest(), dag_sum.nearest());
        Ok((Extraction { rows: bytemuck::cast_vec(rows), tree_cost, dag_cost }, dag_sum))
    }
}

/// A smaller problem with the same least DAG cost. No row of it names a child twice.
pub struct Reduced {
    graph: Graph,
}

impl Reduced {
    /// The rows that are left.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether each class has just one row left, which proves those rows optimal.
    pub fn is_solved(&self) -> bool {
        self.graph.is_choiceless()
    }

    /// Whether `rows` hold a term for every root, with no cycle.
    pub fn is_term(&self, rows: &[u32]) -> Result<bool> {
        if !rows.iter().all(|row| row.index() < self.graph.num_rows()) {
            return Ok(false);
        }
        match self.graph.needed_rows(rows.iter().copied().map(Row)) {
            Err(Error::Input(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// The rows of a term of low DAG cost, children before parents.
    pub fn search(&self, deadline: Option<Instant>, stop: Stop) -> Result<Vec<u32>> {
        let choice = search::search(&self.graph, deadline, stop)?;
        self.graph.needed_rows(choice.into_iter()).map(bytemuck::cast_vec)
    }
}
