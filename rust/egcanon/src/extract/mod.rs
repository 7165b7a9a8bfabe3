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
mod tree;
mod tuning;

use std::time::Instant;

pub use graph::Graph;
pub use request::Request;

use crate::error::refuse;
use crate::{Error, Image, Result, Stop, memory};
use lists::NONE;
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
    forest: Forest,
    barren_root: Option<u32>,
}

impl Extractor {
    /// Checks the request and finds the cheapest trees.
    pub fn new(image: &Image, request: &Request) -> Result<Self> {
        let graph = request.graph(image)?;
        let forest = Forest::cheapest(&graph)?;
        let barren = graph.roots().iter().position(|&root| forest.choice[root as usize] == NONE);
        let barren_root = barren.and_then(|index| request.distinct_root(index));
        Ok(Self { graph, forest, barren_root })
    }

    /// The first root that has no finite term. If there is one, every extraction fails.
    pub fn barren_root(&self) -> Option<u32> {
        self.barren_root
    }

    /// The extraction of least tree cost.
    pub fn tree(&self) -> Result<Extraction> {
        self.check_roots()?;
        self.finish(self.forest.order.iter().map(|&class| self.forest.choice[class as usize]))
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
        let (small, whole) = (reduced.graph.row_ids(), self.graph.row_ids());
        let is_known =
            |row: &u32| small.contains(row) && whole.contains(&reduced.graph.origin(*row));
        if let Some(row) = rows.iter().find(|row| !is_known(row)) {
            refuse!("{row} is no row of the reduced problem");
        }
        let tree = self.tree()?;
        let found = self.finish(rows.iter().map(|&row| reduced.graph.origin(row)))?;
        Ok(if found.dag_cost < tree.dag_cost { found } else { tree })
    }

    fn check_roots(&self) -> Result<()> {
        match self.barren_root {
            Some(root) => refuse!("root {root} has no finite term"),
            None => Ok(()),
        }
    }

    fn finish(&self, chosen: impl Iterator<Item = u32>) -> Result<Extraction> {
        let graph = &self.graph;
        let mut rows = graph.needed_rows(chosen)?;
        let mut trees = memory::filled(graph.num_classes(), 0.0)?;
        let mut dag_cost = 0.0;
        for row in &mut rows {
            trees[graph.class(*row) as usize] = graph.cost(*row) + sum_below(graph, *row, &trees);
            dag_cost += graph.cost(*row);
            *row = graph.origin(*row);
        }
        let tree_cost = graph.roots().iter().fold(0.0, |sum, &root| sum + trees[root as usize]);
        Ok(Extraction { rows, tree_cost, dag_cost })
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
        if !rows.iter().all(|row| self.graph.row_ids().contains(row)) {
            return Ok(false);
        }
        match self.graph.needed_rows(rows.iter().copied()) {
            Err(Error::Input(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// The rows of a term of low DAG cost, children before parents.
    pub fn search(&self, deadline: Option<Instant>, stop: Stop) -> Result<Vec<u32>> {
        self.graph.needed_rows(search::search(&self.graph, deadline, stop)?.into_iter())
    }
}
